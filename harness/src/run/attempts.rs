//! Launches trials, and launches them again until what they showed can be trusted.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::future::{BoxFuture, OptionFuture, join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use hostcheck_scenarios::Trial;
use tokio_util::task::AbortOnDropHandle;

use super::sharing::{self, PlannedLaunch};
use super::{Runner, Ticker};
use crate::judge::{LogLeak, Observation, Trouble};
use crate::trial::{LoginTerms, Target, perform, tests_a_limit};

/// How often a launch is tried while the machine is too busy for it.
const MAX_TRIES: usize = 5;
/// How often one is tried whose host took a switch of accounts too late.
const MAX_TRIES_AT_SWITCH: usize = 3;

/// Every attempt at one trial. The last decides its outcome.
pub type Attempts = Vec<Observation>;

/// One start of the host that is still to be made.
#[derive(Clone, Default)]
struct Wanted {
    /// The positions of its trials in the planned launch.
    positions: Vec<usize>,
    /// It only shows which leaks need debug logging, and decides nothing.
    is_without_debugging: bool,
    earlier_tries: usize,
    has_stand_in: bool,
}

/// What a start of the host showed.
struct Launched {
    wanted: Wanted,
    /// One for each position.
    seen: Vec<Observation>,
    /// By position, the trials without a failure that were needed to tell a store from a dump.
    without_failures: Vec<(usize, Observation)>,
    /// The machine disturbed it, so only its leaks count.
    was_disturbed: bool,
    /// In a shared launch, whether the sound server at its end was served.
    has_carried_on: bool,
}

