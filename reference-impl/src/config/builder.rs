//! A configuration that is made in code. Each method sets the file's key of the same name.

use std::path::{Path, PathBuf};

use http::{HeaderName, HeaderValue};
use toml::Spanned;
use url::Url;

use super::{Config, ConfigError, Entitlements, Server, Settings, Source};
use crate::entitlement::{Dialect, Identity, PluginState};
use crate::helper::{HelperCommand, Policy};

/// From [`Config::builder`].
#[derive(Debug)]
pub struct ConfigBuilder(pub(super) Settings);

/// One server of a [`ConfigBuilder`].
#[derive(Debug)]
pub struct ServerConfig(Server);

impl ConfigBuilder {
    /// What a helper may do about `Authorization`, redirects and reruns.
    pub fn policy(mut self, policy: Policy) -> Self {
        self.0.policy = Some(policy);
        self
    }

    /// Where helpers and stdio servers start.
    pub fn working_directory(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.working_directory = Some(folder.into());
        self
    }

    /// The file that takes the audit records.
    pub fn audit_log(mut self, file: impl Into<PathBuf>) -> Self {
        self.0.audit_log = Some(file.into());
        self
    }

    /// The folder in which OAuth logins are kept. Without one, they end with the host.
    pub fn token_store(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.token_store = Some(folder.into());
        self
    }

    /// An administrator's file of disabled servers.
    pub fn managed_policy(mut self, file: impl Into<PathBuf>) -> Self {
        self.0.managed_policy = Some(file.into());
        self
    }

    /// Adds a server, in place of any of that name.
    pub fn server(mut self, name: impl Into<String>, server: ServerConfig) -> Self {
        self.0.servers.insert(name.into(), Spanned::new(0..0, server.0));
        self
    }

    /// Adds a plugin, to which servers may belong.
    pub fn plugin(mut self, name: impl Into<String>, state: PluginState) -> Self {
        self.0.plugins.insert(name.into(), state);
        self
    }

    /// Who is signed in at first.
    pub fn account(mut self, identity: Identity) -> Self {
        self.0.account = identity;
        self
    }

    /// Where entitlements are looked up, and under which names.
    pub fn entitlements(mut self, backend_url: Url, dialect: Dialect) -> Self {
        self.0.entitlements = Some(Entitlements { backend_url, dialect });
        self
    }

    /// Checks it as [`Config::load`] does, and reads the managed policy.
    pub fn build(self) -> Result<Config, ConfigError> {
        self.0.check(&Source::absent(), Path::new(""))
    }
}

impl ServerConfig {
    /// A server that speaks streamable HTTP.
    pub fn http(url: Url) -> Self {
        Self(Server { url: Some(url), ..Server::default() })
    }

    /// A server that this program and its arguments start.
    pub fn stdio(command: &[impl AsRef<str>]) -> Self {
        let command = command.iter().map(|word| word.as_ref().into()).collect();
        Self(Server { command: Some(command), ..Server::default() })
    }

    /// The command that supplies its headers.
    pub fn headers_helper(mut self, helper: HelperCommand) -> Self {
        self.0.headers_helper = Some(helper);
        self
    }

    /// Adds a static header.
    pub fn header(mut self, name: HeaderName, mut value: HeaderValue) -> Self {
        value.set_sensitive(true);
        self.0.headers.insert(name, value);
        self
    }

    /// Adds a header whose value is in this variable.
    pub fn header_env(mut self, name: HeaderName, variable: impl Into<String>) -> Self {
        self.0.header_env.push((name, variable.into()));
        self
    }

    /// The variable with its bearer token.
    pub fn bearer_token_env(mut self, variable: impl Into<String>) -> Self {
        self.0.bearer_token_env = Some(variable.into());
        self
    }

    /// Adds a variable that its helper or its process inherits.
    pub fn inherit_env(mut self, variable: impl Into<String>) -> Self {
        self.0.inherit_env.push(variable.into());
        self
    }

    /// The plugin that it belongs to.
    pub fn plugin(mut self, name: impl Into<String>) -> Self {
        self.0.plugin = Some(name.into());
        self
    }
}
