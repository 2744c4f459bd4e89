//! The MCP messages of a mock server, for either transport.

use std::time::Duration;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::current::{Event, HelperBehaviour, IssuerSecrets, Journal, ServerBehaviour, ToolChange};

/// The revision that has `server/discover` and no sessions.
pub const STATELESS_REVISION: &str = "2026-07-28";
/// The revisions that the mocks speak, oldest first.
pub const REVISIONS: [&str; 3] = ["2025-06-18", "2025-11-25", STATELESS_REVISION];
/// The name of every mock server's tool.
pub const TOOL_NAME: &str = "probe";
const OTHER_TOOL_NAME: &str = "neighbour";
pub(crate) const INTERNAL_ERROR: i32 = -32603;
const SLOW_LIST: Duration = Duration::from_secs(2);

/// How the tool describes itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ToolBehaviour {
    /// Such as `{ readOnlyHint = true }`. An empty table is left out, as is an empty `meta`.
    pub annotations: Map<String, Value>,
    /// The tool's `_meta`, where it asks for an entitlement.
    pub meta: Map<String, Value>,
}

impl ToolBehaviour {
    fn describe(&self, name: &str) -> Value {
        let mut tool = json!({
            "name": name,
            "description": "Records the call.",
            "inputSchema": { "type": "object", "properties": { "note": { "type": "string" } } },
        });
        for (key, value) in [("annotations", &self.annotations), ("_meta", &self.meta)] {
            if !value.is_empty() {
                tool[key] = value.clone().into();
            }
        }
        tool
    }
}

/// All that the mocks play for one of a host's servers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MockServer {
    pub name: String,
    /// What it calls itself, where several servers have one `name`.
    pub title: Option<String>,
    pub behaviour: ServerBehaviour,
    pub tool: ToolBehaviour,
    pub helper: Option<HelperBehaviour>,
    /// Over stdio, it exits when its tool is called, with no answer.
    pub exits_at_call: bool,
    /// Of its OAuth issuer, and of a second one.
    pub issuer_secrets: [IssuerSecrets; 2],
}

impl MockServer {
    /// A correct server with no helper.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

/// With no revision in its behaviour, it speaks the one that the host does.
pub(crate) struct Mcp {
    journal: Journal,
    pub server: MockServer,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    calls: usize,
    owes_notice: bool,
    log_level: Option<Value>,
}

/// The revision that a stateless request names.
pub(crate) fn revision_in_meta(message: &Value) -> &Value {
    &message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"]
}

pub(crate) fn error_for(message: &Value, error: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": message["id"], "error": error })
}

pub(crate) fn tool_error(text: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": text }], "isError": true })
}

impl Mcp {
    pub fn new(journal: &Journal, server: MockServer) -> Self {
        Self { journal: journal.clone(), server, state: Mutex::default() }
    }

    /// Whether it speaks the stateless revision alone.
    pub fn is_stateless(&self) -> bool {
        self.server.behaviour.revision.as_deref() == Some(STATELESS_REVISION)
    }

    /// The answer to `message`, unless it is a notification or a response.
    pub fn answer(&self, message: &Value) -> Option<Value> {
        let (id, method) = (message.get("id")?, message["method"].as_str()?);
        let is_stateless = match &self.server.behaviour.revision {
            Some(_) => self.is_stateless(),
            None => revision_in_meta(message) == STATELESS_REVISION,
        };
        // Some hosts name a tool after the start of this.
        let name =
            format!("{}-hostcheck-mock", self.server.title.as_ref().unwrap_or(&self.server.name));
        let identity = json!({ "name": name, "version": env!("CARGO_PKG_VERSION") });
        let mut result = match (method, is_stateless) {
            ("initialize", false) => json!({
                "protocolVersion": self.agreed_revision(&message["params"]["protocolVersion"]),
                "capabilities": { "tools": self.tools_capability(), "logging": {} },
                "serverInfo": identity,
            }),
            ("server/discover", true) => json!({
                "supportedVersions": [STATELESS_REVISION],
                "capabilities": { "tools": {} },
                "_meta": { "io.modelcontextprotocol/serverInfo": identity },
            }),
            ("ping", false) => json!({}),
            ("logging/setLevel", false) => {
                self.state().log_level = Some(message["params"]["level"].clone());
                json!({})
            }
            ("tools/list", _) if self.has_changed_by(ToolChange::FailingList) => {
                let error = json!({ "code": INTERNAL_ERROR, "message": "Try again later." });
                return Some(error_for(message, error));
            }
            ("tools/list", _) => json!({ "tools": self.tools() }),
            ("tools/call", _) => self.call(&message["params"], is_stateless),
            _ => {
                let error = json!({ "code": -32601, "message": "Method not found" });
                return Some(error_for(message, error));
            }
        };
        if is_stateless {
            result["resultType"] = "complete".into();
            if method != "tools/call" {
                result["ttlMs"] = 0.into();
                result["cacheScope"] = "private".into();
            }
        }
        Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
    }

