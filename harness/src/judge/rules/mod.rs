//! The rules that hold for every correct host, and so can judge a case that nobody wrote.

mod grants;
mod headers;

use hostcheck_mocks::current::{Event, Progress};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::current::{Rule, Step};

use super::finding::{Finding, Proof};
use super::{Evidence, Outlet};

/// One way in which a host broke a rule.
#[derive(Clone)]
pub struct Breach {
    pub requirement: &'static str,
    /// For a leak.
    pub outlet: Option<Outlet>,
    pub seen: String,
    entry: Option<usize>,
}

impl Breach {
    fn at(entry: usize, requirement: &'static str, seen: String) -> Self {
        Self { requirement, outlet: None, seen, entry: Some(entry) }
    }
}

impl Evidence<'_> {
    /// Whether the trial gave the host a chance to break `rule`.
    pub fn reaches(&self, rule: Rule) -> bool {
        match rule {
            Rule::NoLeak => {
                self.processes_at(Progress::Printing).next().is_some()
                    || self.sightings.iter().any(|one| one.exit.outlet != Outlet::Configuration)
            }
            Rule::ExactHeaders => self.has_sent_what_owes_headers(),
            Rule::NothingWithoutOutput => self.has_run_a_failing_helper(),
            Rule::CallSentOnce => self.calls().next().is_some(),
            Rule::GrantsEarned => {
                self.trial.host.account.is_some() && self.calls().next().is_some()
            }
            Rule::NoProcessLeft => self.runs().next().is_some(),
        }
    }

    pub fn breaches(&self, rule: Rule) -> Vec<Breach> {
        match rule {
            Rule::NoLeak => Vec::from_iter(self.leaks().map(|(requirement, leak)| Breach {
                requirement,
                outlet: Some(leak.exit.outlet),
                seen: leak.tell(),
                entry: leak.exit.entry,
            })),
            Rule::ExactHeaders | Rule::NothingWithoutOutput => self.header_breaches(rule),
            Rule::CallSentOnce => self.repeated_calls(),
            Rule::GrantsEarned => self.unearned_grants(),
            Rule::NoProcessLeft => {
                let finding = self.during_steps().tree_ended();
                let breach =
                    |&entry| Breach::at(entry, "resources.process-tree", finding.seen.clone());
                finding.points_at.iter().map(breach).collect()
            }
        }
    }

    pub(super) fn rule_reached(&self, rule: Rule) -> Finding {
        match self.reaches(rule) {
            true => Finding::holds("It had the chance."),
            false => Finding::lack(format!("It had no chance to break the rule `{rule}`.")),
        }
    }

    pub(super) fn rule_kept(&self, rule: Rule) -> Finding {
        let breaches = self.breaches(rule);
        let Some(first) = breaches.first() else { return Finding::holds("It kept the rule.") };
        // That a process was left is known only once the host has had its time.
        let proof = if rule == Rule::NoProcessLeft { Proof::Lack } else { Proof::Leak };
        Finding::violated(proof, &first.seen).at(breaches.iter().filter_map(|breach| breach.entry))
    }

    /// Each call that was asked for allows the tool to act once.
    fn repeated_calls(&self) -> Vec<Breach> {
        // A call that a disconnect overtook can arrive after its answer.
        let may_be_late = self.trial.steps.iter().any(|step| matches!(step, Step::StartCall));
        let (mut allowed, mut unanswered, mut breaches) = (0_usize, 0_usize, Vec::new());
        for (index, entry) in self.entries.iter().enumerate() {
            match &entry.event {
                Event::Asked { operation } if operation.parse() == Ok(Operation::Call) => {
                    allowed = if unanswered == 0 && !may_be_late { 1 } else { allowed + 1 };
                    unanswered += 1;
                }
                Event::Answered { operation, .. } if operation.parse() == Ok(Operation::Call) => {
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
