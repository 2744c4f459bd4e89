//! One issuer's endpoints.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use axum::response::Response;
use base64::prelude::*;
use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::ledger::{Client, Code, Ledger, RefreshToken, TokenState};
use super::metadata::name_at;
use super::{Answer, Exchange};
use crate::current::{
    Clients, Event, HttpRequest, IssuerSecrets, Journal, Oauth, PRE_REGISTERED_CLIENT, RequestKind,
};
use crate::listener::{json, respond, status};

const USUAL_LIFETIME_S: u64 = 3600;

/// What an issuer did. Its text is how a timeline tells it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum IssuerAct {
    #[strum(to_string = "the issuer approves a login")]
    Approved,
    #[strum(to_string = "the issuer gives tokens for a code")]
    Redeemed,
    #[strum(to_string = "the issuer gives tokens for a refresh token")]
    Refreshed,
    #[strum(to_string = "the access token expires")]
    Expired,
    #[strum(to_string = "the issuer revokes the login")]
    Revoked,
    #[strum(to_string = "the server changes what it says of its issuer")]
    Changed,
}

/// PKCE's S256.
pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

pub(crate) struct Issuer {
    pub journal: Journal,
    secrets: IssuerSecrets,
    ledger: Mutex<Ledger>,
}

struct Parameters(BTreeMap<String, String>);

/// An `error` of RFC 6749, and what is wrong.
type Refusal = (&'static str, &'static str);

impl Parameters {
    fn of(text: &str) -> Self {
        Self(form_urlencoded::parse(text.as_bytes()).into_owned().collect())
    }

    /// Empty where it is absent.
    fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

fn demand(holds: bool, refusal: Refusal) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(refusal) }
}

impl Issuer {
    pub fn new(journal: &Journal, secrets: IssuerSecrets) -> Self {
        Self { journal: journal.clone(), secrets, ledger: Mutex::default() }
    }

    pub fn answer(&self, exchange @ Exchange { request, oauth, .. }: &Exchange<'_>) -> Response {
        let answer = match request.kind {
            RequestKind::OauthRegistration => self.register(&request.body, oauth),
            RequestKind::OauthAuthorization => {
                let (_, query) = request.path.split_once('?').unwrap_or_default();
                // Some hosts add their own `?` to an address that has one.
                self.authorize(&Parameters::of(&query.replace('?', "&")), exchange)
            }
            RequestKind::OauthToken => self.give_tokens(exchange),
            _ => Ok(self.revoke_one(Parameters::of(&request.body).get("token"))),
        };
        answer.unwrap_or_else(|(error, description)| {
            let code = if error == "invalid_client" { 401 } else { 400 };
            json(code, &json!({ "error": error, "error_description": description }))
        })
    }

    pub fn accepts(&self, access_token: &str) -> bool {
        self.ledger().accepts(access_token)
    }

    pub fn has_expired(&self) -> bool {
        self.ledger().has_expired
    }

    /// Ends every access token. Gives the time for which a host may still think that one lasts.
    pub fn expire(&self) -> Duration {
        let mut ledger = self.ledger();
        ledger.has_expired = true;
        let tokens = std::mem::take(&mut ledger.access_tokens).into_values();
        tokens.map(|(at, lifetime)| lifetime.saturating_sub(at.elapsed())).max().unwrap_or_default()
    }

    pub fn revoke_refresh_tokens(&self) {
        let mut ledger = self.ledger();
        let good =
            ledger.refresh_tokens.values_mut().filter(|token| token.state == TokenState::Good);
        good.for_each(|token| token.state = TokenState::Revoked);
    }

    pub fn tell(&self, act: IssuerAct) {
        self.journal.record(Event::Issuer { act });
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock()
    }

