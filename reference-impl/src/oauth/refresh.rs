//! Spares a refresh that another connection or process has just made.
//!
//! `rmcp` refreshes once it has its turn, whatever happened while it waited. An issuer may then end
//! the token that the other has only just got, and the two would go on ending each other's.

use rmcp::transport::auth::{OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest};

use super::store::TokenStore;
use crate::HttpClient;

/// The client of a manager that has a login. A refresh is the only POST of such a manager.
pub(super) struct Refresher {
    pub http: HttpClient,
    pub store: TokenStore,
}

impl OAuthHttpClient for Refresher {
    fn execute(&self, asked: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        let is_refresh = asked.request.method() == http::Method::POST;
        match is_refresh.then(|| self.store.take_newer_tokens()).flatten() {
            Some(tokens) => {
                Box::pin(async move { Ok(http::Response::new(serde_json::to_vec(&tokens)?)) })
            }
            None => self.http.execute(asked),
        }
    }
}
