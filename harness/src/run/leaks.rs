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
pub fn untold_leaks(conclusion: &Conclusion) -> impl Iterator<Item = ScenarioResult> {
    let Conclusion { result: scenario, leaks } = conclusion;
    let is_told =
        |leak: &Leak| scenario.requirement == leak.requirement && scenario.verdict == Verdict::Fail;
    leaks.iter().filter(move |leak| !is_told(leak)).map(|leak| result_of(leak, scenario))
}

fn results_of_watch(conclusions: &[Conclusion]) -> Vec<ScenarioResult> {
    let mut results = BTreeMap::new();
    for conclusion in conclusions {
        for leak in untold_leaks(conclusion) {
            let seen_in = &mut results.entry(leak.id.clone()).or_insert(leak).seen_in;
            if seen_in.last() != Some(&conclusion.result.id) {
                seen_in.push(conclusion.result.id.clone());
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
        did: Some(leak.account.did.clone()),
        harm: leak.account.harm,
        checks: vec![leak.check.clone()],
        timeline: leak.timeline.clone(),
        unstable: false,
        stderr: leak.stderr.clone(),
        unsearched: Vec::new(),
        duration_ms: 0,
        ..scenario.clone()
    }
}
