//! One module for each command, or for a few that belong together.

pub mod check_adapter;
pub mod list;
pub mod mock;
pub mod records;
pub mod run;
pub mod schema;
pub mod selftest;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use hostcheck_scenarios::Suite;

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
        Ok(self.folders.iter().try_fold(Suite::built_in()?, |suite, dir| suite.with_folder(dir))?)
    }
}

/// A reader that stops early, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match write!(io::stdout().lock(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
