//! The HTML report and matrix. The templates escape every value.

use std::collections::BTreeSet;

use askama::Template;
use strum::IntoEnumIterator;

use crate::matrix::{HOW_TO_COMPARE, Matrix};
use crate::problem::Problem;
use crate::problems::Category;
use crate::summary::{Row, Summary, alike};
use crate::text::spans;
use crate::untested::Untested;
use crate::{
    BY_DESIGN, CHOICES, CheckResult, CheckRole, Finding, Lane, Moment, OPINIONS, PICTURE,
    PLACEHOLDERS, Party, ScenarioResult, Severity, TERMS, Verdict, WHAT_PASSING_DOES_NOT_SHOW,
    moment_line,
};

#[derive(Template)]
#[template(path = "report.html")]
pub(crate) struct RunPage<'a> {
    summary: &'a Summary<'a>,
    /// It lies beside a matrix, and links back to that.
    is_in_matrix: bool,
    untested: Vec<Untested<'a>>,
}

#[derive(Template)]
#[template(path = "matrix.html")]
pub(crate) struct MatrixPage<'a> {
    pub matrix: &'a Matrix<'a>,
}

/// The lanes that a scenario's timeline uses.
struct Diagram(Vec<Lane>);

impl<'b> RunPage<'b> {
    pub fn new(summary: &'b Summary<'b>, is_in_matrix: bool) -> Self {
        Self { summary, is_in_matrix, untested: summary.untested() }
    }

    fn has_opinions(&self) -> bool {
        self.summary.faults().any(Problem::is_only_opinion)
    }

    /// The problems that a scenario showed, whether or not it looks for them.
    fn problems_in(&self, scenario: &ScenarioResult) -> Vec<&Problem<'b>> {
        let shows = |problem: &&Problem<'_>| {
            problem.findings.iter().any(|finding| finding.scenarios.contains(&scenario.id))
        };
        self.summary.problems.iter().filter(shows).collect()
    }

    /// The problems behind a requirement's verdict.
    fn problems_of(&self, row: &Row<'_>) -> Vec<&Problem<'b>> {
        let concerns = |problem: &&Problem<'_>| {
            problem.findings.iter().any(|finding| finding.concerns(&row.info.id))
        };
        self.summary.problems.iter().filter(concerns).collect()
    }

    /// The problems and the gaps whose counts include a scenario.
    fn groups_of(&self, scenario: &ScenarioResult) -> String {
        let mut anchors =
            Vec::from_iter(self.problems_in(scenario).iter().map(|problem| problem.anchor()));
        for (number, untested) in (1..).zip(&self.untested) {
            if untested.results.iter().any(|result| result.id == scenario.id) {
                anchors.push(format!("untested-{number}"));
            }
        }
        anchors.join(" ")
    }

    /// The class and the words of a verdict's badge.
    fn badge(&self, row: &Row<'_>, verdict: &Verdict, word: String) -> (Verdict, String) {
        let is_choice = |finding: &&Finding| self.summary.category_of(finding) == Category::Choice;
        match *verdict == Verdict::Fail && row.findings.iter().all(is_choice) {
            true => (Verdict::Unsupported, "◇ choice".into()),
            false => (*verdict, format!("{} {word}", verdict.symbol())),
        }
    }

    fn badge_of_requirement(&self, row: &Row<'_>) -> (Verdict, String) {
        match row.is_by_design() && !row.verdict.is_bad() {
            true => self.badge(row, &Verdict::Partial, BY_DESIGN.into()),
            false => self.badge(row, &row.verdict, row.verdict.to_string()),
        }
    }

    /// On paper these stand for a requirement's scenarios.
    fn failures_alike<'a>(&self, row: &Row<'a>) -> Vec<Vec<&'a ScenarioResult>> {
        alike(&row.with(Verdict::Fail))
    }

    fn tag(&self, row: &Row<'_>) -> &'static str {
        match row.findings.first().map(|finding| self.summary.category_of(finding)) {
            None | Some(Category::Fault) => "",
            Some(Category::Choice) => "not its policy",
            Some(Category::Optional) => "optional",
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

fn parties() -> Vec<Party> {
    Party::iter().collect()
}
