//! Checks on what a tool received, and on the lookup behind it.

use hostcheck_mocks::{Event, Place, RequestKind};
use hostcheck_scenarios::{ContextState, Count};
use serde_json::Value;

use super::{Evidence, Finding, seconds};

/// A second short of the host's 2.5 s, so that a mere timeout cannot pass for noticing a switch.
const IN_FLIGHT_LIMIT_MS: u64 = 1500;

impl<'a> Evidence<'a> {
    /// The `_meta` of each call.
    fn calls(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Value)> {
        self.each(
            |event| if let Event::ToolCalled { meta, .. } = event { Some(meta) } else { None },
        )
    }

    fn first_lookup(&self) -> Option<usize> {
        Some(self.requests_to(Place::Backend, Some(RequestKind::Lookup)).next()?.0)
    }

    fn entitlement(&self, meta: &'a Value) -> &'a Value {
        &meta[&self.dialect.context_key]["entitlements"][&self.dialect.entitlement]
    }

    /// A context that is none of the named states is given as it stands.
    fn state_of(&self, meta: &'a Value) -> Result<ContextState, &'a Value> {
        let Some(context) = meta.get(&self.dialect.context_key) else {
            return Ok(ContextState::Absent);
        };
        let entitlement = self.entitlement(meta);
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

    pub(super) fn tool_called(&self, count: usize) -> Finding {
        let count = Count { exactly: Some(count), ..Count::default() };
        Finding::counted(count, "calls of the tool", self.calls().map(|call| call.0).collect())
    }

    pub(super) fn contexts(&self, wanted: &[ContextState]) -> Finding {
        let states: Vec<_> =
            self.calls().map(|(index, meta)| (index, self.state_of(meta))).collect();
        let wrong: Vec<_> = (states.iter().zip(wanted))
            .filter(|((_, state), wanted)| !state.is_ok_and(|state| wanted.admits(state)))
            .map(|((index, _), _)| *index)
            .collect();
        let expected: Vec<_> = wanted.iter().map(ContextState::to_string).collect();
        let seen: Vec<_> = (states.iter())
            .map(|(_, state)| state.map_or_else(Value::to_string, |state| state.to_string()))
            .collect();
        Finding::new(
            wrong.is_empty() && states.len() == wanted.len(),
            format!("the tool receives {}", expected.join(", then ")),
            if seen.is_empty() { "it was not called".into() } else { seen.join(", then ") },
        )
        .at(wrong)
    }

    fn of_last_call(
        &self,
        expected: String,
        judge: impl FnOnce(&'a Value) -> (bool, String),
    ) -> Finding {
        let Some((index, meta)) = self.calls().next_back() else {
            return Finding::new(false, expected, "the tool was not called");
        };
        let (holds, seen) = judge(meta);
        Finding::new(holds, expected, seen).at([index])
    }

    pub(super) fn grants(&self, wanted: &[Value]) -> Finding {
        self.of_last_call(format!("the grants are {}", Value::from(wanted)), |meta| {
            let grants = &self.entitlement(meta)["grants"];
            let are_wanted = grants.as_array().is_some_and(|grants| {
                grants.len() == wanted.len() && wanted.iter().all(|grant| grants.contains(grant))
            });
            (are_wanted, grants.to_string())
        })
    }

    pub(super) fn last_meta(&self, text: &str, should_hold: bool) -> Finding {
        let verb = if should_hold { "holds" } else { "does not hold" };
        self.of_last_call(format!("the last call's `_meta` {verb} {text}"), |meta| {
            let mut fields = meta.as_object().into_iter().flatten();
            let holder = fields.find(|(key, value)| format!("{key:?}:{value}").contains(text));
            let seen =
                holder.map_or("it was not there".into(), |(key, _)| format!("`{key}` held it"));
            (holder.is_some() == should_hold, seen)
        })
    }

    pub(super) fn tool_never_saw(&self, text: &str) -> Finding {
        let sightings = self.each(|event| match event {
            Event::StdioMessage { message, .. } => {
                message.to_string().contains(text).then(|| format!("{} held it", message["method"]))
            }
            Event::StdioServerStarted { environment, .. } => {
                let (name, _) = environment.iter().find(|(_, value)| value.contains(text))?;
                Some(format!("the server found it in {name}"))
            }
            _ => None,
        });
        Finding::none(format!("the tool never sees {text}"), sightings)
    }

    pub(super) fn switched_in_flight(&self) -> Finding {
        let expected = format!(
            "the lookup arrives, the switch is confirmed and the answer goes out, within {}",
            seconds(IN_FLIGHT_LIMIT_MS)
        );
        let first = |wanted: fn(&Event) -> bool| self.entries.iter().position(|e| wanted(&e.event));
        let asked =
            first(|e| matches!(e, Event::Asked { operation } if operation == "switch_account"));
        let released = first(|event| matches!(event, Event::Released));
        let mut switches =
            self.answers().filter(|(_, answer)| answer.operation == "switch_account");
        let (holds, seen) = match (self.first_lookup(), asked.zip(released)) {
            (Some(lookup), Some((asked, released))) if lookup < asked => {
                let taken = self.ms_between(lookup, released);
                if switches.any(|(index, answer)| !answer.done || index > released) {
                    (false, "the switch was not confirmed".into())
                } else if self.calls().any(|(index, _)| index < asked) {
                    (false, "the tool was called before the switch".into())
                } else {
                    (taken <= IN_FLIGHT_LIMIT_MS, format!("it took {}", seconds(taken)))
                }
            }
            _ => (false, "no lookup came before the switch".into()),
        };
        Finding::new(holds, expected, seen)
    }

    pub(super) fn called_within(&self, limit: u64) -> Finding {
        let taken = self.first_lookup().zip(self.calls().next());
        let taken = taken.map(|(lookup, (call, _))| (call, self.ms_between(lookup, call)));
        Finding::within("after the lookup, the tool is called", limit, taken)
    }
}
