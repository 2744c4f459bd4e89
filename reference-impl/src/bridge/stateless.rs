//! What MCP 2026-07-28 asks of an HTTP client, and a stdio host cannot know to do.

use std::time::Duration;

use serde_json::{Value, json};

use super::message::Message;
use super::relay::Relay;
use super::session::Session;
use super::trouble::Trouble;

pub(super) const LISTEN: &str = "subscriptions/listen";
pub(super) const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";
/// The server's error for a request that lacks a header which its tool asks for.
const HEADER_MISMATCH: i64 = -32020;
const MAX_PAGES: usize = 100;
/// The seconds before each new try to listen. The last is repeated.
const PAUSES_S: [u64; 4] = [0, 1, 2, 5];

impl Relay {
    /// A host may call a tool that it listed before this bridge started. The server refuses such a
    /// call before it acts, so it can be sent again.
    pub async fn call_tool(&self, call: &Message) -> Result<Option<Message>, Trouble> {
        let (session, headers) = (Session::default(), self.state().routing.headers_for(&call.seen));
        let answer = self.exchange(call, &session).await?;
        let is_mismatch =
            answer.as_ref().is_some_and(|answer| answer.seen["error"]["code"] == HEADER_MISMATCH);
        if is_mismatch
            && self.list_tools(call).await.is_ok()
            && self.state().routing.headers_for(&call.seen) != headers
        {
            return self.exchange(call, &session).await;
        }
        Ok(answer)
    }

    async fn list_tools(&self, call: &Message) -> Result<(), Trouble> {
        let mut meta = call.seen["params"]["_meta"].as_object().cloned().unwrap_or_default();
        meta.retain(|key, _| key.starts_with("io.modelcontextprotocol/"));
        let mut params = json!({ "_meta": meta });
        for _ in 0..MAX_PAGES {
            let request = json!({ "jsonrpc": "2.0", "id": self.own_id(), "method": "tools/list", "params": params });
            let Some(mut page) = self.exchange(&Message::of(request), &Session::default()).await?
            else {
                break;
            };
            self.state().routing.learn_from(&mut page);
            match &page.seen["result"]["nextCursor"] {
                Value::Null => break,
                cursor => params["cursor"] = cursor.clone(),
            }
        }
        Ok(())
    }

    /// Asks again whenever the stream of a subscription breaks, since on stdio none ever does.
    pub async fn keep_listening(&self, request: &Message) -> Result<Option<Message>, Trouble> {
        let (id, mut failures) = (request.seen["id"].to_string(), 0);
        loop {
            let began = tokio::time::Instant::now();
            let outcome = self.exchange(request, &Session::default()).await;
            let was_granted = self.state().subscriptions.contains(&id);
            let Some(trouble) =
                outcome.as_ref().err().filter(|trouble| was_granted && trouble.may_pass())
            else {
                return outcome;
            };
            let longest = PAUSES_S[PAUSES_S.len() - 1];
            if began.elapsed().as_secs() > longest {
                failures = 0;
            }
            if failures == 0 {
                self.output.note(&format!("a subscription broke, and is opened again: {trouble}"));
            }
            tokio::time::sleep(Duration::from_secs(*PAUSES_S.get(failures).unwrap_or(&longest)))
                .await;
            failures += 1;
        }
    }

    /// The host hears only the first acknowledgment. After a later one it is told that everything may
    /// have changed, since what the server said in between is lost.
    pub async fn pass_on_acknowledgment(&self, acknowledgment: &Message) {
        let params = &acknowledgment.seen["params"];
        let id = &params["_meta"][SUBSCRIPTION_ID];
        if self.state().subscriptions.insert(id.to_string()) {
            return self.output.emit(&acknowledgment.text).await;
        }
        let (granted, meta) = (&params["notifications"], json!({ SUBSCRIPTION_ID: id }));
        let mut changes = Vec::new();
        for kind in ["tools", "prompts", "resources"] {
            if granted[format!("{kind}ListChanged")] == true {
                changes
                    .push((format!("notifications/{kind}/list_changed"), json!({ "_meta": meta })));
            }
        }
        for uri in granted["resourceSubscriptions"].as_array().into_iter().flatten() {
            changes.push((
                "notifications/resources/updated".into(),
                json!({ "_meta": meta, "uri": uri }),
            ));
        }
        for (method, params) in changes {
            self.output
                .emit(&json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string())
                .await;
        }
    }
}
