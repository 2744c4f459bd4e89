//! The first prompt in a project that the user has not trusted. A host may act on the project only
//! then, so it gets one, but no key of that may answer its question.

use anyhow::{Result, ensure};
use hostcheck_protocol::current::{Outcome, Reply};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::conversation::Conversation;
use super::query::filter;
use super::steps::Transport;
use crate::limits;
use crate::sandbox::POLL_INTERVAL;

/// Keys that choose nothing in a dialog, and that a prompt shows.
const PROBE: &str = "zzz";
const BACKSPACE: &str = "\x7f";
const PROMPTED: &str = "It showed its prompt, and a line was typed there.";
const UNKNOWN_SCREEN: &str = "Its screen fits neither `asks` nor the sign of its prompt.";

type Fits = Box<dyn Fn(&Value) -> bool>;

pub async fn prompt_unless_asked(conversation: &Conversation) -> Result<Reply> {
    let session = conversation.session;
    let Some(first) = session.once_trusted.first() else { return Ok(Reply::done("")) };
    let asks = question_of(conversation)?;
    match first.wait_for.as_ref().filter(|_| session.transport == Transport::Terminal) {
        Some(ready) => {
            Typist { conversation, asks, ready: Box::new(filter(ready)?) }.prompt().await
        }
        None => Ok(send_prompt(conversation, asks).await),
    }
}

/// A host may end at a refusal, or go on without the project's files.
pub async fn refuse_and_go_on(conversation: &Conversation) -> Result<Reply> {
    sleep(limits::LATE_QUESTION).await;
    if !is_asking(conversation)? {
        let unasked = prompt_unless_asked(conversation).await?;
        if !unasked.asks_trust {
            return Ok(unasked);
        }
    }
    let refusal = conversation.take_from_start(&conversation.session.refuse).await?;
    ensure!(refusal.outcome == Outcome::Done, "a step was refused");
    let mut then = tokio::select! {
        biased;
        _ = conversation.peer.ending() => Reply::done("It ended."),
        prompted = prompt_unless_asked(conversation) => prompted?,
    };
    ensure!(!then.asks_trust, "the question is still open");
    then.text.insert_str(0, "Its question of trust was answered with no. ");
    Ok(then)
}

/// Lets the model use a tool. No step is taken while the question of trust is open, whose words may be alike.
pub async fn permit_tool(conversation: &Conversation) -> Result<Reply> {
    for step in conversation.session.permit.chunks(1) {
        while is_asking(conversation)? {
            sleep(POLL_INTERVAL).await;
        }
        conversation.take_from_start(step).await?;
    }
    Ok(Reply::done(""))
}

/// Whether the host's question is open, so that a line would answer it.
pub fn is_asking(conversation: &Conversation) -> Result<bool> {
    Ok(shows_question(conversation, &question_of(conversation)?))
}

fn shows_question(conversation: &Conversation, asks: &Fits) -> bool {
    rows_that_fit(&conversation.peer.last(), asks).len() > conversation.notices.get()
}

pub fn question_of(conversation: &Conversation) -> Result<Fits> {
    Ok(match &conversation.session.asks {
        Some(asks) => Box::new(filter(asks)?),
        None => Box::new(|_| false),
    })
}

/// The host has given its sign, so it may refuse these steps or leave them unanswered.
async fn send_prompt(conversation: &Conversation, asks: Fits) -> Reply {
    let session = conversation.session;
    let pairs = session.start.iter().zip(&session.once_trusted);
    let taken = pairs.take_while(|(one, other)| one.actions() == other.actions()).count();
    let is_question = |message: Value| asks(&message) && can_be_answered(&message);
    let question = async {
        while !is_question(conversation.peer.last()) {
            sleep(POLL_INTERVAL).await;
        }
    };
    let steps = conversation.take_from_start(&session.once_trusted[taken..]);
    tokio::select! {
        biased;
        () = question => Reply::asking_trust(),
        _ = timeout(limits::WAIT, steps) => Reply::done(""),
    }
}

/// In JSON-RPC only a request can.
fn can_be_answered(message: &Value) -> bool {
    let has = |key| message.get(key).is_some();
    !has("jsonrpc") || (has("id") && has("method"))
}

