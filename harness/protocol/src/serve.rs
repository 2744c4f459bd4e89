//! The adapter's side of the protocol, for adapters written in Rust.

use futures::stream::{FuturesUnordered, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::current::{Envelope, Outcome, Reply, Request};

/// Translates requests for one host.
pub trait Adapter {
    /// Requests may overlap. An `Err` is the adapter's own failure, and is sent as `broken`.
    fn handle(&self, request: Request) -> impl Future<Output = anyhow::Result<Reply>>;
}

/// Answers requests on stdio until stdin ends.
pub async fn serve(adapter: impl Adapter) -> anyhow::Result<()> {
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    let mut stdout = tokio::io::stdout();
    let mut pending = FuturesUnordered::new();
    let mut reading = true;
    while reading || !pending.is_empty() {
        tokio::select! {
            line = lines.next_line(), if reading => match line? {
                Some(line) => pending.push(answer(&adapter, serde_json::from_str(&line)?)),
                None => reading = false,
            },
            Some(reply) = pending.next() => {
                stdout.write_all((serde_json::to_string(&reply)? + "\n").as_bytes()).await?;
                stdout.flush().await?;
            }
        }
    }
    Ok(())
}

async fn answer(adapter: &impl Adapter, Envelope { id, request }: Envelope) -> Reply {
    let reply = adapter.handle(request).await;
    Reply { id, ..reply.unwrap_or_else(|error| Reply::new(Outcome::Broken, format!("{error:#}"))) }
}
