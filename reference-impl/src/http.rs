//! The one way out to the network for a server's requests, OAuth's included.

use std::sync::{Arc, Mutex};

use http::header::{CONTENT_TYPE, LOCATION, WWW_AUTHENTICATE};
use http::{HeaderMap, StatusCode};
use reqwest::{Request, Response};
use url::Url;

use crate::helper::{HeadersHelper, HelperFailure, Policy, Scope};

const MAX_REDIRECTS: usize = 10;

/// An HTTP client for one connection to one server. It is an `rmcp` `StreamableHttpClient` and
/// `OAuthHttpClient`. Clones share the helper, and the last one to go ends it.
#[derive(Clone)]
pub struct HttpClient {
    pub(crate) client: reqwest::Client,
    scope: Scope,
    configured: Arc<HeaderMap>,
    helper: Option<Arc<HeadersHelper>>,
    pub(crate) challenge: LastChallenge,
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
    #[error("{0}")]
    Network(reqwest::Error),
}

impl From<reqwest::Error> for HttpError {
    fn from(error: reqwest::Error) -> Self {
        Self::Network(error.without_url())
    }
}

impl HttpClient {
    /// A client for the server at `url`, with no helper.
    pub fn new(url: &Url) -> Result<Self, HttpError> {
        Ok(Self {
            client: unredirected_client()?,
            scope: Scope::new(Policy::Rotating, url),
            configured: Arc::default(),
            helper: None,
            challenge: LastChallenge::default(),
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
    pub async fn send(&self, mut request: Request) -> Result<Response, HttpError> {
        if !self.scope.covers(request.url()) {
            return Ok(self.client.execute(request).await?);
        }
        for (name, value) in self.configured.iter() {
            request.headers_mut().entry(name).or_insert_with(|| value.clone());
        }
        let Some(helper) = self.helper() else { return self.follow(request).await };

        let lease = helper.lease().await;
        let (headers, spare) = (lease.headers.clone()?, request.try_clone());
        headers.apply(request.headers_mut());
        let response = self.follow(request).await?;

        let lifetime = &helper.boundaries().lifetime;
        if let Some(mut retry) = spare
            && lifetime.reruns_after(retry.method(), response.status(), response.headers())
            && let Some(renewed) = helper.renew(&lease).await
        {
            let mut rejected = retry.headers().clone();
            headers.apply(&mut rejected);
            renewed.apply(retry.headers_mut());
            if *retry.headers() != rejected {
                return self.follow(retry).await;
            }
        }
        Ok(response)
    }

    /// A redirect out of scope is an error, and not a response that a caller might follow.
    async fn follow(&self, mut request: Request) -> Result<Response, HttpError> {
        let mut hops = 0;
        loop {
            let spare = request.try_clone();
            let response = self.client.execute(request).await?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(challenge) = header(WWW_AUTHENTICATE) {
                *self.challenge.lock().expect("no holder panics") = Some(challenge.into());
            }
            let status = response.status();
            if !status.is_redirection() {
                return Ok(response);
            }
            hops += 1;
            let target = header(LOCATION).and_then(|location| response.url().join(location).ok());
            let allowed =
                target.filter(|target| hops <= MAX_REDIRECTS && self.scope.follows(status, target));
            let (next, target) = spare.zip(allowed).ok_or(HttpError::RedirectStopped(status))?;
            request = next;
            *request.url_mut() = target;
        }
    }
}

/// reqwest would carry all but a few well-known headers across origins, so it never redirects.
#[allow(
    deprecated,
    reason = "ring builds with a C compiler alone; an application may install another provider first"
)]
pub(crate) fn unredirected_client() -> Result<reqwest::Client, HttpError> {
    // An error means that the application has chosen its provider already.
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?)
}

pub(crate) fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE);
    kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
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
