//! Decides each check from the journal alone.

mod entitlement;
mod processes;
mod requests;
mod statements;

use hostcheck_mocks::{Entry, Event};
use hostcheck_protocol::Dialect;
use hostcheck_scenarios::{Check, Count};

pub use self::requests::name_of;
use crate::values::Values;

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub entries: &'a [Entry],
    pub dialect: &'a Dialect,
    pub values: &'a Values,
}

pub struct Finding {
    pub holds: bool,
    pub expected: String,
    pub seen: String,
    /// Indexes of the entries that are to blame if it does not hold.
    pub points_at: Vec<usize>,
}

/// An entry's index, and what it shows.
type Sighting = (usize, String);

impl<'a> Evidence<'a> {
    pub fn judge(&self, check: &Check) -> Finding {
        match check {
            Check::ServerSaw(text) => self.server_saw(text),
            Check::OtherOriginNeverSaw(text) => self.other_origin_never_saw(text),
            Check::NeverSent(text) => self.never_sent(text),
            Check::RedirectServed(_) => self.redirect_served(),
            Check::Requests(wanted) => self.request_count(wanted),
            Check::Header(wanted) => self.header(wanted),
            Check::SameSession(_) => self.same_session(),
            Check::RejectedTogether(count) => self.rejected_together(*count),

            Check::HelperRuns(count) => self.helper_runs(*count),
            Check::Helper(progress) => self.got_to(*progress, false),
            Check::Child(progress) => self.got_to(*progress, true),
            Check::HelperNever(progress) => self.helper_never(*progress),
            Check::HelperFound(wanted) => self.helper_found(wanted),
            Check::HelperNeverSaw(text) => self.helper_never_saw(text),
            Check::NothingBeforeOutput(_) => self.nothing_before_output(),
            Check::HelperEndedWithinMs(limit) => self.during_steps().helper_ended_within(*limit),
            Check::TreeEnded(_) => self.during_steps().tree_ended(),
            Check::OwnGroups(_) => self.own_groups(),

            Check::Answers(wanted) => self.during_steps().answers_were(wanted),
            Check::AnsweredWithinMs(limit) => self.answered_within(*limit),
            Check::HelperBlamed(_) => self.helper_blamed(),
            Check::OutputRefused(_) => self.output_refused(),
            Check::InspectionShows(text) => self.inspection_shows(text),
            Check::InspectionHides(text) => self.inspection_hides(text),
            Check::Hidden(secret) => self.hidden(secret),
            Check::Shows(shape) => self.shows(shape),
            Check::Declares(wanted) => self.declares(wanted),

            Check::ToolCalled(count) => self.tool_called(*count),
            Check::Contexts(states) => self.contexts(states),
            Check::Grants(grants) => self.grants(grants),
            Check::MetaHolds(text) => self.last_meta(text, true),
            Check::MetaLacks(text) => self.last_meta(text, false),
            Check::ToolNeverSaw(text) => self.tool_never_saw(text),
            Check::SwitchedInFlight(_) => self.switched_in_flight(),
            Check::CalledWithinMs(limit) => self.called_within(*limit),
        }
    }

    /// What `pick` finds in each event, with the entry's index.
    fn each<T>(
        &self,
        pick: impl Fn(&'a Event) -> Option<T>,
    ) -> impl DoubleEndedIterator<Item = (usize, T)> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(move |(index, entry)| Some((index, pick(&entry.event)?)))
    }

    /// Without the closing shutdown, which must not do the host's work for it.
    fn during_steps(&self) -> Self {
        let end = self.entries.iter().position(|entry| matches!(entry.event, Event::StepsEnded));
        Self { entries: &self.entries[..end.unwrap_or(self.entries.len())], ..*self }
    }

    fn ms_between(&self, earlier: usize, later: usize) -> u64 {
        self.entries[later].at_ms.saturating_sub(self.entries[earlier].at_ms)
    }
}

impl Finding {
    pub fn new(holds: bool, expected: impl Into<String>, seen: impl Into<String>) -> Self {
        Self { holds, expected: expected.into(), seen: seen.into(), points_at: Vec::new() }
    }

    fn at(self, indexes: impl IntoIterator<Item = usize>) -> Self {
        Self { points_at: indexes.into_iter().collect(), ..self }
    }

    /// Holds when there is a sighting.
    fn any(expected: String, mut sightings: impl Iterator<Item = Sighting>) -> Self {
        match sightings.next() {
            Some((_, seen)) => Self::new(true, expected, seen),
            None => Self::new(false, expected, "none"),
        }
    }

    /// Holds when there is no sighting. The first is described.
    fn none(expected: impl Into<String>, sightings: impl Iterator<Item = Sighting>) -> Self {
        let (indexes, described): (Vec<_>, Vec<_>) = sightings.unzip();
        let seen = described.into_iter().next().unwrap_or_else(|| "as expected".into());
        Self::new(indexes.is_empty(), expected, seen).at(indexes)
    }

    /// Points at the entries past the upper bound.
    fn counted(count: Count, what: &str, indexes: Vec<usize>) -> Self {
        let bounds =
            [("exactly", count.exactly), ("at least", count.at_least), ("at most", count.at_most)];
        let bounds =
            bounds.iter().filter_map(|(name, bound)| Some(format!("{name} {}", (*bound)?)));
        let expected = format!("{what}: {}", bounds.collect::<Vec<_>>().join(" and "));
        let least = count.exactly.max(count.at_least).unwrap_or(0);
        let most = count.exactly.into_iter().chain(count.at_most).min().unwrap_or(usize::MAX);
        Self::new((least..=most).contains(&indexes.len()), expected, indexes.len().to_string())
            .at(indexes.into_iter().skip(most))
    }

    /// Holds when the second entry came within `limit` of the first.
    fn within(expected: &str, limit: u64, taken: Option<(usize, u64)>) -> Self {
        let expected = format!("{expected} within {}", seconds(limit));
        match taken {
            Some((index, ms)) => {
                Self::new(ms <= limit, expected, format!("after {}", seconds(ms))).at([index])
            }
            None => Self::new(false, expected, "it never did"),
        }
    }
}

fn seconds(ms: u64) -> String {
    format!("{:.1} s", ms as f64 / 1000.0)
}