impl Runner {
    pub(super) fn start_together(
        &self,
        mut planned: PlannedLaunch,
    ) -> BoxFuture<'static, Vec<Attempts>> {
        let (runner, count) = (self.clone(), planned.trials.len());
        let work = async move {
            if planned.trials[0].logs_in() {
                let terms = runner.login_terms(&planned.target).await.unwrap_or_default();
                planned.trials =
                    planned.trials.into_iter().map(|trial| terms.applied_to(trial)).collect();
            }
            runner.attempt(&planned).await
        };
        let failed = move |error| {
            let trouble = Trouble::Machine(format!("the harness failed: {error}"));
            vec![vec![Observation::of_trouble(trouble)]; count]
        };
        AbortOnDropHandle::new(tokio::spawn(work))
            .map(move |joined| joined.unwrap_or_else(failed))
            .boxed()
    }

    /// The attempts at the first trial that logs in begin with the first logins that leaked.
    pub fn start(
        &self,
        trial: Trial,
        target: &Arc<Target>,
    ) -> impl Future<Output = Attempts> + use<> {
        let (attempts, target) =
            (self.start_together(PlannedLaunch::alone(trial, target)), target.clone());
        attempts.map(move |mut only| [target.take_leaky_logins(), only.remove(0)].concat())
    }

    /// The first terms on which the host logs in, if there are any. They are found once for a run.
    pub(super) async fn login_terms(&self, target: &Arc<Target>) -> Option<LoginTerms> {
        let works = async |terms: LoginTerms| {
            let planned = PlannedLaunch::alone(terms.probe(&target.hello), target);
            let mut attempts = self.attempt(&planned).await.remove(0);
            self.show("of a plain login, to learn the host's terms", &attempts, &Ticker::silent());
            let last = attempts.last()?;
            let has_worked = last.trial.expect.iter().all(|check| last.evidence().meets(check));
            target.stores.lock().extend(last.stores());
            attempts.retain(|attempt| attempt.evidence().leaks().next().is_some());
            target.leaky_logins.lock().append(&mut attempts);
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

    /// The one retry loop.
    async fn attempt(&self, planned: &PlannedLaunch) -> Vec<Attempts> {
        let (mut all, mut rechecked) = (vec![Vec::new(); planned.trials.len()], BTreeSet::new());
        let mut running = FuturesUnordered::new();
        let first = Wanted { positions: (0..all.len()).collect(), ..Wanted::default() };
        running.push(self.launch_and_tell_stores(planned, first));
        while let Some(launched) = running.next().await {
            for wanted in self.retries_after(&launched, &planned.target, &mut rechecked) {
                running.push(self.launch_and_tell_stores(planned, wanted));
            }
            for (position, calm) in launched.without_failures {
                all[position].insert(0, calm);
            }
            for (&position, seen) in launched.wanted.positions.iter().zip(launched.seen) {
                let attempts = &mut all[position];
                attempts.insert(
                    if launched.wanted.is_without_debugging { 0 } else { attempts.len() },
                    seen,
                );
            }
        }
        all
    }

    /// `rechecked` holds the leaks for which a launch without debug logging was already made.
    fn retries_after(
        &self,
        launched: &Launched,
        target: &Target,
        rechecked: &mut BTreeSet<LogLeak>,
    ) -> Vec<Wanted> {
        let Launched { wanted, seen, was_disturbed, has_carried_on, .. } = launched;
        let tries = wanted.earlier_tries + 1;
        // On a user's machine a collector may listen where the host found nobody.
        let closed_ports = ports_to_stand_in_at(seen);
        self.sandbox.capture.stand_in_at(&closed_ports);
        let has_stand_in = wanted.has_stand_in || !closed_ports.is_empty();
        let was_late = seen.iter().any(|trial| trial.evidence().has_switched_late());
        if has_stand_in != wanted.has_stand_in
            || (*was_disturbed && tries < MAX_TRIES)
            || (was_late && tries < MAX_TRIES_AT_SWITCH)
        {
            return vec![Wanted { earlier_tries: tries, has_stand_in, ..wanted.clone() }];
        }

        // A leak into a log is graver if it needs no debug logging.
        let leaks = BTreeSet::from_iter(seen.iter().flat_map(Observation::leaks_into_logs));
        let ordinary = &mut *target.ordinary_log_leaks.lock();
        if wanted.is_without_debugging {
            ordinary.extend(leaks);
            return Vec::new();
        }
        let mut retries = Vec::new();
        if seen[0].trial.host.is_debugging() && !(&leaks - ordinary).is_subset(rechecked) {
            let positions = wanted.positions.clone();
            retries.push(Wanted { positions, is_without_debugging: true, ..Wanted::default() });
            rechecked.extend(leaks);
        }

        // A trial that sharing leaves in any doubt runs again alone.
        for (&position, trial) in wanted.positions.iter().zip(seen) {
            if seen.len() > 1 && !trial.needs_no_isolated_rerun(seen, *has_carried_on) {
                retries.push(Wanted { positions: vec![position], ..Wanted::default() });
            }
        }
        retries
    }

    async fn launch_and_tell_stores(&self, planned: &PlannedLaunch, wanted: Wanted) -> Launched {
        let (mut launched, target) = (self.launch(planned, wanted).await, &planned.target);
        for (&position, seen) in launched.wanted.positions.iter().zip(&mut launched.seen) {
            let deciding =
                target.seen_stores.lock().trial_to_decide(&planned.trials[position], seen);
            if let Some(trial) = deciding {
                let alone = Wanted { positions: vec![0], ..Wanted::default() };
                let calm = self.launch(&PlannedLaunch::alone(trial, target), alone).await;
                let mut calm = calm.seen.into_iter().next().expect("a trial is observed");
                let mut stores = target.seen_stores.lock();
                stores.learn(seen, &calm);
                stores.decide(&mut calm);
                launched.without_failures.push((position, calm));
            }
            target.seen_stores.lock().decide(seen);
        }
        launched
    }

    async fn launch(&self, planned: &PlannedLaunch, wanted: Wanted) -> Launched {
        let mut trials = Vec::from_iter(
            wanted.positions.iter().map(|&position| planned.trials[position].clone()),
        );
        if wanted.is_without_debugging {
            trials.iter_mut().for_each(|trial| trial.host.debug_logging = Some(false));
        }
        let is_shared = trials.len() > 1;
        if is_shared {
            trials = sharing::with_witness(trials);
        }
        let Target { subject, login_turn, copies, .. } = &*planned.target;
        let takes_turns = subject.logins_take_turns && trials[0].logs_in();
        let _turn = OptionFuture::from(takes_turns.then(|| login_turn.acquire())).await;
        let _copy = copies.acquire().await;
        let slot = self.schedule.admit(trials.len()).await.expect("no semaphore is ever closed");
        self.launches.fetch_add(1, Ordering::Relaxed);

        // While the mocks stand still a host's limits run on, which can cause a pass as well as a fail.
        let count_pauses = || self.sandbox.pauses.count(!trials.iter().any(tests_a_limit));
        let pauses = count_pauses();
        let mut seen = perform(&trials, &planned.target, &self.sandbox, &slot).await;
        let mut disturbance = None;
        if count_pauses() != pauses {
            self.schedule.slow_down();
            disturbance = Some(format!("hostcheck was paused in each of {MAX_TRIES} tries"));
        } else if seen[0].has_lost_port && wanted.earlier_tries == 0 {
            disturbance = Some("a port that the host asked for was taken".into());
        }
        if let Some(cause) = &disturbance {
            seen.iter_mut().for_each(|trial| trial.trouble = Some(Trouble::Machine(cause.clone())));
        }
        let witness = seen.pop_if(|_| is_shared);
        seen.iter_mut()
            .filter(|_| is_shared)
            .for_each(|trial| trial.launch.clone_from(&planned.names));
        Launched {
            wanted,
            seen,
            without_failures: Vec::new(),
            was_disturbed: disturbance.is_some(),
            has_carried_on: witness.as_ref().is_some_and(sharing::was_served),
        }
    }
}

/// An adapter calls a login back also when the host has given up listening.
fn ports_to_stand_in_at(launch: &[Observation]) -> BTreeSet<u16> {
    let mut ports = launch[0].closed_ports.clone();
    for trial in launch {
        for port in trial.evidence().callbacks().flat_map(|url| url.port_or_known_default()) {
            ports.remove(&port);
        }
    }
    ports
}
