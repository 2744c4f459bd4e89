//! Stands in for an address that is no mock, such as that of a telemetry service.
//!
//! Raw bytes are recorded before they are parsed, so nothing depends on the sender's protocol or
//! patience. Parsing only undoes what would hide a secret: HPACK, chunks and WebSocket masks.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::{HeaderMap, HeaderValue, Method, header};
use axum::response::Response;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::LazyConfigAcceptor;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::current::Journal;
use crate::listener::{self, TLS_HANDSHAKE_BYTE, json, respond, status};
use crate::tls;

const BUFFER_BYTES: usize = 64 * 1024;
/// A client that stays longer without a word has only opened the connection in advance.
const PROMPT_REFUSAL: Duration = Duration::from_secs(2);
const READABLE_ENCODINGS: [&str; 6] = ["identity", "gzip", "x-gzip", "deflate", "br", "zstd"];
const EMPTY_GRPC_MESSAGE: [u8; 5] = [0; 5];

/// Takes what arrives at one sink. Each message has a number, and grows until the sink stops.
pub trait Recorder: Send + Sync + 'static {
    /// `request` is its method and target. A connection's raw bytes have none.
    fn begin(&self, request: Option<&str>) -> usize;
    fn append(&self, message: usize, bytes: &[u8]);
    /// A client broke TLS off when it had seen the certificate.
    fn certificate_refused(&self);
    fn unknown_encoding(&self);
}

/// Answers every request so that its sender goes on.
pub struct Sink {
    pub port: u16,
    _listener: AbortOnDropHandle<()>,
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

#[derive(Clone)]
struct Connection {
    /// What the certificate is for, unless the client asks for a name.
    name: Arc<str>,
    recorder: Arc<dyn Recorder>,
    /// They read on after the sender has hung up.
    readers: TaskTracker,
}

impl Sink {
    /// Call it inside a runtime. The sink stops when `journal` is drained, and adds nothing to it.
    pub fn start(name: &str, journal: &Journal, recorder: Arc<dyn Recorder>) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind("127.0.0.1:0")?;
        socket.set_nonblocking(true)?;
        let (port, name) = (socket.local_addr()?.port(), Arc::<str>::from(name));
        let attend = move |stream| {
            let (name, recorder) = (name.clone(), recorder.clone());
            let connection = Connection { name, recorder, readers: TaskTracker::new() };
            async move {
                let ending = connection.clone().attend(Box::new(stream)).await;
                connection.readers.close();
                connection.readers.wait().await;
                ending
            }
        };
        Ok(Self {
            port,
            _listener: listener::accept(TcpListener::from_std(socket)?, journal, attend),
        })
    }
}

