//! What changed between two runs.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Run, Verdict, visible};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Kind {
    #[strum(to_string = "Regressions")]
    Regression,
    #[strum(to_string = "Regressions that lose coverage")]
    LostPass,
    #[strum(to_string = "Lost coverage of scenarios that did not pass")]
    LostCoverage,
    #[strum(to_string = "Fixes")]
    Fix,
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
    pub fn between(old: &Run, new: &Run) -> Self {
        let mut verdicts: BTreeMap<&str, [Option<Verdict>; 2]> = BTreeMap::new();
        for (side, run) in [old, new].into_iter().enumerate() {
            for scenario in &run.scenarios {
                verdicts.entry(&scenario.id).or_default()[side] = Some(scenario.verdict);
            }
        }
        // A scenario for a revision that the adapter stops declaring is left out of its runs.
        let dropped = |id: &str| {
            let revision = old.scenarios.iter().find(|one| one.id == id)?.revision.as_ref()?;
            Some(old.host.revisions.contains(revision) && !new.host.revisions.contains(revision))
        };
        let mut changes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (id, [before, after]) in
            verdicts.into_iter().filter(|(_, [before, after])| before != after)
        {
            let kind = match (before, after) {
                (None, _) => Kind::New,
                (Some(Verdict::Pass), None) if dropped(id) == Some(true) => Kind::LostPass,
                (_, None) => Kind::Removed,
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
        Self { title: visible(&format!("{} -> {}", old.host.title(), new.host.title())), changes }
    }

    /// Whether a pass became anything else, or anything became an error.
    pub fn has_regression(&self) -> bool {
        self.changes.keys().any(|kind| matches!(kind, Kind::Regression | Kind::LostPass))
    }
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
