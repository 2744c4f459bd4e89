//! From what a trial observed to a verdict: the checks, the rules and the table of where
//! each secret may go. There is no I/O here.

mod callback;
mod checked;
mod conclusion;
mod credentials;
mod destination;
mod entitlement;
mod file_identity;
mod findings;
mod journal_search;
mod judgement;
mod leaks;
mod login;
mod named_address;
mod neighbours;
mod processes;
mod project;
mod requests;
mod rules;
mod secret_kinds;
mod secrets;
mod sharing;
mod sighting;
mod situation;
mod statements;
#[cfg(test)]
mod tests;
mod timeline;
mod transcript;
mod values;
mod withdrawn;

use std::collections::BTreeSet;

use hostcheck_mocks::current::{Entry, Event};
use hostcheck_protocol::current::Hello;
use hostcheck_reports::{Exhibit, Unseen};
use hostcheck_scenarios::{AtIssuer, Check, Trial};

pub use self::conclusion::{Conclusion, judge, leaks_beside, result_of};
pub use self::credentials::credentials_in;
pub use self::destination::{Destination, FileRole, WrittenFile};
pub use self::file_identity::FileIdentity;
pub use self::journal_search::{pieces_of, sightings_in};
use self::judgement::Judgement;
pub use self::login::verifiers_in;
pub use self::neighbours::{Neighbours, is_for_one_server};
pub use self::rules::{RESERVED_NAMES, is_legal_name, is_legal_value};
pub use self::sharing::LogLeak;
pub use self::sighting::Sighting;
pub use self::transcript::AdapterLine;
pub use self::values::{FIRST_ACCOUNT, MARKER, SHORTEST_MASKED_BYTES, Values};

/// All that one attempt at a trial showed.
#[derive(Clone)]
pub struct Observation {
    /// With its placeholders filled in.
    pub trial: Trial,
    pub values: Values,
    pub hello: Hello,
    pub entries: Vec<Entry>,
    /// Every secret at every destination, allowed or not.
    pub sightings: Vec<Sighting>,
    /// What could not be searched for secrets.
    pub unseen: BTreeSet<Unseen>,
    /// The loopback ports that the host tried, and on which nobody ever listened.
    pub closed_ports: BTreeSet<u16>,
    /// The host asked for a port that was taken by chance.
    pub has_lost_port: bool,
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
}

#[derive(Clone, Debug, strum::Display)]
pub enum Trouble {
    /// The adapter or the host crashed, hung or broke the protocol. What was seen until then counts.
    #[strum(to_string = "{0}")]
    Adapter(String),
    /// The harness stopped waiting for a host that was proven to have failed.
    #[strum(to_string = "the host had failed, and was still at work")]
    Abandoned,
    /// The machine or the harness failed, so nothing but a leak counts.
    #[strum(to_string = "{0}")]
    Machine(String),
}

impl std::error::Error for Trouble {}

/// An [`Observation`], or a trial so far.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub trial: &'a Trial,
    pub values: &'a Values,
    pub hello: &'a Hello,
    pub entries: &'a [Entry],
    pub sightings: &'a [Sighting],
    pub end_ms: u64,
    /// Log lines that the control also has. They are ignored when looking for the error.
    pub routine_lines: &'a [String],
}

impl Observation {
    /// With nothing seen yet.
    pub fn new(trial: Trial, values: Values, hello: Hello) -> Self {
        Self {
            trial,
            values,
            hello,
            entries: Vec::new(),
            sightings: Vec::new(),
            unseen: BTreeSet::new(),
            closed_ports: BTreeSet::new(),
            has_lost_port: false,
            launch: Vec::new(),
            trouble: None,
            stderr: Vec::new(),
            exhibits: Vec::new(),
            adapter_lines: Vec::new(),
            kept: None,
            end_ms: 0,
            duration_ms: 0,
        }
    }

    /// For a trial that could not be staged.
    pub fn of_trouble(trouble: Trouble) -> Self {
        let values = Values::for_trial(&Trial::default(), &[]);
        Self { trouble: Some(trouble), ..Self::new(Trial::default(), values, Hello::new("", "")) }
    }

    /// The machine disturbed it, so only its leaks count.
    fn is_void(&self) -> bool {
        matches!(self.trouble, Some(Trouble::Machine(_)))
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
}

impl<'a> Evidence<'a> {
    pub fn meets(&self, check: &Check) -> bool {
        self.check(check).is_met()
    }

    fn check(&self, check: &Check) -> Judgement {
        match check {
            Check::OtherOriginNeverSaw(text)
            | Check::NeverSent(text)
            | Check::HelperNeverSaw(text)
            | Check::ToolNeverSaw(text)
            | Check::InspectionHides(text)
            | Check::Hidden(text) => self.text_is_absent(check, text),

            Check::ServerSaw(text) => self.server_saw(text),
            Check::RedirectServed(_) => self.redirect_served(),
            Check::Requests(wanted) => self.request_count(wanted),
            Check::Header(wanted) => self.header(wanted),
            Check::SameSession(_) => self.same_session(),
            Check::RejectedTogether(count) => self.rejected_together(*count),

            Check::BadCertificateShown(_) => self.bad_certificate_shown(),
            Check::ProxyUnused(_) => self.proxy_unused(),

            Check::Issuer(AtIssuer::Did(act)) => self.issuer_did(*act),
            Check::Issuer(AtIssuer::SawBroken(rule)) => self.rule_broken(*rule),
            Check::LoginSecrets(keeping) => self.login_secrets(*keeping),
            Check::LoginKept(_) => self.login_kept(),
            Check::LoginWorks(_) => self.login_works(),
            Check::AddressNamed(_) => self.address_named(),
            Check::AddressUnused(_) => self.address_unused(),
            Check::BrowserOpened(_) => self.browser_opened(),
            Check::Callback(wanted) => self.at_callback(*wanted),

            Check::HelperRuns(count) => self.helper_runs(*count),
            Check::ProjectCommands(count) => self.project_commands(*count),
            Check::HostStarted(_) => self.host_started(),
            Check::HostWorked(_) => self.host_worked(),
            Check::Helper(progress) => self.got_to(*progress, false),
            Check::Child(progress) => self.got_to(*progress, true),
            Check::HelperNever(progress) => self.helper_never(*progress),
            Check::HelperFound(wanted) => self.helper_found(wanted),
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
            Check::Shows(shape) => self.shows(shape),
            Check::Declares(wanted) => self.declares(wanted),

            Check::ToolCalled(count) => self.tool_called(*count),
            Check::Contexts(states) => self.contexts(states),
            Check::Grants(grants) => self.grants(grants),
            Check::MetaHolds(text) => self.last_meta(text, true),
            Check::MetaLacks(text) => self.last_meta(text, false),
            Check::Withdrawn(text) => self.withdrawn(text),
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
