//! Which trials can share a launch, as separate servers of one host.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use hostcheck_mocks::current::{Event, HelperBehaviour, Place, Then};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::{Check, CommandForm, Membership, ServerName, Step, Trial};
use serde_json::json;

use super::traits::traits_of;
use crate::judge::{Observation, is_legal_name, is_legal_value};
use crate::trial::Target;

/// More would spare few launches, and make each slow to start.
pub const MOST_SERVERS: usize = 16;

/// After a scenario's id, it names that scenario's control.
const CONTROL_SUFFIX: &str = "+control";

#[derive(Clone, Default)]
pub enum Sharing {
    #[default]
    WherePossible,
    /// The trials of each list share a launch, and every other runs alone.
    Only(Vec<Vec<String>>),
}

impl Sharing {
    /// The scenarios that must run for these launches to be whole.
    pub fn scenarios(&self) -> BTreeSet<String> {
        let Self::Only(launches) = self else { return BTreeSet::new() };
        launches.iter().flatten().map(|name| name.trim_end_matches(CONTROL_SUFFIX).into()).collect()
    }
}

pub struct PlannedLaunch {
    pub target: Arc<Target>,
    pub trials: Vec<Trial>,
    /// One for each trial.
    pub names: Vec<String>,
}

impl PlannedLaunch {
    pub fn alone(trial: Trial, target: &Arc<Target>) -> Self {
        Self { target: target.clone(), trials: vec![trial], names: Vec::new() }
    }
}

/// The trials of a run, by launch.
#[derive(Default)]
pub struct Seating {
    pub launches: Vec<PlannedLaunch>,
    /// For each key, the launch that still has room.
    open: HashMap<(*const Target, String), usize>,
    /// Many scenarios have the very same control, which runs once for them all.
    controls: HashMap<(*const Target, String), Seat>,
    /// The kinds of misbehaviour that each host meets in a launch of their own.
    met_alone: HashMap<*const Target, BTreeSet<String>>,
    sharing: Sharing,
}

/// A launch, and a place in it.
pub type Seat = (usize, usize);

impl Seating {
    pub fn new(sharing: Sharing) -> Self {
        Self { sharing, ..Self::default() }
    }

    pub fn seat(&mut self, id: &str, trial: Trial, target: &Arc<Target>) -> Seat {
        let met = self.met_alone.entry(Arc::as_ptr(target)).or_default();
        let traits = traits_of(&trial);
        let is_first_of_its_kind =
            trial.server_names().count() == 1 && key_of(&trial).is_some() && !traits.is_subset(met);
        met.extend(traits.into_iter().filter(|_| is_first_of_its_kind));
        self.seat_as(id.into(), trial, is_first_of_its_kind, target)
    }

    pub fn seat_control(
        &mut self,
        id: &str,
        control: Trial,
        of: &Trial,
        target: &Arc<Target>,
    ) -> Seat {
        // What such a control logs is taken for routine, so no other trial's errors may be among it.
        let is_alone = of
            .checks()
            .any(|check| matches!(check, Check::HelperBlamed(_) | Check::OutputRefused(_)));
        let (key, name) = (
            (Arc::as_ptr(target), json!([is_alone, control]).to_string()),
            format!("{id}{CONTROL_SUFFIX}"),
        );
        let seated =
            self.controls.get(&key).copied().filter(|_| self.listed_launch(&name).is_none());
        let seat = seated.unwrap_or_else(|| self.seat_as(name, control, is_alone, target));
        *self.controls.entry(key).insert_entry(seat).get()
    }

    fn listed_launch(&self, name: &String) -> Option<usize> {
        let Sharing::Only(launches) = &self.sharing else { return None };
        launches.iter().position(|names| names.contains(name))
    }

    fn seat_as(
        &mut self,
        name: String,
        trial: Trial,
        is_alone: bool,
        target: &Arc<Target>,
    ) -> Seat {
        let key = key_of(&trial).filter(|_| !target.hello.declares.runs_once);
        let key = match &self.sharing {
            Sharing::WherePossible => key.filter(|_| !is_alone),
            Sharing::Only(_) => {
                key.zip(self.listed_launch(&name)).map(|(key, launch)| format!("{launch} {key}"))
            }
        };
        let key = key.map(|key| (Arc::as_ptr(target), key));
        let has_room = |&launch: &usize| {
            let all = self.launches[launch].trials.iter().chain([&trial]);
            all.flat_map(Trial::server_names).count() <= MOST_SERVERS
        };
        let open = key.as_ref().and_then(|key| self.open.get(key).copied()).filter(has_room);
        let number = open.unwrap_or_else(|| {
            self.launches.push(PlannedLaunch {
                target: target.clone(),
                trials: Vec::new(),
                names: Vec::new(),
            });
            self.launches.len() - 1
        });
        self.open.extend(key.map(|key| (key, number)));
        let launch = &mut self.launches[number];
        launch.trials.push(trial);
        launch.names.push(name);
        (number, launch.trials.len() - 1)
    }
}

/// Trials with the same key may share. `None` for one that needs a host to itself.
fn key_of(trial: &Trial) -> Option<String> {
    let concerns_whole_host = trial.host.account.is_some()
        || trial.host.no_proxy.is_some()
        || !trial.host.variables.is_empty()
        || trial.project.is_some()
        || trial.plant.is_some()
        || trial.elicits();
    let can_share = !concerns_whole_host
        && trial.server_names().all(|server| is_plain(trial, server))
        && trial.helpers().all(is_brief)
        && trial.steps.iter().all(can_be_taken_together)
        && trial.checks().all(is_about_own_servers);
    let steps = Vec::from_iter(without_last_settle(trial).iter().map(std::mem::discriminant));
    // A host may treat all its servers otherwise once one has a helper.
    let settings = json!([trial.host, trial.needs_helper(), trial.watches_browser()]);
    can_share.then(|| format!("{steps:?} {settings}"))
}

/// Ends with a sound server that has no secret. A host that serves it has not given up on the rest.
pub fn with_witness(mut trials: Vec<Trial>) -> Vec<Trial> {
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
            Step::LogIn | Step::LogOut | Step::RemoveServer | Step::Refresh | Step::WaitFor(_) => {
                *step = Step::Settle
            }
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
        | Settle | DropStream | ChangePath | DemandScope | LogOut | RemoveServer | StartCopy
        | Reconfigure => true,
        StartConnect | StartCall | Calls(_) | Finish | Switch(_) | Release | TrustProject
        | OpenProject | Signal(_) => false,
    }
}

/// As opposed to a check on a clock, or on what the host says of all its servers at once.
fn is_about_own_servers(check: &Check) -> bool {
    use Check::*;
    match check {
        Requests(count) => matches!(count.to, Place::Server | Place::OtherOrigin),
        Answers(answers) => {
            matches!(
                answers.to,
                Operation::Call
                    | Operation::LogIn
                    | Operation::Refresh
                    | Operation::LogOut
                    | Operation::RemoveServer
                    | Operation::StartCopy
            )
        }
        RuleKept(rule) => rule.is_about_login(),
        InspectionShows(text) => ServerName::try_from(text.clone()).is_ok(),
        ServerSaw(_)
        | Issuer(_)
        | LoginSecrets(_)
        | LoginKept(_)
        | LoginWorks(_)
        | AddressNamed(_)
        | AddressUnused(_)
        | BrowserOpened(_)
        | OtherOriginNeverSaw(_)
        | NeverSent(_)
        | Withdrawn(_)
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
