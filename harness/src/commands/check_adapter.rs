//! `check-adapter`: tells a broken adapter from a failing host.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use hostcheck_protocol::current::{Capability, Profile};
use hostcheck_reports::{ScenarioResult, Verdict, moment_line, visible};
use hostcheck_scenarios::{Scenario, Suite, Trial};

use super::host_choice::HostChoice;
use super::{Exit, print};
use crate::judge::{Observation, judge};
use crate::run::{Job, Runner, Ticker};
use crate::sandbox::{Debugging, Interruption, SealOptions, sealed};
use crate::trial::{Target, planned_wait};

const PROBES: &str = include_str!("adapter-probes.toml");
/// How many scenarios are tried for a capability that has no probe.
const SCENARIOS_TRIED: usize = 3;
const MOMENTS_SHOWN: usize = 40;

/// Any host passes these, if its adapter works. Each builds on the one before, and the last is for
/// a host that has helpers.
const BASICS: [(&str, &str); 4] = [
    (
        "configure a plain server, and shut down",
        r#"expect = [{ answers = { to = "configure", were = ["done"] } }]"#,
    ),
    (
        "connect to it",
        r#"steps = ["connect"]
        expect = [{ answers = { to = "connect", were = ["done"] } }]"#,
    ),
    (
        "call its tool",
        r#"steps = ["connect", "call"]
        expect = [{ tool-called = 1 }, { answers = { to = "call", were = ["done"] } }]"#,
    ),
    (
        "pass a helper on to the host",
        r#"steps = ["connect", "call"]
        helper.prints = { X-Gateway-Token = "{secret}" }
        expect = [{ helper = "started" }]"#,
    ),
];

#[derive(clap::Args)]
pub struct CheckAdapter {
    #[command(flatten)]
    host: HostChoice,
    #[command(flatten)]
    seal: SealOptions,
    #[command(flatten)]
    debugging: Debugging,
}

impl CheckAdapter {
    pub fn execute(mut self) -> Result<Exit> {
        self.seal.debugging = self.debugging;
        self.host.reclaim_from(&mut self.seal.variables);
        let interruption = Interruption::watch()?;
        let subject = self.host.subject(&interruption)?;
        let suite = Suite::built_in()?;
        let exit = sealed(&self.seal, interruption, async |sandbox| {
            let target = match Target::greet(&subject, &sandbox).await {
                Ok(target) => target,
                Err(error) => return report("shake hands", Exit::Broken, &format!("{error:#}")),
            };
            let host = &target.hello.host;
            report("shake hands", Exit::Expected, &format!("{} {}", host.name, host.version))?;
            let runner = Runner::new(sandbox, None);
            match check_basics(&runner, &target, &suite).await? {
                Exit::Expected => check_capabilities(&runner, &target, &suite).await,
                failed => Ok(failed),
            }
        })?;
        print(match exit {
            Exit::Expected => {
                "\nThe adapter works. What `hostcheck run` finds is about the host.\n"
            }
            Exit::Unexpected => {
                "\nThe adapter answers, but what is marked ✗ did not get through to the mocks.\n"
            }
            Exit::Broken => "\nThe adapter is broken. Nothing above is a verdict on the host.\n",
        })?;
        Ok(exit)
    }
}

async fn check_basics(runner: &Runner, target: &Arc<Target>, suite: &Suite) -> Result<Exit> {
    let runs_helpers = target.hello.profiles.iter().any(|profile| profile.includes(Profile::Core));
    for (step, trial) in BASICS.into_iter().take(BASICS.len() - usize::from(!runs_helpers)) {
        let (exit, detail) = probe(runner, target, suite, toml::from_str(trial)?).await?;
        if report(step, exit, &detail)? != Exit::Expected {
            return Ok(exit);
        }
    }
    Ok(Exit::Expected)
}

