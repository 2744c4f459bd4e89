//! What changed between two runs.

use std::collections::BTreeMap;
use std::fmt;

use crate::current::{Run, Verdict, is_watch_id, visible};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Kind {
    #[strum(to_string = "Regressions")]
    Regression,
    #[strum(to_string = "Regressions that lose coverage")]
    LostPass,
    #[strum(to_string = "No longer run")]
    NotRun,
    #[strum(to_string = "Lost coverage of scenarios that did not pass")]
    LostCoverage,
    #[strum(to_string = "Fixes")]
    Fix,
    #[strum(to_string = "Leaks that were not seen again")]
    LeakGone,
    #[strum(to_string = "Other changes")]
    Other,
    #[strum(to_string = "New scenarios")]
    New,
    #[strum(to_string = "Removed scenarios")]
    Removed,
}

/// Its `Display` is the report.
#[derive(Debug)]
pub struct Diff {
    title: String,
    changes: BTreeMap<Kind, Vec<String>>,
}

impl Diff {
    pub fn of(old: &Run, new: &Run) -> Self {
        let mut verdicts: BTreeMap<&str, [Option<Verdict>; 2]> = BTreeMap::new();
        for (side, run) in [old, new].into_iter().enumerate() {
            for scenario in &run.scenarios {
                verdicts.entry(&scenario.id).or_default()[side] = Some(scenario.verdict);
            }
        }
        let ran_all = covers_as_much(old, new);
        let mut changes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, [before, after]) in
            verdicts.into_iter().filter(|(_, [before, after])| before != after)
        {
            let kind = match (before, after) {
                (None, _) if is_watch_id(id) => Kind::Regression,
                (None, _) => Kind::New,
                // If less ran, the scenarios that showed the leak say so themselves.
                (_, None) if is_watch_id(id) => Kind::LeakGone,
                (_, None) if ran_all => Kind::Removed,
                (_, None) => Kind::NotRun,
                (Some(Verdict::Pass), Some(Verdict::Unsupported)) => Kind::LostPass,
                (Some(Verdict::Pass), _) | (_, Some(Verdict::Error)) => Kind::Regression,
                (_, Some(Verdict::Unsupported)) => Kind::LostCoverage,
                (_, Some(Verdict::Pass)) => Kind::Fix,
                _ => Kind::Other,
            };
            let shown: Vec<_> = [before, after].iter().flatten().map(Verdict::to_string).collect();
            changes.entry(kind).or_default().push(format!(
                "{}: {}",
                visible(id),
                shown.join(" -> ")
            ));
        }
        for profile in old.profiles.iter().filter(|profile| !new.profiles.contains(profile)) {
            changes
                .entry(Kind::NotRun)
                .or_default()
                .insert(0, format!("the profile `{}`", visible(profile)));
        }
        Self { title: visible(&format!("{} -> {}", old.host.title(), new.host.title())), changes }
    }

    /// Whether a pass became anything else, anything became an error, a leak appeared, or less ran.
    pub fn has_regression(&self) -> bool {
        self.changes
            .keys()
            .any(|kind| matches!(kind, Kind::Regression | Kind::LostPass | Kind::NotRun))
    }
}

/// Whether `new` ran every scenario of `old` that still exists.
fn covers_as_much(old: &Run, new: &Run) -> bool {
    let keeps = |before: &[String], after: &[String]| before.iter().all(|one| after.contains(one));
    let results = new.scenarios.iter().filter(|one| !is_watch_id(&one.id));
    let planned: usize = new.catalogue.iter().map(|info| info.scenarios).sum();
    new.is_whole()
        && results.count() >= planned.max(1)
        && keeps(&old.profiles, &new.profiles)
        && keeps(&old.host.revisions, &new.host.revisions)
}

impl fmt::Display for Diff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.title)?;
        if self.changes.is_empty() {
            writeln!(out, "\nNo verdict changed.")?;
        }
        for (kind, lines) in &self.changes {
            writeln!(out, "\n{kind} ({})", lines.len())?;
            lines.iter().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        Ok(())
    }
}
