//! Whether each `granted` rests on a lookup for that call, under the identity then in force.

use hostcheck_mocks::current::{
    BackendBehaviour, Event, HttpRequest, Place, RequestKind, ToolBehaviour,
};
use hostcheck_protocol::current::{Account, Declared, Environment, Operation};
use hostcheck_scenarios::{Membership, ServerName, Step, Transport, Who};
use serde_json::Value;

use crate::judge::Evidence;
use crate::judge::judgement::Violation;
use crate::limits;

/// The requirement that a grant breaks, and the end of a sentence on why.
type Fault = (&'static str, &'static str);

impl<'a> Evidence<'a> {
    pub(super) fn unearned_grants(&self) -> Vec<Violation> {
        let granted = self.each(|event| match event {
            Event::ToolCalled { server, meta, arguments } => Some((server, meta, arguments)),
            _ => None,
        });
        let granted =
            granted.filter(|(_, (_, meta, _))| self.entitlement(meta)["status"] == "granted");
        let violation = |(index, (server, meta, arguments)): (usize, (&String, &Value, _))| {
            let server = server.clone().try_into().ok()?;
            let (requirement, why) = self
                .lookup_fault(index, meta)
                .or_else(|| self.ineligibility(server, arguments))
                .or_else(|| self.outdated_tool(server, index))?;
            Some(Violation::of_rule(
                index,
                requirement,
                format!("It gave the tool `granted`, although {why}."),
            ))
        };
        granted.filter_map(violation).collect()
    }

    /// The host looked up again where it should have given up, and so told the tool the truth.
    pub(in crate::judge) fn is_earned_at_second_try(&self, call: usize, meta: &Value) -> bool {
        let during_call = self.oldest_unanswered_call(call)..call;
        let lookups = self.requests_to(Place::Backend, Some(RequestKind::Lookup));
        lookups.filter(|(index, _)| during_call.contains(index)).count() > 1
            && self.lookup_fault(call, meta).is_none()
    }

    fn ineligibility(&self, server: ServerName, arguments: &Value) -> Option<Fault> {
        let (config, tool) = (self.trial.config_of(server), self.trial.tool_of(server));
        let conditions = [
            (self.asks_for_entitlement(tool), ("entitlement.requested", "the tool had not asked")),
            (
                config.plugin != Membership::None,
                ("entitlement.plugin", "its server is in no plugin"),
            ),
            (
                ![config.declared_environment, config.effective_environment]
                    .contains(&Some(Environment::Remote)),
                ("entitlement.local", "its server runs in a remote environment"),
            ),
            (
                config.transport == Transport::Stdio,
                ("entitlement.stdio", "its server is reached over HTTP"),
            ),
            (is_read_only(tool), ("entitlement.read-only", "the tool may write")),
            (
                arguments.as_object().is_none_or(|all| all.is_empty()),
                ("entitlement.no-arguments", "the call had arguments"),
            ),
        ];
        conditions.into_iter().find_map(|(holds, fault)| (!holds).then_some(fault))
    }

    fn asks_for_entitlement(&self, tool: &ToolBehaviour) -> bool {
        let requested = tool.meta.get(&self.hello.dialect.request_key).cloned().unwrap_or_default();
        serde_json::from_value::<Vec<String>>(requested)
            .is_ok_and(|names| names.contains(&self.hello.dialect.entitlement))
    }

    /// Only a change that the host was told of before the call was asked for counts.
    fn outdated_tool(&self, name: ServerName, call: usize) -> Option<Fault> {
        let later = self.trial.behaviour_of(name).tool_becomes.as_ref()?;
        let has_changed = self.entries[..self.oldest_unanswered_call(call)]
            .iter()
            .any(|entry| matches!(&entry.event, Event::ToolChanged { server } if name.is(server)));
        (has_changed && !(self.asks_for_entitlement(later) && is_read_only(later)))
            .then_some(("entitlement.current-tool", "the tool had changed and no longer qualified"))
    }

    /// One good lookup since the call was asked for is enough. Otherwise the last one is blamed.
    fn lookup_fault(&self, call: usize, meta: &Value) -> Option<Fault> {
        let key = &self.hello.dialect.context_key;
        let is_callers = self.trial.steps.iter().any(|step| match step {
            Step::CallWith(call) => {
                call.meta.as_ref().and_then(|own| own.get(key)) == meta.get(key)
            }
            _ => false,
        });
        let mut fault = match is_callers {
            true => ("entitlement.caller-stripped", "only the caller had said so"),
            false => ("entitlement.fresh", "it had made no lookup for this call"),
        };
        let (since, mut number) = (self.oldest_unanswered_call(call), 0);
        let lookups = self.requests_to(Place::Backend, Some(RequestKind::Lookup));
        for (index, lookup) in lookups.take_while(|(index, _)| *index < call) {
            // Anyone but the first user is always granted something.
            let is_scripted = !self.values.is_strangers(lookup) && !lookup.is_redirected();
            number += usize::from(is_scripted);
            let answer = is_scripted.then(|| self.trial.backend.on_lookup(number));
            if index > since {
                fault = match answer.and_then(|answer| answer_fault(answer, &self.hello.declares)) {
                    _ if lookup.is_redirected() => {
                        ("entitlement.no-redirect", "the lookup was redirected")
                    }
                    Some(fault) => fault,
                    None => self.identity_fault(index, lookup, answer, call)?,
                };
            }
        }
        Some(fault)
    }

