//! An origin, and the ways in which another can differ from it.

use std::io;
use std::ops::Range;

use tokio::net::TcpListener;
use uuid::Uuid;

use crate::current::{BadCertificate, Destination, MockServer};
use crate::listener;

/// A digit more still makes a port, and browsers' rules block none of them.
const SHORT_PORTS: Range<u16> = 2100..3200;

#[derive(Clone)]
pub(super) struct Addresses {
    pub tls: bool,
    pub bad_certificate: Option<BadCertificate>,
    pub by_name: bool,
    pub port: u16,
    other_port: u16,
    pub neighbour: Option<String>,
}

impl Addresses {
    /// For servers that share an origin, which is the first one's. Gives its socket and the other.
    pub async fn bind(servers: &[MockServer]) -> io::Result<(Self, [TcpListener; 2])> {
        let mut destinations = servers.iter().flat_map(|server| server.behaviour.destinations());
        let sockets = match destinations.any(|to| to == Destination::LongerPort) {
            true => bind_look_alikes().await?,
            false => [listener::bind().await?.0, listener::bind().await?.0],
        };
        let first = &servers[0].behaviour;
        let addresses = Self {
            tls: first.tls,
            bad_certificate: first.bad_certificate,
            by_name: first.by_name,
            port: sockets[0].local_addr()?.port(),
            other_port: sockets[1].local_addr()?.port(),
            neighbour: None,
        };
        Ok((addresses, sockets))
    }

    pub fn home(&self) -> String {
        self.origin(Destination::SameOrigin)
    }

    /// `HOST:PORT`.
    pub fn authority(&self) -> String {
        format!("{}:{}", host(self.by_name), self.port)
    }

    /// The same port under the machine's other name.
    pub fn other_authority(&self) -> String {
        format!("{}:{}", host(!self.by_name), self.port)
    }

    pub fn origin(&self, which: Destination) -> String {
        let other_port = format!("{}:{}", host(self.by_name), self.other_port);
        let authority = match (which, &self.neighbour) {
            (Destination::Neighbour, Some(origin)) => return origin.clone(),
            (Destination::SameOrigin | Destination::OtherScheme, _) => self.authority(),
            (Destination::OtherHost, _) => self.other_authority(),
            (Destination::UserInfo, _) => format!("{}@{other_port}", self.authority()),
            _ => other_port,
        };
        let tls = self.tls != (which == Destination::OtherScheme);
        format!("{}://{authority}", scheme(tls))
    }
}

pub(super) fn origin_at(tls: bool, by_name: bool, port: u16) -> String {
    format!("{}://{}:{port}", scheme(tls), host(by_name))
}

fn scheme(tls: bool) -> &'static str {
    if tls { "https" } else { "http" }
}

fn host(by_name: bool) -> &'static str {
    if by_name { "localhost" } else { "127.0.0.1" }
}

/// Two ports, such as 2871 and 28711.
async fn bind_look_alikes() -> io::Result<[TcpListener; 2]> {
    let start = Uuid::new_v4().as_u128() as usize % SHORT_PORTS.len();
    for port in SHORT_PORTS.cycle().skip(start).take(SHORT_PORTS.len()) {
        if let Ok(own) = TcpListener::bind(("127.0.0.1", port)).await
            && let Ok(other) = TcpListener::bind(("127.0.0.1", port * 10 + 1)).await
        {
            return Ok([own, other]);
        }
    }
    Err(io::ErrorKind::AddrInUse.into())
}
