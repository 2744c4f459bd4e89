//! A host with its connections, and what a user can have it do.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use futures::future::join_all;
use hostcheck_protocol::current::{Call, ManagedPolicy, Server};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::Flaw;
use crate::host::Host;
use crate::http::Client;
use crate::inspect::whole_entry;
use crate::mcp::{Connection, SERVERS_WORDS};

pub struct Running {
    pub host: Arc<Host>,
    connections: RefCell<BTreeMap<String, Arc<Connection>>>,
    connecting: RefCell<CancellationToken>,
}

impl Running {
    pub fn new(host: Host) -> Self {
        Self {
            host: Arc::new(host),
            connections: RefCell::default(),
            connecting: RefCell::default(),
        }
    }

    pub async fn connect(&self) -> Result<()> {
        if self.host.flaw == Flaw::TidiesStoreAtNextStart {
            self.host.drop_logins_without_entry()?;
        }
        let cancelled = self.connecting.borrow().clone();
        let all = join_all(self.host.setup.servers.iter().map(|server| self.open(server)));
        let results = cancelled.run_until_cancelled(all).await.context("cancelled")?;
        let outcome = results.into_iter().collect::<Result<()>>();
        if outcome.is_err() && self.host.flaw == Flaw::OneFailureStopsAll {
            self.connections.borrow_mut().clear();
        }
        outcome
    }

    async fn open(&self, server: &Server) -> Result<()> {
        if server.managed_policy == Some(ManagedPolicy::Denies) {
            if self.host.flaw == Flaw::RunsHelperBeforePolicy {
                Client::new(&self.host, server).await?;
            }
            bail!("managed policy disables {}", server.name);
        }
        let connection = Connection::open(&self.host, server).await.map_err(|error| {
            if self.host.flaw == Flaw::LogsFailedConnection && self.host.setup.debug_logging {
                let (headers, printed) =
                    (self.host.configured_headers(server), &self.host.state().last_output);
                eprintln!(
                    "debug: cannot connect to {} with {headers:?} {printed}",
                    whole_entry(server)
                );
            }
            self.retold(error)
        })?;
        self.connections.borrow_mut().insert(server.name.clone(), Arc::new(connection));
        Ok(())
    }

    pub async fn disconnect(&self) -> Result<()> {
        if self.host.flaw != Flaw::IgnoresCancellation {
            self.connecting.take().cancel();
        }
        let connections = self.connections.take();
        join_all(connections.values().map(|connection| connection.close())).await;
        Ok(())
    }

    /// Without the server's own text, which may repeat a credential.
    fn retold(&self, error: anyhow::Error) -> anyhow::Error {
        self.host.state().last_error = error.to_string();
        let is_servers = error.to_string().starts_with(SERVERS_WORDS);
        if is_servers && self.host.flaw != Flaw::PassesOnServersWords {
            anyhow!("the server gave an error")
        } else {
            error
        }
    }

    pub async fn call(&self, call: Call) -> Result<()> {
        let server = self.server(&call.server)?;
        self.call_tool(server, call).await.map_err(|error| match self.host.flaw {
            Flaw::NamesEntryInError => error.context(whole_entry(server)),
            _ => self.retold(error),
        })
    }

    async fn call_tool(&self, server: &Server, call: Call) -> Result<()> {
        let opens_anew = match self.host.flaw {
            Flaw::RerunsFailedHelper => self.connection(server).is_err(),
            Flaw::TrustsNoCache => server.plugin.is_some(),
            _ => false,
        };
        if opens_anew {
            self.open(server).await?;
        }
        let connection = self.connection(server)?;
        let tool = connection.tool(&call.tool, self.host.flaw).await?;
        let meta = self.host.meta_for(&call, server, &tool).await;
        let params = json!({ "name": call.tool, "arguments": call.arguments, "_meta": meta });
        let answer = connection.request("tools/call", params.clone()).await;
        let wording = format!("{answer:?}");
        let has_no_result = answer.as_ref().is_ok_and(Value::is_null);
        let result = answer.map(drop);
        match self.host.flaw {
            Flaw::ResendsAfterEmptyStream if has_no_result => {
                connection.request("tools/call", params).await.map(drop)
            }
            Flaw::ReadsStatusFromWording
                if ["401", "403", "404"].iter().any(|code| wording.contains(code)) =>
            {
                self.refresh(&server.name).await?;
                connection.request("tools/call", params).await.map(drop)
            }
            // A stdio server that gave no answer is started again, for the next call.
            _ if result.is_err() && server.argv.is_some() => self.open(server).await.and(result),
            Flaw::DropsSessionOnRejection if result.is_err() => self.open(server).await,
            Flaw::RegistersOnRejection if result.is_err() => self.log_in(&server.name).await,
            _ => result,
        }
    }

    pub async fn refresh(&self, name: &str) -> Result<()> {
        let server = self.server(name)?;
        if self.host.flaw == Flaw::RefreshReconnects {
            return self.open(server).await;
        }
        self.connection(server)?.client().context("it is not HTTP")?.rerun(None).await;
        Ok(())
    }

    pub async fn log_in(&self, name: &str) -> Result<()> {
        crate::oauth::log_in(&Client::new(&self.host, self.server(name)?).await?).await?;
        self.host.state().has_logged_in = true;
        Ok(())
    }

    pub async fn log_out(&self, name: &str, is_removal: bool) -> Result<()> {
        let connection = self.connections.borrow_mut().remove(name);
        join_all(connection.iter().map(|connection| connection.close())).await;
        let (host, server) = (&self.host, self.server(name)?);
        match host.flaw {
            Flaw::RemovesOnlyTheEntry | Flaw::TidiesStoreAtNextStart if is_removal => Ok(()),
            Flaw::LogsOutThroughConnection if connection.is_none() => Ok(()),
            Flaw::LogsOutOnlyInMemory => host.keep_login_in_memory(server, None),
            Flaw::LogsOutOfEverything => {
                host.setup.servers.iter().try_for_each(|any| host.keep_login(any, None, false))
            }
            flaw => match self.revoke(server).await {
                Err(_) if flaw == Flaw::KeepsUnrevokedLogin => Ok(()),
                _ => host.keep_login(server, None, false),
            },
        }
    }

    async fn revoke(&self, server: &Server) -> Result<()> {
        crate::oauth::revoke(&Client::new(&self.host, server).await?).await
    }

    fn server(&self, name: &str) -> Result<&Server> {
        self.host.setup.servers.iter().find(|server| server.name == name).context("no such server")
    }

    fn connection(&self, server: &Server) -> Result<Arc<Connection>> {
        let path_of = |any: &Server| Some(any.url.as_ref()?.split('?').next()?.to_owned());
        let is_pooled_with = |other: &&Server| match self.host.flaw {
            Flaw::PoolsByUrl => other.url == server.url,
            Flaw::PoolsByPath => path_of(other) == path_of(server),
            _ => false,
        };
        let server = self.host.setup.servers.iter().find(is_pooled_with).unwrap_or(server);
        self.connections.borrow_mut().get(&server.name).cloned().context("it is not connected")
    }
}
