//! OAuth through `rmcp`, with every request sent by the same [`HttpClient`] as MCP's.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::transport::auth::{
    AuthClient, AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationRequest,
    AuthorizationSession, CredentialStore, InMemoryCredentialStore, OAuthHttpClient,
    OAuthHttpClientFuture, OAuthHttpRequest,
};
use url::Url;

use crate::HttpClient;
use crate::http::{LastChallenge, is_event_stream, read_body};

const MAX_ANSWER_BYTES: usize = 1024 * 1024;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Nothing listens there: whoever plays the browser hands the address back.
const CALLBACK: &str = "http://127.0.0.1:1/callback";

impl OAuthHttpClient for HttpClient {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(asked.request)?;
            *request.timeout_mut() = Some(asked.timeout.unwrap_or(DEFAULT_TIMEOUT));
            let response = self.send(request).await?;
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
        browser: impl AsyncFnOnce(String) -> Result<String, String>,
    ) -> Result<(), AuthError> {
        let mut manager = self.manager(url, http).await?;
        let challenge = self.challenge.lock().expect("no holder panics").clone();
        let metadata =
            manager.resolve_metadata_from_challenge(challenge.as_deref()).await?.metadata;
        *self.metadata.lock().expect("no holder panics") = Some(metadata.clone());
        manager.set_metadata(metadata);
        // A login for more scope must ask for the earlier scopes too.
        let earlier = self.credentials.load().await?.map(|stored| stored.granted_scopes.join(" "));
        let request = AuthorizationRequest::new(CALLBACK)
            .with_client_name(env!("CARGO_PKG_NAME"))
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
