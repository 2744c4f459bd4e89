//! Who is behind a port on loopback, or behind a Unix socket's name.
//!
//! The launches of a run share one loopback, so they share this knowledge.

use std::collections::{BTreeSet, HashSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use crate::platform;

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Stream,
    Datagram,
}

#[derive(PartialEq)]
pub enum Listener {
    /// A mock, or one of the host's own processes.
    Inside,
    /// A service of the machine, or one that the host expects to find on a user's machine.
    Stranger,
    Nobody,
}

pub struct Ports {
    /// Those that one of the host's processes has asked for.
    pub own: HashSet<u16>,
    pub own_names: HashSet<PathBuf>,
    /// Those that stayed closed for a whole launch in which the host tried them.
    stood_in_for: HashSet<u16>,
    /// What listened before the run began, each as its port and its socket's inode.
    machines: BTreeSet<(u16, u64)>,
}

impl Ports {
    pub fn as_they_are() -> Self {
        let (own, own_names, stood_in_for) = Default::default();
        Self { own, own_names, stood_in_for, machines: platform::listening_sockets() }
    }

    pub fn stand_in_at(&mut self, ports: &BTreeSet<u16>) {
        self.stood_in_for.extend(ports);
    }

    pub fn listener_at(&self, address: SocketAddr, transport: Transport) -> Listener {
        let port = address.port();
        if self.is_machines(port) {
            Listener::Stranger
        } else if self.own.contains(&port) || is_taken(address, transport) {
            Listener::Inside
        } else if self.stood_in_for.contains(&port) {
            Listener::Stranger
        } else {
            Listener::Nobody
        }
    }

    /// A port that the machine has given up may be a mock's by now, so the socket must be the same.
    pub fn is_machines(&self, port: u16) -> bool {
        let mut earlier = self.machines.range((port, 0)..=(port, u64::MAX)).peekable();
        earlier.peek().is_some() && {
            let now = platform::listening_sockets();
            earlier.any(|socket| now.contains(socket))
        }
    }
}

/// A client of `localhost` may try IPv6 first, where no mock listens.
fn is_taken(address: SocketAddr, transport: Transport) -> bool {
    let addresses = [IpAddr::from(Ipv4Addr::LOCALHOST), address.ip().to_canonical()];
    addresses.into_iter().any(|ip| {
        platform::is_port_taken(SocketAddr::new(ip, address.port()), transport == Transport::Stream)
    })
}
