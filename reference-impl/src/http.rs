//! The one way out to the network for a server's requests, OAuth's included.

use std::sync::Arc;

use http::header::{AUTHORIZATION, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, Method, StatusCode};
use parking_lot::Mutex;
use reqwest::{Request, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::Embedding;
use crate::helper::{HeadersHelper, HelperFailure, Policy, Scope, is_empty_credential};
use crate::masking::Mask;
use crate::network::Network;
use crate::oauth::Machine;

const MAX_REDIRECTS: usize = 10;

/// An HTTP client for one connection to one server. It is an `rmcp` `StreamableHttpClient` and
/// `OAuthHttpClient`. Clones share the helper, and the last one to go ends it.
#[derive(Clone)]
pub struct HttpClient {
    network: Network,
    /// For the server's own address.
    client: reqwest::Client,
    scope: Scope,
    configured: Arc<HeaderMap>,
    helper: Option<Arc<HeadersHelper>>,
    pub(crate) challenge: LastChallenge,
    pub(crate) mask: Mask,
    pub(crate) machine: Option<Arc<Machine>>,
}

/// What to do with a redirect that the scope allows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Redirects {
    FollowInScope,
    /// Also within another origin, where a request carries nothing of the server's.
    Follow,
    /// The same as in scope, but never to what looks like a gateway's login page.
    FollowUnlessToLogin,
    /// The caller decides, as OAuth's code does: a token request must never be repeated elsewhere.
    HandBack,
}

/// The server's latest `WWW-Authenticate`, which tells a login what to ask for.
pub(crate) type LastChallenge = Arc<Mutex<Option<String>>>;

/// No variant holds a header value, a URL or a body.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message describes its variant")]
pub enum HttpError {
    #[error(transparent)]
    Helper(#[from] HelperFailure),
    #[error("a redirect ({0}) was not followed")]
    RedirectStopped(StatusCode),
    #[error("the server answered {0}")]
    Status(StatusCode),
    #[error("the answer is larger than {0} bytes")]
    TooLarge(usize),
    #[error("{}", with_causes(.0))]
    Network(reqwest::Error),
    #[error("cannot set up TLS: {0}")]
    Tls(String),
    #[error("the client's credentials got no token: {0}")]
    Machine(String),
}

/// reqwest's own words are only "error sending request".
fn with_causes(error: &reqwest::Error) -> String {
    let causes =
        std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let mut words = Vec::from_iter(causes.map(ToString::to_string));
    words.dedup();
    words.join(": ")
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self::Network(error.without_url())
    }
}

impl HttpClient {
    /// A client for the server at `url`, with no helper.
    pub fn new(url: &Url) -> Result<Self, HttpError> {
        Self::embedded(url, &Embedding::default())
    }

    /// The same, from the application's client builder.
    pub fn embedded(url: &Url, embedding: &Embedding) -> Result<Self, HttpError> {
        let network = embedding.network.anew();
        Ok(Self {
            client: network.client_for(url)?.clone(),
            network,
            scope: Scope::new(Policy::Rotating, url),
            configured: Arc::default(),
            helper: None,
            challenge: LastChallenge::default(),
            mask: Mask::default(),
            machine: None,
        })
    }

    /// Adds the helper's headers to each request within its scope.
    pub fn with_helper(self, helper: HeadersHelper) -> Self {
        Self { scope: helper.boundaries().scope.clone(), helper: Some(Arc::new(helper)), ..self }
    }

    /// Adds static headers to each request to the server's origin.
    pub fn with_headers(self, headers: HeaderMap) -> Self {
        Self { configured: Arc::new(headers), ..self }
    }

    /// The helper, to wait for it or to refresh it.
    pub fn helper(&self) -> Option<&HeadersHelper> {
        self.helper.as_deref()
    }

    /// Sends a request inside the boundaries. One to another origin goes out with nothing added.
    pub async fn send(&self, request: Request) -> Result<Response, HttpError> {
        let Some(machine) = self.machine.as_ref().filter(|_| self.scope.covers(request.url()))
        else {
            return self.send_with(request, Redirects::FollowInScope).await;
        };
        let spare = request.try_clone();
        let (token, response) = self.send_as_machine(request, machine, None).await?;
        match spare.filter(|_| response.status() == StatusCode::UNAUTHORIZED) {
            Some(retry) => Ok(self.send_as_machine(retry, machine, Some(&token)).await?.1),
            None => Ok(response),
        }
    }

