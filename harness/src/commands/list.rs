//! `list` and `explain`.

use std::collections::BTreeSet;
use std::fmt::Write;

use anyhow::{Context, Result};
use console::style;
use hostcheck_flawed_host::Flaw;
use hostcheck_protocol::Capability;
use hostcheck_reports::visible;
use hostcheck_scenarios::{Requirement, Scenario, Suite, nearest};
use serde_json::json;
use strum::IntoEnumIterator;

use super::{SuiteOptions, print};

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
    #[command(flatten)]
    suite: SuiteOptions,
}

#[derive(clap::Args)]
pub struct Explain {
    /// Such as scope, scope.origin or scope.origin/oauth-server-other-host
    id: String,
    #[command(flatten)]
    suite: SuiteOptions,
}

impl List {
    pub fn execute(self) -> Result<()> {
        let (suite, mut out) = (self.suite.load()?, String::new());
        if self.json {
            let scenarios = suite.scenarios.iter().map(
                |one| json!({ "id": one.id, "requirement": one.requirement.id, "why": one.why }),
            );
            let scenarios: Vec<_> = scenarios.collect();
            let all = json!({ "requirements": suite.requirements, "scenarios": scenarios });
            writeln!(out, "{all:#}")?;
        } else if self.markdown {
            write_catalogue(&mut out, &suite)?;
        } else if self.flaws {
            for flaw in Flaw::iter() {
                writeln!(out, "{:<34} {}", <&str>::from(flaw), flaw.description())?;
            }
        } else {
            for requirement in &suite.requirements {
                writeln!(out, "{}", heading(requirement))?;
                scenarios_of(&suite, requirement)
                    .try_for_each(|one| writeln!(out, "  {}", one.id))?;
            }
        }
        print(out)
    }
}

impl Explain {
    pub fn execute(self) -> Result<()> {
        let (suite, id, mut out) = (self.suite.load()?, &self.id, String::new());
        for requirement in suite.requirements.iter().filter(|known| known.boundary() == id) {
            write_requirement(&mut out, requirement)?;
        }
        if !out.is_empty() {
            return print(out);
        }
        let scenario = suite.scenarios.iter().find(|scenario| scenario.id == *id);
        let requirement = (suite.requirements.iter().find(|known| known.id == *id))
            .or(scenario.map(|scenario| &scenario.requirement))
            .with_context(|| {
                let scenarios = suite.scenarios.iter().map(|scenario| &scenario.id);
                let ids = suite.requirements.iter().map(|known| &known.id).chain(scenarios);
                format!("no requirement or scenario is named `{id}`{}", nearest(id, ids))
            })?;
        write_requirement(&mut out, requirement)?;
        match scenario {
            Some(scenario) => write_scenario(&mut out, scenario)?,
            None => write_cases(&mut out, &suite, requirement)?,
        }
        print(out)
    }
}

fn heading(requirement: &Requirement) -> String {
    let Requirement { id, profile, impact, .. } = requirement;
    format!("{} ({profile}, {impact} impact)", style(id).bold())
}

fn scenarios_of<'a>(suite: &'a Suite, of: &'a Requirement) -> impl Iterator<Item = &'a Scenario> {
    suite.scenarios.iter().filter(|scenario| scenario.requirement.id == of.id)
}

fn write_requirement(out: &mut String, requirement: &Requirement) -> Result<()> {
    writeln!(out, "{}", heading(requirement))?;
    writeln!(out, "  Must: {}", visible(&requirement.must))?;
    Ok(writeln!(out, "  Reason: {}\n", visible(&requirement.reason))?)
}

fn write_scenario(out: &mut String, scenario: &Scenario) -> Result<()> {
    let mints_directly = BTreeSet::from([Capability::DirectMinting]);
    let needs = scenario.missing(&mints_directly).into_iter().map(|needed| needed.to_string());
    let needs = needs.reduce(|list, next| format!("{list}, {next}"));
    writeln!(out, "{}", style(&scenario.id).bold())?;
    writeln!(out, "  Needs: {}\n", needs.as_deref().unwrap_or("no capability"))?;
    Ok(scenario.source.lines().try_for_each(|line| writeln!(out, "    {}", visible(line)))?)
}

fn write_cases(out: &mut String, suite: &Suite, requirement: &Requirement) -> Result<()> {
    let scenarios: Vec<_> = scenarios_of(suite, requirement).collect();
    for alike in scenarios.chunk_by(|a, b| a.why == b.why) {
        writeln!(out, "{}", visible(&alike[0].why))?;
        alike.iter().try_for_each(|scenario| writeln!(out, "  {}", scenario.id))?;
    }
    for flaw in Flaw::iter().filter(|flaw| flaw.breaks().contains(&&*requirement.id)).take(1) {
        let (name, id) = (<&str>::from(flaw), &requirement.id);
        writeln!(out, "\nSee it fail: hostcheck run flawed:{name} --filter {id}")?;
    }
    Ok(())
}

fn write_catalogue(out: &mut String, suite: &Suite) -> Result<()> {
    let cell = |text: &str| hostcheck_reports::markdown_text(&visible(text));
    writeln!(
        out,
        "# Requirements\n\n`hostcheck list --markdown` writes this page, and `hostcheck explain ID` shows the \
        scenarios of an entry.\nHigh impact means that a secret or authority crosses a boundary; medium, a \
        hang or a leaked process."
    )?;
    for group in suite.requirements.chunk_by(|a, b| a.boundary() == b.boundary()) {
        writeln!(out, "\n## {}\n", group[0].boundary())?;
        writeln!(
            out,
            "| id | profile | impact | must | reason | scenarios |\n|---|---|---|---|---|--:|"
        )?;
        for requirement in group {
            let Requirement { id, profile, impact, must, reason } = &**requirement;
            let (must, reason) = (cell(must), cell(reason));
            let count = scenarios_of(suite, requirement).count();
            writeln!(out, "| `{id}` | {profile} | {impact} | {must} | {reason} | {count} |")?;
        }
    }
    Ok(())
}
