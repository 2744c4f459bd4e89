//! A child process that speaks JSON lines on stdio.

use std::cell::Cell;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use hostcheck_protocol::Reply;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, Command};
use tokio::sync::{Mutex, watch};

const EXIT_PATIENCE: Duration = Duration::from_secs(20);

pub struct Peer {
    title: &'static str,
    child: Mutex<Child>,
    stdin: Mutex<Option<ChildStdin>>,
    /// Everything that it has said, so that no one has to listen in time.
    inbox: watch::Receiver<Vec<Value>>,
    last_id: Cell<u64>,
}

impl Peer {
    /// Its stderr is the adapter's own, which the harness searches for secrets.
    pub fn start(title: &'static str, command: &mut Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| cannot_start(command))?;
        let mut lines = BufReader::new(child.stdout.take().context("no stdout")?).split(b'\n');
        let (sender, inbox) = watch::channel(Vec::new());
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_segment().await {
                sender.send_modify(|inbox| inbox.extend(serde_json::from_slice(&line).ok()));
            }
        });
        let stdin = Mutex::new(child.stdin.take());
        Ok(Self { title, child: Mutex::new(child), stdin, inbox, last_id: Cell::new(0) })
    }

    pub fn next_id(&self) -> u64 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    /// How many messages it has sent. A wait from here ignores them.
    pub fn mark(&self) -> usize {
        self.inbox.borrow().len()
    }

    pub async fn send(&self, message: Value) -> Result<()> {
        let mut stdin = self.stdin.lock().await;
        let stdin = stdin.as_mut().with_context(|| format!("{} was shut down", self.title))?;
        let sent = stdin.write_all(format!("{message}\n").as_bytes()).await;
        sent.ok().with_context(|| self.ended())
    }

    pub async fn wait_for(&self, mark: usize, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        let (mut inbox, mut found) = (self.inbox.clone(), None);
        let arrival = inbox.wait_for(|messages| {
            found = messages[mark..].iter().find(|message| wanted(message)).cloned();
            found.is_some()
        });
        drop(arrival.await);
        found.with_context(|| self.ended())
    }

    /// Sends a JSON-RPC request, and gives its id.
    pub async fn start_request(&self, method: &str, params: Value) -> Result<u64> {
        let id = self.next_id();
        self.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
            .await?;
        Ok(id)
    }

    /// The result, or the peer's own error.
    pub async fn response(&self, id: u64) -> Result<Result<Value, String>> {
        let is_response = |message: &Value| message["id"] == id && message.get("method").is_none();
        let mut response = self.wait_for(0, is_response).await?;
        Ok(match response.get("error") {
            Some(error) => Err(error.to_string()),
            None => Ok(response["result"].take()),
        })
    }

    pub async fn request(&self, method: &str, params: Value) -> Result<Result<Value, String>> {
        self.response(self.start_request(method, params).await?).await
    }

    /// Closes its stdin, which asks it to end, and waits. It is never killed from here.
    pub async fn close(&self) -> Reply {
        self.stdin.lock().await.take();
        match tokio::time::timeout(EXIT_PATIENCE, self.child.lock().await.wait()).await {
            Ok(_) => Reply::done(""),
            Err(_) => Reply::refused(format!("{} did not end", self.title)),
        }
    }

    fn ended(&self) -> String {
        format!("{} ended without an answer", self.title)
    }
}

/// `done` with a result, or `refused` with an error.
pub fn reply_of(answer: Result<Value, String>) -> Reply {
    answer.map_or_else(Reply::refused, |result| Reply::done(result.to_string()))
}

/// Runs a command to its end, and gives its stdout and its stderr.
pub async fn output_of(command: &mut Command) -> Result<[String; 2]> {
    let output = command.stdin(Stdio::null()).output().await;
    let output = output.with_context(|| cannot_start(command))?;
    Ok([output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {:?}", command.as_std().get_program())
}
