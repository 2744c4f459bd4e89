//! `report`, `diff` and `baseline`, which need stored records and nothing else.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hostcheck_reports::{Baseline, Diff, Run, Verdict, merge_shards, write_reports};

use super::{Exit, print};

pub fn report(paths: &[PathBuf], out: &Path) -> Result<()> {
    let runs = merge_shards(paths.iter().map(|path| Run::load(path)).collect::<Result<_>>()?)?;
    write_reports(&runs, out)?;
    // Merged shards are a record of their own, for `diff` and `baseline`.
    if let ([whole], [_, _, ..]) = (&runs[..], paths) {
        whole.save(out)?;
    }
    print(format_args!("Wrote {}\n", out.join("report.html").display()))
}

pub fn diff(old: &Path, new: &Path) -> Result<Exit> {
    let diff = Diff::between(&load_complete(old)?, &load_complete(new)?);
    print(&diff)?;
    Ok(if diff.has_regression() { Exit::Unexpected } else { Exit::Expected })
}

pub fn baseline(path: &Path) -> Result<()> {
    let run = load_complete(path)?;
    for broken in run.scenarios.iter().filter(|scenario| scenario.verdict == Verdict::Error) {
        eprintln!("warning: {:?} is an `error`, which no baseline excuses", broken.id);
    }
    print(Baseline::of(&run))
}

/// What an interrupted run never reached would look as if it were gone, or passing.
fn load_complete(path: &Path) -> Result<Run> {
    let run = Run::load(path)?;
    ensure!(
        run.complete,
        "{}: the run was interrupted, so the record is incomplete",
        path.display()
    );
    Ok(run)
}
