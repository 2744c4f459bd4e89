//! From a trial and its control to one verdict, and the findings.

use hostcheck_mocks::current::{Event, Progress};
use hostcheck_protocol::current::Capability;
use hostcheck_reports::{
    CheckResult, CheckRole, Finding, Gap, ScenarioResult, Unseen, Verdict, clip_middle,
};
use hostcheck_scenarios::{Check, Scenario, Wait, Witness};

use super::findings::{Violation, findings_in};
use super::judgement::{Judgement, Outcome, Proof};

use super::timeline::timeline;
use super::{Evidence, Observation, Trouble};
use crate::limits;

const MAX_TEXT_BYTES: usize = 1200;

#[derive(Clone)]
pub struct Conclusion {
    pub result: ScenarioResult,
    /// Of every attempt at the trial and at its control. Only those that a check looked for make the
    /// scenario fail.
    pub findings: Vec<Finding>,
}

impl Conclusion {
    /// Nothing went wrong, leaked or went unsearched.
    pub fn is_clean(&self) -> bool {
        !self.result.verdict.is_bad() && self.findings.is_empty() && self.result.unseen.is_empty()
    }

    /// Takes in another round of the same scenario.
    pub fn absorb(&mut self, other: Self) {
        let unstable = self.result.unstable || self.result.verdict != other.result.verdict;
        let unseen = &self.result.unseen | &other.result.unseen;
        let launches = &self.result.shared_launches | &other.result.shared_launches;
        if other.result.verdict > self.result.verdict {
            self.result = other.result;
        }
        (self.result.unstable, self.result.shared_launches) = (unstable, launches);
        self.result.note_unseen(unseen);
        other.findings.into_iter().for_each(|finding| finding.add_to(&mut self.findings));
    }
}

struct Judged {
    role: CheckRole,
    asserts: String,
    witness: Witness,
    judgement: Judgement,
}

