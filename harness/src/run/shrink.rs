//! Finds which values of a generated login bring a finding about.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use hostcheck_reports::Cause;
use hostcheck_scenarios::{Combination, Scenario};

use super::{Job, Runner, Ticker};
use crate::judge::Conclusion;

/// How many cases are taken apart that no single value explains. Each costs a launch for each value.
const MOST_TAKEN_APART: usize = 2;

/// A longer list has not been shrunk, and would tell a reader nothing.
const MOST_VALUES_NAMED: usize = 3;

struct Shrinker<'a> {
    runner: &'a Runner,
    /// Its requirement and its host serve for every smaller case.
    model: &'a Job<'a>,
    /// The causes that each combination has shown.
    tried: BTreeMap<Combination, BTreeSet<Cause>>,
    /// Those that had other servers beside them, which may have brought their causes about.
    shared: BTreeSet<Combination>,
}

/// Sets `conditions` of each finding that fails a generated case, or that only such cases show.
pub async fn name_conditions(
    jobs: &[Job<'_>],
    conclusions: &mut [Option<Conclusion>],
    runner: &Runner,
    ticker: &Ticker,
) {
    let (mut cases, mut known_otherwise) = (Vec::new(), BTreeSet::new());
    for (job, conclusion) in jobs.iter().zip(conclusions) {
        match (&job.scenario.combination, conclusion) {
            (Some(combination), Some(conclusion)) => cases.push((job, combination, conclusion)),
            (None, Some(conclusion)) => known_otherwise.extend(causes_in(conclusion)),
            (_, None) => {}
        }
    }
    let Some(&(model, ..)) = cases.first() else { return };
    let mut shrinker = Shrinker { runner, model, tried: BTreeMap::new(), shared: BTreeSet::new() };
    for (_, combination, conclusion) in &cases {
        shrinker.note((*combination).clone(), Some(conclusion));
    }
    let mut open = Vec::new();
    for (_, combination, conclusion) in cases {
        for finding in &mut conclusion.findings {
            if !finding.fails.is_empty() || !known_otherwise.contains(&finding.cause()) {
                open.push((combination, finding));
            }
        }
    }
    if !open.is_empty() && !runner.sandbox.interruption.has_come() {
        ticker.say("Every verdict is in. Smaller logins now run, to find which features matter. Ctrl-C skips that.");
    }
    let suspects =
        open.iter().flat_map(|(case, finding)| shrinker.suspects(case, &finding.cause()));
    shrinker.try_all(suspects.collect()).await;
    let mut taken_apart = 0;
    for (case, finding) in open {
        let cause = finding.cause();
        let mut smallest = shrinker.smallest_alone(case, &cause).await;
        if smallest.as_ref() == Some(case) && taken_apart < MOST_TAKEN_APART {
            taken_apart += 1;
            shrinker.take_apart(case, &cause).await;
            smallest = shrinker.smallest_alone(case, &cause).await;
        }
        finding.conditions.extend(smallest.filter(is_short).map(|part| part.describe()));
    }
}

fn is_short(combination: &Combination) -> bool {
    combination.values().count() <= MOST_VALUES_NAMED
}

fn causes_in(conclusion: &Conclusion) -> BTreeSet<Cause> {
    conclusion.findings.iter().map(|finding| finding.cause()).collect()
}

impl Shrinker<'_> {
    /// The plain login, and each value of `case` alone, if most cases that have it show `cause`.
    fn suspects(&self, case: &Combination, cause: &Cause) -> Vec<Combination> {
        let mut all = Vec::from_iter(case.values().map(|value| Combination::from_iter([value])));
        all.push(Combination::default());
        all.retain(|suspect| {
            let having = self.tried.iter().filter(|(other, _)| other.includes(suspect));
            let (showing, others): (Vec<_>, Vec<_>) =
                having.partition(|(_, causes)| causes.contains(cause));
            showing.len() >= others.len()
        });
        all
    }

    /// Leaves each value out in turn, and then tries those alone without which `cause` did not show.
    async fn take_apart(&mut self, case: &Combination, cause: &Cause) {
        self.try_all(case.values().map(|value| case.without(value)).collect()).await;
        let needed = case.values().filter(|&value| !self.shows(&case.without(value), cause));
        self.try_all([needed.collect()].into()).await;
    }

    fn shows(&self, combination: &Combination, cause: &Cause) -> bool {
        self.tried.get(combination).is_some_and(|causes| causes.contains(cause))
    }

    /// The smallest part of `case` that shows `cause`. One that is short enough to be named must show it alone.
    async fn smallest_alone(&mut self, case: &Combination, cause: &Cause) -> Option<Combination> {
        loop {
            let parts =
                self.tried.keys().filter(|part| case.includes(part) && self.shows(part, cause));
            let smallest = parts.min_by_key(|part| part.values().count())?.clone();
            if !is_short(&smallest) || !self.shared.remove(&smallest) {
                return Some(smallest);
            }
            self.tried.remove(&smallest);
            self.try_all([smallest].into()).await;
        }
    }

    fn note(&mut self, combination: Combination, conclusion: Option<&Conclusion>) {
        if conclusion.is_some_and(|conclusion| !conclusion.result.shared_launches.is_empty()) {
            self.shared.insert(combination.clone());
        }
        self.tried.insert(combination, conclusion.map(causes_in).unwrap_or_default());
    }

    async fn try_all(&mut self, mut combinations: BTreeSet<Combination>) {
        combinations.retain(|combination| !self.tried.contains_key(combination));
        let Scenario { id, requirement, .. } = &*self.model.scenario;
        let job_of = |combination: &Combination| {
            let scenario = Scenario::of_combination(id.clone(), requirement, combination.clone());
            // The control has worked, or there would be no finding that needs it.
            Job {
                scenario: Cow::Owned(Scenario { control: None, ..scenario }),
                ..self.model.clone()
            }
        };
        let jobs = Vec::from_iter(combinations.iter().map(job_of));
        let conclusions = self.runner.run(&jobs, &Ticker::silent()).await;
        for (combination, conclusion) in combinations.into_iter().zip(conclusions) {
            self.note(combination, conclusion.as_ref());
        }
    }
}
