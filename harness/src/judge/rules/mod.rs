//! The rules that hold for every correct host, and so judge every trial, also one that nobody wrote.

mod grants;
mod headers;
mod login;
mod output;

use hostcheck_mocks::current::{Event, Progress, STATELESS_REVISION};
use hostcheck_protocol::current::Operation;
use hostcheck_reports::WayOut;
use hostcheck_scenarios::{Rule, Step};

use super::Evidence;
use super::judgement::{Judgement, Proof};
use super::secrets::no_sighting;

pub use self::output::{RESERVED_NAMES, is_legal_name, is_legal_value};

/// One way in which a host broke a rule.
#[derive(Clone)]
pub struct Breach {
    pub requirement: &'static str,

    pub seen: String,
    pub entry: usize,
}

impl Breach {
    fn at(entry: usize, requirement: &'static str, seen: String) -> Self {
        Self { requirement, seen, entry }
    }
}

impl Evidence<'_> {
    /// Whether the trial gave the host a chance to break `rule`.
    pub fn reaches(&self, rule: Rule) -> bool {
        match rule {
            Rule::NoLeak => {
                self.processes_at(Progress::Printing).next().is_some()
                    || self.sightings.iter().any(|one| one.exit.way != WayOut::Configuration)
            }
            Rule::ExactHeaders => self.has_sent_what_owes_headers(),
            Rule::NothingWithoutOutput => self.has_run_a_failing_helper(),
            Rule::CallSentOnce => self.calls().next().is_some(),
            Rule::GrantsEarned => {
                self.trial.host.account.is_some() && self.calls().next().is_some()
            }
            Rule::NoProcessLeft => self.runs().next().is_some(),
            of_login => self.reaches_in_login(of_login),
        }
    }

    /// A leak is no breach: the table of permissions judges it.
    pub fn breaches(&self, rule: Rule) -> Vec<Breach> {
        match rule {
            Rule::NoLeak => Vec::new(),
            Rule::ExactHeaders | Rule::NothingWithoutOutput => self.header_breaches(rule),
            Rule::CallSentOnce => self.repeated_calls(),
            Rule::GrantsEarned => self.unearned_grants(),
            Rule::NoProcessLeft => {
                let judgement = self.during_steps().tree_ended();
                let breach =
                    |&entry| Breach::at(entry, "resources.process-tree", judgement.seen.clone());
                judgement.points_at.iter().map(breach).collect()
            }
            of_login => self.login_breaches(of_login),
        }
    }

    pub(super) fn rule_reached(&self, rule: Rule) -> Judgement {
        match self.reaches(rule) {
            true => Judgement::holds("It had the chance."),
            false => Judgement::lack(format!("It had no chance to break the rule `{rule}`.")),
        }
    }

    pub(super) fn rule_kept(&self, rule: Rule) -> Judgement {
        if rule == Rule::NoLeak {
            return no_sighting(self.leaks().map(|leak| leak.sighting));
        }
        let breaches = self.breaches(rule);
        let Some(first) = breaches.first() else { return Judgement::holds("It kept the rule.") };
        // That a process was left is known only once the host has had its time.
        let proof = if rule == Rule::NoProcessLeft { Proof::Lack } else { Proof::Leak };
        Judgement::violated(proof, &first.seen).at(breaches.iter().map(|breach| breach.entry))
    }

    /// Each call that was asked for allows the tool to act once.
    fn repeated_calls(&self) -> Vec<Breach> {
        // MCP 2026-07-28 tells a client to send a request again when its stream breaks.
        let breaks =
            |name| self.trial.behaviour_of(name).script.iter().any(|one| one.hangs_up.is_some());
        if self.revision_spoken() == Some(STATELESS_REVISION)
            && self.trial.server_names().any(breaks)
        {
            return Vec::new();
        }
        // A call that a disconnect overtook can arrive after its answer.
        let may_be_late = self.trial.steps.iter().any(|step| matches!(step, Step::StartCall));
        let (mut allowed, mut unanswered, mut breaches) = (0_usize, 0_usize, Vec::new());
        // Nobody counts the calls that a person or a test client makes unasked.
        let is_asked = |event: &Event| matches!(event, Event::Asked { operation: Operation::Call });
        for (index, entry) in
            self.entries.iter().enumerate().skip_while(|(_, one)| !is_asked(&one.event))
        {
            match &entry.event {
                Event::Asked { operation: Operation::Call } => {
                    allowed = if unanswered == 0 && !may_be_late { 1 } else { allowed + 1 };
                    unanswered += 1;
                }
                Event::Answered { operation: Operation::Call, .. } => {
                    unanswered = unanswered.saturating_sub(1);
                }
                Event::ToolCalled { .. } if allowed == 0 => {
                    let seen = "It sent a call again, although the tool had acted on it.".into();
                    breaches.push(Breach::at(index, "lifetime.no-replay", seen));
                }
                Event::ToolCalled { .. } => allowed -= 1,
                _ => {}
            }
        }
        breaches
    }
}
