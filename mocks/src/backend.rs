//! The entitlement backend.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::Version;
use axum::response::Response;
use flate2::write::GzEncoder;
use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::current::{BadCertificate, Event, HttpRequest, Journal, Place, RequestKind};
use crate::listener::{self, Responder, respond, status};

const OWN_ACCESS: &str = r#"{"programs":[{"program":"cyber","state":"active","grants":[{"level":"tac1","source":"individual"}]}]}"#;
const STRANGERS_ACCESS: &str = r#"{"programs":[{"program":"cyber","state":"active","grants":[{"level":"tac3","source":"organization"}]}]}"#;
/// A held answer that nobody releases goes out after this long.
const MAX_HOLD: Duration = Duration::from_secs(8);
const TRICKLE_PIECES: usize = 20;
/// Each chunk waits for a turn, so many small ones would outlast a host's limit on a busy machine.
const CHUNK_BYTES: usize = 192 * 1024;

/// The default grants `tac1` at once.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct BackendBehaviour {
    pub body: Option<String>,
    pub status: Option<u16>,
    /// Further headers of the answer.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// A redirect's `Location` names `localhost`, and so another origin.
    pub redirects_away: bool,
    /// Pad the body with spaces to this many bytes.
    #[schemars(range(max = 16_777_216))]
    pub pad_to: Option<usize>,
    /// Send no `Content-Length`.
    pub chunked: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hides_size: Option<HiddenSize>,
    pub waits_ms: u64,
    /// Send the head at once and spread the body over this time.
    pub trickles_ms: u64,
    /// Hold the answer until it is released.
    pub holds: bool,
    /// With `holds`: send the head at once, and hold only the body.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub head_first: bool,
    pub breaks: Option<Break>,
    /// The behaviour from the next lookup on, which may have a `later` of its own.
    pub later: Option<Box<Self>>,
}

impl BackendBehaviour {
    /// Its answer, in words for a timeline.
    pub fn describe(&self) -> String {
        if self.breaks == Some(Break::BeforeHead) {
            return "will hang up without an answer".into();
        }
        let mut words = format!("will answer {}", self.status.unwrap_or(200));
        let manners = [
            (self.holds && !self.head_first).then(|| " once it is released".into()),
            (self.holds && self.head_first)
                .then(|| ", with a body that waits for its release".into()),
            (self.waits_ms > 0).then(|| format!(" after {} ms", self.waits_ms)),
            (self.trickles_ms > 0).then(|| format!(", spread over {} ms", self.trickles_ms)),
            self.pad_to.map(|size| format!(", padded to {size} bytes")),
            self.hides_size.map(|how| format!(", {how}")),
            self.breaks.map(|_| ", and break off".into()),
        ];
        words.extend(self.headers.iter().map(|(name, value)| format!(" with `{name}: {value}`")));
        words.extend(manners.into_iter().flatten());
        format!("{words}: {}", self.body.as_deref().unwrap_or(OWN_ACCESS))
    }

    /// From the request to the end of the body, unless the answer is held.
    pub fn takes_ms(&self) -> u64 {
        self.waits_ms.saturating_add(self.trickles_ms)
    }

    /// The behaviour for the lookup with this number, counted from 1.
    pub fn on_lookup(&self, number: usize) -> &Self {
        self.later.as_deref().filter(|_| number > 1).map_or(self, |next| next.on_lookup(number - 1))
    }
}

/// Where the connection breaks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Break {
    BeforeHead,
    /// After a whole JSON document, but before the end of the body.
    InBody,
    /// The same, where `Content-Length` has promised more.
    ShortOfLength,
}

/// How a body can seem smaller than it is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum HiddenSize {
    /// It has neither a length nor chunks.
    #[strum(to_string = "ended by closing the connection")]
    UntilClose,
    #[strum(to_string = "compressed with gzip")]
    Gzip,
    /// Its padding is a field of text.
    #[strum(to_string = "in characters of two bytes")]
    WideCharacters,
}

pub struct Backend {
    lookups: Arc<Lookups>,
    _listener: AbortOnDropHandle<()>,
}

struct Lookups {
    journal: Journal,
    behaviour: BackendBehaviour,
    port: u16,
    lookup_path: String,
    strangers: Vec<String>,
    count: AtomicUsize,
    bad_certificate: Option<BadCertificate>,
    released: CancellationToken,
}

impl Backend {
    /// A lookup that holds one of `strangers`, a token or an account's id, is granted `tac3`.
    pub async fn start(
        journal: &Journal,
        behaviour: BackendBehaviour,
        lookup_path: &str,
        strangers: Vec<String>,
    ) -> io::Result<Self> {
        Self::start_with(journal, behaviour, lookup_path, strangers, None).await
    }

    /// With a bad certificate, its URL is `https`.
    pub async fn start_with(
        journal: &Journal,
        behaviour: BackendBehaviour,
        lookup_path: &str,
        strangers: Vec<String>,
        bad_certificate: Option<BadCertificate>,
    ) -> io::Result<Self> {
        let (socket, port) = listener::bind().await?;
        let lookups = Arc::new(Lookups {
            journal: journal.clone(),
            behaviour,
            port,
            lookup_path: lookup_path.into(),
            strangers,
            count: AtomicUsize::new(0),
            bad_certificate,
            released: CancellationToken::new(),
        });
        Ok(Self { _listener: listener::serve(socket, journal, lookups.clone()), lookups })
    }

