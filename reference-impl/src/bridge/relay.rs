//! Takes each of the host's messages to the server, and sees that each request gets one answer.

use std::collections::{HashMap, HashSet};

use futures::future::join_all;
use http::StatusCode;
use parking_lot::{Mutex, MutexGuard};
use reqwest::Response;
use serde_json::Value;
use tokio::sync::{Notify, RwLock, oneshot};
use tokio_util::sync::CancellationToken;

use super::gateway::Gateway;
use super::handles::Handles;
use super::input::Line;
use super::message::Message;
use super::output::{INTERNAL_ERROR, INVALID_REQUEST, Output, PARSE_ERROR, error};
use super::routing::{REVISION_HEADER, Routing, stateless_revision};
use super::session::{INITIALIZE, INITIALIZED, Session, SessionState};
use super::stateless::{ACKNOWLEDGED, LISTEN};
use super::trouble::Trouble;
use crate::events::{MAX_MESSAGE_BYTES, is_event_stream, media_type};
use crate::http::read_body;
use crate::transport::{SESSION, header};

const MOST_QUOTED_BYTES: usize = 300;

pub(super) struct Relay {
    pub gateway: Gateway,
    pub output: Output,
    context_key: String,
    state: Mutex<State>,
    /// Held for writing while a session opens, since later messages belong in it.
    pub opening: RwLock<()>,
    pub session_opened: Notify,
    pub input_has_ended: CancellationToken,
}

#[derive(Default)]
pub(super) struct State {
    pub session: Session,
    pub session_state: SessionState,
    pub own_requests: u64,
    /// The server has not heard that the host is ready.
    is_half_open: bool,
    pub routing: Routing,
    handles: Handles,
    /// The ids of those that the server has acknowledged.
    pub subscriptions: HashSet<String>,
    /// By id, the host's requests that have no answer yet. Dropping one hangs up on it.
    unanswered: HashMap<String, oneshot::Sender<Message>>,
}

/// An answer that is no stream.
pub(super) struct Body {
    status: StatusCode,
    media_type: String,
    messages: Vec<Message>,
    /// For an error, with the server's secrets masked.
    summary: String,
}

impl Body {
    pub fn into_trouble(self, session: &Session) -> Trouble {
        if self.has_lost(session) {
            Trouble::SessionGone
        } else if self.status.is_success() {
            Trouble::NoResponse(format!("{}, {}", self.status, self.media_type))
        } else {
            Trouble::Refused(self.status, self.summary)
        }
    }

    /// MCP says 404. Many servers say 400 after a restart, but so may one that dislikes an argument.
    pub fn has_lost(&self, session: &Session) -> bool {
        let words = self.summary.to_lowercase();
        let blames_session = words.contains("session") || words.contains("not initialized");
        session.id.is_some() && (self.status == 404 || (self.status == 400 && blames_session))
    }
}

