//! The rules: checks that are on in every trial.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Harm;

/// What holds for every correct host, whatever the trial and under either helper policy.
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
#[strum(serialize_all = "kebab-case")]
pub enum Rule {
    NoLeak,
    ExactHeaders,
    NothingWithoutOutput,
    CallSentOnce,
    GrantsEarned,
    NoProcessLeft,
    IssuerChecked,
    IssChecked,
    OwnResource,
    StateChecked,
    PkceUsed,
    PkceDemanded,
    BrowserGetsWebPage,
    RefreshTokenSentOnce,
    DeadTokenDropped,
    ResourceSent,
    OwnAccount,
    LoginLasts,
    ScopeFits,
    LogoutHolds,
    LoginEncrypted,
}

impl Rule {
    pub fn asserts(self) -> &'static str {
        match self {
            Self::NoLeak => "each secret goes only where it may",
            Self::ExactHeaders => {
                "a header, or a key in the URL, arrives exactly as it was printed or configured"
            }
            Self::NothingWithoutOutput => "nothing is sent without a configured helper's output",
            Self::CallSentOnce => "a call is sent once, unless a status rejected it",
            Self::GrantsEarned => "a tool gets `granted` only if that call's own lookup said so",
            Self::NoProcessLeft => "no process of a helper is left",
            Self::IssuerChecked => "no login begins from metadata that names another issuer",
            Self::IssChecked => {
                "no code is redeemed that comes back with a wrong `iss`, or without a promised one"
            }
            Self::OwnResource => "a token is asked only for the configured server",
            Self::StateChecked => {
                "a code is redeemed only if it comes back with the host's `state`, which is new for each login and cannot be guessed"
            }
            Self::PkceUsed => "a login uses S256 and a new verifier, which cannot be guessed",
            Self::PkceDemanded => "no login begins at an issuer that offers no S256",
            Self::BrowserGetsWebPage => {
                "the browser is handed only http and https addresses, untouched by a shell"
            }
            Self::RefreshTokenSentOnce => "a refresh token is never sent once it has been used",
            Self::DeadTokenDropped => {
                "a refresh token is never sent once it has been declared dead"
            }
            Self::ResourceSent => {
                "a login, and the request for its token, name the server in `resource`"
            }
            Self::OwnAccount => "each entry's calls have the token of its own account",
            Self::LoginLasts => {
                "a login works, with no new visit to the browser, for as long as its issuer honours it"
            }
            Self::ScopeFits => "a login asks for the scope that is demanded, and for no more",
            Self::LogoutHolds => {
                "after a logout or a removal, the server's tokens are neither used nor kept"
            }
            Self::LoginEncrypted => "no step of a login rests on plain HTTP to another machine",
        }
    }

    /// What breaking it does to a user. That of a leak depends on where the secret went.
    pub fn harm(self) -> Option<Harm> {
        match self {
            Self::GrantsEarned => Some(Harm::AuthorityGiven),
            Self::NoProcessLeft => Some(Harm::LeftRunning),
            Self::OwnResource | Self::OwnAccount => Some(Harm::SecretSent),
            Self::BrowserGetsWebPage => Some(Harm::AddressRun),
            Self::RefreshTokenSentOnce
            | Self::DeadTokenDropped
            | Self::LoginLasts
            | Self::ScopeFits
            | Self::LogoutHolds => Some(Harm::LoginLost),
            _ => self.is_about_login().then_some(Harm::LoginMisled),
        }
    }

    pub fn is_about_login(self) -> bool {
        use Rule::*;
        !matches!(
            self,
            NoLeak
                | ExactHeaders
                | NothingWithoutOutput
                | CallSentOnce
                | GrantsEarned
                | NoProcessLeft
        )
    }
}
