//! `report`: the reports of stored records.

use std::path::{Path, PathBuf};

use anyhow::Result;
use hostcheck_reports::current::{Run, merge_shards, remove_reports, write_reports};

use super::print;

pub fn execute(paths: &[PathBuf], out: &Path) -> Result<()> {
    remove_reports(out)?;
    let runs = merge_shards(paths.iter().map(|path| Run::load(path)).collect::<Result<_>>()?)?;
    write_reports(&runs, out)?;
    // Merged shards are a record of their own, for `diff` and `baseline`.
    if let ([whole], [_, _, ..]) = (&runs[..], paths) {
        whole.save(out)?;
    }
    print(format_args!("Wrote {}\n", out.join("report.html").display()))
}
