//! The five verdicts of a scenario, and the sixth of a requirement.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Ordered from best to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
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
    /// For a requirement only: some scenarios passed, and the rest could not be driven or did not run.
    Partial,
    /// The adapter lacks a capability that the scenario needs.
    Unsupported,
    /// The stimulus never arrived, or the control failed.
    Inconclusive,
    /// The adapter or the harness broke.
    Error,
    /// The host did wrong. Nothing else that happens takes that back.
    #[default]
    Fail,
}

impl Verdict {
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
