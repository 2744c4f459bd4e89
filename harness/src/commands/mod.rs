//! One file for each command.

mod baseline;
mod bisect;
mod check_adapter;
mod cli;
mod consumer;
mod diff;
mod earlier_run;
mod explain;
mod explore;
mod gate;
mod helper;
mod host_choice;
mod list;
mod mock;
mod proofs;
mod report;
mod role;
mod run;
mod run_options;
mod schema;
mod selftest;
mod serve;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hostcheck_reports::{Run, visible};
use hostcheck_scenarios::Suite;

pub use self::cli::Cli;
use crate::sandbox::say;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Expected = 0,
    Unexpected = 1,
    Broken = 2,
}

#[derive(clap::Args)]
pub struct SuiteOptions {
    /// Add your own scenarios and requirements from this folder
    #[arg(long = "scenarios", value_name = "DIR")]
    folders: Vec<PathBuf>,
}

impl SuiteOptions {
    fn load(&self) -> Result<Suite> {
        let suite = self
            .folders
            .iter()
            .try_fold(Suite::built_in()?, |suite, dir| suite.with_folder(dir))?;
        for warning in &suite.warnings {
            say(format!(
                "warning: {}",
                warning.lines().map(visible).collect::<Vec<_>>().join("\n")
            ));
        }
        Ok(suite)
    }
}

/// What an interrupted or empty run never reached would look as if it were gone, or passing.
fn load_complete(path: &Path) -> Result<Run> {
    let (run, file) = (Run::load(path)?, path.display());
    ensure!(run.complete, "{file}: the run was interrupted, so the record is incomplete");
    ensure!(!run.scenarios.is_empty(), "{file}: the record holds no scenario");
    Ok(run)
}

/// A reader that stops early, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match write!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
