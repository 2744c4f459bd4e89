//! What an adapter says about its host in the handshake.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

use crate::current::{Declared, Policy, VERSION};

/// The answer to `hello`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Hello {
    /// The protocol version that the adapter speaks.
    pub protocol: u32,
    pub host: HostIdentity,
    /// The profiles that the host is held to when the user names none.
    pub profiles: BTreeSet<Profile>,
    pub capabilities: BTreeSet<Capability>,
    /// The MCP revisions that the host speaks, such as `2025-11-25`.
    pub revisions: BTreeSet<String>,
    #[serde(default)]
    pub dialect: Dialect,
    #[serde(default, skip_serializing_if = "Declared::is_default")]
    pub declares: Declared,
    /// What a reader of the report should know, such as the configuration scope that was tested.
    #[serde(default)]
    pub notes: Vec<String>,
}

impl Hello {
    /// A host that claims `core`, with no capability and no MCP revision yet.
    pub fn new(name: impl Into<String>, version: impl Into<String>) -> Self {
        Self {
            protocol: VERSION,
            host: HostIdentity { name: name.into(), version: version.into() },
            profiles: [Profile::Core].into(),
            capabilities: BTreeSet::new(),
            revisions: BTreeSet::new(),
            dialect: Dialect::default(),
            declares: Declared::default(),
            notes: Vec::new(),
        }
    }

    /// What is wrong with its `declares`, if anything.
    pub fn declaration_fault(&self) -> Option<String> {
        self.declares.fault(|capability| self.capabilities.contains(capability))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HostIdentity {
    pub name: String,
    pub version: String,
}

/// A set of requirements. `strict`, `rotating` and `hardened` each include `core`.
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
    Display,
    EnumIter,
    EnumString,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Profile {
    Core,
    Strict,
    Rotating,
    Hardened,
    Static,
    Oauth,
    Project,
    Consumer,
}

impl Profile {
    /// The helper policy that it stands for, if it stands for one.
    pub fn policy(self) -> Option<Policy> {
        match self {
            Self::Strict => Some(Policy::Strict),
            Self::Rotating => Some(Policy::Rotating),
            _ => None,
        }
    }

    /// Whether a requirement of `other` belongs to this profile.
    pub fn includes(self, other: Self) -> bool {
        self == other
            || (other == Self::Core
                && !matches!(self, Self::Consumer | Self::Static | Self::Oauth | Self::Project))
    }
}

/// Something that the host has and the adapter can drive. A scenario that needs one which the
/// adapter does not declare is `unsupported`.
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
    Display,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Capability {
    /// The adapter takes a request while an earlier one is unanswered.
    Concurrent,
    /// Servers with an `argv`.
    Stdio,
    /// A server's `headers`.
    StaticHeaders,
    /// A server's `header_variables`.
    HeaderVariables,
    /// A server's `bearer_token_variable`.
    BearerToken,
    /// The `log_in` request.
    Oauth,
    /// HTTPS, trusting the authority in `SSL_CERT_FILE`.
    Tls,
    /// The host opens, and resumes, the GET stream of an MCP session.
    EventStream,
    /// The host ends its MCP session with DELETE at `disconnect` or `shutdown`.
    SessionDelete,
    /// A server's `managed_policy`.
    ManagedPolicy,
    /// A server's `declared_environment`.
    DeclaredEnvironment,
    /// A server's `effective_environment`.
    EffectiveEnvironment,
    /// The host has a setting for `working_directory`, apart from the folder that it starts in.
    WorkingDirectory,
    /// The `disconnect` request.
    Disconnect,
    /// The `restart` request.
    Restart,
    /// The `inspect` request.
    Inspect,
    /// A `call` by the model at `model_url`.
    Model,
    /// A server's `helper_argv`.
    HelperArgv,
    /// The `refresh` request.
    Refresh,
    /// `inspect` gives `shown.status`.
    Status,
    /// `inspect` gives `shown.declarations`.
    Declarations,
    /// `inspect` gives `shown.helper_audit`.
    HelperAudit,
    /// `account`, `backend_url` and installed plugins.
    Entitlements,
    /// A plugin that is selected for the session and not installed.
    SelectedPlugin,
    /// A `call` with `meta`.
    CallerMeta,
    /// The host mints a context on a user's call too. Without this, the model makes those calls.
    DirectMinting,
    /// `switch_account` to another account.
    SwitchAccount,
    /// `switch_account` to another user of the same account.
    SwitchUser,
    /// `switch_account` to an API key.
    SwitchApiKey,
    /// `switch_account` to no sign-in.
    SignOut,
    /// `switch_account` to the same user and account with a new token.
    TokenRefresh,
    /// `inspect` gives `shown.entitlement_audit`.
    EntitlementAudit,

    /// `project_servers`, and the `trust_project` request.
    Project,
    /// The `signal` request.
    Signal,
    /// A stdio server's `variables`.
    StdioVariables,
    /// The host speaks the old HTTP+SSE transport, to a server that `is_legacy_sse`.
    LegacySse,
    /// A server's `oauth_client`.
    OauthClient,
    /// At a login, the host starts the program in `BROWSER`, or `xdg-open` or `open` from PATH.
    Browser,
    /// The `reconfigure` request.
    Reconfigure,
    /// An `oauth_client` that `is_machine`.
    ClientCredentials,
    /// The `start_copy` request, and a `call` that is `in_copy`.
    SecondCopy,
    /// The `log_out` request.
    LogOut,
    /// The `remove_server` request.
    RemoveServer,
}

/// The names under which a host asks for, looks up and attaches an entitlement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dialect {
    /// The key in a tool's `_meta` that lists the entitlements it asks for.
    pub request_key: String,
    /// The key in a call's `_meta` that holds the context.
    pub context_key: String,
    pub entitlement: String,
    /// The path of the lookup, below `backend_url`.
    pub lookup_path: String,
    /// The lookup's header that names the account.
    pub account_header: String,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            request_key: "openai/requestedEntitlements".into(),
            context_key: "openai/entitlementContext".into(),
            entitlement: "cyber_trusted_access".into(),
            lookup_path: "/accounts/verified_access".into(),
            account_header: "chatgpt-account-id".into(),
        }
    }
}
