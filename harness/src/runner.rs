//! Runs scenarios in parallel, and gives each its verdict.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use futures::future::{BoxFuture, OptionFuture, Shared};
use futures::{FutureExt, StreamExt, stream};
use hostcheck_protocol::{Capability, Profile};
use hostcheck_reports::{CheckResult, CheckRole, ScenarioResult, Verdict};
use hostcheck_scenarios::{Scenario, Trial};
use tokio_util::task::AbortOnDropHandle;

use crate::handshake::Target;
use crate::progress::Progress;
use crate::schedule::{Schedule, planned_wait_ms};
use crate::seal::Surroundings;
use crate::trial::{TrialReport, perform};

/// One scenario for one adapter.
#[derive(Clone)]
pub struct Job<'a> {
    pub scenario: &'a Scenario,
    pub target: Arc<Target>,
    /// The run's one profile with a helper policy. `core` must then hold under that policy.
    pub under: Option<Profile>,
}

#[derive(Clone)]
pub struct Runner {
    pub surroundings: Arc<Surroundings>,
    schedule: Arc<Schedule>,
    jobs: usize,
}

impl Job<'_> {
    fn under_policy(&self, trial: &Trial) -> Trial {
        let mut trial = trial.clone();
        trial.host.policy = trial.host.policy.or(self.under.and_then(Profile::policy));
        trial
    }

    /// The MCP revision that the scenario is for, if the adapter does not declare it.
    pub fn undeclared_revision(&self) -> Option<&str> {
        let revision = self.scenario.trial.server.revision.as_deref();
        revision.filter(|&revision| !self.target.hello.revisions.contains(revision))
    }

    pub fn why_unsupported(&self) -> Option<String> {
        let mut missing = self.scenario.missing(&self.target.hello.capabilities);
        if missing.contains(&Capability::Entitlements) {
            // The others are parts of it, and would only split one cause into many.
            missing = [Capability::Entitlements].into();
        }
        let mut missing: Vec<_> = missing.iter().map(|lacked| format!("`{lacked}`")).collect();
        missing.extend(self.undeclared_revision().map(|revision| format!("MCP {revision}")));
        (!missing.is_empty())
            .then(|| format!("the adapter does not declare {}", missing.join(", ")))
    }
}

impl Runner {
    pub fn new(surroundings: Surroundings, jobs: u16) -> Self {
        let jobs = usize::from(jobs);
        Self { surroundings: Arc::new(surroundings), schedule: Arc::new(Schedule::new(jobs)), jobs }
    }

    /// The result of each job, or `None` where an interruption came first.
    pub async fn run(&self, jobs: &[Job<'_>], progress: &Progress) -> Vec<Option<ScenarioResult>> {
        let mut order: Vec<_> = jobs.iter().enumerate().collect();
        order.sort_by_key(|(_, job)| Reverse(planned_wait_ms(&job.scenario.trial)));
        // Many scenarios have the very same control, which runs once for them all.
        let mut controls: HashMap<_, Shared<BoxFuture<'static, TrialReport>>> = HashMap::new();
        let results = stream::iter(order).map(|(index, job)| {
            let Job { scenario, target, .. } = job;
            let trials = job.why_unsupported().map_or(Ok(()), Err).map(|()| {
                let trial = self.start(job.under_policy(&scenario.trial), target);
                let control = scenario.control.as_ref().map(|control| {
                    let control = job.under_policy(control);
                    let key = (Arc::as_ptr(target), serde_json::json!(control).to_string());
                    let start = || self.start(control, target).shared();
                    controls.entry(key).or_insert_with(start).clone()
                });
                (trial, OptionFuture::from(control))
            });
            async move {
                let result = match trials {
                    Ok((trial, control)) => conclude(scenario, trial.await, control.await),
                    Err(cause) => result_of(scenario, Verdict::Unsupported, Some(cause)),
                };
                progress.advance(&result);
                (index, Some(result))
            }
        });
        let mut all = vec![None; jobs.len()];
        let results =
            results.buffer_unordered(self.jobs).take_until(self.surroundings.interruption.comes());
        let mut results = std::pin::pin!(results);
        while let Some((index, result)) = results.next().await {
            all[index] = result;
        }
        all
    }

    pub fn start(&self, trial: Trial, target: &Arc<Target>) -> BoxFuture<'static, TrialReport> {
        let (runner, target) = (self.clone(), target.clone());
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let turn = runner.schedule.admit().await?;
            let report = perform(&trial, &target, &runner.surroundings, &turn).await?;
            if report.hung {
                runner.schedule.note_hang();
            }
            Ok(report)
        }));
        async { task.await? }
            .map(|report| report.unwrap_or_else(|error| TrialReport::of_error(&error)))
            .boxed()
    }
}

/// A failed expectation counts only once the stimulus arrived and the control succeeded.
fn conclude(
    scenario: &Scenario,
    trial: TrialReport,
    control: Option<TrialReport>,
) -> ScenarioResult {
    let TrialReport { mut checks, timeline, revision, duration_ms, error, mut stderr, .. } = trial;
    let control = control.unwrap_or_default();
    let as_control = |check| CheckResult { role: CheckRole::Control, ..check };
    checks.extend(control.checks.into_iter().map(as_control));
    if error.is_none() {
        stderr = control.stderr;
    }
    let error = error.or(control.error.map(|error| format!("in the control, {error}")));
    let failed = |role, verdict, lead: &str| {
        let check = checks.iter().find(|check| check.role == role && !check.holds)?;
        Some((verdict, format!("{lead}expected: {}; seen: {}", check.expected, check.seen)))
    };
    let (verdict, cause) = (error.map(|error| (Verdict::Error, error)))
        .or_else(|| failed(CheckRole::Reached, Verdict::Inconclusive, "no stimulus; "))
        .or_else(|| failed(CheckRole::Control, Verdict::Inconclusive, "the control failed; "))
        .or_else(|| failed(CheckRole::Expect, Verdict::Fail, ""))
        .unzip();
    let result = result_of(scenario, verdict.unwrap_or(Verdict::Pass), cause);
    ScenarioResult { checks, timeline, revision, stderr, duration_ms, ..result }
}

/// A result with no evidence yet.
pub fn result_of(scenario: &Scenario, verdict: Verdict, cause: Option<String>) -> ScenarioResult {
    ScenarioResult {
        id: scenario.id.clone(),
        requirement: scenario.requirement.id.clone(),
        verdict,
        why: scenario.why.clone(),
        cause,
        revision: None,
        unstable: false,
        checks: Vec::new(),
        timeline: Vec::new(),
        stderr: Vec::new(),
        rerun: String::new(),
        duration_ms: 0,
    }
}
