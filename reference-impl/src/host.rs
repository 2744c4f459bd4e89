//! A whole host: servers, their connections, and tool calls.

use std::collections::BTreeMap;
use std::io::Write;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ClientConfig, Implementation,
    JsonObject, ProtocolVersion, Tool,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{IntoTransport, StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{Peer, RoleClient};
use secrecy::ExposeSecret;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::audit::AuditLog;
use crate::config::{Config, LOCAL, Server, Settings};
use crate::entitlement::{Accounts, Broker, CallFacts, Dialect, PluginState, StrippedMeta};
use crate::helper::{Boundaries, HeadersHelper, Observability, Placement, Resources};
use crate::masking::Mask;
use crate::oauth::{CALLBACK, Login, Machine};
use crate::{Embedding, Error, HttpClient};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(300);
const MAX_ROUND_TRIPS: usize = 10;

/// An MCP host. Its methods take `&self`, so they may run at the same time.
pub struct Host {
    pub(crate) config: Settings,
    pub(crate) embedding: Embedding,
    pub(crate) audit_log: Option<AuditLog>,
    pub(crate) states: BTreeMap<String, ServerState>,
    accounts: Accounts,
    broker: Option<Broker>,
    /// Cancels the connections that are still being made.
    connecting: Mutex<CancellationToken>,
}

pub(crate) struct ServerState {
    /// Present when the server has a helper.
    pub boundaries: Option<Boundaries>,
    login: Login,
    mask: Mask,
    connection: Mutex<Option<Connection>>,
}

struct Connection {
    service: RunningService<RoleClient, ClientConfig>,
    tools: Arc<[Tool]>,
    http: Option<HttpClient>,
}

impl Connection {
    async fn close(self) {
        self.http.iter().filter_map(HttpClient::helper).for_each(HeadersHelper::close);
        let _ = self.service.cancel().await;
    }
}

impl Host {
    /// Starts nothing and connects to nothing.
    pub fn new(config: Config) -> Result<Self, Error> {
        Self::embedded(config, Embedding::default())
    }

    /// The same, with the application's name, client builder and audit sink.
    pub fn embedded(Config(config): Config, embedding: Embedding) -> Result<Self, Error> {
        let audit_log = config
            .audit_log
            .as_ref()
            .map(|path| AuditLog::new(path).keeping(config.audit_files_kept));
        let accounts = Accounts::new(config.account.clone());
        let broker = config.entitlements.as_ref().map(|entitlements| {
            Broker::embedded(
                &entitlements.backend_url,
                entitlements.dialect.clone(),
                accounts.clone(),
                audit_log.clone(),
                &embedding,
            )
        });
        let state = |name: &str, server: &Server| ServerState {
            boundaries: server.url.as_ref().filter(|_| server.headers_helper.is_some()).map(
                |url| Boundaries {
                    resources: resources(&config, server),
                    observability: Observability::embedded(audit_log.clone(), &embedding),
                    ..Boundaries::new(config.policy.unwrap_or_default(), url)
                },
            ),
            login: server
                .url
                .as_ref()
                .map(|url| {
                    Login::new(config.token_store.as_deref(), url, entry_for_login(&config, name))
                })
                .unwrap_or_default(),
            mask: Mask::default(),
            connection: Mutex::default(),
        };
        let states = config
            .servers
            .iter()
            .map(|(name, server)| (name.clone(), state(name, server.get_ref())))
            .collect();
        Ok(Self {
            broker: broker.transpose()?,
            config,
            embedding,
            audit_log,
            states,
            accounts,
            connecting: Mutex::default(),
        })
    }

    /// The names of the configured servers.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        self.states.keys().map(String::as_str)
    }

    /// Who is signed in, and the way to switch.
    pub fn accounts(&self) -> &Accounts {
        &self.accounts
    }

    /// Makes a new connection to a server, with a new run of its helper.
    pub async fn connect(&self, name: &str) -> Result<(), Error> {
        let cancelled = self.connecting.lock().clone();
        let opening = cancelled
            .run_until_cancelled(tokio::time::timeout(CONNECT_TIMEOUT, self.open(name)))
            .await;
        let connection =
            opening.ok_or_else(|| Error::NotConnected(name.into()))?.or(Err(Error::Timeout))?;
        let (_, state) = self.server(name)?;
        let connection = connection.map_err(|error| error.under(&state.mask))?;
        *state.connection.lock() = Some(connection);
        Ok(())
    }

    /// Closes every connection, also those that are still being made.
    pub async fn disconnect(&self) {
        std::mem::take(&mut *self.connecting.lock()).cancel();
        let open = self.states.values().filter_map(|state| state.connection.lock().take());
        futures::future::join_all(open.map(Connection::close)).await;
    }

    /// The tools of a connected server.
    pub fn tools(&self, server: &str) -> Result<Arc<[Tool]>, Error> {
        self.connected(server, |connection| connection.tools.clone())
    }

    /// Calls a tool. `meta` is the caller's, and is never trusted with an entitlement context.
    pub async fn call(
        &self,
        server: &str,
        tool: &str,
        arguments: Option<JsonObject>,
        meta: JsonObject,
    ) -> Result<CallToolResult, Error> {
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = arguments;
        // A tool may ask to be called again with some state of its own.
        for _ in 0..MAX_ROUND_TRIPS {
            let (response, (_, state)) =
                (self.call_once(server, request.clone(), meta.clone()).await, self.server(server)?);
            match response.map_err(|error| error.under(&state.mask))? {
                CallToolResponse::Complete(result) => return Ok(result),
                CallToolResponse::InputRequired(asked)
                    if asked.input_requests.as_ref().is_none_or(|asked| asked.is_empty()) =>
                {
                    request.request_state = asked.request_state;
                }
                _ => break,
            }
        }
        Err(Error::InputRequired)
    }

    async fn call_once(
        &self,
        server: &str,
        mut request: CallToolRequestParams,
        meta: JsonObject,
    ) -> Result<CallToolResponse, Error> {
        let ((settings, _), tool) = (self.server(server)?, &*request.name);
        let (peer, mut tools): (Peer<RoleClient>, _) = self.connected(server, |connection| {
            (connection.service.peer().clone(), connection.tools.clone())
        })?;
        // Eligibility goes by the tool as it is now. Asking cannot race with a notification.
        if self.broker.is_some() && settings.command.is_some() && settings.plugin.is_some() {
            let listed = tokio::time::timeout(CONNECT_TIMEOUT, peer.list_all_tools()).await;
            tools = listed.or(Err(Error::Timeout))??.into();
        }
        let facts = CallFacts {
            tool: tools
                .iter()
                .find(|known| known.name == tool)
                .ok_or_else(|| Error::UnknownTool(tool.into()))?,
            arguments: request.arguments.as_ref(),
            plugin: self.plugin_of(settings),
            local: self.config.environment_of(settings) == LOCAL,
            stdio: settings.command.is_some(),
        };
        let meta = match &self.broker {
            Some(broker) => broker.prepare(meta, &facts).await,
            None => StrippedMeta::new(meta, &Dialect::default()).into_meta(),
        };
        request.meta = Some(meta.into());
        Ok(tokio::time::timeout(CALL_TIMEOUT, peer.call_tool_once(request))
            .await
            .or(Err(Error::Timeout))??)
    }

    /// Reruns a connected server's helper, and keeps its MCP session.
    pub async fn refresh(&self, server: &str) -> Result<(), Error> {
        let http = self.connected(server, |connection| connection.http.clone())?;
        let helper = http
            .as_ref()
            .and_then(HttpClient::helper)
            .ok_or(Error::NotConfigured("`headers_helper`"))?;
        Ok(helper.refresh().await?)
    }

    /// Logs in with OAuth, for the connections made from now on. `browser` is given the address
    /// to open, and returns the address to which the user was sent back.
    pub async fn log_in(
        &self,
        name: &str,
        browser: impl AsyncFnOnce(String) -> Result<String, String>,
    ) -> Result<(), Error> {
        let (server, state) = self.server(name)?;
        let url = server.url.as_ref().ok_or(Error::NotConfigured("`url`"))?;
        let http = self.http_client(name, url).await?;
        if let Some(machine) = &http.machine {
            return machine
                .token(None)
                .await
                .map(drop)
                .map_err(|error| Error::from(error).under(&state.mask));
        }
        // The server may want another scope by now. Only a demand for more cannot be asked for again.
        state.login.challenge.lock().take_if(|challenge| !challenge.contains("insufficient_scope"));
        let login = state
            .login
            .perform(url, http, (&self.embedding.name, &server.oauth), CALLBACK, browser)
            .await;
        login.map_err(|error| Error::from(error).under(&state.mask))
    }

    /// Closes the connection to a server, and forgets its OAuth tokens.
    pub async fn log_out(&self, name: &str) -> Result<(), Error> {
        let (_, state) = self.server(name)?;
        let connection = state.connection.lock().take();
        futures::future::join_all(connection.map(Connection::close)).await;
        Ok(state.login.forget().await?)
    }

    async fn open(&self, name: &str) -> Result<Connection, Error> {
        let (server, state) = self.server(name)?;
        let Some(url) = &server.url else {
            self.check_enabled(name)?;
            return handshake(
                &self.embedding,
                start(self.stdio_command(server), server, &state.mask).map_err(Error::Start)?,
                None,
            )
            .await;
        };
        let http = self.http_client(name, url).await?;
        let mut settings = StreamableHttpClientTransportConfig::with_uri(url.as_str());
        if let Some(variable) = &server.bearer_token_env {
            settings.auth_header = Some(
                std::env::var(variable).map_err(|_| Error::MissingVariable(variable.clone()))?,
            );
        }
        // The token of an earlier login must not take the place of a configured `Authorization`.
        let login = match http.has_configured_authorization() {
            true => &Login::default(),
            false => &state.login,
        };
        let client = login.authorize(url, http.clone(), &server.oauth).await?;
        handshake(
            &self.embedding,
            StreamableHttpClientTransport::with_client(client, settings),
            Some(http),
        )
        .await
    }

    /// Waits for the helper here, so that its failure is reported as itself and not as a
    /// transport's or OAuth's.
    async fn http_client(&self, name: &str, url: &Url) -> Result<HttpClient, Error> {
        let (server, _) = self.server(name)?;
        let mut http = self.client_for(name, url, configured_headers(server)?)?;
        if let Some(helper) = http.helper() {
            helper.headers().await?;
        }
        http.machine =
            server.oauth.machine.then(|| Arc::new(Machine::new(url, &server.oauth, &http)));
        Ok(http)
    }

    /// For a transport that is not `rmcp`'s, which takes the bearer token by itself.
    pub(crate) fn client_with_bearer(&self, name: &str, url: &Url) -> Result<HttpClient, Error> {
        let (server, _) = self.server(name)?;
        let mut headers = configured_headers(server)?;
        if let Some(variable) = &server.bearer_token_env {
            headers.insert(AUTHORIZATION, header_from(variable, "Bearer ")?);
        }
        self.client_for(name, url, headers)
    }

    fn client_for(&self, name: &str, url: &Url, headers: HeaderMap) -> Result<HttpClient, Error> {
        let (server, state) = self.server(name)?;
        let enabled = self.check_enabled(name);
        let placement = Placement {
            local: self.config.environment_of(server) == LOCAL,
            allowed: enabled.is_ok(),
        };
        let helper = server.headers_helper.clone().zip(state.boundaries.clone());
        let helper = helper
            .map(|(command, boundaries)| HeadersHelper::admit(command, boundaries, placement));
        enabled?;
        let mut http = HttpClient::embedded(url, &self.embedding)?.with_headers(headers);
        state.mask.remember_url(url);
        (http.challenge, http.mask) = (state.login.challenge.clone(), state.mask.clone());
        let Some(helper) = helper.transpose()? else { return Ok(http) };
        Ok(http.with_helper(helper))
    }

    fn stdio_command(&self, server: &Server) -> Command {
        let environment = self.config.environments.get(self.config.environment_of(server));
        let launcher = environment.into_iter().flat_map(|known| &known.get_ref().launcher);
        let mut words =
            launcher.chain(server.command.iter().flatten()).map(ExposeSecret::expose_secret);
        let mut command = Command::new(words.next().unwrap_or_default());
        resources(&self.config, server).confine(command.args(words));
        command
    }

    pub(crate) fn check_enabled(&self, name: &str) -> Result<(), Error> {
        if self.config.disabled_servers.contains(name) {
            return Err(Error::DisabledByPolicy);
        }
        match self.plugin_of(self.server(name)?.0) {
            Some(PluginState::Available) => Err(Error::InactivePlugin),
            _ => Ok(()),
        }
    }

    fn plugin_of(&self, server: &Server) -> Option<PluginState> {
        self.config.plugins.get(server.plugin.as_ref()?).copied()
    }

    pub(crate) fn server(&self, name: &str) -> Result<(&Server, &ServerState), Error> {
        let server = self.config.servers.get(name).map(toml::Spanned::get_ref);
        server.zip(self.states.get(name)).ok_or_else(|| Error::UnknownServer(name.into()))
    }

    fn connected<T>(&self, name: &str, read: impl FnOnce(&Connection) -> T) -> Result<T, Error> {
        let connection = self.server(name)?.1.connection.lock();
        connection.as_ref().map(read).ok_or_else(|| Error::NotConnected(name.into()))
    }
}