pub fn conclude(
    scenario: &Scenario,
    trial: &Observation,
    control: Option<&Observation>,
) -> Conclusion {
    let attempts =
        Vec::from_iter([trial].into_iter().chain(control).flat_map(Observation::attempts));
    // A retry cannot take back a proof that the scenario looks for.
    let trial = trial.attempts().find(|one| one.evidence().shows_proof()).unwrap_or(trial);
    let routine_lines = control.map_or(Vec::new(), |control| control.evidence().wording_of_log());
    let evidence = Evidence { routine_lines: &routine_lines, ..trial.evidence() };
    let (mut expected, reached) = (evidence.expected(), evidence.reached());
    let controlled = control.map_or(Vec::new(), |control| {
        let mut all = control.evidence().expected();
        all.extend(control.evidence().reached());
        all.into_iter().map(|one| Judged { role: CheckRole::Control, ..one }).collect()
    });

    let has_arrived = reached.iter().all(|one| one.judgement.is_met());
    let troubled = [Some(trial), control].into_iter().flatten().find(|one| one.trouble.is_some());
    let is_sound = troubled.is_none() && controlled.iter().all(|one| one.judgement.is_met());
    let is_void = matches!(trial.trouble, Some(Trouble::Machine(_)));
    for Judged { judgement, .. } in &mut expected {
        if let Outcome::Violated(proof) = judgement.outcome
            && !evidence.is_leak(judgement)
            && (is_void || !counts(proof, has_arrived, is_sound))
        {
            judgement.outcome = Outcome::Unproven;
        }
    }
    let judgements = expected.iter().map(|one| &one.judgement).enumerate();
    let violations: Vec<Violation<'_>> =
        judgements.filter(|(_, one)| matches!(one.outcome, Outcome::Violated(_))).collect();
    let mut findings = Vec::new();
    for &attempt in &attempts {
        let decides = std::ptr::eq(attempt, trial);
        let mut found = findings_in(scenario, attempt, if decides { &violations } else { &[] });
        // A rule would tell again, in other words, what a check has told of the deciding attempt.
        found.retain(|one| decides || violations.is_empty() || one.is_leak());
        found.into_iter().for_each(|one| one.add_to(&mut findings));
    }

    let mut checks: Vec<_> = expected.iter().chain(&reached).map(|one| one.result(trial)).collect();
    checks.extend(
        control.iter().flat_map(|control| controlled.iter().map(|one| one.result(control))),
    );
    let (verdict, cause) = match (violations.first(), troubled) {
        (Some((_, violation)), _) => (Verdict::Fail, Some(trial.shown(&violation.seen))),
        (None, Some(troubled)) => {
            let lead = if trial.trouble.is_some() { "" } else { "in the control, " };
            let trouble =
                troubled.trouble.as_ref().map(|trouble| troubled.shown(&trouble.to_string()));
            (Verdict::Error, trouble.map(|trouble| format!("{lead}{trouble}")))
        }
        (None, None) if evidence.passed_over_legacy() => (
            Verdict::Unsupported,
            Some("it does not fall back to the old HTTP+SSE transport".into()),
        ),
        (None, None) => doubt(&checks)
            .map_or((Verdict::Pass, None), |cause| (Verdict::Inconclusive, Some(cause))),
    };

    let mut result = result_of(scenario, verdict, cause);
    if let Some(gravest) = findings.iter().find(|finding| !finding.fails.is_empty()) {
        (result.did, result.harm) = (Some(gravest.did.clone()), gravest.harm);
    } else if verdict == Verdict::Pass {
        result.did = Some(right_conduct(&checks));
    }
    if verdict == Verdict::Unsupported {
        let is_lacked = trial.hello.declares.lacks.contains_key(&Capability::LegacySse);
        result.gap = Some(if is_lacked { Gap::HostLacks } else { Gap::AdapterCannot });
    }
    result.checks = checks;
    let offending = Vec::from_iter(violations.iter().flat_map(|(_, one)| one.points_at.clone()));
    let leaks = Vec::from_iter(evidence.leaks().map(|leak| leak.sighting));
    result.timeline = timeline(trial, &offending, &leaks);
    result.revision = evidence.revision_spoken().map(|spoken| trial.shown(spoken));
    result.duration_ms = trial.duration_ms;
    for attempt in &attempts {
        let masked = |Unseen { cause, place }: &Unseen| Unseen {
            cause: *cause,
            place: attempt.shown(place),
        };
        result.note_unseen(attempt.unseen.iter().map(masked));
    }
    if verdict != Verdict::Pass {
        let blamed = troubled.filter(|_| verdict == Verdict::Error).unwrap_or(trial);
        result.stderr = blamed.shown_stderr();
    }
    let mut conclusion = Conclusion { result, findings };
    if !conclusion.is_clean() {
        let launches = attempts.iter().map(|attempt| attempt.launch.clone());
        conclusion.result.shared_launches = launches.filter(|launch| !launch.is_empty()).collect();
    }
    conclusion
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

impl Observation {
    /// As a report may show it.
    pub(super) fn shown(&self, text: &str) -> String {
        clip_middle(&self.values.mask(text), MAX_TEXT_BYTES)
    }

    /// Without its colours, which some hosts write even to a pipe.
    pub(super) fn shown_stderr(&self) -> Vec<String> {
        self.stderr.iter().map(|line| self.shown(&console::strip_ansi_codes(line))).collect()
    }
}

impl Judged {
    fn result(&self, observation: &Observation) -> CheckResult {
        let seen = match self.judgement.seen.as_str() {
            "" => &format!("As required, {}.", self.asserts),
            seen => seen,
        };
        CheckResult {
            role: self.role,
            holds: self.judgement.is_met(),
            unproven: self.judgement.outcome == Outcome::Unproven,
            expected: observation.shown(&self.asserts),
            seen: observation.shown(seen),
            on_adapters_word: self.witness == Witness::Adapter,
        }
    }
}

impl Evidence<'_> {
    /// Whether the host has failed, whatever it does from here on.
    pub fn proves_failure(&self) -> bool {
        let has_arrived = self.reached().iter().all(|one| one.judgement.is_met());
        self.expected().iter().any(|one| {
            matches!(one.judgement.outcome, Outcome::Violated(proof) if counts(proof, has_arrived, false))
        })
    }

    /// Whether every check either holds or is violated beyond doubt.
    pub(super) fn needs_no_context(&self) -> bool {
        let is_met = |one: &Judged| one.judgement.is_met();
        self.expected().iter().all(|one| is_met(one) || self.is_proof(&one.judgement))
            && (self.shows_proof() || self.reached().iter().all(is_met))
    }

    /// A leak, or an act that the trial's own issuer saw.
    fn is_proof(&self, judgement: &Judgement) -> bool {
        let is_at_issuer =
            |&index: &usize| matches!(self.entries[index].event, Event::Issuer { .. });
        self.is_leak(judgement)
            || (!judgement.is_met() && judgement.points_at.iter().any(is_at_issuer))
    }

    pub(super) fn shows_proof(&self) -> bool {
        self.expected().iter().any(|one| self.is_proof(&one.judgement))
    }

    /// A secret is random, so one sighting is proof whatever else went wrong.
    fn is_leak(&self, judgement: &Judgement) -> bool {
        judgement.sightings.iter().any(|sighting| self.leak_of(sighting).is_some())
    }

    fn judged(&self, role: CheckRole, checks: &[Check]) -> Vec<Judged> {
        let judge = |check: &Check| {
            let description = check.describe();
            let (asserts, witness) = (description.asserts, description.witness);
            Judged { role, asserts, witness, judgement: self.judge(check) }
        };
        checks.iter().map(judge).collect()
    }

    fn expected(&self) -> Vec<Judged> {
        self.judged(CheckRole::Expect, &self.trial.expect)
    }

    /// The trial's own, and what its set-up implies.
    fn reached(&self) -> Vec<Judged> {
        let mut reached = self.judged(CheckRole::Reached, &self.trial.reached);
        let mut imply = |asserts: String, judgement| {
            reached.push(Judged {
                role: CheckRole::Reached,
                asserts,
                witness: Witness::Mocks,
                judgement,
            });
        };
        if let Some((wanted, spoken)) =
            self.trial.server.revision.as_deref().zip(self.revision_spoken())
        {
            let judgement = Judgement::holds_if(
                wanted == spoken,
                Proof::Lack,
                format!("It spoke MCP {spoken}."),
            );
            imply(format!("MCP {wanted} is spoken"), judgement);
        }
        // What follows a time limit cannot be judged in a host that has none.
        let times_helper =
            self.trial.checks().any(|one| matches!(one.describe().wait, Wait::UntilHelperIs(_)));
        if !times_helper && self.processes_at(Progress::GaveUp).any(|(_, one)| !one.is_child) {
            let seen =
                format!("It let the helper hang for {} s.", limits::HANGING_HELPER.as_secs());
            imply("the host ends a helper that hangs".into(), Judgement::lack(seen));
        }
        reached
    }
}