impl Relay {
    pub fn new(gateway: Gateway, output: Output, context_key: String) -> Self {
        let (state, opening, session_opened, input_has_ended) = Default::default();
        Self { gateway, output, context_key, state, opening, session_opened, input_has_ended }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub async fn take(&self, line: Line) {
        let bytes = match line {
            Line::Whole(bytes) => bytes,
            Line::TooLong(id) => {
                let cause = format!("that line is longer than {MAX_MESSAGE_BYTES} bytes");
                return self.output.emit(&error(&id, INVALID_REQUEST, &cause)).await;
            }
        };
        let text = str::from_utf8(&bytes).map(|text| text.trim_start_matches('\u{feff}').trim());
        let answer = match text.ok().map(|text| (text, Message::all_in(text))) {
            Some(("", _)) => None,
            Some((text, Ok(messages))) => {
                let is_batch = text != messages[0].text;
                let answers =
                    join_all(messages.into_iter().map(|message| self.take_message(message))).await;
                let all = Vec::from_iter(answers.into_iter().flatten()).join(",");
                (!all.is_empty()).then(|| if is_batch { format!("[{all}]") } else { all })
            }
            _ => Some(error(&Value::Null, PARSE_ERROR, "that line is not JSON")),
        };
        if let Some(answer) = answer {
            self.output.emit(&answer).await;
        }
    }

    /// Gives the answer, if one is due.
    async fn take_message(&self, message: Message) -> Option<String> {
        let mut message = message.without_extras();
        if !message.is_valid() {
            let id = message.request_id().cloned().unwrap_or_default();
            return Some(error(&id, INVALID_REQUEST, "that is no JSON-RPC message"));
        }
        self.state().handles.take_out_of(&mut message);
        // The host takes the bridge for a local server, and the context must not leave the machine.
        if message.seen["params"]["_meta"].get(&self.context_key).is_some() {
            message.edit(&["params", "_meta"], |meta| _ = meta.remove(&self.context_key));
        }
        let Some(id) = message.request_id() else {
            self.take_notice(&message).await;
            return None;
        };
        self.take_request(&message, id).await
    }

    async fn take_notice(&self, message: &Message) {
        if message.method() == Some("notifications/cancelled") {
            let state = &mut *self.state();
            state.unanswered.remove(&message.seen["params"]["requestId"].to_string());
            // Without a session, hanging up is how a request is cancelled.
            if state.session_state.greeting.is_none() {
                return;
            }
        }
        if let Err(trouble) = self.deliver(message).await {
            let what = message.method().unwrap_or("an answer of the host's");
            self.output.note(&format!("{what} did not reach the server: {trouble}"));
        }
    }

    /// `None` if the host has cancelled it.
    async fn take_request(&self, request: &Message, id: &Value) -> Option<String> {
        let (waiting, on_another_stream) = oneshot::channel();
        self.state().unanswered.insert(id.to_string(), waiting);
        // A subscription is never answered, so the end of the input must not wait for it.
        let outcome = tokio::select! {
            biased;
            answer = on_another_stream => Ok(answer.ok()),
            outcome = self.deliver(request) => outcome,
            () = self.input_has_ended.cancelled(), if request.method() == Some(LISTEN) => Ok(None),
        };
        self.state().unanswered.remove(&id.to_string());
        self.state().subscriptions.remove(&id.to_string());
        match outcome {
            Ok(answer) => Some(self.learned_from(request, answer?).text),
            Err(trouble) => Some(error(id, INTERNAL_ERROR, &trouble.with_advice())),
        }
    }

    fn learned_from(&self, request: &Message, mut answer: Message) -> Message {
        if answer.is_error() {
            return answer;
        }
        let state = &mut *self.state();
        state.session_state.note(request);
        state.handles.put_into(&mut answer, &self.output.mask);
        if request.method() == Some("tools/list") && stateless_revision(&request.seen).is_some() {
            for refusal in state.routing.learn_from(&mut answer) {
                self.output.note(&refusal);
            }
        }
        answer
    }

    /// For an answer that came on another request's stream.
    fn hand_over(&self, answer: Message) {
        if let Some(waiting) = self.state().unanswered.remove(&answer.seen["id"].to_string()) {
            let _ = waiting.send(answer);
        }
    }

    async fn deliver(&self, message: &Message) -> Result<Option<Message>, Trouble> {
        let is_stateless = stateless_revision(&message.seen).is_some()
            && self.state().session == Session::default();
        match message.method() {
            Some(INITIALIZE) => {
                let _opening = self.opening.write().await;
                let (answer, session) = self.greet(message).await?;
                if !answer.is_error() {
                    self.state().session = session;
                }
                return Ok(Some(answer));
            }
            Some(INITIALIZED) => return self.say_ready(message).await,
            Some(method @ (LISTEN | "tools/call"))
                if is_stateless && message.request_id().is_some() =>
            {
                return match method {
                    LISTEN => self.keep_listening(message).await,
                    _ => self.call_tool(message).await,
                };
            }
            Some(_) => drop(self.opening.read().await),
            // The server may be waiting for this answer before it lets the session open.
            None => {}
        }
        if self.state().is_half_open {
            let _ = self
                .say_ready(&Message::of(
                    serde_json::json!({ "jsonrpc": "2.0", "method": INITIALIZED }),
                ))
                .await;
        }
        let session = self.state().session.clone();
        match self.exchange(message, &session).await {
            Err(Trouble::SessionGone) if message.request_id().is_some() => {
                self.reopen(&session).await?;
                let session = self.state().session.clone();
                self.exchange(message, &session).await
            }
            outcome => outcome,
        }
    }

    async fn say_ready(&self, message: &Message) -> Result<Option<Message>, Trouble> {
        let _opening = self.opening.write().await;
        let session = self.state().session.clone();
        let outcome = self.exchange(message, &session).await;
        self.state().is_half_open = outcome.as_ref().is_err_and(Trouble::may_pass);
        self.session_opened.notify_one();
        outcome
    }

    pub async fn greet(&self, greeting: &Message) -> Result<(Message, Session), Trouble> {
        let response =
            self.gateway.send(self.post(greeting, &Session::default()), &self.output).await?;
        let mut session = Session { id: header(&response, SESSION), revision: None };
        let answer = self.answer_in(response, &greeting.seen["id"], &Session::default()).await?;
        session.revision = answer.seen["result"]["protocolVersion"].as_str().map(String::from);
        Ok((answer, session))
    }

    /// Gives the answer, if `message` is a request.
    pub async fn exchange(
        &self,
        message: &Message,
        session: &Session,
    ) -> Result<Option<Message>, Trouble> {
        let mut request = self.post(message, session);
        if let Some(revision) =
            stateless_revision(&message.seen).filter(|_| session.revision.is_none())
        {
            request = request.header(REVISION_HEADER, revision);
            for (name, value) in self.state().routing.headers_for(&message.seen) {
                request = request.header(name, value);
            }
        }
        let response = self.gateway.send(request, &self.output).await?;
        match message.request_id() {
            Some(id) => self.answer_in(response, id, session).await.map(Some),
            None if response.status().is_success() => Ok(None),
            None => Err(self.read(response).await?.into_trouble(session)),
        }
    }

    async fn answer_in(
        &self,
        response: Response,
        id: &Value,
        session: &Session,
    ) -> Result<Message, Trouble> {
        if response.status().is_success() && is_event_stream(&response) {
            return self.answer_in_stream(response, id, session).await;
        }
        let mut body = self.read(response).await?;
        let messages = std::mem::take(&mut body.messages);
        if body.has_lost(session) && (body.status == 404 || !self.is_known(session).await) {
            return Err(Trouble::SessionGone);
        }
        let session = &Session::default();
        // An error that comes with a status often has no id, or another.
        match &messages[..] {
            [error] if error.is_error() && body.status != 401 => {
                return Ok(error.clone().without_extras().with_id(id));
            }
            _ if !body.status.is_success() => return Err(body.into_trouble(session)),
            _ => {}
        }
        self.pass_on_all_but_answer(messages, Some(id))
            .await
            .unwrap_or_else(|| Err(body.into_trouble(session)))
    }

    pub async fn read(&self, response: Response) -> Result<Body, Trouble> {
        let (status, media_type) = (response.status(), media_type(&response));
        let bytes = read_body(response, MAX_MESSAGE_BYTES).await?;
        let text = String::from_utf8_lossy(&bytes);
        let messages = Message::all_in(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        let said = match messages.first().map(|first| &first.seen) {
            _ if status.is_success() => None,
            Some(json) => [&json["error"]["message"], &json["message"], &json["error"]]
                .into_iter()
                .find_map(Value::as_str),
            None => Some(text.trim()).filter(|text| !text.is_empty() && !text.starts_with('<')),
        };
        // Masked before it is cut, or half a secret would be left.
        let said = said.map(|said| self.output.mask.apply(said));
        let summary =
            said.map(|said| format!(": {}", &said[..said.floor_char_boundary(MOST_QUOTED_BYTES)]));
        Ok(Body { status, media_type, messages, summary: summary.unwrap_or_default() })
    }

    /// What is no JSON-RPC is dropped. Gives the answer to `id`, if that is among them.
    pub async fn pass_on_all_but_answer(
        &self,
        messages: Vec<Message>,
        id: Option<&Value>,
    ) -> Option<Result<Message, Trouble>> {
        let mut answer = None;
        for message in messages.into_iter().map(Message::without_extras) {
            let is_answer = message.method().is_none() && id.is_some() && message.id() == id;
            match (is_answer, message.is_valid(), message.method()) {
                (true, true, _) => answer = Some(Ok(message)),
                (true, false, _) => {
                    answer = Some(Err(Trouble::NoResponse("a malformed message".into())))
                }
                (false, true, Some(ACKNOWLEDGED)) => self.pass_on_acknowledgment(&message).await,
                (false, true, Some(_)) => self.output.emit(&message.text).await,
                (false, true, None) => self.hand_over(message),
                (false, false, _) => {}
            }
        }
        answer
    }
}
