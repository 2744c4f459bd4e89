//! Which trials can share a launch, as separate servers of one host.

use std::collections::HashMap;
use std::sync::Arc;

use hostcheck_mocks::current::{Event, HelperBehaviour, Place, Then};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::{Check, CommandForm, Membership, ServerName, Step, Trial};
use serde_json::json;

use crate::judge::{Observation, is_legal_name, is_legal_value};
use crate::trial::Target;

/// More would spare few launches, and make each slow to start.
pub const MOST_SERVERS: usize = 16;

/// The trials of a run, by launch.
#[derive(Default)]
pub struct Seating {
    pub launches: Vec<(Arc<Target>, Vec<Trial>)>,
    /// For each key, the launch that still has room.
    open: HashMap<(*const Target, String), usize>,
    /// Many scenarios have the very same control, which runs once for them all.
    controls: HashMap<(*const Target, String), Seat>,
    isolates: bool,
}

/// A launch, and a place in it.
pub type Seat = (usize, usize);

impl Seating {
    pub fn new(isolates: bool) -> Self {
        Self { isolates, ..Self::default() }
    }

    pub fn seat(&mut self, trial: Trial, target: &Arc<Target>) -> Seat {
        self.seat_as(trial, false, target)
    }

    fn seat_as(&mut self, trial: Trial, is_alone: bool, target: &Arc<Target>) -> Seat {
        let key = key_of(&trial)
            .filter(|_| !self.isolates && !is_alone && !target.hello.declares.runs_once)
            .map(|key| (Arc::as_ptr(target), key));
        let has_room = |&launch: &usize| {
            let all = self.launches[launch].1.iter().chain([&trial]);
            all.flat_map(Trial::server_names).count() <= MOST_SERVERS
        };
        let open = key.as_ref().and_then(|key| self.open.get(key).copied()).filter(has_room);
        let launch = open.unwrap_or_else(|| {
            self.launches.push((target.clone(), Vec::new()));
            self.launches.len() - 1
        });
        self.open.extend(key.map(|key| (key, launch)));
        self.launches[launch].1.push(trial);
        (launch, self.launches[launch].1.len() - 1)
    }

    pub fn seat_control(&mut self, control: Trial, of: &Trial, target: &Arc<Target>) -> Seat {
        // What such a control logs is taken for routine, so no other trial's errors may be among it.
        let is_alone = of
            .checks()
            .any(|check| matches!(check, Check::HelperBlamed(_) | Check::OutputRefused(_)));
        let key = (Arc::as_ptr(target), json!([is_alone, control]).to_string());
        let seat = self
            .controls
            .get(&key)
            .copied()
            .unwrap_or_else(|| self.seat_as(control, is_alone, target));
        *self.controls.entry(key).or_insert(seat)
    }
}

/// Trials with the same key may share. `None` for one that needs a host to itself.
fn key_of(trial: &Trial) -> Option<String> {
    let concerns_whole_host = trial.host.account.is_some()
        || trial.host.no_proxy.is_some()
        || !trial.host.variables.is_empty()
        || trial.project.is_some();
    let can_share = !concerns_whole_host
        && trial.server_names().all(|server| is_plain(trial, server))
        && trial.helpers().all(is_brief)
        && trial.steps.iter().all(can_be_taken_together)
        && trial.checks().all(is_about_own_servers);
    let steps = Vec::from_iter(without_last_settle(trial).iter().map(std::mem::discriminant));
    // A host may treat all its servers otherwise once one has a helper.
    can_share.then(|| format!("{steps:?} {} {}", json!(trial.host), trial.needs_helper()))
}

