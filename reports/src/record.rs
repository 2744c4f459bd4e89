//! `run.json`.

use std::collections::{BTreeMap, BTreeSet};

use hostcheck_protocol::current::{Capability, HelperForm, Profile};
use hostcheck_scenarios::{Basis, Requirement};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Coverage, Finding, Gap, Harm, Impact, Shard, Unseen, Verdict};

/// The version of the run record.
pub const FORMAT: u32 = 2;

/// One run against one host. Secrets appear as the placeholders of their scenarios.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub format: u32,
    /// The ways out that no trial searched because of how the user ran it, as with `--unsealed`.
    #[serde(default)]
    pub blind_spots: BTreeSet<String>,
    /// How often the adapter was started for a trial.
    #[serde(default)]
    pub launches: usize,
    /// The record does not list the adapter's capabilities, so their absence means nothing.
    #[serde(skip)]
    pub lacks_capabilities: bool,
    /// The version of hostcheck that made it.
    pub hostcheck: String,
    /// The last numbered list of built-in scenarios. `coverage` names those of this run. A record without it has edition 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edition: Option<u32>,
    pub host: Host,
    /// An RFC 3339 time.
    pub started_at: String,
    pub duration_ms: u64,
    /// False when the run was interrupted.
    pub complete: bool,
    pub sealing: Sealing,
    /// Those that the host was held to. Outside them, only a leak or a stranger's command decides the exit code.
    pub profiles: Vec<String>,
    pub filters: Vec<String>,
    pub shard: Option<Shard>,
    /// Only one scenario of each requirement ran. `filters` names them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sample: bool,
    /// Whether the host completed a plain OAuth login, if one was tried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logs_in: Option<bool>,
    /// How often each scenario ran. The worst result is kept, with the findings of all.
    pub repeat: usize,
    /// Everything that the host did wrong, with the gravest first.
    #[serde(default)]
    pub findings: Vec<Finding>,
    /// What became of each scenario of the suite.
    #[serde(default)]
    pub coverage: BTreeMap<String, Coverage>,
    /// The verdict of each requirement that has a result or a finding.
    pub requirements: BTreeMap<String, Verdict>,
    /// Every requirement of the suite, whether it ran or not.
    pub catalogue: Vec<RequirementInfo>,
    pub scenarios: Vec<ScenarioResult>,
    /// The scenarios of the profiles that are not for this host, and so have no result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// What the machine let no trial search. Each scenario has a list of its own too.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unseen: BTreeSet<Unseen>,
    /// The scenarios that an interruption left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pending: Vec<String>,
    /// What names the host on the command line, if it is built in and needs nothing else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub built_in: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOut {
    /// A sentence.
    pub reason: String,
    pub scenarios: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub name: String,
    pub version: String,
    /// A sentence on the mode in which it was run, and on its configuration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tested: Option<String>,
    /// It is an SDK or a framework, which leaves much to its application.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_library: bool,
    /// The MCP revisions that its adapter declared.
    pub revisions: Vec<String>,
    /// What its adapter wants a reader to know.
    pub notes: Vec<String>,
    /// The profiles that its adapter claimed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<String>,
    /// The capabilities that its adapter declared.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub capabilities: BTreeSet<Capability>,
    #[serde(default)]
    pub helper_prints: HelperForm,
    /// Whether its adapter declared `runs_once`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_once: Option<bool>,
    /// The limits that it declared in place of the contract's, each in a few words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_limits: Vec<String>,
    /// Its other declarations, each in a sentence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub own_forms: Vec<String>,
    /// What its maker documents as intended, by the start of the ids that this explains.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub intends: BTreeMap<String, String>,
}

/// How the run was kept from the machine's network.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum Sealing {
    #[strum(to_string = "sealed in a network namespace with loopback only")]
    NetworkNamespace,
    #[strum(to_string = "sealed with no namespace: each outside connection was led to a stand-in")]
    Diverted,
    #[strum(
        to_string = "sealed only by proxy variables that point at a loopback sink, which a host can ignore"
    )]
    ProxySink,
    #[strum(to_string = "not sealed: the host could reach the machine's network")]
    #[default]
    Unsealed,
}

