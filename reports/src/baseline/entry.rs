//! One entry of a baseline, and what it accepts.

use std::collections::{BTreeSet, HashMap};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use crate::{
    Exposure, Finding, Run, ScenarioResult, SecretKind, Severity, Verdict, WayOut, requirement_of,
};

/// One cause. With neither `way_out` nor `check`, it accepts whatever fails its cases, wherever else
/// that shows, and any finding of its requirement that is no leak.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub requirement: String,
    /// Why this is accepted.
    pub reason: String,
    /// `inconclusive` accepts that its cases cannot tell. `unsupported` only keeps a reason.
    #[serde(default, skip_serializing_if = "is_fail")]
    pub verdict: Verdict,
    /// A graver finding is not accepted.
    pub severity: Option<Severity>,
    pub secret: Option<SecretKind>,
    pub way_out: Option<WayOut>,
    /// `*` matches anything.
    pub place: Option<String>,
    /// A leak that goes further is not accepted.
    #[serde(default, skip_serializing_if = "Exposure::is_unknown")]
    pub exposure: Exposure,
    /// The check that is violated or, for `inconclusive`, not met. `*` matches anything.
    pub check: Option<String>,
    /// The scenarios that it fails. One of its own requirement needs only the part after the slash.
    /// `*` matches anything.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub cases: BTreeSet<String>,
    /// The requirements whose scenarios show it without looking for it. `*` matches anything.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub also_in: BTreeSet<String>,
    #[serde(skip)]
    pub(crate) comments: Vec<String>,
}

fn is_fail(verdict: &Verdict) -> bool {
    *verdict == Verdict::Fail
}

pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    pattern == text || (pattern.contains('*') && WildMatch::new(pattern).matches(text))
}

/// A field that is missing on either side matches anything.
fn fits(listed: &Option<String>, seen: &Option<String>) -> bool {
    listed.iter().zip(seen).all(|(listed, seen)| matches(listed, seen))
}

impl Entry {
    /// Whether it names the secret or the check, as a finding does.
    pub fn is_exact(&self) -> bool {
        self.secret.is_some() || self.check.as_ref().is_some_and(|name| !name.contains('*'))
    }

    /// Whether it accepts more than one cause, or a leak however far that goes.
    pub fn is_too_wide(&self) -> bool {
        match self.verdict {
            Verdict::Fail if self.way_out.is_some() => self.exposure.is_unknown(),
            Verdict::Unsupported => false,
            _ => !self.is_exact(),
        }
    }

    fn names_cause(&self) -> bool {
        self.way_out.is_some() || self.check.is_some()
    }

    pub(crate) fn is_about(&self, finding: &Finding) -> bool {
        if self.verdict != Verdict::Fail {
            return false;
        }
        if !self.names_cause() || (finding.way_out.is_none() && finding.check.is_none()) {
            return true;
        }
        (&self.requirement, self.way_out) == (&finding.requirement, finding.way_out)
            && self.secret.zip(finding.secret).is_none_or(|(listed, seen)| listed == seen)
            && fits(&self.place, &finding.place)
            && fits(&self.check, &finding.check)
    }

    /// Whether it accepts that `finding` was seen in `scenario`.
    pub(crate) fn accepts(&self, finding: &Finding, scenario: &str) -> bool {
        let is_listed = if finding.fails.contains(scenario) {
            self.lists(scenario)
        } else if self.names_cause() {
            self.lists(scenario)
                || finding.only_in_first_login
                || self.also_in.iter().any(|family| matches(family, requirement_of(scenario)))
        } else {
            finding.fails.iter().any(|failed| self.lists(failed))
                || (!finding.is_leak() && self.requirement == finding.requirement)
        };
        is_listed
            && self.is_about(finding)
            && self.severity.is_none_or(|most| finding.severity <= most)
            && finding.exposure.beyond(&self.exposure).is_empty()
    }

    pub(crate) fn excuses(&self, result: &ScenarioResult) -> bool {
        self.verdict == result.beside_findings().0
            && self.lists(&result.id)
            && fits(&self.check, &result.unmet)
    }

    pub(crate) fn lists(&self, scenario: &str) -> bool {
        self.cases.contains(scenario) || self.cases.iter().any(|case| matches(case, scenario))
    }

    /// Whether what it accepts happened in `case`, however grave it was. `findings` are those that it is about.
    pub(crate) fn shows_in(&self, case: &str, findings: &[&Finding], run: &Run) -> bool {
        match self.verdict {
            Verdict::Fail => findings.iter().any(|finding| finding.fails.contains(case)),
            verdict => run.result(case).is_some_and(|result| result.verdict == verdict),
        }
    }

    /// What is wrong with it as a user wrote it.
    pub(super) fn mistake(&self) -> Option<&'static str> {
        if !matches!(self.verdict, Verdict::Fail | Verdict::Inconclusive | Verdict::Unsupported) {
            Some("a baseline lists only `fail`, `inconclusive` and `unsupported`")
        } else if self.reason.trim().is_empty() {
            Some("the reason is empty")
        } else if self.cases.is_empty() && self.also_in.is_empty() {
            Some("there are neither `cases` nor `also_in`, so it accepts nothing")
        } else if self.way_out.is_none() && (self.secret.is_some() || self.place.is_some()) {
            Some("`secret` and `place` need `way_out`")
        } else {
            None
        }
    }
}

/// Which entries are about which findings.
pub(crate) struct Pairs<'a> {
    /// For each finding, the positions of its entries.
    pub entries: Vec<Vec<usize>>,
    /// For each entry.
    pub findings: Vec<Vec<&'a Finding>>,
}

impl<'a> Pairs<'a> {
    /// Entries are looked up by their place or check, so the time does not grow with the square.
    pub fn of(entries: &[Entry], findings: &'a [Finding]) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (position, entry) in entries.iter().enumerate() {
            let name = if entry.way_out.is_some() { &entry.place } else { &entry.check };
            by_name
                .entry(name.as_ref().filter(|name| !name.contains('*')))
                .or_default()
                .push(position);
        }
        let mut pairs = Self { entries: Vec::new(), findings: vec![Vec::new(); entries.len()] };
        for finding in findings {
            let name = if finding.is_leak() { &finding.place } else { &finding.check };
            let mut about: Vec<usize> = match name {
                Some(name) => [Some(name), None]
                    .iter()
                    .flat_map(|key| by_name.get(key))
                    .flatten()
                    .copied()
                    .collect(),
                None => (0..entries.len()).collect(),
            };
            about.retain(|&position| entries[position].is_about(finding));
            about.iter().for_each(|&position| pairs.findings[position].push(finding));
            pairs.entries.push(about);
        }
        pairs
    }
}
