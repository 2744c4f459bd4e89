//! `run`: the suite against a host.

use anyhow::Result;

use super::Exit;
use super::host_choice::HostChoice;
use super::run_options::RunOptions;

const RUN_EXAMPLES: &str = "\
Examples:
  hostcheck run codex@0.177.3 --profile rotating --out results
  hostcheck run claude-code --bin ./claude --filter 'scope.*'
  hostcheck run --baseline baseline.toml -- node adapter.js";

#[derive(clap::Args)]
#[command(after_help = RUN_EXAMPLES)]
pub struct HostRun {
    #[command(flatten)]
    host: HostChoice,
    #[command(flatten)]
    options: RunOptions,
}

impl HostRun {
    pub fn execute(mut self) -> Result<Exit> {
        for values in self.options.lists() {
            self.host.reclaim_from(values);
        }
        let earlier = self.options.earlier.load()?;
        self.host.fall_back_on(earlier.as_ref().and_then(|run| run.built_in()));
        self.options
            .execute(earlier, &self.host.invocation()?, |interruption| {
                self.host.subject(interruption)
            })
            .map(|(exit, _)| exit)
    }
}
