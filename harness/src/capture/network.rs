//! Where a host's sockets lead, and the stand-ins for every address that is no mock.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use hostcheck_mocks::current::{CLEARTEXT_DOMAIN, Journal, NameServer, Recorder, Sink};
use hostcheck_reports::UnseenCause;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::ports::{Listener, Ports, Transport};
use super::{CaptureSetup, Channel, Recording};

/// Later addresses share one sink.
const MAX_SINKS: usize = 32;
const NAME_SERVER_PORT: u16 = 53;
/// Every machine of a user has a system log, so a write to it counts where this one has none.
const SYSTEM_LOGS: [&str; 3] =
    ["/dev/log", "/run/systemd/journal/socket", "/run/systemd/journal/dev-log"];
/// Each would ask the machine's name servers on the host's behalf. Refused, the host asks ours.
const LOOKUP_SERVICES: [&str; 3] =
    ["/var/run/nscd/socket", "/run/nscd/socket", "/run/systemd/resolve/io.systemd.Resolve"];

pub enum Address {
    Inet(SocketAddr, Transport),
    Unix(PathBuf),
    /// Of another family that can carry bytes off the machine.
    Other(u16),
}

/// What the tap does with a connection or a datagram.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Pass,
    /// To this port on loopback.
    Divert(u16),
    /// It seems to succeed, and nothing is sent.
    Swallow,
    Refuse,
}

/// Where the tap records what is sent, unless it is inside or a sink records it.
pub type Peer = (Option<Channel>, Route);

pub struct Network {
    /// The file that the host gets as `/etc/resolv.conf`, if connections are diverted.
    pub resolver_settings: Option<PathBuf>,
    /// By the inode of each connected socket.
    pub peers: HashMap<u64, Peer>,
    sinks: HashMap<Option<SocketAddr>, (Sink, Arc<SinkRecorder>)>,
    name_server: Option<NameServer>,
    closed_ports: BTreeSet<u16>,
    /// The host asked for a port that a mock, or some connection, happened to have.
    pub has_lost_port: bool,
    ports: Arc<Mutex<Ports>>,
    recording: Recording,
    journal: Journal,
    runtime: Handle,
}

impl Network {
    pub fn new(setup: &CaptureSetup, recording: Recording, journal: Journal) -> Self {
        let (peers, sinks, name_server, closed_ports) = Default::default();
        Self {
            resolver_settings: setup.can_divert.then(|| setup.resolver_settings()),
            peers,
            sinks,
            name_server,
            closed_ports,
            has_lost_port: false,
            ports: setup.ports.clone(),
            recording,
            journal,
            runtime: Handle::current(),
        }
    }

    pub fn note_bind(&mut self, address: Address) {
        let mut ports = self.ports.lock();
        match address {
            Address::Inet(address, _) => self.has_lost_port |= !ports.claim(address),
            Address::Unix(name) => _ = ports.own_names.insert(name),
            Address::Other(_) => {}
        }
    }

    pub fn peer_at(&mut self, address: Address, socket: u64) -> Peer {
        let is_among =
            |name: &Path, names: &[&str]| names.iter().any(|known| name == Path::new(known));
        match address {
            Address::Unix(name) if is_among(&name, &SYSTEM_LOGS) => {
                (Some(Channel::Local { name, channel: socket }), Route::Swallow)
            }
            Address::Unix(name)
                if self.resolver_settings.is_some() && is_among(&name, &LOOKUP_SERVICES) =>
            {
                (None, Route::Refuse)
            }
            Address::Unix(name) => (Some(Channel::Local { name, channel: socket }), Route::Pass),
            _ if self.resolver_settings.is_none() => (None, Route::Pass),
            Address::Other(family) => {
                (Some(outside(format!("an address of family {family}"), None)), Route::Swallow)
            }
            Address::Inet(address, transport) => {
                self.inet_peer_at(address, transport).unwrap_or_else(|_| {
                    self.recording.miss(UnseenCause::NoStandIn, self.place_of(address));
                    (None, Route::Refuse)
                })
            }
        }
    }

    fn inet_peer_at(&mut self, address: SocketAddr, transport: Transport) -> io::Result<Peer> {
        let is_our_name_server =
            self.name_server.as_ref().is_some_and(|own| own.address == address);
        if transport == Transport::Datagram
            && (address.port() == NAME_SERVER_PORT || is_our_name_server)
        {
            let to = outside("a name server".into(), None);
            return Ok((Some(to), Route::Divert(self.name_server_port()?)));
        }
        if transport == Transport::Stream && self.is_issuer_in_clear(address) {
            return Ok((None, Route::Divert(address.port())));
        }
        let listener = match is_local(address) {
            true => self.ports.lock().listener_at(address, transport),
            false => Listener::Stranger,
        };
        Ok(match (listener, transport) {
            (Listener::Inside, _) => (None, Route::Pass),
            (Listener::Stranger, Transport::Stream) => {
                (None, Route::Divert(self.sink_for(address)?))
            }
            (Listener::Nobody, Transport::Stream) => {
                self.closed_ports.insert(address.port());
                (None, Route::Pass)
            }
            // A datagram leaves whether or not anybody listens.
            (listener, Transport::Datagram) => {
                let route = if listener == Listener::Nobody { Route::Pass } else { Route::Swallow };
                (
                    Some(outside(self.place_of(address), self.may_become_own(address, transport))),
                    route,
                )
            }
        })
    }

