//! The headers with which MCP 2026-07-28 repeats parts of a message, for gateways.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

pub(super) const REVISION_HEADER: &str = "mcp-protocol-version";
const ENCODED: (&str, &str) = ("=?base64?", "?=");

/// For each tool that has been listed, the arguments that it wants in headers: a JSON pointer, and
/// the end of a header's name.
#[derive(Default)]
pub(super) struct Routing(HashMap<String, Vec<(String, String)>>);

/// Only a revision without sessions names itself in each request.
pub(super) fn stateless_revision(message: &Value) -> Option<&str> {
    message["params"]["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()
}

impl Routing {
    pub fn learn_from(&mut self, tool_list: &Value) {
        for tool in tool_list["tools"].as_array().into_iter().flatten() {
            let mut marked = Vec::new();
            find_marked(&tool["inputSchema"], "", &mut marked);
            self.0.extend(tool["name"].as_str().map(|name| (name.into(), marked)));
        }
    }

    pub fn headers_for(&self, message: &Value) -> Vec<(String, String)> {
        let Some(method) = message["method"].as_str() else { return Vec::new() };
        let params = &message["params"];
        let subject = match method {
            "tools/call" | "prompts/get" => params["name"].as_str(),
            _ if method.starts_with("resources/") => params["uri"].as_str(),
            _ if method.starts_with("tasks/") => params["taskId"].as_str(),
            _ => None,
        };
        let mut headers = vec![("mcp-method".into(), encode(method))];
        headers.extend(subject.map(|subject| ("mcp-name".into(), encode(subject))));
        let marked = subject.filter(|_| method == "tools/call").and_then(|tool| self.0.get(tool));
        for (pointer, name) in marked.into_iter().flatten() {
            let text = match params["arguments"].pointer(pointer) {
                Some(Value::String(text)) => text.clone(),
                Some(plain @ (Value::Number(_) | Value::Bool(_))) => plain.to_string(),
                _ => continue,
            };
            headers.push((format!("mcp-param-{name}"), encode(&text)));
        }
        headers
    }
}

fn find_marked(schema: &Value, pointer: &str, marked: &mut Vec<(String, String)>) {
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
        marked.extend(property["x-mcp-header"].as_str().map(|name| (pointer.clone(), name.into())));
        find_marked(property, &pointer, marked);
    }
}

fn encode(text: &str) -> String {
    let (opening, closing) = ENCODED;
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && text.trim() == text
        && !(text.starts_with(opening) && text.ends_with(closing));
    if is_plain {
        text.into()
    } else {
        format!("{opening}{}{closing}", BASE64_STANDARD.encode(text))
    }
}
