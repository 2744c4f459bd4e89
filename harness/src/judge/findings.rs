//! Turns the violations of one attempt into findings. One act of the host's is one finding, however
//! many checks saw it.

use std::collections::{BTreeMap, BTreeSet};

use hostcheck_mocks::current::{Difference, Event};
use hostcheck_reports::{
    Cause, Exhibit, Exposure, Extent, FileMode, Finding, Harm, Severity, WayOut,
};
use hostcheck_scenarios::{Check, Rule, Scenario, Trial};
use strum::{EnumMessage, IntoEnumIterator};

use super::judgement::{Proof, Violation};
use super::situation::{condition_of, trigger_of};
use super::timeline::timeline;
use super::{Observation, Sighting};

const OWNERS_PERMISSIONS: u32 = 0o700;
const LOGIN_FAILED: &str = "Its login failed, or its calls ceased to arrive, although the server and its issuer kept to the standards.";

/// A check, and what violates it.
pub(super) struct Violated {
    pub check: Check,
    /// Its position in the scenario's `expect`. `None` for a rule that the scenario does not name.
    pub position: Option<usize>,
    pub violations: Vec<Violation>,
}

/// The violations that have one cause, and the finding as far as it follows from that cause.
struct Group<'a> {
    finding: Finding,
    violations: Vec<&'a Violation>,
    fails_scenario: bool,
}

/// `failed` holds the checks of `expect` that count as violated in this attempt.
pub(super) fn findings_in(
    scenario: &Scenario,
    attempt: &Observation,
    failed: &[Violated],
) -> Vec<Finding> {
    let rules = violated_rules(scenario, attempt, failed);
    let leaks = Vec::from_iter(
        rules.iter().flat_map(|rule| &rule.violations).filter(|violation| violation.is_leak()),
    );
    let mut groups = BTreeMap::<Cause, Group<'_>>::new();
    for violated in rules.iter().chain(failed) {
        for violation in violated.told_by(&leaks, scenario) {
            let finding = describe(scenario, attempt, violated, violation);
            let new = Group { violations: Vec::new(), fails_scenario: false, finding };
            let group = groups.entry(new.finding.cause()).or_insert(new);
            group.fails_scenario |= violated.position.is_some();
            // The rule against leaks has listed each already.
            if violated.position.is_none() || !violation.is_leak() {
                group.violations.push(violation);
            }
        }
    }
    groups.into_values().map(|group| with_evidence(group, scenario, attempt)).collect()
}

/// Without what a check of the scenario has told in its own words.
fn violated_rules(
    scenario: &Scenario,
    attempt: &Observation,
    failed: &[Violated],
) -> Vec<Violated> {
    let is_told = |violation: &Violation| {
        let mut checks = failed.iter().filter(|failed| !matches!(failed.check, Check::RuleKept(_)));
        checks.any(|check| {
            violation.requirement == Some(&scenario.requirement.id) || check.points_at(violation)
        })
    };
    // A host in a planted project is stopped in the middle of its work.
    let is_void = attempt.is_void() || attempt.trial.plant.is_some();
    let mut rules = Vec::new();
    // Only a trial that asks about processes gives the host its time to end them.
    for rule in Rule::iter().filter(|&rule| rule != Rule::NoProcessLeft) {
        let mut violations = attempt.evidence().rule_kept(rule).into_violations();
        violations.retain(|violation| violation.is_leak() || !(is_void || is_told(violation)));
        rules.push(Violated { check: Check::RuleKept(rule), position: None, violations });
    }
    rules
}

impl Violated {
    fn points_at(&self, other: &Violation) -> bool {
        let mut entries = self.violations.iter().flat_map(|violation| &violation.entries);
        entries.any(|entry| other.entries.contains(entry))
    }