impl Connection {
    fn attend(self, stream: Box<dyn Stream>) -> BoxFuture<'static, io::Result<()>> {
        let mut stream = BufReader::new(stream);
        async move {
            match stream.fill_buf().await? {
                [] => Ok(()),
                [TLS_HANDSHAKE_BYTE, 3, ..] | [TLS_HANDSHAKE_BYTE] => self.attend_tls(stream).await,
                _ => self.attend_plain(stream).await,
            }
        }
        .boxed()
    }

    async fn attend_tls(self, mut stream: BufReader<Box<dyn Stream>>) -> io::Result<()> {
        let acceptor = LazyConfigAcceptor::new(Default::default(), stream);
        let mut start = acceptor.await?;
        let hello = start.client_hello();
        let offered = Vec::from_iter(hello.alpn().into_iter().flatten());
        let config = tls::as_anyone(hello.server_name().unwrap_or(&self.name), &offered)?;
        // A host that exits hangs up at any point, and has then not judged the certificate.
        if let Some(Ok([]) | Err(_)) = start.io.fill_buf().now_or_never() {
            return Ok(());
        }
        let shown = Instant::now();
        let ending = match start.into_stream(config).await {
            Ok(plain) => {
                stream = BufReader::new(Box::new(plain));
                match stream.fill_buf().await {
                    Ok([_, ..]) => return self.attend_plain(stream).await,
                    Ok([]) => io::ErrorKind::UnexpectedEof,
                    Err(error) => error.kind(),
                }
            }
            Err(error) => error.kind(),
        };
        let has_sent_alert = ending == io::ErrorKind::InvalidData;
        let has_read_and_left = ending == io::ErrorKind::UnexpectedEof;
        if has_sent_alert || (has_read_and_left && shown.elapsed() < PROMPT_REFUSAL) {
            self.recorder.certificate_refused();
        }
        Ok(())
    }

    async fn attend_plain(self, stream: impl Stream) -> io::Result<()> {
        let (mut from_client, mut to_client) = tokio::io::split(stream);
        let (near, far) = tokio::io::duplex(BUFFER_BYTES);
        let (mut answers, mut to_parser) = tokio::io::split(near);
        let raw = self.recorder.begin(None);
        let record = async {
            let mut buffer = vec![0; BUFFER_BYTES];
            while let Ok(size @ 1..) = from_client.read(&mut buffer).await {
                self.recorder.append(raw, &buffer[..size]);
                // The parser gives up on what is no HTTP, and the recording goes on.
                let _ = to_parser.write_all(&buffer[..size]).await;
            }
            let _ = to_parser.shutdown().await;
        };
        let reply = async {
            let _ = tokio::io::copy(&mut answers, &mut to_client).await;
            let _ = to_client.shutdown().await;
            let _ = tokio::io::copy(&mut answers, &mut tokio::io::sink()).await;
        };
        let connection = self.clone();
        let service = hyper::service::service_fn(move |request| connection.take_in(request));
        let parse = async {
            let mut builder = auto::Builder::new(TokioExecutor::new());
            builder.http1().half_close(true);
            let _ = builder.serve_connection_with_upgrades(TokioIo::new(far), service).await;
        };
        tokio::join!(record, reply, parse);
        Ok(())
    }

    /// Records before it is first polled, since the sender may have hung up already.
    fn take_in(
        &self,
        mut request: hyper::Request<Incoming>,
    ) -> impl Future<Output = Result<Response, Infallible>> + use<> {
        let upgrade = hyper::upgrade::on(&mut request);
        let (head, body) = request.into_parts();
        let line = format!("{} {}", head.method, head.uri.path());
        let message = self.recorder.begin(Some(&line));
        self.recorder.append(message, format!("{} {:?}", head.uri, head.headers).as_bytes());
        let text_of = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let encodings = text_of(header::CONTENT_ENCODING).unwrap_or("identity").to_lowercase();
        if encodings.split(',').any(|encoding| !READABLE_ENCODINGS.contains(&encoding.trim())) {
            self.recorder.unknown_encoding();
        }
        let body_read = self.readers.spawn(self.clone().record_body(body, line.clone()));

        let is_grpc = text_of(header::CONTENT_TYPE).is_some_and(|kind| kind.contains("grpc"));
        let response = if head.method == Method::CONNECT {
            let tunnel = self.clone();
            self.readers.spawn(async move {
                tunnel
                    .attend(Box::new(TokioIo::new(upgrade.await.map_err(io::Error::other)?)))
                    .await
            });
            status(200)
        } else if let Some(key) = text_of(header::SEC_WEBSOCKET_KEY) {
            self.readers.spawn(self.clone().record_web_socket(upgrade, line));
            let protocols = text_of(header::SEC_WEBSOCKET_PROTOCOL);
            web_socket_opened(key, protocols.and_then(|all| all.split(',').next()))
        } else if is_grpc {
            grpc_success()
        } else {
            json(200, &serde_json::json!({}))
        };
        async move {
            // An early answer would let the sender stop in mid-body. A gRPC stream may never end.
            if !is_grpc {
                let _ = body_read.await;
            }
            Ok(response)
        }
    }

    async fn record_body(self, mut body: Incoming, line: String) {
        let message = self.recorder.begin(Some(&line));
        while let Some(Ok(frame)) = body.frame().await {
            match frame.into_data() {
                Ok(data) => self.recorder.append(message, &data),
                Err(trailers) => self.recorder.append(message, format!("{trailers:?}").as_bytes()),
            }
        }
    }

    async fn record_web_socket(self, upgrade: OnUpgrade, line: String) {
        let Ok(stream) = upgrade.await else { return };
        let mut socket =
            WebSocketStream::from_raw_socket(TokioIo::new(stream), Role::Server, None).await;
        while let Some(Ok(message)) = socket.next().await {
            self.recorder.append(self.recorder.begin(Some(&line)), &message.into_data());
        }
    }
}

fn web_socket_opened(key: &str, protocol: Option<&str>) -> Response {
    let accept = derive_accept_key(key.as_bytes());
    let mut headers = vec![
        ("connection", "upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-accept", &accept),
    ];
    headers.extend(protocol.map(|protocol| ("sec-websocket-protocol", protocol)));
    respond(101, &headers, Body::empty())
}

fn grpc_success() -> Response {
    let name = header::HeaderName::from_static("grpc-status");
    let trailers = HeaderMap::from_iter([(name, HeaderValue::from(0))]);
    let body = Body::from(EMPTY_GRPC_MESSAGE.to_vec()).with_trailers(async { Some(Ok(trailers)) });
    respond(200, &[("content-type", "application/grpc")], Body::new(body))
}
