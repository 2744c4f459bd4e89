//! What `run` and `consumer` share: their options, and the way from those to an exit code.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hostcheck_reports::current::{
    Baseline, Known, Run, Sealing, Verdict, check_writable, terminal_report, write_reports,
};
use hostcheck_scenarios::current::{Suite, edition_of};

use super::host_choice::Invocation;
use super::{Exit, SuiteOptions, print};
use crate::hosts::Subject;
use crate::run::{Job, Runner, Selection, record};
use crate::sandbox::own_binary::text_of;
use crate::sandbox::{Debugging, Interruption, SealOptions, say, sealed};

const NO_NAMESPACES: &str = "Baseline: this machine allows no user namespaces, so the run was sealed \
    by proxy variables, and a scenario that needs a private /etc is unsupported. A baseline from a \
    machine that allows them will differ. On Ubuntu, allow them with `sudo sysctl \
    kernel.apparmor_restrict_unprivileged_userns=0`, or write the baseline here.\n";

#[derive(clap::Args)]
pub struct RunOptions {
    #[command(flatten)]
    selection: Selection,
    /// Write run.json, report.html, report.md and junit.xml here
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Accept the results that this file lists, and no others
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How many copies of the host may be alive at once. Most of them are only waiting [default: 48,
    /// or what the open files allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Run each scenario this often, and keep its worst result
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    #[command(flatten)]
    suite: SuiteOptions,
    #[command(flatten)]
    seal: SealOptions,
    #[command(flatten)]
    debugging: Debugging,
    /// Run only what failed, was inconclusive or broke in this record
    #[arg(long, value_name = "RUN.json", conflicts_with = "filters", help_heading = "Debugging")]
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
        let earlier = self.failed.as_deref().map(Run::load);
        if let Some(Ok(earlier)) = &earlier {
            self.selection.repeat_failures_of(earlier);
            if self.selection.filters.is_empty() {
                ensure!(
                    earlier.complete,
                    "--failed: that run was interrupted before anything failed"
                );
                return print("Nothing failed in that run.\n").map(|()| (Exit::Expected, None));
            }
        }
        // Early, so that a run which cannot start leaves no earlier run's verdict behind. The record
        // that `--failed` reads is still needed then, and is no green one.
        let holds_input =
            |out: &&Path| self.failed.as_ref().is_some_and(|file| file.starts_with(out));
        self.out.as_deref().filter(|out| !holds_input(out)).map_or(Ok(()), Run::remove_from)?;
        let earlier = earlier.transpose()?;
        // A record counts every scenario. A baseline and a user's own ids are checked against all.
        let suite =
            match self.out.is_some() || self.baseline.is_some() || !self.suite.folders.is_empty() {
                true => self.suite.load()?,
                false => Suite::built_in_for(&self.selection.requirements_named())?,
            };
        self.selection.check(&suite)?;
        let baseline = self.baseline.as_deref().map(Baseline::load).transpose()?;
        self.out.as_deref().map_or(Ok(()), check_writable)?;
        let interruption = Interruption::watch()?;
        let subject = find_subject(&interruption)?;
        let mut run = sealed(&self.seal, interruption, async |surroundings| {
            let plan = self.selection.plan(&suite, &subject, &surroundings).await?;
            if let Some(Run { host, .. }) = &earlier {
                let (theirs, ours) = (&host.name, &plan.host.hello.host.name);
                ensure!(
                    theirs == ours,
                    "--failed: that record is of `{theirs}`, and this host is `{ours}`"
                );
            }
            let runner = Runner::new(surroundings, self.jobs);
            record(plan, &runner, self.repeat, |job| self.rerun(job, invocation)).await
        })?;
        baseline.iter().for_each(|baseline| baseline.annotate(&mut run));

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
        Ok((self.gate(&run, baseline.as_ref(), &suite)?, Some(run)))
    }

    fn rerun(&self, job: &Job<'_>, invocation: &Invocation) -> Result<String> {
        let mut words = Vec::new();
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
        invocation.command(words, &self.seal, &job.target.hello.host.version)
    }

    fn gate(&self, run: &Run, baseline: Option<&Baseline>, suite: &Suite) -> Result<Exit> {
        let verdicts = || run.scenarios.iter().map(|scenario| scenario.verdict);
        let is_unexpected = match baseline {
            Some(baseline) => self.departs_from(baseline, run, suite)?,
            None => verdicts().any(Verdict::is_bad),
        };
        let only_unsupported = verdicts().all(|verdict| verdict == Verdict::Unsupported);
        if run.complete && only_unsupported {
            say("error: no scenario ran, since the adapter supports none of those selected");
        }
        Ok(match is_unexpected {
            _ if !run.complete || only_unsupported || verdicts().any(|v| v == Verdict::Error) => {
                Exit::Broken
            }
            true => Exit::Unexpected,
            false => Exit::Expected,
        })
    }

    fn departs_from(&self, baseline: &Baseline, run: &Run, suite: &Suite) -> Result<bool> {
        let known = Known {
            exists: &|id| suite.scenarios.iter().any(|scenario| scenario.id == id),
            edition_of: &edition_of,
            profiles_were_named: self.selection.names_profiles(),
        };
        let comparison = baseline.compare(run, &known);
        for departure in &comparison.departures {
            print(format_args!("Baseline: {departure}\n"))?;
        }
        let lost_namespaces =
            run.sealing == Sealing::ProxySink && baseline.sealing != Some(run.sealing);
        if lost_namespaces && !comparison.departures.is_empty() {
            print(NO_NAMESPACES)?;
        }
        if let [first, ..] = comparison.newer[..] {
            print(format_args!(
                "Baseline: {} results that are no pass, such as {}, are newer than it and do not \
                gate. To take them in, run with --out DIR, then `hostcheck baseline DIR/run.json --out FILE`.\n",
                comparison.newer.len(),
                first.id
            ))?;
        } else if comparison.departures.is_empty() {
            print("Baseline: every result is as listed. That does not change a verdict above.\n")?;
        }
        Ok(!comparison.departures.is_empty())
    }
}
