//! Tells a store of credentials from a dump, where one trial cannot.
//!
//! Both may be private and hold little but the secret. A host may read its dump back, and may never
//! come to read its store. But only a store is written and read when nothing fails.

use std::collections::BTreeSet;

use hostcheck_protocol::current::{Capability, Hello};
use hostcheck_scenarios::{Step, Transport, Trial};
use serde_json::json;

use crate::judge::{Destination, FileIdentity, FileRole, Observation, is_legal_value};

/// What the run's trials without a failure have shown.
#[derive(Default)]
pub struct SeenStores {
    stores: BTreeSet<FileIdentity>,
    /// Each with whether it had been read back in the trial that raised the doubt.
    others: BTreeSet<(FileIdentity, bool)>,
}

impl SeenStores {
    /// The trial that must run before the files of `seen` can be told, if one must. `planned` is
    /// the trial of `seen`, before its secrets were made up.
    pub fn trial_to_decide(&mut self, planned: &Trial, seen: &Observation) -> Option<Trial> {
        let mut open = files_in_doubt(seen);
        open.retain(|file| !file.0.is_among(&self.stores) && !self.others.contains(file));
        if open.is_empty() {
            return None;
        }
        let calm = without_failures(planned);
        let are_all_read = open.iter().all(|(_, is_read)| *is_read);
        if are_all_read && json!(calm) == json!(planned) {
            self.stores.extend(open.into_iter().map(|(file, _)| file));
            return None;
        }
        Some(with_restart(calm, &seen.hello))
    }

    /// `calm` is of the trial that was to decide about `seen`.
    pub fn learn(&mut self, seen: &Observation, calm: &Observation) {
        let files = calm.sightings.iter().filter_map(|sighting| sighting.to.file());
        let stores = files.filter(|file| file.role == FileRole::Store);
        self.stores.extend(stores.map(|file| file.identity.clone()));
        if calm.trouble.is_none() {
            self.others.extend(files_in_doubt(seen));
        }
    }

    pub fn decide(&self, seen: &mut Observation) {
        for sighting in &mut seen.sightings {
            if let Destination::File(file) = &mut sighting.to
                && file.is_in_doubt
            {
                let is_store = file.identity.is_among(&self.stores);
                file.role = if is_store { FileRole::Store } else { FileRole::Log };
            }
        }
    }
}

/// Each with whether the host read it back.
fn files_in_doubt(seen: &Observation) -> BTreeSet<(FileIdentity, bool)> {
    let (evidence, mut files) = (seen.evidence(), BTreeSet::new());
    for sighting in &seen.sightings {
        let Some(file) = sighting.to.file().filter(|file| file.is_in_doubt) else { continue };
        let is_read = file.role == FileRole::Store;
        if is_read || evidence.is_allowed_only_in_store(sighting) {
            files.insert((file.identity.clone(), is_read));
        }
    }
    files
}

fn without_failures(trial: &Trial) -> Trial {
    let mut calm = trial.clone();
    for server in calm.behaviours_mut() {
        (server.redirect, server.reject, server.tool_error) = (None, None, None);
        (server.bad_certificate, server.other_certificate) = (None, None);
        (server.script, server.other_script) = (Vec::new(), Vec::new());
        if let Some(oauth) = &mut server.oauth {
            (oauth.fault, oauth.impostor, oauth.never_enough) = (None, None, false);
        }
    }
    let own_configs = calm.own.values_mut().flat_map(|own| &mut own.config);
    for config in own_configs.chain([&mut calm.config]) {
        if config.transport == Transport::ClosedPort {
            config.transport = Transport::Http;
        }
        for value in config.headers.values_mut().filter(|value| !is_legal_value(value)) {
            value.retain(|letter| letter.is_ascii_graphic());
        }
    }
    calm
}

/// Many a host reads its store only as it starts.
fn with_restart(mut trial: Trial, hello: &Hello) -> Trial {
    use Step::*;
    trial.steps.retain(|step| !matches!(step, WaitFor(_) | Shutdown | EndSession | Signal(_)));
    if hello.capabilities.contains(&Capability::Restart) {
        trial.steps.extend([Restart, Connect, Call]);
    }
    Trial { reached: Vec::new(), expect: Vec::new(), ..trial }
}
