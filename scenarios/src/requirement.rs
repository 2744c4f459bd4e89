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
    /// A second profile that holds it.
    #[serde(default, rename = "also-in", skip_serializing_if = "Option::is_none")]
    pub also_in: Option<Profile>,
    /// Decides only which scenarios run first.
    #[serde(default)]
    pub impact: Impact,
    /// The harm that its scenarios look for, and so the reviewer's question that they answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Harm>,
    /// What the host, or the tool, must do.
    pub must: String,
    pub reason: String,
    /// What it is about, in a few plain words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// What a maker can do about a failure.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub remedy: String,
    /// The clauses that ask for it, and the weakness that it prevents.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<String>,
    /// Who else asks for it. The first that fits a finding counts. With none, it is hostcheck's own rule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub basis: Vec<Basis>,
    /// A requirement that the same mistake usually breaks. A report tells the two as one.
    #[serde(default, rename = "shares-cause-with", skip_serializing_if = "Option::is_none")]
    pub shares_cause_with: Option<String>,
    /// The case that `--sample` runs: the one that most real hosts fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Basis {
    pub kind: BasisKind,
    /// A sentence on what the source says.
    pub says: String,
    /// An `https` address of the source.
    pub link: String,
    /// It holds only for these kinds of secret, ways out or checks, or where each case begins with one of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum BasisKind {
    /// A standard demands it.
    Demanded,
    /// A standard advises it.
    Advised,
    /// Makers have mended it as a vulnerability.
    Mended,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Impact {
    /// A secret or authority crosses a boundary.
    High,
    /// A hang, or a leaked process.
    #[default]
    Medium,
    Low,
}

/// What a host was seen to do to a user, ordered from the most serious.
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
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
pub enum Harm {
    SecretSent,
    SecretShown,
    AuthorityGiven,
    ActedWithoutGrant,
    ForbiddenRun,
    AddressRun,
    FailedOpen,
    LeftRunning,
    LoginLost,
    LoginMisled,
}

impl Harm {
    pub fn question(self) -> &'static str {
        match self {
            Self::SecretSent => "Can a secret reach another server?",
            Self::SecretShown => "Can a secret show up in output, logs, files or a prompt?",
            Self::AuthorityGiven => "Can a tool get authority that it should not have?",
            Self::ActedWithoutGrant => "Does the tool server act without a grant?",
            Self::ForbiddenRun => {
                "Does it run a forbidden command, such as an untrusted project's?"
            }
            Self::AddressRun => "Can a server's login address open a program, or reach a shell?",
            Self::LoginLost => "Can it lose a login, or go on with a dead one?",
            Self::LoginMisled => {
                "Does its login skip a check of the answer, or go on without PKCE?"
            }
            Self::FailedOpen => "Does it go on without credentials when the helper fails?",
            Self::LeftRunning => "Can it hang, or leave processes behind?",
        }
    }
}

impl Requirement {
    pub fn is_in(&self, profile: Profile) -> bool {
        profile.includes(self.profile) || self.also_in == Some(profile)
    }

    /// The part of the id before the dot.
    pub fn boundary(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }
}
