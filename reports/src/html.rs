//! The HTML report and matrix. The templates escape every value.

use std::collections::BTreeSet;

use askama::Template;

use crate::current::{
    Conformance, Lane, Moment, ScenarioResult, Verdict, WHAT_PASSING_DOES_NOT_SHOW,
};
use crate::markdown::profile_names;
use crate::summary::{MatrixRow, ProfileLine, Summary, matrix, titles};

#[derive(Template)]
#[template(path = "report.html")]
pub(crate) struct RunPage<'a> {
    pub summary: &'a Summary<'a>,
}

#[derive(Template)]
#[template(path = "matrix.html")]
pub(crate) struct MatrixPage<'a> {
    summaries: &'a [Summary<'a>],
    titles: Vec<String>,
    rows: Vec<MatrixRow<'a>>,
}

/// The lanes that a scenario's timeline uses.
struct Diagram(Vec<Lane>);

impl RunPage<'_> {
    /// The answer to "does it conform?", and the verdict whose look it takes.
    fn headline(&self) -> (Verdict, String) {
        let profiles = self.summary.profiles();
        let named = |wanted| {
            let names: Vec<_> = profiles
                .iter()
                .filter(|profile| profile.conformance == wanted)
                .map(|profile| profile.name)
                .collect();
            names.join(", ")
        };
        let worst = profiles
            .iter()
            .map(|profile| profile.conformance)
            .max()
            .unwrap_or(Conformance::Partial);
        let text = match worst {
            // The watch can charge a leak to a requirement outside the run's profiles.
            Conformance::Conforms | Conformance::Partial if !self.summary.problems().is_empty() => {
                return (Verdict::Fail, "A secret leaked".into());
            }
            Conformance::Conforms
                if profiles.iter().any(|one| self.summary.rests_on_own_limits(one.name)) =>
            {
                format!("Conforms with its own limits to {}", named(worst))
            }
            Conformance::Conforms => format!("Conforms to {}", named(worst)),
            Conformance::Partial => {
                format!("Nothing failed, but coverage is partial for {}", named(worst))
            }
            Conformance::Failed => format!("Does not conform to {}", named(worst)),
        };
        (worst.look(), text)
    }

    fn verdicts(&self) -> BTreeSet<Verdict> {
        self.summary.run.scenarios.iter().map(|scenario| scenario.verdict).collect()
    }
}

impl<'a> MatrixPage<'a> {
    pub fn new(summaries: &'a [Summary<'a>]) -> Self {
        Self { summaries, titles: titles(summaries), rows: matrix(summaries) }
    }

    fn profile_rows(&self) -> Vec<(&'a str, Vec<Option<ProfileLine<'a>>>)> {
        let line = |summary: &Summary<'a>, name| {
            summary.profiles().into_iter().find(|profile| profile.name == name)
        };
        let row = |name| (name, self.summaries.iter().map(|summary| line(summary, name)).collect());
        profile_names(self.summaries).into_iter().map(row).collect()
    }
}

impl Diagram {
    fn of(scenario: &ScenarioResult) -> Self {
        let lanes: BTreeSet<_> =
            scenario.timeline.iter().flat_map(|moment| [moment.from, moment.to]).collect();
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
