//! `baseline`: the file that accepts a record as it is.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use hostcheck_reports::{Baseline, Verdict, visible};

use super::{load_complete, print};
use crate::sandbox::say;

pub fn execute(path: &Path, out: Option<&Path>) -> Result<()> {
    let run = load_complete(path)?;
    for broken in run.scenarios.iter().filter(|scenario| scenario.verdict == Verdict::Error) {
        say(format_args!("warning: {:?} is an `error`, which no baseline excuses", broken.id));
    }
    let existing = out.filter(|file| file.metadata().is_ok_and(|about| about.len() > 0));
    let earlier = existing.map(Baseline::load).transpose();
    let mut baseline =
        earlier.context("--out replaces nothing but a baseline")?.unwrap_or_default();
    if let Some(listed) = &baseline.host {
        let tested = visible(&run.host.name);
        ensure!(
            *listed == tested,
            "--out is the baseline of `{listed}`, and this record is of `{tested}`"
        );
    }
    if existing.is_some() {
        for change in baseline.compare(&run).iter().filter(|change| change.fails_gate()) {
            say(format_args!("Changed: {}", change.text));
        }
    }
    baseline.update(&run);
    out.map_or_else(|| print(&baseline), |file| baseline.save(file))
}
