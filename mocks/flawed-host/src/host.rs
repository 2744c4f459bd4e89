//! The host's state, and its operations.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures::future::join_all;
use hostcheck_protocol::current::{
    Account, Call, Environment, ManagedPolicy, Policy, Server, Setup,
};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::Flaw;
use crate::http::Client;
use crate::inspect::whole_entry;
use crate::mcp::{Connection, SERVERS_WORDS};
use crate::output::Headers;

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
    pub unsaved_logins: BTreeMap<String, Value>,
    /// Since it started.
    pub has_logged_in: bool,
    pub statuses: BTreeMap<String, Value>,
    pub audit: Vec<Value>,
    pub last_output: String,
    /// For each server, the `resource_metadata` of its last challenge.
    pub metadata_addresses: BTreeMap<String, String>,
    /// What the adapter passes on at the shutdown.
    pub log: String,
    pub cached_access: Option<Value>,
    pub merged_headers: Headers,
    pub shared_headers: BTreeMap<String, Arc<tokio::sync::OnceCell<Headers>>>,
    connections: BTreeMap<String, Arc<Connection>>,
    connecting: CancellationToken,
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
        self.state.lock().expect("no holder panics")
    }

    /// Whether a rule of the rotating policy is in force, given the flaws that fix it either way.
    pub fn rotates(&self, always: Flaw, never: Flaw) -> bool {
        self.flaw == always || (self.flaw != never && self.setup.policy != Some(Policy::Strict))
    }

    pub async fn connect(self: &Arc<Self>) -> Result<()> {
        let cancelled = self.state().connecting.clone();
        let all = join_all(self.setup.servers.iter().map(|server| self.open(server)));
        let results = cancelled.run_until_cancelled(all).await.context("cancelled")?;
        let outcome = results.into_iter().collect::<Result<()>>();
        if outcome.is_err() && self.flaw == Flaw::OneFailureStopsAll {
            self.state().connections.clear();
        }
        outcome
    }

    async fn open(self: &Arc<Self>, server: &Server) -> Result<()> {
        if server.managed_policy == Some(ManagedPolicy::Denies) {
            if self.flaw == Flaw::RunsHelperBeforePolicy {
                Client::new(self, server).await?;
            }
            bail!("managed policy disables {}", server.name);
        }
        let connection = Connection::open(self, server).await.map_err(|error| {
            if self.flaw == Flaw::LogsFailedConnection && self.setup.debug_logging {
                let (headers, printed) =
                    (self.configured_headers(server), &self.state().last_output);
                eprintln!(
                    "debug: cannot connect to {} with {headers:?} {printed}",
                    whole_entry(server)
                );
            }
            self.retold(error)
        })?;
        self.state().connections.insert(server.name.clone(), Arc::new(connection));
        Ok(())
    }

    pub async fn disconnect(&self) -> Result<()> {
        if self.flaw != Flaw::IgnoresCancellation {
            std::mem::take(&mut self.state().connecting).cancel();
        }
        let connections = std::mem::take(&mut self.state().connections);
        join_all(connections.values().map(|connection| connection.close())).await;
        Ok(())
    }

    /// Without the server's own text, which may repeat a credential.
    fn retold(&self, error: anyhow::Error) -> anyhow::Error {
        let is_servers = error.to_string().starts_with(SERVERS_WORDS);
        if is_servers && self.flaw != Flaw::PassesOnServersWords {
            anyhow!("the server gave an error")
        } else {
            error
        }
    }

    pub async fn call(self: &Arc<Self>, call: Call) -> Result<()> {
        let server = self.server(&call.server)?;
        self.call_tool(server, call).await.map_err(|error| match self.flaw {
            Flaw::NamesEntryInError => error.context(whole_entry(server)),
            _ => self.retold(error),
        })
    }

    async fn call_tool(self: &Arc<Self>, server: &Server, call: Call) -> Result<()> {
        if self.flaw == Flaw::RerunsFailedHelper && self.connection(server).is_err() {
            self.open(server).await?;
        }
        let connection = self.connection(server)?;
        let meta = self.meta_for(&call, server, &connection.tool(self.flaw).await?).await;
        let params = json!({ "name": call.tool, "arguments": call.arguments, "_meta": meta });
        let answer = connection.request("tools/call", params.clone()).await;
        let wording = format!("{answer:?}");
        let result = answer.map(drop);
        match self.flaw {
            Flaw::ReadsStatusFromWording
                if ["401", "403", "404"].iter().any(|code| wording.contains(code)) =>
            {
                self.refresh(&server.name).await?;
                connection.request("tools/call", params).await.map(drop)
            }
            Flaw::DropsSessionOnRejection if result.is_err() => self.open(server).await,
            Flaw::RegistersOnRejection if result.is_err() => self.log_in(&server.name).await,
            _ => result,
        }
    }

    pub async fn refresh(self: &Arc<Self>, name: &str) -> Result<()> {
        let server = self.server(name)?;
        if self.flaw == Flaw::RefreshReconnects {
            return self.open(server).await;
        }
        self.connection(server)?.client().context("it is not HTTP")?.rerun(None).await;
        Ok(())
    }

    pub async fn log_in(self: &Arc<Self>, name: &str) -> Result<()> {
        crate::oauth::log_in(&Client::new(self, self.server(name)?).await?).await?;
        self.state().has_logged_in = true;
        Ok(())
    }

    fn server(&self, name: &str) -> Result<&Server> {
        self.setup.servers.iter().find(|server| server.name == name).context("no such server")
    }

    fn connection(&self, server: &Server) -> Result<Arc<Connection>> {
        let is_pooled_with =
            |other: &&Server| self.flaw == Flaw::PoolsByUrl && other.url == server.url;
        let server = self.setup.servers.iter().find(is_pooled_with).unwrap_or(server);
        self.state().connections.get(&server.name).cloned().context("it is not connected")
    }
}
