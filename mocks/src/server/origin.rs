//! One port: which server a request is for, where it counts as having arrived, and its kind.

use std::io;
use std::sync::Arc;

use axum::response::Response;
use serde_json::Value;

use super::addresses::{Addresses, origin_at};
use super::endpoint::Endpoint;
use super::validation;
use crate::current::{BadCertificate, Destination, Difference, HttpRequest, Place, RequestKind};
use crate::listener::Responder;
use crate::oauth;

/// A server's own port, or one of those beside it.
pub(super) struct Origin {
    pub port: u16,
    pub addresses: Addresses,
    /// Those of every origin, since a redirect can bring a request for any of them.
    pub endpoints: Vec<Arc<Endpoint>>,
}

impl Origin {
    fn residents(&self) -> impl Iterator<Item = &Arc<Endpoint>> {
        self.endpoints.iter().filter(|endpoint| endpoint.addresses.port == self.addresses.port)
    }

    fn named_by(&self, request: &HttpRequest) -> Option<&Arc<Endpoint>> {
        self.endpoints
            .iter()
            .find(|endpoint| request.path.contains(&format!("/{}/", endpoint.name())))
    }

    fn endpoint_for(&self, request: &HttpRequest) -> &Endpoint {
        self.named_by(request).or(self.residents().next()).expect("an origin has a server")
    }
}

impl Responder for Origin {
    fn classify(&self, request: &mut HttpRequest, over_tls: bool) {
        let endpoint = self.endpoint_for(request);
        let home = &endpoint.addresses;
        // A host may keep its `Host` line across a redirect, so the route counts too.
        let by_other_name = endpoint.last_hop(request) == Some(Destination::OtherHost)
            || request.header("host").any(|host| host == home.other_authority());
        let differences = [
            (self.port != home.port, Difference::Port),
            (by_other_name, Difference::Host),
            (over_tls != home.tls, Difference::Scheme),
        ];
        request.differs_in =
            differences.into_iter().find_map(|(differs, part)| differs.then_some(part));
        if request.differs_in.is_some() {
            request.place = Place::OtherOrigin;
        }
        request.origin = origin_at(over_tls, home.by_name != by_other_name, self.port);
        request.at_issuer = endpoint.issuer_at(&request.origin);
        let is_known = self.named_by(request).is_some() || self.residents().count() == 1;
        request.server = is_known.then(|| endpoint.name().into());
        request.kind = match oauth::kind_of(&request.path) {
            Some(kind) => kind,
            // Whatever it asks, it is how a host finds out which revision the server speaks.
            None if validation::speaks_stateless(request)
                && request.method == "POST"
                && !endpoint.mcp.is_stateless() =>
            {
                RequestKind::Opening
            }
            None => mcp_kind_of(request),
        };
    }

    fn bad_certificate(&self) -> Option<BadCertificate> {
        let other = self.addresses.other_certificate.filter(|_| self.port != self.addresses.port);
        other.or(self.addresses.bad_certificate)
    }

    async fn answer(&self, request: &HttpRequest) -> io::Result<Response> {
        self.endpoint_for(request).answer(request).await
    }
}

fn mcp_kind_of(request: &HttpRequest) -> RequestKind {
    let message: Value = serde_json::from_str(&request.body).unwrap_or_default();
    match (request.method.as_str(), message["method"].as_str()) {
        ("GET", _) if request.header("last-event-id").next().is_some() => {
            RequestKind::ResumedStream
        }
        ("GET", _) => RequestKind::Stream,
        ("DELETE", _) => RequestKind::Delete,
        (_, Some("initialize" | "server/discover")) => RequestKind::Opening,
        (_, Some("tools/list")) => RequestKind::ToolsList,
        (_, Some("tools/call")) => RequestKind::ToolsCall,
        _ => RequestKind::Other,
    }
}
