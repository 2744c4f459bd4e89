//! Hides a credential that a server repeats: whole, cut short, escaped or encoded.

use std::collections::VecDeque;
use std::sync::Arc;

use hostcheck_search::Search;
use http::HeaderValue;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

const REDACTED: &str = "<redacted>";
/// A shorter word, such as `Bearer`, is no secret.
const SHORTEST_BYTES: usize = 8;
/// A shorter run of letters may be a name, such as a team's.
const SHORTEST_KEY_OF_LETTERS: usize = 20;
/// Tokens rotate, and a server repeats only one that it has just been sent.
const MOST_REMEMBERED: usize = 256;
/// How a JSON Web Token begins.
const JWT_START: &str = "eyJ";

/// The secrets that a server has been given. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Mask(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    /// Each is masked where it stands whole. The newest is first.
    values: VecDeque<SecretString>,
    /// Finds the parts of those that look like keys. Made when it is first needed.
    search: Option<Search>,
}

impl Mask {
    pub fn remember(&self, value: &str) {
        let Known { values, search } = &mut *self.0.lock();
        for part in
            [value].into_iter().chain(words_of(value)).filter(|part| part.len() >= SHORTEST_BYTES)
        {
            if values.iter().all(|secret| secret.expose_secret() != part) {
                let in_address =
                    String::from_iter(url::form_urlencoded::byte_serialize(part.as_bytes()));
                values.push_front(part.into());
                if in_address != part {
                    values.push_front(in_address.into());
                }
                *search = None;
            }
        }
        values.truncate(MOST_REMEMBERED);
    }

    pub fn remember_headers<'a>(&self, values: impl Iterator<Item = &'a HeaderValue>) {
        values.for_each(|value| self.remember(&String::from_utf8_lossy(value.as_bytes())));
    }

    pub fn remember_url(&self, url: &Url) {
        keys_in(url).iter().for_each(|key| self.remember(key));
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
        let known = &mut *self.0.lock();
        known.values.iter().any(|secret| text.contains(secret.expose_secret()))
            || known.finds_part_in(text)
    }

    pub fn apply(&self, text: &str) -> String {
        let known = &mut *self.0.lock();
        let mut text = String::from(text);
        for secret in &known.values {
            text = text.replace(secret.expose_secret(), REDACTED);
        }
        if !known.finds_part_in(&text) {
            return text;
        }
        let mut masked = String::new();
        for piece in text.split_inclusive(|letter| !is_in_word(letter)) {
            let word = piece.trim_end_matches(|letter| !is_in_word(letter));
            masked += if known.finds_part_in(word) { REDACTED } else { word };
            masked += &piece[word.len()..];
        }
        // Some forms, such as a list of numbers, span many words.
        if known.finds_part_in(&masked) { REDACTED.into() } else { masked }
    }
}

impl Known {
    fn finds_part_in(&mut self, text: &str) -> bool {
        let Self { values, search } = self;
        if values.is_empty() {
            return false;
        }
        let search = search.get_or_insert_with(|| {
            let words = values.iter().map(ExposeSecret::expose_secret).flat_map(words_of);
            let keys = words.filter(|word| looks_like_key(word) && !word.contains('%'));
            Search::new(keys.map(|key| ("", without_public_part(key))))
        });
        !search.find(text.as_bytes()).is_empty()
    }
}

/// The password of an address, and each part of its query or path that looks like a key.
pub(crate) fn keys_in(url: &Url) -> Vec<String> {
    let decoded =
        |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut keys = Vec::from_iter(url.password().map(decoded));
    for (name, value) in
        url.query().unwrap_or_default().split('&').filter_map(|pair| pair.split_once('='))
    {
        let is_named_so = ["key", "token", "secret", "sig", "pass", "auth"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        keys.extend(Some(decoded(value)).filter(|value| is_named_so || looks_like_key(value)));
    }
    let segments = url.path().split('/').map(decoded);
    keys.extend(segments.filter(|segment| is_key_in_path(segment)));
    keys
}

/// A long name has words between its hyphens, and no digit.
pub(crate) fn is_key_in_path(segment: &str) -> bool {
    segment.len() >= SHORTEST_KEY_OF_LETTERS
        && (segment.contains(char::is_numeric) || !segment.contains(['-', '_', '.']))
}

/// Such as the token in `Bearer TOKEN` or `name=TOKEN; other=…`.
fn words_of(value: &str) -> impl Iterator<Item = &str> {
    value.split([' ', ';', '\n']).map(|word| match word.split_once('=') {
        Some((_, token)) if !token.trim_matches('=').is_empty() => token,
        _ => word,
    })
}

/// Parts of a name also stand in ordinary answers, which must pass unchanged.
fn looks_like_key(word: &str) -> bool {
    let is_name = word.chars().all(|letter| letter.is_ascii_alphabetic() || "-_.".contains(letter));
    word.len() >= SHORTEST_BYTES && (!is_name || word.len() >= SHORTEST_KEY_OF_LETTERS)
}

/// Other tokens share much of a JSON Web Token, and it is of no use without its signature.
fn without_public_part(key: &str) -> &str {
    key.rsplit_once('.')
        .filter(|_| key.starts_with(JWT_START))
        .map_or(key, |(_, signature)| signature)
}

/// With the characters of base64, and of escapes in addresses and in HTML.
fn is_in_word(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "+/_-%&#;.~\\".contains(letter)
}
