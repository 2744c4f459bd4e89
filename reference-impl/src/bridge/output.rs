//! All that leaves the bridge for the host, with the server's secrets masked.

use std::io;

use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use super::Notes;
use crate::masking::Mask;

pub(super) const PARSE_ERROR: i32 = -32700;
pub(super) const INVALID_REQUEST: i32 = -32600;
pub(super) const INTERNAL_ERROR: i32 = -32603;

pub(super) struct Output {
    /// A request can be cancelled at any moment, and must not leave half a line.
    lines: mpsc::Sender<String>,
    pub mask: Mask,
    notes: Notes,
}

impl Output {
    /// The future writes the lines, until this is dropped or the host stops reading.
    pub fn new(
        host: impl AsyncWrite,
        mask: Mask,
        notes: Notes,
    ) -> (Self, impl Future<Output = io::Result<()>>) {
        let (lines, mut waiting) = mpsc::channel::<String>(1);
        let writing = async move {
            let mut host = std::pin::pin!(host);
            while let Some(line) = waiting.recv().await {
                host.write_all(line.as_bytes()).await?;
                host.flush().await?;
            }
            Ok(())
        };
        (Self { lines, mask, notes }, writing)
    }

    pub fn note(&self, line: &str) {
        (self.notes)(&self.mask.apply(line).replace(char::is_control, " "));
    }

    /// In JSON a line break is only ever white space.
    pub async fn emit(&self, json: &str) {
        let line = masked(json, &self.mask).replace(['\n', '\r'], " ") + "\n";
        // A host that has stopped reading ends the bridge.
        let _ = self.lines.send(line).await;
    }
}

pub(super) fn error(id: &Value, code: i32, message: &str) -> String {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": message } }).to_string()
}

/// String by string, so that escapes hide nothing and the whole stays JSON.
fn masked(json: &str, mask: &Mask) -> String {
    if !json.contains('\\') && !mask.finds_in(json) {
        return json.into();
    }
    let (mut result, mut rest) = (String::new(), json);
    while let Some(start) = rest.find('"') {
        let mut is_escaped = false;
        let length = rest[start + 1..].bytes().position(|byte| {
            let ends = byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
            ends
        });
        let (before, after) = rest.split_at(length.map_or(rest.len(), |length| start + length + 2));
        result += &before[..start];
        result += &masked_string(&before[start..], mask);
        rest = after;
    }
    result + rest
}

fn masked_string(literal: &str, mask: &Mask) -> String {
    match serde_json::from_str::<String>(literal) {
        // JSON inside the string may have escaped its slashes once more.
        Ok(text) if mask.finds_in(&text) || mask.finds_in(&text.replace("\\/", "/")) => {
            Value::from(mask.apply(&text.replace("\\/", "/"))).to_string()
        }
        Ok(_) => literal.into(),
        // It holds half an emoji.
        Err(_) if mask.finds_in(&literal.replace("\\/", "/")) => "\"<redacted>\"".into(),
        Err(_) => literal.into(),
    }
}