/// Ends with a sound server that has no secret. A host that serves it has not given up on the rest.
pub fn launch_of(mut trials: Vec<Trial>) -> Vec<Trial> {
    let longest = trials.iter().map(|trial| &trial.steps).max_by_key(|steps| steps.len());
    let mut witness = Trial {
        steps: longest.cloned().unwrap_or_default(),
        host: trials[0].host.clone(),
        ..Trial::default()
    };
    for step in &mut witness.steps {
        match step {
            Step::CallWith(_) => *step = Step::Call,
            // Only the first trial's steps say what is done, and this one leaves the witness out.
            Step::LogIn | Step::Refresh | Step::WaitFor(_) => *step = Step::Settle,
            _ => {}
        }
    }
    trials.iter_mut().for_each(|trial| trial.steps.resize(witness.steps.len(), Step::Settle));
    trials.push(witness);
    trials
}

pub fn was_served(witness: &Observation) -> bool {
    let is_called = witness.trial.steps.iter().any(|step| matches!(step, Step::Call));
    let is_connected = witness.trial.steps.iter().any(|step| matches!(step, Step::Connect));
    witness.entries.iter().any(|entry| match &entry.event {
        Event::ToolCalled { .. } => true,
        Event::Request(request) => !is_called && request.status == Some(200),
        Event::Answered { operation: Operation::Configure, done, .. } => {
            *done && !is_called && !is_connected
        }
        _ => false,
    })
}

fn without_last_settle(trial: &Trial) -> &[Step] {
    match &trial.steps[..] {
        [before @ .., Step::Settle] => before,
        all => all,
    }
}

/// A host may refuse its whole configuration for one odd entry.
fn is_plain(trial: &Trial, server: ServerName) -> bool {
    let config = trial.config_of(server);
    let mut headers = config.headers.iter().chain(&config.header_variables);
    config.transport.has_url()
        && config.url_password.is_none()
        && config.command == CommandForm::Shell
        && config.plugin == Membership::None
        && config.declared_environment.or(config.effective_environment).is_none()
        && config.managed_policy.is_none()
        && headers.all(|(name, value)| {
            is_legal_name(&name.replace(['{', '}'], ""))
                && is_legal_value(value)
                && value.is_ascii()
        })
}

fn is_brief(helper: &HelperBehaviour) -> bool {
    helper.then == Then::Exits
        && helper.waits_ms == 0
        && helper.child.is_none()
        && !helper.reads_stdin
        && !helper.floods_stderr
}

fn can_be_taken_together(step: &Step) -> bool {
    use Step::*;
    match step {
        Connect | Call | CallWith(_) | LogIn | Inspect | Refresh | Disconnect | Shutdown
        | EndSession | Restart | Expire | Revoke | ChangeIssuer | MoveServer | WaitFor(_)
        | Settle | DropStream => true,
        StartConnect | StartCall | Calls(_) | Finish | Switch(_) | Release | TrustProject
        | Signal(_) => false,
    }
}

/// As opposed to a check on a clock, or on what the host says of all its servers at once.
fn is_about_own_servers(check: &Check) -> bool {
    use Check::*;
    match check {
        Requests(count) => matches!(count.to, Place::Server | Place::OtherOrigin),
        Answers(answers) => {
            matches!(answers.to, Operation::Call | Operation::LogIn | Operation::Refresh)
        }
        RuleKept(rule) => rule.is_about_login(),
        InspectionShows(text) => ServerName::try_from(text.clone()).is_ok(),
        ServerSaw(_)
        | Issuer(_)
        | LoginSecrets(_)
        | LoginKept(_)
        | BrowserOpened(_)
        | OtherOriginNeverSaw(_)
        | NeverSent(_)
        | RedirectServed(_)
        | Header(_)
        | SameSession(_)
        | BadCertificateShown(_)
        | HelperRuns(_)
        | Helper(_)
        | HelperFound(_)
        | NothingBeforeOutput(_)
        | InspectionHides(_)
        | Hidden(_)
        | ToolCalled(_)
        | Contexts(_)
        | MetaHolds(_)
        | MetaLacks(_) => true,
        _ => false,
    }
}
