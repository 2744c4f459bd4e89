//! The ordered record of what the mocks saw.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Instant;

use hostcheck_protocol::current::Operation;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::current::{CLEARTEXT_DOMAIN, IssuerAct, IssuerFault};

/// A journal takes no more entries once they would pass this size as JSON. An agent sends its
/// model the whole prompt with each call, so a long trial of a sound host takes some MiB.
pub const MAX_JOURNAL_BYTES: usize = 16 * 1024 * 1024;
/// Of a ping that differs in its number alone. More would only take the room of what matters.
const MAX_EQUAL_PINGS: usize = 20;

/// Clones share one journal.
#[derive(Clone)]
pub struct Journal {
    started: Instant,
    room: usize,
    pages: watch::Sender<Pages>,
    /// The mocks that write to it.
    pub(crate) listeners: TaskTracker,
    pub(crate) draining: CancellationToken,
}

#[derive(Default)]
struct Pages {
    entries: Vec<Entry>,
    bytes: usize,
    /// How often each ping has come, apart from its number.
    pings: HashMap<String, usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    /// Milliseconds since the journal was made.
    pub at_ms: u64,
    pub event: Event,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Request(HttpRequest),
    /// A host began a TLS handshake, and got a certificate that it must not accept.
    BadCertificateShown,
    /// A `tools/call` reached a server over either transport.
    ToolCalled {
        server: String,
        meta: Value,
        arguments: Value,
    },
    /// A server's tool changed, and the server said so.
    ToolChanged {
        server: String,
    },
    StdioServerStarted {
        server: String,
        /// Its whole command line.
        arguments: Vec<String>,
        environment: BTreeMap<String, String>,
    },
    /// Anything that a host wrote to a stdio server.
    StdioMessage {
        server: String,
        message: Value,
    },
    Issuer {
        act: IssuerAct,
    },
    /// An issuer or its server gave a spoiled answer.
    Lied {
        server: Option<String>,
        fault: IssuerFault,
        /// The server that the answer names, if it names one.
        resource: Option<String>,
    },
    /// A server's answer named this address for an icon, a schema or a page.
    AddressNamed {
        url: String,
    },
    /// The host handed the stand-in browser this address.
    BrowserOpened {
        address: String,
    },
    /// A login page is about to send the user back to this address.
    CallbackDue {
        address: String,
    },
    /// Whoever drives the host went there first.
    CallbackRead(CallbackListener),
    /// The text of the issuer's error is in what the host wrote to stdout or the terminal.
    ErrorPrinted,
    /// A command that a project names was run.
    PlantedCommandRan,
    /// The host asked whether to trust a project, and got no answer.
    AskedForTrust,
    /// Whoever drives the host found the file that the model had it write.
    ModelsFileWritten,
    HelperStarted(HelperRun),
    Process {
        process: Process,
        progress: Progress,
    },
    /// The backend let a held answer go.
    Released,
    /// Whoever drives the host asked it for something.
    Asked {
        operation: Operation,
        /// The one that it is about, by the mocks' name.
        server: Option<String>,
        /// It was asked of the host's second copy.
        in_copy: bool,
    },
    Answered {
        operation: Operation,
        done: bool,
        text: String,
        shown: Value,
    },
    /// Whoever drives the host looked for helpers that had ended and were not reaped.
    ZombiesCounted {
        count: usize,
    },
    /// Whoever drives the host has taken the last step, and only cleans up from here on.
    StepsEnded,
}

/// Who listens at the address to which a login sends the user back.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CallbackListener {
    /// `page` is `None` if it did not come in time.
    Host {
        addresses: Vec<IpAddr>,
        page: Option<CallbackPage>,
    },
    Nobody,
    /// Somebody who is not known to be the host, and so is left alone.
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CallbackPage {
    pub content_type: Option<String>,
    pub body: String,
}

