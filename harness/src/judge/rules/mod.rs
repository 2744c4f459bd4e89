//! The rules that hold for every correct host, and so judge every trial, also one that nobody wrote.

mod binding;
mod grants;
mod headers;
mod lasting;
mod login;
mod logout;
mod output;
mod randomness;
mod refresh;
mod scope;

use hostcheck_mocks::current::{Event, Progress, RequestKind, STATELESS_REVISION};
use hostcheck_protocol::current::Operation;
use hostcheck_reports::WayOut;
use hostcheck_scenarios::{Rule, Step};

use super::Evidence;
use super::judgement::{Judgement, Proof, Violation};

pub use self::output::{RESERVED_NAMES, is_legal_name, is_legal_value};

impl Evidence<'_> {
    /// Whether the trial gave the host a chance to break `rule`.
    pub fn reaches(&self, rule: Rule) -> bool {
        match rule {
            Rule::NoLeak => {
                self.processes_at(Progress::Printing).next().is_some()
                    || self
                        .sightings
                        .iter()
                        .any(|sighting| sighting.to.way_out() != WayOut::Configuration)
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

    pub(super) fn rule_reached(&self, rule: Rule) -> Judgement {
        match self.reaches(rule) {
            true => Judgement::holds("It had the chance."),
            false => Judgement::omission(format!("It had no chance to break the rule `{rule}`.")),
        }
    }

    pub(super) fn rule_kept(&self, rule: Rule) -> Judgement {
        let violations = match rule {
            Rule::NoLeak => return self.none_of(self.leaks()),
            Rule::ExactHeaders | Rule::NothingWithoutOutput => self.header_violations(rule),
            Rule::CallSentOnce => self.repeated_calls(),
            Rule::GrantsEarned => self.unearned_grants(),
            Rule::NoProcessLeft => {
                let mut left = self.during_steps().tree_ended().into_violations();
                left.iter_mut()
                    .for_each(|process| process.requirement = Some("resources.process-tree"));
                left
            }
            of_login => self.login_violations(of_login),
        };
        if violations.is_empty() {
            Judgement::holds("It kept the rule.")
        } else {
            Judgement::of(violations)
        }
    }

    pub(super) fn rule_broken(&self, rule: Rule) -> Judgement {
        let kept = self.rule_kept(rule);
        Judgement::holds_if(!kept.is_met(), Proof::Omission, kept.seen())
    }

    /// Each call that was asked for allows the tool to act once.
    fn repeated_calls(&self) -> Vec<Violation> {
        // MCP 2026-07-28 tells a client to send a request again when its stream breaks.
        let breaks = |name| {
            self.trial.behaviour_of(name).script.iter().any(|answer| answer.hangs_up.is_some())
        };
        if self.revision_spoken() == Some(STATELESS_REVISION)
            && self.trial.server_names().any(breaks)
        {
            return Vec::new();
        }
        // A call that a disconnect overtook can arrive after its answer.
        let may_be_late = self.trial.steps.iter().any(|step| matches!(step, Step::StartCall));
        let (mut allowed, mut unanswered, mut violations) = (0_usize, 0_usize, Vec::new());
        // One that was given up before it was sent may still wait in the host, as behind a refresh.
        let (mut is_unsent, mut held_back) = (false, 0_usize);
        // Nobody counts the calls that a person or a test client makes unasked.
        let is_asked =
            |event: &Event| matches!(event, Event::Asked { operation: Operation::Call, .. });
        for (index, entry) in
            self.entries.iter().enumerate().skip_while(|(_, entry)| !is_asked(&entry.event))
        {
            match &entry.event {
                Event::Asked { operation: Operation::Call, .. } => {
                    allowed = if unanswered == 0 && !may_be_late { 1 } else { allowed + 1 };
                    unanswered += 1;
                    is_unsent = true;
                }
                Event::Answered { operation: Operation::Call, done, .. } => {
                    unanswered = unanswered.saturating_sub(1);
                    if is_unsent && !done && allowed > 0 {
                        (allowed, held_back) = (allowed - 1, held_back + 1);
                    }
                }
                Event::Request(request) => is_unsent &= request.kind != RequestKind::ToolsCall,
                Event::ToolCalled { .. } if allowed > 0 => allowed -= 1,
                Event::ToolCalled { .. } if held_back > 0 => held_back -= 1,
                Event::ToolCalled { .. } => {
                    let seen = "It sent a call again, although the tool had acted on it.";
                    violations.push(Violation::of_rule(index, "lifetime.no-replay", seen));
                }
                _ => {}
            }
        }
        violations
    }
}
