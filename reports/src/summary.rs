//! What every rendering says about a run, worked out once.

use std::collections::{BTreeMap, HashMap};

use crate::current::{
    Conformance, RequirementInfo, Run, ScenarioResult, Verdict, map_strings, visible,
};

/// A run whose every string has been through [`visible`]. Renderers take no other kind.
pub(crate) struct Printable(Run);

impl Printable {
    pub fn new(run: &Run) -> Self {
        let mut show = |text: &str| visible(text);
        // One scenario at a time, so that a large record is never held as JSON as well.
        let scenarios =
            run.scenarios.iter().map(|scenario| map_strings(scenario, &mut show)).collect();
        let heading = Run { scenarios: Vec::new(), ..run.clone() };
        Self(Run { scenarios, ..map_strings(&heading, &mut show) })
    }

    pub fn summary(&self) -> Summary<'_> {
        let run = &self.0;
        let mut by_requirement: HashMap<&str, Vec<_>> = HashMap::new();
        for scenario in &run.scenarios {
            by_requirement.entry(&scenario.requirement).or_default().push(scenario);
        }
        let rows = run.catalogue.iter().filter_map(|info| {
            let scenarios = by_requirement.remove(info.id.as_str())?;
            let verdict = Verdict::of_all(scenarios.iter().map(|scenario| scenario.verdict))?;
            Some(Row { info, verdict, scenarios })
        });
        Summary { run, rows: rows.collect() }
    }
}

pub(crate) struct Summary<'a> {
    pub run: &'a Run,
    /// The requirements that ran, in the order of the catalogue.
    pub rows: Vec<Row<'a>>,
}

pub(crate) struct Row<'a> {
    pub info: &'a RequirementInfo,
    pub verdict: Verdict,
    pub scenarios: Vec<&'a ScenarioResult>,
}

pub(crate) struct ProfileLine<'a> {
    pub name: &'a str,
    pub conformance: Conformance,
    pub wording: String,
    pub passed: usize,
    pub total: usize,
}

pub(crate) struct Boundary<'a> {
    pub name: &'a str,
    pub verdict: Verdict,
    pub rows: Vec<&'a Row<'a>>,
}

impl<'a> Summary<'a> {
    pub fn profiles(&self) -> Vec<ProfileLine<'a>> {
        let line = |name: &'a String| {
            let total =
                self.run.catalogue.iter().filter(|info| info.profiles.contains(name)).count();
            let rows = || self.rows.iter().filter(|row| row.info.profiles.contains(name));
            let passed = rows()
                .filter(|row| {
                    row.verdict == Verdict::Pass && row.scenarios.len() == row.info.scenarios
                })
                .count();
            let conformance = match rows().any(|row| row.verdict.is_bad()) {
                true => Conformance::Failed,
                false if passed == total && total > 0 && self.run.complete => Conformance::Conforms,
                false => Conformance::Partial,
            };
            let mut wording = conformance.to_string();
            if conformance == Conformance::Conforms && self.rests_on_own_limits(name) {
                wording += " with its own limits";
            }
            ProfileLine { name, conformance, wording, passed, total }
        };
        self.run.profiles.iter().map(line).collect()
    }

    /// The other profiles have no helper and no lookup.
    pub fn rests_on_own_limits(&self, profile: &str) -> bool {
        !self.run.host.own_limits.is_empty() && !matches!(profile, "static" | "consumer")
    }

    pub fn boundaries(&self) -> Vec<Boundary<'_>> {
        let mut boundaries: Vec<Boundary<'_>> = Vec::new();
        for row in &self.rows {
            let name = row.info.id.split('.').next().unwrap_or_default();
            match boundaries.iter_mut().find(|boundary| boundary.name == name) {
                Some(boundary) => {
                    boundary.verdict =
                        Verdict::of_all([boundary.verdict, row.verdict]).unwrap_or(row.verdict);
                    boundary.rows.push(row);
                }
                None => boundaries.push(Boundary { name, verdict: row.verdict, rows: vec![row] }),
            }
        }
        boundaries
    }

    /// The requirements that went wrong: errors, then failures, then the inconclusive, each by impact.
    pub fn problems(&self) -> Vec<&Row<'a>> {
        let mut problems: Vec<_> = self.rows.iter().filter(|row| row.verdict.is_bad()).collect();
        problems.sort_by_key(|row| (std::cmp::Reverse(row.verdict), row.info.impact));
        problems
    }

    /// The unsupported scenarios, by cause.
    pub fn unsupported(&self) -> BTreeMap<&'a str, Vec<&'a ScenarioResult>> {
        let mut causes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for scenario in
            self.run.scenarios.iter().filter(|scenario| scenario.verdict == Verdict::Unsupported)
        {
            causes.entry(scenario.cause.as_deref().unwrap_or_default()).or_default().push(scenario);
        }
        causes
    }

    pub fn counts(&self) -> String {
        counts(self.run.scenarios.iter())
    }

    /// What the search for secrets left out, if anything.
    pub fn unsearched(&self) -> Option<String> {
        let mut affected = self.run.scenarios.iter().filter(|one| !one.unsearched.is_empty());
        let first = affected.next()?;
        Some(format!(
            "The search for secrets left something out in {} of the scenarios. In {}: {}.",
            1 + affected.count(),
            first.id,
            first.unsearched[0]
        ))
    }

    /// Why the run covers less than its profiles, if it does.
    pub fn narrowing(&self) -> Option<String> {
        let run = self.run;
        let reasons: Vec<_> = [
            (!run.complete).then(|| "The run was interrupted and is incomplete.".into()),
            (!run.filters.is_empty())
                .then(|| format!("Only the scenarios that match {} ran.", run.filters.join(", "))),
            run.shard.map(|shard| format!("This is shard {shard}.")),
        ]
        .into_iter()
        .flatten()
        .collect();
        (!reasons.is_empty()).then(|| reasons.join(" "))
    }
}

