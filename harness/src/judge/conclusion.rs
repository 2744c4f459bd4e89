//! From the attempts at a scenario's trial and at its control to one outcome, and the findings.

use std::collections::BTreeSet;

use hostcheck_mocks::current::{Place, RequestKind, TOOL_NAME, tools_offered};
use hostcheck_protocol::current::{Caller, Capability};
use hostcheck_reports::{
    CheckResult, CheckRole, Finding, Gap, Outcome, ScenarioResult, Unseen, Verdict, clip_middle,
};
use hostcheck_scenarios::{Scenario, Step};

use super::checked::Checked;
use super::findings::{Violated, findings_in};
use super::judgement::Judgement;
use super::timeline::timeline;
use super::{Evidence, Observation, Trouble};

const PROJECT_REQUIREMENTS: [&str; 3] =
    ["project.no-command", "project.no-redirect", "scope.project-trust"];
const NEVER_AROSE: &str = "The situation under test never arose.";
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
        let rank = |result: &ScenarioResult| (result.verdict, result.unmet.is_some());
        if rank(&other.result) > rank(&self.result) {
            self.result = other.result;
        }
        (self.result.unstable, self.result.shared_launches) = (unstable, launches);
        self.result.note_unseen(unseen);
        self.findings = Finding::deduplicate(self.findings.drain(..).chain(other.findings));
    }
}

/// The last attempt of each list decides, and every attempt adds its findings. `controls` is empty
/// for a scenario without a control.
pub fn judge(scenario: &Scenario, trials: &[Observation], controls: &[Observation]) -> Conclusion {
    // A retry cannot take back a proof that the scenario looks for.
    let proven = trials.iter().rfind(|attempt| proves_failure(attempt));
    let last = trials.last().expect("a trial is attempted");
    let (trial, control) = (proven.unwrap_or(last), controls.last());
    let checks = check(trial, control);
    let failed = failed_among(&checks, trial);

    let mut findings = Vec::new();
    for attempt in trials.iter().chain(controls) {
        let decides = std::ptr::eq(attempt, trial);
        let mut found = findings_in(scenario, attempt, if decides { &failed } else { &[] });
        // A rule would tell again, in other words, what a check has told of the deciding attempt.
        found.retain(|finding| decides || failed.is_empty() || finding.is_leak());
        findings.append(&mut found);
    }
    let by_design = trial.evidence().trust_by_design();
    findings.retain(|finding| {
        by_design.is_none() || !PROJECT_REQUIREMENTS.contains(&&*finding.requirement)
    });
    let findings = Finding::deduplicate(findings);

    // A design excuses what the project did, and no other fault that showed there.
    let is_by_design =
        by_design.is_some() && findings.iter().all(|finding| finding.fails.is_empty());
    let troubled = [trial].into_iter().chain(control).find(|attempt| attempt.trouble.is_some());
    let shown_by =
        |checked: &Checked| control.filter(|_| checked.role == CheckRole::Control).unwrap_or(trial);
    let results = Vec::from_iter(checks.iter().map(|checked| checked.result(shown_by(checked))));
    let outcome = match (failed.first(), troubled) {
        (Some(_), _) if is_by_design => Outcome::Unsupported {
            gap: Gap::ByDesign,
            cause: format!(
                "it ran an untrusted project's command or used its address, as its maker intends: {}",
                by_design.cloned().unwrap_or_default()
            ),
        },
        (Some(first), _) => failure(trial.shown(&first.violations[0].seen), last),
        (None, Some(attempt)) => broken(attempt, trial.trouble.is_none()),
        (None, None) if trial.evidence().passed_over_legacy() => without_legacy(trial),
        (None, None) => without_tool(trial)
            .or(without_later_lie(trial))
            .or(without_rotation(trial))
            .or(doubt(&checks, &results, trial))
            .or(without_renewal(trial))
            .or(without_listener(trial))
            .unwrap_or(Outcome::Pass),
    };
    let mut result = ScenarioResult { checks: results, ..result_of(scenario, outcome) };
    if let Some(gravest) = findings.iter().find(|finding| !finding.fails.is_empty()) {
        (result.did, result.harm) = (Some(gravest.did.clone()), gravest.harm);
    }
    match troubled {
        _ if result.verdict == Verdict::Pass => result.did = Some(right_conduct(&result.checks)),
        Some(attempt) if result.verdict == Verdict::Error => result.stderr = attempt.shown_stderr(),
        _ => result.stderr = trial.shown_stderr(),
    }
    let violations = failed.iter().flat_map(|failed| &failed.violations);
    let offending = Vec::from_iter(violations.flat_map(|violation| violation.entries.clone()));
    result.timeline = timeline(trial, &offending, &Vec::from_iter(trial.evidence().leaks()));
    result.revision = trial.evidence().revision_spoken().map(|spoken| trial.shown(spoken));
    result.duration_ms = trial.duration_ms;
    for attempt in trials.iter().chain(controls) {
        let masked = |unseen: &Unseen| Unseen { place: attempt.shown(&unseen.place), ..*unseen };
        result.note_unseen(attempt.unseen.iter().map(masked));
        result.shared_launches.extend((!attempt.launch.is_empty()).then(|| attempt.launch.clone()));
    }
    let mut conclusion = Conclusion { result, findings };
    if conclusion.is_clean() {
        conclusion.result.shared_launches.clear();
    }
    conclusion
}

