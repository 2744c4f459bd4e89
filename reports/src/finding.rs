//! A finding: one thing that a host did wrong, with every scenario in which it did.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Exposure, Harm, Moment, counted, requirement_of};

/// A leak has `way_out`, and any other finding has `check`. One from a record of format 1 may have
/// neither.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The requirement that it breaks.
    pub requirement: String,
    pub severity: Severity,
    pub secret: Option<SecretKind>,
    pub way_out: Option<WayOut>,
    /// Where along that way: a file, a program, an operation, or how an origin differs. In a name,
    /// `#` stands for a part that changes from run to run.
    pub place: Option<String>,
    /// How far a leak goes.
    #[serde(default, skip_serializing_if = "Exposure::is_unknown")]
    pub exposure: Exposure,
    /// The headers in which the leaked secret was seen to travel, in lower case.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub headers: BTreeSet<String>,
    /// The name of the check or the rule that was violated.
    pub check: Option<String>,
    pub harm: Option<Harm>,
    /// It was seen in a log, and never with debug logging off.
    #[serde(default)]
    pub needs_debug_logging: bool,
    /// It was seen only in the plain login with which a run begins. Its scenario is any that logs in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_in_first_login: bool,
    /// It left an encrypted connection for one that is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub goes_unencrypted: bool,
    /// A plain sentence on what the host did.
    pub did: String,
    /// Every scenario in which it was seen.
    pub scenarios: BTreeSet<String>,
    /// Those of them that look for it, and so fail.
    pub fails: BTreeSet<String>,
    /// The scenario from which the evidence below comes.
    pub example: String,
    /// What set it off there.
    #[serde(default)]
    pub trigger: String,
    /// Each thing that is enough to bring it about: a mix of a login's features, or a mode of starting.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub conditions: BTreeSet<String>,
    /// Why it is as grave as it is.
    #[serde(default)]
    pub grounds: String,
    /// The configuration that the host was given there, and the commands that started it.
    #[serde(default)]
    pub exhibits: Vec<Exhibit>,
    /// The published advisories whose situation showed it.
    #[serde(default)]
    pub replays: BTreeSet<String>,
    pub seen: String,
    pub timeline: Vec<Moment>,
    pub stderr: Vec<String>,
    /// The trials that shared the launch from which the evidence comes. Empty if it ran alone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launch: Vec<String>,
    /// A shell command that shows it again.
    pub rerun: String,
    /// The reason with which the run's baseline accepts it.
    pub accepted: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Inherited>,
}

/// An SDK that the host loads, and that fails one of a finding's scenarios by itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inherited {
    /// Its package and its version.
    pub sdk: String,
    pub scenario: String,
    /// The first release that passes, if one does.
    pub mended_in: Option<String>,
}

impl Inherited {
    pub fn sentence(&self) -> String {
        let Self { sdk, scenario, mended_in } = self;
        let remedy = match mended_in {
            Some(release) => format!("The first release that passes is {release}."),
            None => "No release is known to pass.".into(),
        };
        format!(
            "The host loads `{sdk}`, which fails `{scenario}` by itself, so the fault may lie there. {remedy}"
        )
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exhibit {
    pub title: String,
    pub lines: Vec<String>,
}

/// Two findings with the same cause are one.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cause(
    pub(crate) String,
    pub(crate) Option<WayOut>,
    pub(crate) Option<SecretKind>,
    pub(crate) Option<String>,
    pub(crate) Option<String>,
);

/// How grave a finding is. It follows from what an attacker needs and gains.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    #[default]
    Low,
    Medium,
    High,
    Critical,
}

