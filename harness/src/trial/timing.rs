//! How long a trial's own mocks make a correct host wait, and the limits that follow.

use std::time::Duration;

use hostcheck_mocks::current::{Entry, Event, HelperBehaviour, Progress, RequestKind, Then};
use hostcheck_scenarios::{Step, Trial, Wait};

use crate::limits;

/// How long a correct host may sit idle in this trial.
pub fn planned_wait(trial: &Trial) -> Duration {
    mocks_wait(trial).max(time_left_open(trial))
}

fn mocks_wait(trial: &Trial) -> Duration {
    helper_wait(trial).max(backend_wait(trial))
}

pub fn time_left_open(trial: &Trial) -> Duration {
    let is_left_open = trial.plant.as_ref().is_some_and(|plant| plant.left_open);
    if is_left_open { limits::LEFT_OPEN } else { Duration::ZERO }
}

/// Whether a second more or less could change its verdict.
pub fn tests_a_limit(trial: &Trial) -> bool {
    trial.host.account.is_some()
        || !mocks_wait(trial).is_zero()
        || trial.checks().any(|check| check.describe().wait != Wait::Not)
}

pub fn wait_has_begun(trial: &Trial, entries: &[Entry]) -> bool {
    let (for_helper, for_backend) = (!helper_wait(trial).is_zero(), !backend_wait(trial).is_zero());
    entries.iter().any(|entry| match &entry.event {
        Event::Process { progress: Progress::Started, .. } => for_helper,
        Event::Request(request) => for_backend && request.kind == RequestKind::Lookup,
        _ => false,
    })
}

/// When a helper that nobody ends gives up: soon after the time by which a check wants it ended,
/// and otherwise after any host's limit.
pub fn helper_lifetime(trial: &Trial) -> Duration {
    let bounds = trial.checks().filter_map(|check| match check.describe().wait {
        Wait::UntilHelperIs(age_ms) => Some(Duration::from_millis(age_ms)),
        _ => None,
    });
    bounds.max().map_or(limits::HANGING_HELPER, |bound| bound.saturating_add(limits::TREE_GRACE))
}

pub fn answer_limit(trial: &Trial) -> Duration {
    // In a project, the host's start and its first prompt each have their time.
    let prompt = if trial.plant.is_some() { limits::PROJECT_START } else { Duration::ZERO };
    (limits::ANSWER + prompt).saturating_add(mocks_time(trial))
}

pub fn trial_limit(trial: &Trial) -> Duration {
    (limits::TRIAL + time_left_open(trial)).saturating_add(mocks_time(trial).saturating_mul(2))
}

/// A host may run its helpers one after another.
fn mocks_time(trial: &Trial) -> Duration {
    let lifetime = helper_lifetime(trial);
    let time = |helper: &HelperBehaviour| match lingers(helper) {
        true => lifetime,
        false => Duration::from_millis(helper.waits_ms).min(lifetime),
    };
    trial.helpers().map(time).fold(
        Duration::from_millis(trial.backend.takes_ms()).min(limits::TRIAL),
        Duration::saturating_add,
    )
}

fn lingers(helper: &HelperBehaviour) -> bool {
    let is_held = helper.child.as_ref().is_some_and(|child| child.holds.is_some());
    is_held || matches!(helper.then, Then::Hangs | Then::ClosesAndHangs | Then::Trickles)
}

fn helper_wait(trial: &Trial) -> Duration {
    let wait = |helper: &HelperBehaviour| match lingers(helper) {
        true => limits::HELPER,
        false => Duration::from_millis(helper.waits_ms),
    };
    let first_runs = trial.server_names().filter_map(|server| trial.helper_of(server));
    first_runs.map(wait).max().unwrap_or_default()
}

fn backend_wait(trial: &Trial) -> Duration {
    let backend = &trial.backend;
    let is_released = trial.steps.iter().any(|step| matches!(step, Step::Release));
    match backend.holds && !is_released {
        true => limits::LOOKUP,
        false => Duration::from_millis(backend.takes_ms()).min(limits::LOOKUP),
    }
}