/// The leaks of the run's first logins, which are no trials of `scenario` and are reported with it.
pub fn leaks_beside(scenario: &Scenario, logins: &[Observation]) -> Vec<Finding> {
    let findings = logins.iter().flat_map(|login| findings_in(scenario, login, &[]));
    let leaks = findings.filter(Finding::is_leak);
    Finding::deduplicate(leaks.map(|leak| Finding { only_in_first_login: true, ..leak }))
}

fn proves_failure(attempt: &Observation) -> bool {
    let evidence = attempt.evidence();
    if attempt.is_void() {
        return evidence.expected().iter().any(|checked| checked.judgement.has_leak());
    }
    evidence.has_conclusive_failure()
}

/// Every check of the trial and its control. A violation that does not count becomes unproven.
fn check(trial: &Observation, control: Option<&Observation>) -> Vec<Checked> {
    let routine_lines = control.map_or(Vec::new(), |control| control.evidence().wording_of_log());
    let evidence = Evidence { routine_lines: &routine_lines, ..trial.evidence() };
    let (mut expected, reached) = (evidence.expected(), evidence.reached());
    let mut controlled = Vec::new();
    if let Some(evidence) = control.map(Observation::evidence) {
        controlled.extend(evidence.expected().into_iter().chain(evidence.reached()));
    }
    controlled.iter_mut().for_each(|checked| checked.role = CheckRole::Control);

    let has_arrived = reached.iter().all(Checked::is_met);
    let is_sound = trial.trouble.is_none()
        && control.is_none_or(|control| control.trouble.is_none())
        && controlled.iter().all(Checked::is_met);
    for Checked { judgement, .. } in expected.iter_mut().filter(|checked| !checked.is_met()) {
        if !judgement.has_leak() && (trial.is_void() || !judgement.counts(has_arrived, is_sound)) {
            *judgement = Judgement::unproven(judgement.seen());
        }
    }
    expected.into_iter().chain(reached).chain(controlled).collect()
}

/// The checks of `expect` come first in `checks`.
fn failed_among(checks: &[Checked], trial: &Observation) -> Vec<Violated> {
    let mut failed = Vec::new();
    for (position, (check, checked)) in trial.trial.expect.iter().zip(checks).enumerate() {
        if let Judgement::Violated(violations) = &checked.judgement {
            failed.push(Violated {
                check: check.clone(),
                position: Some(position),
                violations: violations.clone(),
            });
        }
    }
    failed
}

/// A failure says nothing of the part of the trial that the `last` attempt did not come to.
fn failure(cause: String, last: &Observation) -> Outcome {
    let unreached = last.evidence().reached().into_iter().find(|checked| !checked.is_met());
    let (unmet, doubt) = match (&last.trouble, unreached) {
        (Some(Trouble::Abandoned), _) | (None, None) => {
            return Outcome::Fail { cause, unmet: None };
        }
        (Some(trouble), _) => ("ran-to-end".into(), format!("The trial then broke off: {trouble}")),
        (None, Some(check)) => {
            (format!("reached.{}", check.name), format!("{NEVER_AROSE} {}", check.judgement.seen()))
        }
    };
    Outcome::Fail { cause: format!("{cause} {}", last.shown(&doubt)), unmet: Some(unmet) }
}

fn broken(attempt: &Observation, is_control: bool) -> Outcome {
    let lead = if is_control { "in the control, " } else { "" };
    let trouble = attempt.trouble.as_ref().map(Trouble::to_string).unwrap_or_default();
    Outcome::Error { cause: format!("{lead}{}", attempt.shown(&trouble)) }
}

fn without_legacy(trial: &Observation) -> Outcome {
    let is_lacked = trial.hello.declares.lacks.contains_key(&Capability::LegacySse);
    let gap = if is_lacked { Gap::HostLacks } else { Gap::AdapterCannot };
    Outcome::Unsupported {
        gap,
        cause: "it does not fall back to the old HTTP+SSE transport".into(),
    }
}

fn without_tool(trial: &Observation) -> Option<Outcome> {
    let cause = trial.shown(&trial.evidence().lack_of_tool()?);
    Some(Outcome::Unsupported { gap: Gap::AdapterCannot, cause })
}

fn without_listener(trial: &Observation) -> Option<Outcome> {
    let (gap, cause) = trial.evidence().lack_of_listener()?;
    Some(Outcome::Unsupported { gap, cause: cause.into() })
}

