//! `consumer`: the consumer profile against a tool server.

use anyhow::Result;
use hostcheck_reports::{CheckRole, ScenarioResult, Verdict};

use super::host_choice::Invocation;
use super::run_options::RunOptions;
use super::{Exit, print};
use crate::hosts::{Subject, ToolOptions};
use crate::sandbox::own_binary::own_command;

const CONSUMER_EXAMPLES: &str = "\
Examples:
  hostcheck consumer -- hostcheck-reference tool-server
  hostcheck consumer --tool scan --acted-when /structuredContent/ran=true -- python3 server.py";

const CONTROL_HINT: &str = "
The tool refused a good grant, so its other refusals prove nothing. It may need one of these:
  --grant LEVEL:SOURCE   another grant than tac1:user
  --meta JSON            more that its host puts in _meta, such as a thread's id
  --arguments JSON       its arguments
  --acted-when P=VALUE   another sign that it has acted
";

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
        let earlier = self.options.earlier.load()?;
        let (exit, run) =
            self.options.execute(earlier, &invocation, |_| Ok(Subject::of_adapter(adapter)))?;
        if run.iter().flat_map(|run| &run.scenarios).any(refused_good_grant) {
            print(CONTROL_HINT)?;
        }
        Ok(exit)
    }
}

fn refused_good_grant(result: &ScenarioResult) -> bool {
    let is_control = |role| role == CheckRole::Control || result.requirement == "consumer.granted";
    result.verdict != Verdict::Error
        && result.checks.iter().any(|check| !check.holds && is_control(check.role))
}
