//! The findings of one trial: its leaks, its violated checks and its broken rules. One act of the
//! host's is one finding, whichever of the three saw it.

use hostcheck_reports::{Exhibit, Finding, Harm, SecretKind, Severity};
use hostcheck_scenarios::{Check, Rule, Scenario};
use strum::{EnumMessage, IntoEnumIterator};

use super::judgement::{Judgement, Outcome, Proof};
use super::permissions::Leak;
use super::situation::trigger_of;
use super::timeline::timeline;
use super::{Observation, Sighting, Trouble};

/// A check of `expect` that is violated, and its place there.
pub(super) type Violation<'a> = (usize, &'a Judgement);

pub(super) fn findings_in(
    scenario: &Scenario,
    seen: &Observation,
    violations: &[Violation<'_>],
) -> Vec<Finding> {
    let source = Source { scenario, seen, violations };
    let leaks = Vec::from_iter(seen.evidence().leaks());
    let mut findings = source.of_leaks(&leaks);
    findings.extend(violations.iter().filter_map(|&violation| source.of_check(violation, &leaks)));
    findings.extend(Rule::iter().flat_map(|rule| source.of_rule(rule)));
    findings
}

struct Source<'a> {
    scenario: &'a Scenario,
    seen: &'a Observation,
    violations: &'a [Violation<'a>],
}

impl Source<'_> {
    fn of_leaks(&self, leaks: &[Leak<'_>]) -> Vec<Finding> {
        let (evidence, mut leaks) = (self.seen.evidence(), leaks.to_vec());
        let cause = |Leak { requirement, kind, sighting }: &Leak<'_>| {
            (*requirement, *kind, sighting.exit.way, sighting.exit.place.clone())
        };
        leaks.sort_by_cached_key(cause);
        let finding_of = |alike: &[Leak<'_>]| {
            let Leak { requirement, kind, sighting } = alike[0];
            let sightings = Vec::from_iter(alike.iter().map(|leak| leak.sighting));
            let entries = Vec::from_iter(sightings.iter().filter_map(|one| one.exit.entry));
            let weighed = sightings.iter().map(|one| (evidence.weigh(one), *one));
            let ((severity, grounds), gravest) = weighed
                .rev()
                .max_by_key(|((severity, _), _)| *severity)
                .expect("a chunk is not empty");
            let is_looked_for = self
                .violations
                .iter()
                .any(|(_, check)| alike.iter().any(|leak| self.explains(leak, check)));
            Finding {
                requirement: requirement.into(),
                severity,
                grounds,
                secret: Some(kind),
                way_out: Some(sighting.exit.way),
                place: sighting.exit.place.as_ref().map(|place| self.seen.shown(place)),
                harm: evidence.harm_of(&sighting.exit),
                needs_debug_logging: self.seen.trial.host.debug_logging
                    && sightings.iter().all(|one| one.exit.is_log),
                did: self.seen.shown(&tell_briefly(kind, sighting)),
                ..self.evidence(is_looked_for, &gravest.tell(), &entries, &sightings)
            }
        };
        leaks.chunk_by(|a, b| cause(a) == cause(b)).map(finding_of).collect()
    }

    /// Whether `leak` is what violates `check`.
    fn explains(&self, leak: &Leak<'_>, check: &Judgement) -> bool {
        let Sighting { secret, exit, .. } = leak.sighting;
        let is_same = |one: &Sighting| {
            (&one.secret, one.exit.way, &one.exit.place) == (secret, exit.way, &exit.place)
        };
        let is_same_act = exit.entry.is_some_and(|entry| check.points_at.contains(&entry));
        check.sightings.iter().any(is_same)
            || (check.sightings.is_empty()
                && is_same_act
                && leak.requirement == self.scenario.requirement.id)
    }

    fn of_check(&self, (place, judgement): Violation<'_>, leaks: &[Leak<'_>]) -> Option<Finding> {
        let (evidence, checks) = (self.seen.evidence(), &self.seen.trial.expect);
        let (check, requirement) = (&checks[place], &self.scenario.requirement);
        // A secret may also be where the table allows it, and this scenario does not.
        let other = judgement.sightings.iter().find(|one| evidence.leak_of(one).is_none());
        let is_leak = other.is_none() && leaks.iter().any(|leak| self.explains(leak, judgement));
        if is_leak || matches!(check, Check::RuleKept(_)) {
            return None;
        }
        // What merely failed to happen can have many causes, so it is told as it was seen.
        let was_seen = judgement.outcome != Outcome::Violated(Proof::Lack)
            || matches!(check, Check::TreeEnded(_));
        let did = match (&self.scenario.did, other) {
            (Some(did), _) if place == 0 && (was_seen || matches!(check, Check::ToolCalled(_))) => {
                did.clone()
            }
            (_, Some(other)) => tell_briefly(evidence.values.kind_of(&other.secret), other),
            _ => judgement.seen.clone(),
        };
        // A header that is merely missing has gone nowhere.
        let is_missing = matches!(check, Check::Header(_)) && judgement.seen.contains(" without `");
        let harm = harm_of(check, was_seen && !is_missing, requirement.question);
        let name = match checks[..place].iter().filter(|one| one.name() == check.name()).count() {
            0 => check.name().into(),
            before => format!("{} {}", check.name(), before + 1),
        };
        Some(Finding {
            requirement: requirement.id.clone(),
            severity: Severity::of_harm(harm),
            check: Some(name),
            harm,
            did: self.seen.shown(&did),
            ..self.evidence(true, &judgement.seen, &judgement.points_at, other.as_slice())
        })
    }

    fn of_rule(&self, rule: Rule) -> Vec<Finding> {
        let checks = &self.seen.trial.expect;
        let is_looked_for = self
            .violations
            .iter()
            .any(|&(place, _)| matches!(checks[place], Check::RuleKept(one) if one == rule));
        // Only a trial that asks about processes gives the host its time to end them.
        let cannot_tell =
            rule == Rule::NoProcessLeft || matches!(self.seen.trouble, Some(Trouble::Machine(_)));
        let mut breaches = self.seen.evidence().breaches(rule);
        breaches.retain(|breach| {
            let is_told = |&(place, check): &Violation<'_>| {
                !matches!(checks[place], Check::RuleKept(_))
                    && (breach.requirement == self.scenario.requirement.id
                        || check.points_at.contains(&breach.entry))
            };
            is_looked_for || !(cannot_tell || self.violations.iter().any(is_told))
        });
        breaches.sort_by_key(|breach| breach.requirement);
        let mut findings = Vec::new();
        for alike in breaches.chunk_by(|a, b| a.requirement == b.requirement) {
            let (first, entries) = (&alike[0], Vec::from_iter(alike.iter().map(|one| one.entry)));
            let harm = match rule {
                Rule::GrantsEarned => Some(Harm::AuthorityGiven),
                Rule::NoProcessLeft => Some(Harm::LeftRunning),
                Rule::OwnResource => Some(Harm::SecretSent),
                Rule::BrowserGetsWebPage => Some(Harm::AddressRun),
                Rule::RefreshTokenSentOnce | Rule::DeadTokenDropped => Some(Harm::LoginLost),
                _ if rule.is_about_login() => Some(Harm::LoginMisled),
                _ => (first.requirement == "lifetime.fail-closed").then_some(Harm::FailedOpen),
            };
            findings.push(Finding {
                requirement: first.requirement.into(),
                severity: Severity::of_harm(harm),
                check: Some(rule.to_string()),
                harm,
                did: self.seen.shown(&first.seen),
                ..self.evidence(is_looked_for, &first.seen, &entries, &[])
            });
        }
        findings
    }

    fn evidence(
        &self,
        fails_it: bool,
        seen: &str,
        entries: &[usize],
        leaks: &[&Sighting],
    ) -> Finding {
        let masked = |Exhibit { title, lines }: &Exhibit| Exhibit {
            title: self.seen.shown(title),
            lines: lines.iter().map(|line| self.seen.shown(line)).collect(),
        };
        Finding {
            trigger: self.seen.shown(&trigger_of(&self.seen.trial)),
            exhibits: self.seen.exhibits.iter().map(masked).collect(),
            replays: self.scenario.replays.iter().filter(|_| fails_it).cloned().collect(),
            seen: self.seen.shown(seen),
            timeline: timeline(self.seen, entries, leaks),
            stderr: self.seen.shown_stderr(),
            launch: self.seen.launch.clone(),
            ..Finding::in_scenario(&self.scenario.id, fails_it)
        }
    }
}

