//! An MCP client for one stdio tool server, in whichever revision that speaks.

use anyhow::{Result, anyhow, bail};
use hostcheck_mocks::current::{REVISIONS, STATELESS_REVISION};
use hostcheck_scenarios::nearest;
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::ToolOptions;
use crate::hosts::driving::peer::Peer;

const MAX_ROUND_TRIPS: usize = 10;
const PROTOCOL_KEYS: &str = "io.modelcontextprotocol";

/// The server's result, or its own error.
type Answer = Result<Value, String>;

pub struct Connection {
    server: Peer,
    /// What the stateless revision wants in every request.
    protocol_meta: Map<String, Value>,
    pub identity: Value,
    pub tool: Value,
}

impl Connection {
    pub async fn open(options: &ToolOptions) -> Result<Self> {
        let mut command = Command::new(&options.server[0]);
        let server = Peer::start("the server", command.args(&options.server[1..]))?;
        let client = json!({ "name": "hostcheck", "version": env!("CARGO_PKG_VERSION") });
        let opening =
            json!({ "protocolVersion": REVISIONS[1], "capabilities": {}, "clientInfo": client });
        let mut opened =
            Self { server, protocol_meta: Map::new(), identity: Value::Null, tool: Value::Null };
        if let Ok(result) = opened.request("initialize", opening, None).await? {
            opened.identity = result["serverInfo"].clone();
            let ready = json!({ "jsonrpc": "2.0", "method": "notifications/initialized" });
            opened.server.send(ready).await?;
        } else {
            let keys = [
                ("protocolVersion", STATELESS_REVISION.into()),
                ("clientInfo", client),
                ("clientCapabilities", json!({})),
            ];
            opened
                .protocol_meta
                .extend(keys.map(|(key, value)| (format!("{PROTOCOL_KEYS}/{key}"), value)));
            let discovered =
                opened.request("server/discover", json!({}), None).await?.unwrap_or_default();
            opened.identity = discovered["_meta"][format!("{PROTOCOL_KEYS}/serverInfo")].clone();
        }
        opened.tool = choose_tool(opened.tools().await?, options)?;
        Ok(opened)
    }

    /// A tool that asks for more input has neither acted nor refused, so it is asked again.
    pub async fn call(
        &self,
        mut params: Value,
        meta: Option<Map<String, Value>>,
    ) -> Result<Answer> {
        for _ in 0..MAX_ROUND_TRIPS {
            let result = match self.request("tools/call", params.clone(), meta.clone()).await? {
                Ok(result) if result["resultType"] == "input_required" => result,
                last => return Ok(last),
            };
            if result["inputRequests"].as_object().is_some_and(|asked| !asked.is_empty()) {
                bail!(
                    "the tool asks for input, although this client declares that it has none to give"
                );
            }
            params["requestState"] = result["requestState"].clone();
        }
        bail!("the tool still answers `input_required` after {MAX_ROUND_TRIPS} round trips")
    }

    async fn tools(&self) -> Result<Vec<Value>> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        loop {
            let page = self.request("tools/list", params, None).await?;
            let page = page.map_err(|error| anyhow!("the server lists no tools: {error}"))?;
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
            match page["nextCursor"].as_str() {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(tools),
            }
        }
    }

    async fn request(
        &self,
        method: &str,
        mut params: Value,
        meta: Option<Map<String, Value>>,
    ) -> Result<Answer> {
        let mut meta = meta.unwrap_or_default();
        meta.extend(self.protocol_meta.clone());
        if !meta.is_empty() {
            params["_meta"] = meta.into();
        }
        tokio::select! {
            biased;
            answer = self.server.request(method, params) => answer,
            failure = self.server.reply_to_requests(|asked| Some(reply_to(asked))) => failure,
        }
    }
}

/// Under whichever key its dialect has for that.
pub fn asks_for(tool: &Value, entitlement: &str) -> bool {
    let values = tool["_meta"].as_object().into_iter().flat_map(Map::values);
    values.filter_map(Value::as_array).flatten().any(|asked| asked == entitlement)
}

fn choose_tool(mut tools: Vec<Value>, options: &ToolOptions) -> Result<Value> {
    let names = |tools: &[Value]| -> Vec<String> {
        tools.iter().filter_map(|tool| Some(tool["name"].as_str()?.into())).collect()
    };
    let (all, entitlement) = (names(&tools), &options.entitlement);
    if let Some(wanted) = &options.tool {
        let found = tools.into_iter().find(|tool| tool["name"] == *wanted);
        return found.ok_or_else(|| {
            anyhow!("the server has no tool `{wanted}` among {all:?}{}", nearest(wanted, &all))
        });
    }
    tools.retain(|tool| asks_for(tool, entitlement));
    match tools.len() {
        0 => bail!("no tool asks for `{entitlement}`. Name one with --tool: {}", all.join(", ")),
        1 => Ok(tools.remove(0)),
        _ => bail!(
            "several tools ask for `{entitlement}`. Name one with --tool: {}",
            names(&tools).join(", ")
        ),
    }
}

/// This client declares no capability, so it owes an answer to `ping` alone.
fn reply_to(request: &Value) -> Value {
    match request["method"].as_str() {
        Some("ping") => json!({ "result": {} }),
        _ => json!({ "error": { "code": -32601, "message": "Method not found" } }),
    }
}
