//! Verdicts, and how they add up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ordered from best to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// The stimulus is shown to have reached the host, and the host did right.
    Pass,
    /// For a requirement only: some scenarios passed, and the rest were unsupported.
    Partial,
    /// The adapter lacks a capability that the scenario needs.
    Unsupported,
    /// The stimulus never arrived, or the control failed.
    Inconclusive,
    /// The host did wrong.
    Fail,
    /// The adapter or the harness broke.
    Error,
}

impl Verdict {
    /// The verdict of a requirement whose scenarios had these, if it had any.
    pub fn of_all(verdicts: impl IntoIterator<Item = Self>) -> Option<Self> {
        verdicts.into_iter().reduce(|a, b| match (a.min(b), a.max(b)) {
            (Self::Pass | Self::Partial, Self::Unsupported) => Self::Partial,
            (_, worst) => worst,
        })
    }

    /// Whether it turns a run red.
    pub fn is_bad(self) -> bool {
        self >= Self::Inconclusive
    }

    /// A shape for each, so that no report relies on colour.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Pass => "✓",
            Self::Partial => "◐",
            Self::Unsupported => "–",
            Self::Inconclusive => "?",
            Self::Fail => "✗",
            Self::Error => "!",
        }
    }
}

/// The verdict of a profile. A baseline has no part in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Conformance {
    /// Every scenario of every requirement ran and passed.
    Conforms,
    /// Nothing went wrong, but something was unsupported or not run.
    Partial,
    Failed,
}
