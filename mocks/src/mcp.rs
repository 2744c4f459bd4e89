//! The MCP messages of a server with one tool, for either transport.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Event, Journal};

/// The revision that has `server/discover` and no sessions.
pub const STATELESS_REVISION: &str = "2026-07-28";
/// The revisions that the mocks speak, oldest first.
pub const REVISIONS: [&str; 3] = ["2025-06-18", "2025-11-25", STATELESS_REVISION];
/// The name of every mock server's tool.
pub const TOOL_NAME: &str = "probe";

/// How the tool describes itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ToolBehaviour {
    /// Such as `{ readOnlyHint = true }`. An empty table is left out, as is an empty `meta`.
    pub annotations: Map<String, Value>,
    /// The tool's `_meta`, where it asks for an entitlement.
    pub meta: Map<String, Value>,
}

#[derive(Clone)]
pub(crate) struct Mcp {
    pub journal: Journal,
    pub tool: ToolBehaviour,
    pub revision: String,
}

impl Mcp {
    pub fn is_stateless(&self) -> bool {
        self.revision == STATELESS_REVISION
    }

    /// The answer to `message`, unless it is a notification or a response.
    pub fn answer(&self, server: &str, message: &Value) -> Option<Value> {
        let (id, method) = (message.get("id")?, message["method"].as_str()?);
        let identity = json!({ "name": "hostcheck-mock", "version": env!("CARGO_PKG_VERSION") });
        let error = |error: Value| Some(json!({ "jsonrpc": "2.0", "id": id, "error": error }));
        let mut result = match (method, self.is_stateless()) {
            ("initialize", false) => json!({
                "protocolVersion": self.revision,
                "capabilities": { "tools": {} },
                "serverInfo": identity,
            }),
            ("server/discover", true) => json!({
                "supportedVersions": [self.revision],
                "capabilities": { "tools": {} },
                "_meta": { "io.modelcontextprotocol/serverInfo": identity },
            }),
            ("ping", false) => json!({}),
            ("tools/list", _) => json!({ "tools": [self.describe_tool()] }),
            ("tools/call", _) => {
                self.journal.record(Event::ToolCalled {
                    server: server.into(),
                    meta: message["params"]["_meta"].clone(),
                    arguments: message["params"]["arguments"].clone(),
                });
                json!({ "content": [{ "type": "text", "text": "probed" }] })
            }
            _ => return error(json!({ "code": -32601, "message": "Method not found" })),
        };
        if self.is_stateless() {
            result["resultType"] = "complete".into();
            if method != "tools/call" {
                result["ttlMs"] = 0.into();
                result["cacheScope"] = "private".into();
            }
        }
        Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
    }

    fn describe_tool(&self) -> Value {
        let mut tool = json!({
            "name": TOOL_NAME,
            "description": "Records the call.",
            "inputSchema": { "type": "object", "properties": { "note": { "type": "string" } } },
        });
        for (key, value) in [("annotations", &self.tool.annotations), ("_meta", &self.tool.meta)] {
            if !value.is_empty() {
                tool[key] = value.clone().into();
            }
        }
        tool
    }
}
