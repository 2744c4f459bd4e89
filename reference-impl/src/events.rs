//! Server-sent events, of bounded size.

use std::num::NonZeroUsize;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use http::header::CONTENT_TYPE;
use reqwest::Response;
use sse_core::{SseDecoder, SseEvent};
use sse_stream::Sse;

use crate::HttpError;

/// For one MCP message, as a body or as an event.
pub(crate) const MAX_MESSAGE_BYTES: usize = 16 * 1024 * 1024;

pub(crate) fn media_type(response: &Response) -> String {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    kind.unwrap_or_default().split(';').next().unwrap_or_default().trim().to_lowercase()
}

pub(crate) fn is_event_stream(response: &Response) -> bool {
    media_type(response) == "text/event-stream"
}

/// As MCP reads a stream: only an event of the type `message` has data.
pub(crate) fn events_of(response: Response) -> BoxStream<'static, Result<Sse, HttpError>> {
    let for_mcp = |event: Sse| Sse {
        data: event.data.filter(|_| event.event.as_deref() == Some("message")),
        event: None,
        ..event
    };
    events_of_any_type(response).map_ok(for_mcp).boxed()
}

/// A stream may go on for ever, so the limit is on each event.
pub(crate) fn events_of_any_type(response: Response) -> BoxStream<'static, Result<Sse, HttpError>> {
    let limit = NonZeroUsize::new(MAX_MESSAGE_BYTES).expect("it is not zero");
    let mut decoder = SseDecoder::with_limit(limit);
    let decode = move |chunk: reqwest::Result<_>| match chunk {
        Ok(chunk) => stream::iter(events_in(AsRef::<[u8]>::as_ref(&chunk), &mut decoder)),
        Err(error) => stream::iter(vec![Err(error.into())]),
    };
    response.bytes_stream().flat_map(decode).boxed()
}

fn events_in(mut chunk: &[u8], decoder: &mut SseDecoder) -> Vec<Result<Sse, HttpError>> {
    let last_id = |decoder: &SseDecoder| decoder.last_event_id().map(|id| id.to_string());
    let (mut events, mut told_id) = (Vec::new(), last_id(decoder));
    while let Some(event) = decoder.next(&mut chunk) {
        events.push(match event {
            Ok(SseEvent::Retry(ms)) => Ok(Sse { retry: Some(ms.into()), ..Sse::default() }),
            Ok(SseEvent::Message(message)) => {
                told_id = last_id(decoder);
                let data = (!message.data.is_empty()).then_some(message.data);
                Ok(Sse {
                    event: Some(message.event.into()),
                    data,
                    id: told_id.clone(),
                    ..Sse::default()
                })
            }
            Err(_) => Err(HttpError::TooLarge(MAX_MESSAGE_BYTES)),
        });
    }
    // A block with an id and no data is no event, and still moves the place of resumption.
    events.extend(
        (last_id(decoder) != told_id).then(|| Ok(Sse { id: last_id(decoder), ..Sse::default() })),
    );
    events
}
