//! What changed between two runs.

use std::fmt;

use crate::{Baseline, Change, ChangeKind, Coverage, Entry, Run, Verdict, visible};

/// Its `Display` is the report.
#[derive(Debug)]
pub struct Diff {
    title: String,
    changes: Vec<Change>,
}

impl Diff {
    /// The older run is taken for a baseline, which also knows what was judged and what broke.
    pub fn of(old: &Run, new: &Run) -> Self {
        let mut before = Baseline::default();
        before.update(old);
        let judged = old.coverage.iter().filter(|(_, row)| **row == Coverage::Judged);
        before.driven = judged.map(|(id, _)| id.clone()).collect();
        let broken = old.scenarios.iter().filter(|result| result.verdict == Verdict::Error);
        before.accept.extend(broken.map(Entry::for_result));

        let mut changes = before.compare(new);
        changes.sort_by_key(|change| change.kind);
        Self { title: visible(&format!("{} -> {}", old.host.title(), new.host.title())), changes }
    }

    /// Whether the two behave alike, whichever hosts they are.
    pub fn is_empty(&self) -> bool {
        self.changes.iter().all(|change| change.kind == ChangeKind::Mismatch)
    }

    pub fn has_regression(&self) -> bool {
        self.changes
            .iter()
            .any(|change| !matches!(change.kind, ChangeKind::Gone | ChangeKind::Mismatch))
    }
}

fn heading(kind: ChangeKind) -> &'static str {
    match kind {
        ChangeKind::NewFinding | ChangeKind::NewDoubt | ChangeKind::NewError => "Regressions",
        ChangeKind::LessCoverage => "Regressions that lose coverage",
        ChangeKind::NotRun => "No longer run",
        ChangeKind::Gone => "Fixes",
        ChangeKind::Mismatch => "Other changes",
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.title)?;
        if self.is_empty() {
            writeln!(out, "\nNo verdict changed for the worse, and no finding is new or gone.")?;
        }
        for alike in self.changes.chunk_by(|a, b| heading(a.kind) == heading(b.kind)) {
            writeln!(out, "\n{} ({})", heading(alike[0].kind), alike.len())?;
            alike.iter().try_for_each(|change| writeln!(out, "  {}", change.text))?;
        }
        Ok(())
    }
}
