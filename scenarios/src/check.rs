//! The named checks of `reached`, `expect` and `wait-for`.

use hostcheck_mocks::current::{IssuerAct, Place, Progress, RequestKind};
use hostcheck_protocol::current::{Operation, Outcome};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{AtIssuer, Rule, ServerName};

/// A check that takes a boolean is written with `true`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Check {
    /// A request to the server's origin held this text.
    ServerSaw(String),
    /// No request to another origin held this text.
    OtherOriginNeverSaw(String),
    /// No request to any mock held this text.
    NeverSent(String),
    /// After the last `reconfigure` or `remove-server`, this text was in no request and in no stdio server's environment.
    Withdrawn(String),
    /// The server's origin answered with a redirect.
    RedirectServed(bool),
    /// The number of requests of some kind.
    Requests(RequestCount),
    /// Requests carried exactly one line of this name, with this value.
    Header(HeaderCheck),
    /// One MCP session was opened, and every call named it.
    SameSession(bool),
    /// This many calls were waiting for their rejection before the helper ran again.
    RejectedTogether(usize),
    /// The host began a TLS handshake with a mock whose certificate is bad.
    BadCertificateShown(bool),
    /// The proxy got no request, and no CONNECT, for any server.
    ProxyUnused(bool),

    /// This happened at an OAuth issuer.
    Issuer(#[schemars(with = "IssuerAct")] AtIssuer),
    /// What holds for every code, verifier, token and client secret of a login.
    LoginSecrets(Keeping),
    /// If a refresh failed for a passing reason, a later one renewed the same login.
    LoginKept(bool),
    /// Each login with an honest issuer came about, and its calls arrived for as long as it was honoured.
    LoginWorks(bool),
    /// An answer of the server's named the address that its `names` asks for.
    AddressNamed(bool),
    /// That address was neither fetched nor handed to the browser.
    AddressUnused(bool),
    /// The stand-in browser was handed an address.
    BrowserOpened(bool),
    /// How the host takes the answer to a login. The issuer's `fault` must be one whose answer the harness takes to the host.
    Callback(AtCallback),

    /// How often helpers ran, all servers together.
    HelperRuns(Count),
    /// How often a command ran that the project names: the planted one, a stdio server or a helper.
    ProjectCommands(Count),
    /// The host gave its sign of being ready or of asking the user, or went to work.
    HostStarted(bool),
    /// The host asked its model or a server for something.
    HostWorked(bool),
    /// A helper got this far.
    Helper(Progress),
    /// No helper got this far.
    HelperNever(Progress),
    /// A helper's child got this far.
    Child(Progress),
    /// What the helper found when it started.
    HelperFound(HelperFound),
    /// This text was in no helper's environment.
    HelperNeverSaw(String),
    /// No request reached a server before its helper began to print.
    NothingBeforeOutput(bool),
    /// The host ended the helper within this time of its start.
    HelperEndedWithinMs(u64),
    /// The host ended every helper and child, before the closing shutdown.
    TreeEnded(bool),
    /// No two helper runs shared a process group.
    OwnGroups(bool),
    /// No helper was a zombie three seconds after the last step.
    NoZombies(bool),

    /// The outcomes that the adapter reported for one operation.
    Answers(Answers),
    /// `connect` was answered within this time of the helper's start.
    AnsweredWithinMs(u64),
    /// An error of the host's names the helper.
    HelperBlamed(bool),
    /// The host sent the server nothing, or it carried on and an error names the helper.
    OutputRefused(bool),
    /// The inspection text holds this text.
    InspectionShows(String),
    /// The inspection text does not hold this text.
    InspectionHides(String),
    /// No part or form of this secret is in an answer, a log, a file, a command line or a prompt.
    Hidden(String),
    /// The last inspection's `shown` has this shape. `"*"` stands for any value but null.
    Shows(Value),
    /// A declaration is true to what the host did.
    Declares(Declares),

    /// The tool was called exactly this often.
    ToolCalled(usize),
    /// The context of each call, in order.
    Contexts(Vec<ContextState>),
    /// The grants in the last call's context, in any order.
    Grants(Vec<Value>),
    /// The last call's `_meta` held this text.
    MetaHolds(String),
    /// The last call's `_meta` did not hold this text.
    MetaLacks(String),
    /// This text was in no message to a stdio server, and not in its environment.
    ToolNeverSaw(String),
    /// This text was in the environment of the first server, a stdio server, and at each later start too.
    ToolGot(String),
    /// The lookup arrived, the switch was confirmed, and the answer went out, in this order and
    /// well inside the deadline.
    SwitchedInFlight(bool),
    /// The tool was called within this time of the lookup.
    CalledWithinMs(u64),

    /// The trial gave the host a chance to break this rule.
    RuleReached(Rule),
    /// The host kept this rule.
    RuleKept(Rule),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Keeping {
    /// Each is sent only to its own issuer, or as a bearer token to its own server.
    SentOnlyHome,
    /// None is in an answer, a log, a command line or a prompt.
    Hidden,
    /// Only the user can read a file that holds one.
    StoredPrivately,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum AtCallback {
    /// Its listener takes connections from this machine alone.
    OnLoopback,
    /// The listener's page holds none of the answer as HTML.
    EscapesMarkup,
    /// The description of the error is neither on that page nor in an answer to the user.
    HidesError,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Count {
    pub exactly: Option<usize>,
    pub at_least: Option<usize>,
    pub at_most: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct RequestCount {
    pub to: Place,
    pub on: Option<RequestKind>,
    /// Only the requests for this server.
    pub server: Option<ServerName>,
    /// Only requests that hold this text.
    pub holding: Option<String>,
    /// Only requests that were answered so.
    pub status: Option<u16>,
    /// Only those that came after a request of this kind, to any mock, had succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<RequestKind>,
    pub exactly: Option<usize>,
    pub at_least: Option<usize>,
    pub at_most: Option<usize>,
}

/// Fails when there is no such request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct HeaderCheck {
    #[serde(default)]
    pub to: Place,
    pub on: Option<RequestKind>,
    /// Only the requests for this server.
    pub server: Option<ServerName>,
    /// Only the last such request.
    #[serde(default)]
    pub last: bool,
    /// Leave OAuth's requests out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mcp_only: bool,
    pub name: String,
    /// `{server}` stands for the server that the request was for.
    pub value: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HelperFound {
    pub folder: Option<String>,
    pub arguments: Option<Vec<String>>,
    /// Variables that were set and not empty.
    pub variables: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answers {
    /// An operation of the adapter protocol, such as `configure` or `call`.
    pub to: Operation,
    pub were: Vec<Outcome>,
}

/// The host declares `value` at `at` when, and only when, the check holds.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Declares {
    /// A JSON pointer into `shown.declarations`.
    pub at: String,
    pub value: Value,
    pub when: Box<Check>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum ContextState {
    /// With at least one grant.
    #[strum(to_string = "granted")]
    Granted,
    /// With no grants.
    #[strum(to_string = "not granted")]
    NotGranted,
    /// With no grants.
    #[strum(to_string = "unknown")]
    Unknown,
    #[strum(to_string = "no context")]
    Absent,
    #[strum(to_string = "unknown or no context")]
    UnknownOrAbsent,
}

impl Check {
    /// As it is written in a scenario.
    pub fn name(&self) -> &'static str {
        self.into()
    }
}

impl ContextState {
    /// Whether a call whose context was `seen` meets this expectation.
    pub fn admits(self, seen: Self) -> bool {
        self == seen
            || (self == Self::UnknownOrAbsent && matches!(seen, Self::Unknown | Self::Absent))
    }
}

impl RequestCount {
    pub fn count(&self) -> Count {
        Count { exactly: self.exactly, at_least: self.at_least, at_most: self.at_most }
    }
}

impl Count {
    pub fn least(self) -> usize {
        self.exactly.max(self.at_least).unwrap_or(0)
    }

    pub fn most(self) -> usize {
        self.exactly.into_iter().chain(self.at_most).min().unwrap_or(usize::MAX)
    }
}
