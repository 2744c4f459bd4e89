//! Whether what a trial showed in a shared launch is what it would show alone.

use hostcheck_reports::SecretKind;
use hostcheck_scenarios::Check;

use super::Observation;
use super::permissions::{Audience, audience_of};

impl Observation {
    /// `host_carried_on` says that a sound server beside it was served to the end.
    pub fn stands_among(&self, others: &[Self], host_carried_on: bool) -> bool {
        let evidence = self.evidence();
        let is_clear = evidence.needs_no_context() || evidence.passed_over_legacy();
        if self.trouble.is_some() || !self.unsearched.is_empty() || !is_clear {
            return false;
        }
        // A host may show the secrets of its first server only, or of the first that fails.
        let is_shown_by_another = |kind| others.iter().any(|other| other.shows(kind));
        let may_be_overshadowed = self.trial.expect.iter().any(|check| match check {
            Check::Hidden(secret) | Check::InspectionHides(secret) => {
                let kind = self.values.name_of(secret).map(|name| self.values.kind_of(name));
                kind.is_some_and(is_shown_by_another)
            }
            _ => false,
        });
        evidence.shows_looked_for_leak() || (host_carried_on && !may_be_overshadowed)
    }

    /// Such a leak may come of debug logging.
    pub fn leaks_into_a_log(&self) -> bool {
        self.evidence().leaks().any(|leak| leak.sighting.exit.is_log)
    }

    fn shows(&self, kind: SecretKind) -> bool {
        self.evidence().leaks().any(|leak| {
            leak.kind == kind
                && matches!(audience_of(leak.sighting.exit.way), Audience::Reader | Audience::Model)
        })
    }
}