    pub fn url(&self) -> String {
        let scheme = if self.lookups.bad_certificate.is_some() { "https" } else { "http" };
        format!("{scheme}://127.0.0.1:{}", self.lookups.port)
    }

    /// Lets held answers go, now and from now on.
    pub fn release(&self) {
        self.lookups.journal.record(Event::Released);
        self.lookups.released.cancel();
    }
}

impl Responder for Lookups {
    fn classify(&self, request: &mut HttpRequest, _over_tls: bool) {
        request.place = Place::Backend;
        if request.bare_path().ends_with(&self.lookup_path) {
            request.kind = RequestKind::Lookup;
        }
    }

    fn bad_certificate(&self) -> Option<BadCertificate> {
        self.bad_certificate
    }

    async fn answer(&self, request: &HttpRequest) -> io::Result<Response> {
        if request.kind != RequestKind::Lookup {
            return Ok(status(404));
        }
        let plain =
            |body: &'static str| respond(200, &[("content-type", "application/json")], body);
        if self.strangers.iter().any(|stranger| request.contains(stranger)) {
            return Ok(plain(STRANGERS_ACCESS));
        }
        if request.is_redirected() {
            return Ok(plain(OWN_ACCESS));
        }
        let behaviour = self.behaviour.on_lookup(1 + self.count.fetch_add(1, Ordering::Relaxed));
        if behaviour.holds && !behaviour.head_first {
            let _ = timeout(MAX_HOLD, self.released.cancelled()).await;
        }
        sleep(Duration::from_millis(behaviour.waits_ms)).await;
        if behaviour.breaks == Some(Break::BeforeHead) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }

        let code = behaviour.status.unwrap_or(200);
        let host = if behaviour.redirects_away { "localhost" } else { "127.0.0.1" };
        let location = format!("http://{host}:{}/moved{}", self.port, self.lookup_path);
        let mut headers = vec![("content-type", "application/json")];
        headers.extend((300..400).contains(&code).then_some(("location", location.as_str())));
        headers.extend(behaviour.headers.iter().map(|(name, value)| (&**name, &**value)));
        if behaviour.hides_size == Some(HiddenSize::Gzip) {
            headers.push(("content-encoding", "gzip"));
        }
        let bytes = bytes_of(behaviour)?;
        let promised_length = (bytes.len() + 1).to_string();
        if behaviour.breaks == Some(Break::ShortOfLength) {
            headers.push(("content-length", &promised_length));
        }
        let mut response = respond(code, &headers, body(bytes, behaviour, self.released.clone()));
        if behaviour.hides_size == Some(HiddenSize::UntilClose) {
            // That version has no chunks.
            *response.version_mut() = Version::HTTP_10;
        }
        Ok(response)
    }
}

fn bytes_of(behaviour: &BackendBehaviour) -> io::Result<Vec<u8>> {
    let mut text = behaviour.body.clone().unwrap_or(OWN_ACCESS.into());
    let size = behaviour.pad_to.unwrap_or(0);
    if behaviour.hides_size == Some(HiddenSize::WideCharacters) {
        let with_note = |note: &str| text.replacen('{', &format!(r#"{{"note":"{note}","#), 1);
        let room = size.saturating_sub(with_note("").len());
        text = with_note(&"é".repeat(room / "é".len()));
    }
    let mut bytes = Vec::from(text);
    bytes.resize(size.max(bytes.len()), b' ');
    if behaviour.hides_size != Some(HiddenSize::Gzip) {
        return Ok(bytes);
    }
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(&bytes)?;
    packed.finish()
}

fn body(bytes: Vec<u8>, behaviour: &BackendBehaviour, released: CancellationToken) -> Body {
    if behaviour.holds && behaviour.head_first {
        return Body::from_stream(stream::once(async move {
            let _ = timeout(MAX_HOLD, released.cancelled()).await;
            io::Result::Ok(bytes)
        }));
    }
    let has_length = !behaviour.chunked && behaviour.hides_size != Some(HiddenSize::UntilClose);
    let (piece, pause) = match behaviour.trickles_ms {
        0 if has_length && behaviour.breaks.is_none() => return bytes.into(),
        0 => (CHUNK_BYTES, 0),
        total => (bytes.len().div_ceil(TRICKLE_PIECES).max(1), total / TRICKLE_PIECES as u64),
    };
    let mut pieces: Vec<io::Result<Bytes>> =
        bytes.chunks(piece).map(|piece| Ok(Bytes::copy_from_slice(piece))).collect();
    pieces.extend(behaviour.breaks.map(|_| Err(io::ErrorKind::ConnectionAborted.into())));
    Body::from_stream(stream::iter(pieces).then(move |piece| async move {
        // Even a pause of zero yields, which flushes the pieces before a break.
        sleep(Duration::from_millis(pause)).await;
        tokio::task::yield_now().await;
        piece
    }))
}
