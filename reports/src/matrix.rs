//! Several runs, side by side.

use std::collections::HashMap;

use strum::IntoEnumIterator;

use crate::answers::Answer;
use crate::profiles::ProfileLine;
use crate::sections::Standing;
use crate::summary::{Row, Summary};
use crate::{Finding, Harm, RequirementInfo, Verdict};

pub(crate) const LEGEND: &str = "✓ passed. ✗ failed, with the gravest finding and the cases that failed and were judged. \
    ◇ a choice of design: a rule of the helper policy that the host does not follow. ◐ passed as far \
    as it was tested. – not tested. ? inconclusive. ! could not be tested. A blank did not run.";

pub(crate) struct Matrix<'a> {
    pub summaries: &'a [Summary<'a>],
}

pub(crate) struct MatrixRow<'a> {
    pub info: &'a RequirementInfo,
    /// One for each run; `None` where the requirement did not run.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Clone)]
pub(crate) struct Cell {
    pub look: Verdict,
    pub mark: String,
    pub failed: bool,
    pub sentence: String,
    /// The id that shows it in the host's own report.
    pub evidence: String,
}

impl<'a> Matrix<'a> {
    /// Runs of one host and version are told apart by their place.
    pub fn titles(&self) -> Vec<String> {
        let hosts: Vec<_> = self.summaries.iter().map(|summary| summary.run.host.title()).collect();
        let title = |(place, host)| match hosts.iter().filter(|other| *other == host).count() {
            1 => String::clone(host),
            _ => format!("{host} (run {place})"),
        };
        (1..).zip(&hosts).map(title).collect()
    }

    /// For each question about a host, every run's answer.
    pub fn answers(&self) -> Vec<Vec<Answer>> {
        let questions = Harm::iter().filter(|&harm| harm != Harm::ActedWithoutGrant);
        questions.map(|harm| self.summaries.iter().map(|one| one.answer(harm)).collect()).collect()
    }

    /// For each profile, with its meaning, how every run stands.
    pub fn profiles(&self) -> Vec<(ProfileLine<'a>, Vec<Option<ProfileLine<'a>>>)> {
        let mut rows: Vec<(ProfileLine<'a>, _)> = Vec::new();
        for line in self.summaries.iter().flat_map(Summary::profiles) {
            if rows.iter().all(|(known, _)| known.name != line.name) {
                let own = |run: &Summary<'a>| {
                    run.profiles().into_iter().find(|own| own.name == line.name)
                };
                let lines = self.summaries.iter().map(own).collect();
                rows.push((line, lines));
            }
        }
        rows
    }

    pub fn rows(&self) -> Vec<MatrixRow<'a>> {
        // The fullest run goes first, so that the rows keep the catalogue's order.
        let mut by_size: Vec<_> = self.summaries.iter().enumerate().collect();
        by_size.sort_by_key(|(_, summary)| std::cmp::Reverse(summary.rows.len()));
        let (mut rows, mut places) = (Vec::new(), HashMap::new());
        for (column, summary) in by_size {
            for row in &summary.rows {
                let place = *places.entry(&row.info.id).or_insert_with(|| {
                    rows.push(MatrixRow {
                        info: row.info,
                        cells: vec![None; self.summaries.len()],
                    });
                    rows.len() - 1
                });
                rows[place].cells[column] = Some(cell_of(summary, row));
            }
        }
        rows
    }
}

impl MatrixRow<'_> {
    /// Whether the hosts that were judged on it behave differently.
    pub fn differs(&self) -> bool {
        let (mut passed, mut failed) = (false, false);
        for cell in self.cells.iter().flatten() {
            passed |= matches!(cell.look, Verdict::Pass | Verdict::Partial);
            failed |= cell.failed;
        }
        passed && failed
    }
}

fn cell_of(summary: &Summary<'_>, row: &Row<'_>) -> Cell {
    let is_choice = |finding: &&Finding| summary.standing_of(finding) == Standing::Choice;
    let (look, mark) = match (row.findings.first(), row.cases(Verdict::Fail)) {
        (None, _) => (row.verdict, row.verdict.symbol().into()),
        _ if row.findings.iter().all(is_choice) => (Verdict::Unsupported, "◇".into()),
        (Some(gravest), 0) => (Verdict::Fail, format!("✗ {}", gravest.severity)),
        (Some(gravest), failed) => {
            (Verdict::Fail, format!("✗ {} {failed}/{}", gravest.severity, row.cases_judged()))
        }
    };
    let evidence = row.findings.first().map_or(row.info.id.clone(), |one| summary.anchor(one));
    Cell { look, mark, failed: !row.findings.is_empty(), sentence: row.sentence(), evidence }
}
