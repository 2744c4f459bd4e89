//! Reads a request to an issuer, and says why one is refused.

use std::collections::BTreeMap;

use base64::prelude::*;
use url::form_urlencoded;

use crate::current::{HttpRequest, RequestKind};

/// An `error` of RFC 6749, and what is wrong.
pub(super) type Refusal = (&'static str, &'static str);

pub(super) fn demand(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal) }
}

pub(super) struct Parameters(pub BTreeMap<String, String>);

impl Parameters {
    pub fn of(request: &HttpRequest) -> Self {
        if super::kind_of(&request.path) != Some(RequestKind::OauthAuthorization) {
            return Self::parse(&request.body);
        }
        let (_, query) = request.path.split_once('?').unwrap_or_default();
        // Some hosts add their own `?` to an address that has one.
        Self::parse(&query.replace('?', "&"))
    }

    fn parse(text: &str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    /// Empty where it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

impl HttpRequest {
    /// An OAuth parameter: from the query of a login page, or from the form of any other request.
    /// An empty one is absent.
    pub fn parameter(&self, name: &str) -> Option<String> {
        Parameters::of(self).0.remove(name).filter(|value| !value.is_empty())
    }

    /// What follows `scheme` in `Authorization`.
    pub(crate) fn credentials(&self, scheme: &str) -> Option<&str> {
        let mut lines = self.header("authorization").filter_map(|line| line.split_once(' '));
        Some(lines.find(|(named, _)| named.eq_ignore_ascii_case(scheme))?.1)
    }
}

/// The client's name and its secret.
pub(super) fn client_in(request: &HttpRequest, asked: &Parameters) -> (String, String) {
    let basic = || {
        let decoded = BASE64_STANDARD.decode(request.credentials("basic")?).ok()?;
        let decoded = String::from_utf8(decoded).ok()?;
        let (id, secret) = decoded.rsplit_once(':')?;
        let plain = |text| Parameters::parse(&format!("text={text}")).get("text").to_owned();
        Some((plain(id), plain(secret)))
    };
    basic().unwrap_or_else(|| (asked.get("client_id").into(), asked.get("client_secret").into()))
}
