//! The host's configuration and state, which all its other parts use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, ensure};
use hostcheck_protocol::current::{Account, Environment, Policy, Server, Setup};
use parking_lot::{Mutex, MutexGuard};
use reqwest::header::HeaderValue;
use serde_json::Value;

use crate::Flaw;
use crate::entitlement::Access;

/// Names keep the case in which they were printed.
pub type Headers = Vec<(String, String)>;

pub struct Host {
    pub flaw: Flaw,
    pub setup: Setup,
    pub http: reqwest::Client,
    pub refreshing: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub account: Option<Account>,
    pub identity_version: u64,
    pub logins_in_memory: BTreeMap<String, Value>,
    /// Since it started.
    pub has_logged_in: bool,
    /// Those of its logins.
    pub states: BTreeSet<String>,
    pub verifiers: BTreeMap<String, String>,
    /// What a generator of random bytes last gave.
    pub generator: Vec<u8>,
    pub statuses: BTreeMap<String, Value>,
    pub audit: Vec<Value>,
    pub last_output: String,
    /// For each server, the `resource_metadata` of its last challenge.
    pub metadata_addresses: BTreeMap<String, String>,
    /// For each server, the `scope` of its last challenge.
    pub scopes_demanded: BTreeMap<String, String>,
    /// The name of each server's issuer.
    pub issuers: BTreeMap<String, String>,
    pub last_error: String,
    /// What the adapter passes on at the shutdown.
    pub log: String,
    pub cached_access: Option<Value>,
    pub lookup_in_flight: Arc<tokio::sync::OnceCell<Option<Access>>>,
    /// The last `Authorization` that went to each origin.
    pub authorizations: BTreeMap<String, HeaderValue>,
    pub eligible: BTreeMap<String, bool>,
    pub started_servers: BTreeSet<String>,
    pub merged_variables: BTreeMap<String, String>,
    pub merged_headers: Headers,
    pub shared_headers: BTreeMap<String, Arc<tokio::sync::OnceCell<Headers>>>,
}

impl Host {
    #[allow(deprecated, reason = "ring builds with a C compiler alone")]
    pub fn new(flaw: Flaw, setup: Setup) -> Result<Self> {
        for server in &setup.servers {
            let Some(command) = &server.helper_command else { continue };
            let is_local = server.declared_environment != Some(Environment::Remote);
            ensure!(server.url.is_some() || flaw == Flaw::AcceptsStdioHelper, "it is not HTTP");
            ensure!(!command.trim().is_empty() || flaw == Flaw::AcceptsBlankCommand, "it is blank");
            ensure!(is_local || flaw == Flaw::AcceptsRemoteHelper, "it is not local");
        }
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        if let (Flaw::IgnoresNoProxy, Ok(proxy)) = (flaw, std::env::var("HTTP_PROXY")) {
            http = http.proxy(reqwest::Proxy::all(proxy)?);
        }
        let http =
            http.tls_danger_accept_invalid_certs(flaw == Flaw::AcceptsAnyCertificate).build()?;
        let state = State { account: setup.account.clone(), ..State::default() };
        let host =
            Self { flaw, setup, http, refreshing: Default::default(), state: Mutex::new(state) };
        host.log_start()?;
        Ok(host)
    }

    /// The headers that the configuration gives `server`, with variables expanded.
    pub fn configured_headers(&self, server: &Server) -> Headers {
        let mut headers = BTreeMap::new();
        let merges = self.flaw == Flaw::MergesConfiguredHeaders;
        for source in self.setup.servers.iter().filter(|other| merges || other.name == server.name)
        {
            headers.extend(source.headers.clone());
            for (name, variable) in &source.header_variables {
                headers.insert(name.clone(), std::env::var(variable).unwrap_or_default());
            }
        }
        headers.into_iter().collect()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Whether a rule of the rotating policy is in force, given the flaws that fix it either way.
    pub fn rotates(&self, always: Flaw, never: Flaw) -> bool {
        self.flaw == always || (self.flaw != never && self.setup.policy != Some(Policy::Strict))
    }
}
