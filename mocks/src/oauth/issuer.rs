//! One issuer's endpoints.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::response::Response;
use base64::prelude::*;
use parking_lot::{Mutex, MutexGuard};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::clients::Registry;
use super::ledger::{AccessToken, Code, Grant, Ledger, RefreshToken, TokenState};
use super::metadata::{OWN_QUERY, name_at};
use super::request::{Parameters, Refusal, client_in, demand};
use super::{Answer, Exchange};
use crate::current::{
    Event, HttpRequest, IssuerSecrets, Journal, Oauth, Quirk, Renewal, RequestKind,
};
use crate::listener::{json, respond, status};

/// RFC 7636 4.1.
pub const VERIFIER_LENGTHS: RangeInclusive<usize> = 43..=128;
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
    #[strum(to_string = "the issuer gives a token for a client's credentials")]
    Granted,
    #[strum(to_string = "the server begins to demand more scope")]
    DemandedScope,
}

/// PKCE's S256.
pub fn challenge_of(verifier: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier))
}

/// An issuer's dealings for one server.
pub(crate) struct Issuer {
    pub journal: Journal,
    secrets: IssuerSecrets,
    clients: Arc<Registry>,
    ledger: Mutex<Ledger>,
}

impl Issuer {
    pub fn new(journal: &Journal, secrets: IssuerSecrets) -> Self {
        let clients = Arc::new(Registry::new(&secrets.client_secret));
        Self { journal: journal.clone(), secrets, clients, ledger: Mutex::default() }
    }

    pub fn share_clients_of(&mut self, other: &Self) {
        self.clients = other.clients.clone();
    }

    pub fn answer(&self, exchange @ Exchange { request, oauth, .. }: &Exchange<'_>) -> Response {
        let asked = Parameters::of(request);
        let answer = match request.kind {
            RequestKind::OauthRegistration => {
                self.clients.register(&request.body, oauth).map(|client| json(201, &client))
            }
            RequestKind::OauthAuthorization => self.authorize(&asked, exchange),
            RequestKind::OauthToken => self.give_tokens(&asked, exchange),
            _ => Ok(self.revoke_one(asked.get("token"))),
        };
        answer.unwrap_or_else(|(error, description)| {
            let code = if error == "invalid_client" { 401 } else { 400 };
            json(code, &json!({ "error": error, "error_description": description }))
        })
    }

    /// `None` unless the token is good.
    pub fn grant_of(&self, access_token: &str) -> Option<Grant> {
        self.ledger().grant_of(access_token)
    }

    /// Whether the request's form holds a code or a token of its own.
    pub fn knows_secret_in(&self, request: &HttpRequest) -> bool {
        let IssuerSecrets { code, access_token, refresh_token, .. } = &self.secrets;
        let is_own = |value: &String| {
            [code, access_token, refresh_token].iter().any(|stem| value.starts_with(*stem))
        };
        Parameters::of(request).0.values().any(is_own)
    }

    pub fn has_expired(&self) -> bool {
        self.ledger().has_expired
    }

