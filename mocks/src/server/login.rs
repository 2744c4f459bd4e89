//! A server's side of OAuth: which issuer it names, and which tokens it takes.

use std::time::Duration;

use axum::response::Response;

use super::endpoint::{Endpoint, bare_path};
use crate::current::{Challenge, Destination, HttpRequest, IssuerAct, Oauth, RequestKind};
use crate::listener::json;
use crate::oauth::{Answer, Exchange, Issuer, metadata};

/// A token that was said to last for longer ends by rejection alone.
const LONGEST_WAIT_FOR_EXPIRY: Duration = Duration::from_secs(5);

impl Endpoint {
    /// What the server says of OAuth now.
    pub fn oauth(&self) -> Option<&Oauth> {
        let first = self.behaviour().oauth.as_ref()?;
        Some(
            first
                .later
                .as_deref()
                .filter(|_| self.state.borrow().has_changed_issuer)
                .unwrap_or(first),
        )
    }

    /// The number of the issuer at `origin`: 0, or 1 for the second.
    pub fn issuer_at(&self, origin: &str) -> Option<usize> {
        let first = self.behaviour().oauth.as_ref()?;
        let mut all = [first].into_iter().chain(first.second_issuer());
        all.position(|oauth| self.addresses.is(oauth.at, origin))
    }

    fn current_issuer(&self) -> &Issuer {
        let first = self.behaviour().oauth.as_ref();
        let is_second = self.oauth().map(|now| now.at) != first.map(|first| first.at);
        &self.issuers[usize::from(is_second)]
    }

    pub fn answer_for_oauth(&self, request: &HttpRequest) -> Option<Response> {
        let (first, now) = (self.behaviour().oauth.as_ref()?, self.oauth()?);
        let path = bare_path(request);
        let (addresses, journal) = (&self.addresses, &self.issuers[0].journal);
        let exchange = Exchange { request, oauth: now, addresses, journal };
        if path.contains(metadata::OF_RESOURCE) {
            let honest = metadata::of_resource(&self.url(Destination::SameOrigin), now, addresses);
            return (!now.no_resource_metadata)
                .then(|| json(200, &exchange.spoil(Answer::ResourceMetadata, honest)));
        }
        let is_at_impostor = now.impostor.is_some_and(|at| addresses.is(at, &request.origin));
        if is_at_impostor && path.ends_with(metadata::path_of(now)) {
            let document = metadata::of_impostor(now, addresses);
            return Some(json(200, &exchange.spoil(Answer::IssuerMetadata, document)));
        }
        // The first issuer goes on when the server names another, and the second waits for that.
        let number = request.at_issuer?;
        let oauth = match self.addresses.is(now.at, &request.origin) {
            true => now,
            false => (number == 0).then_some(first)?,
        };
        let exchange = Exchange { oauth, ..exchange };
        if request.kind != RequestKind::OauthDiscovery {
            return Some(self.issuers[number].answer(&exchange));
        }
        let honest = metadata::of_issuer(oauth, addresses);
        path.ends_with(metadata::path_of(oauth))
            .then(|| json(200, &exchange.spoil(Answer::IssuerMetadata, honest)))
    }

    pub async fn demand_token(&self, request: &HttpRequest) -> Option<Response> {
        let oauth = self.oauth().filter(|oauth| oauth.required)?;
        let bearer = request.header("authorization").find_map(|line| {
            line.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        });
        let is_valid = |token| {
            oauth.token.as_deref() == Some(token) && !self.current_issuer().has_expired()
                || self.current_issuer().accepts(token)
        };
        if bearer.is_some_and(|(_, token)| is_valid(token)) {
            return None;
        }
        if let Some(count) =
            oauth.rejects_together.filter(|_| request.kind == RequestKind::ToolsCall)
        {
            self.change(|state| state.rejections += 1);
            self.gather_rejections(count).await;
        }
        Some(self.challenge(401, Challenge::Oauth))
    }

    /// Gives the time until the hosts' own clocks agree, if that is soon.
    pub fn end_tokens(&self, act: IssuerAct) -> Duration {
        if self.behaviour().oauth.is_none() {
            return Duration::ZERO;
        }
        let issuer = self.current_issuer();
        let left = issuer.expire();
        match act {
            IssuerAct::Revoked => issuer.revoke_refresh_tokens(),
            IssuerAct::Changed => self.change(|state| state.has_changed_issuer = true),
            _ => {}
        }
        issuer.tell(act);
        if left <= LONGEST_WAIT_FOR_EXPIRY { left } else { Duration::ZERO }
    }
}