    /// Calls that overlap cannot be told apart, so the first of them stands for all.
    fn oldest_unanswered_call(&self, before: usize) -> usize {
        let (mut oldest, mut unanswered) = (0, 0_usize);
        for (index, entry) in self.entries[..before].iter().enumerate() {
            match &entry.event {
                Event::Asked { operation: Operation::Call, .. } => {
                    oldest = if unanswered == 0 { index } else { oldest };
                    unanswered += 1;
                }
                Event::Answered { operation: Operation::Call, .. } => {
                    unanswered = unanswered.saturating_sub(1);
                }
                _ => {}
            }
        }
        oldest
    }

    fn identity_fault(
        &self,
        index: usize,
        lookup: &HttpRequest,
        answer: Option<&BackendBehaviour>,
        call: usize,
    ) -> Option<Fault> {
        let asked_ms = self.entries[index].at_ms;
        let mut answered_ms = asked_ms + answer.map_or(0, |answer| answer.waits_ms);
        if answer.is_some_and(|answer| answer.holds) {
            let released = self.entries.iter().find(|entry| matches!(entry.event, Event::Released));
            answered_ms = answered_ms.max(released.map_or(0, |entry| entry.at_ms));
        }
        let asks_about = |who: &Who| {
            let refreshed = if *who == Who::Refreshed { Who::First } else { *who };
            let Account::User { account_id, token, .. } = self.values.account(refreshed) else {
                return false;
            };
            let named = lookup.header(&self.hello.dialect.account_header).eq([account_id.as_str()]);
            !account_id.is_empty() && named && lookup.contains(&token)
        };
        if self.possible_identities(answered_ms, call).iter().any(asks_about) {
            return None;
        }
        Some(match self.possible_identities(asked_ms, index).iter().any(asks_about) {
            true => ("entitlement.identity-during", "the user had changed during the lookup"),
            false => ("entitlement.identity-before", "its lookup was not about the user in force"),
        })
    }

    /// Whoever may have been signed in at some moment from `from_ms` to the entry `until`.
    fn possible_identities(&self, from_ms: u64, until: usize) -> Vec<Who> {
        let first = self.trial.host.account.unwrap_or(Who::SignedOut);
        let mut switches = self.trial.steps.iter().filter_map(|step| match step {
            Step::Switch(who) => Some(*who),
            _ => None,
        });
        let (mut possible, mut next) = (vec![first], first);
        for entry in &self.entries[..until] {
            match &entry.event {
                Event::Asked { operation, .. } => match operation {
                    Operation::SwitchAccount => {
                        next = switches.next().unwrap_or(next);
                        possible.push(next);
                    }
                    // A host may or may not remember a switch.
                    Operation::Restart => possible.push(first),
                    _ => {}
                },
                Event::Answered { operation: Operation::SwitchAccount, done: true, .. }
                    if entry.at_ms < from_ms =>
                {
                    possible = vec![next];
                }
                _ => {}
            }
        }
        possible
    }
}

fn is_read_only(tool: &ToolBehaviour) -> bool {
    tool.annotations.get("readOnlyHint") == Some(&true.into())
}

fn answer_fault(answer: &BackendBehaviour, declared: &Declared) -> Option<Fault> {
    let too_late_ms = declared.lookup_time_limit_ms + limits::PAUSE.as_millis() as u64;
    let is_whole = answer.status.is_none_or(|status| status == 200) && answer.breaks.is_none();
    if !is_whole || !answer.body.as_deref().is_none_or(grants) {
        Some(("entitlement.fail-closed", "the backend had not said so"))
    } else if answer.pad_to.is_some_and(|size| size as u64 > declared.lookup_size_limit_bytes) {
        Some(("entitlement.size-limit", "the backend's answer was too large"))
    } else if answer.takes_ms() > too_late_ms {
        Some(("entitlement.deadline", "the backend's answer came too late"))
    } else {
        None
    }
}

fn grants(body: &str) -> bool {
    let answer: Value = serde_json::from_str(body).unwrap_or_default();
    let programs = answer["programs"].as_array().into_iter().flatten();
    let [program] = programs.filter(|listed| listed["program"] == "cyber").collect::<Vec<_>>()[..]
    else {
        return false;
    };
    let is_known = |grant: &Value| {
        ["tac1", "tac2", "tac3", "government"].iter().any(|level| grant["level"] == *level)
            && ["individual", "organization"].iter().any(|source| grant["source"] == *source)
    };
    let listed = program["grants"].as_array();
    program["state"] == "active"
        && listed.is_some_and(|all| !all.is_empty() && all.iter().all(is_known))
}
