//! The requirement registry.

use hostcheck_protocol::current::Profile;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A `requirements.toml`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Registry {
    pub requirement: Vec<Requirement>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// `BOUNDARY.NAME`. Public and stable.
    pub id: String,
    pub profile: Profile,
    pub impact: Impact,
    /// What the host, or the tool, must do.
    pub must: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Impact {
    /// A secret or authority crosses a boundary.
    High,
    /// A hang, or a leaked process.
    Medium,
    Low,
}

impl Requirement {
    /// The part of the id before the dot.
    pub fn boundary(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }
}
