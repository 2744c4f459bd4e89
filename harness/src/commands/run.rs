//! `run`: the suite against a host.

use std::path::PathBuf;

use anyhow::Result;

use super::Exit;
use super::run_options::{Invocation, RunOptions};
use crate::hosts::Subject;
use crate::sandbox::own_binary::text_of;

const RUN_EXAMPLES: &str = "\
Examples:
  hostcheck run codex@0.177.3 --profile rotating --out results
  hostcheck run claude-code --bin ./claude --filter 'scope.*'
  hostcheck run --baseline baseline.toml -- node adapter.js";

#[derive(clap::Args)]
#[command(after_help = RUN_EXAMPLES)]
pub struct HostRun {
    /// reference, codex, claude-code or flawed:FLAW. With @VERSION, npm fetches that release
    #[arg(default_value = "reference")]
    host: String,
    /// The host's binary [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    bin: Option<PathBuf>,
    #[command(flatten)]
    options: RunOptions,
    /// The command that starts your own adapter
    #[arg(last = true, conflicts_with_all = ["host", "bin"])]
    adapter: Vec<String>,
}

impl HostRun {
    pub fn execute(self) -> Result<Exit> {
        let mut before_options = vec!["run".into()];
        if self.adapter.is_empty() {
            before_options.push(self.host.clone());
        }
        if let Some(binary) = &self.bin {
            before_options.extend(["--bin".into(), text_of(binary)?]);
        }
        let invocation = Invocation { before_options, after_dashes: self.adapter.clone() };
        self.options.execute(&invocation, |interruption| match self.adapter.is_empty() {
            true => Subject::named(&self.host, self.bin.as_deref(), interruption),
            false => Ok(Subject::of_adapter(self.adapter)),
        })
    }
}
