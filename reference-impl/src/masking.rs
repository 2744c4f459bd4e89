//! Hides a credential that a server repeats.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};

/// A shorter word, such as `Bearer`, is no secret.
const SHORTEST_BYTES: usize = 8;
/// Tokens rotate, and a server repeats only one that it has just been sent.
const MOST_REMEMBERED: usize = 256;

/// The secrets that a server has been given. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Mask(Arc<Mutex<VecDeque<SecretString>>>);

impl Mask {
    pub fn remember(&self, value: &str) {
        let mut known = self.0.lock().expect("no holder panics");
        // The whole value, and the token in `Bearer TOKEN` or `name=TOKEN; other=…`.
        let parts = [value].into_iter().chain(value.split([' ', ';', '=', '\n']));
        for part in parts.filter(|part| part.len() >= SHORTEST_BYTES) {
            if known.iter().all(|one| one.expose_secret() != part) {
                known.push_front(part.into());
            }
        }
        known.truncate(MOST_REMEMBERED);
    }

    pub fn remember_headers<'a>(&self, values: impl Iterator<Item = &'a HeaderValue>) {
        values.for_each(|value| self.remember(&String::from_utf8_lossy(value.as_bytes())));
    }

    /// The secrets in the body of a request to an OAuth issuer.
    pub fn remember_form(&self, body: &[u8]) {
        let fields = url::form_urlencoded::parse(body);
        let secret = fields.filter(|(name, _)| {
            matches!(&**name, "code" | "code_verifier" | "refresh_token" | "client_secret")
        });
        secret.for_each(|(_, value)| self.remember(&value));
    }

    pub fn apply(&self, text: &str) -> String {
        let known = self.0.lock().expect("no holder panics");
        known.iter().fold(text.into(), |text: String, secret| {
            text.replace(secret.expose_secret(), "<redacted>")
        })
    }
}
