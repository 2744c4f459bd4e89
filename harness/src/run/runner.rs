//! Runs scenarios in parallel, and gives each its verdict.

use std::cmp::Reverse;
use std::sync::Arc;

use std::sync::atomic::AtomicUsize;

use futures::future::{OptionFuture, join_all};
use futures::{FutureExt, StreamExt, stream};
use hostcheck_protocol::current::{Capability, Profile};
use hostcheck_reports::{ScenarioResult, Verdict};
use hostcheck_scenarios::{Defect, Impact, Scenario, Trial};

use super::Ticker;
use super::passengers::with_passengers;
use super::schedule::{Schedule, default_jobs};
use super::sharing::{self, Seat, Seating, Sharing};
use crate::judge::{Conclusion, Observation, conclude, result_of};
use crate::sandbox::Sandbox;
use crate::trial::{Target, planned_wait};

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
    pub(super) schedule: Arc<Schedule>,
    pub jobs: usize,
    pub sharing: Sharing,
    /// How many there have been.
    pub launches: Arc<AtomicUsize>,
}

impl Job<'_> {
    fn as_run(&self, trial: &Trial) -> Trial {
        let mut trial = trial.clone();
        trial.host.policy = trial.host.policy.or(self.under.and_then(Profile::policy));
        with_passengers(trial, &self.target.hello)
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
        Self {
            sandbox: Arc::new(sandbox),
            schedule: Arc::new(Schedule::new(jobs)),
            jobs,
            sharing: Sharing::default(),
            launches: Arc::default(),
        }
    }

    /// The conclusion of each job, or `None` where an interruption came first.
    pub async fn run(&self, jobs: &[Job<'_>], ticker: &Ticker) -> Vec<Option<Conclusion>> {
        // How a host can log in decides which of its scenarios can run.
        let undecided = jobs.iter().filter(|job| {
            let capabilities = &job.target.hello.capabilities;
            job.scenario.trial.logs_in()
                && capabilities.contains(&Capability::Oauth)
                && !capabilities.contains(&Capability::Tls)
        });
        tokio::select! {
            _ = join_all(undecided.map(|job| self.login_terms(&job.target))) => {}
            () = self.sandbox.interruption.comes() => {}
        }
        let mut order: Vec<_> = jobs.iter().enumerate().collect();
        // The gravest come first. Of the rest, those that only wait must not be left for the end.
        order.sort_by_key(|(_, Job { scenario, .. })| {
            let impact = scenario.requirement.impact;
            Reverse((
                impact == Impact::High,
                planned_wait(&scenario.trial),
                impact == Impact::Medium,
            ))
        });
        let mut seating = Seating::new(self.sharing.clone());
        let mut seats = Vec::new();
        for (_, job @ Job { scenario, target, .. }) in &order {
            seats.push(
                job.result_without_trial().map_or(Ok(()), |result| Err(Box::new(result))).map(
                    |()| {
                        let control = scenario.control.as_ref().map(|control| {
                            seating.seat_control(
                                &scenario.id,
                                job.as_run(control),
                                &scenario.trial,
                                target,
                            )
                        });
                        (seating.seat(&scenario.id, job.as_run(&scenario.trial), target), control)
                    },
                ),
            );
        }
        // Each begins when a scenario first waits for it, and is dropped after the last.
        let launches = seating
            .launches
            .into_iter()
            .map(|launch| async move { Arc::new(self.start_together(launch).await) }.shared());
        let launches = Vec::from_iter(launches);
        let observed =
            |(launch, place): Seat| launches[launch].clone().map(move |all| (all, place));
        let awaited = Vec::from_iter(seats.into_iter().map(|seats| {
            seats.map(|(trial, control)| {
                (observed(trial), OptionFuture::from(control.map(observed)))
            })
        }));
        drop(launches);

        let results = stream::iter(order.into_iter().zip(awaited)).map(
            |((index, Job { scenario, .. }), trials)| async move {
                let conclusion = match trials {
                    Ok((trial, control)) => {
                        let ((all, place), control) = futures::join!(trial, control);
                        let (trial, control) =
                            (&all[place], control.as_ref().map(|(all, place)| &all[*place]));
                        let trials = [("", Some(trial)), (", its control", control)];
                        for (role, seen) in trials {
                            seen.inspect(|seen| {
                                self.show(&format!("{}{role}", scenario.id), seen, ticker)
                            });
                        }
                        conclude(scenario, trial, control)
                    }
                    Err(result) => Conclusion { result: *result, findings: Vec::new() },
                };
                conclusion.findings.iter().for_each(|finding| ticker.tell(finding));
                ticker.advance(scenario.id.clone());
                (index, Some(conclusion))
            },
        );
        let mut all = vec![None; jobs.len()];
        let results = results
            .buffer_unordered(self.jobs * sharing::MOST_SERVERS)
            .take_until(self.sandbox.interruption.comes());
        let mut results = std::pin::pin!(results);
        while let Some((index, result)) = results.next().await
            // An interruption cuts the search of a capture short.
            && !self.sandbox.interruption.has_come()
        {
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
}
