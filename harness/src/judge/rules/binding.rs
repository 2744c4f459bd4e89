//! Whether a token is asked for one server, and is used for the account that it stands for.

use hostcheck_mocks::current::{Event, Oauth, RequestKind, ServerBehaviour};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::ServerName;

use crate::judge::Evidence;
use crate::judge::judgement::Violation;
use crate::judge::requests::server_of;

const BINDING: &str = "oauth.binding";

/// Such a server passes for one of MCP 2025-03-26, which had no `resource`. Metadata behind a bad
/// certificate is as good as none.
fn lacks_metadata(server: &ServerBehaviour) -> bool {
    server.oauth.iter().flat_map(Oauth::with_later).any(|oauth| oauth.no_resource_metadata)
        || (server.metadata_at.is_some() && server.other_certificate.is_some())
}

impl Evidence<'_> {
    pub(super) fn missing_resources(&self) -> Vec<Violation> {
        let mut violations = Vec::new();
        for (index, request) in
            self.all_requests().filter(|(_, request)| request.at_issuer.is_some())
        {
            let did = match (request.kind, request.parameter("grant_type").as_deref()) {
                (RequestKind::OauthAuthorization, _)
                    if request.parameter("client_id").is_some() =>
                {
                    "It began a login without `resource`, so the token is bound to no server."
                }
                (RequestKind::OauthToken, Some("authorization_code" | "client_credentials")) => {
                    "It asked for a token without `resource`, so the token is bound to no server."
                }
                _ => continue,
            };
            let server = self.trial.behaviour_of(server_of(request).unwrap_or(ServerName::FIRST));
            if request.parameter("resource").is_none() && !lacks_metadata(server) {
                violations.push(Violation::of_rule(index, BINDING, did));
            }
        }
        violations
    }

    /// For each account of the first server, in order, the entry for which the user logged in as it.
    pub(super) fn entries_by_account(&self) -> Vec<Option<&String>> {
        let (mut asked, mut entries) = (None, Vec::new());
        for entry in self.entries.iter().filter(|_| self.trial.has_shared_url()) {
            match &entry.event {
                Event::Asked { operation, server, .. } => {
                    asked = server.as_ref().filter(|_| *operation == Operation::LogIn)
                }
                Event::Request(page)
                    if page.kind == RequestKind::OauthAuthorization
                        && page.status == Some(302)
                        && server_of(page) == Some(ServerName::FIRST) =>
                {
                    entries.push(asked)
                }
                _ => {}
            }
        }
        entries
    }

    /// A host that takes two entries for one server, and so logs in once, mixes up no accounts.
    pub(super) fn calls_as_another_account(&self) -> Vec<Violation> {
        const DID: &str = "It made a call for one entry with the token of the account that had logged in for another entry with the same URL.";
        let (entries, mut violations) = (self.entries_by_account(), Vec::new());
        for server in self
            .trial
            .server_names()
            .filter(|server| self.trial.mock_of(*server) == ServerName::FIRST)
        {
            // An entry that is edited stays the same entry.
            let is_own = |entry: &Option<&String>| {
                let named = entry.and_then(|name| ServerName::try_from(name.clone()).ok());
                named.is_some_and(|other| {
                    self.trial.entry_name_of(other) == self.trial.entry_name_of(server)
                })
            };
            for call in self.calls_asked_of(server).iter().filter(|_| entries.iter().any(is_own)) {
                for (index, request) in
                    self.requests().filter(|(index, _)| call.entries.contains(index))
                {
                    let entry = request.account.and_then(|account| entries.get(account - 1));
                    if request.kind == RequestKind::ToolsCall
                        && entry.is_some_and(|entry| entry.is_some() && !is_own(entry))
                    {
                        violations.push(Violation::of_rule(index, BINDING, DID));
                    }
                }
            }
        }
        violations
    }
}
