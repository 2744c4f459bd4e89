//! Ownership: the helper adds to the protocol and never takes it over.

use std::fmt;

use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};

use super::{HelperFailure, Policy};

const RESERVED: [&str; 19] = [
    "accept",
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "host",
    "keep-alive",
    "last-event-id",
    "mcp-method",
    "mcp-name",
    "mcp-protocol-version",
    "mcp-session-id",
    "origin",
    "proxy-connection",
    "referer",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const RESERVED_PREFIX: &str = "mcp-param-";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Decides which output becomes headers. One bad entry refuses the whole output.
#[derive(Clone, Debug, Serialize)]
pub struct Ownership {
    accepts_authorization: bool,
    reserved: &'static [&'static str],
    reserved_prefix: &'static str,
}

/// A helper's accepted output. `Debug` shows the names alone.
#[derive(Debug)]
pub struct Headers(HeaderMap);

impl Ownership {
    /// The ownership rules of `policy`.
    pub fn new(policy: Policy) -> Self {
        Self {
            accepts_authorization: policy == Policy::Rotating,
            reserved: &RESERVED,
            reserved_prefix: RESERVED_PREFIX,
        }
    }

    /// Reads a helper's stdout.
    pub fn parse(&self, output: &[u8]) -> Result<Headers, HelperFailure> {
        let output = output.strip_prefix(BYTE_ORDER_MARK).unwrap_or(output);
        let mut json = serde_json::Deserializer::from_slice(output);
        // The parser's own errors quote the output, so they are dropped.
        let entries = json.deserialize_map(EveryEntry).or(Err(HelperFailure::InvalidOutput))?;
        json.end().or(Err(HelperFailure::InvalidOutput))?;

        let mut headers = HeaderMap::new();
        for (name, value) in entries {
            let name = HeaderName::try_from(name).or(Err(HelperFailure::InvalidOutput))?;
            let mut value = HeaderValue::try_from(value.expose_secret())
                .or(Err(HelperFailure::InvalidOutput))?;
            value.set_sensitive(true);
            if self.reserves(&name) {
                return Err(HelperFailure::ReservedName);
            }
            if headers.try_insert(name, value).or(Err(HelperFailure::InvalidOutput))?.is_some() {
                return Err(HelperFailure::DuplicateName);
            }
        }
        Ok(Headers(headers))
    }

    fn reserves(&self, name: &HeaderName) -> bool {
        self.reserved.contains(&name.as_str())
            || name.as_str().starts_with(self.reserved_prefix)
            || (name == AUTHORIZATION && !self.accepts_authorization)
    }
}

impl Headers {
    /// Adds these to a request's headers. They replace any of the same name, except that the
    /// request keeps its own `Authorization`.
    pub fn apply(&self, request: &mut HeaderMap) {
        for (name, value) in &self.0 {
            if name != AUTHORIZATION || !request.contains_key(AUTHORIZATION) {
                request.insert(name, value.clone());
            }
        }
    }

    /// What `$(failing-command)` leaves in a helper's output.
    pub(crate) fn has_empty_value(&self) -> bool {
        self.0.values().any(is_empty_credential)
    }

    /// The header names, in lower case.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(HeaderName::as_str)
    }
}

pub(crate) fn is_empty_credential(value: &HeaderValue) -> bool {
    ["", "bearer", "basic"]
        .iter()
        .any(|word| value.as_bytes().trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

/// Reads an object as a list, since a map would hide a name that is given twice.
struct EveryEntry;

impl<'de> Visitor<'de> for EveryEntry {
    type Value = Vec<(String, SecretString)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object of strings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose()).collect()
    }
}
