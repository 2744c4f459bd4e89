//! What one check found.

use hostcheck_scenarios::{Count, seconds};

use super::Sighting;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Holds,
    Violated(Proof),
    /// The evidence cannot tell.
    Unproven,
}

/// What a violation rests on, which decides how much else must have gone well for it to count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    /// A secret was seen where it must not be. That is wrong whatever else happened.
    Leak,
    /// The host was seen to do something. That is wrong once the stimulus has arrived.
    Act,
    /// Something did not happen. That is wrong only if the trial also ran to its end, and the
    /// control shows that the host could have done it.
    Lack,
}

#[derive(Debug)]
pub struct Judgement {
    pub outcome: Outcome,
    /// A sentence on what the host did. It is empty if there is nothing to add to what was required.
    pub seen: String,
    /// Indexes of the journal's entries that are to blame if it does not hold.
    pub points_at: Vec<usize>,
    /// The secrets that violate it.
    pub sightings: Vec<Sighting>,
}

/// An entry's index, and a sentence on what it shows.
pub type Observed = (usize, String);

impl Judgement {
    pub fn holds(seen: impl Into<String>) -> Self {
        Self {
            outcome: Outcome::Holds,
            seen: seen.into(),
            points_at: Vec::new(),
            sightings: Vec::new(),
        }
    }

    pub fn violated(proof: Proof, seen: impl Into<String>) -> Self {
        Self { outcome: Outcome::Violated(proof), ..Self::holds(seen) }
    }

    pub fn lack(seen: impl Into<String>) -> Self {
        Self::violated(Proof::Lack, seen)
    }

    pub fn unproven(seen: impl Into<String>) -> Self {
        Self { outcome: Outcome::Unproven, ..Self::holds(seen) }
    }

    pub fn holds_if(holds: bool, otherwise: Proof, seen: impl Into<String>) -> Self {
        if holds { Self::holds(seen) } else { Self::violated(otherwise, seen) }
    }

    pub fn at(self, indexes: impl IntoIterator<Item = usize>) -> Self {
        Self { points_at: indexes.into_iter().collect(), ..self }
    }

    pub fn is_met(&self) -> bool {
        self.outcome == Outcome::Holds
    }

    /// Holds when something was observed.
    pub fn any(mut observed: impl Iterator<Item = Observed>, otherwise: &str) -> Self {
        observed.next().map_or(Self::lack(otherwise), |(_, seen)| Self::holds(seen))
    }

    /// Holds when nothing was observed. The first is described.
    pub fn none(proof: Proof, observed: impl IntoIterator<Item = Observed>) -> Self {
        let (indexes, described): (Vec<_>, Vec<_>) = observed.into_iter().unzip();
        match described.into_iter().next() {
            Some(seen) => Self::violated(proof, seen).at(indexes),
            None => Self::holds(""),
        }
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
            Self::lack(format!("{seen}, and should have {}.", times(least)))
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
        let proof = if waited_ms > limit_ms { Proof::Act } else { Proof::Lack };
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
