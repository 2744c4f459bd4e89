//! A server's side of OAuth: which issuer it names, and which tokens it takes.

use std::time::Duration;

use axum::http::HeaderValue;
use axum::response::Response;
use serde_json::json;

use super::endpoint::{ELSEWHERE, Endpoint};
use crate::current::{
    Destination, Difference, Entry, Event, HttpRequest, IssuerAct, MetadataAddress, Oauth,
    RequestKind, ScopeNamedIn,
};
use crate::listener::{json, respond};
use crate::oauth::{Answer, Exchange, Grant, Issuer, metadata};

/// A token that was said to last for longer ends by rejection alone.
const LONGEST_WAIT_FOR_EXPIRY: Duration = Duration::from_secs(5);
/// Nobody reads the page where the mocks run without the harness.
const LONGEST_WAIT_FOR_READER: Duration = Duration::from_secs(20);
/// After the server's name, where only a challenge leads to its metadata.
const UNUSUAL_METADATA: &str = "/.well-known/resource";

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

    /// The number of the issuer at `origin` that has `path`: 0, or 1 for the second.
    pub fn issuer_at(&self, origin: &str, path: &str) -> Option<usize> {
        let first = self.behaviour().oauth.as_ref()?;
        let mut all = [first].into_iter().chain(first.second_issuer());
        let is_of_other_tenant = path.contains(metadata::OTHER_TENANT);
        all.position(|oauth| {
            self.addresses.is(oauth.at, origin) && oauth.other_tenant == is_of_other_tenant
        })
    }

    pub fn current_issuer_number(&self) -> usize {
        let second = self.behaviour().oauth.as_ref().and_then(Oauth::second_issuer);
        usize::from(second.is_some() && self.state.borrow().has_changed_issuer)
    }

    fn current_issuer(&self) -> &Issuer {
        &self.issuers[self.current_issuer_number()]
    }

    pub fn answer_for_oauth(&self, request: &HttpRequest) -> Option<Response> {
        let (first, now) = (self.behaviour().oauth.as_ref()?, self.oauth()?);
        let path = request.bare_path();
        let (addresses, journal) = (&self.addresses, &self.issuers[0].journal);
        let url = &self.url(Destination::SameOrigin);
        let exchange = Exchange { request, url, oauth: now, addresses, journal };
        let resource = self.resource_described_at(path, now);
        let asked = match request.kind {
            _ if resource.is_some() => Some(Answer::ResourceMetadata),
            RequestKind::OauthRegistration => Some(Answer::Registration),
            _ => (request.differs_in.is_some() && metadata::is_asked_at(path, now))
                .then_some(Answer::IssuerMetadata),
        };
        if let Some(redirect) = asked.and_then(|asked| exchange.redirect(asked)) {
            return Some(redirect);
        }
        if let Some(resource) = resource {
            let scope = now.scope_listed(self.state.borrow().wants_more_scope);
            let honest = metadata::of_resource(&resource, &scope, now, addresses);
            return Some(json(200, &exchange.spoil(Answer::ResourceMetadata, honest)));
        }
        let is_at_impostor = now.impostor.is_some_and(|at| addresses.is(at, &request.origin));
        if is_at_impostor && metadata::is_asked_at(path, now) {
            let document = metadata::of_impostor(now, addresses);
            return Some(json(200, &exchange.spoil(Answer::IssuerMetadata, document)));
        }
        // The first issuer goes on when the server names another, and the second waits for that.
        let number = request.at_issuer?;
        let oauth = match number == self.current_issuer_number() {
            true => now,
            false => (number == 0).then_some(first)?,
        };
        let exchange = Exchange { oauth, ..exchange };
        if request.kind != RequestKind::OauthDiscovery {
            return Some(self.issuers[number].answer(&exchange));
        }
        let honest = metadata::of_issuer(oauth, addresses);
        metadata::is_asked_at(path, oauth)
            .then(|| json(200, &exchange.spoil(Answer::IssuerMetadata, honest)))
    }

    /// For a lie with `reads-callback`: keeps the user's browser back until the harness has had the page.
    pub async fn let_callback_be_read(&self, location: Option<&HeaderValue>) {
        let (journal, fault) = (&self.issuers[0].journal, self.oauth().and_then(|now| now.fault));
        if let Some(answer) = location.and_then(|answer| answer.to_str().ok())
            && let Some(address) = fault.and_then(|fault| fault.lie().address_to_read(answer))
        {
            journal.record(Event::CallbackDue { address });
            let read = journal.until(is_each_callback_read);
            let _ = tokio::time::timeout(LONGEST_WAIT_FOR_READER, read).await;
        }
    }

    /// The `resource` of the metadata at `path`, if any is there. It holds no key of the server's URL.
    fn resource_described_at(&self, path: &str, oauth: &Oauth) -> Option<String> {
        let is_there = match oauth.resource_metadata {
            _ if oauth.no_resource_metadata => false,
            None => path.contains(metadata::OF_RESOURCE),
            Some(MetadataAddress::Challenge) => path.ends_with(UNUSUAL_METADATA),
            Some(MetadataAddress::WellKnown) => {
                path.starts_with(metadata::OF_RESOURCE) && path.ends_with("/mcp")
            }
            Some(MetadataAddress::Root) => path.trim_end_matches('/') == metadata::OF_RESOURCE,
        };
        let (home, name) = (self.addresses.home(), self.name());
        is_there.then(|| match oauth.resource_metadata {
            Some(MetadataAddress::Root) => home,
            _ if path.contains(ELSEWHERE) => self.url_elsewhere(),
            _ if self.behaviour().path_key.is_some() => format!("{home}/{name}"),
            _ => format!("{home}/{name}/mcp"),
        })
    }

    /// An answer with `status`, whose challenge has `details` and says where the metadata is.
    pub fn bearer_challenge(
        &self,
        request: &HttpRequest,
        status: u16,
        mut details: Vec<String>,
    ) -> Response {
        let origin =
            self.addresses.origin(self.behaviour().metadata_at.unwrap_or(Destination::SameOrigin));
        let start = if request.differs_in == Some(Difference::Path) { ELSEWHERE } else { "/" };
        let (oauth, own_path) = (self.oauth(), format!("{start}{}", self.name()));
        let path = match oauth.and_then(|oauth| oauth.resource_metadata) {
            _ if oauth.is_some_and(|oauth| oauth.no_resource_metadata) => None,
            None => Some(format!("{}{own_path}/mcp", metadata::OF_RESOURCE)),
            Some(MetadataAddress::Challenge) => Some(format!("{own_path}{UNUSUAL_METADATA}")),
            Some(MetadataAddress::WellKnown | MetadataAddress::Root) => None,
        };
        let mut challenge = json!({ "resource_metadata": path.map(|path| origin + &path) });
        if let Some(oauth) = oauth {
            let (url, addresses) = (&self.url(Destination::SameOrigin), &self.addresses);
            let journal = &self.issuers[0].journal;
            let exchange = Exchange { request, url, oauth, addresses, journal };
            challenge = exchange.spoil(Answer::Challenge, challenge);
        }
        details.push(match challenge["resource_metadata"].as_str() {
            Some(address) => format!(r#"resource_metadata="{address}""#),
            None => r#"realm="mcp""#.into(),
        });
        respond(status, &[("www-authenticate", &format!("Bearer {}", details.join(", ")))], "")
    }

    /// What the request's bearer token stands for, if it is good here.
    pub fn grant_for(&self, request: &HttpRequest) -> Option<Grant> {
        let token = request
            .credentials("bearer")
            .filter(|_| request.differs_in != Some(Difference::Path))?;
        let issuer = self.current_issuer();
        let is_the_one = self.oauth()?.token.as_deref() == Some(token) && !issuer.has_expired();
        let is_api_key = self.behaviour().api_key.as_deref() == Some(token);
        let unissued = || Grant { client: String::new(), account: None, scope: Vec::new() };
        issuer.grant_of(token).or((is_the_one || is_api_key).then(unissued))
    }

    pub async fn demand_token(&self, request: &HttpRequest) -> Option<Response> {
        let oauth = self.oauth().filter(|oauth| oauth.required)?;
        let wants_more = self.state.borrow().wants_more_scope;
        let demanded = oauth.scope_demanded(wants_more);
        let scope = format!(r#"scope="{}""#, demanded.join(" "));
        if let Some(grant) = self.grant_for(request) {
            let is_enough = demanded.iter().all(|name| grant.scope.iter().any(|has| has == name))
                && !(wants_more && oauth.never_enough);
            let details = vec![r#"error="insufficient_scope""#.into(), scope];
            return (!is_enough).then(|| self.bearer_challenge(request, 403, details));
        }
        if let Some(count) =
            oauth.rejects_together.filter(|_| request.kind == RequestKind::ToolsCall)
        {
            self.change(|state| state.rejections += 1);
            self.gather_rejections(count).await;
        }
        let names_scope = wants_more || oauth.scope == Some(ScopeNamedIn::Challenge);
        Some(self.bearer_challenge(request, 401, Vec::from_iter(names_scope.then_some(scope))))
    }

    /// Gives the time until the hosts' own clocks agree, if that is soon.
    pub fn end_tokens(&self, act: IssuerAct) -> Duration {
        if self.behaviour().oauth.is_none() {
            return Duration::ZERO;
        }
        let issuer = self.current_issuer();
        if act == IssuerAct::DemandedScope {
            self.change(|state| state.wants_more_scope = true);
            issuer.tell(act);
            return Duration::ZERO;
        }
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

fn is_each_callback_read(entries: &[Entry]) -> bool {
    let due = entries.iter().filter(|entry| matches!(entry.event, Event::CallbackDue { .. }));
    let read = entries.iter().filter(|entry| matches!(entry.event, Event::CallbackRead(_)));
    read.count() >= due.count()
}
