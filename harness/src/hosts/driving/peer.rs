//! A child process that speaks JSON on stdio, or runs on a terminal.

use std::cell::Cell;
use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use hostcheck_protocol::current::{Outcome, Reply, Signal};
use serde_json::{Value, json};
use tokio::io::{AsyncWrite, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, watch};

use super::framing::{self, Framing};
use super::stdout;
use crate::limits;
use crate::platform;

type MessageFilter = Box<dyn Fn(&Value) -> bool + Send + Sync>;
type Keyboard = Box<dyn AsyncWrite + Unpin>;

pub struct Peer {
    title: String,
    framing: Framing,
    child: Mutex<Child>,
    stdin: Mutex<Option<Keyboard>>,
    /// Everything that it has said, so that no one has to listen in time.
    inbox: watch::Receiver<Vec<Value>>,
    /// Tells an answer that the adapter asked for to do its work, and that no user would see.
    is_withheld: Arc<OnceLock<MessageFilter>>,
    #[cfg(unix)]
    device: Option<super::terminal::Device>,
    last_id: Cell<u64>,
    replied_up_to: Cell<usize>,
}

impl Peer {
    /// Its stderr is the adapter's own, and its stdout is passed on. The harness searches both for secrets.
    pub fn start(title: &str, command: &mut Command) -> Result<Self> {
        Self::start_framed(title, command, Framing::Lines)
    }

