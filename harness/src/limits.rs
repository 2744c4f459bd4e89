//! The time limits that depend on each other.

use std::time::Duration;

const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// What the contract gives a helper.
pub const HELPER: Duration = seconds(10);
/// A host that lets a helper run for longer has no limit worth the name.
pub const LONGEST_HELPER: Duration = seconds(60);
/// Between a limit and the time by which its effect must show, for a busy machine.
pub const MARGIN: Duration = seconds(3);
/// A helper that hangs outlasts every host's limit, so that it is the host which ends it.
pub const HANGING_HELPER: Duration = LONGEST_HELPER.saturating_add(MARGIN.saturating_mul(2));
/// Leaves room for a host that sends SIGTERM, waits five seconds and then sends SIGKILL.
pub const TREE_GRACE: Duration = seconds(6);
/// From the moment that a process closes its files to the moment that it has ended.
pub const EXIT_LAG: Duration = Duration::from_millis(150);

/// What the contract gives the entitlement lookup.
pub const LOOKUP: Duration = Duration::from_millis(2500);
/// A stall of the harness this long could use up the narrowest margin, which is the lookup's.
pub const PAUSE: Duration = seconds(1);

/// The same for a trial in which no limit is under test. A host gives a server some ten seconds.
pub const LONG_PAUSE: Duration = seconds(5);

/// For a host to read the head of a lookup's answer, which a switch would otherwise overtake.
pub const HEAD_READ: Duration = Duration::from_millis(100);

/// Short of the lookup's limit, so that a mere timeout cannot pass for noticing a switch.
pub fn switch_in_flight_ms(lookup_limit_ms: u64) -> u64 {
    lookup_limit_ms * 3 / 5
}

/// For `hello`, and for any operation until it has been answered once, since a host may be slow to start.
pub const START: Duration = seconds(45);
/// Inside the handshake's limit, so that a silent tool server gets the blame and not the adapter.
pub const TOOL_SERVER_START: Duration = seconds(10);
pub const CONFIGURE: Duration = seconds(15);
/// For any other answer, beyond the time that the trial's helpers take.
pub const ANSWER: Duration = seconds(30);
/// Inside an answer's limit, so that a host which does not end gets the blame and not the adapter.
pub const HOST_EXIT: Duration = ANSWER.saturating_sub(seconds(10));
/// From the login's redirect to the host's word on it. Twice this fits in an answer's limit.
pub const LOGIN_END: Duration = seconds(12);
/// From a login's page to the moment at which a host listens for its answer.
pub const LATE_LISTENER: Duration = seconds(2);
/// How long an answer is still awaited once the host is proven to have failed, unless it is still at work.
pub const AFTER_PROOF: Duration = seconds(5);
/// For a whole trial, beyond twice the time that its helpers take.
pub const TRIAL: Duration = ANSWER.saturating_mul(4);

/// For a `wait-for` or a `settle` step.
pub const WAIT: Duration = seconds(8);
/// How long the mocks must see nothing before a trial has settled.
pub const QUIET: Duration = Duration::from_millis(500);

/// For a host that is started in a project to give its sign, and again to take a prompt. It is inside an answer's limit, and grows with that while the host computes.
pub const PROJECT_START: Duration = ANSWER.saturating_sub(seconds(3));

/// How long a host is watched after that sign, since some act in the background. It is longer
/// than the control's wait, or a late act would show in the control alone.
pub const IN_PROJECT: Duration = WAIT.saturating_add(seconds(1));

/// The same where the user leaves the host open. A timer of a minute must fit in.
pub const LEFT_OPEN: Duration = seconds(60).saturating_add(MARGIN);

/// How long after its prompt a host may still ask for trust.
pub const LATE_QUESTION: Duration = seconds(2);

/// For a host in a project to end once its user has left it.
pub const LEAVING: Duration = seconds(2);
