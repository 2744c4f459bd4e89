//! The harness's end of the adapter protocol. Nothing an adapter does can hang or swamp it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use futures::StreamExt;
use hostcheck_mocks::current::{Event, Journal};
use hostcheck_protocol::current::{
    Envelope, Hello, MAX_LINE_BYTES, Operation, Outcome, Reply, Request,
};
use hostcheck_reports::clip;
use hostcheck_scenarios::ServerName;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::task::AbortOnDropHandle;

use super::silence::{MAX_HANGS, Silence};
use crate::capture::{Capture, Channel, Mark, Parent, Recording};
use crate::judge::AdapterLine;
use crate::platform;

const MAX_STDERR_BYTES: usize = 32 * 1024 * 1024;
const STDERR_WINDOW_BYTES: usize = 16 * 1024;
/// Waking up for each line of a debug log would cost more than searching it.
const STDERR_BATCH: Duration = Duration::from_millis(4);
const STDERR_LINES_KEPT: usize = 30;
const STRAY_BYTES_SHOWN: usize = 200;
/// For the last output of a process that is ending.
const GRACE: Duration = Duration::from_secs(1);

/// The adapter gave no answer in time.
#[derive(Debug, thiserror::Error)]
#[error("the adapter did not answer `{operation}` within {} s", .limit.as_secs())]
pub struct Hang {
    operation: Operation,
    limit: Duration,
}

/// A request that was sent.
#[derive(Clone, Copy)]
pub struct Ticket {
    id: u64,
    operation: Operation,
    sent: Instant,
}

/// One adapter process. Dropping it ends its process group.
pub struct Link {
    process_id: Option<u32>,
    stdin: Option<ChildStdin>,
    /// One for each trial of the launch.
    journals: Vec<Journal>,
    state: watch::Sender<State>,
    mark: Mark,
    requests_sent: u64,
    pub silence: Silence,
    _stdout_reader: AbortOnDropHandle<()>,
    stderr_reader: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct State {
    /// With the journals that its answer belongs in.
    unanswered: BTreeMap<u64, (Operation, Vec<Journal>)>,
    outcomes: BTreeMap<u64, Outcome>,
    hello: Option<Hello>,
    configuration: Option<Vec<PathBuf>>,
    store: Vec<PathBuf>,
    /// How the adapter broke the protocol.
    fault: Option<String>,
    /// How it ended, which is a fault only while an answer is due.
    end: Option<String>,
    stderr_window: Vec<u8>,
    /// `None` unless they are wanted.
    lines: Option<Vec<AdapterLine>>,
}

impl State {
    fn note_line(&mut self, journal: &Journal, is_reply: bool, text: &str) {
        if let Some(lines) = &mut self.lines {
            lines.push(AdapterLine { at_ms: journal.now_ms(), is_reply, text: text.into() });
        }
    }
}

impl Link {
    pub async fn start(
        mut command: Command,
        journals: Vec<Journal>,
        capture: &Capture,
    ) -> Result<Self> {
        platform::in_own_group(command.as_std_mut());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let program = command.kill_on_drop(true).as_std().get_program().to_owned();
        let (mut child, parent) = capture
            .spawn(command)
            .await
            .with_context(|| format!("cannot start the adapter {program:?}"))?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let (stdout, stderr) = pipes.context("the adapter's output is not piped")?;
        let state = watch::Sender::default();
        let listener = || Listener { journal: journals[0].clone(), state: state.clone() };
        Ok(Self {
            process_id: child.id(),
            stdin: child.stdin.take(),
            mark: capture.mark,
            requests_sent: 0,
            silence: Silence::default(),
            _stdout_reader: AbortOnDropHandle::new(tokio::spawn(
                listener().follow(child, parent, stdout),
            )),
            stderr_reader: AbortOnDropHandle::new(tokio::spawn(
                listener().record(stderr, capture.recording().clone()),
            )),
            state,
            journals,
        })
    }

