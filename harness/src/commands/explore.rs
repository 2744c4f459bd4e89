//! `explore`: generated cases against a host.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use console::style;
use hostcheck_protocol::current::Profile;
use hostcheck_reports::current::visible;
use hostcheck_scenarios::current::Rule;

use super::host_choice::HostChoice;
use super::{Exit, print};
use crate::explore::{Exploration, Options, explore, scenario_file};
use crate::run::Runner;
use crate::sandbox::own_binary::text_of;
use crate::sandbox::{Interruption, SealOptions, sealed};
use crate::trial::Target;

const AFTER_HELP: &str = "\
Examples:
  hostcheck explore codex@0.177.3 --cases 300
  hostcheck explore --seed 7 --out findings -- node adapter.js

Exit codes:
  0  no finding
  1  a finding
  2  bad usage, a broken adapter, an interrupted run, or no case reached a rule";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Explore {
    #[command(flatten)]
    host: HostChoice,
    /// The same seed gives the same cases for the same capabilities [default: a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How many cases to generate
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..))]
    cases: u64,
    /// Write each finding here, as a scenario file
    #[arg(long, value_name = "DIR", default_value = "hostcheck-findings")]
    out: PathBuf,
    /// Generate no more cases once one breaks a rule
    #[arg(long)]
    fail_fast: bool,
    /// Write a finding's case as it was generated
    #[arg(long)]
    no_shrink: bool,
    /// How many hosts may be alive at once [default: 48, or what the open files allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    #[command(flatten)]
    seal: SealOptions,
}

impl Explore {
    pub fn execute(self) -> Result<Exit> {
        let seed = self.seed.unwrap_or_else(|| u64::from(uuid::Uuid::new_v4().as_u128() as u32));
        let options = Options {
            seed,
            cases: self.cases,
            shrinks: !self.no_shrink,
            stops_at_first: self.fail_fast,
        };
        let interruption = Interruption::watch()?;
        let subject = self.host.subject(&interruption)?;
        let (exploration, version) =
            sealed(&self.seal, interruption.clone(), async |surroundings| {
                let target = Target::greet(&subject.adapter, &surroundings).await?;
                let (host, claims) = (&target.hello.host, &target.hello.profiles);
                ensure!(
                    claims.iter().any(|claim| *claim != Profile::Consumer),
                    "`explore` is for hosts, and this is a tool server"
                );
                print(format_args!(
                    "Exploring {} with --seed {seed}\n",
                    visible(&format!("{} {}", host.name, host.version))
                ))?;
                let runner = Runner::new(surroundings, self.jobs);
                Ok((explore(&runner, &target, &options).await, host.version.clone()))
            })?;
        self.tell_findings(&exploration, seed, &version)?;
        tell_coverage(&exploration, seed)?;
        ensure!(!interruption.has_come(), "interrupted");
        if !exploration.findings.is_empty() {
            return Ok(Exit::Unexpected);
        }
        ensure!(
            exploration.breakage.is_none(),
            "the adapter or the host broke, so this is no clean result"
        );
        ensure!(
            exploration.reached.values().any(|&cases| cases > 0),
            "no case reached a rule, so nothing was tested"
        );
        Ok(Exit::Expected)
    }

    fn tell_findings(&self, exploration: &Exploration, seed: u64, version: &str) -> Result<()> {
        for finding in &exploration.findings {
            let replay = self.save(&finding.name(seed), &finding.scenario(seed)?, version)?;
            let requirement = style(format!("✗ {}", finding.kind.requirement)).red().bold();
            print(format_args!("\n{requirement}\n  {}\n{replay}", visible(&finding.seen)))?;
        }
        for (requirement, number) in &exploration.unconfirmed {
            print(format_args!(
                "\n? {requirement} looked broken in case {number}, and not when it ran again.\n"
            ))?;
        }
        if let Some((case, cause)) = &exploration.breakage {
            let why = "The adapter or the host broke in this case.";
            let replay = self.save(
                &format!("seed-{seed}-error"),
                &scenario_file(case, "scope.applied", why, Rule::NoLeak)?,
                version,
            )?;
            print(format_args!("\n! A case broke twice: {}\n{replay}", visible(cause)))?;
        }
        Ok(())
    }

    /// Gives the lines that say where it is, and how to run it.
    fn save(&self, name: &str, scenario: &str, version: &str) -> Result<String> {
        let path = self.out.join(format!("{name}.toml"));
        fs::create_dir_all(&self.out)
            .and_then(|()| fs::write(&path, scenario))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let options = [
            "--profile",
            "all",
            "--scenarios",
            &text_of(&self.out)?,
            "--filter",
            &format!("*/{name}"),
        ];
        let replay = self.host.invocation()?.command(
            options.map(String::from).into(),
            &self.seal,
            version,
        )?;
        Ok(format!("  file    {}\n  replay  {}\n", visible(&text_of(&path)?), visible(&replay)))
    }
}

fn tell_coverage(exploration: &Exploration, seed: u64) -> Result<()> {
    let Exploration { cases, broken, .. } = exploration;
    print("\nCases that gave the host a chance to break each rule:\n")?;
    for (rule, count) in &exploration.reached {
        print(format_args!("  {count:>6}  {}\n", rule.asserts()))?;
    }
    if *broken > 0 {
        print(format_args!("\nCases that did not run to their end: {broken}."))?;
    }
    print(format_args!(
        "\nFindings: {} in {cases} cases, with --seed {seed}.\n",
        exploration.findings.len()
    ))
}
