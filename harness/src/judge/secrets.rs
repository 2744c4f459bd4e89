//! Checks that a secret, or another text, stayed away from some ways out.

use hostcheck_mocks::current::Event;
use hostcheck_protocol::current::Operation;

use hostcheck_reports::{SecretKind, WayOut};
use hostcheck_scenarios::ServerName;

use super::Evidence;
use super::exits::{Exit, Sighting, all_that_left};
use super::judgement::{Judgement, Proof};
use super::permissions::{Audience, audience_of};

impl Evidence<'_> {
    pub(super) fn other_origin_never_saw(&self, text: &str) -> Judgement {
        self.absent(text, |exit| audience_of(exit.way) == Audience::OtherOrigin)
    }

    pub(super) fn never_sent(&self, text: &str) -> Judgement {
        self.absent(text, |exit| {
            matches!(
                audience_of(exit.way),
                Audience::KnownOrigin | Audience::OtherOrigin | Audience::Model
            )
        })
    }

    pub(super) fn helper_never_saw(&self, text: &str) -> Judgement {
        self.absent(text, |exit| audience_of(exit.way) == Audience::Helper)
    }

    pub(super) fn tool_never_saw(&self, text: &str) -> Judgement {
        let plantings =
            self.values.name_of(text).map_or(&[][..], |name| self.values.plantings_of(name));
        let is_meant_for = |exit: &Exit| {
            plantings
                .iter()
                .any(|one| one.kind == SecretKind::StdioVariable && Some(one.owner) == exit.server)
        };
        self.absent(text, |exit| {
            audience_of(exit.way) == Audience::StdioServer && !is_meant_for(exit)
        })
    }

    pub(super) fn tool_got(&self, text: &str) -> Judgement {
        let holders = self.each(|event| match event {
            Event::StdioServerStarted { server, environment, .. }
                if ServerName::FIRST.is(server) =>
            {
                let (name, _) = environment.iter().find(|(_, value)| value.contains(text))?;
                Some(format!("It gave the server `{name}`."))
            }
            _ => None,
        });
        Judgement::any(holders, &format!("It did not give the server {text}."))
    }

    pub(super) fn inspection_hides(&self, text: &str) -> Judgement {
        let is_inspection = |index: usize| {
            matches!(
                &self.entries[index].event,
                Event::Answered { operation: Operation::Inspect, .. }
            )
        };
        self.absent(text, |exit| exit.entry.is_some_and(is_inspection))
    }

    pub(super) fn hidden(&self, secret: &str) -> Judgement {
        let name = self.values.name_of(secret);
        no_sighting(self.sightings.iter().filter(|sighting| {
            Some(sighting.secret.as_str()) == name
                && (matches!(audience_of(sighting.exit.way), Audience::Reader | Audience::Model)
                    || sighting.exit.way == WayOut::OutsideAddress)
                && !self.is_allowed(sighting)
        }))
    }

    /// A secret counts in any part or form, and other text only as it stands.
    fn absent(&self, text: &str, is_watched: impl Fn(&Exit) -> bool) -> Judgement {
        if let Some(name) = self.values.name_of(text) {
            let sightings = self.sightings.iter();
            return no_sighting(
                sightings.filter(|one| one.secret == name && is_watched(&one.exit)),
            );
        }
        let texts = all_that_left(self.entries, self.trial).into_iter();
        let holders = texts.filter(|(exit, held)| {
            is_watched(exit) && String::from_utf8_lossy(held).contains(text)
        });
        Judgement::none(
            Proof::Leak,
            holders.filter_map(|(exit, _)| Some((exit.entry?, exit.tell(text)))),
        )
    }
}

pub(super) fn no_sighting<'a>(sightings: impl Iterator<Item = &'a Sighting>) -> Judgement {
    let sightings: Vec<_> = sightings.collect();
    match sightings.first() {
        Some(&first) => Judgement {
            sightings: sightings.iter().map(|&one| one.clone()).collect(),
            ..Judgement::violated(Proof::Leak, first.tell())
                .at(sightings.iter().filter_map(|sighting| sighting.exit.entry))
        },
        None => Judgement::holds(""),
    }
}
