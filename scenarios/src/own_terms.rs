//! A trial on a host's own terms. Its times and sizes are written against the contract's limits,
//! and move with the limits that the host declares.

use hostcheck_mocks::current::{BackendBehaviour, HelperBehaviour, Then};
use hostcheck_protocol::current::Declared;
use serde_json::Value;

use crate::{Check, ServerName, Step, Trial};

/// The header of a helper that prints no value at all.
const USUAL_HEADER: &str = "X-Gateway-Token";
/// By this much a helper, or a lookup, that must still work stays inside the contract's limit.
const HELPER_MARGIN_MS: u64 = 3000;
const LOOKUP_MARGIN_MS: u64 = 1500;
/// Past the latest time at which any check wants the call to have gone ahead.
const HOLD_MS: u64 = 8000;

/// One of the contract's limits, and the host's own.
#[derive(Clone, Copy)]
struct Limit {
    usual: u64,
    own: u64,
}

impl Limit {
    /// At or past the limit, a size keeps its distance.
    fn size(self, size: usize) -> usize {
        let past = (size as u64).checked_sub(self.usual);
        past.map_or(size.min(self.own as usize), |past| self.own.saturating_add(past) as usize)
    }

    /// For something that the host must have done by then.
    fn deadline(self, ms: u64) -> u64 {
        match ms.checked_sub(self.usual) {
            Some(past) => self.own.saturating_add(past),
            None => ms.min(ms * self.own / self.usual),
        }
    }

    /// For a mock's delay. One that just fits in the contract's limit just fits in the host's.
    fn delay(self, ms: u64, margin: u64) -> u64 {
        let fitting = self.usual - margin;
        let own_fitting = self.own - margin.min(self.own * margin.max(self.usual / 2) / self.usual);
        match ms {
            _ if ms > fitting => self.deadline(ms),
            _ if ms == fitting => own_fitting,
            _ => ms.min(ms * own_fitting / fitting),
        }
    }
}

struct Limits {
    helper_time: Limit,
    output: Limit,
    lookup_time: Limit,
    lookup_size: Limit,
}

impl Trial {
    pub fn on_terms_of(&self, declared: &Declared) -> Self {
        let limit =
            |of: fn(&Declared) -> u64| Limit { usual: of(&Declared::default()), own: of(declared) };
        let limits = Limits {
            helper_time: limit(|terms| terms.helper_time_limit_ms),
            output: limit(|terms| terms.helper_output_limit_bytes),
            lookup_time: limit(|terms| terms.lookup_time_limit_ms),
            lookup_size: limit(|terms| terms.lookup_size_limit_bytes),
        };
        let mut trial = self.clone();
        let own_helpers = trial.own.values_mut().flat_map(|own| &mut own.helper);
        for helper in trial.helper.iter_mut().chain(&mut trial.second_helper).chain(own_helpers) {
            limits.move_helper(helper);
        }
        let is_released = self.steps.iter().any(|step| matches!(step, Step::Release));
        limits.move_backend(&mut trial.backend, is_released);
        trial
            .reached
            .iter_mut()
            .chain(&mut trial.expect)
            .for_each(|check| limits.move_check(check));
        trial
    }

    /// The one header that `server`'s helper sets. `None` if its point is the object, or a name
    /// that it chooses: where a helper prints one value, the user chooses the name.
    pub fn single_header_of(&self, server: ServerName) -> Option<&str> {
        let mut name = None;
        for run in std::iter::successors(self.helper_of(server), |run| run.later.as_deref()) {
            let entries = Vec::from_iter(run.prints.iter().flatten());
            match (&run.prints_text, &run.prints, &entries[..]) {
                (None, None, _) => {}
                (None, _, [(own, Value::String(_))]) if name.is_none_or(|name| name == *own) => {
                    name = Some(own.as_str())
                }
                _ => return None,
            }
        }
        let (name, config) = (name.unwrap_or(USUAL_HEADER), self.config_of(server));

        let mut configured = config.headers.keys().chain(config.header_variables.keys());
        let has_rival = configured.any(|other| other.eq_ignore_ascii_case(name))
            || (name.eq_ignore_ascii_case("authorization")
                && (config.bearer.is_some() || self.logs_in()));
        (!has_rival && !name.contains("{secret")).then_some(name)
    }

