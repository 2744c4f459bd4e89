//! OAuth through `rmcp`, with every request sent by the same [`HttpClient`] as MCP's.

mod machine;
mod refresh;
mod store;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, AuthorizationMetadata,
    AuthorizationMetadataSource, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore, OAuthClientConfig, OAuthHttpClient, OAuthHttpClientFuture,
    OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

pub(crate) use self::machine::Machine;
use self::refresh::Refresher;
use self::store::{Saved, TokenStore};
use crate::HttpClient;
use crate::config::OauthClient;
use crate::events::is_event_stream;
use crate::http::{LastChallenge, Redirects, read_body};
use crate::masking::{is_key_in_path, keys_in};
use crate::network::is_loopback;
use crate::transport::JSON_OR_EVENTS;

const MAX_ANSWER_BYTES: usize = 1024 * 1024;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Nothing listens there: whoever plays the browser hands the address back.
pub(crate) const CALLBACK: &str = "http://127.0.0.1:1/callback";

impl OAuthHttpClient for HttpClient {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(asked.request)?;
            check_encrypted(request.url())?;
            *request.timeout_mut() = Some(asked.timeout.unwrap_or(DEFAULT_TIMEOUT));
            let redirects = match asked.redirect_policy {
                OAuthHttpRedirectPolicy::Follow => Redirects::Follow,
                _ => Redirects::HandBack,
            };
            self.mask.remember_form(
                request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default(),
            );
            let response = self.send_with(request, redirects).await?;
            let mut answer = http::Response::new(Vec::new());
            *answer.status_mut() = response.status();
            *answer.headers_mut() = response.headers().clone();
            // Discovery begins with a GET of the MCP endpoint, which may open an endless stream.
            if !is_event_stream(&response) {
                *answer.body_mut() = read_body(response, MAX_ANSWER_BYTES).await?;
            }
            Ok(answer)
        })
    }
}

/// One server's OAuth state.
#[derive(Default)]
pub(crate) struct Login {
    store: TokenStore,
    pub challenge: LastChallenge,
}

impl Login {
    /// Without a folder, the tokens are kept in memory. `entry` tells apart the entries that have one URL.
    pub fn new(folder: Option<&Path>, url: &Url, entry: Option<&str>) -> Self {
        Self { store: TokenStore::new(folder, url, entry), ..Self::default() }
    }

    /// It waits for a refresh that is under way, which would store the tokens again.
    pub async fn forget(&self) -> Result<(), AuthError> {
        let _turn = self.store.take_turn().await?;
        self.store.write(None)
    }

    /// Whether another process has logged out, refreshed or logged in anew since `token` was stored.
    pub fn has_dropped(&self, token: &SecretString) -> bool {
        self.store.read().is_ok_and(|saved| {
            let answer = serde_json::json!(saved.map(|saved| saved.credentials.token_response));
            answer["access_token"] != token.expose_secret()
        })
    }

    /// The manager knows the issuer's metadata, which is also given.
    async fn discover(
        &self,
        url: &Url,
        http: &HttpClient,
    ) -> Result<(AuthorizationManager, AuthorizationMetadata), AuthError> {
        check_encrypted(url)?;
        if self.challenge.lock().is_none() {
            provoke_challenge(url, http).await;
        }
        let mut manager = manager_for(without_keys(url), http.clone()).await?;
        let challenge = self.challenge.lock().clone();
        let found = manager.resolve_metadata_from_challenge(challenge.as_deref()).await?;
        // With no metadata to name the `resource`, `rmcp` names the address that it was given.
        if found.source != AuthorizationMetadataSource::ProtectedResourceMetadata
            && without_path_key(url) != without_keys(url)
        {
            manager = manager_for(without_path_key(url), http.clone()).await?;
        }
        check_endpoints(&found.metadata)?;
        manager.set_metadata(found.metadata.clone());
        Ok((manager, found.metadata))
    }

    /// The earlier login stays until the new one has its tokens.
    pub async fn perform(
        &self,
        url: &Url,
        http: HttpClient,
        (client_name, client): (&str, &OauthClient),
        callback: &str,
        browser: impl AsyncFnOnce(String) -> Result<String, String>,
    ) -> Result<(), AuthError> {
        let (mut manager, metadata) = self.discover(url, &http).await?;
        check_before_login(&metadata)?;
        let fresh = InMemoryCredentialStore::new();
        manager.set_credential_store(fresh.clone());
        // A login for more scope must ask for the earlier scopes too.
        let earlier =
            self.store.read().ok().flatten().map(|saved| saved.credentials.granted_scopes);
        let mut scopes = manager.select_initial_scopes(&[]).await;
        for scope in earlier.into_iter().flatten() {
            scopes.extend((!scopes.contains(&scope)).then_some(scope));
        }
        let mut request =
            AuthorizationRequest::new(callback).with_initial_scope_selection().with_scopes(&scopes);
        let takes_documents =
            metadata.additional_fields.get("client_id_metadata_document_supported")
                == Some(&true.into());
        if let Some(id) = &client.id {
            check_issuer(client, &metadata)?;
            request.client_id = Some(id.clone());
            request.client_secret =
                client.secret.as_ref().map(|secret| secret.expose_secret().into());
        } else if let Some(address) = client.metadata_url.as_ref().filter(|_| takes_documents) {
            request = request.with_client_metadata_url(address.as_str());
        } else {
            // Here and not in the session, which would not give the secret that a refresh needs.
            let scopes = Vec::from_iter(scopes.iter().map(String::as_str));
            let registered = manager.register_client(client_name, callback, &scopes).await?;
            (request.client_id, request.client_secret) =
                (Some(registered.client_id), registered.client_secret);
        }
        // A configured secret stays in the configuration, where the user may replace it.
        let client_secret = request.client_secret.clone().filter(|_| client.id.is_none());
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        let page = session.get_authorization_url();
        let resource = resource_in(page);
        let callback = browser(page.into()).await.map_err(AuthError::AuthorizationFailed)?;
        session.handle_callback_url(&callback).await?;
        let credentials = fresh.load().await?;
        self.store.write(
            credentials
                .map(|credentials| Saved::new(metadata, client_secret, credentials, resource)),
        )
    }

