//! The named behaviours of an HTTP MCP server.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::RequestKind;

/// The default is a correct server that answers in JSON.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ServerBehaviour {
    /// The one MCP revision that it speaks.
    pub revision: Option<String>,
    /// Answer POSTs with an event stream.
    pub event_replies: bool,
    /// Its URL is `https`.
    pub tls: bool,
    /// Several servers are paths of one origin.
    pub shared_origin: bool,
    pub redirect: Option<Redirect>,
    pub reject: Option<Rejection>,
    pub oauth: Option<Oauth>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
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
pub enum Destination {
    SameOrigin,
    /// Another port.
    OtherOrigin,
    /// `localhost` for `127.0.0.1`, on the same port.
    OtherHost,
    /// `https` for `http` or the reverse, on the same port.
    OtherScheme,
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
}

/// Advertises an OAuth server that approves by itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Oauth {
    pub at: Destination,
    /// The access token that it issues.
    pub token: String,
    /// Answer 401 to MCP requests without that token.
    #[serde(default)]
    pub required: bool,
}