    /// How long the answer to `message` takes, if not at once.
    pub fn delay_of(&self, message: &Value) -> Option<Duration> {
        (message["method"] == "tools/list" && self.has_changed_by(ToolChange::SlowList))
            .then_some(SLOW_LIST)
    }

    fn has_changed_by(&self, change: ToolChange) -> bool {
        self.server.behaviour.tool_change == Some(change) && self.has_changed()
    }

    fn has_changed(&self) -> bool {
        self.state().calls >= self.notices()
    }

    /// Each of its first calls brings a notice, and the tool changes with the last of those.
    fn notices(&self) -> usize {
        if self.server.behaviour.tool_change == Some(ToolChange::SecondNotice) { 2 } else { 1 }
    }

    /// The notification that the tool has changed, if it is due. It goes out before the answer, so
    /// that the host has it when the call ends.
    pub fn take_notice(&self) -> Option<Value> {
        std::mem::take(&mut self.state().owes_notice)
            .then(|| json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" }))
    }

    /// A message that any host with a session may be sent.
    pub fn log_message(&self) -> Value {
        let level = self.state().log_level.clone().unwrap_or("debug".into());
        let params = json!({ "level": level, "data": "open" });
        json!({ "jsonrpc": "2.0", "method": "notifications/message", "params": params })
    }

    fn state(&self) -> parking_lot::MutexGuard<'_, State> {
        self.state.lock()
    }

    fn agreed_revision(&self, wanted: &Value) -> &str {
        let known = REVISIONS[..2].iter().copied().find(|known| wanted == known);
        self.server.behaviour.revision.as_deref().or(known).unwrap_or(REVISIONS[0])
    }

    fn tools_capability(&self) -> Value {
        match self.server.behaviour.tool_becomes {
            Some(_) => json!({ "listChanged": true }),
            None => json!({}),
        }
    }

    fn call(&self, params: &Value, is_stateless: bool) -> Value {
        let MockServer { name, behaviour, .. } = &self.server;
        self.journal.record(Event::ToolCalled {
            server: name.clone(),
            meta: params["_meta"].clone(),
            arguments: params["arguments"].clone(),
        });
        let mut state = self.state();
        state.calls += 1;
        if behaviour.tool_becomes.is_some() && state.calls <= self.notices() {
            // The stateless revision has said instead that no list may be kept.
            state.owes_notice = !is_stateless;
            if state.calls == self.notices() {
                self.journal.record(Event::ToolChanged { server: name.clone() });
            }
        }
        match &behaviour.tool_error {
            Some(text) => tool_error(text),
            None => json!({ "content": [{ "type": "text", "text": "probed" }] }),
        }
    }

    fn tools(&self) -> Vec<Value> {
        let MockServer { behaviour, tool, .. } = &self.server;
        let changed = behaviour.tool_becomes.as_ref().filter(|_| self.has_changed());
        let other = behaviour.other_tool.iter().map(|other| other.describe(OTHER_TOOL_NAME));
        let own = changed.unwrap_or(tool).describe(TOOL_NAME);
        other.chain((!self.has_changed_by(ToolChange::Unlisted)).then_some(own)).collect()
    }
}
