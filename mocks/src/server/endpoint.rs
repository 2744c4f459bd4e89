//! How one server answers when it behaves.

use std::convert::Infallible;
use std::io;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::response::Response;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::addresses::Addresses;
use super::validation;
use crate::current::{
    Destination, HttpRequest, Journal, MockServer, REVISIONS, RequestKind, ScriptedAnswer,
    ServerBehaviour,
};
use crate::listener::{self, respond, status};
use crate::mcp::{INTERNAL_ERROR, Mcp, error_for, tool_error};
use crate::oauth::{self, Issuer};

pub(super) const ELSEWHERE: &str = "/elsewhere/";
/// Some hosts renew a short-lived token in a loop. At full speed that would fill the journal.
const PROMPT_TOKEN_ANSWERS: usize = 50;
const LATER_TOKEN_DELAY: Duration = Duration::from_millis(250);

pub(super) struct Endpoint {
    pub addresses: Addresses,
    pub mcp: Mcp,
    pub issuers: [Issuer; 2],
    pub state: watch::Sender<State>,
    stream_drops: watch::Receiver<()>,
}

#[derive(Default)]
pub(super) struct State {
    /// It has answered an MCP request, so the host is past its opening.
    is_open: bool,
    pub has_changed_issuer: bool,
    pub wants_more_scope: bool,
    /// When the host last came to its own origin.
    pub last_visit: Option<Instant>,
    sessions: usize,
    open_sessions: Vec<String>,
    stream_events: usize,
    token_requests: usize,
    pub rejectable: usize,
    pub rejections: usize,
    pub script: Vec<ScriptedAnswer>,
    pub other_script: Vec<ScriptedAnswer>,
    pub legacy_streams: Vec<mpsc::UnboundedSender<String>>,
}

pub(super) fn event(message: &Value) -> String {
    format!("event: message\ndata: {message}\n\n")
}

impl Endpoint {
    pub fn new(
        journal: &Journal,
        server: &MockServer,
        addresses: Addresses,
        stream_drops: watch::Receiver<()>,
    ) -> Self {
        let mut server = server.clone();
        server.behaviour.revision.get_or_insert_with(|| REVISIONS[1].into());
        let ServerBehaviour { script, other_script, .. } = server.behaviour.clone();
        let state = watch::Sender::new(State { script, other_script, ..State::default() });
        let issuers = server.issuer_secrets.clone().map(|secrets| Issuer::new(journal, secrets));
        Self { addresses, mcp: Mcp::new(journal, server), issuers, state, stream_drops }
    }

    pub fn name(&self) -> &str {
        &self.mcp.server.name
    }

    pub fn behaviour(&self) -> &ServerBehaviour {
        &self.mcp.server.behaviour
    }

    pub fn url(&self, origin: Destination) -> String {
        let ServerBehaviour { path_key, query, .. } = self.behaviour();
        let mut url = format!("{}/{}", self.addresses.origin(origin), self.name());
        url.extend(path_key.iter().map(|key| format!("/{key}")));
        url += "/mcp";
        url.extend(query.iter().map(|query| format!("?{query}")));
        url
    }

    /// The URL of another server at the same origin, which takes none of this one's tokens.
    pub fn url_elsewhere(&self) -> String {
        format!("{}{ELSEWHERE}{}/mcp", self.addresses.home(), self.name())
    }