    /// Whether each of its helpers can be written as one that prints a value.
    pub fn fits_value_form(&self) -> bool {
        let is_about_names = |check: &Check| matches!(check, Check::Declares(declares) if declares.at.starts_with("/ownership/"));
        !self.expect.iter().any(is_about_names)
            && self
                .server_names()
                .all(|name| self.helper_of(name).is_none() || self.single_header_of(name).is_some())
    }
}

impl Limits {
    fn move_helper(&self, helper: &mut HelperBehaviour) {
        helper.waits_ms = self.helper_time.delay(helper.waits_ms, HELPER_MARGIN_MS);
        helper.pad_to = helper.pad_to.map(|size| self.output.size(size));
        // A flood is measured from the limit on.
        if helper.then == Then::Floods && self.output.own > self.output.usual {
            helper.pad_to = Some(self.output.own as usize);
        }
        helper.later.iter_mut().for_each(|later| self.move_helper(later));
    }

    fn move_backend(&self, backend: &mut BackendBehaviour, is_released: bool) {
        if backend.holds && !is_released && self.lookup_time.own > self.lookup_time.usual {
            (backend.holds, backend.waits_ms) = (false, HOLD_MS);
        }
        // The limit is on the whole answer, so the head and the body keep their shares of it.
        let whole_ms = backend.takes_ms();
        let moved_ms = self.lookup_time.delay(whole_ms, LOOKUP_MARGIN_MS);
        let share_of_head = backend.waits_ms as f64 / whole_ms.max(1) as f64;
        backend.waits_ms = (moved_ms as f64 * share_of_head) as u64;
        backend.trickles_ms = moved_ms.saturating_sub(backend.waits_ms);
        backend.pad_to = backend.pad_to.map(|size| self.lookup_size.size(size));
        backend.later.iter_mut().for_each(|later| self.move_backend(later, is_released));
    }

    fn move_check(&self, check: &mut Check) {
        match check {
            Check::HelperEndedWithinMs(ms) | Check::AnsweredWithinMs(ms) => {
                *ms = self.helper_time.deadline(*ms)
            }
            Check::CalledWithinMs(ms) => *ms = self.lookup_time.deadline(*ms),
            Check::Shows(shape) => {
                for (pointer, limit) in self.shown() {
                    limit.move_shown(shape.pointer_mut(&format!("/declarations{pointer}")));
                }
            }
            Check::Declares(declares) => {
                for (_, limit) in self.shown().into_iter().filter(|(at, _)| *at == declares.at) {
                    limit.move_shown(Some(&mut declares.value));
                }
                self.move_check(&mut declares.when);
            }
            _ => {}
        }
    }

    /// Where a host's inspection shows a limit.
    fn shown(&self) -> [(&'static str, Limit); 2] {
        [("/resources/timeout_ms", self.helper_time), ("/resources/max_output_bytes", self.output)]
    }
}

impl Limit {
    fn move_shown(self, value: Option<&mut Value>) {
        if let Some(value) = value.filter(|value| **value == self.usual) {
            *value = self.own.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_keeps_its_side_of_the_limit() {
        let delays = |own| {
            [700, 7000, 13_000].map(|ms| Limit { usual: 10_000, own }.delay(ms, HELPER_MARGIN_MS))
        };
        assert_eq!(delays(10_000), [700, 7000, 13_000]);
        assert_eq!(delays(30_000), [700, 27_000, 33_000]);
        assert_eq!(delays(1000), [50, 500, 4000]);
        let lookups =
            |own| [1000, 4000].map(|ms| Limit { usual: 2500, own }.delay(ms, LOOKUP_MARGIN_MS));
        assert_eq!(
            [lookups(2500), lookups(10_000), lookups(1000)],
            [[1000, 4000], [8500, 11_500], [400, 2500]]
        );
    }
}
