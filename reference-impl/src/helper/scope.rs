//! Scope: where the helper may run and where its output may go.

use serde::{Serialize, Serializer};
use url::{Origin, Url};

use super::Policy;

/// The facts that decide whether a helper may run at all.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The execution environment in effect is this machine.
    pub local: bool,
    /// Managed policy allows the server.
    pub allowed: bool,
}

impl Placement {
    /// For a host that has neither remote environments nor managed policy.
    pub const UNRESTRICTED: Self = Self { local: true, allowed: true };
}

/// Binds helper output to one origin: the scheme, host and port of the server's URL.
#[derive(Clone, Debug, Serialize)]
pub struct Scope {
    #[serde(serialize_with = "origin_text")]
    origin: Origin,
    follows_same_origin_redirects: bool,
}

impl Scope {
    /// The scope of the server at `url`.
    pub fn new(policy: Policy, url: &Url) -> Self {
        Self { origin: url.origin(), follows_same_origin_redirects: policy == Policy::Rotating }
    }

    /// Whether a request to `url` may carry the helper's output.
    pub fn covers(&self, url: &Url) -> bool {
        url.origin() == self.origin
    }

    /// Whether a request that carries the helper's output may be redirected to `target`.
    pub fn may_redirect_to(&self, target: &Url) -> bool {
        self.follows_same_origin_redirects && self.covers(target)
    }

    pub(super) fn admits(placement: Placement) -> bool {
        placement.local && placement.allowed
    }

    pub(super) fn origin(&self) -> String {
        self.origin.ascii_serialization()
    }
}

fn origin_text<S: Serializer>(origin: &Origin, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&origin.ascii_serialization())
}
