//! Runs scenarios in parallel, and gives each its verdict.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use futures::future::{BoxFuture, OptionFuture, Shared};
use futures::{FutureExt, StreamExt, stream};
use hostcheck_mocks::current::Destination;
use hostcheck_protocol::current::{Capability, Profile};
use hostcheck_reports::{ScenarioResult, Verdict};
use hostcheck_scenarios::{Defect, Scenario, Step, Trial};
use tokio_util::task::AbortOnDropHandle;

use super::Ticker;
use super::schedule::{Schedule, default_jobs};
use crate::judge::{Conclusion, Observation, Trouble, conclude, result_of};
use crate::limits;
use crate::sandbox::Sandbox;
use crate::trial::{Target, perform, planned_wait};

/// How often a trial is tried while the harness keeps being paused.
const ATTEMPTS: usize = 3;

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
    pub sandbox: Arc<Sandbox>,
    schedule: Arc<Schedule>,
    pub jobs: usize,
}

impl Job<'_> {
    fn under_policy(&self, trial: &Trial) -> Trial {
        let mut trial = trial.clone();
        trial.host.policy = trial.host.policy.or(self.under.and_then(Profile::policy));
        trial
    }

    /// The result of a scenario that is not run.
    fn result_without_trial(&self) -> Option<ScenarioResult> {
        let result =
            |verdict, cause: &String| result_of(self.scenario, verdict, Some(cause.clone()));
        match &self.scenario.defect {
            Some(Defect::Meaningless(cause)) => Some(result(Verdict::Error, cause)),
            Some(Defect::Weak(cause)) => Some(result(Verdict::Inconclusive, cause)),
            None => self.why_unsupported().map(|why| ScenarioResult {
                did: Some(why.sentence),
                gap: Some(why.gap),
                ..result(Verdict::Unsupported, &why.cause)
            }),
        }
    }
}

impl Runner {
    pub fn new(sandbox: Sandbox, jobs: Option<u16>) -> Self {
        let jobs = jobs.map_or_else(default_jobs, usize::from);
        Self { sandbox: Arc::new(sandbox), schedule: Arc::new(Schedule::new(jobs)), jobs }
    }

    /// The conclusion of each job, or `None` where an interruption came first.
    pub async fn run(&self, jobs: &[Job<'_>], ticker: &Ticker) -> Vec<Option<Conclusion>> {
        let mut order: Vec<_> = jobs.iter().enumerate().collect();
        order.sort_by_key(|(_, job)| Reverse(planned_wait(&job.scenario.trial)));
        // Many scenarios have the very same control, which runs once for them all.
        let mut controls: HashMap<_, Shared<BoxFuture<'static, Arc<Observation>>>> = HashMap::new();
        let results = stream::iter(order).map(|(index, job)| {
            let Job { scenario, target, .. } = job;
            let trials = job.result_without_trial().map_or(Ok(()), Err).map(|()| {
                let trial = self.start(job.under_policy(&scenario.trial), target);
                let control = scenario.control.as_ref().map(|control| {
                    let control = job.under_policy(control);
                    let key = (Arc::as_ptr(target), serde_json::json!(control).to_string());
                    let start = || self.start(control, target).map(Arc::new).boxed().shared();
                    controls.entry(key).or_insert_with(start).clone()
                });
                (trial, OptionFuture::from(control))
            });
            async move {
                let conclusion = match trials {
                    Ok((trial, control)) => {
                        let (trial, control) = (trial.await, control.await);
                        let trials = [("", Some(&trial)), (", its control", control.as_deref())];
                        for (role, seen) in trials {
                            seen.inspect(|seen| {
                                self.show(&format!("{}{role}", scenario.id), seen, ticker)
                            });
                        }
                        conclude(scenario, &trial, control.as_deref())
                    }
                    Err(result) => Conclusion { result, findings: Vec::new() },
                };
                ticker.conclude(&conclusion);
                (index, Some(conclusion))
            }
        });
        let mut all = vec![None; jobs.len()];
        let results =
            results.buffer_unordered(self.jobs).take_until(self.sandbox.interruption.comes());
        let mut results = std::pin::pin!(results);
        while let Some((index, result)) = results.next().await {
            all[index] = result;
        }
        all
    }

    /// What `--verbose` and `--keep` print.
    fn show(&self, title: &str, seen: &Observation, ticker: &Ticker) {
        let mut lines =
            Vec::from_iter(seen.kept.iter().map(|at| format!("kept in {}", at.display())));
        if self.sandbox.debugging.verbose {
            lines.extend(seen.transcript());
        }
        if !lines.is_empty() {
            ticker.say(&format!("Trial {title}:\n  {}", lines.join("\n  ")));
        }
    }

    pub fn start(&self, trial: Trial, target: &Arc<Target>) -> BoxFuture<'static, Observation> {
        let (runner, target) = (self.clone(), target.clone());
        spawned(async move { runner.observe(&trial, &target).await })
    }

    /// Without a second try over TLS, for a trial that says for itself whether to use that.
    pub fn start_once(
        &self,
        trial: Trial,
        target: &Arc<Target>,
    ) -> BoxFuture<'static, Observation> {
        let (runner, target) = (self.clone(), target.clone());
        spawned(async move { runner.observe_undisturbed(&trial, &target).await })
    }

    /// MCP lets a host refuse an OAuth server without TLS, and an adapter that plays the browser
    /// may not trust one with it. So a login that gets nowhere is tried once more, over TLS.
    async fn observe(&self, trial: &Trial, target: &Target) -> Observation {
        let plain = self.observe_undisturbed(trial, target).await;
        let (got_token, _) = plain.evidence().oauth_progress();
        let may_need_tls = trial.steps.iter().any(|step| matches!(step, Step::LogIn))
            && target.hello.capabilities.contains(&Capability::Tls)
            && !trial.server.tls
            && !trial.server.destinations().contains(&Destination::OtherScheme);
        if got_token || !may_need_tls || plain.evidence().proves_failure() {
            return plain;
        }
        let mut over_tls = trial.clone();
        over_tls.server.tls = true;
        let secure = self.observe_undisturbed(&over_tls, target).await;
        let got_further = secure.evidence().oauth_progress() > plain.evidence().oauth_progress();
        if got_further { secure.in_place_of(plain) } else { plain.in_place_of(secure) }
    }

    /// While the mocks stand still a host's limits run on, which can cause a pass as well as a fail.
    async fn observe_undisturbed(&self, trial: &Trial, target: &Target) -> Observation {
        let mut disturbed: Vec<Observation> = Vec::new();
        loop {
            let turn = self.schedule.admit().await.expect("no semaphore is ever closed");
            let pauses = self.sandbox.pauses.count();
            let mut observation = perform(trial, target, &self.sandbox, &turn).await;
            let was_paused = self.sandbox.pauses.count() != pauses;
            if was_paused {
                let pause = limits::PAUSE.as_secs();
                let cause =
                    format!("hostcheck was paused for over {pause} s in each of {ATTEMPTS} tries");
                observation.trouble = Some(Trouble::Machine(cause));
            }
            if !was_paused || disturbed.len() + 1 == ATTEMPTS {
                return disturbed.into_iter().fold(observation, Observation::in_place_of);
            }
            disturbed.push(observation);
        }
    }
}

fn spawned(
    work: impl Future<Output = Observation> + Send + 'static,
) -> BoxFuture<'static, Observation> {
    let failed =
        |error| Observation::of_trouble(Trouble::Machine(format!("the harness failed: {error}")));
    AbortOnDropHandle::new(tokio::spawn(work))
        .map(move |joined| joined.unwrap_or_else(failed))
        .boxed()
}