/// A server that fails often prints its settings, so its own variables are masked in its stderr.
fn start(mut command: Command, server: &Server, mask: &Mask) -> std::io::Result<TokioChildProcess> {
    for (name, value) in &server.env {
        mask.remember(value.expose_secret());
        command.env(name, value.expose_secret());
    }
    let stderr = if server.env.is_empty() { Stdio::inherit() } else { Stdio::piped() };
    let (process, stderr) = TokioChildProcess::builder(command).stderr(stderr).spawn()?;
    if let Some(stderr) = stderr {
        let (mut lines, mask) = (BufReader::new(stderr).split(b'\n'), mask.clone());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_segment().await {
                let _ =
                    writeln!(std::io::stderr(), "{}", mask.apply(&String::from_utf8_lossy(&line)));
            }
        });
    }
    Ok(process)
}

/// Entries that have one URL may be for different accounts, so each then has a login of its own.
pub(crate) fn entry_for_login<'a>(config: &Settings, name: &'a str) -> Option<&'a str> {
    let url = &config.servers.get(name)?.get_ref().url;
    let with_url = config.servers.values().filter(|server| server.get_ref().url == *url);
    (with_url.count() > 1).then_some(name)
}

fn configured_headers(server: &Server) -> Result<HeaderMap, Error> {
    let mut headers = server.headers.clone();
    for (name, variable) in &server.header_env {
        headers.insert(name, header_from(variable, "")?);
    }
    Ok(headers)
}

