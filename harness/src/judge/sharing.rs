//! Whether what a trial showed in a shared launch is what it would show alone.

use std::collections::BTreeSet;

use hostcheck_reports::{SecretKind, WayOut};
use hostcheck_scenarios::{Check, Keeping};
use strum::IntoEnumIterator;

use super::{FileIdentity, FileRole, Observation};

pub type LogLeak = (Option<&'static str>, Option<SecretKind>, WayOut, Option<String>);

impl Observation {
    /// `host_carried_on` says that a sound server beside it was served to the end.
    pub fn needs_no_isolated_rerun(&self, others: &[Self], host_carried_on: bool) -> bool {
        let evidence = self.evidence();
        let is_clear = evidence.is_beyond_doubt() || evidence.passed_over_legacy();
        if self.trouble.is_some() || !is_clear {
            return false;
        }
        // A host may show the secrets of its first server only, or of the first that fails.
        let is_shown_by_another = |kind| others.iter().any(|other| other.shows(kind));
        let may_be_overshadowed = self.trial.expect.iter().any(|check| match check {
            Check::Hidden(secret) | Check::InspectionHides(secret) => {
                let kind = self.values.name_of(secret).and_then(|name| self.values.kind_of(name));
                kind.is_some_and(is_shown_by_another)
            }
            Check::LoginSecrets(Keeping::Hidden) => {
                SecretKind::iter().any(|kind| kind.is_of_login() && is_shown_by_another(kind))
            }
            _ => false,
        });
        evidence.has_conclusive_failure() || (host_carried_on && !may_be_overshadowed)
    }

    /// What it leaks into which logs. That may come of debug logging.
    pub fn leaks_into_logs(&self) -> BTreeSet<LogLeak> {
        let evidence = self.evidence();
        let mut causes = BTreeSet::new();
        for leak in evidence.leaks().filter(|leak| leak.to.is_log()) {
            let (requirement, kind) =
                (evidence.requirement_broken_by(leak), self.values.kind_of(&leak.secret));
            causes.insert((requirement, kind, leak.to.way_out(), leak.to.place()));
        }
        causes
    }

    /// The files in which the host was seen to keep a login.
    pub fn stores(&self) -> impl Iterator<Item = FileIdentity> {
        let of_login = self.sightings.iter().filter(|sighting| {
            self.values.kind_of(&sighting.secret).is_some_and(SecretKind::is_of_login)
        });
        let files = of_login.filter_map(|sighting| sighting.to.file());
        files.filter(|file| file.role == FileRole::Store).map(|file| file.identity.clone())
    }

    fn shows(&self, kind: SecretKind) -> bool {
        self.evidence()
            .leaks()
            .any(|leak| leak.to.is_shown() && self.values.kind_of(&leak.secret) == Some(kind))
    }
}
