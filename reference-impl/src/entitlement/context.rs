//! The context as it goes on the wire.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub(super) const SCHEMA_VERSION: u64 = 1;

/// The names under which an entitlement is asked for, looked up and attached.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Dialect {
    /// The key in a tool's `_meta` that lists the entitlements it asks for.
    pub request_key: String,
    /// The key in a call's `_meta` that holds the context.
    pub context_key: String,
    /// The entitlement's name.
    pub entitlement: String,
    /// The path of the lookup, below the backend's URL.
    pub lookup_path: String,
    /// The lookup's header that names the account.
    pub account_header: String,
}

impl Default for Dialect {
    fn default() -> Self {
        Self {
            request_key: "openai/requestedEntitlements".into(),
            context_key: "openai/entitlementContext".into(),
            entitlement: "cyber_trusted_access".into(),
            lookup_path: "/accounts/verified_access".into(),
            account_header: "chatgpt-account-id".into(),
        }
    }
}

/// What an account may do, as far as the host could tell.
#[derive(Clone, Debug, PartialEq)]
pub enum Access {
    /// With at least one grant.
    Granted(Vec<Grant>),
    /// The backend said no.
    NotGranted,
    /// Anything else. A tool reads it as no.
    Unknown,
}

/// One reason why access is granted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grant {
    /// How much it allows.
    pub level: Level,
    /// Who holds it.
    pub source: Source,
}

/// The levels that a backend may grant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "the provider defines their meaning")]
pub enum Level {
    Tac1,
    Tac2,
    Tac3,
    Government,
}

/// Who holds a grant.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The signed-in user.
    User,
    /// The account that the user is signed in to.
    CurrentAccount,
}

impl Access {
    pub(super) fn status(&self) -> &'static str {
        match self {
            Self::Granted(_) => "granted",
            Self::NotGranted => "not_granted",
            Self::Unknown => "unknown",
        }
    }

    pub(super) fn to_context(&self, dialect: &Dialect) -> Value {
        let grants = if let Self::Granted(grants) = self { &grants[..] } else { &[] };
        let entitlement = json!({ "schemaVersion": SCHEMA_VERSION, "status": self.status(), "grants": grants, "stale": false });
        json!({ "schemaVersion": SCHEMA_VERSION, "entitlements": { &dialect.entitlement: entitlement } })
    }
}

impl Grant {
    /// Reads by key, since serde would also take a list for an object, or an object for a name.
    pub(super) fn read(grant: &Value, source_names: [&str; 2]) -> Option<Self> {
        let level = Level::deserialize(Value::from(grant["level"].as_str()?)).ok()?;
        let mut sources = source_names.into_iter().zip([Source::User, Source::CurrentAccount]);
        let (_, source) = sources.find(|(name, _)| grant["source"] == *name)?;
        Some(Self { level, source })
    }
}