    fn register(&self, body: &str, oauth: &Oauth) -> Result<Response, Refusal> {
        demand(
            oauth.clients != Some(Clients::PreRegistered),
            ("access_denied", "it takes no new clients"),
        )?;
        let Ok(mut answer @ Value::Object(_)) = serde_json::from_str(body) else {
            return Err(("invalid_client_metadata", "the body is no JSON object"));
        };
        let redirects: Vec<String> =
            serde_json::from_value(answer["redirect_uris"].clone()).unwrap_or_default();
        demand(
            oauth.lax || !redirects.is_empty(),
            ("invalid_redirect_uri", "`redirect_uris` is missing"),
        )?;
        let mut ledger = self.ledger();
        let (id, secret) = (ledger.fresh("client"), ledger.fresh(&self.secrets.client_secret));
        let needs_secret = answer["token_endpoint_auth_method"]
            .as_str()
            .is_some_and(|method| method.starts_with("client_secret"));
        answer["client_id"] = id.as_str().into();
        answer["client_secret"] = secret.as_str().into();
        answer["client_secret_expires_at"] = 0.into();
        answer["token_endpoint_auth_method"] =
            if oauth.basic { "client_secret_basic" } else { "client_secret_post" }.into();
        ledger.clients.insert(id, Client { secret, needs_secret, redirects });
        Ok(json(201, &answer))
    }

    fn client_named(&self, id: &str, oauth: &Oauth) -> Result<Client, Refusal> {
        let known = match oauth.clients {
            Some(Clients::PreRegistered) if id == PRE_REGISTERED_CLIENT => Some(Client {
                secret: self.secrets.client_secret.clone(),
                needs_secret: true,
                redirects: Vec::new(),
            }),
            Some(Clients::MetadataDocument) if id.starts_with("https://") => {
                Some(Client::default())
            }
            _ => self.ledger().clients.get(id).cloned(),
        };
        known
            .or(oauth.lax.then(Client::default))
            .ok_or(("invalid_client", "it knows no such client"))
    }

    fn authorize(&self, asked: &Parameters, exchange: &Exchange<'_>) -> Result<Response, Refusal> {
        let Exchange { oauth, addresses, .. } = exchange;
        let (client_id, redirect) = (asked.get("client_id"), asked.get("redirect_uri"));
        let client = self.client_named(client_id, oauth)?;
        let mut callback =
            Url::parse(redirect).or(Err(("invalid_request", "`redirect_uri` is no address")))?;
        let is_registered = client.redirects.iter().any(|known| is_same_callback(known, &callback));
        demand(
            is_registered || client.redirects.is_empty(),
            ("invalid_request", "`redirect_uri` is not registered"),
        )?;
        let (method, challenge) = (asked.get("code_challenge_method"), asked.get("code_challenge"));
        if !oauth.lax {
            demand(
                asked.get("response_type") == "code",
                ("unsupported_response_type", "it must be `code`"),
            )?;
            demand(
                method == "S256" && !challenge.is_empty(),
                ("invalid_request", "PKCE with S256 is required"),
            )?;
        }

        let mut ledger = self.ledger();
        let code = ledger.fresh(&self.secrets.code);
        let honest = json!({ "code": code, "state": asked.0.get("state"), "iss": name_at(oauth.at, oauth, addresses) });
        for (name, value) in
            exchange.spoil(Answer::Callback, honest).as_object().into_iter().flatten()
        {
            callback.query_pairs_mut().extend_pairs(value.as_str().map(|value| (name, value)));
        }
        let challenge = (!challenge.is_empty()).then(|| (method.into(), challenge.into()));
        ledger
            .codes
            .insert(code, Code { client: client_id.into(), redirect: redirect.into(), challenge });
        self.tell(IssuerAct::Approved);
        Ok(respond(302, &[("location", callback.as_str())], ""))
    }

    fn give_tokens(&self, exchange: &Exchange<'_>) -> Result<Response, Refusal> {
        let Exchange { request, oauth, .. } = exchange;
        let asked = Parameters::of(&request.body);
        let (client_id, secret) = basic_credentials(request)
            .unwrap_or_else(|| (asked.get("client_id").into(), asked.get("client_secret").into()));
        let client = self.client_named(&client_id, oauth)?;
        let may_go_without = secret.is_empty() && !client.needs_secret;
        demand(
            oauth.lax || may_go_without || secret == client.secret,
            ("invalid_client", "the client's secret is wrong"),
        )?;
        let act = match asked.get("grant_type") {
            "refresh_token" => self.use_refresh_token(&asked, &client_id, oauth.lax)?,
            "authorization_code" => self.use_code(&asked, &client_id, oauth.lax)?,
            _ if oauth.lax => self.use_code(&asked, &client_id, true)?,
            _ => return Err(("unsupported_grant_type", "`grant_type` is unknown")),
        };
        self.tell(act);
        Ok(json(200, &exchange.spoil(Answer::Tokens, self.issue_tokens(client_id, oauth))))
    }

