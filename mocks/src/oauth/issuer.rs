//! One issuer's endpoints.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::response::Response;
use base64::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::ledger::{Client, Code, Ledger, RefreshToken, Standing};
use super::metadata::{claimed_name, false_resource, name_at};
use crate::current::{
    Clients, Destination, Event, HttpRequest, IssuerFault, IssuerSecrets, Journal, Oauth,
    PRE_REGISTERED_CLIENT, RequestKind,
};
use crate::listener::{json, respond, status};
use crate::server::Addresses;

const USUAL_LIFETIME_S: u64 = 3600;

/// What happened at an issuer. Its text is how a timeline tells it.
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
    #[strum(to_string = "a login is begun without an S256 challenge")]
    AskedWithoutS256,
    #[strum(to_string = "a login is begun at an issuer that offers no S256")]
    AskedDespiteNoPkce,
    #[strum(to_string = "a login is begun from metadata that names another issuer")]
    AskedDespiteOtherName,
    #[strum(to_string = "a token is asked for another server than the configured one")]
    AskedForOtherResource,
    #[strum(to_string = "a code is sent that came back without the host's own `state`")]
    SentCodeOfOtherState,
    #[strum(to_string = "a code is sent that came back with another issuer's `iss`")]
    SentCodeOfOtherIssuer,
    #[strum(to_string = "a code is redeemed with the verifier of an earlier login")]
    SentUsedVerifier,
    #[strum(to_string = "a refresh token is sent that was already used")]
    SentUsedRefreshToken,
    #[strum(to_string = "a refresh token is sent that the issuer had declared dead")]
    SentDeadRefreshToken,
}

/// PKCE's S256.
pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

pub(crate) struct Issuer {
    journal: Journal,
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

