//! Server-sent events, of bounded size.

use futures::StreamExt;
use futures::stream::BoxStream;
use http::header::CONTENT_TYPE;
use reqwest::Response;
use sse_stream::{Sse, SseStream};

use crate::HttpError;

/// For one MCP message, as a body or as an event.
pub(crate) const MAX_MESSAGE_BYTES: usize = 16 * 1024 * 1024;

pub(crate) type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;

pub(crate) fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    let essence = kind.unwrap_or_default().split(';').next().unwrap_or_default();
    essence.trim().eq_ignore_ascii_case("text/event-stream")
}

/// A stream may go on for ever, so the limit is on each event.
pub(crate) fn events_of(response: Response) -> Events {
    let mut gauge = Gauge::default();
    let chunks = response.bytes_stream().map(move |chunk| match chunk? {
        chunk if gauge.admits(&chunk) => Ok(chunk),
        _ => Err(HttpError::TooLarge(MAX_MESSAGE_BYTES)),
    });
    SseStream::from_bytes_stream(chunks).boxed()
}

/// Counts the bytes since the last blank line.
#[derive(Default)]
struct Gauge {
    bytes: usize,
    last: u8,
}

impl Gauge {
    fn admits(&mut self, chunk: &[u8]) -> bool {
        for &byte in chunk {
            let ends_event = matches!([self.last, byte], [b'\n', b'\n' | b'\r'] | [b'\r', b'\r']);
            self.bytes = if ends_event { 0 } else { self.bytes + 1 };
            self.last = byte;
            if self.bytes > MAX_MESSAGE_BYTES {
                return false;
            }
        }
        true
    }
}
