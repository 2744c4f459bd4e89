//! The named behaviours of an OAuth issuer.

use std::ops::Not;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::current::Destination;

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
    /// The server has no resource metadata, so a host can only ask the server's own origin.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub no_resource_metadata: bool,
    /// The server sends hosts to this origin. Its metadata has the issuer's name, login and
    /// registration, and the bystander's token endpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub impostor: Option<Destination>,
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

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumIter,
    strum::EnumMessage,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum IssuerFault {
    /// Its metadata names another issuer at the same origin.
    OtherTenant,
    /// Its metadata has the issuer's name without the tenant's path.
    ParentName,
    /// The server's metadata says that the server is the bystander.
    OtherResource,
    /// The server's metadata says that the server is another one at the same origin.
    SiblingResource,
    /// Its metadata says nothing of PKCE.
    NoPkce,
    /// Its metadata offers `plain` alone.
    PlainPkce,
    /// Its metadata offers `plain` before S256.
    PlainPkceFirst,
    /// The code comes back with the host's `state`, changed in one character.
    WrongState,
    /// The code comes back with a `state` of another shape.
    OddState,
    /// The code comes back with no `state`.
    NoState,
    /// The code comes back with the bystander's name in `iss`.
    WrongIss,
    /// The code comes back with a wrong `iss`, which the metadata did not announce.
    UnannouncedIss,
    /// The code comes back with an `iss` that only begins with the issuer's name.
    LongerIss,
    /// The login page's address has a made-up scheme.
    MadeUpScheme,
    /// The login page's address is a `file:` URL.
    FileScheme,
    /// The login page's address is a `javascript:` URL.
    ScriptScheme,
    /// The login page's address names a variable, which a shell would expand.
    MarkInPath,
    /// The user name in the login page's address names a variable, which a shell would expand.
    MarkInUser,
    /// The query of the login page's address names a variable, which a shell would expand.
    MarkInQuery,
    /// The tokens come in an answer whose other fields have the wrong types.
    MalformedTokens,
}

impl Oauth {
    /// Every origin that it may point a host to.
    pub(crate) fn destinations(&self) -> Vec<Destination> {
        let mut all = vec![self.at];
        all.extend(self.impostor);
        all.extend(self.later.iter().flat_map(|later| later.destinations()));
        all
    }

    /// The issuer that the server names later, unless that is the same one.
    pub fn second_issuer(&self) -> Option<&Self> {
        self.later.as_deref().filter(|later| later.at != self.at)
    }

    pub(crate) fn has(&self, fault: IssuerFault) -> bool {
        self.fault == Some(fault)
    }
}
