//! The server's OAuth token: from the store, from a refresh, or from a new login.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rmcp::transport::auth::AuthError;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::callback::Callback;
use super::trouble::Trouble;
use crate::HttpClient;
use crate::config::OauthClient;
use crate::oauth::Login;

const CLIENT_NAME: &str = "hostcheck-reference bridge";
/// For the user, in the browser.
const LOGIN_TIME: Duration = Duration::from_secs(300);
/// A server that rejects every token must not open one page after another.
const BETWEEN_LOGINS: Duration = Duration::from_secs(60);
const LAST_REFRESH: Duration = Duration::from_secs(10);

/// Shows the user the page at this address.
pub(super) type Browser = Arc<dyn Fn(&str) + Send + Sync>;

pub(super) struct Tokens {
    url: Url,
    http: HttpClient,
    login: Login,
    client: OauthClient,
    /// Without one, only a stored login is used.
    browser: Option<Browser>,
    /// The outer `None` until the store has been read.
    current: Mutex<Option<Option<SecretString>>>,
    /// Requests that were rejected together share one renewal. It holds the end of the last login that did not help.
    renewing: tokio::sync::Mutex<Option<Instant>>,
    refreshing: tokio::sync::Mutex<()>,
}

/// Why a token is wanted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// For a request that is not worth a visit to the browser.
    IfStored,
    Any,
    MoreScope,
}

impl Tokens {
    pub fn new(
        url: Url,
        mut http: HttpClient,
        login: Login,
        client: OauthClient,
        browser: Option<Browser>,
    ) -> Self {
        http.challenge = login.challenge.clone();
        let (current, renewing, refreshing) = Default::default();
        Self { url, http, login, client, browser, current, renewing, refreshing }
    }

    pub async fn current(self: &Arc<Self>) -> Result<Option<SecretString>, Trouble> {
        let known = self.current.lock().clone();
        match known {
            Some(Some(token)) if self.login.has_dropped(&token) => {
                *self.current.lock() = None;
                self.renew(None, None, Need::IfStored).await
            }
            Some(token) => Ok(token),
            None => self.renew(None, None, Need::IfStored).await,
        }
    }

    /// Gives another token than `rejected`, if one can be had. `challenge` is the server's.
    pub async fn renew(
        self: &Arc<Self>,
        rejected: Option<SecretString>,
        challenge: Option<String>,
        need: Need,
    ) -> Result<Option<SecretString>, Trouble> {
        let tokens = self.clone();
        // A task of its own, since a refresh that is dropped half-way loses the new refresh token.
        let renewal = tokio::spawn(async move {
            let mut last_login = tokens.renewing.lock().await;
            let is_new = |token: &SecretString| {
                rejected.as_ref().is_none_or(|old| old.expose_secret() != token.expose_secret())
            };
            if let Some(token) = tokens.current.lock().clone().flatten().filter(is_new) {
                return Ok(Some(token));
            }
            let mut token = tokens.stored(is_new, need != Need::MoreScope).await?;
            let is_too_soon = last_login.is_some_and(|ended| ended.elapsed() < BETWEEN_LOGINS);
            if token.is_none() && need != Need::IfStored && tokens.browser.is_some() && !is_too_soon
            {
                *tokens.login.challenge.lock() = challenge;
                let login = tokens.log_in().await;
                *last_login = Some(Instant::now());
                token = login?;
            }
            // A token that only lacks scope still serves other requests.
            if token.is_some() || need != Need::MoreScope {
                *tokens.current.lock() = Some(token.clone());
            }
            Ok(token)
        });
        renewal
            .await
            .expect("a renewal does not panic")
            .map_err(|error: AuthError| Trouble::Login(error.into()))
    }

    /// A request with the current token has succeeded, so the next login need not wait.
    pub fn note_success(&self) {
        if let Ok(mut last_login) = self.renewing.try_lock() {
            *last_login = None;
        }
    }

    /// Another bridge may have renewed the stored token meanwhile.
    async fn stored(
        &self,
        is_new: impl Fn(&SecretString) -> bool,
        may_refresh: bool,
    ) -> Result<Option<SecretString>, AuthError> {
        let _refreshing = self.refreshing.lock().await;
        let manager = self.login.manager(&self.url, &self.http, &self.client).await?;
        let mut token = manager.get_access_token().await.map(SecretString::from);
        if may_refresh && token.as_ref().is_ok_and(|token| !is_new(token)) {
            token = match manager.refresh_token().await {
                Ok(_) => manager.get_access_token().await.map(SecretString::from),
                Err(error) => Err(error),
            };
        }
        match token {
            Ok(token) => Ok(Some(token).filter(is_new)),
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub async fn log_in(&self) -> Result<Option<SecretString>, AuthError> {
        let failed = |error: std::io::Error| AuthError::AuthorizationFailed(error.to_string());
        let callback = Callback::listen().await.map_err(failed)?;
        let (address, browser) = (callback.address.clone(), self.browser.clone());
        let visit = async move |page: String| {
            browser.inspect(|browser| browser(&page));
            let answer = tokio::time::timeout(LOGIN_TIME, callback.answer()).await;
            answer.or(Err("nobody completed the login in the browser".to_owned()))
        };
        let client = (CLIENT_NAME, &self.client);
        self.login.perform(&self.url, self.http.clone(), client, &address, visit).await?;
        self.stored(|_| true, false).await
    }

    /// Waits until a refresh that is under way has been stored.
    pub async fn close(&self) {
        let _ = tokio::time::timeout(LAST_REFRESH, self.refreshing.lock()).await;
    }
}
