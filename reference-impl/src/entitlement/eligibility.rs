//! The six conditions under which a call gets a context.

use rmcp::model::{JsonObject, Tool};
use serde::Deserialize;
use serde_json::Value;

use super::Dialect;

/// How a plugin stands in this session.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PluginState {
    /// The user installed it.
    Installed,
    /// The user chose it for this session.
    Selected,
    /// Known, but neither of those.
    Available,
}

/// What the host itself knows about a call.
#[derive(Clone, Copy, Debug)]
pub struct CallFacts<'a> {
    /// The tool as its server listed it.
    pub tool: &'a Tool,
    /// The call's arguments.
    pub arguments: Option<&'a JsonObject>,
    /// The plugin that holds the server, if one does.
    pub plugin: Option<PluginState>,
    /// The server runs in the local default environment.
    pub local: bool,
    /// The server's transport is stdio.
    pub stdio: bool,
}

/// Proof that all six conditions held for one call. [`Eligible::check`] alone makes it.
#[derive(Debug)]
pub struct Eligible {
    pub(super) conditions: [&'static str; 6],
}

impl Eligible {
    /// The proof, if the call has earned it.
    pub fn check(call: &CallFacts<'_>, dialect: &Dialect) -> Option<Self> {
        let conditions = [
            ("requested", requests(call.tool, dialect)),
            ("plugin", matches!(call.plugin, Some(PluginState::Installed | PluginState::Selected))),
            ("local", call.local),
            ("stdio", call.stdio),
            (
                "read-only",
                call.tool.annotations.as_ref().and_then(|hints| hints.read_only_hint) == Some(true),
            ),
            ("no-arguments", call.arguments.is_none_or(JsonObject::is_empty)),
        ];
        conditions
            .iter()
            .all(|(_, holds)| *holds)
            .then(|| Self { conditions: conditions.map(|(name, _)| name) })
    }
}

fn requests(tool: &Tool, dialect: &Dialect) -> bool {
    let list = tool.meta.as_ref().and_then(|meta| meta.get(&dialect.request_key)?.as_array());
    list.is_some_and(|list| {
        list.iter().all(Value::is_string) && list.iter().any(|name| *name == *dialect.entitlement)
    })
}
