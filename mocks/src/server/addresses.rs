//! An origin, and the ways in which another can differ from it.

use std::io;
use std::ops::Range;

use tokio::net::TcpListener;
use url::Url;
use uuid::Uuid;

use crate::current::{BadCertificate, Destination, MockServer};
use crate::listener;

/// A digit more still makes a port, and browsers' rules block none of them.
const SHORT_PORTS: Range<u16> = 2100..3200;

#[derive(Clone)]
pub(crate) struct Addresses {
    pub tls: bool,
    pub bad_certificate: Option<BadCertificate>,
    pub other_certificate: Option<BadCertificate>,
    pub by_name: bool,
    pub port: u16,
    /// The other origin's, and where they are needed the second issuer's and the bystander's.
    other_ports: Vec<u16>,
    pub neighbour: Option<String>,
}

impl Addresses {
    /// For servers that share an origin, which is the first one's. Gives its socket first.
    pub async fn bind(servers: &[MockServer]) -> io::Result<(Self, Vec<TcpListener>)> {
        let destinations =
            Vec::from_iter(servers.iter().flat_map(|server| server.behaviour.destinations()));
        let mut sockets = match destinations.contains(&Destination::LongerPort) {
            true => Vec::from(bind_look_alikes().await?),
            false => vec![listener::bind().await?.0, listener::bind().await?.0],
        };
        if servers.iter().any(|server| server.behaviour.oauth.is_some())
            || destinations
                .iter()
                .any(|to| matches!(to, Destination::SecondIssuer | Destination::Bystander))
        {
            sockets.extend([listener::bind().await?.0, listener::bind().await?.0]);
        }
        let ports = sockets.iter().map(|socket| Ok(socket.local_addr()?.port()));
        let ports = ports.collect::<io::Result<Vec<_>>>()?;
        let first = &servers[0].behaviour;
        let addresses = Self {
            tls: first.tls,
            bad_certificate: first.bad_certificate,
            other_certificate: first.other_certificate,
            by_name: first.by_name,
            port: ports[0],
            other_ports: ports[1..].into(),
            neighbour: None,
        };
        Ok((addresses, sockets))
    }

    /// Makes the other origin, where an issuer is, that of `other`.
    pub fn share_other_origin_of(&mut self, other: &Self) {
        self.other_ports[0] = other.other_ports[0];
    }

    pub fn home(&self) -> String {
        self.origin(Destination::SameOrigin)
    }

    /// Whether `origin` is the one that `which` stands for. A user name makes no difference.
    pub fn is(&self, which: Destination, origin: &str) -> bool {
        let origin_of = |url| Url::parse(url).map(|url| url.origin());
        origin_of(&self.origin(which)) == origin_of(origin)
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
        let place = match which {
            Destination::SecondIssuer => 1,
            Destination::Bystander => 2,
            _ => 0,
        };
        let port = self.other_ports.get(place).unwrap_or(&self.other_ports[0]);
        let other_port = format!("{}:{port}", host(self.by_name));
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