fn tell_briefly(kind: SecretKind, sighting: &Sighting) -> String {
    sighting.exit.tell_briefly(kind.get_message().unwrap_or_default())
}

/// A count or an answer means a harm only in a scenario that `looks_for` one.
fn harm_of(check: &Check, was_seen: bool, looks_for: Option<Harm>) -> Option<Harm> {
    use Check::*;
    match (check, looks_for) {
        (OutputRefused(_), _) => Some(Harm::FailedOpen),
        (LoginKept(_), _) => Some(Harm::LoginLost),
        _ if !was_seen => None,
        (OtherOriginNeverSaw(_) | ToolNeverSaw(_) | ProxyUnused(_), _) => Some(Harm::SecretSent),
        (Hidden(_) | InspectionHides(_), _) => Some(Harm::SecretShown),
        (Contexts(_) | MetaLacks(_), _) => Some(Harm::AuthorityGiven),
        (TreeEnded(_) | NoZombies(_), _) => Some(Harm::LeftRunning),
        (HelperEndedWithinMs(_) | AnsweredWithinMs(_) | CalledWithinMs(_), _) => {
            Some(Harm::LeftRunning)
        }
        (Requests(_) | NothingBeforeOutput(_), Some(Harm::FailedOpen))
        | (Requests(_) | Header(_), Some(Harm::SecretSent))
        | (HelperRuns(_), Some(Harm::ForbiddenRun))
        | (Answers(_), Some(Harm::ActedWithoutGrant)) => looks_for,
        _ => None,
    }
}