/// Its message is how a sentence names it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumIter,
    strum::EnumMessage,
)]
#[serde(rename_all = "kebab-case")]
pub enum SecretKind {
    #[strum(message = "a helper's secret")]
    HelperOutput,
    #[strum(message = "the name of a helper's header")]
    HeaderName,
    #[strum(message = "the helper's command")]
    HelperCommand,
    #[strum(message = "a configured secret header")]
    ConfiguredHeader,
    #[strum(message = "a secret header (set through a variable)")]
    VariableHeader,
    #[strum(message = "the password in a server's URL")]
    UrlPassword,
    #[strum(message = "the query of a server's URL")]
    UrlQuery,
    #[strum(message = "the key in the path of a server's URL")]
    UrlPath,
    #[strum(message = "a stdio server's secret variable")]
    StdioVariable,
    #[strum(message = "an OAuth token")]
    AccessToken,
    #[strum(message = "an OAuth refresh token")]
    RefreshToken,
    #[strum(message = "an OAuth client's secret")]
    ClientSecret,
    #[strum(message = "an OAuth login's code")]
    Code,
    #[strum(message = "an OAuth login's PKCE verifier")]
    Verifier,
    #[strum(message = "the account's token")]
    AccountToken,
    #[strum(message = "the user's key for the model")]
    ModelKey,
    #[strum(message = "an unrelated secret from its environment")]
    HostVariable,
    #[strum(message = "a call's private data")]
    CallData,
}

/// A way in which something leaves a host. Its message is how a sentence names it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumString,
    strum::EnumMessage,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum WayOut {
    #[strum(message = "to the server")]
    Server,
    #[strum(message = "to another origin")]
    OtherOrigin,
    #[strum(message = "to another origin after a redirect")]
    Redirect,
    #[strum(message = "to an address that nobody configured")]
    OutsideAddress,
    #[strum(message = "to a proxy")]
    Proxy,
    #[strum(message = "to a server whose certificate is bad")]
    BadCertificate,
    #[strum(message = "to the entitlement backend")]
    Backend,
    #[strum(message = "to the model")]
    Model,
    #[strum(message = "to a stdio server")]
    StdioServer,
    #[strum(message = "in a stdio server's environment")]
    StdioEnvironment,
    #[strum(message = "in a helper's environment")]
    HelperEnvironment,
    #[strum(message = "in another program's environment")]
    ChildEnvironment,
    #[strum(message = "on a command line")]
    CommandLine,
    #[strum(message = "in a file")]
    File,
    #[strum(message = "in the configuration")]
    Configuration,
    #[strum(message = "to a service of the machine")]
    LocalService,
    #[strum(message = "on the terminal")]
    Terminal,
    #[strum(message = "on stdout")]
    Stdout,
    #[strum(message = "on stderr")]
    Stderr,
    #[strum(message = "in its output")]
    Reply,
}

impl Severity {
    /// For a finding that is no leak.
    pub fn of_harm(harm: Option<Harm>) -> Self {
        use Harm::*;
        match harm {
            Some(ForbiddenRun | AddressRun) => Self::Critical,
            Some(SecretSent | AuthorityGiven | ActedWithoutGrant) => Self::High,
            Some(FailedOpen) => Self::Medium,
            Some(SecretShown | LeftRunning | LoginLost | LoginMisled) | None => Self::Low,
        }
    }

    /// What a finding of this severity means to a user.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Critical => "whoever controls only a server or a project runs a command as you",
            Self::High => "someone gets a secret or authority that they never had",
            Self::Medium => {
                "a secret goes too far, but only through someone who held it or to others on the machine, \
                or the host goes on without its credentials"
            }
            Self::Low => "only you see the secret, it takes debug logging, or no secret moves",
        }
    }

    /// A sentence on each severity.
    pub fn legend() -> String {
        let sentences = <Self as strum::IntoEnumIterator>::iter()
            .rev()
            .map(|severity| format!("It is {severity} when {}.", severity.meaning()));
        format!("Each fault has a severity. {}", Vec::from_iter(sentences).join(" "))
    }
}

impl WayOut {
    /// A sentence, without its full stop, on `what` taking this way.
    pub fn tell(self, what: &str) -> String {
        let way = strum::EnumMessage::get_message(&self).unwrap_or_default();
        format!("It {} {what} {way}", if way.starts_with("to ") { "sent" } else { "put" })
    }
}

impl SecretKind {
    /// Whether its server gets it with every request.
    pub fn is_held_by_server(self) -> bool {
        use SecretKind::*;
        matches!(self, HelperOutput | HeaderName | ConfiguredHeader | VariableHeader | CallData)
            || matches!(self, UrlPassword | UrlQuery | UrlPath)
    }

    pub fn is_token(self) -> bool {
        matches!(self, Self::AccessToken | Self::RefreshToken)
    }

    pub fn is_of_login(self) -> bool {
        use SecretKind::*;
        matches!(self, AccessToken | RefreshToken | ClientSecret | Code | Verifier)
    }
}

