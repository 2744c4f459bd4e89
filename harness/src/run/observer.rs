//! Launches trials, and launches them again until what they showed can be trusted.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use hostcheck_scenarios::Trial;
use tokio_util::task::AbortOnDropHandle;

use super::Runner;
use super::sharing::{self, PlannedLaunch};
use crate::judge::{LogLeak, Observation, Trouble};
use crate::trial::{LoginTerms, Target, perform, tests_a_limit};

/// How often a launch is tried while the machine is too busy for it.
const ATTEMPTS: usize = 5;
/// How often one is tried whose host took a switch of accounts too late.
const ATTEMPTS_AT_SWITCH: usize = 3;

impl Runner {
    pub(super) fn start_together(
        &self,
        PlannedLaunch { target, trials, names }: PlannedLaunch,
    ) -> BoxFuture<'static, Vec<Observation>> {
        let runner = self.clone();
        spawned(trials.len(), async move {
            if !trials[0].logs_in() {
                return runner.observe_together(trials, names, &target).await;
            }
            let terms = runner.login_terms(&target).await.unwrap_or_default();
            let trials = trials.into_iter().map(|trial| terms.applied_to(trial)).collect();
            let seen = runner.observe_together(trials, names, &target).await;
            let probes = target.leaky_probes.lock();
            seen.into_iter()
                .map(|one| probes.iter().cloned().fold(one, Observation::in_place_of))
                .collect()
        })
    }

    /// A trial that sharing leaves in any doubt runs again alone.
    async fn observe_together(
        &self,
        trials: Vec<Trial>,
        names: Vec<String>,
        target: &Arc<Target>,
    ) -> Vec<Observation> {
        if trials.len() == 1 {
            return self.observe(&trials, target, BTreeSet::new()).await;
        }
        let mut shared =
            self.observe(&sharing::launch_of(trials.clone()), target, BTreeSet::new()).await;
        let carried_on = shared.pop().is_some_and(|witness| sharing::was_served(&witness));
        for seen in &mut shared {
            seen.set_aside.iter_mut().for_each(|attempt| attempt.launch.clone_from(&names));
            seen.launch.clone_from(&names);
        }
        let standing =
            Vec::from_iter(shared.iter().map(|one| one.stands_among(&shared, carried_on)));
        let settled =
            shared.into_iter().zip(standing).zip(trials).map(async |((seen, stands), trial)| {
                if stands {
                    return seen;
                }
                let alone = self.observe(&[trial], target, seen.leaks_into_logs()).await.remove(0);
                alone.in_place_of(seen)
            });
        join_all(settled).await
    }

    pub fn start(
        &self,
        trial: Trial,
        target: &Arc<Target>,
    ) -> impl Future<Output = Observation> + use<> {
        let launch =
            PlannedLaunch { target: target.clone(), trials: vec![trial], names: Vec::new() };
        self.start_together(launch).map(|mut only| only.remove(0))
    }

    /// The first terms on which the host logs in, if there are any. They are found once for a run.
    pub(super) async fn login_terms(&self, target: &Arc<Target>) -> Option<LoginTerms> {
        let works = async |terms: LoginTerms| {
            let probe = terms.probe(&target.hello);
            let seen =
                self.observe_undisturbed(std::slice::from_ref(&probe), target).await.remove(0);
            let has_worked = probe.expect.iter().all(|check| seen.evidence().meets(check));
            target.stores.lock().extend(seen.stores());
            if !has_worked && seen.evidence().leaks().next().is_some() {
                target.leaky_probes.lock().push(seen);
            }
            has_worked.then_some(terms)
        };
        let find = async || {
            let mut others = LoginTerms::all_for(&target.hello);
            match works(others.remove(0)).await {
                None => join_all(others.into_iter().map(works)).await.into_iter().flatten().next(),
                usual => usual,
            }
        };
        *target.login_terms.get_or_init(find).await
    }

    /// A leak into a log is graver if it needs no debug logging, which a second launch shows. That
    /// is known of those in `rechecked`, and of those that the run has seen without debug logging.
    async fn observe(
        &self,
        trials: &[Trial],
        target: &Arc<Target>,
        mut rechecked: BTreeSet<LogLeak>,
    ) -> Vec<Observation> {
        let seen = self.observe_undisturbed(trials, target).await;
        let ordinary = || target.ordinary_log_leaks.lock();
        rechecked.extend(ordinary().iter().cloned());
        if !trials[0].host.debug_logging
            || seen.iter().all(|one| one.leaks_into_logs().is_subset(&rechecked))
        {
            return seen;
        }
        let mut quiet = trials.to_vec();
        quiet.iter_mut().for_each(|trial| trial.host.debug_logging = false);
        let without_debugging = self.observe_undisturbed(&quiet, target).await;
        ordinary().extend(without_debugging.iter().flat_map(Observation::leaks_into_logs));
        in_place_of(seen, without_debugging)
    }

    /// While the mocks stand still a host's limits run on, which can cause a pass as well as a fail.
    async fn observe_undisturbed(
        &self,
        trials: &[Trial],
        target: &Arc<Target>,
    ) -> Vec<Observation> {
        let count_pauses = || self.sandbox.pauses.count(!trials.iter().any(tests_a_limit));
        let (mut disturbed, mut has_stood_in) = (Vec::new(), false);
        loop {
            let turn =
                self.schedule.admit(trials.len()).await.expect("no semaphore is ever closed");
            self.launches.fetch_add(1, Ordering::Relaxed);
            let pauses = count_pauses();
            let mut seen = perform(trials, target, &self.sandbox, &turn).await;
            let was_paused = count_pauses() != pauses;
            if was_paused {
                self.schedule.slow_down();
                let cause = format!("hostcheck was paused in each of {ATTEMPTS} tries");
                seen.iter_mut().for_each(|one| one.trouble = Some(Trouble::Machine(cause.clone())));
            }
            // On a user's machine a collector may listen where the host found nobody.
            let closed_ports = ports_to_stand_in_at(&seen);
            self.sandbox.capture.stand_in_at(&closed_ports);
            let meets_stand_in =
                !closed_ports.is_empty() && !std::mem::replace(&mut has_stood_in, true);

            let tries = disturbed.len() + 1;
            let was_late = seen.iter().any(|one| one.evidence().has_switched_late());
            if !(meets_stand_in
                || (was_paused && tries < ATTEMPTS)
                || (was_late && tries < ATTEMPTS_AT_SWITCH))
            {
                return disturbed.into_iter().fold(seen, in_place_of);
            }
            disturbed.push(seen);
        }
    }
}

/// An adapter calls a login back also when the host has given up listening.
fn ports_to_stand_in_at(launch: &[Observation]) -> BTreeSet<u16> {
    let mut ports = launch[0].closed_ports.clone();
    for seen in launch {
        seen.evidence()
            .callbacks()
            .flat_map(|url| url.port_or_known_default())
            .for_each(|port| _ = ports.remove(&port));
    }
    ports
}

fn in_place_of(deciding: Vec<Observation>, others: Vec<Observation>) -> Vec<Observation> {
    deciding.into_iter().zip(others).map(|(one, other)| one.in_place_of(other)).collect()
}

fn spawned(
    count: usize,
    work: impl Future<Output = Vec<Observation>> + Send + 'static,
) -> BoxFuture<'static, Vec<Observation>> {
    let failed = move |error| {
        let trouble = Trouble::Machine(format!("the harness failed: {error}"));
        (0..count).map(|_| Observation::of_trouble(trouble.clone())).collect()
    };
    AbortOnDropHandle::new(tokio::spawn(work))
        .map(move |joined| joined.unwrap_or_else(failed))
        .boxed()
}
