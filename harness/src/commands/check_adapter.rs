//! `check-adapter`: tells a broken adapter from a failing host.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use hostcheck_protocol::current::{Capability, Profile};
use hostcheck_reports::current::{Lane, ScenarioResult, Verdict, visible};
use hostcheck_scenarios::current::{Scenario, Suite, Trial};

use super::{Exit, print};
use crate::judge::conclude;
use crate::run::{Job, Runner, Ticker};
use crate::sandbox::{Interruption, SealOptions, sealed};
use crate::trial::{Target, planned_wait};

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
    seal: SealOptions,
    /// The command that starts the adapter
    #[arg(last = true, required = true)]
    adapter: Vec<String>,
}

impl CheckAdapter {
    pub fn execute(self) -> Result<Exit> {
        let suite = Suite::built_in()?;
        let exit = sealed(&self.seal, Interruption::watch()?, async |surroundings| {
            let target = match Target::greet(&self.adapter, &surroundings).await {
                Ok(target) => target,
                Err(error) => return report("shake hands", Exit::Broken, &format!("{error:#}")),
            };
            let host = &target.hello.host;
            report("shake hands", Exit::Expected, &format!("{} {}", host.name, host.version))?;
            let runner = Runner::new(surroundings, None);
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
                "\nThe adapter answers, but its requests do not get through to the mocks.\n"
            }
            Exit::Broken => "\nThe adapter is broken. Nothing above is a verdict on the host.\n",
        })?;
        Ok(exit)
    }
}

async fn check_basics(runner: &Runner, target: &Arc<Target>, suite: &Suite) -> Result<Exit> {
    let runs_helpers = target.hello.profiles.iter().any(|profile| profile.includes(Profile::Core));
    for (step, trial) in BASICS.into_iter().take(BASICS.len() - usize::from(!runs_helpers)) {
        let trial = runner.start(toml::from_str::<Trial>(trial)?, target);
        let found = tokio::select! {
            seen = trial => conclude(&suite.scenarios[0], &seen, None).result,
            () = runner.surroundings.interruption.comes() => anyhow::bail!("interrupted"),
        };
        if let Some(error) = found.cause.as_ref().filter(|_| found.verdict == Verdict::Error) {
            return report(step, Exit::Broken, &with_stderr(error, &found.stderr));
        }
        if let Some(check) = found.checks.iter().find(|check| !check.holds) {
            let said = found.timeline.iter().filter(|moment| moment.to == Lane::User);
            let said: String = said.map(|moment| format!("\n{}", moment.label)).collect();
            let detail = format!("expected: {}\nseen: {}{said}", check.expected, check.seen);
            return report(step, Exit::Unexpected, &detail);
        }
        report(step, Exit::Expected, "")?;
    }
    Ok(Exit::Expected)
}

/// Tries each declared capability with the quickest scenario that needs it.
async fn check_capabilities(runner: &Runner, target: &Arc<Target>, suite: &Suite) -> Result<Exit> {
    let declared = &target.hello.capabilities;
    let is_claimed = |profile: Profile| {
        let mut claims = target.hello.profiles.iter();
        claims.any(|claim| {
            *claim == profile || (claim.includes(Profile::Core) && profile.includes(Profile::Core))
        })
    };
    let job_for = |capability: &Capability| {
        let needs = |scenario: &Scenario| scenario.trial.needs(&target.hello);
        let jobs = suite.scenarios.iter().map(|scenario| Job {
            scenario,
            target: target.clone(),
            under: None,
        });
        jobs.filter(|job| {
            job.why_unsupported().is_none() && needs(job.scenario).contains(capability)
        })
        .filter(|job| is_claimed(job.scenario.requirement.profile))
        .min_by_key(|job| (planned_wait(&job.scenario.trial), needs(job.scenario).len()))
    };
    let (capabilities, jobs): (Vec<&Capability>, Vec<_>) =
        declared.iter().filter_map(|capability| Some((capability, job_for(capability)?))).unzip();
    let results = runner.run(&jobs, &Ticker::silent()).await;
    ensure!(!runner.surroundings.interruption.has_come(), "interrupted");

    let mut worst = Exit::Expected;
    for (capability, result) in capabilities.into_iter().zip(results) {
        let ScenarioResult { id, verdict, cause, stderr, .. } = result.context("no result")?.result;
        let cause = cause.unwrap_or_default();
        let (exit, detail) = match verdict {
            Verdict::Error => (Exit::Broken, with_stderr(&format!("{id}: {cause}"), &stderr)),
            Verdict::Inconclusive => (Exit::Expected, format!("{id} is inconclusive: {cause}")),
            Verdict::Fail => (Exit::Expected, format!("the host fails {id}")),
            _ => (Exit::Expected, String::new()),
        };
        worst = worst.max(report(&format!("drive `{capability}`"), exit, &detail)?);
    }
    Ok(worst)
}

fn with_stderr(error: &str, stderr: &[String]) -> String {
    stderr.iter().fold(error.into(), |text, line| format!("{text}\nstderr: {line}"))
}

fn report(step: &str, exit: Exit, detail: &str) -> Result<Exit> {
    let verdict = if exit == Exit::Expected { Verdict::Pass } else { Verdict::Fail };
    print(format_args!("{} {step}\n", verdict.symbol()))?;
    detail.lines().try_for_each(|line| print(format_args!("    {}\n", visible(line.trim()))))?;
    Ok(exit)
}