    /// A client that sends, and refreshes, the token of an earlier login if there was one.
    pub async fn authorize(
        &self,
        url: &Url,
        http: HttpClient,
        client: &OauthClient,
    ) -> Result<AuthClient<HttpClient>, AuthError> {
        Ok(AuthClient::new(http.clone(), self.manager(url, &http, client).await?))
    }

    /// It has the login that is stored now, if there is one.
    pub async fn manager(
        &self,
        url: &Url,
        http: &HttpClient,
        configured: &OauthClient,
    ) -> Result<AuthorizationManager, AuthError> {
        let saved = self.store.read()?;
        let resource = saved.as_ref().and_then(|saved| saved.resource.clone());
        let refresher = Refresher { http: http.clone(), store: self.store.clone() };
        let mut manager = manager_for(resource.unwrap_or(without_keys(url)), refresher).await?;
        if let Some(Saved { metadata, client_secret, credentials, .. }) = saved {
            let is_configured = configured.id.as_ref() == Some(&credentials.client_id)
                && configured.issuer == metadata.issuer;
            manager.set_credential_store(self.store.clone());
            manager.set_metadata(metadata);
            let mut client = OAuthClientConfig::new(credentials.client_id, CALLBACK);
            client.client_secret = match is_configured {
                true => configured.secret.as_ref().map(|secret| secret.expose_secret().into()),
                false => client_secret,
            };
            manager.configure_client(client)?;
        }
        Ok(manager)
    }
}

async fn manager_for(
    url: Url,
    http: impl OAuthHttpClient + 'static,
) -> Result<AuthorizationManager, AuthError> {
    AuthorizationManager::new_with_oauth_http_client(url, Arc::new(http)).await
}

fn resource_in(page: &str) -> Option<Url> {
    Url::parse(page).ok()?.query_pairs().find(|(name, _)| name == "resource")?.1.parse().ok()
}

/// A configured client's secret is for one issuer, whichever the server names.
fn check_issuer(client: &OauthClient, metadata: &AuthorizationMetadata) -> Result<(), AuthError> {
    match client.issuer == metadata.issuer {
        true => Ok(()),
        false => Err(AuthError::RegistrationFailed(
            "the server names another issuer than `oauth.issuer`".into(),
        )),
    }
}

/// Also without the path from its first key on.
fn without_path_key(url: &Url) -> Url {
    let mut plain = without_keys(url);
    let start = url.path().split('/').take_while(|segment| !is_key_in_path(segment));
    plain.set_path(&Vec::from_iter(start).join("/"));
    plain
}

/// `rmcp` may name the address to the issuer as the `resource`, which also the browser sees.
fn without_keys(url: &Url) -> Url {
    let (keys, mut plain) = (keys_in(url), url.clone());
    let _ = (plain.set_username(""), plain.set_password(None));
    let is_key =
        |value: &str| keys.iter().any(|key| key.replace('+', " ") == value.replace('+', " "));
    if url.query_pairs().any(|(_, value)| is_key(&value)) {
        plain.set_query(None);
    }
    plain
}

/// Before the user is sent anywhere, since a login that cannot end would only waste their time.
fn check_endpoints(metadata: &AuthorizationMetadata) -> Result<(), AuthError> {
    let endpoints = [&metadata.token_endpoint].into_iter().chain(&metadata.registration_endpoint);
    endpoints.flat_map(|endpoint| Url::parse(endpoint)).try_for_each(|url| check_encrypted(&url))
}

/// Each address of a login gets a secret, gives one, or says where the next step is.
fn check_encrypted(url: &Url) -> Result<(), AuthError> {
    match url.scheme() == "https" || is_loopback(url) {
        true => Ok(()),
        false => Err(AuthError::MetadataError(
            "a login needs https for its server and its issuer, except on loopback".into(),
        )),
    }
}

/// What `rmcp` leaves open.
fn check_before_login(metadata: &AuthorizationMetadata) -> Result<(), AuthError> {
    if !metadata.code_challenge_methods_supported.iter().flatten().any(|method| method == "S256") {
        return Err(AuthError::PkceUnsupported);
    }
    match Url::parse(&metadata.authorization_endpoint) {
        Ok(page) if matches!(page.scheme(), "http" | "https") => check_encrypted(&page),
        _ => Err(AuthError::MetadataError(
            "the login page's address is neither http nor https".into(),
        )),
    }
}

/// A server may say where its OAuth metadata is only in the 401 to a POST. A ping changes nothing
/// there, and if it fails the well-known addresses are still tried.
async fn provoke_challenge(url: &Url, http: &HttpClient) {
    let ping = serde_json::json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" });
    let request = http.request(http::Method::POST, url.as_str()).timeout(DEFAULT_TIMEOUT);
    if let Ok(request) = request.header(http::header::ACCEPT, JSON_OR_EVENTS).json(&ping).build() {
        let _ = http.send_with(request, Redirects::FollowInScope).await;
    }
}