    /// If `command` pipes stderr, its lines are passed on, and are also messages here.
    pub fn start_framed(title: &str, command: &mut Command, framing: Framing) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = child.with_context(|| cannot_start(command))?;
        let mut output = BufReader::new(child.stdout.take().context("no stdout")?);
        let (sender, inbox) = watch::channel(Vec::new());
        if let Some(mut stderr) = child.stderr.take().map(BufReader::new) {
            let sender = sender.clone();
            tokio::spawn(async move {
                while let Some(line) = framing::next_line(&mut stderr).await {
                    eprint!("{line}");
                    sender.send_modify(|inbox| {
                        inbox.push(json!({ "printed": line, "on": "stderr" }))
                    });
                }
            });
        }
        let is_withheld = Arc::<OnceLock<MessageFilter>>::default();
        let withheld = is_withheld.clone();
        tokio::spawn(async move {
            while let Some(message) = framing.next(&mut output).await {
                if !withheld.get().is_some_and(|is_withheld| is_withheld(&message)) {
                    stdout::pass_on(&as_printed(&message));
                }
                sender.send_modify(|inbox| inbox.push(message));
            }
        });
        let stdin = Box::new(child.stdin.take().context("no stdin")?);
        Ok(Self { framing, is_withheld, ..Self::new(title, child, stdin, inbox) })
    }

    #[cfg(unix)]
    pub fn start_on_terminal(title: &str, command: &Command) -> Result<Self> {
        let (sender, inbox) = watch::channel(Vec::new());
        let (child, keyboard, device) =
            super::terminal::spawn(command, sender).with_context(|| cannot_start(command))?;
        Ok(Self { device: Some(device), ..Self::new(title, child, Box::new(keyboard), inbox) })
    }

    #[cfg(not(unix))]
    pub fn start_on_terminal(title: &str, _: &Command) -> Result<Self> {
        anyhow::bail!("{title} needs a pseudo-terminal, which hostcheck cannot make on this system")
    }

    fn new(title: &str, child: Child, stdin: Keyboard, inbox: watch::Receiver<Vec<Value>>) -> Self {
        Self {
            title: title.into(),
            framing: Framing::Lines,
            child: Mutex::new(child),
            stdin: Mutex::new(Some(stdin)),
            inbox,
            is_withheld: Arc::default(),
            #[cfg(unix)]
            device: None,
            last_id: Cell::new(0),
            replied_up_to: Cell::new(0),
        }
    }

    /// Keeps the answers that hold the raw configuration from being searched as the host's output.
    pub fn withhold(&self, is_raw_configuration: impl Fn(&Value) -> bool + Send + Sync + 'static) {
        let _ = self.is_withheld.set(Box::new(is_raw_configuration));
    }

    /// Null if it has sent nothing.
    pub fn last(&self) -> Value {
        self.inbox.borrow().last().cloned().unwrap_or_default()
    }

    /// Its screen, or else all that it has printed.
    pub fn last_words(&self) -> String {
        let printed = || self.since(0).iter().map(as_printed).collect();
        let text: String = self.last()["screen"].as_str().map_or_else(printed, String::from);
        Vec::from_iter(text.split_whitespace()).join(" ")
    }

    /// Whether it has closed its output.
    pub fn has_ended(&self) -> bool {
        self.inbox.has_changed().is_err()
    }

    /// What it has sent from `mark` on.
    pub fn since(&self, mark: usize) -> Vec<Value> {
        self.inbox.borrow()[mark..].to_vec()
    }

    /// Waits for it to print, from `mark` on, the address of an OAuth login page.
    pub async fn login_page(&self, mark: usize) -> Result<String> {
        let page_in = |message: &Value| {
            address_of_login_in(message["printed"].as_str().or(message["screen"].as_str())?)
        };
        let message = self.wait_for(mark, |message| page_in(message).is_some()).await?;
        page_in(&message).context("it has just been found")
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
        self.type_in(&self.framing.wrap(&message)).await
    }

    pub async fn type_in(&self, text: &str) -> Result<()> {
        let mut stdin = self.stdin.lock().await;
        let stdin = stdin.as_mut().with_context(|| format!("{} was shut down", self.title))?;
        let sent = stdin.write_all(text.as_bytes()).await;
        sent.ok().with_context(|| self.ended())
    }

    /// Holds back all but the first key until the host has read that. A line that waited on its
    /// terminal would answer whatever it asks next.
    pub async fn type_once_it_reads(&self, text: &str) -> Result<()> {
        #[cfg(unix)]
        if let Some(device) = &self.device
            && let Some(first) = text.chars().next().filter(|key| !key.is_control())
        {
            // Ctrl-D hands over the line so far.
            let hand_over = if device.gathers_lines()? { "\x04" } else { "" };
            self.type_in(&format!("{first}{hand_over}")).await?;
            // A key takes a moment to reach the queue, which until then looks as if it had been read.
            tokio::time::sleep(limits::QUIET).await;
            while device.has_unread_keys()? {
                tokio::time::sleep(crate::sandbox::POLL_INTERVAL).await;
            }
            // What it printed before it read has to reach the screen.
            tokio::time::sleep(limits::QUIET).await;
            return self.type_in(&text[first.len_utf8()..]).await;
        }
        self.type_in(text).await
    }

    pub async fn wait_for(&self, mark: usize, wanted: impl Fn(&Value) -> bool) -> Result<Value> {
        Ok(self.find(mark, wanted).await?.1)
    }

    async fn find(&self, mark: usize, wanted: impl Fn(&Value) -> bool) -> Result<(usize, Value)> {
        let (mut inbox, mut found, mut unread) = (self.inbox.clone(), None, mark);
        let arrival = inbox.wait_for(|messages| {
            let place = (unread..messages.len()).find(|&place| wanted(&messages[place]));
            unread = messages.len();
            found = place.map(|place| (place, messages[place].clone()));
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

    /// Answers its own requests until it ends. `reply` gives the `result` or `error` member for each.
    pub async fn reply_to_requests<T>(&self, reply: impl Fn(&Value) -> Option<Value>) -> Result<T> {
        let is_request =
            |message: &Value| message.get("method").is_some() && message.get("id").is_some();
        loop {
            let (place, asked) = self.find(self.replied_up_to.get(), is_request).await?;
            self.replied_up_to.set(place + 1);
            let Some(mut message) = reply(&asked) else { continue };
            (message["jsonrpc"], message["id"]) = ("2.0".into(), asked["id"].clone());
            self.send(message).await?;
        }
    }

    pub async fn request(&self, method: &str, params: Value) -> Result<Result<Value, String>> {
        self.response(self.start_request(method, params).await?).await
    }

    pub async fn close_stdin(&self) {
        self.stdin.lock().await.take();
    }

    /// Closes its stdin, which asks it to end, and waits. It is never killed from here.
    pub async fn close(&self) -> Reply {
        self.close_stdin().await;
        match tokio::time::timeout(limits::HOST_EXIT, self.child.lock().await.wait()).await {
            Ok(_) => {
                self.read_to_end().await;
                Reply::done("")
            }
            Err(_) => Reply::refused(format!("{} did not end", self.title)),
        }
    }

    /// Waits for it to end by itself, and gives what it printed on stdout.
    pub async fn ending(&self) -> Result<Reply> {
        let status = self.child.lock().await.wait().await?;
        self.read_to_end().await;
        let shown = self.since(0).into_iter().filter(|message| message["on"] != "stderr");
        let text = String::from_iter(shown.map(|message| as_printed(&message)));
        Ok(if status.success() {
            Reply::done(text)
        } else {
            Reply::refused(format!("{text}({status})"))
        })
    }

    /// A child that it left may hold the pipe open.
    async fn read_to_end(&self) {
        let _ = tokio::time::timeout(limits::PAUSE, self.find(self.mark(), |_| false)).await;
    }

    /// For a host of which it is not known how it is meant to be ended.
    pub async fn close_or_terminate(&self) -> Reply {
        match tokio::time::timeout(limits::QUIET, self.close()).await {
            Ok(ended) => ended,
            Err(_) => self.terminate().await,
        }
    }

    /// For a host that is meant to be ended with SIGTERM.
    pub async fn terminate(&self) -> Reply {
        // It fails only when the host has ended already.
        let _ = self.signal(Signal::Term).await;
        self.close().await
    }

    /// Before a restart, with the reply of its usual ending. What a host that lingers does would be
    /// charged to the next.
    pub async fn ensure_gone(&self, ended: Reply) -> Result<()> {
        if ended.outcome == Outcome::Done { Ok(()) } else { self.quit().await }
    }

    /// As `terminate`, but a host that outlasts it is an error.
    pub async fn quit(&self) -> Result<()> {
        let ended = self.terminate().await;
        ensure!(ended.outcome == Outcome::Done, "{}, even at SIGTERM", ended.text);
        Ok(())
    }

    /// For a process that need not end, such as an open menu or question. The harness ends what is
    /// left, and records what it sends until then.
    pub async fn dismiss(&self) {
        let _ = tokio::time::timeout(limits::PAUSE, self.terminate()).await;
    }

    pub async fn signal(&self, signal: Signal) -> Result<Reply> {
        let id = self.child.lock().await.id().with_context(|| self.ended())?;
        platform::send_signal(id, signal)?;
        Ok(Reply::done(""))
    }

    fn ended(&self) -> String {
        format!("{} ended without an answer", self.title)
    }
}

pub fn as_printed(message: &Value) -> String {
    message["printed"].as_str().map_or_else(|| format!("{message}\n"), String::from)
}

/// Without the colours, brackets and full stop around it.
fn address_of_login_in(line: &str) -> Option<String> {
    let line = console::strip_ansi_codes(line);
    let mut words =
        line.split(|letter: char| letter.is_whitespace() || "()<>[]\"`".contains(letter));
    let address = words.find(|word| word.contains("://") && word.contains("response_type=code"))?;
    Some(address.trim_matches(['\'', '.', ',']).into())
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

/// What a host's inspection commands show. Any other stderr goes to the adapter's own, where the
/// harness searches it like the rest of the host's: a debug log can be too long for a reply.
pub async fn inspection(commands: Vec<Command>, shows_on_stderr: bool) -> Result<String> {
    let mut text = String::new();
    // One at a time, as a user gives them. Two at once can fight over the host's store.
    for mut command in commands {
        let [shown, logged] = output_of(&mut command).await?;
        text += &shown;
        match shows_on_stderr {
            true => text += &logged,
            false => eprint!("{logged}"),
        }
    }
    Ok(text)
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {:?}", command.as_std().get_program())
}

#[cfg(test)]
#[rstest::rstest]
fn a_printed_login_address_is_found(
    #[values("URL", "Open this page (URL) to log in.", "Go to URL.", "<URL>", "\x1b[4mURL\x1b[0m")]
    line: &str,
) {
    let address = "http://127.0.0.1:1/authorize?response_type=code&state=a";
    assert_eq!(address_of_login_in(&line.replace("URL", address)).as_deref(), Some(address));
}
