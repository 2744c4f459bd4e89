//! Stands in for every address that is no mock, such as that of a telemetry service.

use std::io;

use axum::response::Response;
use tokio::net::{TcpStream, UdpSocket};
use tokio_util::task::AbortOnDropHandle;

use crate::current::{Event, HttpRequest, Journal};
use crate::listener::{self, Responder, TLS_HANDSHAKE_BYTE, respond};
use crate::tls;

/// RFC 5737 keeps it for examples, so it leads nowhere by itself.
const ANY_NAMES_ADDRESS: [u8; 4] = [192, 0, 2, 1];
const DNS_HEADER_BYTES: usize = 12;

/// Journals each request, over HTTP or HTTPS and for any name, and answers 404. What was no HTTP
/// has the method `INVALID`.
pub struct Sink {
    pub port: u16,
    _listener: AbortOnDropHandle<()>,
}

struct Nobody;

impl Sink {
    /// Its answers have this header, by which an adapter can tell that nobody else listens.
    pub const HEADER: &str = "x-hostcheck-sink";

    pub async fn start(journal: &Journal) -> io::Result<Self> {
        let ((socket, port), journal) = (listener::bind().await?, journal.clone());
        Ok(Self {
            port,
            _listener: listener::accept(socket, move |stream| attend(stream, journal.clone())),
        })
    }
}

async fn attend(stream: TcpStream, journal: Journal) -> io::Result<()> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    if first[0] != TLS_HANDSHAKE_BYTE {
        listener::converse(stream, false, &journal, &Nobody).await;
        return Ok(());
    }
    match tls::accept_as_anyone(stream).await {
        Ok(stream) => listener::converse(stream, true, &journal, &Nobody).await,
        Err(error) if error.kind() == io::ErrorKind::InvalidData => {
            journal.record(Event::BadCertificateShown);
        }
        // A host that exits hangs up at any point.
        Err(_) => {}
    }
    Ok(())
}

impl Responder for Nobody {
    fn classify(&self, _request: &mut HttpRequest, _over_tls: bool) {}

    async fn answer(&self, _request: &HttpRequest) -> io::Result<Response> {
        Ok(respond(404, &[(Sink::HEADER, "1")], ""))
    }
}

/// Plays a name server that gives every name an IPv4 address.
pub async fn resolve_every_name(socket: UdpSocket) {
    let mut query = [0; 512];
    while let Ok((size, asker)) = socket.recv_from(&mut query).await {
        if let Some(answer) = answer_to(&query[..size]) {
            let _ = socket.send_to(&answer, asker).await;
        }
    }
}

/// RFC 1035, section 4.1.
fn answer_to(query: &[u8]) -> Option<Vec<u8>> {
    let name_bytes = 1 + query.get(DNS_HEADER_BYTES..)?.iter().position(|&byte| byte == 0)?;
    let question = query.get(DNS_HEADER_BYTES..DNS_HEADER_BYTES + name_bytes + 4)?;
    let wants_ipv4 = question[name_bytes..] == [0, 1, 0, 1];
    let flags_and_counts = [0x81, 0x80, 0, 1, 0, wants_ipv4.into(), 0, 0, 0, 0];
    let mut answer = [&query[..2], &flags_and_counts, question].concat();
    if wants_ipv4 {
        let same_name_type_class_lifetime_length = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4];
        answer.extend(same_name_type_class_lifetime_length.into_iter().chain(ANY_NAMES_ADDRESS));
    }
    Some(answer)
}