impl Row<'_> {
    /// The first scenario with the worst verdict.
    pub fn worst(&self) -> &ScenarioResult {
        let worst = self.scenarios.iter().rev().max_by_key(|scenario| scenario.verdict);
        worst.expect("a row has a scenario")
    }

    pub fn counts(&self) -> String {
        counts(self.scenarios.iter().copied())
    }

    /// The part of the id after the boundary.
    pub fn short_name(&self) -> &str {
        self.info.id.split_once('.').map_or(&self.info.id, |(_, name)| name)
    }
}

impl Boundary<'_> {
    pub fn counts(&self) -> String {
        counts(self.rows.iter().flat_map(|row| row.scenarios.iter().copied()))
    }
}

/// Such as `12 pass, 1 fail`.
fn counts<'a>(scenarios: impl Iterator<Item = &'a ScenarioResult>) -> String {
    let mut counts: BTreeMap<Verdict, usize> = BTreeMap::new();
    scenarios.for_each(|scenario| *counts.entry(scenario.verdict).or_default() += 1);
    let counts: Vec<_> =
        counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
    if counts.is_empty() { "none ran".into() } else { counts.join(", ") }
}

/// A heading for each run. Runs of one host and version are told apart by their place.
pub(crate) fn titles(summaries: &[Summary<'_>]) -> Vec<String> {
    let hosts: Vec<_> = summaries.iter().map(|summary| summary.run.host.title()).collect();
    let title = |(place, host)| match hosts.iter().filter(|other| *other == host).count() {
        1 => String::clone(host),
        _ => format!("{host} (run {place})"),
    };
    (1..).zip(&hosts).map(title).collect()
}

/// The requirements of several runs side by side.
pub(crate) struct MatrixRow<'a> {
    pub info: &'a RequirementInfo,
    /// One for each run; `None` where the requirement did not run.
    pub cells: Vec<Option<&'a Row<'a>>>,
}

pub(crate) fn matrix<'a>(summaries: &'a [Summary<'a>]) -> Vec<MatrixRow<'a>> {
    // The fullest run goes first, so that the rows keep the catalogue's order.
    let mut by_size: Vec<_> = summaries.iter().enumerate().collect();
    by_size.sort_by_key(|(_, summary)| std::cmp::Reverse(summary.rows.len()));
    let (mut rows, mut places) = (Vec::new(), HashMap::new());
    for (column, row) in by_size
        .into_iter()
        .flat_map(|(column, summary)| summary.rows.iter().map(move |row| (column, row)))
    {
        let place = *places.entry(&row.info.id).or_insert_with(|| {
            rows.push(MatrixRow { info: row.info, cells: vec![None; summaries.len()] });
            rows.len() - 1
        });
        rows[place].cells[column] = Some(row);
    }
    rows
}
