//! The tool's side: everything but a clear, fresh grant is a refusal.

use rmcp::model::{JsonObject, Tool};

use super::context::SCHEMA_VERSION;
use super::{Dialect, Grant};

/// Checks the context of each call. It keeps nothing between calls.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    dialect: Dialect,
}

/// Why a tool must not act.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum Refusal {
    #[error("the host attached no context for this entitlement")]
    Absent,
    #[error("the entitlement context is malformed or stale")]
    Malformed,
    #[error("the entitlement is not granted")]
    NotGranted,
}

impl Guard {
    /// A guard for a host with other names than the default ones.
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect }
    }

    /// Marks `tool` as read-only and as asking for the entitlement, as a host requires.
    pub fn request_for(&self, mut tool: Tool) -> Tool {
        tool.annotations.get_or_insert_default().read_only_hint = Some(true);
        let requested = serde_json::json!([self.dialect.entitlement]);
        tool.meta.get_or_insert_default().insert(self.dialect.request_key.clone(), requested);
        tool
    }

    /// The grants in a call's `_meta`; never an empty list. Do not pass the call's arguments.
    pub fn check(&self, meta: &JsonObject) -> Result<Vec<Grant>, Refusal> {
        let context = meta.get(&self.dialect.context_key).ok_or(Refusal::Absent)?;
        let entitlement =
            context["entitlements"].get(&self.dialect.entitlement).ok_or(Refusal::Absent)?;
        let current =
            [context, entitlement].iter().all(|part| part["schemaVersion"] == SCHEMA_VERSION);
        if !current || entitlement["stale"] != false {
            return Err(Refusal::Malformed);
        }
        let grants = entitlement["grants"].as_array().ok_or(Refusal::Malformed)?;
        let grants = grants.iter().map(|grant| Grant::read(grant, ["user", "current_account"]));
        let grants: Vec<Grant> = grants.collect::<Option<_>>().ok_or(Refusal::Malformed)?;
        if entitlement["status"] == "granted" && !grants.is_empty() {
            Ok(grants)
        } else {
            Err(Refusal::NotGranted)
        }
    }
}
