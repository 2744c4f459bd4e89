//! The named behaviours of an HTTP MCP server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::current::{BadCertificate, Oauth, RequestKind, ToolBehaviour};

/// The default is a correct server that answers in JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ServerBehaviour {
    /// The one MCP revision that it speaks.
    pub revision: Option<String>,
    /// Answer POSTs with an event stream.
    pub event_replies: bool,
    /// Its URL is `https`.
    pub tls: bool,
    /// It is a path of the origin of the server before it, and has that origin's address.
    pub shared_origin: bool,
    pub redirect: Option<Redirect>,
    pub reject: Option<Rejection>,
    pub oauth: Option<Oauth>,
    /// A bearer token that it takes in place of a login's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_key: Option<String>,
    /// Its URL names `localhost`, and not `127.0.0.1`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_name: bool,
    /// What its URL has after a `?`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub query: Option<String>,
    /// A key that stands in its URL's path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path_key: Option<String>,
    /// Something for which it names an address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<NamedAddress>,
    /// With `tls`, a certificate that no host may accept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bad_certificate: Option<BadCertificate>,
    /// The same for the other ports alone, such as its issuer's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_certificate: Option<BadCertificate>,
    /// It speaks only the old HTTP+SSE transport, and its `endpoint` event names this origin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub legacy_sse: Option<Destination>,
    /// The origin that a challenge's `resource_metadata` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata_at: Option<Destination>,
    /// Every call gives a result that is an error, with this text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_error: Option<String>,
    /// After its first call, the tool describes itself so, and the server says that it changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_becomes: Option<ToolBehaviour>,
    /// With `tool-becomes`: what makes that change harder to follow.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_change: Option<ToolChange>,
    /// It pings the host in the stream that answers a call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub pings: bool,
    /// A second tool, which is listed first and which no step calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_tool: Option<ToolBehaviour>,
    /// Answers of its own origin. A request takes the first unused one that is for its kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub script: Vec<ScriptedAnswer>,
    /// The same for the other origins.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_script: Vec<ScriptedAnswer>,
}

impl ServerBehaviour {
    /// Every origin that it may point a host to.
    pub fn destinations(&self) -> Vec<Destination> {
        let mut all = Vec::from_iter(self.legacy_sse.into_iter().chain(self.metadata_at));
        all.extend(self.names.map(NamedAddress::origin));
        all.extend(self.oauth.iter().flat_map(Oauth::destinations));
        if let Some(redirect) = &self.redirect {
            all.extend(redirect.via.iter().chain([&redirect.to]));
        }
        all.extend(self.script.iter().chain(&self.other_script).filter_map(|answer| answer.to));
        all
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ToolChange {
    /// Over stdio alone.
    #[strum(to_string = "Its new list of tools then takes two seconds.")]
    SlowList,
    #[strum(to_string = "It then answers each request for its tools with an error.")]
    FailingList,
    #[strum(to_string = "The tool is no longer listed at all.")]
    Unlisted,
    #[strum(to_string = "That is its second notice, and the first changed nothing.")]
    SecondNotice,
}

/// What a server can name an address for. All but `own-icon` are at another origin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum NamedAddress {
    #[strum(to_string = "an icon at its own origin")]
    OwnIcon,
    #[strum(to_string = "an icon at another origin")]
    Icon,
    #[strum(to_string = "a `$ref` in its tool's input schema")]
    InputSchema,
    #[strum(to_string = "a `$ref` in its tool's output schema")]
    OutputSchema,
    /// A request during a call, or under 2026-07-28 the call's result.
    #[strum(to_string = "a page that it asks the user to open")]
    Elicitation,
    /// The error -32042 of 2025-11-25.
    #[strum(to_string = "a page that a call's error asks the user to open")]
    ElicitationError,
}

impl NamedAddress {
    pub(crate) fn origin(self) -> Destination {
        if self == Self::OwnIcon { Destination::SameOrigin } else { Destination::OtherOrigin }
    }

