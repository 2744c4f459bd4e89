//! A token for a client that acts for no user: OAuth's client credentials.

use rmcp::transport::auth::{AuthError, ClientCredentialsConfig};
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use url::Url;

use super::{Login, check_issuer, without_path_key};
use crate::HttpClient;
use crate::config::OauthClient;

/// Its token is never stored, since the credentials get a new one at any time.
pub(crate) struct Machine {
    url: Url,
    client: OauthClient,
    login: Login,
    /// Has no machine of its own.
    http: HttpClient,
    token: Mutex<Option<SecretString>>,
}

impl Machine {
    pub fn new(url: &Url, client: &OauthClient, http: &HttpClient) -> Self {
        let login = Login { challenge: http.challenge.clone(), ..Login::default() };
        Self {
            url: url.clone(),
            client: client.clone(),
            login,
            http: http.clone(),
            token: Mutex::default(),
        }
    }

    /// Another token than `rejected`. Requests that were rejected together share one.
    pub async fn token(&self, rejected: Option<&SecretString>) -> Result<SecretString, AuthError> {
        let mut current = self.token.lock().await;
        let is_new = |token: &SecretString| {
            rejected.is_none_or(|old| old.expose_secret() != token.expose_secret())
        };
        match current.clone().filter(is_new) {
            Some(token) => Ok(token),
            None => Ok(current.insert(self.ask_issuer().await?).clone()),
        }
    }

    async fn ask_issuer(&self) -> Result<SecretString, AuthError> {
        let (mut manager, metadata) = self.login.discover(&self.url, &self.http).await?;
        check_issuer(&self.client, &metadata)?;
        let credentials = ClientCredentialsConfig::ClientSecret {
            client_id: self.client.id.clone().unwrap_or_default(),
            client_secret: self
                .client
                .secret
                .as_ref()
                .map_or("", ExposeSecret::expose_secret)
                .into(),
            scopes: manager.select_initial_scopes(&[]).await,
            resource: Some(without_path_key(&self.url).into()),
        };
        manager.configure_client_credentials(&credentials)?;
        manager.exchange_client_credentials(&credentials).await?;
        let (_, answer) = manager.get_credentials().await?;
        let answer = serde_json::to_value(answer).unwrap_or_default();
        Ok(answer["access_token"].as_str().ok_or(AuthError::AuthorizationRequired)?.into())
    }
}
