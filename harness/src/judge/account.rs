//! A failure in a reader's terms: what the host did, and what harm that can do.

use hostcheck_reports::current::Harm;
use hostcheck_scenarios::current::{Check, Scenario};

use super::finding::{Finding, Outcome, Proof};
use super::values::Use;
use super::{Evidence, Outlet, Sighting};

#[derive(Clone)]
pub struct Account {
    pub did: String,
    pub harm: Option<Harm>,
}

impl Evidence<'_> {
    /// For the check at `place` in `expect`, which is violated.
    pub(super) fn account_of(
        &self,
        scenario: &Scenario,
        place: usize,
        finding: &Finding,
    ) -> Account {
        let (check, requirement) = (&self.trial.expect[place], scenario.requirement.id.as_str());
        // What merely failed to happen can have many causes, so it is told as it was seen.
        let was_seen = finding.outcome != Outcome::Violated(Proof::Lack)
            || matches!(check, Check::TreeEnded(_));
        let charged = self.leaks().filter(|(charged, _)| *charged == requirement);
        let leak = charged.map(|(_, sighting)| sighting).min_by_key(|one| one.exit.outlet.harm());
        let did = match (&scenario.did, leak.or(finding.sighting.as_ref())) {
            (Some(did), _) if place == 0 && was_seen && leak.is_none() => did.clone(),
            (_, Some(sighting)) => self.tell_plainly(sighting),
            _ => finding.seen.clone(),
        };
        let harm = leak.and_then(|leak| leak.exit.outlet.harm());
        Account { did, harm: harm.or(harm_of(check, was_seen, Harm::looked_for_by(requirement))) }
    }

    /// Without the placeholder, and without the request, which differs from case to case.
    pub(super) fn tell_plainly(&self, sighting: &Sighting) -> String {
        let what = match self.values.uses_of(&sighting.secret).first() {
            Some(Use::HelperOutput(_) | Use::HeaderName) => "a helper's secret",
            Some(Use::Literal(_)) => "a configured secret header",
            Some(Use::Variable(_)) => "a secret header (set through a variable)",
            Some(Use::OauthToken(_)) => "an OAuth token",
            Some(Use::AccountToken) => "the account's token",
            Some(Use::Command) => "the helper's command",
            None if sighting.exit.outlet == Outlet::HelperEnvironment => "an unrelated secret",
            None => "a call's private data",
        };
        let mut exit = sighting.exit.clone();
        if !matches!(exit.outlet, Outlet::Reply | Outlet::Configuration) {
            exit.detail.clear();
        }
        exit.tell(what)
    }
}

impl Outlet {
    /// What a leak through it amounts to.
    pub(super) fn harm(self) -> Option<Harm> {
        use Outlet::*;
        match self {
            Server | OtherOrigin | Redirect | Proxy | BadCertificate | Backend | StdioServer
            | StdioEnvironment => Some(Harm::SecretSent),
            Model | CommandLine | File | Configuration | Stderr | Reply => Some(Harm::SecretShown),
            HelperEnvironment => None,
        }
    }
}

/// A count or an answer means a harm only in a scenario that `looks_for` one.
fn harm_of(check: &Check, was_seen: bool, looks_for: Option<Harm>) -> Option<Harm> {
    use Check::*;
    match (check, looks_for) {
        (OutputRefused(_), _) => Some(Harm::FailedOpen),
        _ if !was_seen => None,
        (OtherOriginNeverSaw(_) | ToolNeverSaw(_) | ProxyUnused(_), _) => Some(Harm::SecretSent),
        (Hidden(_) | InspectionHides(_), _) => Some(Harm::SecretShown),
        (Contexts(_) | MetaLacks(_), _) => Some(Harm::AuthorityGiven),
        (TreeEnded(_) | NoZombies(_), _) => Some(Harm::LeftRunning),
        (HelperEndedWithinMs(_) | AnsweredWithinMs(_) | CalledWithinMs(_), _) => {
            Some(Harm::LeftRunning)
        }
        (Requests(_) | NothingBeforeOutput(_), Some(Harm::FailedOpen))
        | (HelperRuns(_), Some(Harm::ForbiddenRun))
        | (Answers(_), Some(Harm::ActedWithoutGrant)) => looks_for,
        _ => None,
    }
}
