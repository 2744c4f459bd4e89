//! The headers helper: a local command whose JSON output becomes HTTP headers.
//!
//! Five separate boundaries hold it in: [`Scope`], [`Ownership`], [`Lifetime`], [`Resources`] and
//! [`Observability`].

mod command;
mod failure;
mod lifetime;
mod observability;
mod ownership;
mod resources;
mod scope;

use std::sync::Arc;

use http::{HeaderMap, Method, StatusCode};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use url::Url;

pub use self::command::HelperCommand;
pub use self::failure::HelperFailure;
pub(crate) use self::lifetime::scope_challenge;
use self::lifetime::{Cache, Run};
pub use self::lifetime::{Lease, Lifetime};
pub use self::observability::{Observability, Status};
pub(crate) use self::ownership::is_empty_credential;
pub use self::ownership::{Headers, Ownership};
pub use self::resources::Resources;
pub use self::scope::{Placement, Scope};

/// What a helper may do about `Authorization`, redirects and reruns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Policy {
    /// No `Authorization`, no redirects, no rerun.
    #[default]
    Strict,
    /// For tokens that expire: `Authorization` where the request has none, same-origin 307 and
    /// 308, and one rerun after a rejection.
    Rotating,
}

/// The five boundaries of one server's helper. They serialize as its declarations, so what is
/// declared is the very data that is enforced.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Boundaries {
    /// Where it may run and where its output may go.
    pub scope: Scope,
    /// Which headers it may set.
    pub ownership: Ownership,
    /// How long its result lives.
    pub lifetime: Lifetime,
    /// What its processes get and how they end.
    pub resources: Resources,
    /// What is shown and recorded about it.
    pub observability: Observability,
}

impl Boundaries {
    /// The boundaries that `policy` sets for the server at `url`.
    pub fn new(policy: Policy, url: &Url) -> Self {
        Self {
            scope: Scope::new(policy, url),
            ownership: Ownership::new(policy),
            lifetime: Lifetime::new(policy),
            resources: Resources::default(),
            observability: Observability::default(),
        }
    }
}

/// The helper of one connection. Dropping it ends a run in progress, with all its descendants.
pub struct HeadersHelper {
    command: Arc<HelperCommand>,
    boundaries: Arc<Boundaries>,
    cache: Cache,
    closed: CancellationToken,
}

impl HeadersHelper {
    /// Admits a helper, or refuses it for where it would run. Nothing runs until it is needed.
    pub fn admit(
        command: HelperCommand,
        boundaries: Boundaries,
        placement: Placement,
    ) -> Result<Self, HelperFailure> {
        if !Scope::admits(placement) {
            boundaries.observability.refused(&boundaries.scope);
            return Err(HelperFailure::NotAdmitted);
        }
        boundaries.observability.admitted(&boundaries.scope);
        Ok(Self {
            command: Arc::new(command),
            boundaries: Arc::new(boundaries),
            cache: Cache::default(),
            closed: CancellationToken::new(),
        })
    }

    /// The boundaries in force.
    pub fn boundaries(&self) -> &Boundaries {
        &self.boundaries
    }

    /// The current headers. The first caller starts the helper, and all share its result.
    pub async fn headers(&self) -> Result<Arc<Headers>, HelperFailure> {
        self.lease().await.headers
    }

    /// Reruns the helper on purpose. After an error the earlier headers stay in use.
    pub async fn refresh(&self) -> Result<(), HelperFailure> {
        self.renew(&self.lease().await).await.map(drop)
    }

    /// Ends a run in progress and starts no other, so that a connection's last requests need not
    /// wait for one. The earlier headers stay in use.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// The current result, for one request of any HTTP stack. Apply it only where
    /// [`Scope::covers`] the address, and show the answer to [`Self::headers_for_retry`].
    pub async fn lease(&self) -> Lease {
        self.cache.current(|| self.run()).await
    }

    /// All the headers with which to send a request once more, if its answer calls for a rerun and
    /// that changes them. `request` holds its own headers, without the helper's. Ask once only.
    pub async fn headers_for_retry(
        &self,
        lease: &Lease,
        request: (&Method, &HeaderMap),
        answer: (StatusCode, &HeaderMap),
    ) -> Option<HeaderMap> {
        let ((method, own), (status, answered)) = (request, answer);
        if !self.boundaries.lifetime.reruns_after(method, status, answered) {
            return None;
        }
        let (mut rejected, mut renewed) = (own.clone(), own.clone());
        lease.headers().ok()?.apply(&mut rejected);
        self.renew(lease).await.ok()?.apply(&mut renewed);
        (renewed != rejected).then_some(renewed)
    }

    /// Reruns the helper, unless another holder of `lease` already has.
    pub(crate) async fn renew(&self, lease: &Lease) -> Result<Arc<Headers>, HelperFailure> {
        self.cache.replace(lease, || self.run()).await
    }

    pub(crate) fn is_current(&self, lease: &Lease) -> bool {
        self.cache.holds(lease)
    }

    fn run(&self) -> Run {
        let (command, boundaries) = (self.command.clone(), self.boundaries.clone());
        let closed = self.closed.clone();
        Box::pin(async move {
            let Boundaries { scope, ownership, resources, observability, .. } = &*boundaries;
            let (observed, mut exit_code) = (observability.started(scope), None);
            let output = closed.run_until_cancelled(resources.run(&command, &mut exit_code)).await;
            let output = output.unwrap_or(Err(HelperFailure::Cancelled));
            let result = output.and_then(|output| ownership.parse(&output));
            observed.finish(result, exit_code).await.map(Arc::new)
        })
    }
}
