//! A finding and the case that showed it: shrunk, and written as a scenario.

use std::time::{Duration, Instant};

use anyhow::Result;
use hostcheck_reports::{Finding, ScenarioResult};
use hostcheck_scenarios::Rule;
use serde_json::json;
use strum::IntoEnumIterator;

use super::Explorer;
use super::case::Case;

const MAX_SHRINK_TRIALS: usize = 300;
const MAX_SHRINK_TIME: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Discovery {
    pub finding: Finding,
    pub result: ScenarioResult,
    /// That of the generated case from which it comes.
    pub number: u64,
    pub case: Case,
}

impl Explorer<'_> {
    /// A case that shows it only now and then stays as it is.
    pub(super) async fn shrink(&self, mut smallest: Discovery) -> Discovery {
        let (mut tree, started) = (self.generator.tree(smallest.number), Instant::now());
        let (cause, mut passing) = (smallest.finding.cause(), Vec::new());
        let (mut trials, mut has_next) = (0, tree.simplify());
        while has_next && trials < MAX_SHRINK_TRIALS && started.elapsed() < MAX_SHRINK_TIME {
            let case = Case(tree.current());
            // Many changes are to a part that the case does not use.
            if case != smallest.case && !passing.contains(&case) {
                trials += 1;
                let (_, mut found) = self.try_case(smallest.number, &case).await;
                found.retain(|discovery| discovery.finding.cause() == cause);
                match found.pop() {
                    Some(smaller) => smallest = smaller,
                    None => passing.push(case.clone()),
                }
            }
            has_next = if case == smallest.case { tree.simplify() } else { tree.complicate() };
        }
        smallest
    }
}

impl Discovery {
    pub fn rule(&self) -> Rule {
        let is_named = |rule: &Rule| self.finding.check == Some(rule.to_string());
        Rule::iter().find(is_named).unwrap_or(Rule::NoLeak)
    }

    /// For its file, and so the end of its scenario's id.
    pub fn name(&self, seed: u64) -> String {
        let detail = self.finding.way_out.map_or(self.rule().to_string(), |way| way.to_string());
        format!("seed-{seed}-{}-{detail}", self.finding.requirement.replace('.', "-"))
    }

    pub fn scenario(&self, seed: u64) -> Result<String> {
        let rule = self.rule();
        let why =
            format!("Case {} of seed {seed} broke the rule that {}.", self.number, rule.asserts());
        scenario_file(&self.case, &self.finding.requirement, &why, rule)
    }
}

pub fn scenario_file(case: &Case, requirement: &str, why: &str, rule: Rule) -> Result<String> {
    let heading = json!({ "format": 1, "requirement": requirement, "why": why });
    let checks = format!(
        "reached = [{{ rule-reached = \"{rule}\" }}]\nexpect = [{{ rule-kept = \"{rule}\" }}]\n"
    );
    Ok(format!("{}{checks}{}", toml::to_string(&heading)?, toml::to_string(&case.0)?))
}
