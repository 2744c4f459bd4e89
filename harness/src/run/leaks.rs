//! Turns the watch's sightings into results: one for each requirement and outlet.

use std::collections::BTreeMap;

use hostcheck_reports::current::{ScenarioResult, Verdict, watch_id};

use crate::judge::{Conclusion, Leak};

const WHY: &str = "In every trial, hostcheck looks for each secret wherever it must not go.";

/// The scenarios' own results, and then the watch's.
pub fn results_with_leaks(conclusions: Vec<Conclusion>) -> Vec<ScenarioResult> {
    let leaks = results_of_watch(&conclusions);
    conclusions.into_iter().map(|conclusion| conclusion.result).chain(leaks).collect()
}

/// A scenario that fails the same requirement has told of its own leak already.
fn results_of_watch(conclusions: &[Conclusion]) -> Vec<ScenarioResult> {
    let mut results = BTreeMap::new();
    for Conclusion { result: scenario, leaks } in conclusions {
        let is_told = |leak: &Leak| {
            scenario.requirement == leak.requirement && scenario.verdict == Verdict::Fail
        };
        for leak in leaks.iter().filter(|leak| !is_told(leak)) {
            let key = (leak.requirement, leak.outlet);
            let seen_in =
                &mut results.entry(key).or_insert_with(|| result_of(leak, scenario)).seen_in;
            if seen_in.last() != Some(&scenario.id) {
                seen_in.push(scenario.id.clone());
            }
        }
    }
    results.into_values().collect()
}

/// The first scenario that showed it gives the evidence, and the command that shows it again.
fn result_of(leak: &Leak, scenario: &ScenarioResult) -> ScenarioResult {
    ScenarioResult {
        id: watch_id(leak.requirement, leak.outlet),
        requirement: leak.requirement.into(),
        verdict: Verdict::Fail,
        why: WHY.into(),
        cause: Some(leak.check.seen.clone()),
        checks: vec![leak.check.clone()],
        timeline: leak.timeline.clone(),
        unstable: false,
        stderr: Vec::new(),
        unsearched: Vec::new(),
        duration_ms: 0,
        ..scenario.clone()
    }
}
