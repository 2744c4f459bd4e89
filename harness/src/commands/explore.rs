//! `explore`: generated cases against a host.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use console::style;
use hostcheck_protocol::current::Profile;
use hostcheck_reports::{
    CheckResult, CheckRole, Finding, RequirementInfo, Run, ScenarioResult, Verdict,
    check_out_folder, counted, visible, write_reports,
};
use hostcheck_scenarios::{Rule, Suite};

use super::host_choice::HostChoice;
use super::{Exit, print};
use crate::explore::{Exploration, Options, explore, scenario_file};
use crate::run::{Runner, describe, describe_host, now};
use crate::sandbox::own_binary::text_of;
use crate::sandbox::{Interruption, SealOptions, sealed};
use crate::trial::Target;

const PROFILE: &str = "explore";
const USUAL_OUT: &str = "hostcheck-findings";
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
    /// Write the record, its reports, and each finding as a scenario file here [default:
    /// hostcheck-findings, if there is something to tell]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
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
        let (suite, started) = (Suite::built_in()?, Instant::now());
        self.out.as_deref().map_or(Ok(()), check_out_folder)?;
        let interruption = Interruption::watch()?;
        let subject = self.host.subject(&interruption)?;
        let (exploration, mut run) = sealed(&self.seal, interruption.clone(), async |sandbox| {
            let target = Target::greet(&subject, &sandbox).await?;
            let (host, claims) = (&target.hello.host, &target.hello.profiles);
            ensure!(
                claims.iter().any(|claim| *claim != Profile::Consumer),
                "`explore` is for hosts, and this is a tool server"
            );
            print(format_args!(
                "Exploring {} with --seed {seed}\n",
                visible(&format!("{} {}", host.name, host.version))
            ))?;
            let mut run = Run::new(describe_host(&target), sandbox.sealing, now());
            sandbox.describe_in(&mut run);
            let runner = Runner::new(sandbox, self.jobs);
            Ok((explore(&runner, &target, &suite.scenarios[0], &options).await, run))
        })?;
        (run.complete, run.duration_ms) =
            (!interruption.has_come(), started.elapsed().as_millis() as u64);
        let is_all_seen = run.unseen.is_empty();
        run.profiles = vec![PROFILE.into()];
        for requirement in &suite.requirements {
            run.catalogue.push(RequirementInfo {
                profiles: run.profiles.clone(),
                ..describe(requirement, &Default::default())
            });
        }
        self.enter_findings(&exploration, seed, &mut run)?;
        if self.out.is_some() || !run.scenarios.is_empty() {
            enter_rules(&exploration, &mut run);
            run.settle();
            check_out_folder(self.folder())?;
            run.save(self.folder()).and_then(|()| write_reports(&[run], self.folder()))?;
        }
        tell_coverage(&exploration, seed)?;
        ensure!(!interruption.has_come(), "interrupted");
        if !exploration.discoveries.is_empty() {
            return Ok(Exit::Unexpected);
        }
        ensure!(
            exploration.breakage.is_none(),
            "the adapter or the host broke, so this is no clean result"
        );
        ensure!(
            is_all_seen,
            "this machine does not let hostcheck record all that a host does, so this is no clean result"
        );
        ensure!(
            exploration.reached.values().any(|&cases| cases > 0),
            "no case reached a rule, so nothing was tested"
        );
        Ok(Exit::Expected)
    }

    fn folder(&self) -> &Path {
        self.out.as_deref().unwrap_or(Path::new(USUAL_OUT))
    }

    /// Each becomes a scenario of its own, which fails.
    fn enter_findings(&self, exploration: &Exploration, seed: u64, run: &mut Run) -> Result<()> {
        for discovery in exploration.discoveries.values() {
            let Finding { requirement, severity, seen, .. } = &discovery.finding;
            print(format_args!(
                "\n{} ({severity})\n  {}\n",
                style(format!("✗ {requirement}")).red().bold(),
                visible(seen)
            ))?;
            let (name, rerun) =
                self.save(&discovery.name(seed), &discovery.scenario(seed)?, run)?;
            let id = format!("{requirement}/{name}");
            let Finding { scenarios, fails, example, .. } = Finding::in_scenario(&id, true);
            let finding = Finding {
                scenarios,
                fails,
                example,
                rerun: rerun.clone(),
                ..discovery.finding.clone()
            };
            let (why, did) =
                (format!("Case {} of seed {seed}.", discovery.number), Some(finding.did.clone()));
            let mut result = ScenarioResult {
                id,
                requirement: requirement.clone(),
                why,
                did,
                rerun,
                ..discovery.result.clone()
            };
            (result.verdict, result.timeline) = (Verdict::Fail, finding.timeline.clone());
            result.checks = vec![rule_check(discovery.rule(), false, seen.clone())];
            run.scenarios.push(result);
            run.findings.push(finding);
        }
        run.findings = Finding::deduplicate(run.findings.drain(..));
        if let Some((case, result)) = &exploration.breakage {
            print(format_args!("\n! A case broke twice: {}\n", visible(result.sentence())))?;
            let why = "The adapter or the host broke in this case.";
            let scenario = scenario_file(case, &result.requirement, why, Rule::NoLeak)?;
            let (name, rerun) = self.save(&format!("seed-{seed}-error"), &scenario, run)?;
            let id = format!("{}/{name}", result.requirement);
            run.scenarios.push(ScenarioResult {
                id,
                why: why.into(),
                rerun,
                verdict: Verdict::Error,
                ..result.clone()
            });
        }
        Ok(())
    }

    /// A file that holds another case is left alone. Gives the name that was free, and the command
    /// that replays it.
    fn save(&self, name: &str, scenario: &str, run: &Run) -> Result<(String, String)> {
        let path_of = |name: &str| self.folder().join(format!("{name}.toml"));
        let is_free = |name: &String| {
            let is_taken = run.scenarios.iter().any(|result| result.case() == name);
            !is_taken
                && (!path_of(name).exists()
                    || fs::read(path_of(name)).is_ok_and(|old| old == scenario.as_bytes()))
        };
        let mut names =
            [name.to_owned()].into_iter().chain((2..).map(|number| format!("{name}-{number}")));
        let name = names.find(is_free).context("no name is free")?;
        let path = path_of(&name);
        fs::create_dir_all(self.folder())
            .and_then(|()| fs::write(&path, scenario))
            .with_context(|| format!("cannot write {}", path.display()))?;
        let options = [
            "--profile",
            "all",
            "--scenarios",
            &text_of(self.folder())?,
            "--filter",
            &format!("*/{name}"),
        ];
        let replay = self.host.invocation()?.command(
            options.map(String::from).into(),
            &self.seal,
            &run.host.version,
        )?;
        print(format_args!(
            "  file    {}\n  replay  {}\n",
            visible(&text_of(&path)?),
            visible(&replay)
        ))?;
        Ok((name, replay))
    }
}

fn rule_check(rule: Rule, holds: bool, seen: String) -> CheckResult {
    let expected = rule.asserts().into();
    CheckResult {
        role: CheckRole::Expect,
        holds,
        unproven: false,
        expected,
        seen,
        on_adapters_word: false,
    }
}

/// Each rule that was reached and kept is a result that passes.
fn enter_rules(exploration: &Exploration, run: &mut Run) {
    for (&rule, &cases) in exploration.reached.iter().filter(|(_, cases)| **cases > 0) {
        if exploration.discoveries.values().any(|discovery| discovery.rule() == rule) {
            continue;
        }
        let (id, seen) = (
            format!("{PROFILE}.{rule}"),
            format!("It was kept in {}.", counted(cases as usize, "case")),
        );
        run.scenarios.push(ScenarioResult {
            did: Some(seen.clone()),
            checks: vec![rule_check(rule, true, seen)],
            ..ScenarioResult::new(format!("{id}/generated"), id.clone(), Verdict::Pass)
        });
        let must = format!("Keep the rule that {}.", rule.asserts());
        run.catalogue.push(RequirementInfo::new(id, must, run.profiles.clone()));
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
        exploration.discoveries.len()
    ))
}
