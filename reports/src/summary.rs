//! A run's results, by requirement. Every rendering starts from here.

use std::collections::{BTreeMap, HashMap};

use crate::problem::Problem;
use crate::{
    Coverage, Finding, RequirementInfo, Run, ScenarioResult, Verdict, clip, clip_middle, counted,
    map_strings, visible,
};

const MAX_TEXT_BYTES: usize = 4000;
const MAX_NAME_BYTES: usize = 100;
const MAX_NOTES: usize = 12;
const MAX_NOTE_BYTES: usize = 400;
const FILTERS_NAMED: usize = 5;

/// A run whose every string is bounded, and has been through [`visible`]. Renderers take no other.
pub(crate) struct Printable(Run);

impl Printable {
    pub fn new(run: &Run) -> Self {
        let mut show = |text: &str| visible(&clip_middle(text, MAX_TEXT_BYTES));
        // One scenario at a time, so that a large record is never held as JSON as well.
        let scenarios =
            run.scenarios.iter().map(|scenario| map_strings(scenario, &mut show)).collect();
        let mut heading = map_strings(&Run { scenarios: Vec::new(), ..run.clone() }, &mut show);
        let host = &mut heading.host;
        for name in [&mut host.name, &mut host.version] {
            *name = clip(name, MAX_NAME_BYTES);
        }
        for list in [&mut host.notes, &mut host.own_forms, &mut host.revisions] {
            *list = list.iter().take(MAX_NOTES).map(|note| clip(note, MAX_NOTE_BYTES)).collect();
        }
        Self(Run { scenarios, ..heading })
    }

    pub fn summary(&self) -> Summary<'_> {
        let run = &self.0;
        let mut by_requirement: HashMap<&str, Vec<_>> = HashMap::new();
        for scenario in &run.scenarios {
            by_requirement.entry(&scenario.requirement).or_default().push(scenario);
        }
        let rows = run.catalogue.iter().filter_map(|info| {
            Some(Row {
                info,
                verdict: *run.requirements.get(&info.id)?,
                open: run.coverage_of(&info.id).filter(|&row| Coverage::is_open(row)).count(),
                scenarios: by_requirement.remove(info.id.as_str()).unwrap_or_default(),
                findings: run
                    .findings
                    .iter()
                    .filter(|finding| finding.concerns(&info.id))
                    .collect(),
            })
        });
        let mut summary = Summary { run, rows: rows.collect(), problems: Vec::new() };
        summary.problems = summary.rank_problems();
        summary
    }
}

pub(crate) struct Summary<'a> {
    pub run: &'a Run,
    /// The requirements that have a result or a finding, in the order of the catalogue.
    pub rows: Vec<Row<'a>>,
    pub problems: Vec<Problem<'a>>,
}

pub(crate) struct Row<'a> {
    pub info: &'a RequirementInfo,
    pub verdict: Verdict,
    /// How many of its scenarios are for this host, and gave no answer.
    pub open: usize,
    pub scenarios: Vec<&'a ScenarioResult>,
    pub findings: Vec<&'a Finding>,
}

/// The requirements whose ids begin alike, such as `scope`.
pub(crate) struct Boundary<'a> {
    pub name: &'a str,
    pub rows: Vec<&'a Row<'a>>,
}

