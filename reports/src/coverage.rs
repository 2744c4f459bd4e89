//! What became of each scenario, and the verdicts that follow from that and from the findings.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Finding, Gap, Harm, RequirementInfo, Run, ScenarioResult, Verdict, requirement_of};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Coverage {
    /// It passed or failed.
    Judged,
    /// It ran, and could not tell: its situation never arose, or its control did not work.
    Inconclusive,
    /// The host does not have the feature, the MCP revision or the helper policy.
    DoesNotApply,
    /// The adapter does not declare a capability that it needs.
    CannotBeDriven,
    /// The profiles, a filter, a shard or an interruption left it out.
    NotChosen,
    Broke,
}

impl Coverage {
    /// Whether the scenario is for this host, and gave no answer.
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Judged | Self::DoesNotApply)
    }

    fn of(result: &ScenarioResult) -> Self {
        match (result.verdict, result.gap) {
            (Verdict::Pass | Verdict::Fail, _) => Self::Judged,
            (Verdict::Inconclusive, _) => Self::Inconclusive,
            (Verdict::Error, _) => Self::Broke,
            (_, Some(Gap::HostLacks | Gap::NotForThisHost | Gap::ByDesign)) => Self::DoesNotApply,
            (_, Some(Gap::AdapterCannot) | None) => Self::CannotBeDriven,
        }
    }
}

impl Run {
    /// Enters each result in `coverage`, and sets `requirements`.
    pub fn settle(&mut self) {
        for result in &self.scenarios {
            self.coverage.insert(result.id.clone(), Coverage::of(result));
        }
        let tried = self.scenarios.iter().map(|result| &result.requirement);
        let ids: BTreeSet<_> =
            tried.chain(self.findings.iter().map(|finding| &finding.requirement)).collect();
        self.requirements = ids.into_iter().map(|id| (id.clone(), self.verdict_of(id))).collect();
    }

    fn verdict_of(&self, requirement: &str) -> Verdict {
        let has = |wanted| self.coverage_of(requirement).any(|row| row == wanted);
        if self.findings.iter().any(|finding| finding.concerns(requirement)) {
            Verdict::Fail
        } else if has(Coverage::Broke) {
            Verdict::Error
        } else if has(Coverage::Inconclusive) {
            Verdict::Inconclusive
        } else if !has(Coverage::Judged) {
            Verdict::Unsupported
        } else if self.coverage_of(requirement).any(Coverage::is_open) {
            Verdict::Partial
        } else {
            Verdict::Pass
        }
    }

    pub fn coverage_of(&self, requirement: &str) -> impl Iterator<Item = Coverage> {
        let start = format!("{requirement}/");
        let rows = self.coverage.range(start.clone()..);
        rows.take_while(move |(id, _)| id.starts_with(&start)).map(|(_, row)| *row)
    }

    pub fn info(&self, requirement: &str) -> Option<&RequirementInfo> {
        self.catalogue.iter().find(|info| info.id == requirement)
    }

    /// Whether the requirement is in a profile that the adapter claims, or that the user named.
    pub fn is_held_to(&self, requirement: &str) -> bool {
        self.info(requirement).is_some_and(|info| !info.profiles.is_empty())
    }

    /// Whether `finding` decides the exit code. Outside the run's profiles only an exposed secret does.
    pub fn counts(&self, finding: &Finding) -> bool {
        finding.counts_everywhere()
            || finding.requirements().any(|requirement| self.is_held_to(requirement))
    }
}

impl Finding {
    /// Whether a secret went where it must not, or a stranger's command ran. No profile makes that optional.
    pub(crate) fn counts_everywhere(&self) -> bool {
        use Harm::*;
        self.is_leak()
            || matches!(self.harm, Some(SecretSent | SecretShown | ForbiddenRun | AddressRun))
    }

    /// Its own, and those of the scenarios that it fails.
    fn requirements(&self) -> impl Iterator<Item = &str> {
        self.fails.iter().map(|id| requirement_of(id)).chain([self.requirement.as_str()])
    }

    pub(crate) fn concerns(&self, requirement: &str) -> bool {
        self.requirements().any(|own| own == requirement)
    }
}
