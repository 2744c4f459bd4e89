//! The findings of a run, with faults kept apart from optional hardening and choices of design.

use hostcheck_protocol::current::Profile;

use crate::summary::Summary;
use crate::{Finding, Lane, Moment, counted};

const MOMENTS_SHOWN: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    Fault,
    /// It belongs to the helper policy that the host does not follow.
    Choice,
    /// It belongs to the `hardened` profile, or to one that the host does not claim.
    Optional,
}

pub(crate) struct Section<'a> {
    pub standing: Standing,
    pub title: &'static str,
    pub about: &'static str,
    pub findings: Vec<&'a Finding>,
}

impl<'a> Summary<'a> {
    pub fn standing_of(&self, finding: &Finding) -> Standing {
        let profile = self.run.info(&finding.requirement).and_then(|info| info.profile);
        if finding.is_leak() {
            Standing::Fault
        } else if finding.harm.is_none() && profile.is_some() && profile == self.other_policy() {
            Standing::Choice
        } else if profile == Some(Profile::Hardened) || !self.run.counts(finding) {
            Standing::Optional
        } else {
            Standing::Fault
        }
    }

    /// The gravest come first.
    pub fn findings(&self, standing: Standing) -> Vec<&'a Finding> {
        self.run.findings.iter().filter(|one| self.standing_of(one) == standing).collect()
    }

    /// Those that hold a finding.
    pub fn sections(&self) -> Vec<Section<'a>> {
        let choices = "These are no faults. They are rules of the helper policy that this host does not follow.";
        let sections = [
            (Standing::Fault, "Faults", "The gravest come first."),
            (
                Standing::Optional,
                "Optional hardening that it lacks",
                "A host conforms without these.",
            ),
            (Standing::Choice, "Choices of design", choices),
        ];
        let section = |(standing, title, about)| Section {
            standing,
            title,
            about,
            findings: self.findings(standing),
        };
        sections.into_iter().map(section).filter(|section| !section.findings.is_empty()).collect()
    }

    pub fn must(&self, finding: &Finding) -> &'a str {
        self.run.info(&finding.requirement).map_or("", |info| &info.must)
    }

    /// What the maker and the baseline say about it, each with its source.
    pub fn remarks(&self, finding: &'a Finding) -> Vec<(&'static str, &'a str)> {
        let mut ids = finding.fails.iter().chain([&finding.requirement]);
        let intent = ids.find_map(|id| self.run.host.intent_behind(id));
        let said = [("maker", intent), ("baseline", finding.accepted.as_deref())];
        said.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
    }

    /// The id in the HTML report under which its timeline is.
    pub fn anchor(&self, finding: &Finding) -> String {
        if finding.fails.contains(&finding.example) {
            return finding.example.clone();
        }
        let place = self.run.findings.iter().position(|one| std::ptr::eq(one, finding));
        format!("finding-{}", place.map_or(0, |place| place + 1))
    }
}

impl Finding {
    /// What the host did, and how often.
    pub(crate) fn sentence(&self) -> String {
        let when = if self.needs_debug_logging { ", with debug logging only" } else { "" };
        format!(
            "{}{when} ({}).",
            self.did.trim_end_matches('.'),
            counted(self.scenarios.len(), "case")
        )
    }

    /// The steps to blame, with what the helper and the backend said and the host refused.
    pub(crate) fn key_moments(&self) -> Vec<&Moment> {
        let timeline = &self.timeline;
        let first_from =
            |lane| timeline.iter().position(|one| (one.from, one.to) == (lane, Lane::Host));
        let redirect = timeline.iter().position(|one| one.offending && one.to == Lane::OtherOrigin);
        let answer =
            timeline.iter().position(|one| one.to == Lane::User && one.label.contains(": "));
        let context = [
            first_from(Lane::Helper),
            first_from(Lane::Backend),
            answer,
            redirect.and_then(|at| at.checked_sub(1)),
        ];
        let blamed = (0..timeline.len()).filter(|&at| timeline[at].offending).take(2);
        let mut places: Vec<_> = context.into_iter().flatten().chain(blamed).collect();
        places.sort_unstable();
        places.dedup();
        places.into_iter().take(MOMENTS_SHOWN).map(|at| &timeline[at]).collect()
    }
}
