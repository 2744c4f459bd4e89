//! `list`: the requirements and their scenarios, the hosts, or the flaws.

use std::fmt::Write;

use anyhow::{Context, Result};
use console::style;
use hostcheck_flawed_host::Flaw;
use hostcheck_reports::visible;
use hostcheck_scenarios::{Requirement, Scenario, Suite};
use serde_json::json;
use strum::IntoEnumIterator;

use super::{SuiteOptions, print};
use crate::hosts::HostFolder;

#[derive(clap::Args)]
pub struct List {
    /// Print JSON
    #[arg(long, group = "form")]
    json: bool,
    /// Print the requirement catalogue as Markdown
    #[arg(long, group = "form")]
    markdown: bool,
    /// List the flaws that `run flawed:FLAW` takes
    #[arg(long, group = "form")]
    flaws: bool,
    /// List the built-in hosts, and what each can be tested for
    #[arg(long, group = "form")]
    hosts: bool,
    #[command(flatten)]
    suite: SuiteOptions,
}

impl List {
    pub fn execute(self) -> Result<()> {
        let (suite, mut out) = (self.suite.load()?, String::new());
        if self.json {
            let scenarios = suite.scenarios.iter().map(
                |scenario| json!({ "id": scenario.id, "requirement": scenario.requirement.id, "why": scenario.why }),
            );
            let scenarios: Vec<_> = scenarios.collect();
            let all = json!({ "requirements": suite.requirements, "scenarios": scenarios });
            writeln!(out, "{all:#}")?;
        } else if self.markdown {
            write_catalogue(&mut out, &suite)?;
        } else if self.hosts {
            write_hosts(&mut out)?;
        } else if self.flaws {
            for flaw in Flaw::iter() {
                writeln!(out, "{:<34} {}", <&str>::from(flaw), flaw.description())?;
            }
        } else {
            for requirement in &suite.requirements {
                writeln!(out, "{}", heading(requirement))?;
                scenarios_of(&suite, requirement)
                    .try_for_each(|scenario| writeln!(out, "  {}", scenario.id))?;
            }
        }
        print(out)
    }
}

pub(super) fn heading(requirement: &Requirement) -> String {
    let Requirement { id, profile, .. } = requirement;
    format!("{} ({profile})", style(id).bold())
}

pub(super) fn scenarios_of<'a>(
    suite: &'a Suite,
    of: &'a Requirement,
) -> impl Iterator<Item = &'a Scenario> {
    suite.scenarios.iter().filter(|scenario| scenario.requirement.id == of.id)
}

fn write_hosts(out: &mut String) -> Result<()> {
    for name in HostFolder::names() {
        let recipe = HostFolder::BuiltIn(name).recipe(None)?;
        let package = recipe.package.as_ref().context("a built-in host has a package")?;
        let (registry, names) = (package.registry(), package.names().join(", "));
        let node = package.node.as_ref().map(|oldest| format!(", on Node {oldest} or later"));
        writeln!(out, "{} ({registry}: {names}{})", style(name).bold(), node.unwrap_or_default())?;
        let profiles = Vec::from_iter(recipe.profiles().iter().map(ToString::to_string));
        writeln!(out, "  Tested for: {}\n  Profiles: {}", recipe.about, profiles.join(", "))?;
        writeln!(out, "  Run: {}", recipe.mode.as_deref().unwrap_or_default())?;
        for (variant, changes) in &recipe.variants {
            writeln!(
                out,
                "  --variant {variant}: {}",
                changes["about"].as_str().unwrap_or_default()
            )?;
        }
    }
    Ok(writeln!(
        out,
        "\nRun the copy on PATH with `hostcheck run NAME`, or a release with `hostcheck run NAME@VERSION`."
    )?)
}

fn write_catalogue(out: &mut String, suite: &Suite) -> Result<()> {
    let cell = |text: &str| hostcheck_reports::markdown_text(&visible(text));
    writeln!(
        out,
        "# Requirements\n\n`hostcheck list --markdown` writes this page, and `hostcheck explain ID` shows the \
        scenarios of an entry.\nThe basis says whether a standard demands or advises it, whether makers have \
        mended it as a vulnerability, or whether it is hostcheck's own rule."
    )?;
    for group in suite.requirements.chunk_by(|a, b| a.boundary() == b.boundary()) {
        writeln!(out, "\n## {}\n", group[0].boundary())?;
        writeln!(
            out,
            "| id | profile | basis | must | reason | scenarios |\n|---|---|---|---|---|--:|"
        )?;
        for requirement in group {
            let Requirement { id, profile, also_in, basis, must, reason, sources, .. } =
                &**requirement;
            let profile = also_in.map_or(profile.to_string(), |also| format!("{profile}, {also}"));
            let reason = &if sources.is_empty() {
                reason.clone()
            } else {
                format!("{reason} ({})", sources.join("; "))
            };
            let (must, reason) = (cell(must), cell(reason));
            let links = basis.iter().map(|basis| format!("[{}]({})", basis.kind, basis.link));
            let own = basis.iter().all(|basis| !basis.only.is_empty()).then(|| "own".to_owned());
            let basis = Vec::from_iter(links.chain(own)).join(", ");
            let count = scenarios_of(suite, requirement).count();
            writeln!(out, "| `{id}` | {profile} | {basis} | {must} | {reason} | {count} |")?;
        }
    }
    Ok(())
}
