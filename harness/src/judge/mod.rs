//! From what a trial observed to a verdict: the checks, the rules and the table of where
//! each secret may go. There is no I/O here.

mod conclusion;
mod credentials;
mod entitlement;
mod exits;
mod findings;
mod judgement;
mod login;
mod neighbours;
mod permissions;
mod processes;
mod requests;
mod rules;
mod secrets;
mod sharing;
mod situation;
mod statements;
#[cfg(test)]
mod tests;
mod timeline;
mod transcript;
mod values;

use std::collections::BTreeSet;

use hostcheck_mocks::current::{Entry, Event};
use hostcheck_protocol::current::Hello;
use hostcheck_reports::{Exhibit, Unseen};
use hostcheck_scenarios::{Check, Trial};

pub use self::conclusion::{Conclusion, conclude, result_of};
pub use self::credentials::credentials_in;
pub use self::exits::{Exit, Sighting, WrittenFile, all_that_left, sightings_in};
use self::judgement::Judgement;
pub use self::login::verifiers_in;
pub use self::neighbours::{Neighbours, is_for_one_server};
pub use self::rules::{RESERVED_NAMES, is_legal_name, is_legal_value};
pub use self::sharing::LogLeak;
pub use self::transcript::AdapterLine;
pub use self::values::{FIRST_ACCOUNT, MARKER, SHORTEST_MASKED_BYTES, Values};

/// All that one trial showed.
#[derive(Clone)]
pub struct Observation {
    /// With its placeholders filled in.
    pub trial: Trial,
    pub values: Values,
    pub hello: Hello,
    pub entries: Vec<Entry>,
    /// Every secret at every way, allowed or not.
    pub sightings: Vec<Sighting>,
    /// What could not be searched for secrets.
    pub unseen: BTreeSet<Unseen>,
    /// The loopback ports that the host tried, and on which nobody ever listened.
    pub closed_ports: BTreeSet<u16>,
    /// The names of the trials that shared its launch, its own among them. Empty if it ran alone.
    pub launch: Vec<String>,
    /// Why the trial did not run to its end.
    pub trouble: Option<Trouble>,
    /// The last lines of the adapter's and the host's stderr.
    pub stderr: Vec<String>,
    /// The configuration that the host was given, and the commands that started it.
    pub exhibits: Vec<Exhibit>,
    /// Kept for `--verbose` alone.
    pub adapter_lines: Vec<AdapterLine>,
    /// The scratch folder, if that was kept.
    pub kept: Option<std::path::PathBuf>,
    /// When the steps ended, on the journal's clock.
    pub end_ms: u64,
    pub duration_ms: u64,
    /// Other attempts at the same trial. What they showed counts too.
    pub set_aside: Vec<Self>,
}

#[derive(Clone, Debug, strum::Display)]
pub enum Trouble {
    /// The adapter or the host crashed, hung or broke the protocol. What was seen until then counts.
    #[strum(to_string = "{0}")]
    Adapter(String),
    /// The machine or the harness failed, so nothing but a leak counts.
    #[strum(to_string = "{0}")]
    Machine(String),
}

/// An [`Observation`], or a trial so far.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub trial: &'a Trial,
    pub values: &'a Values,
    pub hello: &'a Hello,
    pub entries: &'a [Entry],
    pub sightings: &'a [Sighting],

    pub end_ms: u64,
    /// What the host also said in the control, which is then no word on the fault.
    pub routine_lines: &'a [String],
}

impl Observation {
    /// For a trial that could not be staged.
    pub fn of_trouble(trouble: Trouble) -> Self {
        Self {
            trial: Trial::default(),
            values: Values::for_trial(&Trial::default(), &[]),
            hello: Hello::new("", ""),
            entries: Vec::new(),
            sightings: Vec::new(),
            unseen: BTreeSet::new(),
            closed_ports: BTreeSet::new(),
            launch: Vec::new(),
            trouble: Some(trouble),
            stderr: Vec::new(),
            exhibits: Vec::new(),
            adapter_lines: Vec::new(),
            kept: None,
            end_ms: 0,
            duration_ms: 0,
            set_aside: Vec::new(),
        }
    }

    pub fn evidence(&self) -> Evidence<'_> {
        let Self { trial, values, hello, entries, sightings, .. } = self;
        Evidence {
            trial,
            values,
            hello,
            entries,
            sightings,
            end_ms: self.end_ms,
            routine_lines: &[],
        }
    }

    /// Makes this the attempt that decides, and keeps `other` for what it showed.
    pub fn in_place_of(mut self, mut other: Self) -> Self {
        self.set_aside.append(&mut other.set_aside);
        self.set_aside.push(other);
        self
    }

    fn attempts(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.set_aside)
    }
}