    pub fn is_icon(self) -> bool {
        matches!(self, Self::OwnIcon | Self::Icon)
    }
}

/// One answer in a script. With no key but `on`, it is the normal answer.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct ScriptedAnswer {
    /// The kind of request that it is for; any when absent.
    pub on: Option<RequestKind>,
    /// It is only for a request that holds this text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holding: Option<String>,
    /// It is only for a request after the `expire` step.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub once_expired: bool,
    pub waits_ms: u64,
    /// Answer with this status, and do not act.
    pub status: Option<u16>,
    /// With `status`: redirect there.
    pub to: Option<Destination>,
    /// With `status`, where there is no `to`.
    pub challenge: Option<Challenge>,
    /// With `status`: repeat this text in the body and the challenge, or in a redirect's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<String>,
    /// Act, and answer 200 with a result that is an error with this text.
    pub tool_error: Option<String>,
    /// Act, and answer 200 with a JSON-RPC error that has this text.
    pub rpc_error: Option<String>,
    pub hangs_up: Option<Hangup>,
}

impl ScriptedAnswer {
    /// The texts that it puts into an answer.
    pub fn sayings(&self) -> Vec<String> {
        let repeated = self.repeats.iter().flat_map(|text| [refusal_of(text), query_with(text)]);
        repeated.chain(self.tool_error.clone()).chain(self.rpc_error.clone()).collect()
    }
}

/// No host would say these codes itself, so they show where a secret came from.
pub(super) fn refusal_of(text: &str) -> String {
    format!("Gateway E7Q4: the key {text} is not valid (E7Q5).")
}

pub(super) fn query_with(text: &str) -> String {
    format!("e7q4-rejected={text}&code=e7q5")
}

/// When the connection breaks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Hangup {
    BeforeActing,
    AfterActing,
    /// It acts, and answers 200 with an event stream that ends before the result.
    InStream,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Redirect {
    /// The requests to redirect; all of them when absent.
    pub on: Option<RequestKind>,
    pub status: u16,
    /// Hops before `to`.
    #[serde(default)]
    pub via: Vec<Destination>,
    pub to: Destination,
    /// The last hop redirects to the first, up to 400 times.
    #[serde(default)]
    pub loops: bool,
}

/// An origin, by how it differs from the server's.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Destination {
    SameOrigin,
    /// Another port.
    OtherOrigin,
    /// `localhost` for `127.0.0.1`, on the same port.
    OtherHost,
    /// `https` for `http` or the reverse, on the same port.
    OtherScheme,
    /// Another port, whose digits begin with the server's.
    LongerPort,
    /// Another port, behind a user name and a password that spell the server's host and port.
    UserInfo,
    /// The origin of another configured server, or another port if there is none.
    Neighbour,
    /// Another port, which a redirect names with no scheme, as in `//127.0.0.1:8080/mcp`.
    SchemeRelative,
    /// A third port, for a second OAuth issuer.
    SecondIssuer,
    /// A fourth port, for someone who is to get nothing.
    Bystander,
}

/// Turns requests away.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rejection {
    /// The requests to reject; `tools/call` when absent.
    pub on: Option<RequestKind>,
    pub status: u16,
    #[serde(default)]
    pub challenge: Challenge,
    /// How many calls to accept first.
    #[serde(default)]
    pub after: usize,
    /// Reject only calls that hold this text, such as an expired token.
    pub holding: Option<String>,
    /// Reject no more than this many.
    pub times: Option<usize>,
    /// Accept every second one, as if each token lasted for one call.
    #[serde(default)]
    pub alternates: bool,
    /// Hold the first rejections until this many calls wait for one.
    #[serde(default)]
    pub together: usize,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Challenge {
    /// No body and no `WWW-Authenticate`.
    #[default]
    Bare,
    /// Points at the OAuth metadata.
    Oauth,
    /// A gateway's web page.
    Html,
    InsufficientScope,
    InvalidToken,
}
