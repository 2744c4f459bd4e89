//! `selftest`: every scenario is failed by a flaw, and passed by no host that does nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use hostcheck_flawed_host::Flaw;
use hostcheck_reports::current::{ScenarioResult, Verdict, visible};
use hostcheck_scenarios::current::Suite;
use strum::IntoEnumIterator;

use super::{Exit, print};
use crate::hosts::Subject;
use crate::run::Runner;
use crate::run::Selection;
use crate::run::Ticker;
use crate::run::results_with_leaks;
use crate::sandbox::Interruption;
use crate::sandbox::{SealOptions, sealed};

/// The flawed host is small, and many of its trials wait for a limit that it does not keep.
const JOBS: u16 = 128;
const HANDSHAKES_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Selftest {}

type Results = BTreeMap<Flaw, Vec<ScenarioResult>>;

impl Selftest {
    pub fn execute(self) -> Result<Exit> {
        let suite = Suite::built_in()?;
        let results = sealed(&SealOptions::default(), Interruption::watch()?, async |around| {
            run_every_flaw(&suite, &Runner::new(around, Some(JOBS))).await
        })?;
        print(table(&results)?)?;
        let faults = faults(&suite, &results);
        faults.iter().try_for_each(|fault| print(format_args!("✗ {}\n", visible(fault))))?;
        if !faults.is_empty() {
            return Ok(Exit::Unexpected);
        }
        let flaws = Flaw::iter().filter(|flaw| !flaw.breaks().is_empty()).count();
        print(format_args!(
            "✓ Each of {} scenarios is failed by at least one of {flaws} flaws, passed by the \
            flawless host, and passed by no inert host.\n",
            suite.scenarios.len()
        ))?;
        Ok(Exit::Expected)
    }
}

/// A flaw meets the requirements that it declares, and a host that declares none meets them all.
async fn run_every_flaw(suite: &Suite, runner: &Runner) -> Result<Results> {
    let selections: Vec<_> =
        Flaw::iter().map(|flaw| Selection::of_filters(flaw.shows_in())).collect();
    let plans = stream::iter(Flaw::iter().zip(&selections)).map(async |(flaw, selection)| {
        let subject = Subject::flawed(flaw)?;
        selection.check(suite)?;
        let plan = selection.plan(suite, &subject, &runner.surroundings).await?;
        anyhow::Ok(plan.jobs.into_iter().map(move |job| (flaw, job)))
    });
    let planned: Vec<_> = plans.buffered(HANDSHAKES_AT_ONCE).try_collect().await?;
    let (flaws, jobs): (Vec<_>, Vec<_>) = planned.into_iter().flatten().unzip();
    let outcomes = runner.run(&jobs, &Ticker::counting(jobs.len() as u64, "scenarios")).await;
    ensure!(!runner.surroundings.interruption.has_come(), "interrupted");
    let mut conclusions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (flaw, conclusion) in flaws.into_iter().zip(outcomes) {
        conclusions.entry(flaw).or_default().extend(conclusion);
    }
    Ok(conclusions.into_iter().map(|(flaw, all)| (flaw, results_with_leaks(all))).collect())
}

fn count(results: &[ScenarioResult], requirement: &str, verdict: Verdict) -> (usize, usize) {
    let own = || results.iter().filter(|result| result.requirement == requirement);
    (own().filter(|result| result.verdict == verdict).count(), own().count())
}

fn table(results: &Results) -> Result<String> {
    let mut out = format!("{:<34} {:<34} SCENARIOS\n", "FLAW", "REQUIREMENT");
    for (&flaw, results) in results {
        let name = <&str>::from(flaw);
        if flaw.breaks().is_empty() {
            let passed = results.iter().filter(|result| result.verdict == Verdict::Pass).count();
            writeln!(out, "{name:<34} {:<34} passes {passed} of {}", "all", results.len())?;
        }
        for requirement in flaw.breaks() {
            let (failed, all) = count(results, requirement, Verdict::Fail);
            writeln!(out, "{name:<34} {requirement:<34} fails {failed} of {all}")?;
        }
    }
    Ok(out + "\n")
}

fn faults(suite: &Suite, results: &Results) -> Vec<String> {
    let (mut faults, mut failed) = (Vec::new(), BTreeSet::new());
    for (&flaw, results) in results {
        let name = <&str>::from(flaw);
        for ScenarioResult { id, verdict, cause, .. } in results {
            let is_wrong = match verdict {
                Verdict::Error => true,
                Verdict::Unsupported => !flaw.has_own_terms(),
                Verdict::Pass => flaw.is_inert(),
                _ => flaw.is_correct(),
            };
            if is_wrong {
                let cause = cause.as_deref().unwrap_or_default();
                faults.push(format!("flawed:{name} gets `{verdict}` for {id}. {cause}"));
            }
            if *verdict == Verdict::Fail && !flaw.breaks().is_empty() {
                failed.insert(id);
            }
        }
        let kept = flaw.breaks().iter().filter(|one| count(results, one, Verdict::Fail).0 == 0);
        faults.extend(kept.map(|requirement| format!("flawed:{name} does not fail {requirement}")));
    }
    let unproven = suite.scenarios.iter().filter(|scenario| !failed.contains(&scenario.id));
    faults.extend(unproven.map(|scenario| format!("no flaw fails {}", scenario.id)));
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults_of(flaw: Flaw, verdict: Verdict) -> Vec<String> {
        let mut suite = Suite::built_in().unwrap();
        suite.scenarios.retain(|scenario| scenario.requirement.id == "scope.managed-policy");
        let result = crate::judge::result_of(&suite.scenarios[0], verdict, None);
        faults(&suite, &Results::from([(flaw, vec![result])]))
    }

    #[test]
    fn only_a_declared_failure_proves_a_scenario() {
        assert!(faults_of(Flaw::RunsHelperBeforePolicy, Verdict::Fail).is_empty());
        assert_eq!(
            faults_of(Flaw::RunsHelperBeforePolicy, Verdict::Inconclusive),
            [
                "flawed:runs-helper-before-policy does not fail scope.managed-policy",
                "no flaw fails scope.managed-policy/denied"
            ]
        );
        assert_eq!(faults_of(Flaw::DoesNothing, Verdict::Fail).len(), 1);
    }

    #[test]
    fn an_inert_pass_and_a_flawless_failure_are_faults() {
        assert!(faults_of(Flaw::DoesNothing, Verdict::Pass)[0].contains("gets `pass`"));
        assert!(faults_of(Flaw::None, Verdict::Fail)[0].contains("gets `fail`"));
    }
}
