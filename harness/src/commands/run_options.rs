//! What `run` and `consumer` share: their options, and the way from those to an exit code.

use std::path::PathBuf;

use anyhow::Result;
use hostcheck_reports::{
    Baseline, Run, check_out_folder, clear_out_folder, terminal_report, write_reports,
};

use super::earlier_run::{EarlierOptions, EarlierRun};
use super::gate::gate;
use super::host_choice::Invocation;
use super::{Exit, SuiteOptions, print};
use crate::hosts::Subject;
use crate::run::{Job, Runner, Selection, Sharing, describe_host, record};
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
    #[command(flatten)]
    pub earlier: EarlierOptions,
    /// Have just these trials share one launch, as a finding's rerun command does
    #[arg(long, value_name = "NAMES", value_delimiter = ',', requires = "filters", conflicts_with_all = ["isolate", "sample", "shard"], help_heading = "Debugging")]
    launch: Vec<String>,
}

impl RunOptions {
    /// The values of the options that take several.
    pub fn lists(&mut self) -> [&mut Vec<String>; 3] {
        [&mut self.selection.filters, &mut self.selection.profiles, &mut self.seal.variables]
    }

    /// Also gives the record, unless `--failed` left nothing to run.
    pub fn execute(
        mut self,
        earlier: Option<EarlierRun>,
        invocation: &Invocation,
        find_subject: impl FnOnce(&Interruption) -> Result<Subject>,
    ) -> Result<(Exit, Option<Run>)> {
        self.seal.debugging = self.debugging;
        let mut sharing = match &self.launch[..] {
            [] => Sharing::WherePossible,
            names => Sharing::Only(vec![names.into()]),
        };
        if let Some(earlier) = &earlier {
            self.out = self.out.or(earlier.usual_out());
            if let Some(nothing_left) = earlier.narrow(&mut self.selection, &mut sharing)? {
                return print(nothing_left).map(|()| (Exit::Expected, None));
            }
        }
        if self.isolate {
            sharing = Sharing::Only(Vec::new());
        }
        self.selection.neighbours = sharing.scenarios();
        let suite = self.suite.load()?;
        self.selection.check(&suite)?;
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose()?;
        self.out.as_deref().map_or(Ok(()), check_out_folder)?;
        let stale =
            self.out.as_deref().filter(|out| !earlier.as_ref().is_some_and(|run| run.is_in(out)));
        let interruption = Interruption::watch()?;
        let subject = find_subject(&interruption)?;
        let note = invocation.note_on_credentials(&self.seal)?;
        let mut run = sealed(&self.seal, interruption, async |sandbox| {
            // A run that was asked for in earnest and cannot start must leave no earlier verdict behind.
            let host = Target::greet(&subject, &sandbox).await;
            let host =
                host.or_else(|error| stale.map_or(Ok(()), clear_out_folder).and(Err(error)))?;
            let plan = self.selection.plan(&suite, &subject, host, &sandbox).await?;
            if let Some(earlier) = &earlier {
                let mut host = describe_host(&plan.host);
                host.notes.extend(note.clone());
                earlier.check_host(&host)?;
            }
            stale.map_or(Ok(()), clear_out_folder)?;
            let mut runner = Runner::new(sandbox, self.jobs);
            runner.sharing = sharing;
            record(plan, &runner, self.repeat, |job, launch| self.rerun(job, launch, invocation))
                .await
        })?;
        run.host.notes.extend(note);
        run.built_in = invocation.built_in(&run.host.version);
        if let Some(earlier) = earlier {
            run = earlier.joined_with(run, self.out.as_deref());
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

    fn rerun(&self, job: &Job<'_>, launch: &[String], invocation: &Invocation) -> Result<String> {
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
        if !launch.is_empty() {
            option("launch", launch.join(","));
        }
        for folder in &self.suite.folders {
            option("scenarios", text_of(folder)?);
        }
        invocation.command(words, &self.seal, &job.target.hello.host.version)
    }
}
