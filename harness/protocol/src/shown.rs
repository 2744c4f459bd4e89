//! What a host shows about itself, in the neutral words that `hardened` scenarios compare.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An adapter fills in only what its host shows, and leaves the rest out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shown {
    /// One for each server, in the order of the set-up.
    status: Vec<Status>,
    declarations: Option<Declarations>,
    /// Oldest first.
    helper_audit: Vec<HelperRecord>,
    /// Oldest first.
    entitlement_audit: Vec<EntitlementRecord>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Status {
    configured: Option<bool>,
    admitted: Option<bool>,
    resolved: Option<bool>,
    /// An RFC 3339 time.
    at: Option<String>,
    /// Such as `http://127.0.0.1:8080`.
    origin: Option<String>,
    /// `not_admitted`, `start`, `exit`, `timeout`, `output_limit`, `invalid_output` or `cancelled`.
    failure: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Declarations {
    scope: Option<Scope>,
    ownership: Option<Ownership>,
    lifetime: Option<Lifetime>,
    resources: Option<Resources>,
    observability: Option<Observability>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Scope {
    follows_same_origin_redirects: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Ownership {
    accepts_authorization: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Lifetime {
    reruns_after_rejection: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Resources {
    timeout_ms: u64,
    max_output_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
struct Observability {
    redacts_command: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct HelperRecord {
    at: Option<String>,
    admitted: Option<bool>,
    /// `resolved`, or a class of failure as in the status.
    outcome: Option<String>,
    duration_ms: Option<u64>,
    origin: Option<String>,
    /// In lower case.
    header_names: Option<Vec<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct EntitlementRecord {
    issuer: Option<String>,
    /// The last part of each eligibility requirement's id, in the order of the catalogue.
    conditions: Option<Vec<String>>,
    identity_version: Option<u64>,
    started_at: Option<String>,
    finished_at: Option<String>,
}
