//! A stdio MCP server that passes every message on to an HTTP server, and back.

mod relay;
mod routing;

use std::io;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::codec::{FramedRead, LinesCodec};
use url::Url;

use self::relay::Relay;
use crate::HttpClient;
use crate::events::MAX_MESSAGE_BYTES;

/// For the answers that are still due when the input ends, and again for the session's DELETE.
const PARTING: Duration = Duration::from_secs(2);

/// Gives any host that can start a stdio server the boundaries of an [`HttpClient`].
pub struct Bridge {
    url: Url,
    http: HttpClient,
}

impl Bridge {
    /// A bridge to the server at `url`. Its helper runs at the first message.
    pub fn new(url: Url, http: HttpClient) -> Self {
        Self { url, http }
    }

    /// Passes lines of JSON-RPC on until `input` ends, and then closes the MCP session.
    pub async fn serve(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Send + 'static,
    ) -> io::Result<()> {
        let relay = Relay::new(self.url, self.http, Box::pin(output));
        let mut lines = FramedRead::new(input, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
        // In one task, so that messages start on their way in the order in which they came.
        let mut exchanges = FuturesUnordered::new();
        let mut listening = Box::pin(relay.listen());
        let ending = loop {
            tokio::select! {
                line = lines.next() => match line {
                    Some(Ok(line)) => exchanges.push(relay.pass_on(line)),
                    Some(Err(error)) => break Err(io::Error::other(error)),
                    None => break Ok(()),
                },
                Some(()) = exchanges.next() => {}
                never = &mut listening => match never {},
            }
        };
        drop(listening);
        let _ = tokio::time::timeout(PARTING, exchanges.count()).await;
        let _ = tokio::time::timeout(PARTING, relay.close()).await;
        ending
    }
}
