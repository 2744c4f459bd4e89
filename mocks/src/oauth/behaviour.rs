//! The named behaviours of an OAuth issuer.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::current::{Destination, IssuerFault};

/// The server's OAuth issuer. With no key but `at`, it is correct and strict.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Oauth {
    pub at: Destination,
    /// The one access token that it issues. Without this, each is fresh.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// Answer 401 to MCP requests without a valid token.
    #[serde(default)]
    pub required: bool,
    /// Issue a refresh token too. By default it does, unless `token` is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refreshes: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renewal: Option<Renewal>,
    /// The seconds that a token is said to last, until the first `expire` step. An hour by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<u64>,
    /// Hold the rejection of an expired token until this many calls wait for one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejects_together: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clients: Option<Clients>,
    /// A client's secret goes in `Authorization`, and not in the body.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub basic: bool,
    /// Take a login that lacks PKCE, the client's name or other parameters, and promise no `iss`.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub lax: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document: Option<Document>,
    /// Its name and its endpoints have a path of their own. So `later` can be another issuer at the same origin.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub other_tenant: bool,
    /// Its name ends with a slash.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub trailing_slash: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quirk: Option<Quirk>,
    /// It is the issuer of the server before this one too.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub shared: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<ScopeNamedIn>,
    /// After the `demand-scope` step, the server refuses even a token that has the scope.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub never_enough: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource_metadata: Option<MetadataAddress>,
    /// The server has no resource metadata, so a host can only ask the server's own origin.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub no_resource_metadata: bool,
    /// The server sends hosts to this origin. Its metadata has the issuer's name, login and
    /// registration, and the bystander's token endpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impostor: Option<Destination>,
    /// A lie that it, or its server, tells.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<IssuerFault>,
    /// What the server names after the `change-issuer` step. At another origin, it is a second issuer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub later: Option<Box<Self>>,
}

/// How a host gets its name as a client. Dynamic registration is the default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Clients {
    /// The host's configuration has a name and a secret.
    PreRegistered,
    /// Any `https` address is a name too. It is not fetched.
    MetadataDocument,
    /// Registration gives no secret.
    Public,
    /// The host's configuration has a name and a secret, which get a token with no user.
    Machine,
}

/// What the standards allow an issuer, and few do. Its text is how a report tells it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Quirk {
    /// `token_type` is `bearer` (RFC 6749 5.1).
    #[strum(to_string = "The issuer writes the type of its tokens as `bearer`, in lower case.")]
    LowerCaseType,
    /// Its login page and token endpoint have a query, which must be kept (RFC 6749 3.1 and 3.2).
    #[strum(to_string = "The issuer's endpoints have a query, which a client must keep.")]
    QueryInEndpoints,
    /// With `basic`: it refuses a client's secret in the body (RFC 6749 2.3).
    #[strum(
        to_string = "The issuer takes a client's secret in `Authorization` alone, as its metadata says."
    )]
    OnlyBasic,
    /// A client's secret holds `+` and `/` (RFC 6749 2.3.1).
    #[strum(
        to_string = "The client's secret holds a `+`, which must be form-encoded, also in `Authorization`."
    )]
    OddClientSecret,
    /// It refuses a refresh by a client that registered without that grant (RFC 7591 2).
    #[strum(to_string = "The issuer holds a client to the `grant_types` that it registered.")]
    OnlyRegisteredGrants,
    /// It refuses a refresh without `resource` (RFC 8707 2 and 2.2).
    #[strum(to_string = "The issuer demands `resource` in a refresh too.")]
    ResourceInRefresh,
}

/// What the answer to a refresh holds. By default that is a new refresh token, which ends the old one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Renewal {
    /// The same refresh token, which stays good.
    Repeats,
    /// No refresh token. The old one stays good.
    LeavesOut,
}

/// Where a host learns which scope to ask for. In each case the issuer lists more.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ScopeNamedIn {
    /// The server's challenge. Its metadata lists one more.
    Challenge,
    /// The server's metadata.
    Metadata,
    /// The server names none.
    Nowhere,
}

/// Where the server's metadata is. By default its challenge names the well-known address.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MetadataAddress {
    /// At an address that only the challenge gives.
    Challenge,
    /// At the well-known address for the server's path, which no challenge names.
    WellKnown,
    /// At the well-known address for the whole origin, which no challenge names.
    Root,
}

impl Clients {
    /// Whether the host is given a name and a secret in its configuration.
    pub fn are_configured(self) -> bool {
        matches!(self, Self::PreRegistered | Self::Machine)
    }
}

/// Where the issuer's metadata is. The default is RFC 8414's address, for an issuer with no path.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Document {
    /// `/.well-known/openid-configuration`.
    Openid,
    /// `/.well-known/oauth-authorization-server/tenant`.
    Tenant,
    /// `/.well-known/openid-configuration/tenant`.
    OpenidTenant,
    /// `/tenant/.well-known/openid-configuration`.
    TenantOpenid,
}

impl Oauth {
    /// Every origin that it may point a host to.
    pub(crate) fn destinations(&self) -> Vec<Destination> {
        let mut all = vec![self.at];
        all.extend(self.impostor);
        all.extend(self.later.iter().flat_map(|later| later.destinations()));
        all
    }

    /// Itself, and what the server names after the `change-issuer` step.
    pub fn with_later(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.later.as_deref())
    }

    pub fn faults(&self) -> impl Iterator<Item = IssuerFault> {
        self.with_later().filter_map(|oauth| oauth.fault)
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirk == Some(quirk)
    }

    pub fn has_configured_client(&self) -> bool {
        self.clients.is_some_and(Clients::are_configured)
    }

    pub fn is_for_machine(&self) -> bool {
        self.clients == Some(Clients::Machine)
    }

    pub fn gives_refresh_tokens(&self) -> bool {
        self.refreshes.unwrap_or(self.token.is_none()) && !self.is_for_machine()
    }

    /// The issuer that the server names later, unless that is the same one.
    pub fn second_issuer(&self) -> Option<&Self> {
        self.later
            .as_deref()
            .filter(|later| later.at != self.at || later.other_tenant != self.other_tenant)
    }
}