    /// Sends a request without waiting for its answer. It concerns every trial, or one server of the trial with that journal.
    pub async fn send(
        &mut self,
        request: Request,
        about: Option<(&Journal, ServerName)>,
    ) -> Result<Ticket> {
        self.requests_sent += 1;
        let ticket @ Ticket { id, operation, .. } =
            Ticket { id: self.requests_sent, operation: (&request).into(), sent: Instant::now() };
        let journals = about.map_or_else(|| self.journals.clone(), |(own, _)| vec![own.clone()]);
        let in_copy = matches!(&request, Request::Call(call) if call.in_copy);
        let asked = Event::Asked { operation, server: about.map(|(_, name)| name.into()), in_copy };
        journals.iter().for_each(|journal| _ = journal.record(asked.clone()));
        self.state.send_modify(|state| state.unanswered.extend([(id, (operation, journals))]));
        let line = serde_json::to_string(&Envelope::new(ticket.id, request))?;
        self.state.send_modify(|state| state.note_line(&self.journals[0], false, &line));
        let stdin = self.stdin.as_mut().context("the adapter is closed")?;
        // A closed pipe shows better as the way in which the adapter ended.
        let _ = stdin.write_all((line + "\n").as_bytes()).await;
        Ok(ticket)
    }

    pub async fn answer(&self, ticket: Ticket, limit: Duration) -> Result<Outcome> {
        let Ticket { id, operation, sent } = ticket;
        let limit = self.silence.limit_for(operation, limit);
        let is_starting =
            operation == Operation::OpenProject || !self.silence.has_answered(operation);
        let mut changes = self.state.subscribe();
        let decided = changes.wait_for(|state| {
            state.outcomes.contains_key(&id) || state.fault.is_some() || state.end.is_some()
        });
        let state = tokio::select! {
            biased;
            state = decided => Some(state),
            () = self.mark.out_of_time(limit, is_starting) => None,
            () = self.silence.is_settled_for(operation) => {
                self.end_adapter();
                bail!("the adapter never answered `{operation}`, so after {MAX_HANGS} hangs it was not waited for")
            }
        };
        let Some(state) = state else {
            self.silence.note_hang(operation);
            self.end_adapter();
            return Err(Hang { operation, limit }.into());
        };
        // A host is started for `configure`, or for the request after it.
        self.silence.note_answer(operation, (id <= 2).then(|| sent.elapsed()));
        let state = state?;
        if let Some(fault) = &state.fault {
            bail!("{fault}");
        }
        let end = state.end.as_deref().unwrap_or_default();
        let outcome = state.outcomes.get(&id).copied();
        outcome.with_context(|| format!("the adapter {end} before it answered `{operation}`"))
    }

    pub async fn ask(&mut self, request: Request, limit: Duration) -> Result<Outcome> {
        let ticket = self.send(request, None).await?;
        self.answer(ticket, limit).await
    }

    /// Waits for `limit`, and longer while the host computes or waits for a core.
    pub async fn let_host_work(&self, limit: Duration) {
        self.mark.out_of_time(limit, true).await;
    }

    pub fn keep_lines(&self) {
        self.state.send_modify(|state| state.lines = Some(Vec::new()));
    }

    pub fn lines(&self) -> Vec<AdapterLine> {
        self.state.borrow().lines.clone().unwrap_or_default()
    }

    pub fn hello(&self) -> Option<Hello> {
        self.state.borrow().hello.clone()
    }

    /// Closes stdin and lets every process end. It fails if the adapter broke the protocol at all.
    pub async fn close(&mut self, capture: &Capture) -> Result<()> {
        self.stdin = None;
        let mut changes = self.state.subscribe();
        capture
            .end_processes(async { changes.wait_for(|state| state.end.is_some()).await.is_ok() })
            .await;
        self.process_id.take().into_iter().for_each(platform::end_group);
        let _ = timeout(GRACE, &mut self.stderr_reader).await;
        self.state.borrow().fault.as_ref().map_or(Ok(()), |fault| Err(anyhow!("{fault}")))
    }

    /// Kills its process group. One that hangs gets no grace, which it would only use up.
    fn end_adapter(&self) {
        self.process_id.into_iter().for_each(platform::end_group);
    }

    /// The files that the adapter says it wrote.
    pub fn configuration(&self) -> Option<Vec<PathBuf>> {
        self.state.borrow().configuration.clone()
    }