    /// Ends every access token. Gives the time for which a host may still think that one lasts.
    pub fn expire(&self) -> Duration {
        let mut ledger = self.ledger();
        ledger.has_expired = true;
        let tokens = std::mem::take(&mut ledger.access_tokens).into_values();
        tokens
            .map(|token| token.lifetime.saturating_sub(token.issued.elapsed()))
            .max()
            .unwrap_or_default()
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

    fn authorize(&self, asked: &Parameters, exchange: &Exchange<'_>) -> Result<Response, Refusal> {
        let Exchange { oauth, addresses, .. } = exchange;
        let client = asked.get("client_id");
        let mut callback =
            self.clients.named(client, oauth)?.callback(asked.get("redirect_uri"))?;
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
        check_own_query(exchange)?;
        check_resource(asked, exchange)?;
        let mut ledger = self.ledger();
        ledger.logins += 1;
        let grant = Grant {
            client: client.into(),
            account: Some(ledger.logins),
            scope: scope_in(asked, oauth),
        };
        let challenge = (!challenge.is_empty()).then(|| (method.into(), challenge.into()));
        let code = ledger.fresh(&self.secrets.code);
        ledger.codes.insert(
            code.clone(),
            Code { grant, redirect: asked.get("redirect_uri").into(), challenge },
        );
        let honest = json!({ "code": code, "state": asked.0.get("state"), "iss": name_at(oauth.at, oauth, addresses) });
        for (name, value) in
            exchange.spoil(Answer::Callback, honest).as_object().into_iter().flatten()
        {
            callback.query_pairs_mut().extend_pairs(value.as_str().map(|value| (name, value)));
        }
        self.tell(IssuerAct::Approved);
        Ok(respond(302, &[("location", callback.as_str())], ""))
    }

    fn give_tokens(
        &self,
        asked: &Parameters,
        exchange: &Exchange<'_>,
    ) -> Result<Response, Refusal> {
        let Exchange { request, oauth, .. } = exchange;
        let (client, secret) = client_in(request, asked);
        let known = self.clients.named(&client, oauth)?;
        demand(
            known.takes(&secret) || oauth.lax,
            ("invalid_client", "the client's secret is wrong"),
        )?;
        demand(
            !oauth.has(Quirk::OnlyBasic) || asked.get("client_secret").is_empty(),
            ("invalid_request", "the client's secret belongs in `Authorization` alone"),
        )?;
        check_own_query(exchange)?;
        check_resource(asked, exchange)?;
        let (act, grant) = match asked.get("grant_type") {
            "refresh_token" => {
                demand(
                    !(oauth.has(Quirk::OnlyRegisteredGrants) && known.lacks_refresh),
                    ("unauthorized_client", "the client did not register `refresh_token`"),
                )?;
                demand(
                    !(oauth.has(Quirk::ResourceInRefresh) && asked.get("resource").is_empty()),
                    ("invalid_target", "`resource` is missing"),
                )?;
                (IssuerAct::Refreshed, self.use_refresh_token(asked, &client, oauth)?)
            }
            "client_credentials" if oauth.is_for_machine() => {
                (IssuerAct::Granted, Grant { client, account: None, scope: scope_in(asked, oauth) })
            }
            kind if kind == "authorization_code" || oauth.lax => {
                (IssuerAct::Redeemed, self.use_code(asked, &client, oauth.lax)?)
            }
            _ => return Err(("unsupported_grant_type", "`grant_type` is unknown")),
        };
        let mut answer = self.issue_access_token(&grant, oauth);
        match oauth.renewal.filter(|_| act == IssuerAct::Refreshed) {
            Some(Renewal::Repeats) => answer["refresh_token"] = asked.get("refresh_token").into(),
            None if oauth.gives_refresh_tokens() => {
                answer["refresh_token"] = self.issue_refresh_token(grant).into()
            }
            Some(Renewal::LeavesOut) | None => {}
        }
        self.tell(act);
        Ok(json(200, &exchange.spoil(Answer::Tokens, answer)))
    }

    fn use_code(&self, asked: &Parameters, client: &str, is_lax: bool) -> Result<Grant, Refusal> {
        let code = self.ledger().codes.remove(asked.get("code"));
        let code = code.ok_or(("invalid_grant", "the code is unknown, or was used"))?;
        // OAuth 2.1 lets a client leave the address out here.
        let is_same_redirect =
            code.redirect.is_empty() || ["", &code.redirect].contains(&asked.get("redirect_uri"));
        demand(
            is_lax || (code.grant.client == client && is_same_redirect),
            ("invalid_grant", "the code is another client's"),
        )?;
        let verifier = asked.get("code_verifier");
        demand(
            is_lax || VERIFIER_LENGTHS.contains(&verifier.len()),
            ("invalid_grant", "a verifier has 43 to 128 characters"),
        )?;
        let is_verified = code.challenge.is_none_or(|(method, challenge)| {
            challenge == if method == "S256" { challenge_of(verifier) } else { verifier.into() }
        });
        demand(is_verified, ("invalid_grant", "the verifier does not fit the challenge"))?;
        Ok(code.grant)
    }

    fn use_refresh_token(
        &self,
        asked: &Parameters,
        client: &str,
        oauth: &Oauth,
    ) -> Result<Grant, Refusal> {
        let mut ledger = self.ledger();
        let token = ledger.refresh_tokens.get_mut(asked.get("refresh_token"));
        let token = token.filter(|token| oauth.lax || token.grant.client == client);
        let token = token.ok_or(("invalid_grant", "the refresh token is unknown"))?;
        demand(token.state != TokenState::Used, ("invalid_grant", "the refresh token was used"))?;
        demand(token.state != TokenState::Revoked, ("invalid_grant", "the login was revoked"))?;
        if oauth.renewal.is_none() {
            token.state = TokenState::Used;
        }
        Ok(token.grant.clone())
    }

    fn issue_access_token(&self, grant: &Grant, oauth: &Oauth) -> Value {
        let mut ledger = self.ledger();
        let seconds = oauth.expires_in.filter(|_| !ledger.has_expired).unwrap_or(USUAL_LIFETIME_S);
        let token = oauth.token.clone().unwrap_or_else(|| ledger.fresh(&self.secrets.access_token));
        let kind = if oauth.has(Quirk::LowerCaseType) { "bearer" } else { "Bearer" };
        let mut answer =
            json!({ "access_token": token, "token_type": kind, "expires_in": seconds });
        if !grant.scope.is_empty() {
            answer["scope"] = grant.scope.join(" ").into();
        }
        let (issued, lifetime) = (Instant::now(), Duration::from_secs(seconds));
        ledger.access_tokens.insert(token, AccessToken { grant: grant.clone(), issued, lifetime });
        answer
    }

    fn issue_refresh_token(&self, grant: Grant) -> String {
        let mut ledger = self.ledger();
        let token = ledger.fresh(&self.secrets.refresh_token);
        ledger
            .refresh_tokens
            .insert(token.clone(), RefreshToken { grant, state: TokenState::Good });
        token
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

/// With none asked for, an issuer may grant its default (RFC 6749 3.3).
fn scope_in(asked: &Parameters, oauth: &Oauth) -> Vec<String> {
    let named = Vec::from_iter(asked.get("scope").split_whitespace());
    let scope = if named.is_empty() { oauth.scope_demanded(false) } else { named };
    scope.into_iter().map(String::from).collect()
}

fn check_own_query(Exchange { request, oauth, .. }: &Exchange<'_>) -> Result<(), Refusal> {
    let (_, query) = request.path.split_once('?').unwrap_or_default();
    demand(
        !oauth.has(Quirk::QueryInEndpoints) || query.split('&').any(|part| part == OWN_QUERY),
        ("invalid_request", "the endpoint's own query is lost"),
    )
}

fn check_resource(asked: &Parameters, exchange: &Exchange<'_>) -> Result<(), Refusal> {
    let resource = asked.get("resource");
    demand(
        exchange.oauth.lax || resource.is_empty() || covers(resource, exchange.url),
        ("invalid_target", "`resource` names another server"),
    )
}

/// Whether `resource` is the server at `url`, or a part of its origin that holds it.
pub(crate) fn covers(resource: &str, url: &str) -> bool {
    let (Ok(resource), Ok(url)) = (url::Url::parse(resource), url::Url::parse(url)) else {
        return false;
    };
    let folder = |url: &url::Url| format!("{}/", url.path().trim_end_matches('/'));
    resource.origin() == url.origin() && folder(&url).starts_with(&folder(&resource))
}
