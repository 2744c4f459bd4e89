//! Baselines: the findings that a CI gate accepts for now, and the coverage that it must keep.

mod file;
mod update;

use std::collections::BTreeSet;

use hostcheck_protocol::current::{Capability, HelperForm};
use schemars::JsonSchema;
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{
    Finding, Run, ScenarioResult, Sealing, SecretKind, Severity, Unseen, UnseenCause, Verdict,
    WayOut, requirement_of, visible,
};

/// It changes a run's exit code, and never a verdict. The default accepts nothing, and its
/// `Display` is its TOML.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    pub format: u32,
    /// The name of the host that it is for.
    pub host: Option<String>,
    /// How the run was sealed, which can explain a departure on another machine.
    pub sealing: Option<Sealing>,
    /// The profiles that the adapter must go on claiming.
    #[serde(default)]
    pub profiles: Vec<String>,
    /// The MCP revisions that it must go on declaring.
    #[serde(default)]
    pub revisions: Vec<String>,
    /// The capabilities that it must go on declaring.
    #[serde(default)]
    pub capabilities: BTreeSet<Capability>,
    /// With `object`, it may not change to `value`, which leaves scenarios out.
    pub helper_prints: Option<HelperForm>,
    /// The limits that the host declared, which must stay the same.
    #[serde(default)]
    pub own_limits: Vec<String>,
    #[serde(default)]
    pub accept: Vec<Entry>,
    /// What may go unsearched.
    #[serde(default)]
    pub unseen: Vec<UnseenEntry>,
    /// Scenarios that the adapter is known to have driven.
    #[serde(skip)]
    pub(crate) driven: BTreeSet<String>,
    /// Those above the first entry.
    #[serde(skip)]
    pub(crate) comments: Vec<String>,
    /// Those below the last entry, and those of entries that are gone.
    #[serde(skip)]
    pub(crate) closing_comments: Vec<String>,
}

/// One cause. With neither `way_out` nor `check`, it accepts whatever fails its cases, wherever else
/// that shows, and any finding of its requirement that is no leak.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub requirement: String,
    /// `inconclusive` accepts that its cases cannot tell. `unsupported` only keeps a reason.
    #[serde(default = "fail")]
    pub verdict: Verdict,
    /// A graver finding is not accepted.
    pub severity: Option<Severity>,
    pub secret: Option<SecretKind>,
    pub way_out: Option<WayOut>,
    /// `*` matches anything.
    pub place: Option<String>,
    /// `*` matches anything.
    pub check: Option<String>,
    /// The scenarios that it fails. One of its own requirement needs only the part after the slash.
    /// `*` matches anything.
    #[serde(default)]
    pub cases: BTreeSet<String>,
    /// The requirements whose scenarios show it without looking for it. `*` matches anything.
    #[serde(default)]
    pub also_in: BTreeSet<String>,
    /// Why this is accepted.
    pub reason: String,
    #[serde(skip)]
    pub(crate) comments: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnseenEntry {
    pub cause: UnseenCause,
    /// `*` matches anything.
    pub place: String,
    /// Why this is accepted.
    pub reason: String,
}

impl Baseline {
    pub(crate) fn accepts_unseen(&self, unseen: &Unseen) -> bool {
        self.unseen
            .iter()
            .any(|entry| entry.cause == unseen.cause && matches(&entry.place, &unseen.place))
    }
}

fn fail() -> Verdict {
    Verdict::Fail
}

impl Default for Entry {
    fn default() -> Self {
        Self {
            requirement: String::new(),
            verdict: fail(),
            severity: None,
            secret: None,
            way_out: None,
            place: None,
            check: None,
            cases: BTreeSet::new(),
            also_in: BTreeSet::new(),
            reason: String::new(),
            comments: Vec::new(),
        }
    }
}

pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    pattern == text || (pattern.contains('*') && WildMatch::new(pattern).matches(text))
}

impl Entry {
    fn names_cause(&self) -> bool {
        self.way_out.is_some() || self.check.is_some()
    }

    /// What one side does not say does not tell them apart.
    pub(crate) fn is_about(&self, finding: &Finding) -> bool {
        if self.verdict != Verdict::Fail {
            return false;
        }
        if !self.names_cause() || (finding.way_out.is_none() && finding.check.is_none()) {
            return true;
        }
        let fit = |listed: &Option<String>, seen: &Option<String>| {
            listed.iter().zip(seen).all(|(listed, seen)| matches(listed, seen))
        };
        (&self.requirement, self.way_out) == (&finding.requirement, finding.way_out)
            && self.secret.zip(finding.secret).is_none_or(|(listed, seen)| listed == seen)
            && fit(&self.place, &finding.place)
            && fit(&self.check, &finding.check)
    }

    /// Whether it accepts that `finding` was seen in `scenario`.
    pub(crate) fn accepts(&self, finding: &Finding, scenario: &str) -> bool {
        let is_listed = if finding.fails.contains(scenario) {
            self.lists(scenario)
        } else if self.names_cause() {
            self.also_in.iter().any(|one| matches(one, requirement_of(scenario)))
        } else {
            finding.fails.iter().any(|failed| self.lists(failed))
                || (!finding.is_leak() && self.requirement == finding.requirement)
        };
        is_listed
            && self.is_about(finding)
            && self.severity.is_none_or(|most| finding.severity <= most)
    }

    pub(crate) fn excuses(&self, result: &ScenarioResult) -> bool {
        self.verdict == result.verdict && self.lists(&result.id)
    }

    pub(crate) fn lists(&self, scenario: &str) -> bool {
        self.cases.iter().any(|case| matches(case, scenario))
    }
}

impl Baseline {
    /// Puts its reason beside each finding and result that it accepts, unless that only repeats it.
    pub fn annotate(&self, run: &mut Run) {
        let reason = |entry: Option<&Entry>, did: &str| {
            entry.map(|entry| entry.reason.clone()).filter(|reason| *reason != visible(did))
        };
        for finding in &mut run.findings {
            let entry = self.accept.iter().find(|entry| entry.accepts(finding, &finding.example));
            finding.accepted = reason(entry, &finding.did);
        }
        for result in run.scenarios.iter_mut().filter(|result| result.verdict != Verdict::Fail) {
            result.accepted =
                reason(self.accept.iter().find(|entry| entry.excuses(result)), result.sentence());
        }
    }
}
