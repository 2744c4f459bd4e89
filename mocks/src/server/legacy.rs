//! The HTTP+SSE transport of 2024: a stream that names where to POST, and carries every answer.

use std::convert::Infallible;

use axum::body::Body;
use axum::response::Response;
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc;

use super::endpoint::{Endpoint, event};
use crate::current::{Destination, HttpRequest};
use crate::listener::{respond, status};

const MESSAGES: &str = "/messages?sessionId=";

impl Endpoint {
    pub fn answer_as_legacy(&self, request: &HttpRequest, endpoint_at: Destination) -> Response {
        let wants_events = request.header("accept").any(|kinds| kinds.contains("event-stream"));
        match (request.method.as_str(), request.path.split_once(MESSAGES)) {
            ("POST", Some((_, session))) => self.take_message(request, session),
            _ if !request.bare_path().ends_with("/mcp") => status(404),
            ("GET", _) if wants_events => self.open_legacy_stream(endpoint_at),
            _ => status(405),
        }
    }

    fn open_legacy_stream(&self, endpoint_at: Destination) -> Response {
        let (sender, mut events) = mpsc::unbounded_channel();
        let session = self.change(|state| {
            state.legacy_streams.push(sender);
            state.legacy_streams.len() - 1
        });
        let (origin, name) = (self.addresses.origin(endpoint_at), self.name());
        let first = format!("event: endpoint\ndata: {origin}/{name}{MESSAGES}{session}\n\n");
        let later = stream::poll_fn(move |context| events.poll_recv(context));
        let all = stream::iter([first]).chain(later).map(Ok::<_, Infallible>);
        respond(200, &[("content-type", "text/event-stream")], Body::from_stream(all))
    }

    fn take_message(&self, request: &HttpRequest, session: &str) -> Response {
        let numbered = |number: usize| self.state.borrow().legacy_streams.get(number).cloned();
        let Some(stream) = session.parse().ok().and_then(numbered) else { return status(404) };
        let Ok(message) = serde_json::from_str::<Value>(&request.body) else { return status(400) };
        let answer = self.mcp.answer(&message);
        for message in self.mcp.take_notice().into_iter().chain(answer) {
            // A host that has closed its stream wants no answer.
            let _ = stream.send(event(&message));
        }
        status(202)
    }
}
