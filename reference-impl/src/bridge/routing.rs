//! The headers with which MCP 2026-07-28 repeats parts of a message, for gateways.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::HeaderName;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::message::Message;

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
    /// Takes each tool whose marks are invalid out of the list, and gives the reasons.
    pub fn learn_from(&mut self, answer: &mut Message) -> Vec<String> {
        let (mut refusals, mut is_kept) = (Vec::new(), Vec::new());
        for tool in answer.seen["result"]["tools"].as_array().into_iter().flatten() {
            let (name, mut marked) = (tool["name"].as_str().unwrap_or_default(), Vec::new());
            let fault = find_marked(&tool["inputSchema"], Some(""), &mut marked).err();
            refusals.extend(
                fault.map(|fault| {
                    format!("the tool {name:?} is left out: an `x-mcp-header` {fault}")
                }),
            );
            is_kept.push(fault.is_none());
            self.0.insert(name.into(), if fault.is_none() { marked } else { Vec::new() });
        }
        if !refusals.is_empty() {
            answer.edit(&["result"], |result| {
                let tools: Vec<Box<RawValue>> =
                    serde_json::from_str(result["tools"].get()).unwrap_or_default();
                let kept = Vec::from_iter(
                    tools.iter().zip(is_kept).filter_map(|(tool, is_kept)| is_kept.then_some(tool)),
                );
                result.extend(to_raw_value(&kept).map(|kept| ("tools".into(), kept)));
            });
        }
        refusals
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
                // Some programs write every number with a fraction.
                Some(Value::Number(whole))
                    if whole.as_f64().is_some_and(|number| number.fract() == 0.0)
                        && whole.is_f64() =>
                {
                    format!("{:.0}", whole.as_f64().unwrap_or_default())
                }
                Some(plain @ (Value::Number(_) | Value::Bool(_))) => plain.to_string(),
                _ => continue,
            };
            headers.push((format!("mcp-param-{name}"), encode(&text)));
        }
        headers
    }
}

/// `pointer` is `None` once the way here has led through anything but `properties`.
fn find_marked(
    schema: &Value,
    pointer: Option<&str>,
    marked: &mut Vec<(String, String)>,
) -> Result<(), &'static str> {
    if let Some(items) = schema.as_array() {
        return items.iter().try_for_each(|item| find_marked(item, None, marked));
    }
    for (keyword, part) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            "x-mcp-header" => marked.push(mark(schema, pointer, marked)?),
            "properties" => {
                for (key, property) in part.as_object().into_iter().flatten() {
                    let inner = pointer.map(|outer| {
                        format!("{outer}/{}", key.replace('~', "~0").replace('/', "~1"))
                    });
                    find_marked(property, inner.as_deref(), marked)?;
                }
            }
            // These hold data, and no schema.
            "default" | "const" | "enum" | "examples" => {}
            _ => find_marked(part, None, marked)?,
        }
    }
    Ok(())
}

fn mark(
    schema: &Value,
    pointer: Option<&str>,
    earlier: &[(String, String)],
) -> Result<(String, String), &'static str> {
    let name = schema["x-mcp-header"].as_str().filter(|name| HeaderName::try_from(*name).is_ok());
    let name = name.ok_or("is no header's name")?;
    let pointer =
        pointer.filter(|pointer| !pointer.is_empty()).ok_or("is not on a plain property")?;
    let kinds =
        schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    if !kinds
        .iter()
        .all(|kind| matches!(kind.as_str(), Some("string" | "integer" | "boolean" | "null")))
    {
        return Err("is on a property that is no string, integer or boolean");
    }
    if earlier.iter().any(|(_, other)| other.eq_ignore_ascii_case(name)) {
        return Err("is given twice");
    }
    Ok((pointer.into(), name.into()))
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
