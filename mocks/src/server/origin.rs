//! One port: which server a request is for, where it counts as having arrived, and its kind.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use axum::response::Response;
use serde_json::Value;

use super::addresses::{Addresses, origin_at};
use super::endpoint::{ELSEWHERE, Endpoint};
use super::named_address::NAMED_PATH;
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
        // The query of a login page names a server too, and may name any.
        self.endpoints
            .iter()
            .find(|endpoint| request.bare_path().contains(&format!("/{}/", endpoint.name())))
    }

    fn endpoint_for(&self, request: &HttpRequest) -> &Endpoint {
        let known = self.named_by(request).or_else(|| self.logging_in(request));
        known.or(self.residents().next()).expect("an origin has a server")
    }

    /// Of the servers whose issuer is here, the one that the request's code, token or `resource` is for.
    /// If it has none of those, that is the one which the host last came to.
    fn logging_in(&self, request: &HttpRequest) -> Option<&Arc<Endpoint>> {
        let here = origin_at(self.addresses.tls, self.addresses.by_name, self.port);
        let resource = request.parameter("resource").unwrap_or_default();
        let path = request.bare_path();
        let served =
            self.endpoints.iter().filter(|endpoint| endpoint.issuer_at(&here, path).is_some());
        served.filter(|_| oauth::kind_of(&request.path).is_some()).max_by_key(|endpoint| {
            (
                endpoint.issuers[0].knows_secret_in(request),
                oauth::covers(&resource, &endpoint.url(Destination::SameOrigin)),
                endpoint.state.borrow().last_visit,
            )
        })
    }
}

impl Responder for Origin {
    fn classify(&self, request: &mut HttpRequest, over_tls: bool) {
        let endpoint = self.endpoint_for(request);
        let home = &endpoint.addresses;
        // Such a name stands for the issuer, whatever its own scheme is.
        let over_tls = if request.is_in_clear() { home.tls } else { over_tls };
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
        } else {
            request.differs_in =
                request.bare_path().contains(ELSEWHERE).then_some(Difference::Path);
            endpoint.change(|state| state.last_visit = Some(Instant::now()));
        }
        request.account = endpoint.grant_for(request).and_then(|grant| grant.account);
        request.origin = origin_at(over_tls, home.by_name != by_other_name, self.port);
        request.at_issuer = endpoint.issuer_at(&request.origin, request.bare_path());
        let is_known = self.named_by(request).or_else(|| self.logging_in(request)).is_some()
            || self.residents().count() == 1;
        request.server = is_known.then(|| endpoint.name().into());
        request.kind = match oauth::kind_of(&request.path) {
            Some(kind) => kind,
            None if request.path.contains(NAMED_PATH) => RequestKind::Named,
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
