//! Applies the checks of one trial: its `expect`, its `reached`, and what its set-up implies.

use hostcheck_mocks::current::Progress;
use hostcheck_reports::{CheckResult, CheckRole};
use hostcheck_scenarios::{Check, Wait, Witness};

use super::judgement::{Judgement, Proof};
use super::{Evidence, Observation};
use crate::limits;

pub(super) struct Checked {
    pub role: CheckRole,
    pub name: &'static str,
    asserts: String,
    witness: Witness,
    pub judgement: Judgement,
}

impl Checked {
    fn implied(name: &'static str, asserts: String, judgement: Judgement) -> Self {
        Self { role: CheckRole::Reached, name, asserts, witness: Witness::Mocks, judgement }
    }

    pub fn is_met(&self) -> bool {
        self.judgement.is_met()
    }

    pub fn result(&self, attempt: &Observation) -> CheckResult {
        let seen = match self.judgement.seen() {
            "" => &format!("As required, {}.", self.asserts),
            seen => seen,
        };
        CheckResult {
            role: self.role,
            holds: self.is_met(),
            unproven: matches!(self.judgement, Judgement::Unproven(_)),
            expected: attempt.shown(&self.asserts),
            seen: attempt.shown(seen),
            on_adapters_word: self.witness == Witness::Adapter,
        }
    }
}

impl Evidence<'_> {
    /// Whether the host has met the situation and failed, whatever it does from here on. A leak on
    /// the way there says nothing of what would leak in it.
    pub fn proves_failure(&self) -> bool {
        self.reached().iter().all(Checked::is_met)
            && self.expected().iter().any(|checked| checked.judgement.counts(true, false))
    }

    /// Whether `check` is violated by a leak, or by a step of a login. Neither can come of a busy
    /// machine, or of another trial in the launch.
    fn is_conclusively_violated(&self, check: &Check) -> bool {
        match (check, self.check(check)) {
            (Check::RuleKept(rule), Judgement::Violated(_)) if rule.is_about_login() => true,
            (_, judgement) => judgement.has_leak(),
        }
    }

    pub(super) fn has_conclusive_failure(&self) -> bool {
        self.trial.expect.iter().any(|check| self.is_conclusively_violated(check))
    }

    /// Whether the situation arose, and every check either holds or is violated beyond doubt. A leak
    /// on the way to the situation says nothing of what would leak there.
    pub(super) fn is_beyond_doubt(&self) -> bool {
        self.trial
            .expect
            .iter()
            .all(|check| self.meets(check) || self.is_conclusively_violated(check))
            && self.reached().iter().all(Checked::is_met)
    }

    fn apply(&self, role: CheckRole, checks: &[Check]) -> Vec<Checked> {
        let mut all = Vec::new();
        for check in checks {
            let (name, description) = (check.name(), check.describe());
            let (asserts, witness) = (description.asserts, description.witness);
            all.push(Checked { role, name, asserts, witness, judgement: self.check(check) });
        }
        all
    }

    pub(super) fn expected(&self) -> Vec<Checked> {
        self.apply(CheckRole::Expect, &self.trial.expect)
    }

    pub(super) fn reached(&self) -> Vec<Checked> {
        let mut reached = self.apply(CheckRole::Reached, &self.trial.reached);
        if let Some((wanted, spoken)) =
            self.trial.server.revision.as_deref().zip(self.revision_spoken())
        {
            let seen = format!("It spoke MCP {spoken}.");
            let judgement = Judgement::holds_if(wanted == spoken, Proof::Omission, seen);
            reached.push(Checked::implied(
                "revision",
                format!("MCP {wanted} is spoken"),
                judgement,
            ));
        }
        // What follows a time limit cannot be judged in a host that has none.
        let times_helper = self
            .trial
            .checks()
            .any(|check| matches!(check.describe().wait, Wait::UntilHelperIs(_)));
        if !times_helper
            && self.processes_at(Progress::GaveUp).any(|(_, process)| !process.is_child)
        {
            let seen =
                format!("It let the helper hang for {} s.", limits::HANGING_HELPER.as_secs());
            let asserts = "the host ends a helper that hangs".into();
            reached.push(Checked::implied("time-limit", asserts, Judgement::omission(seen)));
        }
        // Without a row in the table, nothing could be a leak.
        let mut secrets = self.sightings.iter().map(|sighting| &sighting.secret);
        if let Some(secret) = secrets.find(|secret| self.values.is_of_unknown_kind(secret)) {
            let seen = format!(
                "The scenario puts {{{secret}}} under a key for which hostcheck does not know where a secret may go."
            );
            let asserts = "each secret is of a known kind".into();
            reached.push(Checked::implied("known-secrets", asserts, Judgement::unproven(seen)));
        }
        reached
    }
}