fn header_from(variable: &str, prefix: &str) -> Result<HeaderValue, Error> {
    let text = std::env::var(variable).map_err(|_| Error::MissingVariable(variable.into()))?;
    let mut value = HeaderValue::try_from(format!("{prefix}{text}"))
        .map_err(|_| Error::InvalidVariable(variable.into()))?;
    value.set_sensitive(true);
    Ok(value)
}

fn resources(config: &Settings, server: &Server) -> Resources {
    let mut resources = Resources::default();
    resources.environment.extend(server.inherit_env.iter().cloned());
    resources.working_directory = config.working_directory.clone();
    resources
}

async fn handshake<E, A>(
    embedding: &Embedding,
    transport: impl IntoTransport<RoleClient, E, A>,
    http: Option<HttpClient>,
) -> Result<Connection, Error>
where
    E: std::error::Error + Send + Sync + 'static,
{
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: Some(ProtocolVersion::V_2025_11_25),
    };
    let mut client = ClientConfig::default();
    client.client_info = Implementation::new(&embedding.name, &embedding.version);
    let service = client.serve_with_lifecycle(transport, lifecycle).await.map_err(Box::new)?;
    let has_tools = service.peer_info().is_none_or(|server| server.capabilities.tools.is_some());
    let tools = if has_tools { service.list_all_tools().await? } else { Vec::new() };
    Ok(Connection { service, tools: tools.into(), http })
}
