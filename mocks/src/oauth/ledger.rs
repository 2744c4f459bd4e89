//! What one issuer has given out.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use uuid::Uuid;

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
    pub logins: usize,
    pub codes: BTreeMap<String, Code>,
    pub access_tokens: BTreeMap<String, AccessToken>,
    pub refresh_tokens: BTreeMap<String, RefreshToken>,
    pub has_expired: bool,
}

/// What a code or a token stands for.
#[derive(Clone)]
pub(crate) struct Grant {
    pub client: String,
    /// Each login is taken to be another user's. They count from 1, and a machine has none.
    pub account: Option<usize>,
    pub scope: Vec<String>,
}

pub(super) struct Code {
    pub grant: Grant,
    pub redirect: String,
    /// Its method and its value.
    pub challenge: Option<(String, String)>,
}

pub(super) struct AccessToken {
    pub grant: Grant,
    pub issued: Instant,
    /// How long it was said to last.
    pub lifetime: Duration,
}

pub(super) struct RefreshToken {
    pub grant: Grant,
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

    /// `None` unless the token is good.
    pub fn grant_of(&self, access_token: &str) -> Option<Grant> {
        let token = self.access_tokens.get(access_token)?;
        (token.issued.elapsed().saturating_sub(LEEWAY) < token.lifetime)
            .then(|| token.grant.clone())
    }
}
