//! The command line.

use std::path::PathBuf;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::role::Role;
use super::{
    Exit, baseline, bisect, check_adapter, consumer, diff, explain, explore, helper, list, mock,
    print, report, run, schema, selftest, serve,
};
use crate::hosts::BuiltIn;

const EXAMPLES: &str = "\
Examples:
  hostcheck run                                     the reference host, every profile
  hostcheck run flawed:kills-only-child             what a failure looks like
  hostcheck run codex@latest --out results          a release from npm, with reports
  hostcheck run --profile rotating -- ./my-adapter  your own host
  hostcheck serve                                   a host that you operate by hand
  hostcheck helper -- ./get-token                   your own helper
  hostcheck explain scope.redirect-cross-origin     what a requirement asks, and why

Exit codes:
  0  nothing unexpected
  1  a finding or an inconclusive that no baseline accepts, less coverage, or a stale entry
  2  bad usage, an error, an interrupted run, or no scenario ran";

/// Tests how an MCP host handles secrets and authority.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the suite against a host
    Run(run::HostRun),
    /// Serve mocks for a host that you operate yourself, such as an editor
    Serve(serve::Serve),
    /// Run the consumer profile against a stdio tool server
    Consumer(Box<consumer::ConsumerRun>),
    /// Check that your own headers helper will work in a host
    Helper(helper::HelperCheck),
    /// Look for faults in a host with generated cases
    Explore(explore::Explore),
    /// List the requirements and their scenarios
    List(list::List),
    /// Explain a boundary, a requirement or a scenario
    Explain(explain::Explain),
    /// Find out, step by step, whether an adapter is broken
    CheckAdapter(check_adapter::CheckAdapter),
    /// Prove that every scenario can fail
    Selftest(selftest::Selftest),
    /// Make reports from stored records: one run's, or a matrix of several
    Report(report::Report),
    /// Show what changed between two records, and exit 1 on a regression
    Diff {
        #[arg(value_name = "OLD.json")]
        old: PathBuf,
        #[arg(value_name = "NEW.json")]
        new: PathBuf,
    },
    /// Print the baseline that accepts a record as it is
    Baseline {
        #[arg(value_name = "RUN.json")]
        record: PathBuf,
        /// Write it to this file, in place of printing it. An earlier baseline there keeps its reasons,
        /// its comments and the entries outside the run
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Find the first release of a host at which the verdicts change
    Bisect(bisect::Bisect),
    /// Start one mock or helper on its own, and print its address and its journal
    Mock(mock::Mock),
    /// Print the JSON Schema of a file format or a protocol message
    Schema { format: schema::Format },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Speak the adapter protocol on stdio, for a built-in host
    #[command(subcommand)]
    Adapter(BuiltIn),
    #[command(flatten)]
    Role(Role),
}

impl Command {
    pub fn execute(self) -> Result<Exit> {
        match self {
            Self::Run(command) => return command.execute(),
            Self::Serve(command) => return command.execute(),
            Self::Consumer(command) => return command.execute(),
            Self::Helper(command) => return command.execute(),
            Self::Bisect(command) => return command.execute(),
            Self::Explore(command) => return command.execute(),
            Self::CheckAdapter(command) => return command.execute(),
            Self::Selftest(command) => return command.execute(),
            Self::Diff { old, new } => return diff::execute(&old, &new),
            Self::List(command) => command.execute()?,
            Self::Explain(command) => command.execute()?,
            Self::Report(command) => return command.execute(),
            Self::Baseline { record, out } => baseline::execute(&record, out.as_deref())?,
            Self::Mock(command) => command.execute()?,
            Self::Schema { format } => print(format_args!("{:#}\n", format.schema().as_value()))?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "hostcheck", &mut script);
                print(String::from_utf8(script)?)?;
            }
            Self::Adapter(adapter) => adapter.serve()?,
            Self::Role(role) => role.play()?,
        }
        Ok(Exit::Expected)
    }
}
