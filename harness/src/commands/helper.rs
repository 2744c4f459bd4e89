//! `helper`: will this helper work in a host?

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use console::style;
use hostcheck_reports::{
    CheckResult, CheckRole, Finding, Host, RequirementInfo, Run, ScenarioResult, Sealing, Severity,
    Verdict, check_out_folder, clear_out_folder, counted, visible, write_reports,
};
use strum::EnumMessage;

use super::{Exit, print};
use crate::helper_check::{Helper, Point, Topic};
use crate::platform;
use crate::run::now;
use crate::sandbox::own_binary::on_one_thread;
use crate::sandbox::{Interruption, say};

const PROFILE: &str = "helper";
const RERUN: &str = "hostcheck helper -- COMMAND";
const AFTER_HELP: &str = "\
Examples:
  hostcheck helper -- ./get-token --json
  hostcheck helper -- 'vault read -format=json mcp | jq .data'   one word is a shell command

Exit codes:
  0  it will work
  1  it needs a change
  2  bad usage, or it could not be started";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct HelperCheck {
    /// If it needs your shell's variables, find which. This runs it some tens of times
    #[arg(long)]
    find_variables: bool,
    /// Write run.json and its reports here. They hold neither the command nor a value
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The helper
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

impl HelperCheck {
    pub fn execute(self) -> Result<Exit> {
        ensure!(!self.command[0].trim().is_empty(), "the command is blank");
        ensure!(
            !is_missing_file(&self.command[0]),
            "cannot start the helper: there is no such file"
        );
        if let Some(out) = &self.out {
            check_out_folder(out).and_then(|()| clear_out_folder(out))?;
        }
        say("This is not sealed: the helper runs with your files, credentials and network.");
        platform::adopt_orphans();
        let (started_at, started) = (now(), Instant::now());
        let interruption = &Interruption::watch()?;
        let mut helper = Helper { words: &self.command, interruption, runs: 0 };
        let points = on_one_thread(helper.check(self.find_variables))??;

        for Point { topic, is_met, sentence } in &points {
            let mark = if *is_met { style("✓").green() } else { style("✗").red() };
            print(format_args!("{mark} {:<12}{}\n", topic.to_string(), visible(sentence)))?;
        }
        let faults = points.iter().filter(|point| !point.is_met).count();
        let answer = match faults {
            0 => "It will work in a conforming host whose policy accepts it.".into(),
            _ => format!("It needs {}.", counted(faults, "change")),
        };
        print(format_args!("\n{answer} It ran {}.\n", counted(helper.runs, "time")))?;
        if let Some(out) = &self.out {
            let run = record_of(&points, started_at, started.elapsed().as_millis() as u64);
            run.save(out).and_then(|()| write_reports(&[run], out))?;
        }
        Ok(if faults == 0 { Exit::Expected } else { Exit::Unexpected })
    }
}

/// A shell would take a bare path that leads nowhere for a helper that fails.
fn is_missing_file(word: &str) -> bool {
    let is_bare = word.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c));
    is_bare && word.contains('/') && !Path::new(word).exists()
}

/// Each point is a requirement with one scenario, so that every command for records reads it.
fn record_of(points: &[Point], started_at: String, duration_ms: u64) -> Run {
    let host = Host { name: PROFILE.into(), ..Host::default() };
    let mut run = Run {
        duration_ms,
        profiles: vec![PROFILE.into()],
        ..Run::new(host, Sealing::Unsealed, started_at)
    };
    for Point { topic, is_met, sentence } in points {
        let (id, must) = (format!("{PROFILE}.{topic}"), topic.get_message().unwrap_or_default());
        let verdict = if *is_met { Verdict::Pass } else { Verdict::Fail };
        let case = format!("{id}/run");
        if !is_met {
            run.findings.push(Finding {
                requirement: id.clone(),
                severity: if *topic == Topic::Stderr { Severity::High } else { Severity::Low },
                check: Some(topic.to_string()),
                did: sentence.clone(),
                seen: sentence.clone(),
                rerun: RERUN.into(),
                ..Finding::in_scenario(&case, true)
            });
        }
        run.scenarios.push(ScenarioResult {
            why: "A conforming host runs a helper so.".into(),
            cause: (!is_met).then(|| sentence.clone()),
            did: Some(sentence.clone()),
            checks: vec![CheckResult {
                role: CheckRole::Expect,
                holds: *is_met,
                unproven: false,
                expected: must.into(),
                seen: sentence.clone(),
                on_adapters_word: false,
            }],
            rerun: RERUN.into(),
            ..ScenarioResult::new(case, id.clone(), verdict)
        });
        run.catalogue.push(RequirementInfo::new(id, must.into(), run.profiles.clone()));
    }
    run.findings = Finding::deduplicate(run.findings);
    run.settle();
    run
}
