//! The host's lines. One that is too long costs no other.

use std::io;

use futures::{Stream, stream};
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use crate::events::MAX_MESSAGE_BYTES;

/// Of a line that is too long, this much of each end is searched for its id.
const END_BYTES: usize = 256;

pub(super) enum Line {
    Whole(Vec<u8>),
    /// With its id, or null.
    TooLong(Value),
}

pub(super) fn lines_of(input: impl AsyncRead + Unpin) -> impl Stream<Item = io::Result<Line>> {
    stream::try_unfold(BufReader::new(input), async |mut input| {
        Ok(next_line(&mut input).await?.map(|line| (line, input)))
    })
}

async fn next_line(input: &mut (impl AsyncBufRead + Unpin)) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    let mut read_on = async |line: &mut Vec<u8>| {
        let size = input.take(MAX_MESSAGE_BYTES as u64 + 1).read_until(b'\n', line).await?;
        io::Result::Ok(size > MAX_MESSAGE_BYTES && !line.ends_with(b"\n"))
    };
    if !read_on(&mut line).await? {
        return Ok((!line.is_empty()).then_some(Line::Whole(line)));
    }
    loop {
        line.drain(END_BYTES..line.len() - END_BYTES);
        if !read_on(&mut line).await? {
            return Ok(Some(Line::TooLong(id_at_an_end(&line).unwrap_or_default())));
        }
    }
}

/// Programs write the id before the parameters, or after them.
fn id_at_an_end(line: &[u8]) -> Option<Value> {
    let (start, end) = (
        String::from_utf8_lossy(&line[..END_BYTES]),
        String::from_utf8_lossy(&line[line.len() - END_BYTES..]),
    );
    let before =
        start.split_once("\"params\"").map(|(fields, _)| format!("{fields}\"params\":0}}"));
    let afters = end.match_indices(',').map(|(at, _)| format!("{{{}", &end[at + 1..]));
    before
        .into_iter()
        .chain(afters)
        .find_map(|fields| serde_json::from_str::<Value>(&fields).ok()?.get("id").cloned())
}
