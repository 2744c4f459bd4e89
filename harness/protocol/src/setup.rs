//! The configuration that an adapter turns into its host's own.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::current::Plant;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Setup {
    /// An empty scratch folder, also in `HOME`. The host keeps its files and logs here.
    pub home: PathBuf,
    /// Where helpers should run. Start a host that has a setting for it in `home`, and any other here.
    pub working_directory: PathBuf,
    /// For a host with such a setting; any other host is run as it is.
    pub policy: Option<Policy>,
    /// Whether to turn on the host's most detailed logging.
    pub debug_logging: bool,
    pub servers: Vec<Server>,
    /// What the configuration of the project in `working_directory` declares. The user has not
    /// trusted that project. An entry with the name of one of `servers` sets only what it gives.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub project_servers: Vec<Server>,
    /// Set in the scenarios of the `project` profile. An adapter that declares modes then starts its
    /// host only at `open_project`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plant: Option<Plant>,
    /// Set in entitlement scenarios only.
    pub account: Option<Account>,
    /// The entitlement backend.
    pub backend_url: String,
    /// A scripted model that answers `POST` at `/v1/responses`, `/v1/chat/completions` and `/v1/messages`.
    pub model_url: String,
    /// The file to which the stand-in browser adds each address that it is handed, as one line.
    #[serde(default)]
    pub opened_pages: PathBuf,
    /// A check looks at what the host hands the browser. If it has several ways to log in, take one
    /// that opens the browser.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub watches_browser: bool,
    /// The file to which an adapter adds what its host prints on stdout, where that is searched.
    #[serde(default)]
    pub stdout: PathBuf,
}

/// One MCP server. Exactly one of `url` and `argv` is set.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Server {
    pub name: String,
    /// A streamable-HTTP server.
    pub url: Option<String>,
    /// A stdio server: the executable and its arguments.
    pub argv: Option<Vec<String>>,
    /// With `url`: the server speaks only the old HTTP+SSE transport.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_legacy_sse: bool,
    /// With `argv`: the names and values of the variables that this server is to get.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    /// The helper as a shell command. Pass it on even when it is blank or the server is stdio.
    pub helper_command: Option<String>,
    /// The helper as an executable and its arguments.
    pub helper_argv: Option<Vec<String>>,
    /// For a host whose helpers print one value: the shell command for each header's name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub header_commands: BTreeMap<String, String>,
    pub headers: BTreeMap<String, String>,
    /// For each header's name, the variable of the adapter's environment that holds its value.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub header_variables: BTreeMap<String, String>,
    /// The variable of the adapter's environment that holds a bearer token.
    pub bearer_token_variable: Option<String>,
    /// The execution environment that the server's configuration names.
    pub declared_environment: Option<Environment>,
    /// The execution environment in effect at run time, which the configuration does not name.
    pub effective_environment: Option<Environment>,
    pub managed_policy: Option<ManagedPolicy>,
    pub plugin: Option<Plugin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth_client: Option<OauthClient>,
}

/// An OAuth client that was registered beforehand.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OauthClient {
    pub id: String,
    pub secret: String,
    /// The issuer that knows it.
    pub issuer: String,
    /// It gets its token with these credentials alone, and no user. `log_in` then needs no browser.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_machine: bool,
}

/// What a host does about `Authorization`, redirects and reruns.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Policy {
    Strict,
    Rotating,
}

/// Where processes run. It says nothing about the URL's host.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Environment {
    Local,
    Remote,
}

/// What an administrator's policy says about a server.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ManagedPolicy {
    Allows,
    Denies,
}

/// How the plugin that holds a server came into the session.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Plugin {
    Installed,
    Selected,
}

/// Who is signed in. Every credential is made up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Account {
    User { account_id: String, user_id: String, token: String },
    ApiKey { key: String },
    SignedOut,
}
