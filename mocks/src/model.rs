//! A scripted model, in the Responses and the Messages wire formats.

use std::io;
use std::sync::{Arc, Mutex};

use axum::response::Response;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::current::{HttpRequest, Journal, Place, TOOL_NAME};
use crate::listener::{self, Responder, respond, status};

/// Asks for a tool call when told to, and otherwise says "done".
pub struct Model {
    port: u16,
    script: Arc<Script>,
    _listener: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Script(Mutex<Option<ToolCall>>);

struct ToolCall {
    namespace: String,
    arguments: String,
}

impl Model {
    pub async fn start(journal: &Journal) -> io::Result<Self> {
        let (socket, port) = listener::bind().await?;
        let script = Arc::<Script>::default();
        Ok(Self { port, _listener: listener::serve(socket, journal, script.clone()), script })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The next answer calls `server`'s tool.
    pub fn call_next(&self, server: &str, arguments: &Value) {
        let call =
            ToolCall { namespace: format!("mcp__{server}"), arguments: arguments.to_string() };
        *self.script.0.lock().expect("no holder panics") = Some(call);
    }
}

impl Responder for Script {
    fn classify(&self, request: &mut HttpRequest, _over_tls: bool) {
        request.place = Place::Model;
    }

    async fn answer(&self, request: &HttpRequest) -> io::Result<Response> {
        let next_call = || self.0.lock().expect("no holder panics").take();
        let id = Uuid::new_v4().simple().to_string();
        let events = match (request.method.as_str(), request.path.split('?').next()) {
            ("POST", Some("/v1/responses")) => responses_events(&id, next_call()),
            ("POST", Some("/v1/messages")) => messages_events(&id, next_call()),
            _ => return Ok(status(404)),
        };
        let line = |event: &Value| {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default())
        };
        Ok(respond(
            200,
            &[("content-type", "text/event-stream")],
            events.iter().map(line).collect::<String>(),
        ))
    }
}

fn responses_events(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    let item = match call {
        Some(ToolCall { namespace, arguments }) => json!({
            "type": "function_call", "call_id": id,
            "namespace": namespace, "name": TOOL_NAME, "arguments": arguments,
        }),
        None => json!({
            "type": "message", "role": "assistant",
            "content": [{ "type": "output_text", "text": "done" }],
        }),
    };
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id } }),
    ]
}

fn messages_events(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    let (block, delta, stop_reason) = match call {
        Some(ToolCall { namespace, arguments }) => (
            json!({ "type": "tool_use", "id": id, "name": format!("{namespace}__{TOOL_NAME}"), "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments }),
            "tool_use",
        ),
        None => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": "done" }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 1, "output_tokens": 1 });
    let message = json!({
        "id": id, "type": "message", "role": "assistant",
        "model": "mock", "content": [], "usage": usage,
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ]
}
