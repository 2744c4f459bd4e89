//! What the tests of the gate share.

use hostcheck_reports::{Baseline, ChangeKind, Run};

/// The kinds of the changes that turn `run` red.
pub fn gate(baseline: &Baseline, run: &Run) -> Vec<ChangeKind> {
    let changes = baseline.compare(run).into_iter();
    changes.filter(|change| change.fails_gate()).map(|change| change.kind).collect()
}
