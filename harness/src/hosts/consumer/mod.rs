//! Plays the host against a stdio tool server. A call is `done` when the tool has acted.

mod connection;

use std::cell::OnceCell;

use anyhow::{Context, Result};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Call, Capability, Dialect, Hello, Profile, Reply, Request,
};
use hostcheck_reports::{clip, map_strings};
use serde_json::{Map, Value, json};

use self::connection::{Connection, asks_for};
use crate::hosts::driving::undeclared;
use crate::limits;
use crate::sandbox::Debugging;

#[derive(clap::Args)]
pub struct ToolOptions {
    /// The tool that needs the entitlement [default: the one tool that asks for it]
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// What else the host puts in each call's _meta, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    meta: Option<Map<String, Value>>,
    /// The grant that the tool needs, such as tac2:current_account [default: tac1:user]
    #[arg(long, value_name = "LEVEL:SOURCE", value_parser = level_and_source)]
    grant: Option<(String, String)>,
    /// The tool's arguments, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = json_object)]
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

/// The grant with which the scenarios are written.
const USUAL_LEVEL: &str = "tac1";
const USUAL_SOURCE: &str = "user";

fn json_object(text: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(text)
}

fn level_and_source(text: &str) -> Result<(String, String), &'static str> {
    let parts =
        text.split_once(':').filter(|(level, source)| !level.is_empty() && !source.is_empty());
    parts.map(|(level, source)| (level.into(), source.into())).ok_or("write it as LEVEL:SOURCE")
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
            ("tool", self.tool.clone()),
            ("meta", self.meta.as_ref().map(|object| json!(object).to_string())),
            ("grant", self.grant.as_ref().map(|(level, source)| format!("{level}:{source}"))),
            ("arguments", self.arguments.as_ref().map(|object| json!(object).to_string())),
            ("acted-when", self.acted_when.as_ref().map(|(at, value)| format!("{at}={value}"))),
            ("entitlement", unless(&self.entitlement, usual.entitlement)),
            ("context-key", unless(&self.context_key, usual.context_key)),
        ];
        let given =
            options.into_iter().filter_map(|(name, value)| Some([format!("--{name}"), value?]));
        given.flatten().collect()
    }

    /// Also in a bad context, or the tool could refuse that for its level alone, and pass unfairly.
    fn with_chosen_grant(&self, object: Option<Map<String, Value>>) -> Map<String, Value> {
        let object = object.unwrap_or_default();
        let Some((level, source)) = &self.grant else { return object };
        map_strings(&object, &mut |text| match text {
            USUAL_LEVEL => level.clone(),
            USUAL_SOURCE => source.clone(),
            other => other.into(),
        })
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
        let ToolOptions { entitlement, context_key, .. } = &self.options;
        let tool = connection.tool["name"].as_str().unwrap_or_default();
        let text = |key| connection.identity[key].as_str().unwrap_or("unknown");
        let mut notes = vec![format!("A call is `done` when the tool `{tool}` has acted.")];
        if !asks_for(&connection.tool, entitlement) {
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
        let limit = Debugging::inherited().stretch(limits::TOOL_SERVER_START);
        let opened = tokio::time::timeout(limit, Connection::open(&self.options)).await;
        let opened = opened.with_context(|| format!("the server was silent for {limit:?}"))??;
        Ok(self.connection.get_or_init(|| opened))
    }

    async fn call(&self, call: Call) -> Result<Reply> {
        let mut arguments = self.options.arguments.clone().unwrap_or_default();
        arguments.extend(self.options.with_chosen_grant(call.arguments));
        let mut meta = self.options.meta.clone().unwrap_or_default();
        meta.extend(self.options.with_chosen_grant(call.meta));
        let connection = self.connection().await?;
        let params = json!({ "name": connection.tool["name"], "arguments": arguments });
        let result = match connection.call(params, Some(meta)).await? {
            Ok(result) => result,
            Err(error) => return Ok(Reply::refused(error)),
        };
        let acted = match &self.options.acted_when {
            Some((pointer, value)) => result.pointer(pointer) == Some(value),
            None => result["isError"] != true,
        };
        let text = clip(&result.to_string(), 4096);
        Ok(if acted { Reply::done(text) } else { Reply::refused(text) })
    }
}
