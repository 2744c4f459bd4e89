//! What `run` and `consumer` share: their options, and the way from those to an exit code.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use hostcheck_reports::{
    Baseline, Run, check_out_folder, clear_out_folder, terminal_report, write_reports,
};

use super::gate::gate;
use super::host_choice::Invocation;
use super::{Exit, SuiteOptions, print};
use crate::hosts::Subject;
use crate::run::{Job, Runner, Selection, record};
use crate::sandbox::own_binary::text_of;
use crate::sandbox::{Debugging, Interruption, SealOptions, sealed};
use crate::trial::Target;

#[derive(clap::Args)]
pub struct RunOptions {
    #[command(flatten)]
    selection: Selection,
    /// Write run.json, report.html, report.md and junit.xml here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Accept the findings that this file lists, and no others
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How many copies of the host may be alive at once. Most of them are only waiting [default: 48,
    /// or what the open files allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Run each scenario this often, and keep its worst result
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// Start the host anew for each scenario. Otherwise those with the same steps share a launch
    #[arg(long)]
    isolate: bool,
    #[command(flatten)]
    suite: SuiteOptions,
    #[command(flatten)]
    seal: SealOptions,
    #[command(flatten)]
    debugging: Debugging,
    /// Run only what showed a finding, was inconclusive or broke in this record
    #[arg(long, value_name = "RUN.json", conflicts_with_all = ["filters", "sample"], help_heading = "Debugging")]
    failed: Option<PathBuf>,
}

impl RunOptions {
    /// The values of the options that take several.
    pub fn lists(&mut self) -> [&mut Vec<String>; 3] {
        [&mut self.selection.filters, &mut self.selection.profiles, &mut self.seal.variables]
    }

    /// Also gives the record, unless `--failed` left nothing to run.
    pub fn execute(
        mut self,
        invocation: &Invocation,
        find_subject: impl FnOnce(&Interruption) -> Result<Subject>,
    ) -> Result<(Exit, Option<Run>)> {
        self.seal.debugging = self.debugging;
        let earlier = self.failed.as_deref().map(Run::load).transpose()?;
        if let Some(earlier) = &earlier {
            self.selection.repeat_failures_of(earlier);
            if self.selection.filters.is_empty() {
                ensure!(
                    earlier.complete,
                    "--failed: that run was interrupted before anything failed"
                );
                return print("Nothing failed in that run.\n").map(|()| (Exit::Expected, None));
            }
        }
        let suite = self.suite.load()?;
        self.selection.check(&suite)?;
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose()?;
        self.out.as_deref().map_or(Ok(()), check_out_folder)?;
        let rewrites_earlier = self.failed_record_is_in_out();
        let stale = self.out.as_deref().filter(|_| !rewrites_earlier);
        let interruption = Interruption::watch()?;
        let subject = find_subject(&interruption)?;
        let mut run = sealed(&self.seal, interruption, async |sandbox| {
            // A run that was asked for in earnest and cannot start must leave no earlier verdict behind.
            let host = Target::greet(&subject.adapter, &sandbox).await;
            let host =
                host.or_else(|error| stale.map_or(Ok(()), clear_out_folder).and(Err(error)))?;
            let plan = self.selection.plan(&suite, &subject, host, &sandbox).await?;
            if let Some(Run { host, .. }) = &earlier {
                let (theirs, ours) = (&host.name, &plan.host.hello.host.name);
                ensure!(
                    theirs == ours,
                    "--failed: that record is of `{theirs}`, and this host is `{ours}`"
                );
            }
            stale.map_or(Ok(()), clear_out_folder)?;
            let mut runner = Runner::new(sandbox, self.jobs);
            runner.isolates = self.isolate;
            record(plan, &runner, self.repeat, |job| self.rerun(job, invocation)).await
        })?;
        if let Some(mut whole) = earlier.filter(|_| rewrites_earlier) {
            whole.replace_with(run);
            run = whole;
        }
        baseline.iter().for_each(|baseline| baseline.annotate(&mut run));

        // First, so that a terminal which has gone away cannot cost the record.
        let written = self.out.as_deref().map(|out| {
            run.save(out)
                .and_then(|()| write_reports(std::slice::from_ref(&run), out))
                .map(|()| out)
        });
        print(terminal_report(&run))?;
        match written.transpose()? {
            Some(out) => print(format_args!("Report: {}\n", out.join("report.html").display()))?,
            None => print("For a report with the evidence, add `--out DIR`.\n")?,
        }
        Ok((gate(&run, baseline.as_ref())?, Some(run)))
    }

    fn rerun(&self, job: &Job<'_>, invocation: &Invocation) -> Result<String> {
        let mut words = Vec::new();
        let mut option = |name: &str, value: String| words.extend([format!("--{name}"), value]);
        let own = job.scenario.requirement.profile;
        let is_claimed = job
            .target
            .hello
            .profiles
            .iter()
            .any(|&claimed| job.scenario.requirement.is_in(claimed));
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
        invocation.command(words, &self.seal, &job.target.hello.host.version)
    }

    fn failed_record_is_in_out(&self) -> bool {
        let real = |path: PathBuf| path.canonicalize().ok();
        let written = self.out.as_ref().and_then(|out| real(out.join("run.json")));
        written.is_some() && written == self.failed.clone().and_then(real)
    }
}