    /// Also gives the token that it sent, which is another than `rejected`.
    async fn send_as_machine(
        &self,
        request: Request,
        machine: &Machine,
        rejected: Option<&SecretString>,
    ) -> Result<(SecretString, Response), HttpError> {
        let token = machine.token(rejected).await;
        let token =
            token.map_err(|error| HttpError::Machine(self.mask.apply(&error.to_string())))?;
        let request = RequestBuilder::from_parts(self.client.clone(), request)
            .bearer_auth(token.expose_secret());
        Ok((token, self.send_with(request.build()?, Redirects::FollowInScope).await?))
    }

    pub(crate) fn has_configured_authorization(&self) -> bool {
        self.configured.contains_key(AUTHORIZATION)
    }

    pub(crate) fn request(&self, method: Method, url: &str) -> RequestBuilder {
        self.client.request(method, url)
    }

    pub(crate) async fn send_with(
        &self,
        mut request: Request,
        redirects: Redirects,
    ) -> Result<Response, HttpError> {
        if !self.scope.covers(request.url()) {
            let own_origin = Scope::new(Policy::Rotating, request.url());
            return match redirects {
                Redirects::Follow => self.follow(request, &own_origin, redirects).await,
                _ => self.execute(request).await,
            };
        }
        self.add_configured(&mut request);
        let Some(helper) = self.helper() else {
            return self.follow(request, &self.scope, redirects).await;
        };

        let (lease, spare) = (helper.lease().await, request.try_clone());
        lease.headers()?.apply(request.headers_mut());
        let response = self.follow(request, &self.scope, redirects).await?;
        let Some(mut retry) = spare else { return Ok(response) };
        let (own, answer) = (retry.headers(), (response.status(), response.headers()));
        match helper.headers_for_retry(&lease, (retry.method(), own), answer).await {
            Some(renewed) => {
                *retry.headers_mut() = renewed;
                self.follow(retry, &self.scope, redirects).await
            }
            None => Ok(response),
        }
    }

    pub(crate) fn add_configured(&self, request: &mut Request) {
        for (name, value) in self.configured.iter() {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
    }

    /// Sends a request that has all its headers.
    pub(crate) async fn send_as_it_is(
        &self,
        request: Request,
        redirects: Redirects,
    ) -> Result<Response, HttpError> {
        self.follow(request, &self.scope, redirects).await
    }

    pub(crate) fn has_empty_header(&self) -> bool {
        self.configured.values().any(is_empty_credential)
    }

    async fn execute(&self, request: Request) -> Result<Response, HttpError> {
        let lines = request.headers().iter();
        let secret = lines.filter(|(name, value)| value.is_sensitive() || *name == AUTHORIZATION);
        self.mask.remember_headers(secret.map(|(_, value)| value));
        Ok(self.network.client_for(request.url())?.execute(request).await?)
    }

    /// A redirect out of scope is an error, and not a response that a caller might follow.
    async fn follow(
        &self,
        mut request: Request,
        scope: &Scope,
        redirects: Redirects,
    ) -> Result<Response, HttpError> {
        let mut hops = 0;
        loop {
            let (spare, is_own) = (request.try_clone(), self.scope.covers(request.url()));
            let response = self.execute(request).await?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(challenge) = header(WWW_AUTHENTICATE).filter(|_| is_own) {
                *self.challenge.lock() = Some(challenge.into());
            }
            let status = response.status();
            if !status.is_redirection() {
                return Ok(response);
            }
            let target = header(LOCATION).and_then(|location| response.url().join(location).ok());
            let target = target.filter(|target| scope.may_redirect_to(target));
            let is_to_login = |target: &Url| names_login(target) && !names_login(response.url());
            let target = target.filter(|target| {
                redirects != Redirects::FollowUnlessToLogin || !is_to_login(target)
            });
            let target = target.ok_or(HttpError::RedirectStopped(status))?;
            if redirects == Redirects::HandBack {
                return Ok(response);
            }
            hops += 1;
            let next = spare.filter(|_| hops <= MAX_REDIRECTS && keeps_request(status));
            request = next.ok_or(HttpError::RedirectStopped(status))?;
            *request.url_mut() = target;
        }
    }
}

fn names_login(url: &Url) -> bool {
    const WORDS: [&str; 8] =
        ["login", "logon", "signin", "sso", "saml", "auth", "oauth", "authorize"];
    let path = url.path().to_lowercase().replace(['-', '_'], "");
    path.split(|c: char| !c.is_ascii_alphabetic()).any(|word| WORDS.contains(&word))
}

/// The others drop the method and the body, which an MCP request cannot do without.
fn keeps_request(status: StatusCode) -> bool {
    matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT)
}

/// Reads a body, and stops as soon as it passes `limit`.
pub(crate) async fn read_body(mut response: Response, limit: usize) -> Result<Vec<u8>, HttpError> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > limit {
            return Err(HttpError::TooLarge(limit));
        }
        body.extend(chunk);
    }
    Ok(body)
}