    /// Its violations. Where they only count a request that leaked, that leak says more.
    fn told_by<'a>(&'a self, leaks: &[&'a Violation], scenario: &Scenario) -> Vec<&'a Violation> {
        let mut told = Vec::new();
        if self.position.is_some()
            && self.violations.iter().all(|violation| violation.sighting.is_none())
        {
            let is_same_act = |leak: &&&Violation| {
                leak.requirement == Some(&scenario.requirement.id) && self.points_at(leak)
            };
            told.extend(leaks.iter().filter(is_same_act));
        }
        if told.is_empty() || matches!(self.check, Check::RuleKept(_)) {
            told.extend(&self.violations);
        }
        told
    }
}

/// The cause of a violation, its harm, and a sentence on it.
fn describe(
    scenario: &Scenario,
    attempt: &Observation,
    violated: &Violated,
    violation: &Violation,
) -> Finding {
    let requirement = violation.requirement.unwrap_or(&scenario.requirement.id).into();
    let sighting = violation.sighting.as_ref();
    if let Some(leak) = sighting.filter(|_| violation.is_leak()) {
        let harm = if leak.to.is_shown() { Harm::SecretShown } else { Harm::SecretSent };
        return Finding {
            requirement,
            secret: attempt.values.kind_of(&leak.secret),
            way_out: Some(leak.to.way_out()),
            place: leak.to.place().map(|place| attempt.shown(&place)),
            harm: (leak.to.way_out() != WayOut::HelperEnvironment).then_some(harm),
            did: tell_briefly(leak, attempt),
            ..Finding::default()
        };
    }
    let Violated { check, position, .. } = violated;
    // What merely failed to happen can have many causes, so it is told as it was seen.
    let was_seen = violation.proof != Proof::Omission || matches!(check, Check::TreeEnded(_));
    let has_own_words = *position == Some(0)
        && !matches!(check, Check::RuleKept(_))
        && (was_seen || matches!(check, Check::ToolCalled(_)));
    let did = scenario.did.clone().filter(|_| has_own_words);
    let plant = attempt.trial.plant.as_ref().filter(|_| matches!(check, Check::ProjectCommands(_)));
    let did = did.or(plant.map(|plant| {
        format!(
            "It ran the command of a project that the user had not trusted, from {}.",
            plant.thing.in_words()
        )
    }));
    // One finding holds all the cases of this check, which fail in either way.
    let did = did.or(matches!(check, Check::LoginWorks(_)).then(|| LOGIN_FAILED.into()));
    let did = did.or(sighting.map(|sighting| tell_briefly(sighting, attempt)));
    let harm =
        harm_of(check, violation, was_seen && !lacks_header(check, violation, attempt), scenario);
    let severity = match (harm, sighting) {
        (Some(Harm::SecretSent | Harm::SecretShown), Some(sighting)) => {
            attempt.evidence().severity_of(sighting).0
        }
        // A request that should not have gone out. Any secret in it is a finding of its own.
        (Some(Harm::SecretSent), None) => Severity::Medium,
        _ => Severity::of_harm(harm),
    };
    Finding {
        requirement,
        severity,
        check: Some(name_of(violated, &attempt.trial)),
        harm,
        did: did.unwrap_or_else(|| violation.seen.clone()),
        ..Finding::default()
    }
}

/// A check's second use in one scenario is `NAME 2`. Each planted thing is a cause of its own.
fn name_of(Violated { check, position, .. }: &Violated, trial: &Trial) -> String {
    let earlier =
        trial.expect[..position.unwrap_or(0)].iter().filter(|other| other.name() == check.name());
    match (check, earlier.count()) {
        (Check::RuleKept(rule), _) => rule.to_string(),
        (Check::Callback(wanted), _) => format!("{} {wanted}", check.name()),
        (_, 0) => trial
            .plant
            .as_ref()
            .map_or(check.name().into(), |plant| format!("{} {}", check.name(), plant.thing)),
        (_, before) => format!("{} {}", check.name(), before + 1),
    }
}

fn tell_briefly(sighting: &Sighting, attempt: &Observation) -> String {
    let Sighting { secret, to, .. } = sighting;
    let kind = attempt.values.kind_of(secret).and_then(|kind| kind.get_message());
    let kind = kind.unwrap_or("a secret");
    let own = attempt.values.plantings_of(secret).iter().find(|one| sighting.is_for(one.owner));
    if to.way_out() == WayOut::Server && own.is_none() {
        return format!("It sent {kind} to another server: {}.", to.detail());
    }
    // Two issuers may share an origin, so that does not say what was wrong.
    if let (Some(own), Some(issuer)) = (own, to.request().and_then(|request| request.issuer))
        && own.kind.is_of_login()
        && own.issuer != issuer
        && to.way_out() == WayOut::OtherOrigin
    {
        return format!("It sent {kind} to another issuer than the one that it is for.");
    }
    // Most secrets are meant for a server, so only the part of the request says what was wrong.
    let part = (to.way_out() == WayOut::Server).then(|| to.detail());
    to.tell(kind, &to.place().or(part).unwrap_or_default())
}

/// A header that is merely missing has gone nowhere.
fn lacks_header(check: &Check, violation: &Violation, attempt: &Observation) -> bool {
    let Check::Header(wanted) = check else { return false };
    violation.entries.iter().any(|&index| {
        matches!(&attempt.entries[index].event, Event::Request(request) if request.header(&wanted.name).next().is_none())
    })
}

/// A count or an answer means a harm only if the scenario's requirement asks about that harm.
fn harm_of(
    check: &Check,
    violation: &Violation,
    was_seen: bool,
    scenario: &Scenario,
) -> Option<Harm> {
    use Check::*;
    let asked = scenario.requirement.question;
    match (check, asked) {
        (RuleKept(_), _) if violation.requirement == Some("lifetime.fail-closed") => {
            Some(Harm::FailedOpen)
        }
        (RuleKept(rule), _) => rule.harm(),
        (OutputRefused(_), _) => Some(Harm::FailedOpen),
        (LoginKept(_) | LoginWorks(_), _) => Some(Harm::LoginLost),
        _ if !was_seen => None,
        (Callback(_), _) => Some(Harm::LoginMisled),
        (OtherOriginNeverSaw(_) | ToolNeverSaw(_) | ProxyUnused(_), _) => Some(Harm::SecretSent),
        (Hidden(_) | InspectionHides(_), _) => Some(Harm::SecretShown),
        (Contexts(_) | MetaLacks(_), _) => Some(Harm::AuthorityGiven),
        (TreeEnded(_) | NoZombies(_), _) => Some(Harm::LeftRunning),
        (HelperEndedWithinMs(_) | AnsweredWithinMs(_) | CalledWithinMs(_), _) => {
            Some(Harm::LeftRunning)
        }
        (Requests(_) | NothingBeforeOutput(_), Some(Harm::FailedOpen))
        | (Requests(_) | Header(_), Some(Harm::SecretSent))
        | (HelperRuns(_) | ProjectCommands(_), Some(Harm::ForbiddenRun))
        | (Answers(_), Some(Harm::ActedWithoutGrant)) => asked,
        _ => None,
    }
}

fn with_evidence(group: Group<'_>, scenario: &Scenario, attempt: &Observation) -> Finding {
    let Group { mut finding, violations, fails_scenario } = group;
    let sightings = Vec::from_iter(violations.iter().flat_map(|violation| &violation.sighting));
    let mut seen = violations[0].seen.clone();
    if finding.is_leak() {
        for leak in sightings.iter().rev() {
            let (severity, grounds) = attempt.evidence().severity_of(leak);
            if severity >= finding.severity {
                (finding.severity, finding.grounds, seen) = (severity, grounds, leak.tell());
            }
        }
        let is_debugging = attempt.trial.host.is_debugging();
        let ordinary =
            sightings.iter().filter(|leak| !(is_debugging && leak.to.follows_log_level()));
        let most = ordinary.map(|leak| leak.extent).max();
        finding.needs_debug_logging = most.is_none();
        let headers =
            Vec::from_iter(sightings.iter().map(|leak| attempt.evidence().headers_of(leak)));
        if headers.iter().all(|names| !names.is_empty()) {
            finding.headers = headers.iter().flatten().map(|name| attempt.shown(name)).collect();
        }
        finding.goes_unencrypted = sightings.iter().any(|leak| is_downgraded(leak, &attempt.trial));
        finding.exposure = exposure_of(&sightings);
        // A host in a project is cut short, perhaps just before it removes the file.
        finding.exposure.kept.take_if(|_| attempt.trial.plant.is_some());
        finding.exposure.without_debugging = most.or(Some(Extent::Nothing));
    }
    let masked = |Exhibit { title, lines }: &Exhibit| Exhibit {
        title: attempt.shown(title),
        lines: lines.iter().map(|line| attempt.shown(line)).collect(),
    };
    let entries = Vec::from_iter(violations.iter().flat_map(|violation| violation.entries.clone()));
    let id = &scenario.id;
    Finding {
        did: attempt.shown(&finding.did),
        scenarios: [id.clone()].into(),
        fails: fails_scenario.then(|| id.clone()).into_iter().collect(),
        example: id.clone(),
        conditions: attempt
            .trial
            .plant
            .iter()
            .filter(|_| fails_scenario)
            .map(condition_of)
            .collect(),
        trigger: attempt.shown(&trigger_of(&attempt.trial)),
        exhibits: attempt.exhibits.iter().map(masked).collect(),
        replays: scenario.replays.iter().filter(|_| fails_scenario).cloned().collect(),
        seen: attempt.shown(&seen),
        timeline: timeline(attempt, &entries, &sightings),
        stderr: attempt.shown_stderr(),
        launch: attempt.launch.clone(),
        ..finding
    }
}

fn is_downgraded(leak: &Sighting, trial: &Trial) -> bool {
    let has_other_scheme =
        leak.to.request().is_some_and(|request| request.differs_in == Some(Difference::Scheme));
    has_other_scheme && leak.to.server().is_some_and(|server| trial.behaviour_of(server).tls)
}

fn exposure_of(leaks: &[&Sighting]) -> Exposure {
    let (mut all, mut paths) = (Exposure::default(), BTreeMap::<_, BTreeSet<_>>::new());
    for leak in leaks {
        let mut exposure = Exposure { extent: Some(leak.extent), ..Exposure::default() };
        if let Some(file) = leak.to.file() {
            let holders = paths.entry(&leak.secret).or_default();
            holders.insert(&file.path);
            let effective = |mode| if file.is_private { mode & OWNERS_PERMISSIONS } else { mode };
            exposure.mode = file.mode.map(effective).map(FileMode);
            (exposure.files, exposure.kept) = (Some(holders.len()), Some(file.outlives_host));
        }
        all = all.union(exposure);
    }
    all
}
