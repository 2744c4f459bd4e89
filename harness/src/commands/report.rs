//! `report`: the reports of stored records.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hostcheck_reports::{
    Baseline, Run, check_out_folder, merge_shards, result_line, write_reports,
};

use super::gate::gate;
use super::{Exit, print};

#[derive(clap::Args)]
pub struct Report {
    /// Shards of one run are merged
    #[arg(required = true, value_name = "RUN.json")]
    records: Vec<PathBuf>,
    /// Where the reports go
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Gate the run on this file, and exit as `run` would
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
}

impl Report {
    pub fn execute(self) -> Result<Exit> {
        let records = self.records.iter().map(|path| Run::load(path));
        let mut runs = merge_shards(records.collect::<Result<_>>()?)?;
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose()?;
        ensure!(
            baseline.is_none() || runs.len() == 1,
            "--baseline gates one run, and these are {}",
            runs.len()
        );
        check_out_folder(&self.out)?;

        baseline.iter().for_each(|baseline| baseline.annotate(&mut runs[0]));
        write_reports(&runs, &self.out)?;
        // Merged shards are a record of their own, for `diff` and `baseline`.
        if let ([whole], [_, _, ..]) = (&runs[..], &self.records[..]) {
            whole.save(&self.out)?;
        }
        runs.iter().try_for_each(|run| print(result_line(run)))?;
        print(format_args!("Wrote {}\n", self.out.join("report.html").display()))?;
        baseline.map_or(Ok(Exit::Expected), |baseline| gate(&runs[0], Some(&baseline)))
    }
}