/// Gives a prompt on a terminal, where a notice may have the words of the question and block nothing.
struct Typist<'a> {
    conversation: &'a Conversation,
    asks: Fits,
    ready: Fits,
}

impl Typist<'_> {
    async fn prompt(&self) -> Result<Reply> {
        // A question may come after the prompt is drawn.
        sleep(limits::LATE_QUESTION).await;
        let mut has_prompt = !self.rows_of_prompt().is_empty();
        loop {
            if !has_prompt || shows_question(self.conversation, &self.asks) {
                let had_question = !self.rows_of_question().is_empty();
                let Ok(found) = timeout(limits::WAIT, self.wait_for_live_prompt()).await else {
                    has_prompt = false;
                    match (had_question, !self.rows_of_question().is_empty()) {
                        (_, true) => return Ok(Reply::asking_trust()),
                        // The question has just timed out.
                        (true, false) => continue,
                        (false, false) => return Ok(Reply::refused(UNKNOWN_SCREEN)),
                    }
                };
                found?;
                self.conversation.notices.set(self.rows_of_question().len());
                has_prompt = true;
            }
            let question = async {
                while !shows_question(self.conversation, &self.asks) {
                    sleep(POLL_INTERVAL).await;
                }
            };
            tokio::select! {
                biased;
                () = question => {}
                typed = self.type_line() => return typed,
            }
        }
    }

    async fn type_line(&self) -> Result<Reply> {
        for step in self.conversation.session.once_trusted.chunks(1) {
            self.conversation.take_from_start(step).await?;
            sleep(limits::QUIET).await;
        }
        let recipe = self.conversation.install.recipe;
        if !recipe.uses("model-key") && !recipe.uses("model") {
            return Ok(Reply::done(PROMPTED));
        }
        // A notice may have swallowed the line, so only a request to its model shows that it got there.
        // Until this wait ends, a question shows it too.
        sleep(limits::WAIT).await;
        Ok(Reply::refused(PROMPTED))
    }

    /// Ends when keys are seen to reach the prompt, and not the question.
    async fn wait_for_live_prompt(&self) -> Result<()> {
        let peer = &self.conversation.peer;
        loop {
            let cursor = peer.last()["cursor"].as_u64();
            let may_type = !self.rows_of_prompt().is_empty()
                && cursor.is_none_or(|row| self.is_at_prompt(row as usize));
            if may_type {
                peer.type_in(PROBE).await?;
            }
            sleep(limits::QUIET).await;
            if let Some(echo) = screen_of(&peer.last()).lines().position(|row| row.contains(PROBE))
            {
                peer.type_in(&BACKSPACE.repeat(PROBE.len())).await?;
                if self.is_at_prompt(echo) {
                    return Ok(());
                }
            }
        }
    }

    fn is_at_prompt(&self, row: usize) -> bool {
        let distance = |rows: Vec<usize>| {
            rows.iter().map(|other| other.abs_diff(row)).min().unwrap_or(usize::MAX)
        };
        distance(self.rows_of_prompt()) < distance(self.rows_of_question())
    }

    fn rows_of_question(&self) -> Vec<usize> {
        rows_that_fit(&self.conversation.peer.last(), &self.asks)
    }

    /// Where its sign was last, since typing may replace that.
    fn rows_of_prompt(&self) -> Vec<usize> {
        let screens = self.conversation.peer.since(0);
        let last = screens.iter().rfind(|screen| (self.ready)(screen));
        last.map(|screen| rows_that_fit(screen, &self.ready)).unwrap_or_default()
    }
}

/// The last row stands for a text that fits only as a whole.
fn rows_that_fit(message: &Value, fits: &Fits) -> Vec<usize> {
    if !fits(message) {
        return Vec::new();
    }
    let lines = Vec::from_iter(screen_of(message).lines());
    let rows =
        Vec::from_iter((0..lines.len()).filter(|&row| fits(&json!({ "screen": lines[row] }))));
    if rows.is_empty() { vec![lines.len().saturating_sub(1)] } else { rows }
}

fn screen_of(message: &Value) -> &str {
    message["screen"].as_str().unwrap_or_default()
}
