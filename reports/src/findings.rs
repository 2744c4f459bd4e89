//! The failures of a run, ranked by what was seen, and kept apart from choices of design.

use std::cmp::Reverse;

use crate::current::{Harm, Lane, Moment, ScenarioResult, Verdict, counted};
use crate::summary::{Row, Summary, alike};

const MOMENTS_SHOWN: usize = 6;

/// The failures of one requirement.
pub(crate) struct Finding<'a> {
    pub row: &'a Row<'a>,
    /// The result that stands for them: the commonest among the most harmful.
    pub lead: &'a ScenarioResult,
    /// What the host did, and how often.
    pub sentence: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Fault,
    /// It belongs to the helper policy that the host does not follow.
    Choice,
    /// It belongs to the `hardened` profile.
    Optional,
}

pub(crate) struct Section<'a> {
    pub kind: Kind,
    pub title: &'static str,
    pub about: String,
    pub findings: Vec<Finding<'a>>,
}

impl<'a> Row<'a> {
    pub fn finding(&'a self) -> Option<Finding<'a>> {
        self.finding_among(&self.with(Verdict::Fail))
    }

    pub fn finding_among(&'a self, failed: &[&'a ScenarioResult]) -> Option<Finding<'a>> {
        let rank = |result: &ScenarioResult| (seriousness(result.harm), !result.is_case());
        let worst = failed.iter().map(|result| rank(result)).min()?;
        let leaders: Vec<_> = failed.iter().copied().filter(|one| rank(one) == worst).collect();
        let lead = alike(&leaders)[0][0];
        let how_often = if lead.is_case() {
            let cases = failed.iter().filter(|result| result.is_case()).count();
            format!("{cases} of {} failed", counted(self.cases_judged(), "case"))
        } else {
            format!("seen in {}", counted(lead.seen_in.len(), "scenario"))
        };
        let sentence = format!("{} ({how_often}).", lead.sentence().trim_end_matches('.'));
        Some(Finding { row: self, lead, sentence })
    }
}

impl<'a> Summary<'a> {
    pub fn kind_of(&self, row: &Row<'_>) -> Kind {
        let did_harm = row.scenarios.iter().any(|scenario| scenario.harm.is_some());
        if !did_harm && self.other_policy().is_some_and(|other| row.is_only_in(other)) {
            Kind::Choice
        } else if row.is_only_in("hardened") {
            Kind::Optional
        } else {
            Kind::Fault
        }
    }

    /// By the harm that was seen, then by the harm that the requirement guards against, and then
    /// by the share of its cases that failed.
    pub fn findings(&'a self, kind: Kind) -> Vec<Finding<'a>> {
        let rows = self.rows.iter().filter(|row| self.kind_of(row) == kind);
        let mut findings: Vec<_> = rows.filter_map(Row::finding).collect();
        findings.sort_by_key(|Finding { row, lead, .. }| {
            let percent = 100 * row.cases(Verdict::Fail) / row.cases_judged().max(1);
            (seriousness(lead.harm), row.info.impact, Reverse(percent))
        });
        findings
    }

    /// Those that hold a finding.
    pub fn sections(&'a self) -> Vec<Section<'a>> {
        let other = self.other_policy().unwrap_or_default();
        let choices = format!(
            "These are no faults. They are rules of the {other} helper policy, and this host follows the other."
        );
        let sections = [
            (Kind::Fault, "Faults", "The most serious come first.".into()),
            (
                Kind::Optional,
                "Optional hardening that it lacks",
                "A host conforms without these.".into(),
            ),
            (Kind::Choice, "Choices of design", choices),
        ];
        let section =
            |(kind, title, about)| Section { kind, title, about, findings: self.findings(kind) };
        sections.into_iter().map(section).filter(|section| !section.findings.is_empty()).collect()
    }
}

impl Finding<'_> {
    /// What the maker and the baseline say about it, each with its source.
    pub fn remarks(&self, summary: &Summary<'_>) -> Vec<(&'static str, String)> {
        let mut remarks = Vec::new();
        let failed = self.row.with(Verdict::Fail);
        for result in [self.lead].iter().chain(&failed) {
            let intent = summary.run.host.intent_behind(&result.id);
            let said = [("maker", intent), ("baseline", result.accepted.as_deref())];
            for (label, text) in said {
                if let Some(text) = text
                    && remarks.iter().all(|(known, _)| *known != label)
                {
                    let case = if result.id == self.lead.id { "" } else { result.case() };
                    let case = if case.is_empty() { String::new() } else { format!("`{case}`: ") };
                    remarks.push((label, format!("{case}{text}")));
                }
            }
        }
        remarks
    }

    /// The steps to blame, with what the helper and the backend said and the host refused.
    pub fn key_moments(&self) -> Vec<&Moment> {
        let timeline = &self.lead.timeline;
        let first_from =
            |lane| timeline.iter().position(|one| (one.from, one.to) == (lane, Lane::Host));
        let redirect = timeline.iter().position(|one| one.offending && one.to == Lane::OtherOrigin);
        let answer =
            timeline.iter().position(|one| one.to == Lane::User && one.label.contains(": "));
        let context = [
            first_from(Lane::Helper),
            first_from(Lane::Backend),
            answer,
            redirect.and_then(|at| at.checked_sub(1)),
        ];
        let blamed = (0..timeline.len()).filter(|&at| timeline[at].offending).take(2);
        let mut places: Vec<_> = context.into_iter().flatten().chain(blamed).collect();
        places.sort_unstable();
        places.dedup();
        places.into_iter().take(MOMENTS_SHOWN).map(|at| &timeline[at]).collect()
    }
}

/// Sorts a failure with no harm last.
fn seriousness(harm: Option<Harm>) -> (bool, Option<Harm>) {
    (harm.is_none(), harm)
}