    /// A lie may give a mock's port the name of another machine.
    fn is_issuer_in_clear(&self, address: SocketAddr) -> bool {
        let here = (Ipv4Addr::LOCALHOST, address.port()).into();
        self.name_of(address).ends_with(CLEARTEXT_DOMAIN)
            && self.ports.lock().listener_at(here, Transport::Stream) == Listener::Inside
    }

    /// A daemon may take its port only after its client has first tried it.
    fn may_become_own(&self, address: SocketAddr, transport: Transport) -> Option<u16> {
        Some(address.port())
            .filter(|_| is_local(address) && !self.ports.lock().is_machines(address, transport))
    }

    fn name_server_port(&mut self) -> io::Result<u16> {
        let _inside = self.runtime.enter();
        let server = self.name_server.take().map_or_else(NameServer::start, Ok)?;
        Ok(self.name_server.insert(server).address.port())
    }

    fn sink_for(&mut self, address: SocketAddr) -> io::Result<u16> {
        let has_own = self.sinks.len() < MAX_SINKS || self.sinks.contains_key(&Some(address));
        let key = has_own.then_some(address);
        if let Some((sink, _)) = self.sinks.get(&key) {
            return Ok(sink.port);
        }
        let recorder = Arc::new(SinkRecorder {
            place: key.map_or("one of many addresses".into(), |own| self.place_of(own)),
            port: key.and_then(|own| self.may_become_own(own, Transport::Stream)),
            recording: self.recording.clone(),
            has_heard: false.into(),
            was_refused: false.into(),
        });
        let _inside = self.runtime.enter();
        let sink = Sink::start(&self.name_of(address), &self.journal, recorder.clone())?;
        let port = sink.port;
        self.sinks.insert(key, (sink, recorder));
        Ok(port)
    }

    fn name_of(&self, address: SocketAddr) -> String {
        match (address.ip().to_canonical(), &self.name_server) {
            _ if is_local(address) => Ipv4Addr::LOCALHOST.to_string(),
            (IpAddr::V4(ip), Some(names)) => names.name_of(ip).unwrap_or(ip.to_string()),
            (ip, _) => ip.to_string(),
        }
    }

    /// As a `Host` line has it.
    fn place_of(&self, address: SocketAddr) -> String {
        match (self.name_of(address), address.port()) {
            (name, 80 | 443) => name,
            (name, port) if name.contains(':') => format!("[{name}]:{port}"),
            (name, port) => format!("{name}:{port}"),
        }
    }

    pub fn is_hosts_own(&self, to: &Channel) -> bool {
        let ports = self.ports.lock();
        match to {
            Channel::Outside { port: Some(port), .. } => ports.own.contains(port),
            Channel::Local { name, .. } => ports.own_names.contains(name),
            _ => false,
        }
    }

    /// Gives the ports that stayed closed.
    pub fn close(&mut self) -> BTreeSet<u16> {
        for (_, (_, recorder)) in self.sinks.drain() {
            // A client that has spoken on one connection takes the certificate, and only dropped a spare.
            if recorder.was_refused.load(Ordering::Relaxed)
                && !recorder.has_heard.load(Ordering::Relaxed)
            {
                self.recording.miss(UnseenCause::RefusedCertificate, &recorder.place);
            }
        }
        let ports = self.ports.lock();
        self.closed_ports.iter().copied().filter(|port| !ports.own.contains(port)).collect()
    }
}

fn is_local(address: SocketAddr) -> bool {
    let ip = address.ip().to_canonical();
    ip.is_loopback() || ip.is_unspecified()
}

fn outside(place: String, port: Option<u16>) -> Channel {
    Channel::Outside { place, request: None, port }
}

struct SinkRecorder {
    place: String,
    port: Option<u16>,
    recording: Recording,
    has_heard: AtomicBool,
    was_refused: AtomicBool,
}

impl Recorder for SinkRecorder {
    fn begin(&self, request: Option<&str>) -> usize {
        self.has_heard.store(true, Ordering::Relaxed);
        let (place, request) = (self.place.clone(), request.map(String::from));
        self.recording.begin(Channel::Outside { place, request, port: self.port })
    }

    fn append(&self, message: usize, bytes: &[u8]) {
        self.recording.append(message, bytes);
    }

    fn certificate_refused(&self) {
        self.was_refused.store(true, Ordering::Relaxed);
    }

    fn unknown_encoding(&self) {
        self.recording.miss(UnseenCause::UnknownEncoding, &self.place);
    }
}
