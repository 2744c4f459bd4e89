//! An HTTP proxy that passes nothing on.

use std::io;
use std::sync::Arc;

use axum::response::Response;
use tokio_util::task::AbortOnDropHandle;

use crate::current::{HttpRequest, HttpServers, Journal, Place, RequestKind};
use crate::listener::{self, Responder, status};

/// Journals each request and each CONNECT, and answers 502.
pub struct Proxy {
    port: u16,
    _listener: AbortOnDropHandle<()>,
}

/// The name and the `HOST:PORT` of each server.
struct Targets(Vec<(String, String)>);

impl Proxy {
    /// A request for one of `servers` is journalled with that server's name.
    pub async fn start(journal: &Journal, servers: &HttpServers) -> io::Result<Self> {
        let (socket, port) = listener::bind().await?;
        let targets = Arc::new(Targets(servers.authorities()));
        Ok(Self { port, _listener: listener::serve(socket, journal, targets) })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

impl Responder for Targets {
    fn classify(&self, request: &mut HttpRequest, _over_tls: bool) {
        let is_for = |authority: &str| request.path.split('/').any(|part| part == authority);
        let target = self.0.iter().find(|(_, authority)| is_for(authority));
        request.server = target.map(|(name, _)| name.clone());
        request.place = Place::OtherOrigin;
        request.kind = RequestKind::Proxied;
    }

    async fn answer(&self, _request: &HttpRequest) -> io::Result<Response> {
        Ok(status(502))
    }
}
