//! The MCP session. A stdio host cannot be told that it has expired, so the bridge opens a new one
//! in the state that the host had set.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use http::header::CONTENT_TYPE;
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::message::Message;
use super::relay::Relay;
use super::routing::REVISION_HEADER;
use super::trouble::Trouble;
use crate::transport::SESSION;

pub(super) const INITIALIZE: &str = "initialize";
pub(super) const INITIALIZED: &str = "notifications/initialized";
/// Every request waits while a session opens, so that must not take for ever.
const OPENING: Duration = Duration::from_secs(30);
/// For the DELETE, with a rerun of the helper, and then for one without.
const PARTING: Duration = Duration::from_secs(3);

/// What each request in a session repeats. The stateless revision has neither part.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Session {
    pub id: Option<String>,
    pub revision: Option<String>,
}

/// What the host has told the server, and would not tell again.
#[derive(Default)]
pub(super) struct SessionState {
    pub greeting: Option<Message>,
    /// The log level, and a subscription for each resource.
    settings: BTreeMap<String, Value>,
}

impl Session {
    pub fn onto(&self, mut request: RequestBuilder) -> RequestBuilder {
        for (name, value) in [(SESSION, &self.id), (REVISION_HEADER, &self.revision)] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        request
    }
}

impl SessionState {
    /// For a request that the server has granted.
    pub fn note(&mut self, request: &Message) {
        let resource = format!("resource {}", request.seen["params"]["uri"]);
        match request.method() {
            Some(INITIALIZE) => {
                *self = Self { greeting: Some(request.clone()), settings: BTreeMap::new() }
            }
            Some("logging/setLevel") => {
                _ = self.settings.insert("level".into(), request.seen.clone())
            }
            Some("resources/subscribe") => _ = self.settings.insert(resource, request.seen.clone()),
            Some("resources/unsubscribe") => _ = self.settings.remove(&resource),
            _ => {}
        }
    }
}

impl Relay {
    pub fn post(&self, message: &Message, session: &Session) -> RequestBuilder {
        let request = self.gateway.request(Method::POST).header(CONTENT_TYPE, "application/json");
        session.onto(request).body(message.text.clone())
    }

    /// Requests that found the same session gone share one new one. After a failure the old one
    /// stays in use, so the next request tries again.
    pub async fn reopen(&self, gone: &Session) -> Result<(), Trouble> {
        let _opening = self.opening.write().await;
        let (greeting, settings) = {
            let state = self.state();
            let Some(greeting) =
                state.session_state.greeting.clone().filter(|_| state.session == *gone)
            else {
                return Ok(());
            };
            (greeting, Vec::from_iter(state.session_state.settings.values().cloned()))
        };
        self.output.note("the server no longer knows the session, so a new one is opened");
        let opened = timeout(OPENING, self.open_again(&greeting, settings)).await;
        let (session, capabilities) = opened.unwrap_or(Err(Trouble::SessionGone))?;
        self.state().session = session;
        // Whatever the server said between the two sessions is lost.
        for kind in ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|kind| capabilities[kind]["listChanged"] == true)
        {
            self.output.emit(&json!({ "jsonrpc": "2.0", "method": format!("notifications/{kind}/list_changed") }).to_string()).await;
        }
        // Last, since it ends the listener that may have asked for this.
        self.session_opened.notify_one();
        Ok(())
    }

    async fn open_again(
        &self,
        greeting: &Message,
        settings: Vec<Value>,
    ) -> Result<(Session, Value), Trouble> {
        let (mut answer, session) = self.greet(&greeting.clone().with_id(&self.own_id())).await?;
        if answer.is_error() {
            return Err(Trouble::SessionGone);
        }
        self.exchange(&Message::of(json!({ "jsonrpc": "2.0", "method": INITIALIZED })), &session)
            .await?;
        for setting in settings {
            let request = Message::of(setting).with_id(&self.own_id());
            if self.exchange(&request, &session).await?.is_some_and(|answer| answer.is_error()) {
                self.output.note(&format!(
                    "the new session refused `{}`",
                    request.method().unwrap_or_default()
                ));
            }
        }
        Ok((session, answer.seen["result"]["capabilities"].take()))
    }

    /// Whether the server still knows `session`. Some answer 404 to every GET, or 400 to a bad call.
    pub async fn is_known(&self, session: &Session) -> bool {
        let ping = Message::of(json!({ "jsonrpc": "2.0", "id": self.own_id(), "method": "ping" }));
        let is_lost = async {
            let response = self.gateway.send(self.post(&ping, session), &self.output).await?;
            Ok::<_, Trouble>(
                !response.status().is_success() && self.read(response).await?.has_lost(session),
            )
        };
        !matches!(timeout(OPENING, is_lost).await, Ok(Ok(true)))
    }

    /// For a request that the bridge makes itself.
    pub fn own_id(&self) -> Value {
        let mut state = self.state();
        state.own_requests += 1;
        format!("hostcheck-bridge-{}", state.own_requests).into()
    }

    pub async fn close(&self) {
        let session = self.state().session.clone();
        let delete = || {
            timeout(
                PARTING,
                self.gateway.send(session.onto(self.gateway.request(Method::DELETE)), &self.output),
            )
        };
        let is_late = session.id.is_some() && delete().await.is_err();
        self.gateway.http.helper().inspect(|helper| helper.close());
        if is_late {
            let _ = delete().await;
        }
        if let Some(tokens) = &self.gateway.tokens {
            tokens.close().await;
        }
    }
}
