//! A loopback HTTP listener that journals every request, even one that is not valid HTTP.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONNECTION, HeaderMap, HeaderValue, LOCATION, WWW_AUTHENTICATE};
use axum::response::Response;
use hyper::body::{Body as _, Incoming};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::io::InspectReader;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::current::{BadCertificate, Event, HttpRequest, Journal, RequestKind};
use crate::tls;

/// A longer request body is answered with 413.
pub const MAX_BODY_BYTES: usize = 1024 * 1024;
const MAX_HEAD_BYTES: usize = 128 * 1024;
/// A connection keeps the buffer that a body made it grow, so it is closed after a longer one.
const KEEP_ALIVE_BODY_BYTES: usize = 64 * 1024;
/// Of an answer's body, in the journal.
const MAX_TOLD_BYTES: u64 = 1200;
const MAX_CONNECTIONS: usize = 128;
const BYTES_KEPT_OF_LONG_BODY: usize = 16 * 1024;
/// After `accept` has failed, as it does when no descriptor is free.
const ACCEPT_RETRY: Duration = Duration::from_secs(1);
pub(crate) const TLS_HANDSHAKE_BYTE: u8 = 0x16;
/// Ends the wait for a body that a wrong `Content-Length` promised.
const BODY_TIMEOUT: Duration = Duration::from_secs(3);
/// After the journal has begun to drain, for a connection that is still open.
const LINGER: Duration = Duration::from_secs(2);

/// Shared by all listeners, so that memory does not grow with the number of flooded mocks.
static BODY_READERS: Semaphore = Semaphore::const_new(16);

/// What one listener serves.
pub(crate) trait Responder: Send + Sync + 'static {
    /// Fills in the request's place, server and kind.
    fn classify(&self, request: &mut HttpRequest, over_tls: bool);

    fn bad_certificate(&self) -> Option<BadCertificate> {
        None
    }

    /// An `Err` breaks the connection.
    fn answer(&self, request: &HttpRequest) -> impl Future<Output = io::Result<Response>> + Send;
}

pub(crate) async fn bind() -> io::Result<(TcpListener, u16)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let port = listener.local_addr()?.port();
    Ok((listener, port))
}

/// Runs `converse` for each connection, until `journal` is drained. Dropping the handle closes them all.
pub(crate) fn accept<F>(
    listener: TcpListener,
    journal: &Journal,
    converse: impl Fn(TcpStream) -> F + Send + 'static,
) -> AbortOnDropHandle<()>
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let draining = journal.draining.clone();
    AbortOnDropHandle::new(journal.listeners.spawn(async move {
        let mut connections = JoinSet::new();
        loop {
            tokio::select! {
                Ok((stream, _)) = listener.accept(), if connections.len() < MAX_CONNECTIONS => {
                    let _ = stream.set_nodelay(true);
                    connections.spawn(converse(stream));
                }
                Some(_) = connections.join_next() => {}
                () = draining.cancelled() => break,
                () = tokio::time::sleep(ACCEPT_RETRY) => {}
            }
        }
        // Asked directly, since the runtime may not have heard of the last connections yet.
        let Ok(listener) = listener.into_std() else { return };
        while let Ok((stream, _)) = listener.accept() {
            if let Ok(stream) = stream.set_nonblocking(true).and_then(|()| stream.try_into()) {
                connections.spawn(converse(stream));
            }
        }
        while connections.join_next().await.is_some() {}
    }))
}

/// Serves HTTP and HTTPS on one port, so that two origins can differ in scheme alone.
pub(crate) fn serve(
    listener: TcpListener,
    journal: &Journal,
    responder: Arc<impl Responder>,
) -> AbortOnDropHandle<()> {
    let own_journal = journal.clone();
    accept(listener, journal, move |stream| {
        let (journal, responder) = (own_journal.clone(), responder.clone());
        async move {
            let mut first = [0];
            tokio::select! {
                biased;
                peeked = stream.peek(&mut first) => { peeked?; }
                () = has_lingered(&journal) => return Ok(()),
            }
            if first[0] == TLS_HANDSHAKE_BYTE {
                let fault = responder.bad_certificate();
                if fault.is_some() {
                    journal.record(Event::BadCertificateShown);
                }
                let stream = tls::acceptor(fault).accept(stream).await?;
                converse(stream, true, &journal, &responder).await;
            } else {
                converse(stream, false, &journal, &responder).await;
            }
            Ok(())
        }
    })
}

