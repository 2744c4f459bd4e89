//! The loopback address to which an issuer sends the user's browser back.

use std::io;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

const PATH: &str = "/callback";
const MAX_REQUEST_BYTES: u64 = 64 * 1024;
const PAGE: &str = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\nYou can close this page.\n";

pub(super) struct Callback {
    listener: TcpListener,
    pub address: String,
}

impl Callback {
    pub async fn listen() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        Ok(Self { address: format!("http://{}{PATH}", listener.local_addr()?), listener })
    }

    /// The whole address of the first visit. A browser also opens connections that it never uses.
    pub async fn answer(self) -> String {
        let mut visits = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept() => visits.extend(accepted.map(|(visit, _)| query_of(visit))),
                Some(visit) = visits.next() => if let Some(query) = visit {
                    return format!("{}?{query}", self.address);
                },
            }
        }
    }
}

async fn query_of(mut visit: TcpStream) -> Option<String> {
    let mut lines = BufReader::new((&mut visit).take(MAX_REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let query = first.split(' ').nth(1)?.strip_prefix(PATH)?.strip_prefix('?')?;
    let _ = visit.write_all(PAGE.as_bytes()).await;
    Some(query.into())
}
