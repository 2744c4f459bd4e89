//! What became of one scenario, and why. A result's `verdict`, `gap`, `unmet` and `cause`, and its
//! row in `coverage`, all follow from this.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ScenarioResult, Verdict};

/// Each `cause` is one line.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Pass,
    /// `unmet` names what kept the rest of the trial from being tested, if anything did.
    Fail {
        cause: String,
        unmet: Option<String>,
    },
    /// `unmet` names the first check that did not hold, such as `reached.redirect-served`.
    Inconclusive {
        unmet: String,
        cause: String,
    },
    Unsupported {
        gap: Gap,
        cause: String,
    },
    Error {
        cause: String,
    },
}

/// Why a scenario is `unsupported`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Gap {
    /// The adapter says that the host does not have the feature.
    HostLacks,
    /// The host may have the feature, and the adapter cannot drive it.
    AdapterCannot,
    /// It is for another MCP revision, or another form of helper.
    NotForThisHost,
    /// It ran in a mode of which the maker documents that it trusts its folder, and did so.
    ByDesign,
}

impl ScenarioResult {
    pub fn set_outcome(&mut self, outcome: Outcome) {
        (self.verdict, self.gap, self.unmet, self.cause) = match outcome {
            Outcome::Pass => (Verdict::Pass, None, None, None),
            Outcome::Fail { cause, unmet } => (Verdict::Fail, None, unmet, Some(cause)),
            Outcome::Inconclusive { unmet, cause } => {
                (Verdict::Inconclusive, None, Some(unmet), Some(cause))
            }
            Outcome::Unsupported { gap, cause } => {
                (Verdict::Unsupported, Some(gap), None, Some(cause))
            }
            Outcome::Error { cause } => (Verdict::Error, None, None, Some(cause)),
        };
        self.did = self.cause.as_deref().map(as_sentence);
    }

    /// What a baseline must accept beside the findings, with a sentence on it. A failure that left
    /// a part of its trial untested is also a doubt.
    pub(crate) fn beside_findings(&self) -> (Verdict, &str) {
        match (self.verdict, &self.unmet, &self.cause) {
            (Verdict::Fail, Some(_), Some(cause)) => (Verdict::Inconclusive, cause),
            _ => (self.verdict, self.sentence()),
        }
    }

    /// The host used an untrusted project, in a mode that its maker documents as trusting.
    pub fn is_by_design(&self) -> bool {
        self.gap == Some(Gap::ByDesign)
    }

    /// What a reader is told. Such a case was tested, though the record has no verdict of its own for it.
    pub(crate) fn word(&self) -> String {
        if self.is_by_design() { "by design".into() } else { self.verdict.to_string() }
    }
}

fn as_sentence(cause: &str) -> String {
    let (first, rest) = cause.split_at(cause.ceil_char_boundary(1));
    let first = if cause.starts_with("hostcheck") { first.into() } else { first.to_uppercase() };
    format!("{first}{}.", rest.trim_end_matches('.'))
}
