//! The requests that a correct server turns away. They are in the journal all the same.

use axum::response::Response;
use serde_json::{Value, json};
use url::Url;

use crate::current::{HttpRequest, STATELESS_REVISION};
use crate::listener::json;
use crate::mcp::{error_for, revision_in_meta};

const WITH_SESSIONS: [&str; 3] = ["2025-03-26", "2025-06-18", "2025-11-25"];
const BAD_REQUEST: i32 = -32000;
const INVALID_PARAMS: i32 = -32602;
const HEADER_MISMATCH: i32 = -32020;
const UNSUPPORTED_REVISION: i32 = -32022;

/// A web page that reaches loopback through DNS rebinding names its own site.
pub(super) fn is_from_elsewhere(request: &HttpRequest) -> bool {
    let hosts = request.header("host").map(|host| format!("http://{host}"));
    let is_loopback = |url: Url| matches!(url.host_str(), Some("127.0.0.1" | "localhost"));
    hosts
        .chain(request.header("origin").map(String::from))
        .any(|site| !Url::parse(&site).is_ok_and(is_loopback))
}

/// A server with sessions knows no later revision. Its 400 is what makes a host fall back.
pub(super) fn session_fault(request: &HttpRequest, message: &Value) -> Option<Response> {
    let is_known = |revision| WITH_SESSIONS.contains(&revision);
    let fault = if message["method"] == "initialize" {
        return None;
    } else if !request.header("mcp-protocol-version").all(is_known) {
        "Unsupported protocol version"
    } else if request.header("mcp-session-id").next().is_none() {
        "Missing session ID"
    } else {
        return None;
    };
    Some(json(400, &error_for(message, json!({ "code": BAD_REQUEST, "message": fault }))))
}

pub(super) fn speaks_stateless(request: &HttpRequest) -> bool {
    request.header("mcp-protocol-version").any(|revision| revision >= STATELESS_REVISION)
}

/// The stateless revision repeats its version and its routing in every request.
pub(super) fn stateless_fault(request: &HttpRequest, message: &Value) -> Option<Response> {
    message.get("id")?;
    let params = &message["params"];
    let meta = |key| &params["_meta"][format!("io.modelcontextprotocol/{key}")];
    let agrees = |name, value: &Value| request.header(name).map(str::trim).eq(value.as_str());
    let revision = revision_in_meta(message);
    let error = if !revision.is_string() || !meta("clientCapabilities").is_object() {
        json!({ "code": INVALID_PARAMS, "message": "Invalid params" })
    } else if !agrees("mcp-protocol-version", revision)
        || !agrees("mcp-method", &message["method"])
        || (message["method"] == "tools/call" && !agrees("mcp-name", &params["name"]))
    {
        json!({ "code": HEADER_MISMATCH, "message": "Header mismatch" })
    } else if revision != STATELESS_REVISION {
        let data = json!({ "supported": [STATELESS_REVISION], "requested": revision });
        json!({ "code": UNSUPPORTED_REVISION, "message": "Unsupported protocol version", "data": data })
    } else {
        return None;
    };
    Some(json(400, &error_for(message, error)))
}
