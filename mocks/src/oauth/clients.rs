//! The clients that an issuer knows.

use std::collections::BTreeMap;

use parking_lot::Mutex;
use serde_json::Value;
use url::Url;

use super::request::{Refusal, demand};
use crate::current::{Clients, Oauth};

/// The name of the client that an issuer knows beforehand. Its secret is the issuer's stem itself.
pub const PRE_REGISTERED_CLIENT: &str = "pre-registered-client";

/// Servers that share an issuer share this.
pub(super) struct Registry {
    secret_stem: String,
    registered: Mutex<BTreeMap<String, Client>>,
}

#[derive(Clone, Default)]
pub(super) struct Client {
    secret: String,
    /// One that asked to be a public client may leave its secret out.
    needs_secret: bool,
    /// It registered without the grant `refresh_token`.
    pub lacks_refresh: bool,
    /// With none, any will do.
    redirects: Vec<String>,
}

impl Registry {
    pub fn new(secret_stem: &str) -> Self {
        Self { secret_stem: secret_stem.into(), registered: Mutex::default() }
    }

    pub fn register(&self, body: &str, oauth: &Oauth) -> Result<Value, Refusal> {
        demand(!oauth.has_configured_client(), ("access_denied", "it takes no new clients"))?;
        let Ok(mut answer @ Value::Object(_)) = serde_json::from_str(body) else {
            return Err(("invalid_client_metadata", "the body is no JSON object"));
        };
        let redirects: Vec<String> =
            serde_json::from_value(answer["redirect_uris"].clone()).unwrap_or_default();
        demand(
            oauth.lax || !redirects.is_empty(),
            ("invalid_redirect_uri", "`redirect_uris` is missing"),
        )?;
        let mut registered = self.registered.lock();
        let number = registered.len() + 1;
        let (id, mut client) =
            (format!("client-{number}"), Client { redirects, ..Client::default() });
        let mut grants = answer["grant_types"].as_array().into_iter().flatten();
        client.lacks_refresh = !grants.any(|grant| grant == "refresh_token");
        if oauth.clients != Some(Clients::Public) {
            let wanted = answer["token_endpoint_auth_method"].as_str().unwrap_or_default();
            client.needs_secret = wanted.starts_with("client_secret");
            client.secret = format!("{}-{number}", self.secret_stem);
            answer["client_secret"] = client.secret.as_str().into();
            answer["client_secret_expires_at"] = 0.into();
        }
        answer["client_id"] = id.as_str().into();
        answer["token_endpoint_auth_method"] = authentication_at(oauth).into();
        registered.insert(id, client);
        Ok(answer)
    }

    pub fn named(&self, id: &str, oauth: &Oauth) -> Result<Client, Refusal> {
        let known = if oauth.has_configured_client() && id == PRE_REGISTERED_CLIENT {
            let secret = self.secret_stem.clone();
            Some(Client { secret, needs_secret: true, ..Client::default() })
        } else if oauth.clients == Some(Clients::MetadataDocument) && id.starts_with("https://") {
            Some(Client::default())
        } else {
            self.registered.lock().get(id).cloned()
        };
        known
            .or(oauth.lax.then(Client::default))
            .ok_or(("invalid_client", "it knows no such client"))
    }
}

impl Client {
    pub fn takes(&self, secret: &str) -> bool {
        secret == self.secret || (secret.is_empty() && !self.needs_secret)
    }

    /// Where a login that names `asked` sends the user back.
    pub fn callback(&self, asked: &str) -> Result<Url, Refusal> {
        // A client with one registered address may leave it out (RFC 6749 3.1.2.3).
        let address = match (asked, &self.redirects[..]) {
            ("", [only]) => only,
            _ => asked,
        };
        let callback =
            Url::parse(address).or(Err(("invalid_request", "`redirect_uri` is no address")))?;
        let is_registered = self.redirects.iter().any(|known| is_same_callback(known, &callback));
        demand(
            is_registered || self.redirects.is_empty(),
            ("invalid_request", "`redirect_uri` is not registered"),
        )?;
        Ok(callback)
    }
}

/// How a client proves itself at the token endpoint.
pub(super) fn authentication_at(oauth: &Oauth) -> &'static str {
    match oauth.clients {
        Some(Clients::Public) => "none",
        _ if oauth.basic => "client_secret_basic",
        _ => "client_secret_post",
    }
}

/// A native program may listen on any port (RFC 8252, section 7.3).
fn is_same_callback(registered: &str, asked: &Url) -> bool {
    Url::parse(registered).is_ok_and(|mut registered| {
        let _ = registered.set_port(asked.port());
        registered == *asked
    })
}
