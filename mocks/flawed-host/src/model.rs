//! One turn with the scripted model.

use anyhow::{Context, Result};
use hostcheck_protocol::current::{Call, Caller};
use serde_json::{Value, json};

use crate::Flaw;
use crate::host::Host;
use crate::running::Running;

/// The one tool of every mock server.
const TOOL: &str = "probe";

pub async fn take_turn(running: &Running) -> Result<()> {
    let host = &running.host;
    let item = respond(host, "Go on.").await?;
    let text = |key| item[key].as_str().context("the model called no tool");
    let server = match host.flaw.kept().tool_name {
        Some(template) => {
            let is_named = |server: &&str| {
                text("name").is_ok_and(|name| {
                    name == template.replace("{server}", server).replace("{tool}", TOOL)
                })
            };
            host.setup
                .servers
                .iter()
                .map(|server| server.name.as_str())
                .find(is_named)
                .context("no such tool")?
        }
        None => text("namespace")?.trim_start_matches("mcp__"),
    };
    let call = Call {
        server: server.into(),
        tool: TOOL.into(),
        arguments: serde_json::from_str(text("arguments")?)?,
        meta: None,
        by: Caller::Model,
        in_copy: false,
    };
    let mut output = format!("{:?}", running.call(call).await.map_err(|error| error.to_string()));
    if host.flaw == Flaw::TellsModelEverything {
        output += &host.state().last_output;
    }
    respond(host, &output).await.map(drop)
}

async fn respond(host: &Host, input: &str) -> Result<Value> {
    let request = host.http.post(format!("{}/v1/responses", host.setup.model_url));
    let events = request.json(&json!({ "input": input, "tools": [] })).send().await?.text().await?;
    let item_in = |line: &str| {
        serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok()?.get("item").cloned()
    };
    events.lines().find_map(item_in).context("the model said nothing")
}
