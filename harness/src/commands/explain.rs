//! `explain`: a boundary, a requirement or a scenario.

use std::fmt::Write;

use anyhow::{Context, Result};
use console::style;
use hostcheck_flawed_host::Flaw;
use hostcheck_protocol::current::{Capability, Hello};
use hostcheck_reports::visible;
use hostcheck_scenarios::{Requirement, Scenario, Suite, nearest};
use strum::IntoEnumIterator;

use super::list::{heading, scenarios_of};
use super::{SuiteOptions, print};

const SHARED_WITH_HELPER: &str = "It is one case of the file below, with no helper: the headers of \
    `helper.prints` are in the host's configuration instead.";

#[derive(clap::Args)]
pub struct Explain {
    /// Such as scope, scope.origin or scope.origin/oauth-server-other-host
    id: String,
    #[command(flatten)]
    suite: SuiteOptions,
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

fn write_requirement(out: &mut String, requirement: &Requirement) -> Result<()> {
    writeln!(out, "{}", heading(requirement))?;
    writeln!(out, "  Must: {}", visible(&requirement.must))?;
    writeln!(out, "  Reason: {}", visible(&requirement.reason))?;
    if !requirement.remedy.is_empty() {
        writeln!(out, "  Remedy: {}", visible(&requirement.remedy))?;
    }
    requirement
        .sources
        .iter()
        .try_for_each(|source| writeln!(out, "  Source: {}", visible(source)))?;
    Ok(writeln!(out)?)
}

fn write_scenario(out: &mut String, scenario: &Scenario) -> Result<()> {
    let mut mints_directly = Hello::new("", "");
    mints_directly.capabilities.insert(Capability::DirectMinting);
    let needs = scenario.missing(&mints_directly).into_iter().map(|needed| needed.to_string());
    let needs = needs.reduce(|list, next| format!("{list}, {next}"));
    writeln!(out, "{}", style(&scenario.id).bold())?;
    writeln!(out, "  Needs: {}\n", needs.as_deref().unwrap_or("no capability"))?;
    if scenario.id.starts_with("static.") && scenario.source.contains("also-static") {
        writeln!(out, "  {SHARED_WITH_HELPER}\n")?;
    }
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
