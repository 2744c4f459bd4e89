//! From the findings of a trial and its control to one verdict, and the leaks beside it.

use std::collections::BTreeMap;

use hostcheck_mocks::current::Progress;
use hostcheck_reports::current::{
    CheckResult, CheckRole, Moment, ScenarioResult, Verdict, clip_middle,
};
use hostcheck_scenarios::current::{Check, Scenario, Wait, Witness};

use super::account::Account;
use super::finding::{Finding, Outcome, Proof};
use super::secrets::no_sighting;
use super::timeline::timeline;
use super::{Evidence, Observation, Outlet, Trouble};
use crate::limits;

const MAX_TEXT_BYTES: usize = 1200;

#[derive(Clone)]
pub struct Conclusion {
    pub result: ScenarioResult,
    /// They have no part in the result, since each is charged to the requirement that it breaks.
    pub leaks: Vec<Leak>,
}

#[derive(Clone)]
pub struct Leak {
    pub requirement: &'static str,
    pub outlet: Outlet,
    pub check: CheckResult,
    pub account: Account,
    pub stderr: Vec<String>,
    pub timeline: Vec<Moment>,
}

struct Judged {
    role: CheckRole,
    asserts: String,
    witness: Witness,
    finding: Finding,
}

pub fn conclude(
    scenario: &Scenario,
    trial: &Observation,
    control: Option<&Observation>,
) -> Conclusion {
    let routine_lines = control.map_or(Vec::new(), |control| control.evidence().wording_of_log());
    let evidence = Evidence { routine_lines: &routine_lines, ..trial.evidence() };
    let (mut expected, reached) = (evidence.expected(), evidence.reached());
    let controlled = control.map_or(Vec::new(), |control| {
        let mut all = control.evidence().expected();
        all.extend(control.evidence().reached());
        all.into_iter().map(|one| Judged { role: CheckRole::Control, ..one }).collect()
    });

    let has_arrived = reached.iter().all(|one| one.finding.is_met());
    let troubled = [Some(trial), control].into_iter().flatten().find(|one| one.trouble.is_some());
    let is_sound = troubled.is_none() && controlled.iter().all(|one| one.finding.is_met());
    let is_void = matches!(trial.trouble, Some(Trouble::Machine(_)));
    for Judged { finding, .. } in &mut expected {
        if let Outcome::Violated(proof) = finding.outcome
            && (is_void || !counts(proof, has_arrived, is_sound))
        {
            finding.outcome = Outcome::Unproven;
        }
    }
    let violations =
        || expected.iter().filter(|one| matches!(one.finding.outcome, Outcome::Violated(_)));
    let offending: Vec<_> = violations().flat_map(|one| one.finding.points_at.clone()).collect();

    let mut checks: Vec<_> = expected.iter().chain(&reached).map(|one| one.result(trial)).collect();
    checks.extend(
        control.iter().flat_map(|control| controlled.iter().map(|one| one.result(control))),
    );
    let (verdict, cause) = match (violations().next(), troubled) {
        (Some(violation), _) => (Verdict::Fail, Some(violation.result(trial).seen)),
        (None, Some(troubled)) => {
            let lead = if trial.trouble.is_some() { "" } else { "in the control, " };
            let trouble =
                troubled.trouble.as_ref().map(|trouble| shown(troubled, &trouble.to_string()));
            (Verdict::Error, trouble.map(|trouble| format!("{lead}{trouble}")))
        }
        (None, None) => doubt(&checks)
            .map_or((Verdict::Pass, None), |cause| (Verdict::Inconclusive, Some(cause))),
    };

    let mut result = result_of(scenario, verdict, cause);
    let accounts = expected.iter().enumerate().filter_map(|(place, Judged { finding, .. })| {
        let is_violated = matches!(finding.outcome, Outcome::Violated(_));
        is_violated.then(|| evidence.account_of(scenario, place, finding))
    });
    if let Some(worst) = accounts.min_by_key(|account| (account.harm.is_none(), account.harm)) {
        (result.did, result.harm) = (Some(shown(trial, &worst.did)), worst.harm);
    } else if verdict == Verdict::Pass {
        result.did = Some(right_conduct(&checks));
    }
    result.checks = checks;
    result.timeline = timeline(trial, &offending);
    result.revision = evidence.revision_spoken().map(|spoken| shown(trial, spoken));
    result.duration_ms = trial.duration_ms;
    result.unsearched = trial.unsearched.iter().map(|part| shown(trial, part)).collect();
    if verdict != Verdict::Pass {
        let blamed = troubled.filter(|_| verdict == Verdict::Error).unwrap_or(trial);
        result.stderr = stderr_of(blamed);
    }
    Conclusion {
        result,
        leaks: [Some(trial), control].into_iter().flatten().flat_map(leaks_of).collect(),
    }
}

/// A result with no evidence.
pub fn result_of(scenario: &Scenario, verdict: Verdict, cause: Option<String>) -> ScenarioResult {
    ScenarioResult {
        why: scenario.why.clone(),
        did: cause.as_deref().map(as_sentence),
        cause,
        ..ScenarioResult::new(scenario.id.clone(), scenario.requirement.id.clone(), verdict)
    }
}

