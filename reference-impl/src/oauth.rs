//! OAuth through `rmcp`, with every request sent by the same [`HttpClient`] as MCP's.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, CredentialStore, InMemoryCredentialStore, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};
use url::Url;

use crate::HttpClient;
use crate::events::is_event_stream;
use crate::http::{LastChallenge, Redirects, read_body};
use crate::transport::JSON_OR_EVENTS;

const MAX_ANSWER_BYTES: usize = 1024 * 1024;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Nothing listens there: whoever plays the browser hands the address back.
const CALLBACK: &str = "http://127.0.0.1:1/callback";

impl OAuthHttpClient for HttpClient {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(asked.request)?;
            *request.timeout_mut() = Some(asked.timeout.unwrap_or(DEFAULT_TIMEOUT));
            let redirects = match asked.redirect_policy {
                OAuthHttpRedirectPolicy::Follow => Redirects::Follow,
                _ => Redirects::HandBack,
            };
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

/// One server's OAuth state. Tokens are kept in memory, and go with the host.
#[derive(Default)]
pub(crate) struct Login {
    credentials: InMemoryCredentialStore,
    /// Kept from the login, since only a challenge may say where to find it.
    metadata: Mutex<Option<AuthorizationMetadata>>,
    pub challenge: LastChallenge,
}

impl Login {
    pub async fn perform(
        &self,
        url: &Url,
        http: HttpClient,
        client_name: &str,
        browser: impl AsyncFnOnce(String) -> Result<String, String>,
    ) -> Result<(), AuthError> {
        if self.challenge.lock().expect("no holder panics").is_none() {
            provoke_challenge(url, &http).await;
        }
        let mut manager = self.manager(url, http).await?;
        let challenge = self.challenge.lock().expect("no holder panics").clone();
        let metadata =
            manager.resolve_metadata_from_challenge(challenge.as_deref()).await?.metadata;
        *self.metadata.lock().expect("no holder panics") = Some(metadata.clone());
        manager.set_metadata(metadata);
        // A login for more scope must ask for the earlier scopes too.
        let earlier = self.credentials.load().await?.map(|stored| stored.granted_scopes.join(" "));
        let request = AuthorizationRequest::new(CALLBACK)
            .with_client_name(client_name)
            .with_scopes(manager.select_scopes(earlier.as_deref(), &[]));
        let session =
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)?;
        let callback = browser(session.get_authorization_url().into())
            .await
            .map_err(AuthError::AuthorizationFailed)?;
        session.handle_callback_url(&callback).await.map(drop)
    }

    /// A client that sends, and refreshes, the token of an earlier login if there was one.
    pub async fn authorize(
        &self,
        url: &Url,
        http: HttpClient,
    ) -> Result<AuthClient<HttpClient>, AuthError> {
        let mut manager = self.manager(url, http.clone()).await?;
        if let Some(metadata) = self.metadata.lock().expect("no holder panics").clone() {
            manager.set_metadata(metadata);
        }
        manager.initialize_from_store().await?;
        Ok(AuthClient::new(http, manager))
    }

    async fn manager(
        &self,
        url: &Url,
        http: HttpClient,
    ) -> Result<AuthorizationManager, AuthError> {
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(url.clone(), Arc::new(http)).await?;
        manager.set_credential_store(self.credentials.clone());
        Ok(manager)
    }
}

/// A server may say where its OAuth metadata is only in the 401 to a POST. A ping changes nothing
/// there, and if it fails the well-known addresses are still tried.
async fn provoke_challenge(url: &Url, http: &HttpClient) {
    let ping = serde_json::json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" });
    let request = http.request(http::Method::POST, url.as_str()).timeout(DEFAULT_TIMEOUT);
    if let Ok(request) = request.header(http::header::ACCEPT, JSON_OR_EVENTS).json(&ping).build() {
        let _ = http.send(request).await;
    }
}
