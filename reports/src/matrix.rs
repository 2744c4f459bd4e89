//! Several runs, side by side.

use std::collections::HashMap;

use strum::IntoEnumIterator;

use crate::answers::Answer;
use crate::problems::Category;
use crate::profiles::ProfileLine;
use crate::summary::{Row, Summary};
use crate::{BY_DESIGN, Coverage, Finding, Harm, RequirementInfo, Verdict};

pub(crate) const HOW_TO_COMPARE: &str = "The hosts are not ranked. Choose the columns that matter to you: a cell \
    gives the gravest thing that this party was seen to get. What is not tested may be as bad as any fault.";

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
    /// The class that colours it.
    pub tone: String,
    pub mark: String,
    /// How many cases stand behind the mark, and how many were not tested.
    pub extent: String,
    pub failed: bool,
    /// What the host did wrong, if anything.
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

    /// Each run with its column, by name. A library leaves much to its application, so those stand apart.
    pub fn groups(&self) -> Vec<(&'static str, Vec<(usize, &'a Summary<'a>)>)> {
        let mut all = Vec::from_iter(self.summaries.iter().enumerate());
        all.sort_by_key(|(_, summary)| summary.run.host.name.to_lowercase());
        let (libraries, others) =
            all.into_iter().partition(|(_, summary)| summary.run.host.is_library);
        let mut groups: Vec<(_, Vec<_>)> =
            vec![("Agents and apps", others), ("SDKs and frameworks", libraries)];
        groups.retain(|(_, hosts)| !hosts.is_empty());
        groups
    }

    pub fn dated(&self) -> String {
        let days =
            self.summaries.iter().filter_map(|summary| summary.run.started_at.split('T').next());
        match (days.clone().min().unwrap_or_default(), days.max().unwrap_or_default()) {
            (first, last) if first == last => format!("Tested on {first}."),
            (first, last) => format!("Tested from {first} to {last}."),
        }
    }

    /// How much of the suite was judged on this host. What a filter or a profile left out is untested too.
    pub fn reach(summary: &Summary<'_>) -> String {
        // A host's run leaves out the scenarios for a tool server, which say nothing of a host.
        let is_for_tool = |id: &str, row| row == Coverage::NotChosen && id.starts_with("consumer.");
        let rows = summary.run.coverage.iter();
        let open = rows.filter(|(id, row)| row.is_open() && !is_for_tool(id, **row)).count();
        let whole = if summary.run.is_whole() { "" } else { ", in a partial run" };
        let left_out = match summary.run.left_out.iter().map(|group| group.scenarios).sum::<usize>()
        {
            0 => String::new(),
            count => format!(". Left out, as not for this host or its adapter: {count}"),
        };
        format!("{}{whole}. Untested, of those that apply: {open}{left_out}", summary.counts())
    }

    /// For each question about a host, every run's answer.
    pub fn answers(&self) -> Vec<Vec<Answer>> {
        let asked = Vec::from_iter(
            self.summaries.iter().flat_map(Summary::answers).map(|answer| answer.question),
        );
        let questions = Harm::iter().filter(|harm| asked.contains(&harm.question()));
        questions
            .map(|harm| self.summaries.iter().map(|summary| summary.answer(harm)).collect())
            .collect()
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

impl Cell {
    /// For the page's script, which shows the rows on which the chosen hosts differ.
    pub fn standing(&self) -> &'static str {
        match self.look {
            _ if self.failed => "failed",
            Verdict::Pass | Verdict::Partial => "passed",
            _ => "",
        }
    }
}

fn cell_of(summary: &Summary<'_>, row: &Row<'_>) -> Cell {
    let is_choice = |finding: &&Finding| summary.category_of(finding) == Category::Choice;
    let (look, word) = match (row.findings.first(), row.verdict) {
        (Some(_), _) if row.findings.iter().all(is_choice) => {
            (Verdict::Unsupported, "choice".into())
        }
        (Some(gravest), _) => (Verdict::Fail, gravest.severity.to_string()),
        (None, _) if row.is_by_design() => (Verdict::Partial, BY_DESIGN.into()),
        (None, Verdict::Unsupported) if row.open == 0 => (row.verdict, "does not apply".into()),
        (None, Verdict::Unsupported) => (row.verdict, "not tested".into()),
        (None, Verdict::Partial) => (row.verdict, "pass".into()),
        (None, verdict) => (verdict, verdict.to_string()),
    };
    let failed = !row.findings.is_empty();
    let symbol = if failed && look != Verdict::Fail { "◇" } else { look.symbol() };
    let mut extent = Vec::new();
    match row.cases(Verdict::Fail) {
        0 if failed => extent.push("seen in another scenario".into()),
        0 => {}
        count => extent.push(format!("in {count} of {}", row.cases_judged())),
    }
    if row.open > 0 && row.cases_judged() > 0 {
        extent.push(format!("{} untested", row.open));
    }
    let gravest = row.findings.first();
    Cell {
        look,
        tone: if look == Verdict::Fail { word.clone() } else { look.to_string() },
        mark: format!("{symbol} {word}"),
        extent: extent.join(", "),
        failed,
        sentence: gravest.map(|finding| finding.did.clone()).unwrap_or_default(),
        evidence: row.info.id.clone(),
    }
}
