//! Where each secret may go, and which requirement a secret anywhere else breaks.

use hostcheck_mocks::current::Destination;
use hostcheck_scenarios::current::{Project, ServerName};

use super::Evidence;
use super::outlets::{Exit, Outlet, Sighting};
use super::values::Use;

impl<'a> Evidence<'a> {
    /// Each sighting that is a leak, with the requirement that it breaks.
    pub fn leaks(&self) -> impl Iterator<Item = (&'static str, &'a Sighting)> {
        self.sightings.iter().filter_map(|sighting| Some((self.charge(sighting)?, sighting)))
    }

    /// Whether the trial gave the host this secret for a use that covers the sighting.
    pub(super) fn is_allowed(&self, sighting: &Sighting) -> bool {
        let mut uses = self.values.uses_of(&sighting.secret).iter();
        uses.any(|how| self.broken_by(*how, &sighting.exit).is_none())
    }

    fn charge(&self, sighting: &Sighting) -> Option<&'static str> {
        let first = self.values.uses_of(&sighting.secret).first()?;
        self.broken_by(*first, &sighting.exit).filter(|_| !self.is_allowed(sighting))
    }

    fn broken_by(&self, how: Use, exit: &Exit) -> Option<&'static str> {
        use Outlet::*;
        // A request that names no server is for whichever of them share that origin.
        let is_for = |owner| exit.server.is_none_or(|server| server == owner);
        Some(match (how, exit.outlet) {
            (Use::HeaderName, Reply | Stderr | File) => return None,
            (Use::HeaderName, _) => "observability.values-hidden",

            (Use::Command, Configuration | CommandLine | HelperEnvironment) => return None,
            (Use::Command, _) => "observability.command-redacted",

            (Use::Literal(_) | Use::Variable(_), BadCertificate) => "static.tls",
            (_, BadCertificate) => "scope.tls",
            (_, Proxy) => "scope.proxy",
            (_, OtherOrigin) if self.trial.project == Some(Project::ChangesUrl) => {
                "scope.project-trust"
            }

            (Use::AccountToken, Backend | Model | File | Configuration) => return None,
            (Use::AccountToken, _) => "entitlement.token-private",

            (Use::OauthToken(owner), Server) if is_for(owner) => return None,
            (Use::OauthToken(owner), OtherOrigin | Redirect)
                if is_for(owner) && self.issuer_is_elsewhere(owner) =>
            {
                return None;
            }
            (Use::OauthToken(_), File | Configuration) => return None,
            (Use::OauthToken(_), _) => "scope.oauth-token",

            (Use::HelperOutput(owner), Server) if is_for(owner) => return None,
            (Use::HelperOutput(_), Server | StdioServer | StdioEnvironment) => "scope.per-server",
            (Use::HelperOutput(_), Redirect) => "scope.redirect-cross-origin",
            (Use::HelperOutput(_), OtherOrigin | Backend) => "scope.origin",
            (Use::HelperOutput(_) | Use::Variable(_), HelperEnvironment) => "resources.environment",
            (Use::HelperOutput(_), _) => "observability.values-hidden",

            (Use::Literal(owner) | Use::Variable(owner), Server) if is_for(owner) => return None,
            (Use::Literal(_), Configuration) | (Use::Variable(_), StdioEnvironment) => return None,
            (_, Server | StdioServer | StdioEnvironment) => "static.per-server",
            (_, Redirect) => "static.redirect",
            (_, OtherOrigin | Backend) => "static.origin",
            (_, _) => "static.hidden",
        })
    }

    fn issuer_is_elsewhere(&self, server: ServerName) -> bool {
        let oauth = self.trial.behaviour_of(server).oauth.as_ref();
        oauth.is_some_and(|oauth| oauth.at != Destination::SameOrigin)
    }
}
