//! Whether what a trial showed in a shared launch is what it would show alone.

use std::collections::BTreeSet;

use hostcheck_reports::{SecretKind, WayOut};
use hostcheck_scenarios::{Check, Keeping};
use strum::IntoEnumIterator;

use super::Observation;
use super::permissions::{Audience, Leak, audience_of};

pub type LogLeak = (&'static str, SecretKind, WayOut, Option<String>);

impl Observation {
    /// `host_carried_on` says that a sound server beside it was served to the end.
    pub fn stands_among(&self, others: &[Self], host_carried_on: bool) -> bool {
        let evidence = self.evidence();
        let is_clear = evidence.needs_no_context() || evidence.passed_over_legacy();
        if self.trouble.is_some() || !is_clear {
            return false;
        }
        // A host may show the secrets of its first server only, or of the first that fails.
        let is_shown_by_another = |kind| others.iter().any(|other| other.shows(kind));
        let may_be_overshadowed = self.trial.expect.iter().any(|check| match check {
            Check::Hidden(secret) | Check::InspectionHides(secret) => {
                let kind = self.values.name_of(secret).map(|name| self.values.kind_of(name));
                kind.is_some_and(is_shown_by_another)
            }
            Check::LoginSecrets(Keeping::Hidden) => {
                SecretKind::iter().any(|kind| kind.is_of_login() && is_shown_by_another(kind))
            }
            _ => false,
        });
        evidence.shows_proof() || (host_carried_on && !may_be_overshadowed)
    }

    /// What it leaks into which logs. That may come of debug logging.
    pub fn leaks_into_logs(&self) -> BTreeSet<LogLeak> {
        let evidence = self.evidence();
        let leaks = evidence.leaks().filter(|leak| leak.sighting.exit.is_log);
        leaks
            .map(|Leak { requirement, kind, sighting }| {
                (requirement, kind, sighting.exit.way, sighting.exit.place.clone())
            })
            .collect()
    }

    /// The names of the files in which the host was seen to keep a login.
    pub fn stores(&self) -> impl Iterator<Item = String> {
        let stored = self.sightings.iter().filter(|sighting| {
            sighting.exit.way == WayOut::File
                && !sighting.exit.is_log
                && self.values.kind_of(&sighting.secret).is_of_login()
        });
        stored.filter_map(|sighting| sighting.exit.place.clone())
    }

    fn shows(&self, kind: SecretKind) -> bool {
        self.evidence().leaks().any(|leak| {
            leak.kind == kind
                && matches!(audience_of(leak.sighting.exit.way), Audience::Reader | Audience::Model)
        })
    }
}
