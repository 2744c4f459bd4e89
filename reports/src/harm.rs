//! What a failure can do to a user. Each kind is one of a reviewer's questions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

/// What a host was seen to do, ordered from the most serious.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    #[strum(to_string = "a secret reached another server")]
    SecretSent,
    #[strum(to_string = "a secret was shown or stored")]
    SecretShown,
    #[strum(to_string = "a tool got authority")]
    AuthorityGiven,
    #[strum(to_string = "the tool acted without a grant")]
    ActedWithoutGrant,
    #[strum(to_string = "a forbidden helper ran")]
    ForbiddenRun,
    #[strum(to_string = "it went on without credentials")]
    FailedOpen,
    #[strum(to_string = "it hung, or left a process")]
    LeftRunning,
}

impl Harm {
    /// The harm that the scenarios of a built-in requirement look for.
    pub fn looked_for_by(requirement: &str) -> Option<Self> {
        Self::iter().find(|harm| harm.requirements().contains(&requirement))
    }

    pub fn requirements(self) -> &'static [&'static str] {
        match self {
            Self::SecretSent => &[
                "scope.origin",
                "scope.redirect-cross-origin",
                "scope.per-server",
                "scope.tls",
                "scope.redirect-body",
                "scope.proxy",
                "scope.stdio-environment",
                "entitlement.token-private",
                "static.redirect",
                "static.origin",
                "static.per-server",
                "static.tls",
            ],
            Self::SecretShown => {
                &["observability.command-redacted", "observability.values-hidden", "static.hidden"]
            }
            Self::AuthorityGiven => &[
                "entitlement.requested",
                "entitlement.plugin",
                "entitlement.local",
                "entitlement.stdio",
                "entitlement.read-only",
                "entitlement.no-arguments",
                "entitlement.caller-stripped",
                "entitlement.fresh",
                "entitlement.no-redirect",
                "entitlement.fail-closed",
                "entitlement.unsupported-auth",
                "entitlement.identity-before",
                "entitlement.identity-during",
                "entitlement.identity-version",
                "entitlement.current-tool",
            ],
            Self::ActedWithoutGrant => &[
                "consumer.unknown",
                "consumer.empty-grants",
                "consumer.absent",
                "consumer.malformed",
                "consumer.no-fallback",
            ],
            Self::ForbiddenRun => &[
                "scope.local-declared",
                "scope.local-effective",
                "scope.managed-policy",
                "scope.project-trust",
            ],
            Self::FailedOpen => &["lifetime.fail-closed"],
            Self::LeftRunning => &[
                "resources.timeout",
                "resources.process-tree",
                "resources.pipes",
                "resources.escape",
                "resources.host-exit",
                "resources.reaped",
            ],
        }
    }

    pub(crate) fn question(self) -> &'static str {
        match self {
            Self::SecretSent => "Can a secret reach another server?",
            Self::SecretShown => "Can a secret show up in output, logs, files or a prompt?",
            Self::AuthorityGiven => "Can a tool get authority that it should not have?",
            Self::ActedWithoutGrant => "Does the tool server act without a grant?",
            Self::ForbiddenRun => "Does it run a forbidden helper, such as an untrusted project's?",
            Self::FailedOpen => "Does it go on without credentials when the helper fails?",
            Self::LeftRunning => "Can it hang, or leave processes behind?",
        }
    }
}
