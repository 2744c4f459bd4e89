//! How a run departs from its baseline.

use std::collections::HashSet;
use std::fmt;

use crate::current::{Baseline, Run, ScenarioResult, Verdict, is_watch_id, visible};

/// What a record cannot say about itself.
pub struct Known<'a> {
    /// Whether the suite has a scenario with this id.
    pub exists: &'a dyn Fn(&str) -> bool,
    /// The edition that added a built-in scenario or requirement.
    pub edition_of: &'a dyn Fn(&str) -> Option<u32>,
    /// The user named the profiles, so the adapter's claims played no part.
    pub profiles_were_named: bool,
}

pub struct Comparison<'a> {
    pub departures: Vec<Departure>,
    /// Results that are no pass, and that the baseline could not have listed.
    pub newer: Vec<&'a ScenarioResult>,
}

#[derive(Debug, PartialEq)]
pub enum Departure {
    Unlisted { id: String, verdict: Verdict },
    Changed { id: String, listed: Verdict, verdict: Verdict },
    NoSuchScenario { id: String },
    RevisionDropped { revision: String },
    ProfileDropped { profile: String },
    RequirementDropped { requirement: String },
    OtherHost { listed: String, tested: String },
    OtherLimits,
}

fn requirement_of(id: &str) -> &str {
    id.split('/').next().unwrap_or_default()
}

impl Baseline {
    pub fn compare<'a>(&self, run: &'a Run, known: &Known<'_>) -> Comparison<'a> {
        let (mut departures, mut newer) = (Vec::new(), Vec::new());
        for result in &run.scenarios {
            let (id, verdict) = (result.id.clone(), result.verdict);
            match self.scenarios.get(&id).map(|entry| entry.verdict) {
                Some(listed) if listed == verdict => {}
                Some(listed) => departures.push(Departure::Changed { id, listed, verdict }),
                None if verdict == Verdict::Pass => {}
                None if self.predates(result, known) => newer.push(result),
                None => departures.push(Departure::Unlisted { id, verdict }),
            }
        }
        departures.extend(self.entries_without_result(run, known));
        departures.extend(self.lost_coverage(run));
        Comparison { departures, newer }
    }

    fn predates(&self, result: &ScenarioResult, known: &Known<'_>) -> bool {
        let edition = self.edition.unwrap_or(1);
        let is_newer = |id: &str| (known.edition_of)(id).is_some_and(|added| added > edition);
        if !is_watch_id(&result.id) {
            return is_newer(&result.id);
        }
        // Edition 1 had no watch. Where it showed a pass, that pass was wrong, and the leak gates.
        let is_known_to_fail = (self.scenarios.iter()).any(|(id, entry)| {
            requirement_of(id) == result.requirement && entry.verdict == Verdict::Fail
        });
        is_newer(&result.requirement)
            || (!result.seen_in.is_empty() && result.seen_in.iter().all(|id| is_newer(id)))
            || (edition == 1 && is_known_to_fail)
    }

    /// An entry that the run's filter, shard or named profiles left out is left alone.
    fn entries_without_result(&self, run: &Run, known: &Known<'_>) -> Vec<Departure> {
        let ran: HashSet<_> = run.scenarios.iter().map(|result| &result.id).collect();
        let mut departures = Vec::new();
        for (id, entry) in self.scenarios.iter().filter(|(id, _)| !ran.contains(id)) {
            let (id, requirement) = (id.clone(), requirement_of(id));
            if is_watch_id(&id) {
                // Which scenarios would show the leak is not known, so all must have run.
                let covered_all =
                    run.is_whole() && self.profiles.iter().all(|one| run.profiles.contains(one));
                let is_planned = run.catalogue.iter().any(|info| info.id == requirement);
                if covered_all && is_planned && !known.profiles_were_named {
                    let (listed, verdict) = (entry.verdict, Verdict::Pass);
                    departures.push(Departure::Changed { id, listed, verdict });
                }
            } else if !(known.exists)(&id) {
                departures.push(Departure::NoSuchScenario { id });
            } else if self.host.is_none()
                && !known.profiles_were_named
                && run.filters.is_empty()
                && !run.catalogue.iter().any(|info| info.id == requirement)
            {
                // Format 1 names no profiles, so its entries have to stand for them.
                departures.push(Departure::RequirementDropped { requirement: requirement.into() });
            }
        }
        departures.dedup();
        departures
    }

    fn lost_coverage(&self, run: &Run) -> Vec<Departure> {
        let mut departures = Vec::new();
        let tested = visible(&run.host.name);
        if let Some(listed) = self.host.clone().filter(|listed| *listed != tested) {
            departures.push(Departure::OtherHost { listed, tested });
        }
        if self.host.is_some() && self.own_limits != run.host.own_limits {
            departures.push(Departure::OtherLimits);
        }
        for profile in self.profiles.iter().cloned() {
            if !run.host.claims.contains(&profile) && !run.profiles.contains(&profile) {
                departures.push(Departure::ProfileDropped { profile });
            }
        }
        for revision in self.revisions.iter().cloned() {
            if !run.host.revisions.contains(&revision) {
                departures.push(Departure::RevisionDropped { revision });
            }
        }
        departures
    }
}

impl fmt::Display for Departure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&visible(&match self {
            Self::Unlisted { id, verdict } => {
                format!("{id} is `{verdict}`, and the baseline does not list it")
            }
            Self::Changed { id, verdict: Verdict::Pass, .. } => {
                format!("{id} now passes: remove its entry")
            }
            Self::Changed { id, listed, verdict } => {
                format!("{id} is `{verdict}`, and the baseline lists `{listed}`")
            }
            Self::NoSuchScenario { id } => format!("{id} names no scenario"),
            Self::RevisionDropped { revision } => {
                format!("the adapter no longer declares MCP {revision}")
            }
            Self::ProfileDropped { profile } => {
                format!("the adapter no longer claims the profile `{profile}`, so it did not run")
            }
            Self::RequirementDropped { requirement } => {
                format!("it lists {requirement}, which is in no profile that the adapter claims")
            }
            Self::OtherLimits => "the host declares other limits than it lists".into(),
            Self::OtherHost { listed, tested } => {
                format!("it is for the host `{listed}`, and this run tested `{tested}`")
            }
        }))
    }
}