    pub fn answer(&self, request: &HttpRequest, oauth: &Oauth, addresses: &Addresses) -> Response {
        let answer = match request.kind {
            RequestKind::OauthRegistration => self.register(&request.body, oauth),
            RequestKind::OauthAuthorization => {
                let (_, query) = request.path.split_once('?').unwrap_or_default();
                // Some hosts add their own `?` to an address that has one.
                self.authorize(&Parameters::of(&query.replace('?', "&")), oauth, addresses)
            }
            RequestKind::OauthToken => self.exchange(request, oauth),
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
        let good = ledger.refresh_tokens.values_mut().filter(|one| one.standing == Standing::Good);
        good.for_each(|token| token.standing = Standing::Revoked);
    }

    pub fn tell(&self, act: IssuerAct) {
        self.journal.record(Event::Issuer { act });
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().expect("no holder panics")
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

    fn authorize(
        &self,
        asked: &Parameters,
        oauth: &Oauth,
        addresses: &Addresses,
    ) -> Result<Response, Refusal> {
        self.tell_faults_of(asked, oauth, addresses);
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

        let (state, iss, if_redeemed) = forge(asked.0.get("state").cloned(), oauth, addresses);
        let mut ledger = self.ledger();
        let code = ledger.fresh(&self.secrets.code);
        let state = state.map(|state| ("state", state));
        callback
            .query_pairs_mut()
            .append_pair("code", &code)
            .extend_pairs(state)
            .append_pair("iss", &iss);
        let challenge = (!challenge.is_empty()).then(|| (method.into(), challenge.into()));
        ledger.codes.insert(
            code,
            Code { client: client_id.into(), redirect: redirect.into(), challenge, if_redeemed },
        );
        self.tell(IssuerAct::Approved);
        Ok(respond(302, &[("location", callback.as_str())], ""))
    }

    fn tell_faults_of(&self, asked: &Parameters, oauth: &Oauth, addresses: &Addresses) {
        if matches!(oauth.fault, Some(IssuerFault::NoPkce | IssuerFault::PlainPkce)) {
            return self.tell(IssuerAct::AskedDespiteNoPkce);
        }
        if claimed_name(oauth, addresses) != name_at(oauth.at, oauth, addresses) {
            self.tell(IssuerAct::AskedDespiteOtherName);
        }
        if false_resource(oauth, addresses)
            .is_some_and(|other| asked.get("resource").starts_with(&other))
        {
            self.tell(IssuerAct::AskedForOtherResource);
        }
        // A probe of the page's bare address begins no login.
        let has_s256 =
            asked.get("code_challenge_method") == "S256" && !asked.get("code_challenge").is_empty();
        if !has_s256 && !asked.get("client_id").is_empty() {
            self.tell(IssuerAct::AskedWithoutS256);
        }
    }

    fn exchange(&self, request: &HttpRequest, oauth: &Oauth) -> Result<Response, Refusal> {
        let asked = Parameters::of(&request.body);
        let (client_id, secret) = basic_credentials(request)
            .unwrap_or_else(|| (asked.get("client_id").into(), asked.get("client_secret").into()));
        // Before any other refusal, since it is the sending that counts.
        self.tell_faults_in(&asked);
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
        Ok(json(200, &self.issue_tokens(client_id, oauth)))
    }

    fn tell_faults_in(&self, asked: &Parameters) {
        let ledger = self.ledger();
        let of_code = ledger.codes.get(asked.get("code")).and_then(|code| code.if_redeemed);
        let of_token =
            match ledger.refresh_tokens.get(asked.get("refresh_token")).map(|one| one.standing) {
                Some(Standing::Used) => Some(IssuerAct::SentUsedRefreshToken),
                Some(Standing::DeclaredDead) => Some(IssuerAct::SentDeadRefreshToken),
                _ => None,
            };
        of_code.into_iter().chain(of_token).for_each(|act| self.tell(act));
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
        if !verifier.is_empty() && !self.ledger().verifiers.insert(verifier.into()) {
            self.tell(IssuerAct::SentUsedVerifier);
        }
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
        match token.standing {
            Standing::Good => {
                token.standing = Standing::Used;
                Ok(IssuerAct::Refreshed)
            }
            Standing::Used => Err(("invalid_grant", "the refresh token was used")),
            Standing::Revoked | Standing::DeclaredDead => {
                token.standing = Standing::DeclaredDead;
                Err(("invalid_grant", "the login was revoked"))
            }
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
            ledger.refresh_tokens.insert(token, RefreshToken { client, standing: Standing::Good });
        }
        if oauth.has(IssuerFault::MalformedTokens) {
            (answer["token_type"], answer["expires_in"]) = (json!(["Bearer"]), "soon".into());
        }
        answer
    }

    fn revoke_one(&self, token: &str) -> Response {
        let mut ledger = self.ledger();
        ledger.access_tokens.remove(token);
        ledger
            .refresh_tokens
            .entry(token.into())
            .and_modify(|one| one.standing = Standing::Revoked);
        status(200)
    }
}

/// The `state` and the `iss` with which a code comes back, and what it means to redeem that code.
fn forge(
    state: Option<String>,
    oauth: &Oauth,
    addresses: &Addresses,
) -> (Option<String>, String, Option<IssuerAct>) {
    let name = name_at(oauth.at, oauth, addresses);
    let (of_state, of_issuer) =
        (Some(IssuerAct::SentCodeOfOtherState), Some(IssuerAct::SentCodeOfOtherIssuer));
    match (oauth.fault, state) {
        (Some(IssuerFault::WrongState), Some(mut state)) => {
            let last = if state.pop() == Some('a') { 'b' } else { 'a' };
            (Some(format!("{state}{last}")), name, of_state)
        }
        (Some(IssuerFault::OddState), Some(_)) => (Some("odd state!".into()), name, of_state),
        (Some(IssuerFault::NoState), Some(_)) => (None, name, of_state),
        (Some(IssuerFault::WrongIss | IssuerFault::UnannouncedIss), state) => {
            (state, addresses.origin(Destination::Bystander), of_issuer)
        }
        (Some(IssuerFault::LongerIss), state) => (state, format!("{name}/other"), of_issuer),
        (_, state) => (state, name, None),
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