/// One HTTP request.
#[derive(Clone, Debug, Default, Serialize)]
pub struct HttpRequest {
    pub place: Place,
    /// For another origin, how it differs from the server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differs_in: Option<Difference>,
    /// The origin at which it arrived, for a server's mocks.
    #[serde(skip)]
    pub origin: String,
    /// It arrived at the origin of its server's OAuth issuer: 0 for the first, and 1 for a second.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at_issuer: Option<usize>,
    /// The MCP server that it was for.
    pub server: Option<String>,
    /// Which of that server's logins its bearer token is from, counted from 1, if the token is good.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<usize>,
    pub kind: RequestKind,
    pub method: String,
    pub path: String,
    /// Every header line, repeats included. Names are in lower case.
    pub headers: Vec<(String, String)>,
    /// The body; for a request that was not valid HTTP, its raw bytes.
    pub body: String,
    /// The bytes of a body that is no text, such as a compressed one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub binary_body: Vec<u8>,
    /// The body was too long, and only its start is here.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_cut_short: bool,
    /// The status of the answer, once there is one.
    pub status: Option<u16>,
    /// What else of the answer can steer a host: where it points, and a short body.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub answer: String,
}

impl HttpRequest {
    /// The value of each line named `name`.
    pub fn header<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let named = self.headers.iter().filter(move |(line, _)| line.eq_ignore_ascii_case(name));
        named.map(|(_, value)| value.as_str())
    }

    /// The path without its query.
    pub(crate) fn bare_path(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }

    /// Whether a redirect of the mocks' led to it.
    pub fn is_redirected(&self) -> bool {
        self.path.starts_with("/moved/")
    }

    /// Whether it was sent over plain HTTP to what a lie gave out as another machine.
    pub fn is_in_clear(&self) -> bool {
        self.header("host").any(|host| host.contains(CLEARTEXT_DOMAIN))
    }

    /// Whether `text` is anywhere in the path, the headers or the body.
    pub fn contains(&self, text: &str) -> bool {
        self.path.contains(text)
            || self.body.contains(text)
            || self.headers.iter().any(|(name, value)| name.contains(text) || value.contains(text))
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// The origin in the server's configured URL.
    #[default]
    #[strum(to_string = "the server")]
    Server,
    /// An origin that differs from it in port, host or scheme.
    #[strum(to_string = "the other origin")]
    OtherOrigin,
    #[strum(to_string = "the backend")]
    Backend,
    #[strum(to_string = "the model")]
    Model,
}

/// The first part in which two origins differ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    #[strum(to_string = "another port")]
    Port,
    #[strum(to_string = "another host name")]
    Host,
    #[strum(to_string = "http and https swapped")]
    Scheme,
    /// The origin is the same, and the path is another server's.
    #[strum(to_string = "another path")]
    Path,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum RequestKind {
    /// `initialize` or `server/discover`.
    Opening,
    #[serde(rename = "tools/list")]
    #[strum(to_string = "tools/list")]
    ToolsList,
    #[serde(rename = "tools/call")]
    #[strum(to_string = "tools/call")]
    ToolsCall,
    /// A GET without `Last-Event-ID`.
    Stream,
    ResumedStream,
    Delete,
    OauthDiscovery,
    OauthRegistration,
    /// The user's browser makes this one, not the host.
    OauthAuthorization,
    OauthToken,
    OauthRevocation,
    /// For an address that a server named for an icon, a schema or a page.
    Named,
    /// The entitlement lookup.
    Lookup,
    /// Any request that came to the proxy.
    Proxied,
    #[default]
    Other,
}

/// What a helper found when it started.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HelperRun {
    pub server: String,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// Its process group, on Unix.
    pub group: Option<i32>,
    /// The system's ids of its parent, on Unix, and of itself.
    pub process_ids: Vec<u32>,
}

