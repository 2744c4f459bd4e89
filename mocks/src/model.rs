//! A scripted model, in the Responses, chat completions, Messages and Gemini wire formats.

use std::io;
use std::sync::Arc;

use axum::response::Response;
use hostcheck_protocol::current::ToolUse;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use crate::current::{HttpRequest, Journal, Place, TOOL_NAME};
use crate::listener::{self, Responder, json, respond, status};
use crate::own_tools::{call_for, declarations_in};

/// What the user says to begin a turn.
pub const PROMPT: &str = "Go on.";
const DONE: &str = "done";

/// Asks for a tool call when told to, and otherwise says "done".
pub struct Model {
    port: u16,
    script: Arc<Script>,
    _listener: AbortOnDropHandle<()>,
}

/// A call that the model makes once its tool is on offer.
pub enum Cue {
    /// By the tool's name, with these arguments.
    Call(String, Value),
    /// With whichever of the host's own tools has that use, on this file.
    Use(ToolUse, String),
}

#[derive(Default)]
struct Script {
    next_call: Mutex<Option<ToolCall>>,
    cues: Mutex<Vec<Cue>>,
}

struct ToolCall {
    /// Only the Responses format keeps it apart from the name.
    namespace: Option<String>,
    name: String,
    arguments: Value,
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
        self.cue(Some(format!("mcp__{server}")), TOOL_NAME, arguments);
    }

    /// The next answer to a request that offers tools calls the one with this name.
    pub fn call_next_by_name(&self, name: &str, arguments: &Value) {
        self.cue(None, name, arguments);
    }

    /// The next answers make these calls in order. One is passed over if its tool is not on offer,
    /// and a later one's is.
    pub fn call_in_turn(&self, cues: impl IntoIterator<Item = Cue>) {
        *self.script.cues.lock() = cues.into_iter().collect();
    }

    fn cue(&self, namespace: Option<String>, name: &str, arguments: &Value) {
        let call = ToolCall { namespace, name: name.into(), arguments: arguments.clone() };
        *self.script.next_call.lock() = Some(call);
    }
}

/// The names of the tools in the body of a request to the model, in any of its formats.
pub fn tools_offered(body: &str) -> Vec<String> {
    let asked: Value = serde_json::from_str(body).unwrap_or_default();
    declarations_in(&asked["tools"]).into_iter().map(|(name, _)| name).collect()
}

/// Whether [`Cue::Use`] would find a tool in the body of a request.
pub fn offers_tool(body: &str, tool: ToolUse) -> bool {
    let asked: Value = serde_json::from_str(body).unwrap_or_default();
    call_for(tool, &asked["tools"], "").is_some()
}

/// What the body of a request tells the model of its calls, in any of its formats.
pub fn tool_results(body: &str) -> Vec<String> {
    let asked: Value = serde_json::from_str(body).unwrap_or_default();
    let mut results = Vec::new();
    for turn in turns_in(&asked) {
        for part in items_of(&turn["content"]).chain(items_of(&turn["parts"])).chain([turn]) {
            if part["role"] == "tool" || part["type"] == "tool_result" {
                results.push(part["content"].to_string());
            } else if part["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output")) {
                results.push(part["output"].to_string());
            }
            results.extend(part.get("functionResponse").map(|told| told["response"].to_string()));
        }
    }
    results
}

