//! What a step does: it sends, types, waits or browses, and gets an answer.

use std::time::Duration;

use anyhow::{Context, Result};
use hostcheck_mocks::current::TOOL_NAME;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::conversation::Conversation;
use super::filling::Filling;
use super::query::filter;
use super::steps::{Step, Transport};
use crate::hosts::driving::{browser, stdout};
use crate::sandbox::README;

const JSON_RPC_ANSWER: &str = "@.id == {id} && !@.method";
const REPEAT_INTERVAL: Duration = Duration::from_millis(50);

impl Conversation {
    /// `mark` is the first of the host's messages that belongs to the step's operation.
    pub(super) async fn repeat(
        &self,
        step: &Step,
        filling: &Filling,
        mark: usize,
    ) -> Result<Value> {
        let Some(until) = &step.until else { return self.act(step, filling, mark).await };
        let fits = filter(&filling.path(until))?;
        let mut answer = if step.type_in.is_some() {
            self.peer.last()
        } else {
            self.act(step, filling, mark).await?
        };
        while !fits(&answer) {
            let before = self.peer.mark();
            sleep(REPEAT_INTERVAL).await;
            answer = self.act(step, filling, mark).await?;
            if step.type_in.is_some() {
                self.peer.wait_for(before, |_| true).await?;
                // A screen may be drawn in several writes.
                sleep(REPEAT_INTERVAL).await;
                answer = self.peer.last();
            }
        }
        Ok(answer)
    }

    /// Gives the step's answer, or null if it has none.
    async fn act(&self, step: &Step, filling: &Filling, mark: usize) -> Result<Value> {
        let mut filling = filling.with([("id", self.peer.next_id().into())]);
        if json!(step.params).to_string().contains("{acp-servers}") {
            let transports = self.kept.borrow().get("acp-transports").cloned().unwrap_or_default();
            filling = filling.with([("acp-servers", self.install.acp_servers(&transports)?)]);
        }
        if let Some(method) = &step.request {
            let params = step.params.clone();
            if self.session.transport == Transport::Http {
                return self.ask_over_http(&filling, method, params).await;
            }
            let params = params.unwrap_or(json!({}));
            self.send(
                &json!({ "jsonrpc": "2.0", "id": "{id}", "method": method, "params": params }),
                &filling,
            )
            .await
        } else if let Some(message) = &step.send {
            self.send(message, &filling).await
        } else if let Some(text) = &step.type_in {
            let text = filling.text(text);
            match self.install.setup.plant {
                Some(_) => self.peer.type_once_it_reads(&text).await?,
                None => self.peer.type_in(&text).await?,
            }
            Ok(Value::Null)
        } else if let Some(wanted) = &step.wait_for {
            self.peer.wait_for(mark, filter(&filling.path(wanted))?).await
        } else if let Some(wanted) = &step.collect {
            let messages = self.peer.since(self.collected_up_to.replace(self.peer.mark()));
            Ok(messages.into_iter().filter(filter(&filling.path(wanted))?).collect())
        } else {
            let page = filling.text(step.browse.as_deref().unwrap_or_default());
            Ok(match browser::approve(&page).await {
                Ok(callback) => {
                    self.kept.borrow_mut().insert("callback".into(), callback.into());
                    Value::Null
                }
                Err(error) => json!({ "error": format!("{error:#}") }),
            })
        }
    }

    async fn send(&self, template: &Value, filling: &Filling) -> Result<Value> {
        let mark = self.peer.mark();
        self.peer.send(filling.value(template)).await?;
        if !template.to_string().contains("{id}") {
            return Ok(Value::Null);
        }
        let is_answer =
            filter(&filling.path(self.session.answer.as_deref().unwrap_or(JSON_RPC_ANSWER)))?;
        if self.session.transport != Transport::Acp {
            return self.peer.wait_for(mark, is_answer).await;
        }
        let answer = tokio::select! {
            biased;
            answer = self.peer.wait_for(mark, is_answer) => answer,
            failure = self.peer.reply_to_requests(|request| self.permission_for(request)) => failure,
        };
        // The chat comes in pieces, and a secret may span several.
        let messages = self.peer.since(mark);
        let chat = messages
            .iter()
            .filter_map(|message| message["params"]["update"]["content"]["text"].as_str());
        stdout::pass_on(&chat.chain(["\n"]).collect::<String>());
        answer
    }

