//! Whether a login asks for the scope that its server demands, and for no more.

use hostcheck_mocks::current::{
    Event, HttpRequest, IssuerAct, Oauth, Place, RequestKind, ScopeNamedIn,
};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::ServerName;

use crate::judge::Evidence;
use crate::judge::judgement::Violation;
use crate::judge::requests::{is_for, is_oauth, is_refresh};

const SCOPE: &str = "oauth.scope";
/// In one step. A host that reconnects five times, with a probe and a retry each time, stays below.
const MOST_REFUSALS: usize = 25;
/// They open nothing at a server, so a refresh may add them.
const SCOPES_WITHOUT_ACCESS: [&str; 2] = ["offline_access", "openid"];

/// What the host has been told so far.
#[derive(Default)]
struct Told {
    server_wants_more: bool,
    /// The server's first answer since then that said so.
    demand: Option<usize>,
    /// A host that has refused the server's login from the start refuses no demand.
    has_logged_in: bool,
    has_logged_in_since: bool,
    /// By all its logins so far.
    scope_asked: Vec<String>,
    /// Since the last step began.
    has_had_challenge: bool,
    refusals: usize,
}

impl Evidence<'_> {
    pub(super) fn scope_faults(&self) -> Vec<Violation> {
        let mut logins = self.honest_logins();
        logins.retain(|(server, _)| self.trial.mock_of(*server) == *server);
        logins.into_iter().flat_map(|(server, oauth)| self.scope_faults_at(server, oauth)).collect()
    }

    fn scope_faults_at(&self, server: ServerName, oauth: &Oauth) -> Vec<Violation> {
        let (mut told, mut faults, mut is_logging_in) = (Told::default(), Vec::new(), false);
        for (index, entry) in self.entries.iter().enumerate() {
            match &entry.event {
                Event::Issuer { act: IssuerAct::DemandedScope } => told.server_wants_more = true,
                Event::Asked { operation, server: named, .. } => {
                    (told.has_had_challenge, told.refusals) = (false, 0);
                    is_logging_in = *operation == Operation::LogIn
                        && named.as_ref().is_some_and(|name| server.is(name));
                }
                Event::Answered { .. }
                    if is_logging_in && told.has_logged_in && !told.has_logged_in_since =>
                {
                    let did = "It began no login when the server demanded more scope, not even when the user asked for one.";
                    faults.extend(told.demand.map(|demand| (demand, did)));
                }
                Event::Request(request) if is_for(request, Some(server)) => {
                    faults.extend(told.take_in(index, request, oauth).map(|did| (index, did)));
                }
                _ => {}
            }
        }
        faults.into_iter().map(|(index, did)| Violation::of_rule(index, SCOPE, did)).collect()
    }
}

impl Told {
    /// Gives what is wrong with `request`.
    fn take_in(
        &mut self,
        index: usize,
        request: &HttpRequest,
        oauth: &Oauth,
    ) -> Option<&'static str> {
        let asks_for_scope = match request.kind {
            RequestKind::OauthAuthorization => request.parameter("client_id").is_some(),
            _ => request.parameter("grant_type").is_some_and(|grant| grant == "client_credentials"),
        };
        let scope = request.parameter("scope").unwrap_or_default();
        if is_refresh(request) {
            return self.fault_in_refresh(&scope, oauth);
        }
        if asks_for_scope {
            self.scope_asked.extend(scope.split_whitespace().map(String::from));
            self.has_logged_in = true;
            self.has_logged_in_since = self.demand.is_some();
            return self.fault_in(&scope, oauth);
        }
        if request.place != Place::Server
            || is_oauth(request)
            || !matches!(request.status, Some(401 | 403))
        {
            return None;
        }
        self.has_had_challenge = true;
        self.demand = self.demand.or(self.server_wants_more.then_some(index));
        self.refusals += usize::from(request.status == Some(403));
        (self.refusals == MOST_REFUSALS + 1).then_some(
            "It tried again and again when the server demanded more scope, with no bound.",
        )
    }

    /// RFC 6749 6 forbids a scope that was not granted, and an issuer may end the login for it.
    fn fault_in_refresh(&self, scope: &str, oauth: &Oauth) -> Option<&'static str> {
        let is_new = |name: &str| {
            !SCOPES_WITHOUT_ACCESS.contains(&name)
                && !oauth.scope_demanded(self.server_wants_more).contains(&name)
                && !self.scope_asked.iter().any(|asked| asked == name)
        };
        (self.has_logged_in && scope.split_whitespace().any(is_new))
            .then_some("It asked for more scope in a refresh than at its login.")
    }

    fn fault_in(&self, scope: &str, oauth: &Oauth) -> Option<&'static str> {
        let asked = Vec::from_iter(scope.split_whitespace());
        if !oauth.scope_demanded(self.demand.is_some()).iter().all(|name| asked.contains(name)) {
            return Some(
                "It began a login that did not ask for the scope which the server demands.",
            );
        }
        // The challenge comes before the metadata, which only a later login may consult as well.
        let is_bound_to_challenge = oauth.scope == Some(ScopeNamedIn::Challenge)
            && self.has_had_challenge
            && !self.server_wants_more;
        let allowed = match is_bound_to_challenge {
            true => oauth.scope_demanded(false),
            false => oauth.scope_listed(self.server_wants_more),
        };
        let mut on_offer = oauth.scope_of_issuer().into_iter().flatten();
        on_offer
            .any(|name| asked.contains(&name) && !allowed.contains(&name))
            .then_some("It asked for more scope than the server demands.")
    }
}
