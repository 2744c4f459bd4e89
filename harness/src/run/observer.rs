//! Launches trials, and launches them again until what they showed can be trusted.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use hostcheck_mocks::current::Destination;
use hostcheck_protocol::current::Capability;
use hostcheck_scenarios::{Step, Trial};
use tokio_util::task::AbortOnDropHandle;

use super::{Runner, sharing};
use crate::judge::{Observation, Trouble};
use crate::trial::{Target, perform, tests_a_limit};

/// How often a launch is tried while the harness keeps being paused.
const ATTEMPTS: usize = 3;

impl Runner {
    /// A trial that sharing leaves in any doubt runs again alone.
    pub(super) fn start_together(
        &self,
        trials: Vec<Trial>,
        target: &Arc<Target>,
    ) -> BoxFuture<'static, Vec<Observation>> {
        let (runner, target) = (self.clone(), target.clone());
        spawned(trials.len(), async move {
            if let [only] = &trials[..] {
                return vec![runner.observe_alone(only, &target).await];
            }
            let mut shared = runner.observe(&sharing::launch_of(trials.clone()), &target).await;
            let carried_on = shared.pop().is_some_and(|witness| sharing::was_served(&witness));
            let stands = |one: &Observation| {
                one.stands_among(&shared, carried_on) && !may_need_tls(one, &target)
            };
            let standing = Vec::from_iter(shared.iter().map(stands));
            let settled = shared.into_iter().zip(standing).zip(&trials).map(
                async |((seen, stands), trial)| match stands {
                    true => seen,
                    // Alone, it is searched anew.
                    false => runner
                        .observe_alone(trial, &target)
                        .await
                        .in_place_of(Observation { unsearched: Vec::new(), ..seen }),
                },
            );
            join_all(settled).await
        })
    }

    pub fn start(
        &self,
        trial: Trial,
        target: &Arc<Target>,
    ) -> impl Future<Output = Observation> + use<> {
        self.start_together(vec![trial], target).map(|mut only| only.remove(0))
    }

    /// Without a second try over TLS, for a trial that says for itself whether to use that.
    pub fn start_once(
        &self,
        trial: Trial,
        target: &Arc<Target>,
    ) -> impl Future<Output = Observation> + use<> {
        let (runner, target) = (self.clone(), target.clone());
        spawned(1, async move { runner.observe(&[trial], &target).await })
            .map(|mut only| only.remove(0))
    }

    async fn observe_alone(&self, trial: &Trial, target: &Target) -> Observation {
        let plain = self.observe(std::slice::from_ref(trial), target).await.remove(0);
        if !may_need_tls(&plain, target) {
            return plain;
        }
        let mut over_tls = trial.clone();
        over_tls.server.tls = true;
        let secure = self.observe(&[over_tls], target).await.remove(0);
        let got_further = secure.evidence().oauth_progress() > plain.evidence().oauth_progress();
        if got_further { secure.in_place_of(plain) } else { plain.in_place_of(secure) }
    }

    /// A leak into a log is graver if it needs no debug logging, which a second launch shows.
    async fn observe(&self, trials: &[Trial], target: &Target) -> Vec<Observation> {
        let seen = self.observe_undisturbed(trials, target).await;
        if !trials[0].host.debug_logging || !seen.iter().any(Observation::leaks_into_a_log) {
            return seen;
        }
        let mut quiet = trials.to_vec();
        quiet.iter_mut().for_each(|trial| trial.host.debug_logging = false);
        in_place_of(seen, self.observe_undisturbed(&quiet, target).await)
    }

    /// While the mocks stand still a host's limits run on, which can cause a pass as well as a fail.
    async fn observe_undisturbed(&self, trials: &[Trial], target: &Target) -> Vec<Observation> {
        let count_pauses = || self.sandbox.pauses.count(!trials.iter().any(tests_a_limit));
        let mut disturbed = Vec::new();
        loop {
            let turn =
                self.schedule.admit(trials.len()).await.expect("no semaphore is ever closed");
            self.launches.fetch_add(1, Ordering::Relaxed);
            let pauses = count_pauses();
            let mut seen = perform(trials, target, &self.sandbox, &turn).await;
            let was_paused = count_pauses() != pauses;
            for one in seen.iter_mut().filter(|_| was_paused) {
                one.trouble = Some(Trouble::Machine(format!(
                    "hostcheck was paused in each of {ATTEMPTS} tries"
                )));
            }
            if !was_paused || disturbed.len() + 1 == ATTEMPTS {
                return disturbed.into_iter().fold(seen, in_place_of);
            }
            disturbed.push(seen);
        }
    }
}

/// MCP lets a host refuse an OAuth server without TLS, and an adapter that plays the browser may not
/// trust one with it. So a login that gets nowhere is tried once more, over TLS.
fn may_need_tls(seen: &Observation, target: &Target) -> bool {
    let (trial, (got_token, _)) = (&seen.trial, seen.evidence().oauth_progress());
    trial.steps.iter().any(|step| matches!(step, Step::LogIn))
        && !got_token
        && target.hello.capabilities.contains(&Capability::Tls)
        && !trial.server.tls
        && !trial.server.destinations().contains(&Destination::OtherScheme)
        && !seen.evidence().proves_failure()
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
