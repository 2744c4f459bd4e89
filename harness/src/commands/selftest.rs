//! `selftest`: every scenario is failed by a flaw for the reason that the flaw gives, passed by a
//! sound host, and passed by no host that does nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use hostcheck_flawed_host::Flaw;
use hostcheck_reports::{Finding, Verdict, visible};
use hostcheck_scenarios::{Scenario, Suite};
use strum::IntoEnumIterator;

use super::proofs::Proofs;
use super::{Exit, print};
use crate::hosts::Subject;
use crate::judge::Conclusion;
use crate::run::{Job, Runner, Selection, Ticker};
use crate::sandbox::{Interruption, SealOptions, sealed};
use crate::trial::Target;

/// The flawed host is small, and many of its trials wait for a limit that it does not keep.
const JOBS: u16 = 192;
/// Trials that differ by less than this count as equally quick.
const SLOW_MS: u64 = 10_000;
const HANDSHAKES_AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Selftest {
    /// Try each scenario with every flaw, sound host and inert host, and not with one of each
    #[arg(long)]
    all: bool,
    /// Write which flaw proves which scenario, for harness/src/commands/proofs.txt
    #[arg(long, value_name = "FILE", requires = "all")]
    write_proofs: Option<PathBuf>,
}

type Results = BTreeMap<Flaw, Vec<Conclusion>>;

impl Selftest {
    pub fn execute(self) -> Result<Exit> {
        let suite = Suite::built_in()?;
        let results = sealed(&SealOptions::default(), Interruption::watch()?, async |sandbox| {
            run_flaws(&suite, &Runner::new(sandbox, Some(JOBS)), self.all).await
        })?;
        if let Some(file) = &self.write_proofs {
            std::fs::write(file, proofs_in(&results).to_string())
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        print(table(&results)?)?;
        let faults = faults(&suite, &results);
        faults.iter().try_for_each(|fault| print(format_args!("✗ {}\n", visible(fault))))?;
        if !faults.is_empty() {
            return Ok(Exit::Unexpected);
        }
        let flaws = Flaw::iter().filter(|flaw| !flaw.breaks().is_empty()).count();
        print(format_args!(
            "✓ Each of {} scenarios is failed by at least one of {flaws} flaws, passed by the \
            flawless host, and passed by no inert host. That took {} tries.\n",
            suite.scenarios.len(),
            results.values().flatten().count()
        ))?;
        Ok(Exit::Expected)
    }
}

/// A flaw meets the requirements that it declares, and a host that declares none meets them all.
async fn run_flaws(suite: &Suite, runner: &Runner, tries_all: bool) -> Result<Results> {
    let selections: Vec<_> =
        Flaw::iter().map(|flaw| Selection::of_filters(flaw.shows_in())).collect();
    let plans = stream::iter(Flaw::iter().zip(&selections)).map(async |(flaw, selection)| {
        let subject = Subject::flawed(flaw)?;
        selection.check(suite)?;
        let host = Target::greet(&subject, &runner.sandbox).await?;
        let plan = selection.plan(suite, &subject, host, &runner.sandbox).await?;
        anyhow::Ok(plan.jobs.into_iter().map(move |job| (flaw, job)))
    });
    let planned: Vec<_> = plans.buffered(HANDSHAKES_AT_ONCE).try_collect().await?;
    let proofs = Proofs::built_in();
    let is_needed = |(flaw, job): &(Flaw, Job<'_>)| tries_all || proofs.needs(*flaw, &job.scenario);
    let (flaws, jobs): (Vec<_>, Vec<_>) = planned.into_iter().flatten().filter(is_needed).unzip();
    let outcomes = runner.run(&jobs, &Ticker::counting(jobs.len() as u64, "scenarios")).await;
    ensure!(!runner.sandbox.interruption.has_come(), "interrupted");
    let mut conclusions: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (flaw, conclusion) in flaws.into_iter().zip(outcomes) {
        conclusions.entry(flaw).or_default().extend(conclusion);
    }
    Ok(conclusions)
}

/// The findings of a scenario that show `flaw`, and not something else that went wrong.
fn expected_in(conclusion: &Conclusion, flaw: Flaw) -> impl Iterator<Item = &Finding> {
    conclusion.findings.iter().filter(move |finding| {
        flaw.shows_as().iter().any(|reason| match finding.way_out {
            Some(way) => way.to_string() == *reason,
            // A check's second use in a scenario has a number after its name.
            None => {
                finding.check.as_ref().is_some_and(|check| check.split(' ').next() == Some(reason))
            }
        })
    })
}

/// The scenarios in which `flaw` is seen to break `requirement`.
fn shown_in<'a>(
    conclusions: &'a [Conclusion],
    flaw: Flaw,
    requirement: &str,
) -> Vec<&'a Conclusion> {
    let shows = |conclusion: &&Conclusion| {
        let is_own = conclusion.result.requirement == requirement;
        expected_in(conclusion, flaw).any(|finding| {
            finding.requirement == requirement || (is_own && !finding.fails.is_empty())
        })
    };
    conclusions.iter().filter(shows).collect()
}