    pub fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.expect("the change has run")
    }

    /// With no sessions a host may open with any request.
    pub fn is_of_kind(&self, request: &HttpRequest, kind: RequestKind) -> bool {
        let opens = request.method == "POST"
            && request.bare_path().ends_with("/mcp")
            && !self.state.borrow().is_open;
        request.kind == kind || (kind == RequestKind::Opening && opens)
    }

    pub async fn answer(&self, request: &HttpRequest) -> io::Result<Response> {
        if request.kind == RequestKind::OauthToken {
            self.change(|state| state.token_requests += 1);
            if self.state.borrow().token_requests > PROMPT_TOKEN_ANSWERS {
                tokio::time::sleep(LATER_TOKEN_DELAY).await;
            }
        }
        match self.take_scripted(request) {
            Some(scripted) => self.play(&scripted, request).await,
            None => Ok(self.unscripted(request, &ScriptedAnswer::default()).await),
        }
    }

    /// Of `errors`, only the texts count.
    pub async fn unscripted(&self, request: &HttpRequest, errors: &ScriptedAnswer) -> Response {
        if let Some(redirect) = self.redirect(request) {
            return redirect;
        }
        if oauth::kind_of(&request.path).is_some() {
            let answer = self.answer_for_oauth(request).unwrap_or_else(|| status(404));
            if request.kind == RequestKind::OauthAuthorization {
                let location = answer.headers().get("location");
                self.let_callback_be_read(location).await;
            }
            return answer;
        }
        if request.kind == RequestKind::Named {
            return self.answer_at_named_address();
        }
        if validation::is_from_elsewhere(request) {
            return status(403);
        }
        if let Some(endpoint_at) = self.behaviour().legacy_sse {
            return self.answer_as_legacy(request, endpoint_at);
        }
        let session = request.header("mcp-session-id").next().map(String::from);
        if !request.bare_path().ends_with("/mcp") {
            return status(404);
        }
        if let Some(challenge) = self.demand_token(request).await {
            return challenge;
        }
        let is_unknown = |id| !self.state.borrow().open_sessions.contains(id);
        if !self.mcp.is_stateless() && session.as_ref().is_some_and(is_unknown) {
            return status(404);
        }
        if let Some(rejection) = self.reject(request).await {
            return rejection;
        }
        // An OAuth probe, or a POST that a redirect made a GET, would wait on a stream for ever.
        let may_stream = session.is_some() && !request.is_redirected();
        match request.method.as_str() {
            "POST" => self.post(request, errors),
            "GET" if may_stream && !self.mcp.is_stateless() => self.stream(),
            "DELETE" if !self.mcp.is_stateless() => {
                let Some(session) = session else { return status(400) };
                self.change(|state| state.open_sessions.retain(|open| *open != session));
                status(200)
            }
            _ => status(405),
        }
    }

    fn post(&self, request: &HttpRequest, errors: &ScriptedAnswer) -> Response {
        let Ok(message) = serde_json::from_str::<Value>(&request.body) else { return status(400) };
        let is_stateless = self.mcp.is_stateless();
        let fault = match is_stateless {
            true => validation::stateless_fault(request, &message),
            false => validation::session_fault(request, &message),
        };
        if let Some(refusal) = fault {
            return refusal;
        }
        let Some(mut answer) = self.mcp.answer(&message) else { return status(202) };
        if answer.get("error").is_some() && (is_stateless || request.kind == RequestKind::Opening) {
            return listener::json(if is_stateless { 404 } else { 400 }, &answer);
        }
        self.change(|state| state.is_open = true);
        if let Some(text) = &errors.rpc_error {
            answer = error_for(&message, json!({ "code": INTERNAL_ERROR, "message": text }));
        } else if let Some(text) = &errors.tool_error
            && request.kind == RequestKind::ToolsCall
            && let (Value::Object(result), Value::Object(failed)) =
                (&mut answer["result"], tool_error(text))
        {
            result.extend(failed);
        }

        let pings = self.behaviour().pings && request.kind == RequestKind::ToolsCall;
        let ping =
            pings.then(|| json!({ "jsonrpc": "2.0", "id": "server-ping", "method": "ping" }));
        let notice = self.name_address(&message, &mut answer).or(self.mcp.take_notice()).or(ping);
        let (content_type, body) = if self.behaviour().event_replies || notice.is_some() {
            ("text/event-stream", notice.iter().chain([&answer]).map(event).collect())
        } else {
            ("application/json", answer.to_string())
        };
        if message["method"] != "initialize" {
            return respond(200, &[("content-type", content_type)], body);
        }
        let session = self.change(|state| {
            state.sessions += 1;
            let session = format!("session-{}", state.sessions);
            state.open_sessions.push(session.clone());
            session
        });
        respond(200, &[("content-type", content_type), ("mcp-session-id", &session)], body)
    }

    /// One event with an id makes the stream resumable. It then stays open until it is dropped.
    fn stream(&self) -> Response {
        let id = self.change(|state| {
            state.stream_events += 1;
            state.stream_events
        });
        let first = format!("id: {id}\nretry: 50\n{}", event(&self.mcp.log_message()));
        let mut drops = self.stream_drops.clone();
        drops.mark_unchanged();
        let end = async move {
            let _ = drops.changed().await;
            String::new()
        };
        let events = stream::iter([first]).chain(stream::once(end)).map(Ok::<_, Infallible>);
        respond(200, &[("content-type", "text/event-stream")], Body::from_stream(events))
    }
}
