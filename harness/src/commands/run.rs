//! `run` and `consumer`.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use hostcheck_reports::{
    Baseline, FORMAT, Host, Run, ScenarioResult, Verdict, terminal_report, write_reports,
};
use hostcheck_scenarios::Suite;

use super::{Exit, SuiteOptions, print};
use crate::adapters::ToolOptions;
use crate::interruption::Interruption;
use crate::plan::{Plan, Selection};
use crate::progress::Progress;
use crate::roles::{own_command, shell_line, text_of};
use crate::runner::{Job, Runner};
use crate::schedule::DEFAULT_JOBS;
use crate::seal::{SealOptions, sealed};
use crate::subject::Subject;

const RUN_EXAMPLES: &str = "\
Examples:
  hostcheck run codex@0.177.3 --profile rotating --out results
  hostcheck run claude-code --bin ./claude --filter 'scope.*'
  hostcheck run --baseline baseline.toml -- node adapter.js";

const CONSUMER_EXAMPLES: &str = "\
Examples:
  hostcheck consumer --tool access_report -- hostcheck-reference tool-server
  hostcheck consumer --tool scan --acted-when /structuredContent/ran=true -- python3 server.py";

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

#[derive(clap::Args)]
#[command(after_help = CONSUMER_EXAMPLES)]
pub struct ConsumerRun {
    #[command(flatten)]
    tool: ToolOptions,
    #[command(flatten)]
    options: RunOptions,
}

#[derive(clap::Args)]
struct RunOptions {
    #[command(flatten)]
    selection: Selection,
    /// Write run.json, report.html, report.md and junit.xml here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Accept the results that this file lists, and no others
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How many hosts may be alive at once; only a few for each core work while the rest wait
    #[arg(long, value_name = "N", default_value_t = DEFAULT_JOBS, value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: u16,
    /// Run each scenario this often, and keep its worst result
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    #[command(flatten)]
    suite: SuiteOptions,
    #[command(flatten)]
    seal: SealOptions,
}

/// The words that named the subject, for the command that reruns a scenario.
struct Invocation {
    before_options: Vec<String>,
    after_dashes: Vec<String>,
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

impl ConsumerRun {
    pub fn execute(self) -> Result<Exit> {
        let words = [vec!["consumer".into()], self.tool.words()].concat();
        let server = self.tool.server;
        let adapter = [&own_command(&["adapter"])?[..], &words, &["--".into()], &server].concat();
        let invocation = Invocation { before_options: words, after_dashes: server };
        self.options.execute(&invocation, |_| Ok(Subject::of_adapter(adapter)))
    }
}

impl RunOptions {
    fn execute(
        &self,
        invocation: &Invocation,
        find_subject: impl FnOnce(&Interruption) -> Result<Subject>,
    ) -> Result<Exit> {
        // A record counts every scenario. A baseline and a user's own ids are checked against all.
        let suite =
            match self.out.is_some() || self.baseline.is_some() || !self.suite.folders.is_empty() {
                true => self.suite.load()?,
                false => Suite::built_in_for(&self.selection.requirements_named())?,
            };
        self.selection.check(&suite)?;
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose()?;
        if let Some(out) = &self.out {
            std::fs::create_dir_all(out).with_context(|| format!("--out {}", out.display()))?;
        }
        let interruption = Interruption::watch()?;
        let subject = find_subject(&interruption)?;
        let run = sealed(&self.seal, interruption, async |surroundings| {
            let plan = self.selection.plan(&suite, &subject, &surroundings).await?;
            self.record(plan, &Runner::new(surroundings, self.jobs), invocation).await
        })?;

        // First, so that a terminal which has gone away cannot cost the record.
        let written = self.out.as_deref().map(|out| {
            run.save(out)
                .and_then(|()| write_reports(std::slice::from_ref(&run), out))
                .map(|()| out)
        });
        print(terminal_report(&run))?;
        if let Some(out) = written.transpose()? {
            print(format_args!("Report: {}\n", out.join("report.html").display()))?;
        }
        gate(&run, baseline.as_ref(), &suite)
    }

