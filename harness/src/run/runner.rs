//! Runs scenarios in parallel, and gives each its verdict.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;

use std::sync::atomic::AtomicUsize;

use futures::future::{OptionFuture, join_all};
use futures::{FutureExt, StreamExt, stream};
use hostcheck_protocol::current::{Capability, Profile};
use hostcheck_reports::{Outcome, ScenarioResult};
use hostcheck_scenarios::{Defect, Impact, Scenario, Trial};

use super::Ticker;
use super::default_secrets::add_default_secrets;
use super::gaps::Unsupported;
use super::schedule::{Schedule, default_jobs};
use super::sharing::{self, Seat, Seating, Sharing};
use crate::judge::{Conclusion, Observation, judge, leaks_beside, result_of};
use crate::sandbox::Sandbox;
use crate::trial::{Target, planned_wait};

/// One scenario for one adapter.
#[derive(Clone)]
pub struct Job<'a> {
    pub scenario: Cow<'a, Scenario>,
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

impl<'a> Job<'a> {
    pub fn new(scenario: &'a Scenario, target: &Arc<Target>, under: Option<Profile>) -> Self {
        let scenario =
            scenario.fitted_to(&target.hello).map_or(Cow::Borrowed(scenario), Cow::Owned);
        Self { scenario, target: target.clone(), under }
    }

    fn as_run(&self, trial: &Trial) -> Trial {
        let mut trial = trial.clone();
        trial.host.policy = trial.host.policy.or(self.under.and_then(Profile::policy));
        add_default_secrets(trial, &self.target.hello)
    }

    /// The result of a scenario that is not run.
    fn result_without_trial(&self) -> Option<ScenarioResult> {
        let outcome = match self.scenario.defect.clone() {
            Some(Defect::Meaningless(cause)) => Outcome::Error { cause },
            Some(Defect::Weak(cause)) => Outcome::Inconclusive { unmet: "scenario".into(), cause },
            None => {
                let Unsupported { gap, cause, sentence } = self.why_unsupported()?;
                let result = result_of(&self.scenario, Outcome::Unsupported { gap, cause });
                return Some(ScenarioResult { did: Some(sentence), ..result });
            }
        };
        Some(result_of(&self.scenario, outcome))
    }

    /// Gives the seats of its trial and of its control.
    fn seat(&self, seating: &mut Seating) -> (Seat, Option<Seat>) {
        let Scenario { id, trial, control, .. } = &*self.scenario;
        let control = control
            .as_ref()
            .map(|control| seating.seat_control(id, self.as_run(control), trial, &self.target));
        (seating.seat(id, self.as_run(trial), &self.target), control)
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
        for (_, job) in &order {
            seats.push(match job.result_without_trial() {
                Some(result) => Err(Box::new(result)),
                None => Ok(job.seat(&mut seating)),
            });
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
                        let controls =
                            control.as_ref().map_or(&[][..], |(all, place)| &all[*place]);
                        self.show(&scenario.id, &all[place], ticker);
                        self.show(&format!("{}, its control", scenario.id), controls, ticker);
                        judge(scenario, &all[place], controls)
                    }
                    Err(result) => Conclusion { result: *result, findings: Vec::new() },
                };
                // An interruption cuts the search of a capture short.
                if self.sandbox.interruption.has_come() {
                    return (index, None);
                }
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
        while let Some((index, result)) = results.next().await {
            all[index] = result;
        }
        add_leaks_of_first_logins(jobs, &mut all);
        all
    }

    /// What `--verbose` and `--keep` print.
    pub(super) fn show(&self, title: &str, attempts: &[Observation], ticker: &Ticker) {
        let Some(seen) = attempts.last() else { return };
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

/// No scenario need repeat those logins. A leak that none has shown goes to the first that logs in.
fn add_leaks_of_first_logins(jobs: &[Job<'_>], conclusions: &mut [Option<Conclusion>]) {
    for (place, job) in jobs.iter().enumerate() {
        if !job.scenario.trial.logs_in() || conclusions[place].is_none() {
            continue;
        }
        let mut leaks = leaks_beside(&job.scenario, &job.target.take_leaky_logins());
        leaks.retain(|leak| {
            let of_host = jobs.iter().zip(&*conclusions);
            let of_host = of_host.filter(|(other, _)| Arc::ptr_eq(&other.target, &job.target));
            let mut known = of_host.flat_map(|(_, one)| one).flat_map(|one| &one.findings);
            known.all(|finding| finding.cause() != leak.cause())
        });
        conclusions[place].iter_mut().for_each(|first| first.findings.append(&mut leaks));
    }
}