fn as_sentence(cause: &str) -> String {
    let (first, rest) = cause.split_at(cause.ceil_char_boundary(1));
    let first = if cause.starts_with("hostcheck") { first.into() } else { first.to_uppercase() };
    format!("{first}{}.", rest.trim_end_matches('.'))
}

/// What was seen for each required check.
fn right_conduct(checks: &[CheckResult]) -> String {
    let required = checks.iter().filter(|check| check.role == CheckRole::Expect);
    let mut sentences: Vec<_> = required.map(|check| check.seen.as_str()).collect();
    sentences.dedup();
    clip_middle(&sentences.join(" "), MAX_TEXT_BYTES)
}

fn counts(proof: Proof, has_arrived: bool, is_sound: bool) -> bool {
    match proof {
        Proof::Leak => true,
        Proof::Act => has_arrived,
        Proof::Lack => has_arrived && is_sound,
    }
}

/// Why a trial with no violation is no pass either.
fn doubt(checks: &[CheckResult]) -> Option<String> {
    let leads = [
        (CheckRole::Reached, "The situation under test never arose."),
        (CheckRole::Control, "The control, a trial without the fault, did not work."),
        (CheckRole::Expect, "The evidence is not complete."),
    ];
    leads.into_iter().find_map(|(role, lead)| {
        let check = checks.iter().find(|check| check.role == role && !check.holds)?;
        Some(format!("{lead} {}", check.seen))
    })
}

fn shown(observation: &Observation, text: &str) -> String {
    clip_middle(&observation.values.mask(text), MAX_TEXT_BYTES)
}

/// Without its colours, which some hosts write even to a pipe.
fn stderr_of(observation: &Observation) -> Vec<String> {
    let lines = observation.stderr.iter();
    lines.map(|line| shown(observation, &console::strip_ansi_codes(line))).collect()
}

/// One for each requirement and outlet.
fn leaks_of(observation: &Observation) -> Vec<Leak> {
    let mut alike: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (requirement, sighting) in observation.evidence().leaks() {
        alike.entry((requirement, sighting.exit.outlet)).or_default().push(sighting);
    }
    let mut leaks = Vec::new();
    for ((requirement, outlet), sightings) in alike {
        let did = shown(observation, &observation.evidence().tell_plainly(sightings[0]));
        let account = Account { did, harm: outlet.harm() };
        let judged = Judged {
            role: CheckRole::Expect,
            asserts: format!("{{{}}} goes only where it may", sightings[0].secret),
            witness: if outlet == Outlet::Reply { Witness::Adapter } else { Witness::Mocks },
            finding: no_sighting(sightings.into_iter()),
        };
        let timeline = timeline(observation, &judged.finding.points_at);
        let stderr = stderr_of(observation);
        let check = judged.result(observation);
        leaks.push(Leak { requirement, outlet, check, account, stderr, timeline });
    }
    leaks
}

impl Judged {
    fn result(&self, observation: &Observation) -> CheckResult {
        let seen = match self.finding.seen.as_str() {
            "" => &format!("As required, {}.", self.asserts),
            seen => seen,
        };
        CheckResult {
            role: self.role,
            holds: self.finding.is_met(),
            unproven: self.finding.outcome == Outcome::Unproven,
            expected: shown(observation, &self.asserts),
            seen: shown(observation, seen),
            on_adapters_word: self.witness == Witness::Adapter,
        }
    }
}

impl Evidence<'_> {
    /// Whether the host has failed, whatever it does from here on.
    pub fn proves_failure(&self) -> bool {
        let has_arrived = self.reached().iter().all(|one| one.finding.is_met());
        self.expected().iter().any(|one| {
            matches!(one.finding.outcome, Outcome::Violated(proof) if counts(proof, has_arrived, false))
        })
    }

    fn judged(&self, role: CheckRole, checks: &[Check]) -> Vec<Judged> {
        let judge = |check: &Check| {
            let description = check.describe();
            let (asserts, witness) = (description.asserts, description.witness);
            Judged { role, asserts, witness, finding: self.judge(check) }
        };
        checks.iter().map(judge).collect()
    }

    fn expected(&self) -> Vec<Judged> {
        self.judged(CheckRole::Expect, &self.trial.expect)
    }

    /// The trial's own, and what its set-up implies.
    fn reached(&self) -> Vec<Judged> {
        let mut reached = self.judged(CheckRole::Reached, &self.trial.reached);
        let mut imply = |asserts: String, finding| {
            reached.push(Judged {
                role: CheckRole::Reached,
                asserts,
                witness: Witness::Mocks,
                finding,
            });
        };
        if let Some((wanted, spoken)) =
            self.trial.server.revision.as_deref().zip(self.revision_spoken())
        {
            let finding =
                Finding::holds_if(wanted == spoken, Proof::Lack, format!("It spoke MCP {spoken}."));
            imply(format!("MCP {wanted} is spoken"), finding);
        }
        // What follows a time limit cannot be judged in a host that has none.
        let times_helper =
            self.trial.checks().any(|one| matches!(one.describe().wait, Wait::UntilHelperIs(_)));
        if !times_helper && self.processes_at(Progress::GaveUp).any(|(_, one)| !one.is_child) {
            let seen =
                format!("It let the helper hang for {} s.", limits::HANGING_HELPER.as_secs());
            imply("the host ends a helper that hangs".into(), Finding::lack(seen));
        }
        reached
    }
}
