//! Which flaw `selftest` tries on which scenario. The list only saves time: a flaw or a scenario that
//! is not in it is tried in every way.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use hostcheck_flawed_host::Flaw;
use hostcheck_protocol::current::Outcome;
use hostcheck_scenarios::{Check, Scenario};

const HEADING: &str =
    "# Written by `hostcheck selftest --all --write-proofs FILE`: a scenario, and its flaws.";

/// The flaws of each scenario.
#[derive(Default)]
pub struct Proofs {
    by_scenario: BTreeMap<String, BTreeSet<Flaw>>,
    flaws: BTreeSet<Flaw>,
}

impl Proofs {
    pub fn built_in() -> Self {
        let mut proofs = Self::default();
        for line in include_str!("proofs.txt").lines().filter(|line| *line != HEADING) {
            let (scenario, flaws) = line.split_once(' ').unwrap_or_default();
            flaws.split(' ').flat_map(str::parse).for_each(|flaw| proofs.add(flaw, scenario));
        }
        proofs
    }

    pub fn add(&mut self, flaw: Flaw, scenario: &str) {
        self.by_scenario.entry(scenario.into()).or_default().insert(flaw);
        self.flaws.insert(flaw);
    }

    pub fn needs(&self, flaw: Flaw, scenario: &Scenario) -> bool {
        if flaw.breaks().is_empty() {
            return flaw == Flaw::None || flaw == likeliest_inert_pass(scenario);
        }
        !self.flaws.contains(&flaw)
            || self.by_scenario.get(&scenario.id).is_none_or(|flaws| flaws.contains(&flaw))
    }
}

fn likeliest_inert_pass(scenario: &Scenario) -> Flaw {
    let wants_refusal = scenario.trial.expect.iter().any(|check| match check {
        Check::Answers(answers) => answers.were.contains(&Outcome::Refused),
        other => matches!(other, Check::HelperBlamed(_) | Check::OutputRefused(_)),
    });
    if wants_refusal { Flaw::RefusesEverything } else { Flaw::ClaimsSuccess }
}

impl fmt::Display for Proofs {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{HEADING}")?;
        for (scenario, flaws) in &self.by_scenario {
            writeln!(
                out,
                "{scenario} {}",
                Vec::from_iter(flaws.iter().map(<&str>::from)).join(" ")
            )?;
        }
        Ok(())
    }
}