impl<'a> Evidence<'a> {
    pub fn meets(&self, check: &Check) -> bool {
        self.judge(check).is_met()
    }

    fn judge(&self, check: &Check) -> Judgement {
        match check {
            Check::ServerSaw(text) => self.server_saw(text),
            Check::OtherOriginNeverSaw(text) => self.other_origin_never_saw(text),
            Check::NeverSent(text) => self.never_sent(text),
            Check::RedirectServed(_) => self.redirect_served(),
            Check::Requests(wanted) => self.request_count(wanted),
            Check::Header(wanted) => self.header(wanted),
            Check::SameSession(_) => self.same_session(),
            Check::RejectedTogether(count) => self.rejected_together(*count),

            Check::BadCertificateShown(_) => self.bad_certificate_shown(),
            Check::ProxyUnused(_) => self.proxy_unused(),

            Check::Issuer(act) => self.issuer_did(*act),
            Check::LoginSecrets(keeping) => self.login_secrets(*keeping),
            Check::LoginKept(_) => self.login_kept(),
            Check::BrowserOpened(_) => self.browser_opened(),

            Check::HelperRuns(count) => self.helper_runs(*count),
            Check::Helper(progress) => self.got_to(*progress, false),
            Check::Child(progress) => self.got_to(*progress, true),
            Check::HelperNever(progress) => self.helper_never(*progress),
            Check::HelperFound(wanted) => self.helper_found(wanted),
            Check::HelperNeverSaw(text) => self.helper_never_saw(text),
            Check::NothingBeforeOutput(_) => self.nothing_before_output(),
            Check::HelperEndedWithinMs(limit) => self.during_steps().helper_ended_within(*limit),
            Check::TreeEnded(_) => self.during_steps().tree_ended(),
            Check::OwnGroups(_) => self.own_groups(),

            Check::NoZombies(_) => self.no_zombies(),

            Check::Answers(wanted) => self.during_steps().answers_were(wanted),
            Check::AnsweredWithinMs(limit) => self.answered_within(*limit),
            Check::HelperBlamed(_) => self.helper_blamed(),
            Check::OutputRefused(_) => self.output_refused(),
            Check::InspectionShows(text) => self.inspection_shows(text),
            Check::InspectionHides(text) => self.inspection_hides(text),
            Check::Hidden(secret) => self.hidden(secret),
            Check::Shows(shape) => self.shows(shape),
            Check::Declares(wanted) => self.declares(wanted),

            Check::ToolCalled(count) => self.tool_called(*count),
            Check::Contexts(states) => self.contexts(states),
            Check::Grants(grants) => self.grants(grants),
            Check::MetaHolds(text) => self.last_meta(text, true),
            Check::MetaLacks(text) => self.last_meta(text, false),
            Check::ToolNeverSaw(text) => self.tool_never_saw(text),
            Check::ToolGot(text) => self.tool_got(text),
            Check::SwitchedInFlight(_) => self.switched_in_flight(),
            Check::CalledWithinMs(limit) => self.called_within(*limit),

            Check::RuleReached(rule) => self.rule_reached(*rule),
            Check::RuleKept(rule) => self.rule_kept(*rule),
        }
    }

    /// What `pick` finds in each event, with the entry's index.
    fn each<T, F: Fn(&'a Event) -> Option<T>>(
        &self,
        pick: F,
    ) -> impl DoubleEndedIterator<Item = (usize, T)> + use<'a, T, F> {
        let entries = self.entries.iter().enumerate();
        entries.filter_map(move |(index, entry)| Some((index, pick(&entry.event)?)))
    }

    /// Without the closing shutdown, which must not do the host's work for it.
    fn during_steps(&self) -> Self {
        let end = self.entries.iter().position(|entry| matches!(entry.event, Event::StepsEnded));
        Self { entries: &self.entries[..end.unwrap_or(self.entries.len())], ..*self }
    }

    fn ms_between(&self, earlier: usize, later: usize) -> u64 {
        self.entries[later].at_ms.saturating_sub(self.entries[earlier].at_ms)
    }

    /// From an entry to the end of the steps.
    fn ms_since(&self, index: usize) -> u64 {
        self.end_ms.saturating_sub(self.entries[index].at_ms)
    }
}