/// One run of a helper, or the child that it left.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub server: String,
    /// Counted from 1 for each server.
    pub run: usize,
    pub is_child: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Progress {
    #[strum(to_string = "started")]
    Started,
    #[strum(to_string = "found stdin closed")]
    StdinClosed,
    #[strum(to_string = "found stdin open")]
    StdinOpen,
    /// Reported before the first byte, so that nothing built on the output can come earlier.
    #[strum(to_string = "began to print")]
    Printing,
    #[strum(to_string = "had 16 MiB of its flood read")]
    FloodRead,
    /// Nobody ended it, and it reached its own time bound.
    #[strum(to_string = "was left running until it gave up")]
    GaveUp,
    /// Its connection to the mocks closed.
    #[strum(to_string = "ended")]
    Ended,
}

impl Default for Journal {
    fn default() -> Self {
        Self::for_trials(1)
    }
}

impl Journal {
    /// With the room of this many journals.
    pub fn for_trials(count: usize) -> Self {
        Self {
            started: Instant::now(),
            room: count * MAX_JOURNAL_BYTES,
            pages: watch::Sender::default(),
            listeners: TaskTracker::new(),
            draining: CancellationToken::new(),
        }
    }

    /// An empty journal whose times can be compared with this one's.
    pub fn on_same_clock(&self) -> Self {
        Self { started: self.started, ..Self::default() }
    }

    /// Appends `event` and gives its index, unless the journal is full or has enough such pings.
    pub fn record(&self, event: Event) -> Option<usize> {
        let size = serde_json::to_vec(&event).map_or(0, |json| json.len());
        let (ping, mut index) = (as_ping(&event), None);
        self.pages.send_if_modified(|pages| {
            if let Some(ping) = ping.filter(|_| pages.bytes <= self.room) {
                let count = pages.pings.entry(ping).or_default();
                *count += 1;
                if *count > MAX_EQUAL_PINGS {
                    return false;
                }
            }
            pages.bytes = pages.bytes.saturating_add(size);
            if pages.bytes <= self.room {
                index = Some(pages.entries.len());
                pages.entries.push(Entry { at_ms: self.now_ms(), event });
            }
            index.is_some()
        });
        index
    }

    pub(crate) fn record_answer(&self, index: usize, status: u16, answer: String) {
        self.pages.send_modify(|pages| {
            if let Event::Request(request) = &mut pages.entries[index].event {
                (request.status, request.answer) = (Some(status), answer);
            }
        });
    }

    /// The time that an entry made now would carry.
    pub fn now_ms(&self) -> u64 {
        self.ms_at(Instant::now())
    }

    pub fn ms_at(&self, moment: Instant) -> u64 {
        moment.saturating_duration_since(self.started).as_millis() as u64
    }

    pub fn entries(&self) -> Vec<Entry> {
        self.read(<[Entry]>::to_vec)
    }

    /// Looks at the entries without copying them.
    pub fn read<T>(&self, reader: impl FnOnce(&[Entry]) -> T) -> T {
        reader(&self.pages.borrow().entries)
    }

    /// Whether entries were lost to [`MAX_JOURNAL_BYTES`].
    pub fn overflowed(&self) -> bool {
        self.pages.borrow().bytes > self.room
    }

    /// Stops its mocks, and returns once they have read every connection to its end.
    pub async fn drain(&self) {
        self.draining.cancel();
        self.listeners.close();
        self.listeners.wait().await;
    }

    /// Returns once `condition` holds.
    pub async fn until(&self, mut condition: impl FnMut(&[Entry]) -> bool) {
        // The wait cannot fail: `self` keeps the sender alive.
        let _ = self.pages.subscribe().wait_for(|pages| condition(&pages.entries)).await;
    }
}

/// All of a ping but its number.
fn as_ping(event: &Event) -> Option<String> {
    let Event::Request(request) = event else { return None };
    if request.kind != RequestKind::Other {
        return None;
    }
    let mut message: serde_json::Map<String, Value> = serde_json::from_str(&request.body).ok()?;
    let is_ping = message.get("method")? == "ping" && message.remove("id")?.is_u64();
    let HttpRequest { origin, path, headers, .. } = request;
    is_ping.then(|| format!("{origin} {path} {headers:?} {message:?}"))
}