impl Summary<'_> {
    pub fn boundaries(&self) -> Vec<Boundary<'_>> {
        let mut boundaries: Vec<Boundary<'_>> = Vec::new();
        for row in &self.rows {
            let name = row.info.id.split('.').next().unwrap_or_default();
            match boundaries.iter_mut().find(|boundary| boundary.name == name) {
                Some(boundary) => boundary.rows.push(row),
                None => boundaries.push(Boundary { name, rows: vec![row] }),
            }
        }
        boundaries
    }

    pub fn judged(&self) -> usize {
        self.rows.iter().map(Row::cases_judged).sum()
    }

    /// How many scenarios have each verdict.
    pub fn tally(&self) -> Vec<(String, usize)> {
        let mut counts = BTreeMap::new();
        for scenario in &self.run.scenarios {
            *counts.entry((scenario.verdict, scenario.word())).or_default() += 1;
        }
        counts.into_iter().map(|((_, word), count)| (word, count)).collect()
    }

    /// Such as `12 pass, 1 fail`.
    pub fn counts(&self) -> String {
        let counts =
            Vec::from_iter(self.tally().iter().map(|(word, count)| format!("{count} {word}")));
        if counts.is_empty() { "none ran".into() } else { counts.join(", ") }
    }

    /// For a reader who sees a fault beside scenarios that all passed.
    pub fn why_none_failed(&self) -> Option<&'static str> {
        let findings = &self.run.findings;
        (!findings.is_empty() && findings.iter().all(|finding| finding.fails.is_empty()))
            .then_some("The faults were seen in passing, in scenarios that test something else. Those scenarios pass, and the faults count all the same.")
    }

    /// Why the run covers less than its profiles, if it does.
    pub fn narrowing(&self) -> Option<String> {
        let (run, mut reasons) = (self.run, Vec::new());
        if !run.complete {
            reasons.push(
                "The run was interrupted and is incomplete. `--resume RUN.json` runs the rest."
                    .into(),
            );
        }
        match run.filters.len() {
            0 => {}
            _ if run.sample => reasons.push("One scenario of each requirement ran.".into()),
            1..=FILTERS_NAMED => reasons
                .push(format!("Only the scenarios that match `{}` ran.", run.filters.join("`, `"))),
            _ => reasons.push("Only a selection of the scenarios ran.".into()),
        }
        reasons.extend(run.shard.map(|shard| format!("This is shard {shard}.")));
        (!reasons.is_empty()).then(|| reasons.join(" "))
    }
}

impl<'a> Row<'a> {
    pub fn with(&self, verdict: Verdict) -> Vec<&'a ScenarioResult> {
        self.scenarios.iter().copied().filter(|scenario| scenario.verdict == verdict).collect()
    }

    pub fn cases(&self, verdict: Verdict) -> usize {
        self.with(verdict).len()
    }

    pub fn cases_judged(&self) -> usize {
        self.cases(Verdict::Pass) + self.cases(Verdict::Fail)
    }

    /// It shows no fault only because the host's maker intends what was seen in some mode.
    pub fn is_by_design(&self) -> bool {
        self.findings.is_empty() && self.scenarios.iter().any(|result| result.is_by_design())
    }

    /// What the host did about this requirement.
    pub fn sentence(&self) -> String {
        if !self.findings.is_empty() {
            let told = self.findings.iter().map(|finding| finding.sentence_under(&self.info.id));
            return Vec::from_iter(told).join(" ");
        }
        let passed = self.cases(Verdict::Pass);
        let intended = self.scenarios.iter().filter(|result| result.is_by_design()).count();
        if intended > 0 {
            let passed = counted(passed, "case");
            return format!("It did so in {passed}. In {intended} more it did not, by design.");
        }
        let worst = self.scenarios.iter().rev().max_by_key(|scenario| scenario.verdict);
        match (passed, self.open) {
            (0, _) => format!("Not tested. {}", worst.map_or("", |worst| worst.sentence())),
            (_, 0) => format!("It did so in {}.", counted(passed, "case")),
            (_, rest) => format!(
                "It did so in {}, and {rest} more could not be tested or did not run.",
                counted(passed, "case")
            ),
        }
    }
}

/// Results that have the same sentence, with the commonest first.
pub(crate) fn alike<'a>(results: &[&'a ScenarioResult]) -> Vec<Vec<&'a ScenarioResult>> {
    let mut groups: Vec<Vec<&ScenarioResult>> = Vec::new();
    let mut places = HashMap::new();
    for &result in results {
        let place = *places.entry(result.sentence()).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[place].push(result);
    }
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    groups
}
