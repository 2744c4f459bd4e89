//! How a peer's output is cut into messages.

use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt};
use tokio::time::timeout;

use crate::limits::QUIET;

const LENGTH_HEADER: &str = "Content-Length:";

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Lines,
    /// As in the Language Server Protocol.
    ContentLength,
}

impl Framing {
    pub fn wrap(self, message: &Value) -> String {
        match self {
            Self::Lines => format!("{message}\n"),
            Self::ContentLength => {
                let body = message.to_string();
                format!("{LENGTH_HEADER} {}\r\n\r\n{body}", body.len())
            }
        }
    }

    /// `None` at the end. A line that is no message comes as `{"printed": LINE}`.
    pub async fn next(self, output: &mut (impl AsyncBufRead + Unpin)) -> Option<Value> {
        let line = next_line(output).await?;
        let length = line.strip_prefix(LENGTH_HEADER).and_then(|number| number.trim().parse().ok());
        let Some(length) = length.filter(|_| self == Self::ContentLength) else {
            return Some(serde_json::from_str(&line).unwrap_or_else(|_| printed(&line)));
        };
        while !next_line(output).await?.trim().is_empty() {}
        let mut body = Vec::new();
        output.take(length).read_to_end(&mut body).await.ok()?;
        Some(
            serde_json::from_slice(&body)
                .unwrap_or_else(|_| printed(&String::from_utf8_lossy(&body))),
        )
    }
}

/// A question is left without a line's end, so a pause after its last sign ends it too.
pub async fn next_line(output: &mut (impl AsyncBufRead + Unpin)) -> Option<String> {
    let mut line = Vec::new();
    while timeout(QUIET, output.read_until(b'\n', &mut line)).await.is_err() {
        if is_question(&line) {
            break;
        }
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).into_owned())
}

fn is_question(text: &[u8]) -> bool {
    !text.starts_with(b"{")
        && matches!(text.trim_ascii_end().last(), Some(b'?' | b':' | b']' | b')'))
}

fn printed(line: &str) -> Value {
    json!({ "printed": line })
}
