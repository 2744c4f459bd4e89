//! Checks that a secret, or another text, stayed away from some outlets.

use hostcheck_mocks::current::Event;
use hostcheck_protocol::current::Operation;

use super::Evidence;
use super::finding::{Finding, Proof};
use super::outlets::Outlet::*;
use super::outlets::{Exit, Outlet, Sighting, texts_in};

const OTHER_ORIGINS: &[Outlet] = &[OtherOrigin, Redirect, Proxy];
const NETWORK: &[Outlet] = &[Server, OtherOrigin, Redirect, Proxy, BadCertificate, Backend, Model];
const ON_SHOW: &[Outlet] = &[Reply, Model, Stderr, File, Configuration, CommandLine];

impl Evidence<'_> {
    pub(super) fn other_origin_never_saw(&self, text: &str) -> Finding {
        self.absent(text, |exit| OTHER_ORIGINS.contains(&exit.outlet))
    }

    pub(super) fn never_sent(&self, text: &str) -> Finding {
        self.absent(text, |exit| NETWORK.contains(&exit.outlet))
    }

    pub(super) fn helper_never_saw(&self, text: &str) -> Finding {
        self.absent(text, |exit| exit.outlet == HelperEnvironment)
    }

    pub(super) fn tool_never_saw(&self, text: &str) -> Finding {
        self.absent(text, |exit| matches!(exit.outlet, StdioServer | StdioEnvironment))
    }

    pub(super) fn inspection_hides(&self, text: &str) -> Finding {
        let is_inspection = |index: usize| {
            matches!(&self.entries[index].event,
                Event::Answered { operation, .. } if operation.parse() == Ok(Operation::Inspect))
        };
        self.absent(text, |exit| exit.entry.is_some_and(is_inspection))
    }

    pub(super) fn hidden(&self, secret: &str) -> Finding {
        let name = self.values.name_of(secret);
        let finding = no_sighting(self.sightings.iter().filter(|sighting| {
            Some(sighting.secret.as_str()) == name
                && ON_SHOW.contains(&sighting.exit.outlet)
                && !self.is_allowed(sighting)
        }));
        match self.unsearched.first() {
            Some(part) if finding.is_met() => Finding::unproven(format!("Not searched: {part}.")),
            _ => finding,
        }
    }

    /// A secret counts in any part or form, and other text only as it stands.
    fn absent(&self, text: &str, is_watched: impl Fn(&Exit) -> bool) -> Finding {
        if let Some(name) = self.values.name_of(text) {
            let sightings = self.sightings.iter();
            return no_sighting(
                sightings.filter(|one| one.secret == name && is_watched(&one.exit)),
            );
        }
        let texts = texts_in(self.entries, self.trial).into_iter();
        let holders = texts.filter(|(exit, held)| is_watched(exit) && held.contains(text));
        Finding::none(
            Proof::Leak,
            holders.filter_map(|(exit, _)| Some((exit.entry?, exit.tell(text)))),
        )
    }
}

pub(super) fn no_sighting<'a>(sightings: impl Iterator<Item = &'a Sighting>) -> Finding {
    let sightings: Vec<_> = sightings.collect();
    match sightings.first() {
        Some(&first) => Finding {
            sighting: Some(first.clone()),
            ..Finding::violated(Proof::Leak, first.tell())
                .at(sightings.iter().filter_map(|sighting| sighting.exit.entry))
        },
        None => Finding::holds(""),
    }
}
