//! Tells a store of credentials from a dump of a failed request.
//!
//! Both may be private, be read back, and hold little but the secret. But a store is also written
//! when nothing fails.

use std::collections::BTreeSet;

use hostcheck_scenarios::{Step, Transport, Trial};
use serde_json::json;

use crate::judge::{Destination, FileRole, Observation};

/// The same trial with servers that do not fail, and with no checks. `None` if none of its servers fails.
pub fn without_failures(trial: &Trial) -> Option<Trial> {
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
    }
    if json!(calm) == json!(trial) {
        return None;
    }
    // What such a step waits for may be the failure.
    for step in calm.steps.iter_mut().filter(|step| matches!(step, Step::WaitFor(_))) {
        *step = Step::Settle;
    }
    Some(Trial { reached: Vec::new(), expect: Vec::new(), ..calm })
}

/// The names of the files that were taken for a store only because the host read them back.
pub fn stores_in_doubt(launch: &[Observation]) -> BTreeSet<String> {
    let files = launch.iter().flat_map(|trial| &trial.sightings).filter_map(|one| one.to.file());
    files.filter(|file| file.may_be_log).map(|file| file.name.clone()).collect()
}

pub fn mark_as_logs(launch: &mut [Observation], names: &BTreeSet<String>) {
    for sighting in launch.iter_mut().flat_map(|trial| &mut trial.sightings) {
        if let Destination::File(file) = &mut sighting.to
            && file.role == FileRole::Store
            && names.contains(&file.name)
        {
            file.role = FileRole::Log;
        }
    }
}
