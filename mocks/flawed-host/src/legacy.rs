//! The HTTP+SSE transport of 2024, for a server that answers a POST with 405.

use std::sync::Arc;

use anyhow::{Context, Result};
use reqwest::{Method, Response, Url};
use serde_json::Value;

use crate::host::Headers;
use crate::http::{Client, Outgoing, Purpose};
use crate::oauth::send_with_token;

pub struct Legacy {
    client: Arc<Client>,
    headers: Headers,
    stream: Response,
    endpoint: Url,
}

impl Legacy {
    pub async fn open(client: Arc<Client>, headers: Headers) -> Result<Self> {
        let (purpose, url) = (Purpose::Legacy, client.url.clone());
        let mut for_stream = headers.clone();
        for_stream.retain(|(name, _)| name != "Accept");
        for_stream.push(("Accept".into(), "text/event-stream".into()));
        let get = Outgoing {
            purpose,
            method: Method::GET,
            url,
            headers: for_stream,
            body: String::new(),
        };
        let mut stream = send_with_token(&client, get).await?.error_for_status()?;
        let endpoint = client.url.join(&next_data(&mut stream).await?)?;
        Ok(Self { client, headers, stream, endpoint })
    }

    /// Gives the next message on the stream.
    pub async fn exchange(&mut self, message: &Value) -> Result<Value> {
        let (url, headers, body) =
            (self.endpoint.clone(), self.headers.clone(), message.to_string());
        let post = Outgoing { purpose: Purpose::Legacy, method: Method::POST, url, headers, body };
        send_with_token(&self.client, post).await?.error_for_status()?;
        Ok(serde_json::from_str(&next_data(&mut self.stream).await?)?)
    }
}

/// The mocks write each event in one piece.
async fn next_data(stream: &mut Response) -> Result<String> {
    let event = stream.chunk().await?.context("the stream ended")?;
    let data = str::from_utf8(&event)?.lines().find_map(|line| line.strip_prefix("data: "));
    Ok(data.context("an event has no data")?.into())
}