/// Tries a trial that any host passes, and says what went wrong.
async fn probe(
    runner: &Runner,
    target: &Arc<Target>,
    suite: &Suite,
    trial: Trial,
) -> Result<(Exit, String)> {
    let attempts = tokio::select! {
        attempts = runner.start(trial, target) => attempts,
        () = runner.sandbox.interruption.comes() => anyhow::bail!("interrupted"),
    };
    let found = judge(&suite.scenarios[0], &attempts, &[]).result;
    if let Some(error) = found.cause.as_ref().filter(|_| found.verdict == Verdict::Error) {
        return Ok((Exit::Broken, with_evidence(error, &found)));
    }
    let Some(check) = found.checks.iter().find(|check| !check.holds) else {
        return Ok((Exit::Expected, String::new()));
    };
    let offered = attempts.last().and_then(Observation::tools_offered_in_vain).unwrap_or_default();
    let told = format!("expected: {}\nseen: {}{offered}", check.expected, check.seen);
    Ok((Exit::Unexpected, with_evidence(&told, &found)))
}

/// A capability is ticked only if it was seen to have an effect.
async fn check_capabilities(runner: &Runner, target: &Arc<Target>, suite: &Suite) -> Result<Exit> {
    let probes: BTreeMap<Capability, Trial> = toml::from_str(PROBES)?;
    let declared = &target.hello.capabilities;
    let tried = declared.iter().map(async |capability| match probes.get(capability) {
        Some(trial) => probe(runner, target, suite, trial.clone()).await.map(Some),
        None => try_in_scenarios(runner, target, suite, capability).await,
    });
    let mut worst = Exit::Expected;
    for (capability, outcome) in declared.iter().zip(try_join_all(tried).await?) {
        match outcome {
            Some((exit, detail)) => {
                worst = worst.max(report(&format!("drive `{capability}`"), exit, &detail)?)
            }
            None => print(format_args!(
                "– drive `{capability}`\n    Not tried, since no scenario for this host is left out without it.\n"
            ))?,
        }
    }
    Ok(worst)
}

/// With the quickest scenarios that need it, until one is judged. `None` if none needs it.
async fn try_in_scenarios(
    runner: &Runner,
    target: &Arc<Target>,
    suite: &Suite,
    capability: &Capability,
) -> Result<Option<(Exit, String)>> {
    let needs = |scenario: &Scenario| scenario.trial.needs(&target.hello);
    let all = suite.scenarios.iter().map(|scenario| Job::new(scenario, target, None));
    let mut jobs = Vec::from_iter(all.filter(|job| {
        needs(&job.scenario).contains(capability)
            && job.scenario.requirement.profile != Profile::Consumer
            && job.why_unsupported().is_none()
            && job.why_not_applicable().is_none()
            && !job.is_beyond_static_host()
    }));
    jobs.sort_by_cached_key(|job| (planned_wait(&job.scenario.trial), needs(&job.scenario).len()));

    let mut outcome = None;
    for job in jobs.chunks(1).take(SCENARIOS_TRIED) {
        let conclusion = runner.run(job, &Ticker::silent()).await.pop().flatten();
        let result = conclusion.context("interrupted")?.result;
        let told = format!("{}: {}", result.id, result.sentence());
        let (exit, detail) = match result.verdict {
            Verdict::Pass => (Exit::Expected, String::new()),
            Verdict::Fail => (
                Exit::Expected,
                format!("the adapter works, and a run will show that the host fails {}", result.id),
            ),
            Verdict::Error => (Exit::Broken, with_evidence(&told, &result)),
            _ => (Exit::Unexpected, told),
        };
        outcome = Some((exit, detail));
        if exit != Exit::Unexpected {
            break;
        }
    }
    Ok(outcome)
}

/// `told`, and then what happened and the end of the host's stderr.
fn with_evidence(told: &str, result: &ScenarioResult) -> String {
    let timeline = result.timeline.iter().take(MOMENTS_SHOWN).map(moment_line);
    let stderr = result.stderr.iter().map(|line| format!("stderr: {line}"));
    Vec::from_iter([told.into()].into_iter().chain(timeline).chain(stderr)).join("\n")
}

fn report(step: &str, exit: Exit, detail: &str) -> Result<Exit> {
    let verdict = if exit == Exit::Expected { Verdict::Pass } else { Verdict::Fail };
    print(format_args!("{} {step}\n", verdict.symbol()))?;
    detail.lines().try_for_each(|line| print(format_args!("    {}\n", visible(line.trim()))))?;
    Ok(exit)
}