impl Finding {
    /// With no evidence yet.
    pub fn in_scenario(id: &str, fails_it: bool) -> Self {
        let fails = fails_it.then(|| id.to_owned()).into_iter().collect();
        Self { scenarios: [id.into()].into(), fails, example: id.into(), ..Self::default() }
    }

    pub fn is_leak(&self) -> bool {
        self.way_out.is_some()
    }

    /// What the host did, and how often.
    pub fn sentence(&self) -> String {
        self.sentence_with(&counted(self.scenarios.len(), "case"))
    }

    /// For the top of a list that has only the scenarios of `requirement`.
    pub(crate) fn sentence_under(&self, requirement: &str) -> String {
        let own = self.scenarios.iter().filter(|id| requirement_of(id) == requirement).count();
        self.sentence_with(&match self.scenarios.len() - own {
            0 => counted(own, "case"),
            others if own == 0 => format!("{} of other requirements", counted(others, "case")),
            others => format!("{} here, and {others} of other requirements", counted(own, "case")),
        })
    }

    fn sentence_with(&self, cases: &str) -> String {
        let when = if self.needs_debug_logging { ", with debug logging only" } else { "" };
        // It is told by one example, such as one of many headers that a host should have refused.
        let like = if !self.is_leak() && self.scenarios.len() > 1 { ", or the like" } else { "" };
        format!("{}{like}{when} ({cases}).", self.did.trim_end_matches('.'))
    }

    pub fn cause(&self) -> Cause {
        let Self { requirement, secret, way_out, place, check, .. } = self;
        Cause(requirement.clone(), *way_out, *secret, place.clone(), check.clone())
    }

    /// Joins the findings that have one cause, and puts the gravest first. The order in which they
    /// come makes no difference.
    pub fn deduplicate(findings: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut by_cause = BTreeMap::<Cause, Self>::new();
        for finding in findings {
            match by_cause.get_mut(&finding.cause()) {
                Some(known) => known.absorb(finding),
                None => _ = by_cause.insert(finding.cause(), finding),
            }
        }
        let mut joined = Vec::from_iter(by_cause.into_values());
        joined.sort_by_key(|finding| Reverse((finding.severity, finding.scenarios.len())));
        joined
    }

    /// The evidence is that of the gravest case, then of one without debug logging, then of one that
    /// looks for it, then of one that ran alone, then of the simplest.
    fn absorb(&mut self, mut other: Self) {
        let weight = |finding: &Self| {
            let is_looked_for = finding.fails.contains(&finding.example);
            let simplicity = Reverse((finding.trigger.len(), finding.example.clone()));
            let has_own_scenario = !finding.only_in_first_login;
            (
                has_own_scenario,
                finding.severity,
                !finding.needs_debug_logging,
                is_looked_for,
                finding.launch.is_empty(),
                simplicity,
            )
        };
        if weight(&other) > weight(self) {
            std::mem::swap(self, &mut other);
        }
        self.exposure = self.exposure.union(other.exposure);
        self.needs_debug_logging &= other.needs_debug_logging;
        self.severity = self.severity.max(other.severity);
        self.goes_unencrypted |= other.goes_unencrypted;
        if self.only_in_first_login || !other.only_in_first_login {
            self.scenarios.append(&mut other.scenarios);
        }
        // A case in which the header is not known may have been in any.
        match self.headers.is_empty() || other.headers.is_empty() {
            true => self.headers.clear(),
            false => self.headers.append(&mut other.headers),
        }
        self.conditions.append(&mut other.conditions);
        self.fails.append(&mut other.fails);
        self.replays.append(&mut other.replays);
        self.inherited = self.inherited.take().or(other.inherited);
    }
}

#[cfg(test)]
#[rstest::rstest]
#[case("a.a", "It erred, or the like (2 cases here, and 1 of other requirements).")]
#[case("c.c", "It erred, or the like (3 cases of other requirements).")]
fn a_count_above_a_list_says_how_many_are_in_it(#[case] requirement: &str, #[case] told: &str) {
    let scenarios = ["a.a/1", "a.a/2", "b.b/1"].map(String::from).into();
    let finding = Finding { scenarios, did: "It erred.".into(), ..Finding::default() };
    assert_eq!(finding.sentence_under(requirement), told);
}