    async fn record(
        &self,
        plan: Plan<'_>,
        runner: &Runner,
        invocation: &Invocation,
    ) -> Result<Run> {
        let (started_at, started) = (jiff::Timestamp::now(), Instant::now());
        let progress = Progress::new(plan.jobs.len() * usize::from(self.repeat));
        let interruption = &runner.surroundings.interruption;
        let mut results = runner.run(&plan.jobs, &progress).await;
        for _ in (1..self.repeat).take_while(|_| !interruption.has_come()) {
            let again = runner.run(&plan.jobs, &progress).await;
            results = results.into_iter().zip(again).map(|(a, b)| worse(a, b)).collect();
        }
        let mut scenarios = Vec::new();
        for (job, result) in plan.jobs.iter().zip(results) {
            let rerun = self.rerun(job, invocation)?;
            scenarios.extend(result.map(|result| ScenarioResult { rerun, ..result }));
        }
        let hello = plan.host.hello.clone();
        let mut run = Run {
            format: FORMAT,
            hostcheck: env!("CARGO_PKG_VERSION").into(),
            host: Host {
                name: hello.host.name,
                version: hello.host.version,
                revisions: hello.revisions.into_iter().collect(),
                notes: hello.notes,
            },
            started_at: format!("{started_at:.0}"),
            duration_ms: started.elapsed().as_millis() as u64,
            complete: !interruption.has_come(),
            sealing: runner.surroundings.sealing,
            profiles: plan.profiles.iter().map(ToString::to_string).collect(),
            filters: self.selection.filters.clone(),
            shard: self.selection.shard,
            repeat: self.repeat.into(),
            requirements: Default::default(),
            catalogue: plan.catalogue,
            scenarios,
        };
        run.tally();
        Ok(run)
    }

    fn rerun(&self, job: &Job<'_>, invocation: &Invocation) -> Result<String> {
        let mut words = [&["hostcheck".into()], &invocation.before_options[..]].concat();
        let mut option = |name: &str, value: String| words.extend([format!("--{name}"), value]);
        let own = job.scenario.requirement.profile;
        let is_claimed = job.target.hello.profiles.iter().any(|claimed| claimed.includes(own));
        let profiles = match job.under {
            Some(under) if under.includes(own) => vec![under],
            None if is_claimed => Vec::new(),
            under => under.into_iter().chain([own]).collect(),
        };
        profiles.iter().for_each(|profile| option("profile", profile.to_string()));
        option("filter", job.scenario.id.clone());
        for folder in &self.suite.folders {
            option("scenarios", text_of(folder)?);
        }
        self.seal.variables.iter().for_each(|name| option("env", name.clone()));
        words.extend(self.seal.unsealed.then(|| "--unsealed".into()));
        if !invocation.after_dashes.is_empty() {
            words.extend([&["--".into()], &invocation.after_dashes[..]].concat());
        }
        shell_line(&words)
    }
}

fn worse(kept: Option<ScenarioResult>, new: Option<ScenarioResult>) -> Option<ScenarioResult> {
    match (kept, new) {
        (Some(kept), Some(new)) => {
            let unstable = kept.unstable || kept.verdict != new.verdict;
            Some(ScenarioResult { unstable, ..if new.verdict > kept.verdict { new } else { kept } })
        }
        (kept, new) => kept.or(new),
    }
}

fn gate(run: &Run, baseline: Option<&Baseline>, suite: &Suite) -> Result<Exit> {
    let verdicts = || run.scenarios.iter().map(|scenario| scenario.verdict);
    let mut is_unexpected = verdicts().any(Verdict::is_bad);
    if let Some(baseline) = baseline {
        let exists = |id: &str| suite.scenarios.iter().any(|scenario| scenario.id == id);
        let surprises = baseline.surprises(run, exists);
        is_unexpected = !surprises.is_empty();
        surprises.iter().try_for_each(|surprise| print(format_args!("Baseline: {surprise}\n")))?;
        if !is_unexpected {
            print("Baseline: every result is as listed. That does not change a verdict above.\n")?;
        }
    }
    let only_unsupported = verdicts().all(|verdict| verdict == Verdict::Unsupported);
    if run.complete && only_unsupported {
        eprintln!("error: no scenario ran, since the adapter supports none of those selected");
    }
    Ok(match is_unexpected {
        _ if !run.complete || only_unsupported || verdicts().any(|v| v == Verdict::Error) => {
            Exit::Broken
        }
        true => Exit::Unexpected,
        false => Exit::Expected,
    })
}
