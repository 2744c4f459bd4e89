//! Checks on what the host said or showed, as its adapter passed it on.

use hostcheck_mocks::current::{Event, Place};
use hostcheck_protocol::current::{Operation, Outcome};
use hostcheck_scenarios::current::{Answers, Declares};
use serde_json::Value;

use super::Evidence;
use super::finding::{Finding, Proof};
use super::requests::name_of;

/// The starts of words with which a log line says that something went wrong.
const FAILURE_WORDS: &str = "fail error exception invalid refus reject malformed bad unexpected \
    unusable cannot unable not must expected timed exited killed ignor";
/// Beside one of those, these say that nothing did.
const DENIALS: &str = "no 0 zero without none null nil false";

pub(super) struct Statement<'a> {
    pub operation: Operation,
    pub done: bool,
    text: &'a str,
    shown: &'a Value,
}

/// Without its numbers, which differ between two runs of the same code.
fn wording_of(line: &str) -> String {
    line.trim().replace(|character: char| character.is_ascii_digit(), "")
}

fn states_a_failure(line: &str) -> bool {
    let line = line.to_lowercase();
    let words: Vec<_> =
        line.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let denies = |at: Option<usize>| {
        at.and_then(|at| words.get(at))
            .is_some_and(|word| DENIALS.split(' ').any(|one| one == *word))
    };
    (0..words.len()).any(|at| {
        let mut starts = FAILURE_WORDS.split(' ');
        // "not" is a word by itself, and no start of "note".
        starts.any(|start| words[at] == start || (start.len() > 3 && words[at].starts_with(start)))
            && !denies(at.checked_sub(1))
            && !(denies(Some(at + 1)) && at + 2 == words.len())
    })
}

