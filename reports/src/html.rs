//! The HTML report and matrix. The templates escape every value.

use std::collections::BTreeSet;

use askama::Template;

use crate::TERMS;
use crate::matrix::{LEGEND, Matrix};
use crate::sections::Standing;
use crate::summary::{Row, Summary, alike};
use crate::text::spans;
use crate::{
    CheckResult, CheckRole, Lane, Moment, ScenarioResult, Verdict, WHAT_PASSING_DOES_NOT_SHOW,
    moment_line,
};

#[derive(Template)]
#[template(path = "report.html")]
pub(crate) struct RunPage<'a> {
    pub summary: &'a Summary<'a>,
    /// It lies beside a matrix, and links back to that.
    pub is_in_matrix: bool,
}

#[derive(Template)]
#[template(path = "matrix.html")]
pub(crate) struct MatrixPage<'a> {
    pub matrix: &'a Matrix<'a>,
}

/// The lanes that a scenario's timeline uses.
struct Diagram(Vec<Lane>);

impl RunPage<'_> {
    fn verdicts(&self) -> BTreeSet<Verdict> {
        let run = self.summary.run;
        let failed = run.findings.first().map(|_| Verdict::Fail);
        run.scenarios.iter().map(|scenario| scenario.verdict).chain(failed).collect()
    }

    /// On paper these stand for a requirement's scenarios.
    fn failures_alike<'a>(&self, row: &Row<'a>) -> Vec<Vec<&'a ScenarioResult>> {
        alike(&row.with(Verdict::Fail))
    }

    fn tag(&self, row: &Row<'_>) -> &'static str {
        match row.findings.first().map(|finding| self.summary.standing_of(finding)) {
            None | Some(Standing::Fault) => "",
            Some(Standing::Choice) => "not its policy",
            Some(Standing::Optional) => "optional",
        }
    }

    /// The trial's own checks and the control's, each under a caption.
    fn tables<'a>(
        &self,
        scenario: &'a ScenarioResult,
    ) -> Vec<(&'static str, Vec<&'a CheckResult>)> {
        let captions = [
            (CheckRole::Expect, "What is required"),
            (CheckRole::Reached, "Proof that the situation arose"),
            (
                CheckRole::Control,
                "The control: a separate trial without the fault, not drawn below",
            ),
        ];
        let table = |(role, caption)| {
            (caption, Vec::from_iter(scenario.checks.iter().filter(|check| check.role == role)))
        };
        captions.into_iter().map(table).filter(|(_, checks)| !checks.is_empty()).collect()
    }
}

impl Diagram {
    fn of(timeline: &[Moment]) -> Self {
        let lanes: BTreeSet<_> =
            timeline.iter().flat_map(|moment| [moment.from, moment.to]).collect();
        Self(lanes.into_iter().collect())
    }

    fn lanes(&self) -> &[Lane] {
        &self.0
    }

    /// The style sheet draws an arrow from its left lane and its length in lanes.
    fn geometry(&self, moment: &Moment) -> String {
        let [from, to] =
            [moment.from, moment.to].map(|lane| self.0.binary_search(&lane).unwrap_or(0));
        format!("--left:{};--span:{}", from.min(to), from.abs_diff(to))
    }

    fn direction(moment: &Moment) -> &'static str {
        match moment.from.cmp(&moment.to) {
            std::cmp::Ordering::Less => "right",
            std::cmp::Ordering::Equal => "note",
            std::cmp::Ordering::Greater => "left",
        }
    }
}