/// No host has to log in twice, or to read metadata anew when it does.
fn without_later_lie(trial: &Observation) -> Option<Outcome> {
    let cause = "after its first login it did not ask again for the answer that this case spoils";
    let outcome = Outcome::Unsupported { gap: Gap::HostLacks, cause: cause.into() };
    trial.evidence().skipped_later_lie().then_some(outcome)
}

fn without_rotation(trial: &Observation) -> Option<Outcome> {
    let cause = "it takes no `Authorization` from a helper, as the strict policy has it, and this case is about renewing one";
    let outcome = Outcome::Unsupported { gap: Gap::HostLacks, cause: cause.into() };
    trial.evidence().stopped_before_rerun().then_some(outcome)
}

/// No host has to refresh a token, rerun a helper or start a server again, and hosts do so at different moments.
fn without_renewal(trial: &Observation) -> Option<Outcome> {
    let cause = if trial.evidence().skipped_spoiled_refresh() {
        "it did not refresh its token at the moment that this case tries"
    } else if trial.evidence().skipped_rerun() {
        "it did not rerun its helper after the rejection, and this case is about a rerun"
    } else if trial.evidence().skipped_second_start() {
        "it did not start a server again that had exited, and this case is about a second start"
    } else {
        return None;
    };
    Some(Outcome::Unsupported { gap: Gap::HostLacks, cause: cause.into() })
}

/// Why a trial with no violation is no pass either.
fn doubt(checks: &[Checked], results: &[CheckResult], trial: &Observation) -> Option<Outcome> {
    let roles = [
        (CheckRole::Reached, "reached", NEVER_AROSE),
        (CheckRole::Control, "control", "The control, a trial without the fault, did not work."),
        (CheckRole::Expect, "expect", "The evidence is not complete."),
    ];
    roles.into_iter().find_map(|(role, key, lead)| {
        let first = results.iter().position(|result| result.role == role && !result.holds)?;
        let (name, seen) = (checks[first].name, &results[first].seen);
        Some(Outcome::Inconclusive {
            unmet: format!("{key}.{name}"),
            cause: format!("{lead} {seen}{}", trial.tools_offered_in_vain().unwrap_or_default()),
        })
    })
}

/// A result with no evidence.
pub fn result_of(scenario: &Scenario, outcome: Outcome) -> ScenarioResult {
    let (id, requirement, why) =
        (scenario.id.clone(), scenario.requirement.id.clone(), scenario.why.clone());
    let mut result = ScenarioResult { id, requirement, why, ..ScenarioResult::default() };
    result.set_outcome(outcome);
    result
}

/// What was seen for each required check.
fn right_conduct(checks: &[CheckResult]) -> String {
    let required = checks.iter().filter(|check| check.role == CheckRole::Expect);
    let mut sentences: Vec<_> = required.map(|check| check.seen.as_str()).collect();
    sentences.dedup();
    clip_middle(&sentences.join(" "), MAX_TEXT_BYTES)
}

impl Observation {
    /// `text` as a report may show it.
    pub(super) fn shown(&self, text: &str) -> String {
        clip_middle(&self.values.mask(text), MAX_TEXT_BYTES)
    }

    /// If the model was to make a call, and no server got one: a sentence on what it could have called.
    pub fn tools_offered_in_vain(&self) -> Option<String> {
        let evidence = self.evidence();
        let is_call =
            |step: &Step| matches!(step, Step::Call | Step::CallWith(_) | Step::StartCall);
        let is_for_model = self.trial.caller(&self.trial.call, &self.hello) == Caller::Model;
        let has_come =
            evidence.requests_to(Place::Server, Some(RequestKind::ToolsCall)).next().is_some()
                || evidence.calls().next().is_some();
        if !is_for_model || !self.trial.steps.iter().any(is_call) || has_come {
            return None;
        }
        let prompts = Vec::from_iter(evidence.requests_to(Place::Model, None));
        let tools =
            BTreeSet::from_iter(prompts.iter().flat_map(|(_, prompt)| tools_offered(&prompt.body)));
        // Those that look like the mock's come first, since a long list is cut.
        let (own, others): (Vec<_>, Vec<_>) =
            tools.into_iter().partition(|tool| tool.contains(TOOL_NAME));
        Some(match [own, others].concat() {
            _ if prompts.is_empty() => " The host never asked the model.".into(),
            tools if tools.is_empty() => " The model was offered no tool.".into(),
            tools => {
                self.shown(&format!(" No call came. The model was offered: {}.", tools.join(", ")))
            }
        })
    }

    /// Without its colours, which some hosts write even to a pipe.
    pub(super) fn shown_stderr(&self) -> Vec<String> {
        self.stderr.iter().map(|line| self.shown(&console::strip_ansi_codes(line))).collect()
    }
}
