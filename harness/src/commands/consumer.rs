//! `consumer`: the consumer profile against a tool server.

use anyhow::Result;

use super::Exit;
use super::host_choice::Invocation;
use super::run_options::RunOptions;
use crate::hosts::{Subject, ToolOptions};
use crate::sandbox::own_binary::own_command;

const CONSUMER_EXAMPLES: &str = "\
Examples:
  hostcheck consumer --tool access_report -- hostcheck-reference tool-server
  hostcheck consumer --tool scan --acted-when /structuredContent/ran=true -- python3 server.py";

#[derive(clap::Args)]
#[command(after_help = CONSUMER_EXAMPLES)]
pub struct ConsumerRun {
    #[command(flatten)]
    tool: ToolOptions,
    #[command(flatten)]
    options: RunOptions,
}

impl ConsumerRun {
    pub fn execute(self) -> Result<Exit> {
        let words = [vec!["consumer".into()], self.tool.words()].concat();
        let server = self.tool.server;
        let adapter = [&own_command(&["adapter"])?[..], &words, &["--".into()], &server].concat();
        let invocation = Invocation { before_options: words, after_dashes: server };
        self.options.execute(&invocation, |_| Ok(Subject::of_adapter(adapter)))
    }
}
