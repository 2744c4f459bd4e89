//! `baseline`: the file that accepts a record as it is.

use std::path::Path;

use anyhow::Result;
use hostcheck_reports::current::{Baseline, Verdict};

use super::{load_complete, print};

pub fn execute(path: &Path) -> Result<()> {
    let run = load_complete(path)?;
    for broken in run.scenarios.iter().filter(|scenario| scenario.verdict == Verdict::Error) {
        eprintln!("warning: {:?} is an `error`, which no baseline excuses", broken.id);
    }
    print(Baseline::of(&run))
}