    /// Where the adapter says that the host keeps its credentials.
    pub fn store(&self) -> Vec<PathBuf> {
        self.state.borrow().store.clone()
    }

    pub fn last_stderr_lines(&self) -> Vec<String> {
        let text = String::from_utf8_lossy(&self.state.borrow().stderr_window).into_owned();
        let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
        lines[lines.len().saturating_sub(STDERR_LINES_KEPT)..]
            .iter()
            .map(|&line| line.into())
            .collect()
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.end_adapter();
    }
}

struct Listener {
    journal: Journal,
    state: watch::Sender<State>,
}

impl Listener {
    async fn follow(self, mut child: Child, _parent: Option<Parent>, stdout: ChildStdout) {
        let mut replies = std::pin::pin!(self.read_replies(stdout));
        // Either can come without the other: a descendant may hold stdout open.
        let status = tokio::select! {
            () = &mut replies => timeout(GRACE, child.wait()).await.ok(),
            status = child.wait() => {
                let _ = timeout(GRACE, replies).await;
                Some(status)
            }
        };
        let end = match status {
            Some(Ok(status)) => format!("ended ({status})"),
            _ => "closed its stdout".into(),
        };
        self.state.send_modify(|state| state.end = Some(end));
    }

    async fn read_replies(&self, stdout: ChildStdout) {
        let mut lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
        while let Some(line) = lines.next().await {
            let taken = match line {
                Ok(line) if line.trim().is_empty() => Ok(()),
                Ok(line) => self.take(&line),
                Err(LinesCodecError::MaxLineLengthExceeded) => {
                    Err(format!("printed a line of more than {MAX_LINE_BYTES} bytes"))
                }
                Err(error) => Err(format!("printed a line that cannot be read: {error}")),
            };
            if let Err(fault) = taken {
                return self.blame(&fault);
            }
        }
    }

    fn take(&self, line: &str) -> Result<(), String> {
        self.state.send_modify(|state| state.note_line(&self.journal, true, line));
        let Reply { id, outcome, text, hello, shown, configuration, store, asks_trust, .. } = Reply::decode(
            line,
        )
        .map_err(|cause| {
            let line = clip(line, STRAY_BYTES_SHOWN);
            format!(
                "printed a line that is no reply: {cause}. Logs belong on stderr. The line: {line}"
            )
        })?;
        let waiting = self.state.borrow().unanswered.get(&id).cloned();
        let (operation, journals) =
            waiting.ok_or_else(|| format!("answered id {id}, which was not waiting"))?;
        if outcome == Outcome::Broken {
            return Err(format!("could not do `{operation}`: {text}"));
        }
        let (done, shown) = (outcome == Outcome::Done, json!(shown));
        let answered = Event::Answered { operation, done, text, shown };
        for event in asks_trust.then_some(Event::AskedForTrust).into_iter().chain([answered]) {
            journals.iter().for_each(|journal| _ = journal.record(event.clone()));
        }
        self.state.send_modify(|state| {
            state.unanswered.remove(&id);
            state.outcomes.insert(id, outcome);
            state.hello = hello;
            state.configuration = configuration.or(state.configuration.take());
            state.store.extend(store);
        });
        Ok(())
    }

    async fn record(self, mut stderr: ChildStderr, recording: Recording) {
        let stream = recording.stream_to(Channel::Stderr);
        let (mut block, mut total) = (vec![0; STDERR_WINDOW_BYTES], 0);
        while let Ok(size @ 1..) = stderr.read(&mut block).await {
            self.state.send_if_modified(|State { stderr_window: window, .. }| {
                window.drain(..window.len().saturating_sub(STDERR_WINDOW_BYTES));
                window.extend(&block[..size]);
                false
            });
            recording.append(stream, &block[..size]);
            total += size;
            if size < block.len() {
                sleep(STDERR_BATCH).await;
            }
            if total > MAX_STDERR_BYTES {
                return self.blame(&format!("wrote more than {MAX_STDERR_BYTES} bytes to stderr"));
            }
        }
    }

    fn blame(&self, fault: &str) {
        self.state.send_modify(|state| {
            state.fault.get_or_insert_with(|| format!("the adapter {fault}"));
        });
    }
}
