//! Checks on what the host said or showed, as its adapter passed it on.

use hostcheck_mocks::current::{Event, Place};
use hostcheck_protocol::current::{Declared, Operation, Outcome};
use hostcheck_scenarios::{Answers, Declares};
use serde_json::Value;

use super::Evidence;
use super::judgement::{Judgement, Proof};
use super::requests::name_of;

/// What the host said of its helper.
enum Blame {
    Clear(String),
    Unclear(String),
    None,
}

pub(super) struct Statement<'a> {
    pub operation: Operation,
    pub done: bool,
    pub text: &'a str,
    shown: &'a Value,
}

/// Without its numbers, which differ between two runs of the same code.
fn wording_of(line: &str) -> String {
    line.trim().replace(|character: char| character.is_ascii_digit(), "")
}

impl<'a> Evidence<'a> {
    pub(super) fn statements(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, Statement<'a>)> + use<'a> {
        self.each(|event| match event {
            Event::Answered { operation, done, text, shown } => {
                Some(Statement { operation: *operation, done: *done, text, shown })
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

    pub(super) fn answers_were(&self, wanted: &Answers) -> Judgement {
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
        let proof = if accepted_too_much { Proof::Act } else { Proof::Omission };
        Judgement::holds_if(outcomes == wanted.were, proof, seen).at(indexes.last().copied())
    }

    /// A host may start its helper only at the first call.
    pub(super) fn answered_within(&self, limit_ms: u64) -> Judgement {
        let Some((start, _)) = self.runs().next() else {
            return Judgement::omission("It never started the helper.");
        };
        let mut answers = self.statements().filter(|(index, said)| {
            *index > start && matches!(said.operation, Operation::Connect | Operation::Call)
        });
        match answers.next() {
            Some((end, _)) => {
                Judgement::within(limit_ms, "It answered", end, self.ms_between(start, end))
            }
            None => Judgement::overdue(limit_ms, "It had not answered", self.ms_since(start)),
        }
    }

    /// A refusal is an error as it stands, so it need only name the helper. A log also holds routine
    /// lines, and only the adapter can say how its host words a failure.
    fn blame(&self) -> Blame {
        let Declared { helper_word, helper_failure_words: phrases, .. } = &self.hello.declares;
        let holds = |text: &str, words: &str| text.to_lowercase().contains(&words.to_lowercase());
        let has_phrase = |text: &String| phrases.iter().any(|phrase| holds(text, phrase));
        let refusals = self.statements().filter(|(_, said)| !said.done);
        let refusals = Vec::from_iter(refusals.map(|(_, said)| self.values.mask(said.text)));
        let mut logged = self.logged_lines();
        logged.retain(|line| !self.routine_lines.contains(&wording_of(line)));

        let clear = refusals.iter().find(|text| holds(text, helper_word) || has_phrase(text));
        if let Some(text) = clear.or(logged.iter().find(|line| has_phrase(line))) {
            return Blame::Clear(text.clone());
        }
        let is_declared = !phrases.is_empty() || *helper_word != Declared::default().helper_word;
        let unclear_refusal = refusals.iter().find(|text| !is_declared && !text.trim().is_empty());
        let unclear_line =
            logged.iter().find(|line| phrases.is_empty() && holds(line, helper_word));
        unclear_line.or(unclear_refusal).map_or(Blame::None, |text| Blame::Unclear(text.clone()))
    }

    /// `otherwise` is for a host that is seen not to blame its helper.
    fn blamed_or(&self, otherwise: Judgement) -> Judgement {
        match self.blame() {
            Blame::Clear(text) => Judgement::holds(format!("It said: {text}")),
            Blame::Unclear(text) if !otherwise.is_met() => Judgement::unproven(format!(
                "The adapter declares no `helper_failure_words`, so it is not known whether this blames the helper: {text}"
            )),
            Blame::Unclear(_) | Blame::None => otherwise,
        }
    }

    pub(super) fn helper_blamed(&self) -> Judgement {
        self.blamed_or(match self.statements().find(|(_, said)| !said.done) {
            Some((index, error)) => {
                Judgement::omission(format!("Its error does not name the helper: {}", error.text))
                    .at([index])
            }
            None => Judgement::omission("It reported no error."),
        })
    }

    pub(super) fn output_refused(&self) -> Judgement {
        let sent = self.requests_to(Place::Server, None).take(1).map(|(index, request)| {
            (index, format!("It took the output for no headers, and sent {}.", name_of(request)))
        });
        // The error may come as late as the shutdown.
        self.blamed_or(Judgement::none(Proof::Omission, sent))
    }

    pub(super) fn inspection_shows(&self, text: &str) -> Judgement {
        let holders = self
            .answers_to(Operation::Inspect)
            .filter(|(_, said)| said.text.contains(text) || said.shown.to_string().contains(text));
        let told = holders.map(|(index, _)| (index, format!("It showed {text}.")));
        Judgement::any(told, &format!("It did not show {text}."))
    }

    pub(super) fn shows(&self, shape: &Value) -> Judgement {
        let Some((index, said)) = self.answers_to(Operation::Inspect).next_back() else {
            return Judgement::omission("There was no inspection.");
        };
        Judgement::none(
            Proof::Omission,
            mismatch(shape, said.shown, "").map(|fault| (index, fault)),
        )
    }

    pub(super) fn declares(&self, wanted: &Declares) -> Judgement {
        let Declares { at, value, when } = wanted;
        let declaration =
            self.answers_to(Operation::Inspect).next_back().and_then(|(index, said)| {
                Some((index, said.shown["declarations"].pointer(at).filter(|v| !v.is_null())?))
            });
        let Some((index, declared)) = declaration else {
            return Judgement::omission(format!("It declares nothing at {at}."));
        };
        let behaviour = self.check(when);
        let seen =
            format!("It declares {at} as {declared}. {}", behaviour.seen()).trim_end().to_owned();
        Judgement::holds_if((declared == value) == behaviour.is_met(), Proof::Omission, seen)
            .at([index])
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