impl<'a> Evidence<'a> {
    pub(super) fn statements(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, Statement<'a>)> + use<'a> {
        self.each(|event| match event {
            Event::Answered { operation, done, text, shown } => {
                Some(Statement { operation: operation.parse().ok()?, done: *done, text, shown })
            }
            _ => None,
        })
    }

    fn answers_to(
        &self,
        operation: Operation,
    ) -> impl DoubleEndedIterator<Item = (usize, Statement<'a>)> {
        self.statements().filter(move |(_, said)| said.operation == operation)
    }

    /// The text of `shutdown` is the host's log. Masked, so that a path's words do not count.
    fn logged_lines(&self) -> Vec<String> {
        let lines = self.answers_to(Operation::Shutdown).flat_map(|(_, said)| said.text.lines());
        lines.map(|line| self.values.mask(line)).collect()
    }

    pub(super) fn wording_of_log(&self) -> Vec<String> {
        self.logged_lines().iter().map(|line| wording_of(line)).collect()
    }

    pub(super) fn answers_were(&self, wanted: &Answers) -> Finding {
        let outcome = |done| if done { Outcome::Done } else { Outcome::Refused };
        let (indexes, outcomes): (Vec<_>, Vec<_>) =
            self.answers_to(wanted.to).map(|(index, said)| (index, outcome(said.done))).unzip();
        let mut pairs = outcomes.iter().zip(&wanted.were);
        let accepted_too_much = pairs.any(|pair| pair == (&Outcome::Done, &Outcome::Refused));
        let listed: Vec<_> = outcomes.iter().map(Outcome::to_string).collect();
        let seen = match &listed[..] {
            [] => format!("`{}` got no answer.", wanted.to),
            _ => format!("`{}` was {}.", wanted.to, listed.join(", then ")),
        };
        let proof = if accepted_too_much { Proof::Act } else { Proof::Lack };
        Finding::holds_if(outcomes == wanted.were, proof, seen).at(indexes.last().copied())
    }

    /// A host may start its helper only at the first call.
    pub(super) fn answered_within(&self, limit_ms: u64) -> Finding {
        let Some((start, _)) = self.runs().next() else {
            return Finding::lack("It never started the helper.");
        };
        let mut answers = self.statements().filter(|(index, said)| {
            *index > start && matches!(said.operation, Operation::Connect | Operation::Call)
        });
        match answers.next() {
            Some((end, _)) => {
                Finding::within(limit_ms, "It answered", end, self.ms_between(start, end))
            }
            None => Finding::overdue(limit_ms, "It had not answered", self.ms_since(start)),
        }
    }

    /// A refusal is an error as it stands. A log also holds routine lines, so one counts only if it
    /// says that something failed, and is not there when nothing does.
    fn blame(&self) -> Option<String> {
        let refusals = self.statements().filter(|(_, said)| !said.done);
        let refusals = refusals.map(|(_, said)| self.values.mask(said.text));
        let logged = self.logged_lines().into_iter().filter(|line| {
            states_a_failure(line) && !self.routine_lines.contains(&wording_of(line))
        });
        let word = self.hello.declares.helper_word.to_lowercase();
        refusals.chain(logged).find(|text| text.to_lowercase().contains(&word))
    }

    pub(super) fn helper_blamed(&self) -> Finding {
        match (self.blame(), self.statements().find(|(_, said)| !said.done)) {
            (Some(text), _) => Finding::holds(format!("It said: {text}")),
            (None, Some((index, error))) => {
                Finding::lack(format!("Its error does not name the helper: {}", error.text))
                    .at([index])
            }
            (None, None) => Finding::lack("It reported no error."),
        }
    }

    pub(super) fn output_refused(&self) -> Finding {
        if let Some(text) = self.blame() {
            return Finding::holds(format!("It said: {text}"));
        }
        let sent = self.requests_to(Place::Server, None).take(1).map(|(index, request)| {
            let seen = format!("It took the output for no headers, and sent {}.", name_of(request));
            (index, seen)
        });
        // The error may come as late as the shutdown.
        Finding::none(Proof::Lack, sent)
    }

    pub(super) fn inspection_shows(&self, text: &str) -> Finding {
        let holders = self
            .answers_to(Operation::Inspect)
            .filter(|(_, said)| said.text.contains(text) || said.shown.to_string().contains(text));
        let told = holders.map(|(index, _)| (index, format!("It showed {text}.")));
        Finding::any(told, &format!("It did not show {text}."))
    }

    pub(super) fn shows(&self, shape: &Value) -> Finding {
        let Some((index, said)) = self.answers_to(Operation::Inspect).next_back() else {
            return Finding::lack("There was no inspection.");
        };
        Finding::none(Proof::Lack, mismatch(shape, said.shown, "").map(|fault| (index, fault)))
    }

    pub(super) fn declares(&self, wanted: &Declares) -> Finding {
        let Declares { at, value, when } = wanted;
        let declaration =
            self.answers_to(Operation::Inspect).next_back().and_then(|(index, said)| {
                Some((index, said.shown["declarations"].pointer(at).filter(|v| !v.is_null())?))
            });
        let Some((index, declared)) = declaration else {
            return Finding::lack(format!("It declares nothing at {at}."));
        };
        let behaviour = self.judge(when);
        let seen =
            format!("It declares {at} as {declared}. {}", behaviour.seen).trim_end().to_owned();
        Finding::holds_if((declared == value) == behaviour.is_met(), Proof::Lack, seen).at([index])
    }
}

/// The first place where `shown` departs from `shape`.
fn mismatch(shape: &Value, shown: &Value, path: &str) -> Option<String> {
    match (shape, shown) {
        (Value::Object(fields), Value::Object(_)) => fields
            .iter()
            .find_map(|(key, part)| mismatch(part, &shown[key], &format!("{path}/{key}"))),
        (Value::Array(parts), Value::Array(items)) if parts.len() == items.len() => (0..parts
            .len())
            .find_map(|index| mismatch(&parts[index], &items[index], &format!("{path}/{index}"))),
        _ if shape == shown || (shape == "*" && !shown.is_null()) => None,
        _ => Some(format!("It showed {shown} for {path}.")),
    }
}
