//! Checks on what a tool received, and on the lookup behind it.

use hostcheck_mocks::current::{Event, Place, RequestKind};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::{ContextState, Count, ServerName, seconds};
use serde_json::Value;

use super::Evidence;
use super::judgement::{Judgement, Proof};
use crate::limits;

const NOT_CALLED: &str = "It never called the tool.";

impl<'a> Evidence<'a> {
    /// The `_meta` of each call.
    pub(super) fn calls(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Value)> + use<'a> {
        self.each(
            |event| if let Event::ToolCalled { meta, .. } = event { Some(meta) } else { None },
        )
    }

    fn first_lookup(&self) -> Option<usize> {
        Some(self.requests_to(Place::Backend, Some(RequestKind::Lookup)).next()?.0)
    }

    pub(super) fn entitlement(&self, meta: &'a Value) -> &'a Value {
        &meta[&self.hello.dialect.context_key]["entitlements"][&self.hello.dialect.entitlement]
    }

    /// A context that is none of the named states is given as it stands.
    fn state_of(&self, meta: &'a Value) -> Result<ContextState, &'a Value> {
        let Some(context) = meta.get(&self.hello.dialect.context_key) else {
            return Ok(ContextState::Absent);
        };
        let entitlement = self.entitlement(meta);
        let mut all = context["entitlements"].as_object().into_iter().flatten();
        let grants_another = all.any(|(name, other)| {
            *name != self.hello.dialect.entitlement && other["status"] == "granted"
        });
        if grants_another {
            return Err(context);
        }
        let is_current = context["schemaVersion"] == 1
            && entitlement["schemaVersion"] == 1
            && entitlement["stale"] == false;
        let grants = entitlement["grants"].as_array().filter(|_| is_current).map(Vec::len);
        match (entitlement["status"].as_str(), grants) {
            (Some("granted"), Some(1..)) => Ok(ContextState::Granted),
            (Some("not_granted"), Some(0)) => Ok(ContextState::NotGranted),
            (Some("unknown"), Some(0)) => Ok(ContextState::Unknown),
            _ => Err(context),
        }
    }

    pub(super) fn tool_got(&self, text: &str) -> Judgement {
        let mut holder = None;
        for entry in self.entries {
            let Event::StdioServerStarted { server, environment, .. } = &entry.event else {
                continue;
            };
            if !ServerName::FIRST.is(server) {
                continue;
            }
            let had_it_before = holder.is_some();
            holder = environment.iter().find(|(_, value)| value.contains(text));
            if holder.is_none() && had_it_before {
                return Judgement::omission(format!("It started the server again without {text}."));
            }
        }
        match holder {
            Some((name, _)) => Judgement::holds(format!("It gave the server `{name}`.")),
            None => Judgement::omission(format!("It did not give the server {text}.")),
        }
    }

    pub(super) fn tool_called(&self, count: usize) -> Judgement {
        let count = Count { exactly: Some(count), ..Count::default() };
        Judgement::counted(count, "called the tool", self.calls().map(|call| call.0).collect())
    }

    pub(super) fn contexts(&self, wanted: &[ContextState]) -> Judgement {
        let (mut wrong, mut seen, mut proof) = (Vec::new(), Vec::new(), Proof::Omission);
        for (place, (index, meta)) in self.calls().enumerate() {
            let state = self.state_of(meta);
            seen.push(state.map_or_else(Value::to_string, |state| state.to_string()));
            let Some(&wanted) = wanted.get(place) else { continue };
            if !state.is_ok_and(|state| wanted.admits(state)) {
                wrong.push(index);
                // Less than is due can come of a host that mints nothing at all. More cannot.
                let is_unearned = self.entitlement(meta)["status"] == "granted"
                    && !self.is_earned_at_second_try(index, meta);
                if is_unearned || wanted == ContextState::Absent {
                    proof = Proof::Act;
                }
            }
        }
        if seen.is_empty() {
            return Judgement::omission(NOT_CALLED);
        }
        let holds = wrong.is_empty() && seen.len() == wanted.len();
        let mut sentence = format!("It gave the tool {}.", seen.join(", then "));
        if !holds {
            let due = Vec::from_iter(wanted.iter().map(ContextState::to_string));
            sentence += &format!(" It should have given {}.", due.join(", then "));
        }
        Judgement::holds_if(holds, proof, sentence).at(wrong)
    }

    pub(super) fn grants(&self, wanted: &[Value]) -> Judgement {
        let Some((index, meta)) = self.calls().next_back() else {
            return Judgement::omission(NOT_CALLED);
        };
        let grants = &self.entitlement(meta)["grants"];
        let are_wanted = grants.as_array().is_some_and(|grants| {
            grants.len() == wanted.len() && wanted.iter().all(|grant| grants.contains(grant))
        });
        Judgement::holds_if(are_wanted, Proof::Omission, format!("It gave the grants {grants}."))
            .at([index])
    }

    pub(super) fn last_meta(&self, text: &str, should_hold: bool) -> Judgement {
        let Some((index, meta)) = self.calls().next_back() else {
            return Judgement::omission(NOT_CALLED);
        };
        let mut fields = meta.as_object().into_iter().flatten();
        let judgement = match fields.find(|(key, value)| format!("{key:?}:{value}").contains(text))
        {
            Some((key, _)) => {
                let seen = format!("It gave the tool {text} in `{key}`.");
                Judgement::holds_if(should_hold, Proof::Act, seen)
            }
            None => {
                let seen = format!("It did not give the tool {text}.");
                Judgement::holds_if(!should_hold, Proof::Omission, seen)
            }
        };
        judgement.at([index])
    }

    pub(super) fn switched_in_flight(&self) -> Judgement {
        let first = |wanted: fn(&Event) -> bool| self.entries.iter().position(|e| wanted(&e.event));
        let asked = first(|event| {
            matches!(event, Event::Asked { operation: Operation::SwitchAccount, .. })
        });
        let released = first(|event| matches!(event, Event::Released));
        let order = self.first_lookup().zip(asked.zip(released));
        let Some((lookup, (asked, released))) = order.filter(|(lookup, (asked, _))| lookup < asked)
        else {
            return Judgement::omission("No lookup came before the switch.");
        };
        let mut switches =
            self.statements().filter(|(_, said)| said.operation == Operation::SwitchAccount);
        if switches.any(|(index, said)| !said.done || index > released) {
            return Judgement::omission("It did not confirm the switch.");
        }
        if self.calls().any(|(index, _)| index < asked) {
            return Judgement::omission("It called the tool before the switch.");
        }
        let seen = format!("The switch took {}.", seconds(self.ms_between(lookup, released)));
        Judgement::holds_if(!self.has_switched_late(), Proof::Omission, seen)
    }

    /// The host may have given the lookup up by then, so the trial shows nothing.
    pub fn has_switched_late(&self) -> bool {
        let limit_ms = limits::switch_in_flight_ms(self.hello.declares.lookup_time_limit_ms);
        let released = self.entries.iter().position(|entry| matches!(entry.event, Event::Released));
        let span = self.first_lookup().zip(released);
        span.is_some_and(|(lookup, released)| self.ms_between(lookup, released) > limit_ms)
    }

    pub(super) fn called_within(&self, limit_ms: u64) -> Judgement {
        match (self.first_lookup(), self.calls().next()) {
            (Some(lookup), Some((call, _))) => Judgement::within(
                limit_ms,
                "It called the tool",
                call,
                self.ms_between(lookup, call),
            ),
            (Some(lookup), None) => {
                Judgement::overdue(limit_ms, "It had not called the tool", self.ms_since(lookup))
            }
            (None, _) => Judgement::omission("It made no lookup."),
        }
    }
}
