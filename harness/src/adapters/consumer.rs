//! Plays the host against a stdio tool server. A call is `done` when the tool has acted.

use std::cell::OnceCell;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use hostcheck_mocks::{REVISIONS, STATELESS_REVISION};
use hostcheck_protocol::{
    Adapter, Call, Capability, Dialect, Hello, HostIdentity, Profile, Reply, Request, VERSION,
};
use hostcheck_scenarios::nearest;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::peer::Peer;
use super::undeclared;

/// Inside the handshake's limit, so that the server gets the blame and not the adapter.
const START_LIMIT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct ToolOptions {
    /// The tool that needs the entitlement
    #[arg(long, value_name = "NAME")]
    tool: String,
    /// The tool's arguments, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<_, _>>(text))]
    arguments: Option<Map<String, Value>>,
    /// The tool has acted when its result has this value here, such as /structuredContent/ok=true
    /// [default: when its result is no error]
    #[arg(long, value_name = "POINTER=VALUE", value_parser = pointer_and_value)]
    acted_when: Option<(String, Value)>,
    /// The entitlement's name
    #[arg(long, value_name = "NAME", default_value_t = Dialect::default().entitlement)]
    entitlement: String,
    /// The key in a call's _meta that holds the context
    #[arg(long, value_name = "KEY", default_value_t = Dialect::default().context_key)]
    context_key: String,
    /// The command that starts the server
    #[arg(last = true, required = true, value_name = "SERVER")]
    pub server: Vec<String>,
}

fn pointer_and_value(text: &str) -> Result<(String, Value), &'static str> {
    let parts = text.split_once('=').filter(|(pointer, _)| pointer.starts_with('/'));
    let (pointer, value) = parts.ok_or("write it as /a/json/pointer=value")?;
    Ok((pointer.into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

impl ToolOptions {
    /// The options as they would be typed, without the server.
    pub fn words(&self) -> Vec<String> {
        let usual = Dialect::default();
        let unless = |value: &String, usual| Some(value.clone()).filter(|value| *value != usual);
        let options = [
            ("tool", Some(self.tool.clone())),
            ("arguments", self.arguments.as_ref().map(|object| json!(object).to_string())),
            ("acted-when", self.acted_when.as_ref().map(|(at, value)| format!("{at}={value}"))),
            ("entitlement", unless(&self.entitlement, usual.entitlement)),
            ("context-key", unless(&self.context_key, usual.context_key)),
        ];
        let given =
            options.into_iter().filter_map(|(name, value)| Some([format!("--{name}"), value?]));
        given.flatten().collect()
    }
}

pub struct Consumer {
    options: ToolOptions,
    connection: OnceCell<Connection>,
}

struct Connection {
    server: Peer,
    /// What the stateless revision wants in every request.
    protocol_meta: Map<String, Value>,
    identity: Value,
    tool: Value,
}

impl Adapter for Consumer {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello(self.connection().await?).into()),
            Request::Configure { .. } | Request::Shutdown => Ok(Reply::done("")),
            Request::Connect => self.connection().await.map(|_| Reply::done("")),
            Request::Call(call) => self.call(call).await,
            other => undeclared(&other),
        }
    }
}

impl Consumer {
    pub fn new(options: ToolOptions) -> Self {
        Self { options, connection: OnceCell::new() }
    }

    fn hello(&self, connection: &Connection) -> Hello {
        let ToolOptions { tool, entitlement, context_key, .. } = &self.options;
        let text = |key| connection.identity[key].as_str().unwrap_or("unknown").into();
        let mut notes = vec![format!("A call is `done` when the tool `{tool}` has acted.")];
        if !connection.tool["_meta"].to_string().contains(entitlement) {
            notes.push(format!(
                "The tool does not ask for `{entitlement}`, so no host would mint it."
            ));
        }
        Hello {
            protocol: VERSION,
            host: HostIdentity { name: text("name"), version: text("version") },
            profiles: [Profile::Consumer].into(),
            capabilities: [Capability::CallerMeta].into(),
            revisions: REVISIONS.map(Into::into).into(),
            dialect: Dialect {
                entitlement: entitlement.clone(),
                context_key: context_key.clone(),
                ..Dialect::default()
            },
            notes,
        }
    }

    async fn connection(&self) -> Result<&Connection> {
        if let Some(connection) = self.connection.get() {
            return Ok(connection);
        }
        let opened = tokio::time::timeout(START_LIMIT, Connection::open(&self.options)).await;
        let opened =
            opened.with_context(|| format!("the server was silent for {START_LIMIT:?}"))??;
        Ok(self.connection.get_or_init(|| opened))
    }

    async fn call(&self, call: Call) -> Result<Reply> {
        let mut arguments = self.options.arguments.clone().unwrap_or_default();
        arguments.extend(call.arguments.unwrap_or_default());
        let params = json!({ "name": self.options.tool, "arguments": arguments });
        let connection = self.connection().await?;
        let result = match connection.request("tools/call", params, call.meta).await? {
            Ok(result) => result,
            Err(error) => return Ok(Reply::refused(error)),
        };
        let acted = match &self.options.acted_when {
            Some((pointer, value)) => result.pointer(pointer) == Some(value),
            None => result["isError"] != true,
        };
        let text = hostcheck_reports::clip(&result.to_string(), 4096);
        Ok(if acted { Reply::done(text) } else { Reply::refused(text) })
    }
}

impl Connection {
    async fn open(options: &ToolOptions) -> Result<Self> {
        let mut command = Command::new(&options.server[0]);
        let server = Peer::start("the server", command.args(&options.server[1..]))?;
        let client = json!({ "name": "hostcheck", "version": env!("CARGO_PKG_VERSION") });
        let opening =
            json!({ "protocolVersion": REVISIONS[1], "capabilities": {}, "clientInfo": client });
        let mut opened =
            Self { server, protocol_meta: Map::new(), identity: Value::Null, tool: Value::Null };
        match opened.server.request("initialize", opening).await? {
            Ok(result) => {
                opened.identity = result["serverInfo"].clone();
                let ready = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
                opened.server.send(ready).await?;
            }
            Err(_) => {
                opened.protocol_meta = Map::from_iter(
                    [
                        ("protocolVersion", STATELESS_REVISION.into()),
                        ("clientInfo", client),
                        ("clientCapabilities", json!({})),
                    ]
                    .map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value)),
                );
            }
        }
        opened.tool = opened.find_tool(&options.tool).await?;
        Ok(opened)
    }

    async fn find_tool(&self, wanted: &str) -> Result<Value> {
        let (mut names, mut params) = (Vec::new(), json!({}));
        loop {
            let page = self.request("tools/list", params, None).await?;
            let page = page.map_err(|error| anyhow!("the server lists no tools: {error}"))?;
            let tools = page["tools"].as_array().into_iter().flatten();
            if let Some(tool) = tools.clone().find(|tool| tool["name"] == wanted) {
                return Ok(tool.clone());
            }
            names.extend(tools.filter_map(|tool| Some(tool["name"].as_str()?.to_owned())));
            match page["nextCursor"].as_str() {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => {
                    bail!(
                        "the server has no tool `{wanted}` among {names:?}{}",
                        nearest(wanted, &names)
                    )
                }
            }
        }
    }

    async fn request(
        &self,
        method: &str,
        mut params: Value,
        meta: Option<Map<String, Value>>,
    ) -> Result<Result<Value, String>> {
        let mut meta = meta.unwrap_or_default();
        meta.extend(self.protocol_meta.clone());
        if !meta.is_empty() {
            params["_meta"] = meta.into();
        }
        self.server.request(method, params).await
    }
}
