//! `bisect`: the first release of a host at which the verdicts change.

use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_reports::{Diff, Run, Verdict, visible};
use hostcheck_scenarios::Suite;

use super::{Exit, print};
use crate::hosts::HostFolder;
use crate::run::Selection;
use crate::sandbox::own_binary;
use crate::sandbox::{Interruption, say};

const AFTER_HELP: &str = "\
Example:
  hostcheck bisect codex 0.148.0 0.177.3 --filter 'lifetime.no-rerun/*'

It assumes one change between the two, and tries no pre-release.

Exit codes:
  0  it found the change
  1  both ends agree
  2  bad usage, or one of the two ends could not be tested";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Bisect {
    /// A host of `hostcheck list --hosts`, or the file of a recipe with a package
    host: String,
    /// The older release
    old: String,
    /// The newer release
    new: String,
    /// The scenarios whose verdicts are compared
    #[arg(long = "filter", value_name = "GLOB", num_args = 1.., required = true)]
    filters: Vec<String>,
    /// The profiles to run them in
    #[arg(long = "profile", value_name = "NAME", num_args = 1.., default_value = "all")]
    profiles: Vec<String>,
}

impl Bisect {
    pub fn execute(self) -> Result<Exit> {
        let folder = match HostFolder::built_in(&self.host) {
            Some(folder) => folder,
            None if self.is_recipe() => HostFolder::of_file(self.host.as_ref())?,
            None => bail!("`{}` is no host of `hostcheck list --hosts`", self.host),
        };
        let package = folder.recipe(None)?.package.context("the recipe has no `[package]`")?;
        let (filters, profiles) = (self.filters.clone(), self.profiles.clone());
        Selection { filters, profiles, ..Selection::default() }.check(&Suite::built_in()?)?;
        let interruption = Interruption::watch()?;
        let mut between = package.releases_between(&self.old, &self.new)?;
        let end = |version: &str| {
            self.record_of(version).with_context(|| format!("cannot test {version}"))
        };
        let (before, mut after) = (end(&self.old)?, end(&self.new)?);
        if are_alike(&before, &after) {
            print(format_args!("{} and {} give the same verdicts.\n", self.old, self.new))?;
            return Ok(Exit::Unexpected);
        }

        let (mut last_same, mut first_changed) = (self.old.clone(), self.new.clone());
        let mut untested: Vec<String> = Vec::new();
        // `between` holds the releases between those two, with the ones that could not be tested.
        while let Some(place) = nearest_the_middle(&between, &untested) {
            let version = between[place].clone();
            let record = self.record_of(&version);
            ensure!(!interruption.has_come(), "interrupted");
            match record {
                Ok(record) if are_alike(&before, &record) => {
                    last_same = version;
                    between.drain(..=place);
                }
                Ok(record) => {
                    (first_changed, after) = (version, record);
                    between.truncate(place);
                }
                Err(error) => {
                    say(visible(&format!("Stepping over {version}: {error:#}")));
                    untested.push(version);
                }
            }
        }
        let host = &self.host;
        print(format_args!(
            "The verdicts change at {host} {first_changed}. {last_same} has the old ones.\n"
        ))?;
        if !between.is_empty() {
            let between = between.join(", ");
            print(format_args!(
                "The change may be in one of these, which could not be tested: {between}\n"
            ))?;
        }
        print(format_args!("\n{}", Diff::of(&before, &after)))?;
        Ok(Exit::Expected)
    }

    fn is_recipe(&self) -> bool {
        self.host.ends_with(".toml")
    }

    /// In a process of its own, since a run stays sealed and could fetch no other release.
    fn record_of(&self, version: &str) -> Result<Run> {
        say(format_args!("Testing {} {version}", self.host));
        let out = tempfile::tempdir()?;
        let mut run = Command::new(own_binary::path()?);
        run.args(["run", "--out"]).arg(out.path());
        match self.is_recipe() {
            true => run.args(["--recipe", &self.host, "--release", version]),
            false => run.arg(format!("{}@{version}", self.host)),
        };
        run.args(self.filters.iter().map(|filter| format!("--filter={filter}")));
        run.args(self.profiles.iter().map(|profile| format!("--profile={profile}")));
        let ended = run.output()?;
        let Ok(record) = Run::load(&out.path().join("run.json")) else {
            bail!("{}", String::from_utf8_lossy(&ended.stderr).trim());
        };
        ensure!(record.complete, "interrupted");
        if let Some(broken) =
            record.scenarios.iter().find(|result| result.verdict == Verdict::Error)
        {
            bail!("{}: {}", broken.id, broken.sentence());
        }
        Ok(record)
    }
}

fn nearest_the_middle(releases: &[String], untested: &[String]) -> Option<usize> {
    let places = (0..releases.len()).filter(|&place| !untested.contains(&releases[place]));
    places.min_by_key(|place| place.abs_diff(releases.len() / 2))
}

/// A diff does not speak of coverage that was gained, so it is made both ways.
fn are_alike(first: &Run, other: &Run) -> bool {
    Diff::of(first, other).is_empty() && Diff::of(other, first).is_empty()
}
