//! Sends each request with a fresh token. A bridge runs all day with nobody to reconnect it, so it
//! renews a token for every kind of request, and tries a failed helper again.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::{Mutex, MutexGuard};
use reqwest::{Request, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use super::output::Output;
use super::tokens::{Need, Tokens};
use super::trouble::Trouble;
use crate::helper::{Headers, HeadersHelper, HelperFailure, Lease, scope_challenge};
use crate::http::Redirects;
use crate::transport::{JSON_OR_EVENTS, header};
use crate::{HttpClient, HttpError};

/// The seconds between reruns, by how many in a row have not helped.
const PAUSES_S: [u64; 6] = [0, 0, 0, 1, 2, 5];

/// A refresh, and then a login or one for more scope.
const MAX_RENEWALS: usize = 2;

pub(super) struct Gateway {
    url: Url,
    pub http: HttpClient,
    pub tokens: Option<Arc<Tokens>>,
    reruns: Mutex<Reruns>,
}

#[derive(Default)]
struct Reruns {
    fruitless: usize,
    last: Option<Instant>,
    failure: Option<HelperFailure>,
}

impl Gateway {
    pub fn new(url: Url, http: HttpClient, tokens: Option<Tokens>) -> Self {
        Self { url, http, tokens: tokens.map(Arc::new), reruns: Mutex::default() }
    }

    pub fn request(&self, method: Method) -> RequestBuilder {
        self.http.request(method, self.url.as_str()).header(ACCEPT, JSON_OR_EVENTS)
    }

    pub async fn send(
        &self,
        request: RequestBuilder,
        output: &Output,
    ) -> Result<Response, Trouble> {
        let mut request = request.build().map_err(HttpError::from)?;
        // A password in the URL gives way to a login. A configured `Authorization` does not.
        let from_url = request.headers().get(AUTHORIZATION).cloned();
        self.http.add_configured(&mut request);
        let is_configured = request.headers().get(AUTHORIZATION) != from_url.as_ref();
        let Some(tokens) = self.tokens.as_ref().filter(|_| !is_configured) else {
            return self.send_with_helper(request, output).await;
        };
        let (mut token, mut renewals) = (tokens.current().await?, 0);
        loop {
            let response =
                self.send_with_helper(with_token(&request, token.as_ref())?, output).await?;
            let need = match (response.status(), request.method() == Method::POST) {
                (StatusCode::UNAUTHORIZED, true) => Some(Need::Any),
                (StatusCode::UNAUTHORIZED, false) => Some(Need::IfStored),
                (StatusCode::FORBIDDEN, true) => {
                    scope_challenge(response.headers()).map(|_| Need::MoreScope)
                }
                _ => None,
            };
            if response.status().is_success() && renewals > 0 {
                tokens.note_success();
            }
            let Some(need) = need.filter(|_| renewals < MAX_RENEWALS) else { return Ok(response) };
            token = tokens.renew(token, header(&response, WWW_AUTHENTICATE.as_str()), need).await?;
            if token.is_none() {
                return Ok(response);
            }
            renewals += 1;
        }
    }

    async fn send_with_helper(
        &self,
        request: Request,
        output: &Output,
    ) -> Result<Response, Trouble> {
        let Some(helper) = self.http.helper() else {
            return Ok(self.execute(&request, None).await?);
        };
        let reruns = helper.boundaries().lifetime.reruns();

        let mut lease = helper.lease().await;
        if let Err(failure) = usable(&lease) {
            let has_been_told = self.reruns().failure.replace(failure).is_some();
            if !(reruns
                && has_been_told
                && self.rerun(helper, &lease, "the helper had failed", output).await)
            {
                return Err(HttpError::from(failure).into());
            }
            lease = helper.lease().await;
        }
        let rejected = usable(&lease).map_err(HttpError::from)?;
        let outcome = self.execute(&request, Some(rejected)).await;
        if !reruns || !is_rejection(&outcome, helper) {
            return Ok(outcome?);
        }

        self.rerun(helper, &lease, "the server rejected the token", output).await;
        if let Some(failure) = self.reruns().failure {
            return Err(Trouble::Renewal(failure));
        }
        let renewed = helper.lease().await;
        let renewed = usable(&renewed).map_err(Trouble::Renewal)?;
        if with(renewed, request.headers()) == with(rejected, request.headers()) {
            return Ok(outcome?);
        }
        drop(outcome);
        Ok(self.execute(&request, Some(renewed)).await?)
    }

    /// Says whether it ran. Requests that were rejected with the same headers share one run.
    async fn rerun(
        &self,
        helper: &HeadersHelper,
        lease: &Lease,
        cause: &str,
        output: &Output,
    ) -> bool {
        if helper.is_current(lease) {
            let reruns = &mut *self.reruns();
            let pause = Duration::from_secs(PAUSES_S[reruns.fruitless.min(PAUSES_S.len() - 1)]);
            if reruns.last.is_some_and(|last| last.elapsed() < pause) {
                return false;
            }
            (reruns.fruitless, reruns.last) = (reruns.fruitless + 1, Some(Instant::now()));
            output.note(&format!("{cause}, so the helper runs again"));
        }
        let renewed = helper.renew(lease).await;
        self.reruns().failure = renewed.and_then(|headers| checked(&headers).map(drop)).err();
        true
    }

    async fn execute(
        &self,
        request: &Request,
        headers: Option<&Headers>,
    ) -> Result<Response, HttpError> {
        let mut request = request.try_clone().expect("its body is no stream");
        headers.inspect(|headers| headers.apply(request.headers_mut()));
        let response = self.http.send_as_it_is(request, Redirects::FollowUnlessToLogin).await?;
        if response.status().is_success() {
            self.reruns().fruitless = 0;
        }
        Ok(response)
    }

    fn reruns(&self) -> MutexGuard<'_, Reruns> {
        self.reruns.lock()
    }
}

fn with_token(request: &Request, token: Option<&SecretString>) -> Result<Request, Trouble> {
    let mut request = request.try_clone().expect("its body is no stream");
    if let Some(token) = token {
        let value = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()));
        let mut value = value.or(Err(Trouble::UnusableToken))?;
        value.set_sensitive(true);
        request.headers_mut().insert(AUTHORIZATION, value);
    }
    Ok(request)
}

/// A gateway may answer an expired token with a redirect to its login page.
fn is_rejection(outcome: &Result<Response, HttpError>, helper: &HeadersHelper) -> bool {
    match outcome {
        Ok(answer) => helper.boundaries().lifetime.reruns_after(
            &Method::POST,
            answer.status(),
            answer.headers(),
        ),
        Err(error) => matches!(error, HttpError::RedirectStopped(_)),
    }
}

fn usable(lease: &Lease) -> Result<&Headers, HelperFailure> {
    checked(lease.headers()?)
}

fn checked(headers: &Headers) -> Result<&Headers, HelperFailure> {
    if headers.has_empty_value() { Err(HelperFailure::EmptyValue) } else { Ok(headers) }
}

fn with(headers: &Headers, own: &HeaderMap) -> HeaderMap {
    let mut all = own.clone();
    headers.apply(&mut all);
    all
}
