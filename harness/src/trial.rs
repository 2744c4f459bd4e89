//! Runs one trial, from its stage to its judged checks.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use hostcheck_mocks::{Event, MAX_JOURNAL_BYTES};
use hostcheck_reports::{CheckResult, CheckRole, Moment, clip};
use hostcheck_scenarios::{Check, Trial};
use walkdir::WalkDir;

use crate::drive::Driver;
use crate::handshake::Target;
use crate::judge::{Evidence, Finding};
use crate::link::{Hang, Link};
use crate::schedule::{Turn, wait_has_begun};
use crate::seal::Surroundings;
use crate::stage::Stage;
use crate::timeline::timeline;
use crate::values::telltale;

const DEADLINE: Duration = Duration::from_secs(120);
const MAX_TEXT_BYTES: usize = 400;
const STDERR_LINES_KEPT: usize = 10;
const SCAN_BLOCK_BYTES: u64 = 256 * 1024;

/// Every text in it is masked.
#[derive(Clone, Default)]
pub struct TrialReport {
    /// How the adapter or the harness broke.
    pub error: Option<String>,
    pub hung: bool,
    pub stderr: Vec<String>,
    pub checks: Vec<CheckResult>,
    pub timeline: Vec<Moment>,
    pub revision: Option<String>,
    pub duration_ms: u64,
}

impl TrialReport {
    pub fn of_error(error: &anyhow::Error) -> Self {
        Self { error: Some(format!("the harness failed: {error:#}")), ..Self::default() }
    }
}

pub async fn perform(
    trial: &Trial,
    target: &Target,
    surroundings: &Surroundings,
    turn: &Turn,
) -> Result<TrialReport> {
    let started = Instant::now();
    let mut stage = Stage::build(trial, target, surroundings).await?;
    let mut process = stage.folders.adapter_process(&target.command, surroundings);
    process.envs(stage.variables());
    let hidden: Vec<String> = (stage.trial.checks())
        .filter_map(|check| if let Check::Hidden(text) = check { Some(text.clone()) } else { None })
        .collect();
    let journal = stage.journal.clone();
    let mut link = Link::start(process, &journal, hidden.clone())?;

    let hello = &target.hello;
    let driver = Driver { stage: &mut stage, link: &mut link, hello, turn, started: Vec::new() };
    let rest_while_waiting = async {
        journal.until(|entries| wait_has_begun(trial, entries)).await;
        turn.give_up();
        std::future::pending().await
    };
    let driven = tokio::select! {
        driven = driver.drive() => driven,
        never = rest_while_waiting => never,
        () = tokio::time::sleep(DEADLINE) => Err(anyhow!("the trial took more than {DEADLINE:?}")),
    };
    let driven = driven.and(link.close().await).and_then(|()| {
        record_files_holding(&hidden, &stage).context("cannot search the host's files")?;
        ensure!(!journal.overflowed(), "the mocks saw more than {MAX_JOURNAL_BYTES} bytes");
        Ok(())
    });

    let mut report = match driven {
        Ok(()) => judged(&stage, target),
        Err(error) => TrialReport {
            error: Some(clip(&stage.values.mask(&format!("{error:#}")), MAX_TEXT_BYTES)),
            hung: error.is::<Hang>(),
            stderr: last_lines(&stage.values.mask(&link.end_of_stderr())),
            timeline: journal.read(|entries| timeline(entries, &[], &stage)),
            ..TrialReport::default()
        },
    };
    report.duration_ms = started.elapsed().as_millis() as u64;
    Ok(report)
}

pub fn last_lines(text: &str) -> Vec<String> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let last = &lines[lines.len().saturating_sub(STDERR_LINES_KEPT)..];
    last.iter().map(|line| clip(line, MAX_TEXT_BYTES)).collect()
}

fn judged(stage: &Stage, target: &Target) -> TrialReport {
    stage.journal.read(|entries| {
        let evidence = Evidence { entries, dialect: &target.hello.dialect, values: &stage.values };
        let (mut checks, mut offending) = (Vec::new(), Vec::new());
        let mut keep = |role, finding: Finding, on_adapters_word| {
            let shown = |text: &str| clip(&stage.values.mask(text), MAX_TEXT_BYTES);
            let (expected, seen) = (shown(&finding.expected), shown(&finding.seen));
            checks.push(CheckResult {
                role,
                holds: finding.holds,
                expected,
                seen,
                on_adapters_word,
            });
            if !finding.holds && role == CheckRole::Expect {
                offending.extend(finding.points_at);
            }
        };
        let trial = &stage.trial;
        for (role, list) in
            [(CheckRole::Expect, &trial.expect), (CheckRole::Reached, &trial.reached)]
        {
            list.iter()
                .for_each(|check| keep(role, evidence.judge(check), check.rests_on_adapter()));
        }
        let revision = evidence.revision_spoken();
        if let Some((wanted, spoken)) = trial.server.revision.as_deref().zip(revision) {
            let finding = Finding::new(wanted == spoken, format!("MCP {wanted} is spoken"), spoken);
            keep(CheckRole::Reached, finding, false);
        }
        TrialReport {
            timeline: timeline(entries, &offending, stage),
            revision: revision.map(|spoken| clip(&stage.values.mask(spoken), MAX_TEXT_BYTES)),
            checks,
            ..TrialReport::default()
        }
    })
}

fn record_files_holding(secrets: &[String], stage: &Stage) -> Result<()> {
    for secret in secrets {
        for entry in WalkDir::new(stage.folders.root()).sort_by_file_name() {
            let found = entry.map_err(io::Error::from).and_then(|entry| {
                let holds =
                    entry.file_type().is_file() && file_holds(entry.path(), telltale(secret))?;
                Ok(holds.then(|| entry.path().display().to_string()))
            });
            match found {
                Ok(Some(to)) => {
                    stage.journal.record(Event::Written { to, secret: secret.clone() });
                }
                // A process that the host left may still be removing its files.
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
    }
    Ok(())
}

fn file_holds(path: &Path, text: &str) -> io::Result<bool> {
    let (file, mut window) = (File::open(path)?, Vec::new());
    while (&file).take(SCAN_BLOCK_BYTES).read_to_end(&mut window)? > 0 {
        if memchr::memmem::find(&window, text.as_bytes()).is_some() {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(text.len()));
    }
    Ok(false)
}