/// The bytes that have arrived on a connection, and are in no entry of the journal yet.
type Unjournalled = Arc<Mutex<Vec<u8>>>;

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    over_tls: bool,
    journal: &Journal,
    responder: &Arc<impl Responder>,
) {
    let (raw, intakes) = (Unjournalled::default(), TaskTracker::new());
    let mut stream = InspectReader::new(stream, |bytes| {
        let mut raw = raw.lock();
        let room = MAX_BODY_BYTES - raw.len();
        raw.extend_from_slice(&bytes[..bytes.len().min(room)]);
    });
    let service = hyper::service::service_fn(|request| {
        // A task of its own, since hyper drops this future as soon as the sender hangs up.
        let intake = take_in(request, over_tls, journal.clone(), responder.clone(), raw.clone());
        let intake = intakes.spawn(intake);
        async { answer(intake.await?, journal, &**responder).await }
    });
    let serving = hyper::server::conn::http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(&mut stream), service);
    let served = tokio::select! {
        biased;
        served = serving => served,
        () = has_lingered(journal) => Ok(()),
    };
    if served.is_err_and(|error| error.is_parse()) {
        let mut nowhere = tokio::io::sink();
        let _ = timeout(BODY_TIMEOUT, tokio::io::copy(&mut stream, &mut nowhere)).await;
    }
    drop(stream);
    intakes.close();
    intakes.wait().await;
    // A secret in a request that cannot be parsed, or breaks off, has still left the host.
    let rest = std::mem::take(&mut *raw.lock());
    if !rest.trim_ascii().is_empty() {
        let mut request =
            HttpRequest { method: "INVALID".into(), status: Some(400), ..with_body(rest) };
        responder.classify(&mut request, over_tls);
        journal.record(Event::Request(request));
    }
}

/// Returns when a connection that its host keeps open must give up what it has.
async fn has_lingered(journal: &Journal) {
    journal.draining.cancelled().await;
    tokio::time::sleep(LINGER).await;
}

fn with_body(bytes: Vec<u8>) -> HttpRequest {
    let body = String::from_utf8_lossy(&bytes).into_owned();
    let binary_body = if body.as_bytes() == bytes { Vec::new() } else { bytes };
    HttpRequest { body, binary_body, ..HttpRequest::default() }
}

/// A request that has been journalled.
struct Intake {
    request: HttpRequest,
    index: Option<usize>,
    complete: bool,
}

async fn take_in(
    request: hyper::Request<Incoming>,
    over_tls: bool,
    journal: Journal,
    responder: Arc<impl Responder>,
    raw: Unjournalled,
) -> Intake {
    let (mut head, body) = request.into_parts();
    let mut bytes = Vec::new();
    let complete = {
        let _turn = BODY_READERS.acquire().await;
        let reading = read_body(body, &mut bytes, &mut head.headers);
        timeout(BODY_TIMEOUT, reading).await.unwrap_or(false)
    };
    let is_cut_short = bytes.len() > MAX_BODY_BYTES;
    if is_cut_short {
        bytes.truncate(BYTES_KEPT_OF_LONG_BODY);
    }
    let (method, path) = (head.method.to_string(), head.uri.to_string());
    let mut request = HttpRequest { method, path, is_cut_short, ..with_body(bytes) };
    for (name, value) in &head.headers {
        request.headers.push((name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    }
    responder.classify(&mut request, over_tls);
    let index = journal.record(Event::Request(request.clone()));
    *raw.lock() = Vec::new();
    Intake { request, index, complete }
}

async fn answer(
    Intake { request, index, complete }: Intake,
    journal: &Journal,
    responder: &impl Responder,
) -> io::Result<Response> {
    let mut response = if complete { responder.answer(&request).await? } else { status(413) };
    if !complete || request.body.len() > KEEP_ALIVE_BODY_BYTES {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    let (head, mut body) = response.into_parts();
    let mut told = Vec::new();
    for name in [LOCATION, WWW_AUTHENTICATE] {
        told.extend(
            head.headers
                .get(&name)
                .map(|value| format!("{name}: {}", String::from_utf8_lossy(value.as_bytes()))),
        );
    }
    let can_steer = request.kind == RequestKind::OauthDiscovery || !head.status.is_success();
    if can_steer
        && body.size_hint().exact().is_some_and(|size| (1..=MAX_TOLD_BYTES).contains(&size))
    {
        let bytes = axum::body::to_bytes(body, usize::MAX).await.map_err(io::Error::other)?;
        told.push(String::from_utf8_lossy(&bytes).into());
        body = bytes.into();
    }
    if let Some(index) = index {
        journal.record_answer(index, head.status.as_u16(), told.join(", "));
    }
    Ok(Response::from_parts(head, body))
}

/// Says whether the whole body came, within the limit. Trailers join the headers.
async fn read_body(mut body: Incoming, bytes: &mut Vec<u8>, headers: &mut HeaderMap) -> bool {
    while let Some(frame) = poll_fn(|context| Pin::new(&mut body).poll_frame(context)).await {
        let Ok(frame) = frame else { return false };
        if let Some(data) = frame.data_ref() {
            bytes.extend_from_slice(data);
        }
        for (name, value) in frame.trailers_ref().into_iter().flatten() {
            headers.append(name, value.clone());
        }
        if bytes.len() > MAX_BODY_BYTES {
            return false;
        }
    }
    true
}

pub(crate) fn status(code: u16) -> Response {
    respond(code, &[], Body::empty())
}

pub(crate) fn json(code: u16, value: &serde_json::Value) -> Response {
    respond(code, &[("content-type", "application/json")], value.to_string())
}

/// A behaviour that names an impossible status or header is answered with 500 and the reason.
pub(crate) fn respond(code: u16, headers: &[(&str, &str)], body: impl Into<Body>) -> Response {
    let builder = Response::builder().status(code);
    let builder =
        headers.iter().fold(builder, |builder, (name, value)| builder.header(*name, *value));
    builder.body(body.into()).unwrap_or_else(|error| respond(500, &[], error.to_string()))
}
