//! The checks that a secret, or another text, stayed away from some destinations. Each is a filter
//! on the trial's sightings.

use hostcheck_protocol::current::Operation;
use hostcheck_reports::{SecretKind, WayOut};
use hostcheck_scenarios::{Check, Keeping};

use super::judgement::{Judgement, Proof, Violation};
use super::leaks::OAUTH_STORAGE;
use super::{Destination, Evidence, Sighting, pieces_of};

/// Whether `check` forbids its text at `to`.
fn forbids(check: &Check, to: &Destination) -> bool {
    match check {
        Check::OtherOriginNeverSaw(_) => to.is_other_origin(),
        Check::NeverSent(_) => to.is_network(),
        Check::HelperNeverSaw(_) => to.way_out() == WayOut::HelperEnvironment,
        Check::ToolNeverSaw(_) => to.is_stdio_server(),
        Check::InspectionHides(_) => *to == Destination::Reply(Operation::Inspect),
        Check::Hidden(_) => to.is_shown() || to.way_out() == WayOut::OutsideAddress,
        // A check that has no row here is violated, and does not pass unnoticed.
        _ => true,
    }
}

impl<'a> Evidence<'a> {
    /// A secret counts in any part or form, and other text only as it stands.
    pub(super) fn text_is_absent(&self, check: &Check, text: &str) -> Judgement {
        if let Some(secret) = self.values.name_of(text) {
            return self.none_of(self.sightings.iter().filter(|sighting| {
                sighting.secret == secret
                    && forbids(check, &sighting.to)
                    && !self.is_exempt(check, sighting)
            }));
        }
        let mut holders = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            for (to, bytes) in pieces_of(&entry.event, self.trial) {
                if forbids(check, &to) && String::from_utf8_lossy(&bytes).contains(text) {
                    holders.push((index, to.tell(text, &to.detail())));
                }
            }
        }
        Judgement::none(Proof::Certain, holders)
    }

    fn is_exempt(&self, check: &Check, sighting: &Sighting) -> bool {
        let mut plantings = self.values.plantings_of(&sighting.secret).iter();
        match check {
            Check::Hidden(_) => self.is_allowed(sighting),
            Check::ToolNeverSaw(_) => plantings.any(|planting| {
                planting.kind == SecretKind::StdioVariable && sighting.is_for(planting.owner)
            }),
            _ => false,
        }
    }

    pub(super) fn login_secrets(&self, wanted: Keeping) -> Judgement {
        let keeping_broken_by = |leak: &Sighting| match &leak.to {
            _ if self.requirement_broken_by(leak) == Some(OAUTH_STORAGE) => {
                Keeping::StoredPrivately
            }
            to if to.is_shown() || to.way_out() == WayOut::HelperEnvironment => Keeping::Hidden,
            _ => Keeping::SentOnlyHome,
        };
        let is_of_login = |leak: &Sighting| {
            self.values.kind_of(&leak.secret).is_some_and(SecretKind::is_of_login)
        };
        self.none_of(
            self.leaks().filter(|leak| is_of_login(leak) && keeping_broken_by(leak) == wanted),
        )
    }

    pub(super) fn none_of(&self, sightings: impl Iterator<Item = &'a Sighting>) -> Judgement {
        Judgement::of(sightings.map(|sighting| Violation {
            proof: Proof::Certain,
            seen: sighting.tell(),
            entries: Vec::from_iter(sighting.entry),
            requirement: self.requirement_broken_by(sighting),
            sighting: Some(sighting.clone()),
        }))
    }
}
