//! An agent that speaks the Agent Client Protocol on stdio.

use std::cell::RefCell;
use std::path::Path;

use anyhow::{Result, anyhow};
use hostcheck_protocol::current::Reply;
use serde_json::{Value, json};

use super::peer::{Peer, reply_of};
use super::{PROMPT, stdout};

#[derive(Default)]
pub struct AcpSession(RefCell<Option<Value>>);

impl AcpSession {
    /// An agent opens it even if a server fails.
    pub async fn open(&self, agent: &Peer, folder: &Path, servers: Vec<Value>) -> Result<Reply> {
        let opening = json!({ "protocolVersion": 1, "clientCapabilities": {} });
        agent
            .request("initialize", opening)
            .await?
            .map_err(|error| anyhow!("initialize: {error}"))?;
        let session =
            agent.request("session/new", json!({ "cwd": folder, "mcpServers": servers })).await?;
        self.0.replace(session.as_ref().ok().map(|session| session["sessionId"].clone()));
        Ok(reply_of(session.map(|_| Value::Null)))
    }

    /// The protocol has no call of a tool, so the scripted model makes it.
    pub async fn take_turn(&self, agent: &Peer) -> Result<Reply> {
        let Some(session) = self.0.borrow().clone() else {
            return Ok(Reply::refused("there is no session"));
        };
        let turn = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": PROMPT }] });
        let mark = agent.mark();
        let mut reply =
            reply_of(agent.request_and_reply("session/prompt", turn, allow_once).await?);
        let mut chat = String::new();
        // An editor shows these to the user.
        for update in agent.since(mark).iter().map(|message| &message["params"]["update"]) {
            if update["sessionUpdate"] == "tool_call_update" {
                reply.text += &format!("\n{update}");
            }
            chat.extend(update["content"]["text"].as_str());
        }
        // The chat comes in pieces, and a secret may span several.
        stdout::pass_on(&(chat + "\n"));
        Ok(reply)
    }

    pub fn forget(&self) {
        self.0.take();
    }
}

fn allow_once(request: &Value) -> Value {
    let mut options = request["params"]["options"].as_array().into_iter().flatten();
    match options.find(|option| option["kind"] == "allow_once") {
        Some(option) => {
            json!({ "result": { "outcome": { "outcome": "selected", "optionId": option["optionId"] } } })
        }
        None => json!({ "error": { "code": -32601, "message": "Method not found" } }),
    }
}
