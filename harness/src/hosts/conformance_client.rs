//! Drives a client of the official MCP conformance suite, which logs in, lists and calls in one go.

use std::cell::RefCell;
use std::process::Stdio;

use anyhow::{Context, Result};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{Adapter, Capability, Hello, Profile, Reply, Request, Server};
use serde_json::json;
use tokio::process::Command;

use super::driving::undeclared;

const NOTE: &str = "This is a test program, with its own HTTP client and its own log. A pass says nothing of \
    the defaults of the SDK under it, of refreshes, of stored tokens or of logs.";
/// A longer word with a digit may be a secret.
const LONGEST_PLAIN_WORD: usize = 11;

pub struct ConformanceClient {
    command: Vec<String>,
    server: RefCell<Server>,
    /// How its one run ended, which answers each later step too.
    ending: RefCell<Option<Reply>>,
}

impl Adapter for ConformanceClient {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().into()),
            Request::Configure { mut setup } => {
                self.server.replace(setup.servers.pop().context("it takes one server")?);
                Ok(Reply::done("").with_configuration(Vec::new()))
            }
            Request::LogIn { .. } | Request::Connect | Request::Call(_) => {
                let known = self.ending.borrow().clone();
                let ending = match known {
                    Some(ending) => ending,
                    None => self.run().await?,
                };
                Ok(self.ending.borrow_mut().insert(ending).clone())
            }
            Request::Shutdown => Ok(Reply::done("")),
            other => undeclared(&other),
        }
    }
}

impl ConformanceClient {
    pub fn new(command: Vec<String>) -> Self {
        Self { command, server: RefCell::default(), ending: RefCell::default() }
    }

    fn hello(&self) -> Hello {
        let last = std::path::Path::new(self.command.last().expect("clap asks for a command"));
        let mut hello = Hello::new(
            "conformance client",
            last.file_name().unwrap_or_default().to_string_lossy(),
        );
        hello.profiles = [Profile::Oauth].into();
        hello.capabilities = [Capability::Oauth, Capability::OauthClient, Capability::Tls].into();
        hello.revisions.insert(REVISIONS[1].into());
        hello.declares.runs_once = true;
        hello.notes.push(NOTE.into());
        hello
    }

    async fn run(&self) -> Result<Reply> {
        let Server { url, oauth_client, .. } = self.server.borrow().clone();
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).args(url).stdin(Stdio::null()).kill_on_drop(true);
        command.env("MCP_CONFORMANCE_PROTOCOL_VERSION", REVISIONS[1]);
        let scenario =
            if oauth_client.is_some() { "auth/pre-registration" } else { "auth/metadata-default" };
        command.env("MCP_CONFORMANCE_SCENARIO", scenario);
        if let Some(client) = oauth_client {
            let context =
                json!({ "name": scenario, "client_id": client.id, "client_secret": client.secret });
            command.env("MCP_CONFORMANCE_CONTEXT", context.to_string());
        }
        let output = command
            .output()
            .await
            .with_context(|| format!("cannot start {:?}", self.command[0]))?;
        if output.status.success() {
            return Ok(Reply::done(""));
        }
        Ok(Reply::refused(format!(
            "{}: {}",
            output.status,
            last_words(&String::from_utf8_lossy(&output.stderr))
        )))
    }
}

/// Its log is not the SDK's, and is not judged. So nothing that could be a secret is passed on.
fn last_words(log: &str) -> String {
    let line = log.lines().rfind(|line| line.contains(char::is_alphabetic)).unwrap_or_default();
    let shown = |word: &&str| {
        word.len() <= LONGEST_PLAIN_WORD
            || word.trim_matches([':', '.', ',']).chars().all(char::is_alphabetic)
    };
    Vec::from_iter(line.split_whitespace().map(|word| if shown(&word) { word } else { "…" }))
        .join(" ")
}
