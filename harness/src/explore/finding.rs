//! A broken rule: shrunk to a small case, confirmed, and written as a scenario.

use std::time::{Duration, Instant};

use anyhow::Result;
use hostcheck_scenarios::current::Rule;
use serde_json::json;

use super::Explorer;
use super::case::Case;
use crate::judge::{Breach, Observation, Outlet};

const MAX_SHRINK_TRIALS: usize = 300;
const MAX_SHRINK_TIME: Duration = Duration::from_secs(90);

/// What tells one finding from another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    pub requirement: &'static str,
    pub rule: Rule,
    pub outlet: Option<Outlet>,
}

pub struct Finding {
    pub kind: Kind,
    /// A sentence on what the host did.
    pub seen: String,
    pub number: u64,
    case: Case,
}

impl Kind {
    pub fn of(rule: Rule, breach: &Breach) -> Self {
        Self { requirement: breach.requirement, rule, outlet: breach.outlet }
    }

    /// What the host did, if it did this.
    fn seen_in(self, observation: &Observation) -> Option<String> {
        let mut breaches = super::breaches_in(observation).into_iter();
        let (_, breach) = breaches.find(|(kind, _)| *kind == self)?;
        Some(observation.values.mask(&breach.seen))
    }
}

impl Explorer<'_> {
    /// `None` if the case with this number does not show it a second time.
    pub(super) async fn confirm(&self, kind: Kind, number: u64) -> Option<Finding> {
        let original = Case(self.generator.tree(number).current());
        let smallest =
            if self.options.shrinks { self.shrink(kind, number).await } else { original.clone() };
        // Shrinking may have ended on a case that shows it only by chance.
        for case in [smallest, original] {
            if let Some(seen) = kind.seen_in(&self.try_case(&case).await) {
                return Some(Finding { kind, seen, number, case });
            }
        }
        None
    }

    async fn shrink(&self, kind: Kind, number: u64) -> Case {
        let (mut tree, started) = (self.generator.tree(number), Instant::now());
        let (mut smallest, mut passing) = (Case(tree.current()), Vec::new());
        let (mut trials, mut has_next) = (0, tree.simplify());
        while has_next && trials < MAX_SHRINK_TRIALS && started.elapsed() < MAX_SHRINK_TIME {
            let case = Case(tree.current());
            // Many changes are to a part that the case does not use.
            let mut fails = case == smallest;
            if !fails && !passing.contains(&case) {
                trials += 1;
                fails = kind.seen_in(&self.try_case(&case).await).is_some();
            }
            if fails {
                smallest = case;
                has_next = tree.simplify();
            } else {
                passing.push(case);
                has_next = tree.complicate();
            }
        }
        smallest
    }
}

impl Finding {
    /// For its file, and so the end of its scenario's id.
    pub fn name(&self, seed: u64) -> String {
        let Kind { requirement, rule, outlet } = self.kind;
        let detail = outlet.map_or(rule.to_string(), |outlet| outlet.to_string());
        format!("seed-{seed}-{}-{detail}", requirement.replace('.', "-"))
    }

    pub fn scenario(&self, seed: u64) -> Result<String> {
        let Kind { requirement, rule, .. } = self.kind;
        let why =
            format!("Case {} of seed {seed} broke the rule that {}.", self.number, rule.asserts());
        scenario_file(&self.case, requirement, &why, rule)
    }
}

pub fn scenario_file(case: &Case, requirement: &str, why: &str, rule: Rule) -> Result<String> {
    let heading = json!({ "format": 1, "requirement": requirement, "why": why });
    let checks = format!(
        "reached = [{{ rule-reached = \"{rule}\" }}]\nexpect = [{{ rule-kept = \"{rule}\" }}]\n"
    );
    Ok(format!("{}{checks}{}", toml::to_string(&heading)?, toml::to_string(&case.0)?))
}
