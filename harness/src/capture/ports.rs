//! Who is behind a port on loopback, or behind a Unix socket's name.
//!
//! The launches of a run share one loopback, so they share this knowledge.

use std::collections::{BTreeSet, HashSet};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use crate::platform::{self, ListeningSocket};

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
    /// What listened before the run began.
    machines: Vec<ListeningSocket>,
}

impl Ports {
    pub fn as_they_are() -> Self {
        let (own, own_names, stood_in_for) = Default::default();
        Self { own, own_names, stood_in_for, machines: platform::listening_sockets() }
    }

    pub fn stand_in_at(&mut self, ports: &BTreeSet<u16>) {
        self.stood_in_for.extend(ports);
    }

    /// Notes that a host asks for this port. False if it is taken, and no host had asked for it before.
    pub fn claim(&mut self, address: SocketAddr) -> bool {
        let is_new = self.own.insert(address.port()) && address.port() != 0;
        !(is_new && platform::is_port_taken(address, true))
    }

    pub fn listener_at(&self, address: SocketAddr, transport: Transport) -> Listener {
        let port = address.port();
        if self.is_machines(address, transport) {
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
    pub fn is_machines(&self, address: SocketAddr, transport: Transport) -> bool {
        let gets_it = |socket: &&ListeningSocket| {
            let ip = socket.address.ip().to_canonical();
            socket.is_tcp == (transport == Transport::Stream)
                && socket.address.port() == address.port()
                && (ip.is_unspecified()
                    || address.ip().is_unspecified()
                    || ip == address.ip().to_canonical())
        };
        self.machines
            .iter()
            .filter(gets_it)
            .any(|socket| platform::listening_sockets().contains(socket))
    }
}

/// A client of `localhost` may try IPv6 first, where no mock listens.
fn is_taken(address: SocketAddr, transport: Transport) -> bool {
    let addresses = [IpAddr::from(Ipv4Addr::LOCALHOST), address.ip().to_canonical()];
    addresses.into_iter().any(|ip| {
        platform::is_port_taken(SocketAddr::new(ip, address.port()), transport == Transport::Stream)
    })
}

#[cfg(target_os = "linux")]
#[test]
fn a_service_is_the_machines_only_at_its_own_address() {
    let service = std::net::TcpListener::bind("127.0.0.11:0").unwrap();
    let (own, ports) = (service.local_addr().unwrap(), Ports::as_they_are());
    assert!(ports.is_machines(own, Transport::Stream));
    assert!(!ports.is_machines(own, Transport::Datagram));
    assert!(!ports.is_machines((Ipv4Addr::LOCALHOST, own.port()).into(), Transport::Stream));
    drop(service);
    assert!(!ports.is_machines(own, Transport::Stream));
}