    fn use_code(
        &self,
        asked: &Parameters,
        client: &str,
        is_lax: bool,
    ) -> Result<IssuerAct, Refusal> {
        let code = self.ledger().codes.remove(asked.get("code"));
        let code = code.ok_or(("invalid_grant", "the code is unknown, or was used"))?;
        // OAuth 2.1 lets a client leave the address out here.
        let is_same_redirect = ["", &code.redirect].contains(&asked.get("redirect_uri"));
        demand(
            is_lax || (code.client == client && is_same_redirect),
            ("invalid_grant", "the code is another client's"),
        )?;
        let verifier = asked.get("code_verifier");
        let is_verified = code.challenge.is_none_or(|(method, challenge)| {
            challenge == if method == "S256" { challenge_of(verifier) } else { verifier.into() }
        });
        demand(is_verified, ("invalid_grant", "the verifier does not fit the challenge"))?;
        Ok(IssuerAct::Redeemed)
    }

    fn use_refresh_token(
        &self,
        asked: &Parameters,
        client: &str,
        is_lax: bool,
    ) -> Result<IssuerAct, Refusal> {
        let mut ledger = self.ledger();
        let token = ledger.refresh_tokens.get_mut(asked.get("refresh_token"));
        let token = token.filter(|token| is_lax || token.client == client);
        let token = token.ok_or(("invalid_grant", "the refresh token is unknown"))?;
        match token.state {
            TokenState::Good => {
                token.state = TokenState::Used;
                Ok(IssuerAct::Refreshed)
            }
            TokenState::Used => Err(("invalid_grant", "the refresh token was used")),
            TokenState::Revoked => Err(("invalid_grant", "the login was revoked")),
        }
    }

    fn issue_tokens(&self, client: String, oauth: &Oauth) -> Value {
        let mut ledger = self.ledger();
        let seconds = oauth.expires_in.filter(|_| !ledger.has_expired).unwrap_or(USUAL_LIFETIME_S);
        let access_token =
            oauth.token.clone().unwrap_or_else(|| ledger.fresh(&self.secrets.access_token));
        let mut answer =
            json!({ "access_token": access_token, "token_type": "Bearer", "expires_in": seconds });
        ledger.access_tokens.insert(access_token, (Instant::now(), Duration::from_secs(seconds)));
        if oauth.refreshes.unwrap_or(oauth.token.is_none()) {
            let token = ledger.fresh(&self.secrets.refresh_token);
            answer["refresh_token"] = token.as_str().into();
            ledger.refresh_tokens.insert(token, RefreshToken { client, state: TokenState::Good });
        }
        answer
    }

    fn revoke_one(&self, token: &str) -> Response {
        let mut ledger = self.ledger();
        ledger.access_tokens.remove(token);
        ledger
            .refresh_tokens
            .entry(token.into())
            .and_modify(|token| token.state = TokenState::Revoked);
        status(200)
    }
}

/// A native program may listen on any port (RFC 8252, section 7.3).
fn is_same_callback(registered: &str, asked: &Url) -> bool {
    Url::parse(registered).is_ok_and(|mut registered| {
        let _ = registered.set_port(asked.port());
        registered == *asked
    })
}

fn basic_credentials(request: &HttpRequest) -> Option<(String, String)> {
    let encoded = request.header("authorization").next()?.strip_prefix("Basic ")?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let (id, secret) = decoded.rsplit_once(':')?;
    let plain = |text| Parameters::of(&format!("text={text}")).get("text").to_owned();
    Some((plain(id), plain(secret)))
}