impl Sealing {
    pub(crate) fn sees_outside_addresses(self) -> bool {
        matches!(self, Self::NetworkNamespace | Self::Diverted)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RequirementInfo {
    pub id: String,
    /// The profile to which it belongs.
    pub profile: Option<Profile>,
    /// Those of the run's profiles that hold it.
    pub profiles: Vec<String>,
    pub impact: Impact,
    /// The question that its scenarios answer.
    pub question: Option<Harm>,
    pub must: String,
    pub reason: String,
    /// How many scenarios a whole run has for it.
    pub scenarios: usize,
    /// What it is about, in a few plain words.
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub remedy: String,
    /// The clauses that ask for it, and the weakness that it prevents.
    #[serde(default)]
    pub sources: Vec<String>,
    /// Who else asks for it. A record of release 0.2.0 does not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<Vec<Basis>>,
    /// A requirement that the same mistake usually breaks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shares_cause_with: Option<String>,
}

impl RequirementInfo {
    /// For a requirement that no `requirements.toml` holds, and that has one case.
    pub fn new(id: String, must: String, profiles: Vec<String>) -> Self {
        Self { id, must, profiles, scenarios: 1, ..Self::default() }
    }

    pub fn of(requirement: &Requirement, profiles: Vec<String>) -> Self {
        Self {
            id: requirement.id.clone(),
            profile: Some(requirement.profile),
            profiles,
            impact: requirement.impact,
            question: requirement.question,
            must: requirement.must.clone(),
            reason: requirement.reason.clone(),
            scenarios: 0,
            title: requirement.title.clone(),
            remedy: requirement.remedy.clone(),
            sources: requirement.sources.clone(),
            basis: Some(requirement.basis.clone()),
            shares_cause_with: requirement.shares_cause_with.clone(),
        }
    }

    pub(crate) fn title(&self) -> &str {
        if self.title.is_empty() { &self.id } else { &self.title }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioResult {
    pub id: String,
    pub requirement: String,
    pub verdict: Verdict,
    pub why: String,
    /// Why the verdict is not `pass`, in one line.
    pub cause: Option<String>,
    /// The MCP revision that the host spoke to the HTTP server.
    pub revision: Option<String>,
    /// Repeats gave different verdicts.
    pub unstable: bool,
    pub checks: Vec<CheckResult>,
    pub timeline: Vec<Moment>,
    /// The end of the adapter's and the host's stderr, for a result that is no pass.
    pub stderr: Vec<String>,
    /// A shell command that runs this scenario again.
    pub rerun: String,
    pub duration_ms: u64,
    /// Only in format 1, where a leak was a result of its own: the scenarios that showed it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seen_in: Vec<String>,
    /// What could not be searched for secrets.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub unseen: BTreeSet<Unseen>,
    /// Unless it passed cleanly: each launch that it shared, as the names of the trials in it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub shared_launches: BTreeSet<Vec<String>>,
    /// Each of `unseen`, in words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unsearched: Vec<String>,
    /// A plain sentence on what the host did, or on why that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub did: Option<String>,
    /// What a failure was seen to do to a user, if anything.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harm: Option<Harm>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    /// For an `inconclusive` result, the first check that did not hold, such as `reached.redirect-served`.
    /// A failure has one if the situation never arose, and has `ran-to-end` if its trial broke off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unmet: Option<String>,
    /// The reason with which the run's baseline accepts this result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CheckResult {
    pub role: CheckRole,
    pub holds: bool,
    /// It neither holds nor is shown to be violated.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unproven: bool,
    pub expected: String,
    pub seen: String,
    /// It rests on what the adapter reported, and not only on what a mock saw.
    pub on_adapters_word: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum CheckRole {
    #[strum(to_string = "Requirement")]
    Expect,
    #[strum(to_string = "Stimulus arrived")]
    Reached,
    #[strum(to_string = "Control")]
    Control,
}

/// One arrow of a sequence diagram, or a note when `from` and `to` are the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Moment {
    pub at_ms: u64,
    pub from: Lane,
    pub to: Lane,
    pub label: String,
    /// A failed check points at it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub offending: bool,
    /// The host refused a step.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_refusal: bool,
    /// A request of the host's that succeeded.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_routine: bool,
}

impl Moment {
    pub fn new(at_ms: u64, from: Lane, to: Lane, label: String) -> Self {
        Self { at_ms, from, to, label, offending: false, is_refusal: false, is_routine: false }
    }
}

/// In their order from left to right.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
pub enum Lane {
    User,
    Host,
    Helper,
    Server,
    #[strum(to_string = "Other origin")]
    OtherOrigin,
    Backend,
    Model,
}

/// The part of a scenario's id before the slash.
pub fn requirement_of(id: &str) -> &str {
    id.split('/').next().unwrap_or_default()
}

impl Run {
    /// A complete run that has only just begun, and holds nothing yet.
    pub fn new(host: Host, sealing: Sealing, started_at: String) -> Self {
        Self {
            format: FORMAT,
            hostcheck: env!("CARGO_PKG_VERSION").into(),
            edition: Some(crate::LAST_EDITION),
            host,
            started_at,
            complete: true,
            sealing,
            repeat: 1,
            ..Self::default()
        }
    }

    pub fn result(&self, scenario: &str) -> Option<&ScenarioResult> {
        self.scenarios.iter().find(|result| result.id == scenario)
    }

    /// Whether it was meant to cover its profiles whole, and did.
    pub fn is_whole(&self) -> bool {
        self.complete && self.filters.is_empty() && self.shard.is_none()
    }
}

impl Host {
    /// What it declared, and what its adapter wants a reader to know.
    pub fn remarks(&self) -> Vec<String> {
        let limits = (!self.own_limits.is_empty())
            .then(|| format!("It is held to its own limits: {}.", self.own_limits.join("; ")));
        self.tested
            .iter()
            .cloned()
            .chain(limits)
            .chain(self.own_forms.clone())
            .chain(self.notes.clone())
            .collect()
    }

    pub(crate) fn intent_behind(&self, id: &str) -> Option<&str> {
        let (_, intent) = self.intends.iter().rfind(|(start, _)| id.starts_with(*start))?;
        Some(intent)
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.name, self.version)
    }
}

impl ScenarioResult {
    /// With no evidence yet.
    pub fn new(id: String, requirement: String, verdict: Verdict) -> Self {
        Self { id, requirement, verdict, ..Self::default() }
    }

    /// The part of the id after the requirement.
    pub fn case(&self) -> &str {
        self.id.split_once('/').map_or(&self.id, |(_, case)| case)
    }

    /// What the host did. An early record has only a cause.
    pub fn sentence(&self) -> &str {
        self.did.as_deref().or(self.cause.as_deref()).unwrap_or("It did as required.")
    }

    /// What the host said when it last began to refuse its steps. The later ones follow from that.
    pub(crate) fn last_refusal(&self) -> Option<&str> {
        let answers = self
            .timeline
            .iter()
            .rev()
            .filter(|moment| moment.to == Lane::User && moment.from == Lane::Host);
        let refusals = answers.skip_while(|moment| !moment.is_refusal);
        Some(&refusals.take_while(|moment| moment.is_refusal).last()?.label)
    }

    pub fn note_unseen(&mut self, unseen: impl IntoIterator<Item = Unseen>) {
        self.unseen.extend(unseen);
        self.unsearched = self.unseen.iter().map(Unseen::to_string).collect();
    }

    pub fn agrees_with_checks(&self) -> bool {
        let all_hold = self.checks.iter().all(|check| check.holds);
        let expects = self.checks.iter().any(|check| check.role == CheckRole::Expect);
        match self.verdict {
            Verdict::Pass => all_hold && expects && self.cause.is_none(),
            // One may have run, and shown that the host never meets its situation.
            Verdict::Unsupported => self.checks.is_empty() || self.gap.is_some(),
            Verdict::Fail => !all_hold,
            _ => true,
        }
    }
}
