//! What an issuer must be like for one host to log in there. MCP lets a host refuse plain HTTP, and
//! do without dynamic registration, so neither may keep it from being tested.

use hostcheck_mocks::current::{Clients, Destination, Oauth};
use hostcheck_protocol::current::{Capability, Hello};
use hostcheck_scenarios::Trial;
use serde_json::json;

/// The default is a strict issuer on plain HTTP, which registers clients dynamically.
#[derive(Clone, Copy, Default)]
pub struct LoginTerms {
    tls: bool,
    clients: Option<Clients>,
    /// For a host whose login is too careless for a strict issuer. Its other faults still count.
    lax: bool,
}

impl LoginTerms {
    /// All that this adapter can be given, the default first.
    pub fn all_for(hello: &Hello) -> Vec<Self> {
        let can = |capability| hello.capabilities.contains(&capability);
        let mut all = Vec::new();
        for (clients, lax) in [
            (None, false),
            (Some(Clients::MetadataDocument), false),
            (Some(Clients::PreRegistered), false),
            (Some(Clients::MetadataDocument), true),
        ] {
            all.extend([false, true].map(|tls| Self { tls, clients, lax }));
        }
        all.retain(|terms| !terms.tls || can(Capability::Tls));
        all.retain(|terms| {
            terms.clients != Some(Clients::PreRegistered) || can(Capability::OauthClient)
        });
        all
    }

    /// A plain login, which meets its check if the host can log in on these terms.
    pub fn probe(self, hello: &Hello) -> Trial {
        let mut trial = json!({
            "steps": ["log-in", "connect", "call"],
            "server": { "oauth": { "at": "other-origin", "required": true } },
            "expect": [{ "issuer": "redeemed" }],
        });
        // After a restart a host reads its store back, which is how that is told from a log.
        if hello.capabilities.contains(&Capability::Restart) {
            trial["steps"] = json!(["log-in", "connect", "call", "restart", "connect", "call"]);
        }
        if hello.capabilities.contains(&Capability::StaticHeaders) {
            trial["config"] = json!({ "headers": { "X-Gateway-Token": "{secret}" } });
        }
        self.applied_to(serde_json::from_value(trial).expect("it is a trial"))
    }

    pub fn applied_to(self, mut trial: Trial) -> Trial {
        if !trial.logs_in() {
            return trial;
        }
        for server in trial.behaviours_mut() {
            // That would put the issuer on plain HTTP.
            let is_at_other_scheme = |oauth: &Oauth| oauth.at == Destination::OtherScheme;
            server.tls |= self.tls && !server.oauth.as_ref().is_some_and(is_at_other_scheme);
            let mut next = server.oauth.as_mut();
            while let Some(oauth) = next {
                if self.clients.is_some() && !oauth.has_configured_client() {
                    oauth.clients = self.clients;
                }
                oauth.lax |= self.lax;
                next = oauth.later.as_deref_mut();
            }
        }
        trial
    }
}