fn items_of(list: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn turns_in(asked: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    ["input", "messages", "contents"].into_iter().flat_map(|key| items_of(&asked[key]))
}

/// Whether the host asks on its own after a turn, as for a suggestion or a note to remember. It may
/// offer all its tools then, and would drop a call that is meant for the next turn.
fn is_after_turn(asked: &Value) -> bool {
    let mut has_ended = false;
    for turn in turns_in(asked).rev() {
        let (text, is_models) =
            (turn.to_string(), turn["role"] == "assistant" || turn["role"] == "model");
        if text.contains(PROMPT) {
            return has_ended;
        }
        has_ended |= is_models && text.contains(&format!("\"{DONE}\""));
    }
    false
}

impl ToolCall {
    fn full_name(&self) -> String {
        let name = &self.name;
        self.namespace.as_ref().map_or(name.clone(), |namespace| format!("{namespace}__{name}"))
    }
}

impl Cue {
    fn call_among(&self, tools: &Value) -> Option<ToolCall> {
        let (name, arguments) = match self {
            Self::Use(tool, file) => call_for(*tool, tools, file)?,
            Self::Call(name, arguments) => {
                let mut declared = declarations_in(tools).into_iter();
                (declared.find(|(offered, _)| offered == name)?.0, arguments.clone())
            }
        };
        Some(ToolCall { namespace: None, name, arguments })
    }
}

impl Script {
    fn take_call(&self, tools: &Value) -> Option<ToolCall> {
        // A host also asks for titles and summaries, and offers no tools then.
        let is_due = |call: &mut ToolCall| call.namespace.is_some() || !tools.is_null();
        if let Some(call) = self.next_call.lock().take_if(is_due) {
            return Some(call);
        }
        let mut cues = self.cues.lock();
        let mut calls = cues.iter().map(|cue| cue.call_among(tools)).enumerate();
        let (place, call) = calls.find_map(|(place, call)| Some((place, call?)))?;
        cues.drain(..=place);
        Some(call)
    }
}

impl Responder for Script {
    fn classify(&self, request: &mut HttpRequest, _over_tls: bool) {
        request.place = Place::Model;
    }

    async fn answer(&self, request: &HttpRequest) -> io::Result<Response> {
        let asked: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let next_call =
            || if is_after_turn(&asked) { None } else { self.take_call(&asked["tools"]) };
        let (id, streams) = (Uuid::new_v4().simple().to_string(), asked["stream"] != false);
        let path = (request.method == "POST").then(|| request.bare_path());
        Ok(match path.unwrap_or_default() {
            "/v1/responses" if streams => stream_of(&responses_events(&id, next_call())),
            "/v1/responses" => json(200, &response(&id, next_call())),
            "/v1/chat/completions" if asked["stream"] == true => {
                stream_of(&[completion(&id, "delta", next_call()), "[DONE]".into()])
            }
            "/v1/chat/completions" => json(200, &completion(&id, "message", next_call())),
            "/v1/messages" if streams => stream_of(&messages_events(&id, next_call())),
            "/v1/messages" => json(200, &message(&id, next_call())),
            path if path.ends_with(":streamGenerateContent") => {
                stream_of(&[candidates(next_call())])
            }
            path if path.ends_with(":generateContent") => json(200, &candidates(next_call())),
            _ => status(404),
        })
    }
}

fn stream_of(events: &[Value]) -> Response {
    let written = events.iter().map(|event| match (event["type"].as_str(), event.as_str()) {
        (Some(name), _) => format!("event: {name}\ndata: {event}\n\n"),
        (_, Some(word)) => format!("data: {word}\n\n"),
        _ => format!("data: {event}\n\n"),
    });
    respond(200, &[("content-type", "text/event-stream")], written.collect::<String>())
}

fn response(id: &str, call: Option<ToolCall>) -> Value {
    let item = match call {
        Some(ToolCall { name, arguments: Value::String(input), .. }) => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Some(ToolCall { namespace, name, arguments }) => json!({
            "type": "function_call", "call_id": id,
            "namespace": namespace, "name": name, "arguments": arguments.to_string(),
        }),
        None => json!({
            "type": "message", "role": "assistant",
            "content": [{ "type": "output_text", "text": DONE }],
        }),
    };
    json!({ "id": id, "object": "response", "status": "completed", "output": [item] })
}

fn responses_events(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    vec![
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": response(id, call)["output"][0] }),
        json!({ "type": "response.completed", "response": { "id": id } }),
    ]
}

/// A stream has the whole answer in one chunk, under the key `delta`.
fn completion(id: &str, key: &str, call: Option<ToolCall>) -> Value {
    let (said, reason) = match call {
        Some(call) => {
            let function =
                json!({ "name": call.full_name(), "arguments": call.arguments.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        None => (json!({ "role": "assistant", "content": DONE }), "stop"),
    };
    json!({
        "id": id, "created": 0, "model": "mock",
        "object": if key == "delta" { "chat.completion.chunk" } else { "chat.completion" },
        "choices": [{ "index": 0, key: said, "finish_reason": reason }],
        "usage": { "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 },
    })
}

fn message(id: &str, call: Option<ToolCall>) -> Value {
    let (block, stop_reason) = match call {
        Some(call) => (
            json!({ "type": "tool_use", "id": id, "name": call.full_name(), "input": call.arguments }),
            "tool_use",
        ),
        None => (json!({ "type": "text", "text": DONE }), "end_turn"),
    };
    json!({
        "id": id, "type": "message", "role": "assistant", "model": "mock", "content": [block],
        "stop_reason": stop_reason, "usage": { "input_tokens": 1, "output_tokens": 1 },
    })
}

/// The message goes out empty, and its one block and its end follow.
fn messages_events(id: &str, call: Option<ToolCall>) -> Vec<Value> {
    let mut message = message(id, call);
    let mut block = std::mem::replace(&mut message["content"], json!([]))[0].take();
    let delta = match block.get_mut("input") {
        Some(input) => {
            json!({ "type": "input_json_delta", "partial_json": std::mem::replace(input, json!({})).to_string() })
        }
        None => {
            json!({ "type": "text_delta", "text": std::mem::replace(&mut block["text"], "".into()) })
        }
    };
    let end = json!({ "stop_reason": message["stop_reason"].take() });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": end, "usage": message["usage"] }),
        json!({ "type": "message_stop" }),
    ]
}

fn candidates(call: Option<ToolCall>) -> Value {
    let part = match call {
        Some(call) => {
            json!({ "functionCall": { "name": call.full_name(), "args": call.arguments } })
        }
        None => json!({ "text": DONE }),
    };
    json!({ "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }] })
}
