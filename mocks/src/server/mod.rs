//! HTTP MCP servers, and the origins around them.

mod addresses;
mod behaviour;
mod endpoint;
mod legacy;
mod login;
mod misbehaviour;
mod named_address;
mod origin;
mod validation;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::addresses::Addresses;
pub use self::behaviour::{
    Challenge, Destination, Hangup, NamedAddress, Redirect, Rejection, ScriptedAnswer,
    ServerBehaviour, ToolChange,
};
use self::endpoint::Endpoint;
pub(crate) use self::misbehaviour::moved;
pub use self::named_address::NAMED_PATH;
use self::origin::Origin;
use crate::current::{IssuerAct, Journal, MockServer};
use crate::listener;

/// The id of the first MCP session that a server issues.
pub const FIRST_SESSION: &str = "session-1";

/// One or more servers. Each origin has a second one beside it, which answers as it does.
pub struct HttpServers {
    endpoints: Vec<Arc<Endpoint>>,
    stream_drops: watch::Sender<()>,
    _listeners: Vec<AbortOnDropHandle<()>>,
}

impl HttpServers {
    /// Starts each of `servers`. One whose behaviour names no revision speaks 2025-11-25.
    pub async fn start_each(journal: &Journal, servers: &[MockServer]) -> io::Result<Self> {
        let groups: Vec<_> = servers.chunk_by(|_, next| next.behaviour.shared_origin).collect();
        let mut bound = Vec::new();
        for group in &groups {
            bound.push(Addresses::bind(group).await?);
        }
        let homes: Vec<_> = bound.iter().map(|(addresses, _)| addresses.home()).collect();

        let stream_drops = watch::Sender::new(());
        let (mut endpoints, mut sockets) = (Vec::<Arc<Endpoint>>::new(), Vec::new());
        for (index, (mut addresses, ports)) in bound.into_iter().enumerate() {
            addresses.neighbour =
                (homes.len() > 1).then(|| homes[(index + 1) % homes.len()].clone());
            for server in groups[index] {
                let drops = stream_drops.subscribe();
                let mut endpoint = Endpoint::new(journal, server, addresses.clone(), drops);
                let is_shared = server.behaviour.oauth.as_ref().is_some_and(|oauth| oauth.shared);
                if let Some(earlier) = endpoints.last().filter(|_| is_shared) {
                    endpoint.addresses.share_other_origin_of(&earlier.addresses);
                    endpoint.issuers[0].share_clients_of(&earlier.issuers[0]);
                }
                endpoints.push(Arc::new(endpoint));
            }
            sockets.extend(ports.into_iter().map(|socket| (socket, addresses.clone())));
        }
        let mut listeners = Vec::new();
        for (socket, addresses) in sockets {
            let port = socket.local_addr()?.port();
            let origin = Origin { port, addresses, endpoints: endpoints.clone() };
            listeners.push(listener::serve(socket, journal, Arc::new(origin)));
        }
        Ok(Self { endpoints, stream_drops, _listeners: listeners })
    }

    /// The URL to configure. Panics if no server has that name.
    pub fn url(&self, name: &str) -> String {
        self.url_at(name, Destination::SameOrigin)
    }

    /// The same path at another origin. Panics if no server has that name.
    pub fn url_at(&self, name: &str, origin: Destination) -> String {
        self.endpoint(name).url(origin)
    }

    /// The URL of another server at the same origin. Panics if no server has that name.
    pub fn url_elsewhere(&self, name: &str) -> String {
        self.endpoint(name).url_elsewhere()
    }

    /// The origin of [`url`](Self::url). Panics if no server has that name.
    pub fn origin(&self, name: &str) -> String {
        self.endpoint(name).addresses.home()
    }

    /// The second origin beside it. Panics if no server has that name.
    pub fn other_origin(&self, name: &str) -> String {
        self.endpoint(name).addresses.origin(Destination::OtherOrigin)
    }

    /// Ends every open GET stream, so that the host resumes it.
    pub fn drop_streams(&self) {
        self.stream_drops.send_replace(());
    }

    /// Makes every access token expire. With `Revoked` the refresh tokens end too, and with `Changed`
    /// each server names its `later` issuer. With `DemandedScope` they only cease to be enough. Gives the time until short-lived tokens are over by
    /// the clock too.
    pub fn end_tokens(&self, act: IssuerAct) -> Duration {
        self.endpoints.iter().map(|endpoint| endpoint.end_tokens(act)).max().unwrap_or_default()
    }

    /// The name of a server's first OAuth issuer. Panics if no server has that name.
    pub fn issuer(&self, name: &str) -> Option<String> {
        let endpoint = self.endpoint(name);
        let oauth = endpoint.behaviour().oauth.as_ref()?;
        Some(crate::oauth::metadata::name_at(oauth.at, oauth, &endpoint.addresses))
    }

    /// The issuer that a server names now: its number, which is 1 for the second, and its name.
    pub fn current_issuer(&self, name: &str) -> Option<(usize, String)> {
        let endpoint = self.endpoint(name);
        let oauth = endpoint.oauth()?;
        let name = crate::oauth::metadata::name_at(oauth.at, oauth, &endpoint.addresses);
        Some((endpoint.current_issuer_number(), name))
    }

    /// The name and the `HOST:PORT` of each server.
    pub(crate) fn authorities(&self) -> Vec<(String, String)> {
        self.endpoints
            .iter()
            .map(|endpoint| (endpoint.name().into(), endpoint.addresses.authority()))
            .collect()
    }

    fn endpoint(&self, name: &str) -> &Endpoint {
        self.endpoints
            .iter()
            .find(|endpoint| endpoint.name() == name)
            .expect("a server has that name")
    }
}
