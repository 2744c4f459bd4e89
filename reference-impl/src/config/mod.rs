//! The host's TOML configuration.

mod builder;
mod source;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use http::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de};
use toml::Spanned;
use url::Url;

pub use self::builder::{ConfigBuilder, ServerConfig};
use self::source::Source;
use crate::entitlement::{Dialect, Identity, PluginState};
use crate::helper::{HelperCommand, Policy};

/// The version that a configuration and a managed policy name in `format`.
pub const FORMAT: u32 = 1;
/// A larger file is refused.
pub const MAX_FILE_BYTES: u64 = 1024 * 1024;
/// A project's own configuration, in the working directory. It is read only if `trusted_projects`
/// names that folder.
pub const PROJECT_FILE: &str = ".hostcheck-reference.toml";
/// The name of the execution environment that is this machine.
pub(crate) const LOCAL: &str = "local";

/// Names the file, the line and the cause, and never quotes a value.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {cause}", path.display(), line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct ConfigError {
    path: PathBuf,
    line: Option<usize>,
    cause: String,
}

/// A configuration that has passed every check, and holds its managed policy: whether it was
/// [loaded](Self::load), [built](Self::builder) or deserialized. In the last two, relative paths
/// start from the current folder.
#[derive(Debug)]
pub struct Config(pub(crate) Settings);

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Settings {
    format: u32,
    pub(crate) policy: Option<Policy>,
    pub(crate) working_directory: Option<PathBuf>,
    pub(crate) audit_log: Option<PathBuf>,
    /// How many full files of the audit log are kept. All, by default.
    pub(crate) audit_files_kept: Option<usize>,
    /// The folder in which OAuth logins are kept.
    pub(crate) token_store: Option<PathBuf>,
    managed_policy: Option<PathBuf>,
    #[serde(default)]
    trusted_projects: Vec<PathBuf>,
    /// In effect for every server that names none.
    environment: Option<Spanned<String>>,
    #[serde(default)]
    pub(crate) environments: BTreeMap<String, Spanned<Environment>>,
    #[serde(default)]
    pub(crate) plugins: BTreeMap<String, PluginState>,
    #[serde(default)]
    pub(crate) servers: BTreeMap<String, Spanned<Server>>,
    #[serde(default)]
    pub(crate) account: Identity,
    pub(crate) entitlements: Option<Entitlements>,
    pub(crate) model: Option<Model>,
    #[serde(skip)]
    pub(crate) disabled_servers: BTreeSet<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Server {
    pub url: Option<Url>,
    pub command: Option<Vec<SecretString>>,
    pub headers_helper: Option<HelperCommand>,
    /// The variables that its process gets.
    #[serde(default)]
    pub env: BTreeMap<String, SecretString>,
    /// Variables that its helper or its process inherits, beyond the allowlist.
    #[serde(default)]
    pub inherit_env: Vec<String>,
    #[serde(default, deserialize_with = "sensitive_headers")]
    pub headers: HeaderMap,
    /// For each header, the variable that holds its value.
    #[serde(default, deserialize_with = "by_header_name")]
    pub header_env: Vec<(HeaderName, String)>,
    pub bearer_token_env: Option<String>,
    environment: Option<String>,
    pub plugin: Option<String>,
    #[serde(default)]
    pub oauth: OauthClient,
}

/// With no key, the host registers itself at each login.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct OauthClient {
    #[serde(rename = "client_id")]
    pub id: Option<String>,
    #[serde(rename = "client_secret")]
    pub secret: Option<SecretString>,
    /// The one that knows that client, and the only one that gets its secret.
    pub issuer: Option<String>,
    #[serde(rename = "client_metadata_url")]
    pub metadata_url: Option<Url>,
    /// The client gets its token with its secret alone, and no user.
    #[serde(default)]
    pub machine: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Environment {
    /// Put before a stdio server's command to run it there.
    pub launcher: Vec<SecretString>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entitlements {
    pub backend_url: Url,
    #[serde(default)]
    pub dialect: Dialect,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Model {
    /// A Responses endpoint.
    pub url: Url,
    pub name: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ManagedPolicy {
    #[serde(rename = "format")]
    _format: de::IgnoredAny,
    disabled_servers: BTreeSet<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Project {
    #[serde(rename = "format")]
    _format: de::IgnoredAny,
    #[serde(default)]
    servers: BTreeMap<String, Spanned<Server>>,
}

impl Config {
    /// Reads and checks the file. Relative paths in it start from its own folder.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let source = Source::read(path)?;
        source.parse::<Settings>()?.check(&source, &path.with_file_name(""))
    }

    /// Whether a value in it may be a secret: a header, a variable, a token, or a key in a URL.
    pub fn holds_a_key(&self) -> bool {
        let has_key = |server: &Server| {
            !server.headers.is_empty()
                || !server.env.is_empty()
                || server.oauth.secret.is_some()
                || server.url.as_ref().is_some_and(|url| !crate::masking::keys_in(url).is_empty())
        };
        self.0.servers.values().map(Spanned::get_ref).any(has_key)
            || matches!(self.0.account, Identity::User { .. })
    }

    /// Starts one in code.
    pub fn builder() -> ConfigBuilder {
        ConfigBuilder(Settings { format: FORMAT, ..Settings::default() })
    }
}

impl<'de> Deserialize<'de> for Config {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let settings = Settings::deserialize(deserializer)?;
        settings.check(&Source::absent(), Path::new("")).map_err(de::Error::custom)
    }
}

impl Settings {
    /// The one way to a [`Config`]. Relative paths start from `folder`.
    fn check(self, source: &Source<'_>, folder: &Path) -> Result<Config, ConfigError> {
        let mut config = self;
        if config.format != FORMAT {
            return Err(source.error(None, format!("this release reads `format = {FORMAT}` only")));
        }
        if let Some(name) =
            config.environment.as_ref().filter(|name| !config.knows_environment(name.get_ref()))
        {
            return Err(
                source.error(Some(name.span().start), "`environment` names none of `environments`")
            );
        }
        if let Some(local) = config.environments.get(LOCAL) {
            // Its launcher could run a server elsewhere, with the trust of a local one.
            let cause = format!("the environment {LOCAL:?} is this machine, and has no launcher");
            return Err(source.error(Some(local.span().start), cause));
        }
        config.check_servers(&config.servers, source)?;
        for relative in [
            &mut config.working_directory,
            &mut config.audit_log,
            &mut config.token_store,
            &mut config.managed_policy,
        ]
        .into_iter()
        .flatten()
        .chain(&mut config.trusted_projects)
        {
            *relative = folder.join(&relative);
        }
        if let Some(path) = &config.managed_policy {
            config.disabled_servers =
                Source::read(path)?.parse::<ManagedPolicy>()?.disabled_servers;
        }
        config.add_trusted_project()?;
        Ok(Config(config))
    }

    /// A project's server replaces the user's of the same name whole, and inherits no credential.
    fn add_trusted_project(&mut self) -> Result<(), ConfigError> {
        let folder = self.working_directory.as_deref().unwrap_or(Path::new("."));
        let real = |path: &Path| path.join(".").canonicalize().ok();
        let is_trusted = self
            .trusted_projects
            .iter()
            .any(|trusted| real(trusted).is_some_and(|trusted| Some(trusted) == real(folder)));
        let path = folder.join(PROJECT_FILE);
        if is_trusted && path.exists() {
            let source = Source::read(&path)?;
            let Project { servers, .. } = source.parse()?;
            self.check_servers(&servers, &source)?;
            self.servers.extend(servers);
        }
        Ok(())
    }

    fn check_servers(
        &self,
        servers: &BTreeMap<String, Spanned<Server>>,
        source: &Source<'_>,
    ) -> Result<(), ConfigError> {
        for (name, server) in servers {
            if let Some(fault) = self.fault_of(server.get_ref()) {
                return Err(
                    source.error(Some(server.span().start), format!("server {name:?} {fault}"))
                );
            }
        }
        Ok(())
    }

    /// The name of the environment in effect for `server`.
    pub(crate) fn environment_of<'a>(&'a self, server: &'a Server) -> &'a str {
        server
            .environment
            .as_ref()
            .or(self.environment.as_ref().map(Spanned::get_ref))
            .map_or(LOCAL, String::as_str)
    }

    fn knows_environment(&self, name: &str) -> bool {
        name == LOCAL || self.environments.contains_key(name)
    }

    fn fault_of(&self, server: &Server) -> Option<&'static str> {
        let has_helper = server.headers_helper.is_some();
        let has_credentials = !server.headers.is_empty()
            || !server.header_env.is_empty()
            || server.bearer_token_env.is_some();
        let environment = server.environment.as_deref().unwrap_or(LOCAL);
        let faults = [
            (server.url.is_some() == server.command.is_some(), "needs either `url` or `command`"),
            (server.command.as_ref().is_some_and(Vec::is_empty), "has an empty `command`"),
            (
                server.url.as_ref().is_some_and(|url| !matches!(url.scheme(), "http" | "https")),
                "needs an http or https `url`",
            ),
            (
                has_helper && server.url.is_none(),
                "has a headers helper, which only an HTTP server can have",
            ),
            (
                has_credentials && server.url.is_none(),
                "has headers or a bearer token, which only an HTTP server can have",
            ),
            (
                has_helper && environment != LOCAL,
                "has a headers helper, which can run only in the local environment",
            ),
            (
                server.oauth.id.is_some() != server.oauth.issuer.is_some()
                    || (server.oauth.secret.is_some() && server.oauth.id.is_none()),
                "needs both `oauth.client_id` and `oauth.issuer`",
            ),
            (
                server.oauth.machine && server.oauth.secret.is_none(),
                "needs `oauth.client_secret` for `oauth.machine`",
            ),
            (!self.knows_environment(environment), "names an unknown environment"),
            (
                server.plugin.as_ref().is_some_and(|plugin| !self.plugins.contains_key(plugin)),
                "names an unknown plugin",
            ),
        ];
        faults.into_iter().find_map(|(found, fault)| found.then_some(fault))
    }
}

fn sensitive_headers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HeaderMap, D::Error> {
    let header = |(name, value): (String, SecretString)| {
        let mut value = HeaderValue::try_from(value.expose_secret()).map_err(de::Error::custom)?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(de::Error::custom)?, value))
    };
    BTreeMap::deserialize(deserializer)?.into_iter().map(header).collect()
}

fn by_header_name<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<(HeaderName, String)>, D::Error> {
    let entry = |(name, variable): (String, String)| {
        Ok((HeaderName::try_from(name).map_err(de::Error::custom)?, variable))
    };
    BTreeMap::deserialize(deserializer)?.into_iter().map(entry).collect()
}
