//! Plays the host against a stdio tool server. A call is `done` when the tool has acted.

mod connection;

use std::cell::OnceCell;

use anyhow::{Context, Result};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Call, Capability, Dialect, Hello, Profile, Reply, Request,
};
use serde_json::{Map, Value, json};

use self::connection::Connection;
use crate::hosts::driving::undeclared;
use crate::limits::TOOL_SERVER_START as START_LIMIT;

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
        let text = |key| connection.identity[key].as_str().unwrap_or("unknown");
        let mut notes = vec![format!("A call is `done` when the tool `{tool}` has acted.")];
        if !connection.tool["_meta"].to_string().contains(entitlement) {
            notes.push(format!(
                "The tool does not ask for `{entitlement}`, so no host would mint it."
            ));
        }
        let mut hello = Hello::new(text("name"), text("version"));
        hello.profiles = [Profile::Consumer].into();
        hello.capabilities = [Capability::CallerMeta].into();
        hello.revisions = REVISIONS.map(Into::into).into();
        hello.dialect.entitlement.clone_from(entitlement);
        hello.dialect.context_key.clone_from(context_key);
        hello.notes = notes;
        hello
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
        let result = match connection.call(params, call.meta).await? {
            Ok(result) => result,
            Err(error) => return Ok(Reply::refused(error)),
        };
        let acted = match &self.options.acted_when {
            Some((pointer, value)) => result.pointer(pointer) == Some(value),
            None => result["isError"] != true,
        };
        let text = hostcheck_reports::current::clip(&result.to_string(), 4096);
        Ok(if acted { Reply::done(text) } else { Reply::refused(text) })
    }
}
