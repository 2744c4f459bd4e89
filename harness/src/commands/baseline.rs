//! `baseline`: the file that accepts a record as it is.

use std::path::Path;

use anyhow::Result;
use hostcheck_reports::current::{Baseline, Verdict};

use super::{load_complete, print};
use crate::sandbox::say;

pub fn execute(path: &Path, out: Option<&Path>) -> Result<()> {
    let run = load_complete(path)?;
    for broken in run.scenarios.iter().filter(|scenario| scenario.verdict == Verdict::Error) {
        say(format_args!("warning: {:?} is an `error`, which no baseline excuses", broken.id));
    }
    let baseline = Baseline::of(&run);
    out.map_or_else(|| print(&baseline), |file| baseline.save(file))
}
