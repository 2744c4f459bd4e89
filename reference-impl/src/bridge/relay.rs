//! One connection of the bridge. Messages pass as text, and are parsed only to be looked at.

use std::collections::HashMap;
use std::convert::Infallible;
use std::pin::Pin;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use futures::StreamExt;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{Method, StatusCode};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, RwLock};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::routing::{REVISION_HEADER, Routing, stateless_revision};
use crate::events::{MAX_MESSAGE_BYTES, events_of, is_event_stream};
use crate::helper::HelperFailure;
use crate::http::read_body;
use crate::transport::{JSON_OR_EVENTS, SESSION, header};
use crate::{HttpClient, HttpError};

const INITIALIZE: &str = "initialize";
const INITIALIZED: &str = "notifications/initialized";
const PARSE_ERROR: i32 = -32700;
const INTERNAL_ERROR: i32 = -32603;
const USUAL_RETRY: Duration = Duration::from_secs(1);
const SHORTEST_RETRY: Duration = Duration::from_millis(50);
/// A request's stream that brings nothing this often in a row is given up.
const FRUITLESS_RESUMPTIONS: usize = 5;

pub(super) struct Relay {
    url: Url,
    http: HttpClient,
    output: tokio::sync::Mutex<Pin<Box<dyn AsyncWrite + Send>>>,
    state: Mutex<State>,
    /// Held for writing while a session opens, since later messages belong in it.
    opening: RwLock<()>,
    session_opened: Notify,
}

#[derive(Default)]
struct State {
    session: Option<String>,
    revision: Option<String>,
    /// The host's own `initialize`, to open a session again when the server forgets it.
    greeting: Option<String>,
    routing: Routing,
    /// By id, the requests of the stateless revision, which are cancelled by hanging up.
    cancellable: HashMap<String, CancellationToken>,
}

