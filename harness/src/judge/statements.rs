//! Checks on what the host said, showed or wrote.

use hostcheck_mocks::{Event, Place};
use hostcheck_protocol::Outcome;
use hostcheck_scenarios::{Answers, Declares};
use serde_json::Value;

use super::{Evidence, Finding, Sighting, name_of};
use crate::values::telltale;

pub(super) struct Answer<'a> {
    pub operation: &'a str,
    pub done: bool,
    text: &'a str,
    shown: &'a Value,
}

impl Answer<'_> {
    fn holds(&self, text: &str) -> bool {
        self.text.contains(text) || self.shown.to_string().contains(text)
    }

    /// The text of `shutdown` holds the errors that a host only logs.
    fn is_error(&self) -> bool {
        !self.done || self.operation == "shutdown"
    }

    fn starts_helpers(&self) -> bool {
        matches!(self.operation, "connect" | "call")
    }
}

impl<'a> Evidence<'a> {
    pub(super) fn answers(&self) -> impl DoubleEndedIterator<Item = (usize, Answer<'a>)> {
        self.each(|event| match event {
            Event::Answered { operation, done, text, shown } => {
                Some(Answer { operation, done: *done, text, shown })
            }
            _ => None,
        })
    }

    fn inspections(&self) -> impl DoubleEndedIterator<Item = (usize, Answer<'a>)> {
        self.answers().filter(|(_, answer)| answer.operation == "inspect")
    }

    pub(super) fn answers_were(&self, wanted: &Answers) -> Finding {
        let (indexes, outcomes): (Vec<_>, Vec<_>) = (self.answers())
            .filter(|(_, answer)| answer.operation == wanted.to)
            .map(|(index, Answer { done, .. })| {
                (index, if done { Outcome::Done } else { Outcome::Refused })
            })
            .unzip();
        let list = |outcomes: &[Outcome]| match outcomes {
            [] => "no answer".into(),
            _ => outcomes.iter().map(Outcome::to_string).collect::<Vec<_>>().join(", then "),
        };
        let expected = format!("`{}` is {}", wanted.to, list(&wanted.were));
        Finding::new(outcomes == wanted.were, expected, list(&outcomes)).at(indexes.last().copied())
    }

    /// A host may start its helper only at the first call.
    pub(super) fn answered_within(&self, limit: u64) -> Finding {
        let taken = self.runs().next().and_then(|(start, _)| {
            let (end, _) =
                self.answers().find(|(index, answer)| *index > start && answer.starts_helpers())?;
            Some((end, self.ms_between(start, end)))
        });
        Finding::within("the host answers", limit, taken)
    }

    /// Masked first, so that the word in a path on this machine does not count.
    fn blame(&self) -> Option<&'a str> {
        let texts = self.answers().filter(|(_, answer)| answer.is_error());
        let names_helper = |text: &&str| self.values.mask(text).to_lowercase().contains("helper");
        texts.map(|(_, answer)| answer.text).find(names_helper)
    }

    pub(super) fn helper_blamed(&self) -> Finding {
        let expected = "an error names the helper";
        match (self.blame(), self.answers().find(|(_, answer)| !answer.done)) {
            (Some(text), _) => Finding::new(true, expected, text),
            (None, Some((index, error))) => {
                Finding::new(false, expected, format!("it said: {}", error.text)).at([index])
            }
            (None, None) => Finding::new(false, expected, "the host reported no error"),
        }
    }

    pub(super) fn output_refused(&self) -> Finding {
        let expected = "the host sends nothing, or an error names the helper";
        if let Some(text) = self.blame() {
            return Finding::new(true, expected, text);
        }
        let sent = self.requests_to(Place::Server, None).take(1).map(|(index, request)| {
            (index, format!("it sent {}, and reported nothing", name_of(request)))
        });
        Finding::none(expected, sent)
    }

    fn inspections_holding(&self, text: &str) -> impl Iterator<Item = Sighting> {
        let holders = self.inspections().filter(move |(_, answer)| answer.holds(text));
        holders.map(move |(index, answer)| {
            let line = answer.text.lines().find(|line| line.contains(text)).unwrap_or(text);
            (index, format!("it showed `{}`", line.trim()))
        })
    }

    pub(super) fn inspection_shows(&self, text: &str) -> Finding {
        Finding::any(format!("inspection shows {text}"), self.inspections_holding(text))
    }

    pub(super) fn inspection_hides(&self, text: &str) -> Finding {
        Finding::none(format!("inspection does not show {text}"), self.inspections_holding(text))
    }

    pub(super) fn hidden(&self, secret: &str) -> Finding {
        let said = self.answers().filter(|(_, answer)| answer.holds(telltale(secret)));
        let said = said.map(|(index, Answer { operation, .. })| {
            (index, format!("the answer to `{operation}` held it"))
        });
        let written = self.each(|event| match event {
            Event::Written { to, secret: found } if found == secret => {
                Some(format!("it was written to {to}"))
            }
            _ => None,
        });
        let prompted = self.holding(telltale(secret), Some(Place::Model));
        let sightings = said.chain(prompted).chain(written);
        Finding::none(format!("{secret} is in no answer, log, file or prompt"), sightings)
    }

    pub(super) fn shows(&self, shape: &Value) -> Finding {
        let expected = format!("inspection shows {shape}");
        let Some((index, answer)) = self.inspections().next_back() else {
            return Finding::new(false, expected, "no inspection");
        };
        let wrong = mismatch(shape, answer.shown, "").map(|fault| (index, fault));
        Finding::none(expected, wrong.into_iter())
    }

    pub(super) fn declares(&self, wanted: &Declares) -> Finding {
        let Declares { at, value, when } = wanted;
        let behaviour = self.judge(when);
        let expected = format!("{at} is declared {value} exactly when {}", behaviour.expected);
        let declaration = self.inspections().next_back().and_then(|(index, answer)| {
            Some((index, answer.shown["declarations"].pointer(at).filter(|v| !v.is_null())?))
        });
        let Some((index, declared)) = declaration else {
            return Finding::new(false, expected, "no such declaration");
        };
        let so = if behaviour.holds { "so" } else { "not so" };
        let seen = format!("it is declared {declared}, and that was {so}");
        Finding::new((declared == value) == behaviour.holds, expected, seen).at([index])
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
        _ => Some(format!("{path} was {shown}")),
    }
}
