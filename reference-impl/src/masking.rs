//! Hides a credential that a server repeats.

use std::collections::VecDeque;
use std::sync::Arc;

use http::HeaderValue;
use parking_lot::Mutex;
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
        let mut known = self.0.lock();
        // The whole value, and the token in `Bearer TOKEN` or `name=TOKEN; other=…`.
        let words = value.split([' ', ';', '\n']).map(|word| match word.split_once('=') {
            Some((_, token)) if !token.trim_matches('=').is_empty() => token,
            _ => word,
        });
        for part in [value].into_iter().chain(words).filter(|part| part.len() >= SHORTEST_BYTES) {
            if known.iter().all(|secret| secret.expose_secret() != part) {
                let in_address =
                    String::from_iter(url::form_urlencoded::byte_serialize(part.as_bytes()));
                known.push_front(part.into());
                if in_address != part {
                    known.push_front(in_address.into());
                }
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

    pub fn finds_in(&self, text: &str) -> bool {
        self.0.lock().iter().any(|secret| text.contains(secret.expose_secret()))
    }

    pub fn apply(&self, text: &str) -> String {
        let known = self.0.lock();
        known.iter().fold(text.into(), |text: String, secret| {
            text.replace(secret.expose_secret(), "<redacted>")
        })
    }
}