/// Where a stream can be resumed.
#[derive(Default)]
struct Bookmark {
    event: Option<String>,
    retry: Option<Duration>,
    fruitless: usize,
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Http(#[from] HttpError),
    #[error("the server's stream broke: {0}")]
    Stream(#[from] sse_stream::Error),
    #[error("the server gave no answer")]
    NoAnswer,
}

impl Trouble {
    /// The user sees nothing of the bridge but this error.
    fn with_advice(&self) -> String {
        let advice = match self {
            Self::Http(HttpError::Helper(HelperFailure::ReservedName)) => {
                "; if that is Authorization, give the bridge --policy rotating"
            }
            Self::Http(HttpError::Helper(_)) => "; `hostcheck helper -- COMMAND` can say why",
            Self::Http(HttpError::RedirectStopped(_)) => "; give the bridge the final address",
            _ => "",
        };
        format!("{self}{advice}")
    }
}

impl Relay {
    pub fn new(url: Url, http: HttpClient, output: Pin<Box<dyn AsyncWrite + Send>>) -> Self {
        let (output, state, opening) = (output.into(), Mutex::default(), RwLock::default());
        Self { url, http, output, state, opening, session_opened: Notify::new() }
    }

    pub async fn pass_on(&self, line: String) {
        let line = line.trim_start_matches('\u{feff}').trim();
        let message = match look_at(line) {
            Ok(message) => message,
            Err(_) if line.is_empty() => return,
            Err(_) => {
                return self.emit_error(&Value::Null, PARSE_ERROR, "that line is not JSON").await;
            }
        };
        let method = message["method"].as_str();
        if method == Some("notifications/cancelled")
            && let Some(request) =
                self.state().cancellable.get(&message["params"]["requestId"].to_string())
        {
            return request.cancel();
        }
        let id = message.get("id").filter(|_| method.is_some());
        let cancelled = CancellationToken::new();
        let key = id.filter(|_| stateless_revision(&message).is_some()).map(Value::to_string);
        self.state().cancellable.extend(key.clone().map(|key| (key, cancelled.clone())));
        let outcome = cancelled.run_until_cancelled(self.exchange(line, &message, id)).await;
        key.and_then(|key| self.state().cancellable.remove(&key));
        if let (Some(Err(trouble)), Some(id)) = (outcome, id) {
            self.emit_error(id, INTERNAL_ERROR, &trouble.with_advice()).await;
        }
    }

    /// Follows the GET stream of each session that opens.
    pub async fn listen(&self) -> Infallible {
        self.session_opened.notified().await;
        loop {
            tokio::select! {
                _ = self.follow_stream(None, None) => self.session_opened.notified().await,
                () = self.session_opened.notified() => {}
            }
        }
    }

    pub async fn close(&self) {
        self.http.helper().inspect(|helper| helper.close());
        if self.state().session.is_some() {
            let _ = self.send(self.request(Method::DELETE)).await;
        }
    }

    async fn exchange(
        &self,
        line: &str,
        message: &Value,
        id: Option<&Value>,
    ) -> Result<(), Trouble> {
        let method = message["method"].as_str();
        let opening = match method {
            Some(INITIALIZE | INITIALIZED) => Some(self.opening.write().await),
            Some(_) => {
                drop(self.opening.read().await);
                None
            }
            // The server may be waiting for this answer before it lets the session open.
            None => None,
        };
        let session = self.state().session.clone();
        let mut response = self.post(line, message).await?;
        if response.status() == StatusCode::NOT_FOUND && session.is_some() && opening.is_none() {
            self.reopen(session).await?;
            response = self.post(line, message).await?;
        }
        if method == Some(INITIALIZED) {
            self.session_opened.notify_one();
        }
        if is_event_stream(&response) && response.status().is_success() {
            return self.follow_stream(Some(response), id.map(|_| message)).await;
        }
        let status = response.status();
        let body = read_body(response, MAX_MESSAGE_BYTES).await?;
        let body = String::from_utf8_lossy(&body);
        if status.is_success() {
            let is_answered = self.emit_from_server(&body, Some(message)).await;
            return if is_answered { Ok(()) } else { Err(Trouble::NoAnswer) };
        }
        // An error that comes with a status often has no id.
        let mut refusal: Value = serde_json::from_str(&body).unwrap_or_default();
        let id =
            id.filter(|_| refusal["error"]["code"].is_i64()).ok_or(HttpError::Status(status))?;
        refusal["id"] = id.clone();
        self.emit(&refusal.to_string()).await;
        Ok(())
    }

    async fn post(&self, line: &str, message: &Value) -> Result<Response, HttpError> {
        let opens_session = message["method"] == INITIALIZE;
        if opens_session {
            let state = &mut *self.state();
            (state.session, state.revision, state.greeting) = (None, None, Some(line.into()));
        }
        let mut request = self.request(Method::POST);
        if let Some(revision) =
            stateless_revision(message).filter(|_| self.state().revision.is_none())
        {
            request = request.header(REVISION_HEADER, revision);
            for (name, value) in self.state().routing.headers_for(message) {
                request = request.header(name, value);
            }
        }
        let request = request.header(CONTENT_TYPE, "application/json").body(line.to_owned());
        let response = self.send(request).await?;
        if opens_session && response.status().is_success() {
            self.state().session = header(&response, SESSION);
        }
        Ok(response)
    }

    /// A stdio host cannot be told that its session has expired. Requests share one new session.
    async fn reopen(&self, expired: Option<String>) -> Result<(), Trouble> {
        let _opening = self.opening.write().await;
        let (greeting, revision) = {
            let state = self.state();
            if state.session != expired {
                return Ok(());
            }
            (state.greeting.clone().unwrap_or_default(), state.revision.clone())
        };
        let answer = self.post(&greeting, &json!({ "method": INITIALIZE })).await?;
        self.state().revision = revision;
        if !answer.status().is_success() {
            self.state().session = expired;
            return Err(HttpError::Status(answer.status()).into());
        }
        let ready = json!({ "jsonrpc": "2.0", "method": INITIALIZED });
        self.post(&ready.to_string(), &ready).await?;
        self.session_opened.notify_one();
        Ok(())
    }

    /// Until `request` is answered. With neither it nor a `first` response, this is the GET stream.
    async fn follow_stream(
        &self,
        mut first: Option<Response>,
        request: Option<&Value>,
    ) -> Result<(), Trouble> {
        let (mut bookmark, is_get_stream) = (Bookmark::default(), first.is_none());
        // A quiet server may close its GET stream any number of times.
        while is_get_stream || bookmark.fruitless < FRUITLESS_RESUMPTIONS {
            let response = match first.take() {
                Some(response) => response,
                None => self.get_stream(bookmark.event.as_deref()).await?,
            };
            bookmark.fruitless += 1;
            let mut events = events_of(response);
            while let Some(event) = events.next().await {
                let event = match event {
                    Err(_) if bookmark.event.is_some() || is_get_stream => break,
                    event => event?,
                };
                bookmark.note(&event);
                if self.emit_from_server(&event.data.unwrap_or_default(), request).await {
                    return Ok(());
                }
            }
            if bookmark.event.is_none() && !is_get_stream {
                break;
            }
            tokio::time::sleep(bookmark.retry.unwrap_or(USUAL_RETRY).max(SHORTEST_RETRY)).await;
        }
        Err(Trouble::NoAnswer)
    }

    async fn get_stream(&self, after: Option<&str>) -> Result<Response, HttpError> {
        let mut request = self.request(Method::GET);
        if let Some(event) = after {
            request = request.header("last-event-id", event);
        }
        let response = self.send(request).await?;
        let is_stream = response.status().is_success() && is_event_stream(&response);
        if is_stream { Ok(response) } else { Err(HttpError::Status(response.status())) }
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let mut request =
            self.http.request(method, self.url.as_str()).header(ACCEPT, JSON_OR_EVENTS);
        let state = self.state();
        for (name, value) in [(SESSION, &state.session), (REVISION_HEADER, &state.revision)] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        request
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, HttpError> {
        self.http.send(request.build()?).await
    }

    /// Says whether `text` answers `request`. What is no JSON-RPC is dropped.
    async fn emit_from_server(&self, text: &str, request: Option<&Value>) -> bool {
        let message = look_at(text).unwrap_or_default();
        if message.get("jsonrpc").is_none() && !message.is_array() {
            return false;
        }
        let answered =
            request.filter(|asked| message.get("method").is_none() && asked["id"] == message["id"]);
        match answered.and_then(|asked| asked["method"].as_str()) {
            Some(INITIALIZE) => {
                self.state().revision =
                    message["result"]["protocolVersion"].as_str().map(Into::into);
            }
            Some("tools/list") => self.state().routing.learn_from(&message["result"]),
            _ => {}
        }
        self.emit(text).await;
        answered.is_some()
    }

    async fn emit_error(&self, id: &Value, code: i32, message: &str) {
        let error = json!({ "code": code, "message": message });
        self.emit(&json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string()).await;
    }

    /// In JSON a line break is only ever white space.
    async fn emit(&self, json: &str) {
        let (line, mut output) = (json.replace(['\n', '\r'], " ") + "\n", self.output.lock().await);
        // A host that has stopped reading is about to close the input too.
        if output.write_all(line.as_bytes()).await.is_ok() {
            let _ = output.flush().await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no holder panics")
    }
}

/// Other programs write JSON that a `Value` cannot hold, such as half an emoji or deep nesting. Of
/// such a message only the envelope is read.
fn look_at(text: &str) -> serde_json::Result<Value> {
    #[derive(serde::Deserialize, serde::Serialize)]
    struct Envelope {
        jsonrpc: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Value>,
        #[serde(skip_serializing_if = "Option::is_none")]
        method: Option<String>,
    }
    serde_json::from_str(text)
        .or_else(|_| serde_json::to_value(serde_json::from_str::<Envelope>(text)?))
}

impl Bookmark {
    fn note(&mut self, event: &sse_stream::Sse) {
        self.retry = event.retry.map(Duration::from_millis).or(self.retry);
        if event.id.is_some() && event.id != self.event {
            (self.event, self.fruitless) = (event.id.clone(), 0);
        }
    }
}
