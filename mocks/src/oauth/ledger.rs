//! What one issuer has given out.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use uuid::Uuid;

/// The name of the client that an issuer knows beforehand. Its secret is the issuer's stem itself.
pub const PRE_REGISTERED_CLIENT: &str = "pre-registered-client";
/// A slow machine must not make a token expire before its trial says so.
const LEEWAY: Duration = Duration::from_secs(60);

/// Every secret that an issuer gives is one of these stems and a serial number, so that a search
/// which knows the stems finds them all.
#[derive(Clone, Debug)]
pub struct IssuerSecrets {
    pub code: String,
    pub client_secret: String,
    pub access_token: String,
    pub refresh_token: String,
}

impl Default for IssuerSecrets {
    fn default() -> Self {
        let random = || Uuid::new_v4().simple().to_string();
        Self {
            code: random(),
            client_secret: random(),
            access_token: random(),
            refresh_token: random(),
        }
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    serial: usize,
    pub clients: BTreeMap<String, Client>,
    pub codes: BTreeMap<String, Code>,
    /// When each was issued, and how long it was said to last.
    pub access_tokens: BTreeMap<String, (Instant, Duration)>,
    pub refresh_tokens: BTreeMap<String, RefreshToken>,
    pub has_expired: bool,
}

#[derive(Clone, Default)]
pub(super) struct Client {
    pub secret: String,
    /// One that asked to be a public client may leave its secret out.
    pub needs_secret: bool,
    /// With none, any will do.
    pub redirects: Vec<String>,
}

pub(super) struct Code {
    pub client: String,
    pub redirect: String,
    /// Its method and its value.
    pub challenge: Option<(String, String)>,
}

pub(super) struct RefreshToken {
    pub client: String,
    pub state: TokenState,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TokenState {
    Good,
    Used,
    Revoked,
}

impl Ledger {
    pub fn fresh(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}-{}", self.serial)
    }

    pub fn accepts(&self, access_token: &str) -> bool {
        let issued = self.access_tokens.get(access_token);
        issued.is_some_and(|(at, lifetime)| at.elapsed().saturating_sub(LEEWAY) < *lifetime)
    }
}
