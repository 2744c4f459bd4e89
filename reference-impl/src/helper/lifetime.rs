//! Lifetime: the cache decides how long a credential, or a failure, lives.

use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt, Shared};
use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, Method, StatusCode};
use parking_lot::Mutex;
use serde::Serialize;
use tokio_util::task::AbortOnDropHandle;

use super::{Headers, HelperFailure, Policy};

pub(super) type Run = BoxFuture<'static, Result<Arc<Headers>, HelperFailure>>;

/// One result, good or bad, serves a whole connection and no other.
#[derive(Clone, Debug, Serialize)]
pub struct Lifetime {
    cached_for: &'static str,
    reruns_after_rejection: bool,
}

impl Lifetime {
    /// The lifetime rules of `policy`.
    pub fn new(policy: Policy) -> Self {
        Self { cached_for: "connection", reruns_after_rejection: policy == Policy::Rotating }
    }

    pub(crate) fn reruns(&self) -> bool {
        self.reruns_after_rejection
    }

    /// Whether this answer to a request calls for a rerun. A lack of scope is OAuth's to mend.
    pub(crate) fn reruns_after(
        &self,
        method: &Method,
        status: StatusCode,
        headers: &HeaderMap,
    ) -> bool {
        self.reruns_after_rejection
            && method == Method::POST
            && (status == StatusCode::UNAUTHORIZED
                || (status == StatusCode::FORBIDDEN && scope_challenge(headers).is_none()))
    }
}

/// The challenge that asks for a wider OAuth scope, if there is one.
pub(crate) fn scope_challenge(headers: &HeaderMap) -> Option<&str> {
    let mut challenges = headers.get_all(WWW_AUTHENTICATE).iter().flat_map(|value| value.to_str());
    challenges.find(|challenge| challenge.contains("insufficient_scope"))
}

/// The result that one request uses. Requests that were rejected with the same one share a rerun.
pub struct Lease {
    pub(super) headers: Result<Arc<Headers>, HelperFailure>,
    attempt: Arc<Attempt>,
}

impl Lease {
    /// The headers to apply, or why the request must not be sent.
    pub fn headers(&self) -> Result<&Headers, HelperFailure> {
        self.headers.as_deref().map_err(|failure| *failure)
    }
}

struct Attempt {
    result: Shared<Run>,
    /// What stays in use if this attempt fails.
    earlier: Option<Arc<Headers>>,
}

#[derive(Default)]
pub(super) struct Cache(Mutex<Option<Arc<Attempt>>>);

impl Attempt {
    /// A task of its own keeps the time limit running while no request waits. It is aborted with
    /// the last owner of the attempt.
    fn start(run: Run, earlier: Option<Arc<Headers>>) -> Arc<Self> {
        let task = AbortOnDropHandle::new(tokio::spawn(run));
        let result = task.map(|joined| joined.unwrap_or(Err(HelperFailure::Cancelled)));
        Arc::new(Self { result: result.boxed().shared(), earlier })
    }
}

impl Cache {
    pub async fn current(&self, run: impl FnOnce() -> Run) -> Lease {
        let attempt = self.0.lock().get_or_insert_with(|| Attempt::start(run(), None)).clone();
        let headers =
            attempt.result.clone().await.or_else(|failure| attempt.earlier.clone().ok_or(failure));
        Lease { headers, attempt }
    }

    pub fn holds(&self, lease: &Lease) -> bool {
        self.0.lock().as_ref().is_some_and(|attempt| Arc::ptr_eq(attempt, &lease.attempt))
    }

    /// Runs again, unless another holder of the same lease already has: they share one rerun.
    pub async fn replace(
        &self,
        stale: &Lease,
        run: impl FnOnce() -> Run,
    ) -> Result<Arc<Headers>, HelperFailure> {
        let result = {
            let mut current = self.0.lock();
            current.take_if(|attempt| Arc::ptr_eq(attempt, &stale.attempt));
            current
                .get_or_insert_with(|| Attempt::start(run(), stale.headers.clone().ok()))
                .result
                .clone()
        };
        result.await
    }
}
