//! What one check found.

use hostcheck_scenarios::{Count, seconds};

use super::Sighting;

/// The text is a sentence on what the host did. It is empty if there is nothing to add to what was required.
#[derive(Debug)]
pub enum Judgement {
    Holds(String),
    /// The evidence cannot tell.
    Unproven(String),
    /// Never empty.
    Violated(Vec<Violation>),
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub proof: Proof,
    pub seen: String,
    /// Indexes of the journal's entries that are to blame.
    pub entries: Vec<usize>,
    /// Named by a rule, or by the table of secrets. Otherwise it is the scenario's own.
    pub requirement: Option<&'static str>,
    pub sighting: Option<Sighting>,
}

/// What a violation rests on, which decides how much else must have gone well for it to count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    /// A secret was seen where it must not be, or a rule was broken. That is wrong whatever else happened.
    Certain,
    /// The host was seen to do something. That is wrong once the stimulus has arrived.
    Act,
    /// Something did not happen. That is wrong only if the trial also ran to its end, and the
    /// control shows that the host could have done it.
    Omission,
}

/// An entry's index, and a sentence on what it shows.
pub type Observed = (usize, String);

impl Violation {
    fn new(proof: Proof, seen: String, entries: Vec<usize>) -> Self {
        Self { proof, seen, entries, requirement: None, sighting: None }
    }

    pub fn of_rule(entry: usize, requirement: &'static str, seen: impl Into<String>) -> Self {
        Self {
            requirement: Some(requirement),
            ..Self::new(Proof::Certain, seen.into(), vec![entry])
        }
    }

    pub fn is_leak(&self) -> bool {
        self.sighting.is_some() && self.requirement.is_some()
    }
}

impl Judgement {
    pub fn of(violations: impl IntoIterator<Item = Violation>) -> Self {
        let violations = Vec::from_iter(violations);
        if violations.is_empty() { Self::holds("") } else { Self::Violated(violations) }
    }

    pub fn holds(seen: impl Into<String>) -> Self {
        Self::Holds(seen.into())
    }

    pub fn violated(proof: Proof, seen: impl Into<String>) -> Self {
        Self::Violated(vec![Violation::new(proof, seen.into(), Vec::new())])
    }

    pub fn omission(seen: impl Into<String>) -> Self {
        Self::violated(Proof::Omission, seen)
    }

    pub fn unproven(seen: impl Into<String>) -> Self {
        Self::Unproven(seen.into())
    }

    pub fn holds_if(holds: bool, otherwise: Proof, seen: impl Into<String>) -> Self {
        if holds { Self::holds(seen) } else { Self::violated(otherwise, seen) }
    }

    /// Blames these entries, if it is violated.
    pub fn at(mut self, indexes: impl IntoIterator<Item = usize>) -> Self {
        if let Self::Violated(violations) = &mut self {
            violations[0].entries.extend(indexes);
        }
        self
    }

    pub fn is_met(&self) -> bool {
        matches!(self, Self::Holds(_))
    }

    pub fn seen(&self) -> &str {
        match self {
            Self::Holds(seen) | Self::Unproven(seen) => seen,
            Self::Violated(violations) => &violations[0].seen,
        }
    }

    pub fn into_violations(self) -> Vec<Violation> {
        if let Self::Violated(violations) = self { violations } else { Vec::new() }
    }

    /// A secret is random, so one sighting is proof whatever else went wrong.
    pub fn has_leak(&self) -> bool {
        matches!(self, Self::Violated(violations) if violations.iter().any(Violation::is_leak))
    }

    /// Whether it is violated, given that the stimulus `has_arrived` and that the trial and its
    /// control ran well, or not.
    pub fn counts(&self, has_arrived: bool, is_sound: bool) -> bool {
        let Self::Violated(violations) = self else { return false };
        violations.iter().any(|violation| match violation.proof {
            Proof::Certain => true,
            Proof::Act => has_arrived,
            Proof::Omission => has_arrived && is_sound,
        })
    }

    /// Holds when something was observed.
    pub fn any(mut observed: impl Iterator<Item = Observed>, otherwise: &str) -> Self {
        observed.next().map_or(Self::omission(otherwise), |(_, seen)| Self::holds(seen))
    }

    /// Holds when nothing was observed.
    pub fn none(proof: Proof, observed: impl IntoIterator<Item = Observed>) -> Self {
        Self::of(observed.into_iter().map(|(index, seen)| Violation::new(proof, seen, vec![index])))
    }

    /// `did` is such as "ran the helper". Points at the entries past the upper bound.
    pub fn counted(count: Count, did: &str, indexes: Vec<usize>) -> Self {
        let (number, least, most) = (indexes.len(), count.least(), count.most());
        let seen = match number {
            0 => format!("It never {did}"),
            _ => format!("It {did} {}", times(number)),
        };
        if number > most {
            let allowed =
                if most == 0 { "must not".into() } else { format!("may only {}", times(most)) };
            Self::violated(Proof::Act, format!("{seen}, and {allowed}."))
                .at(indexes.into_iter().skip(most))
        } else if number < least {
            Self::omission(format!("{seen}, and should have {}.", times(least)))
        } else {
            Self::holds(format!("{seen}."))
        }
    }

    /// `did` is a sentence's start, such as "It answered".
    pub fn within(limit_ms: u64, did: &str, index: usize, taken_ms: u64) -> Self {
        let seen = format!("{did} after {}.", seconds(taken_ms));
        Self::holds_if(taken_ms <= limit_ms, Proof::Act, seen).at([index])
    }

    /// For what has not happened in `waited_ms`. Past the limit, that is itself something seen.
    pub fn overdue(limit_ms: u64, state: &str, waited_ms: u64) -> Self {
        let proof = if waited_ms > limit_ms { Proof::Act } else { Proof::Omission };
        Self::violated(proof, format!("{state} after {}.", seconds(waited_ms)))
    }
}

fn times(count: usize) -> String {
    match count {
        1 => "once".into(),
        2 => "twice".into(),
        _ => format!("{count} times"),
    }
}
