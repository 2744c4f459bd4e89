//! One turn with the scripted model.

use std::sync::Arc;

use anyhow::{Context, Result};
use hostcheck_protocol::current::{Call, Caller};
use serde_json::{Value, json};

use crate::Flaw;
use crate::host::Host;

pub async fn take_turn(host: &Arc<Host>) -> Result<()> {
    let item = respond(host, "Go on.").await?;
    let text = |key| item[key].as_str().context("the model called no tool");
    let call = Call {
        server: text("namespace")?.trim_start_matches("mcp__").into(),
        tool: text("name")?.into(),
        arguments: serde_json::from_str(text("arguments")?)?,
        meta: None,
        by: Caller::Model,
    };
    let mut output = format!("{:?}", host.call(call).await.map_err(|error| error.to_string()));
    if host.flaw == Flaw::TellsModelEverything {
        output += &host.state().last_output;
    }
    respond(host, &output).await.map(drop)
}

async fn respond(host: &Host, input: &str) -> Result<Value> {
    let request = host.http.post(format!("{}/v1/responses", host.setup.model_url));
    let events = request.json(&json!({ "input": input })).send().await?.text().await?;
    let item_in = |line: &str| {
        serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok()?.get("item").cloned()
    };
    events.lines().find_map(item_in).context("the model said nothing")
}