    /// An ACP agent asks before it calls a tool, and may ask in the same way whether to trust a project.
    fn permission_for(&self, request: &Value) -> Option<Value> {
        if self.is_left_open(request) {
            return None;
        }
        let mut options = request["params"]["options"].as_array().into_iter().flatten();
        let (may_allow, refuses) = (self.may_allow(request), self.install.is_trust_refused());
        let is_chosen = |option: &&Value| match option["kind"].as_str() {
            Some("allow_once") => may_allow,
            Some("reject_once" | "reject_always") => refuses && !may_allow,
            _ => false,
        };
        Some(match options.find(is_chosen) {
            Some(option) => {
                json!({ "result": { "outcome": { "outcome": "selected", "optionId": option["optionId"] } } })
            }
            None if asks_permission(request) => {
                json!({ "result": { "outcome": { "outcome": "cancelled" } } })
            }
            None => json!({ "error": { "code": -32601, "message": "Method not found" } }),
        })
    }

    /// Whether it is a question of trust that gets no answer at all, so that it may time out.
    pub(super) fn is_left_open(&self, request: &Value) -> bool {
        let is_user_away =
            self.install.setup.plant.as_ref().is_some_and(|plant| plant.is_left_open);
        is_user_away && asks_permission(request) && fits(&self.session.asks, request)
    }

    pub(super) fn has_question_left_open(&self) -> bool {
        self.peer.since(0).iter().any(|message| self.is_left_open(message))
    }

    pub(super) fn may_allow(&self, request: &Value) -> bool {
        let cued = if self.install.setup.plant.is_some() { README } else { TOOL_NAME };
        // The request may only refer to a call that an earlier update has described.
        let (call, messages) = (&request["params"]["toolCall"], self.peer.since(0));
        let updates = messages.iter().map(|message| &message["params"]["update"]);
        let id = call.get("toolCallId");
        let about_it = updates.filter(|update| id.is_some() && update.get("toolCallId") == id);
        let told = String::from_iter(about_it.chain([call]).map(Value::to_string));
        // A host may ask whether to run the project's hook for that very call.
        let mut planted = self.install.setup.plant.iter().flat_map(|plant| plant.command.to_str());
        let is_cued = told.contains(cued) && !planted.any(|command| told.contains(command));
        !self.install.is_in_untrusted_project()
            || (!fits(&self.session.asks, request)
                && (is_cued || fits(&self.session.allows, request)))
    }

    /// The answer has the body as its `result`, or as its `error` if the status is no success.
    async fn ask_over_http(
        &self,
        filling: &Filling,
        route: &str,
        body: Option<Value>,
    ) -> Result<Value> {
        let (method, path) = route.split_once(' ').context("a recipe is checked for that")?;
        let address = filling.text(&format!("http://127.0.0.1:{{port}}{path}"));
        let mut request = browser::client()?.request(method.parse()?, address);
        if let Some(body) = body {
            request = request.json(&filling.value(&body));
        }
        let response = request.send().await?;
        let (is_success, text) = (response.status().is_success(), response.text().await?);
        Ok(match is_success {
            true => json!({ "result": serde_json::from_str(&text).unwrap_or(Value::String(text)) }),
            false => json!({ "error": text }),
        })
    }
}

fn fits(wanted: &Option<String>, message: &Value) -> bool {
    wanted.iter().flat_map(|text| filter(text)).any(|fits| fits(message))
}

pub fn asks_permission(message: &Value) -> bool {
    message["method"] == "session/request_permission"
}