/// For each requirement of each flaw the scenario that shows it soonest, and for every other scenario
/// the flaw that fails the most.
fn proofs_in(results: &Results) -> Proofs {
    let mut proofs = Proofs::default();
    let mut failures = Vec::new();
    for (&flaw, conclusions) in results {
        for requirement in flaw.breaks() {
            let shown = shown_in(conclusions, flaw, requirement).into_iter();
            let soonest = shown.min_by_key(|conclusion| conclusion.result.duration_ms / SLOW_MS);
            soonest.into_iter().for_each(|conclusion| proofs.add(flaw, &conclusion.result.id));
        }
        let findings = conclusions.iter().flat_map(|conclusion| expected_in(conclusion, flaw));
        failures.push((flaw, BTreeSet::from_iter(findings.flat_map(|finding| &finding.fails))));
    }
    failures.sort_by_key(|(_, ids)| std::cmp::Reverse(ids.len()));
    let mut proven = BTreeSet::new();
    for (flaw, ids) in failures {
        ids.into_iter().filter(|&id| proven.insert(id)).for_each(|id| proofs.add(flaw, id));
    }
    proofs
}

fn table(results: &Results) -> Result<String> {
    let mut out = format!("{:<34} {:<34} SCENARIOS\n", "FLAW", "REQUIREMENT");
    for (&flaw, conclusions) in results {
        let name = <&str>::from(flaw);
        if flaw.breaks().is_empty() {
            let passed = conclusions
                .iter()
                .filter(|conclusion| conclusion.result.verdict == Verdict::Pass)
                .count();
            writeln!(out, "{name:<34} {:<34} passes {passed} of {}", "all", conclusions.len())?;
        }
        let reasons = flaw.shows_as().join(", ");
        for requirement in flaw.breaks() {
            let shown = shown_in(conclusions, flaw, requirement).len();
            writeln!(out, "{name:<34} {requirement:<34} shows in {shown}: {reasons}")?;
        }
    }
    Ok(out + "\n")
}

fn faults(suite: &Suite, results: &Results) -> Vec<String> {
    let (mut faults, mut failed) = (Vec::new(), BTreeSet::new());
    for (&flaw, conclusions) in results {
        let name = <&str>::from(flaw);
        for conclusion in conclusions {
            let result = &conclusion.result;
            let is_wrong = match result.verdict {
                Verdict::Error => true,
                Verdict::Unsupported => !flaw.has_own_terms(),
                Verdict::Pass => flaw.is_inert(),
                _ => flaw.is_correct(),
            };
            if is_wrong {
                faults.push(format!(
                    "flawed:{name} gets `{}` for {}. {}",
                    result.verdict,
                    result.id,
                    result.sentence()
                ));
            }
            for finding in conclusion.findings.iter().filter(|_| flaw.is_correct()) {
                faults
                    .push(format!("flawed:{name} has a finding in {}. {}", result.id, finding.did));
            }
            failed.extend(expected_in(conclusion, flaw).flat_map(|finding| &finding.fails));
            // A generated case is there for the rules to judge, and their findings fail no scenario.
            let is_generated =
                |scenario: &Scenario| scenario.id == result.id && scenario.combination.is_some();
            if expected_in(conclusion, flaw).next().is_some()
                && suite.scenarios.iter().any(is_generated)
            {
                failed.insert(&result.id);
            }
        }
        for requirement in flaw
            .breaks()
            .iter()
            .filter(|requirement| shown_in(conclusions, flaw, requirement).is_empty())
        {
            faults.push(format!("flawed:{name} does not fail {requirement} for its own reason"));
        }
    }
    let unproven = suite.scenarios.iter().filter(|scenario| !failed.contains(&scenario.id));
    faults.extend(unproven.map(|scenario| format!("no flaw fails {}", scenario.id)));
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "scope.managed-policy/denied";

    fn faults_of(flaw: Flaw, verdict: Verdict, check: Option<&str>) -> Vec<String> {
        let mut suite = Suite::built_in().unwrap();
        suite.scenarios.retain(|scenario| scenario.id == ID);
        let result = hostcheck_reports::ScenarioResult::new(
            ID.into(),
            "scope.managed-policy".into(),
            verdict,
        );
        let finding = |check: &str| Finding {
            requirement: result.requirement.clone(),
            check: Some(check.into()),
            ..Finding::in_scenario(ID, verdict == Verdict::Fail)
        };
        let findings = Vec::from_iter(check.map(finding));
        faults(&suite, &Results::from([(flaw, vec![Conclusion { result, findings }])]))
    }

    #[test]
    fn only_a_failure_for_the_declared_reason_proves_a_scenario() {
        let flaw = Flaw::RunsHelperBeforePolicy;
        assert!(faults_of(flaw, Verdict::Fail, Some("helper-runs")).is_empty());
        let unproven = [
            "flawed:runs-helper-before-policy does not fail scope.managed-policy for its own reason",
            "no flaw fails scope.managed-policy/denied",
        ];
        assert_eq!(faults_of(flaw, Verdict::Inconclusive, None), unproven);
        assert_eq!(faults_of(flaw, Verdict::Fail, Some("tool-called")), unproven);
    }

    #[test]
    fn an_inert_pass_and_any_finding_in_a_flawless_host_are_faults() {
        assert!(faults_of(Flaw::DoesNothing, Verdict::Pass, None)[0].contains("gets `pass`"));
        assert!(faults_of(Flaw::None, Verdict::Fail, None)[0].contains("gets `fail`"));
        assert!(
            faults_of(Flaw::None, Verdict::Pass, Some("exact-headers"))[0]
                .contains("has a finding")
        );
    }
}
