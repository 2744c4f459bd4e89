//! Takes a session's steps with one process of the host.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use futures::future::try_join_all;
use hostcheck_protocol::current::{Outcome, Reply, ToolUse};
use serde_json::Value;
use tokio::time::sleep;

use super::filling::{Filling, names_a_server};
use super::install::Install;
use super::query::{filter, query, texts_in};
use super::steps::{Ending, Session, Step, Transport};
use crate::hosts::driving::framing::Framing;
use crate::hosts::driving::peer::{Peer, as_printed};
use crate::sandbox::POLL_INTERVAL;

/// The name under which a step keeps the page of a login.
pub const PAGE: &str = "page";
const JSON_RPC_ERROR: &str = "$.error";
const TYPING_INTERVAL: Duration = Duration::from_millis(250);

pub struct Conversation {
    pub peer: Peer,
    pub(super) session: &'static Session,
    pub(super) install: Rc<Install>,
    pub(super) kept: RefCell<BTreeMap<String, Value>>,
    pub(super) collected_up_to: Cell<usize>,
    /// Whether the steps of `open` have been taken.
    pub is_open: Cell<bool>,
    /// In an untrusted project: how many rows of its screen fitted `asks`, and blocked nothing.
    pub(super) notices: Cell<usize>,
}

/// The steps of one operation, as they are taken.
struct Operation<'a> {
    /// Its own placeholders, such as the server and the tool of a call.
    filling: &'a Filling,
    is_for_one_server: bool,
    /// How many messages had come when it began.
    mark: usize,
}

impl Conversation {
    pub fn start(
        session: &'static Session,
        install: Rc<Install>,
        filling: &Filling,
    ) -> Result<Self> {
        let mut words = session.command.clone();
        words.extend(
            session.debug_arguments.iter().filter(|_| install.setup.debug_logging).cloned(),
        );
        if install.setup.plant.as_ref().is_some_and(|plant| plant.tool != ToolUse::Read) {
            words.extend(session.permit_arguments.clone());
        }
        let project = install.recipe.project.iter().filter(|_| install.trusts_project.get());
        words.extend(project.flat_map(|project| project.trusted_arguments.clone()));
        let (name, mut command) = (&install.recipe.name, install.command(&words, filling));
        // A host that declines a project says so there.
        if install.setup.plant.is_some() {
            command.stderr(std::process::Stdio::piped());
        }
        let peer = match session.transport {
            Transport::Terminal => Peer::start_on_terminal(name, &command)?,
            Transport::ContentLength => {
                Peer::start_framed(name, &mut command, Framing::ContentLength)?
            }
            _ => Peer::start(name, &mut command)?,
        };
        if let Some(text) = &session.withhold {
            peer.withhold(filter(text)?);
        }
        let (kept, collected_up_to, is_open, notices) = Default::default();
        Ok(Self { peer, session, install, kept, collected_up_to, is_open, notices })
    }

    /// Takes the steps of `start`, to which all that the process has said belongs.
    pub async fn begin(&self) -> Result<Reply> {
        self.take_from_start(&self.session.start).await
    }

    /// For steps that may wait for anything which the process has said.
    pub async fn take_from_start(&self, steps: &[Step]) -> Result<Reply> {
        let operation =
            Operation { filling: &self.install.filling, is_for_one_server: false, mark: 0 };
        self.take_all(steps, operation).await
    }

    /// For an operation that concerns all servers.
    pub async fn take(&self, steps: &[Step]) -> Result<Reply> {
        let (filling, mark) = (&self.install.filling, self.peer.mark());
        self.take_all(steps, Operation { filling, is_for_one_server: false, mark }).await
    }

    /// `filling` names the server.
    pub async fn take_for(&self, steps: &[Step], filling: &Filling, mark: usize) -> Result<Reply> {
        self.take_all(steps, Operation { filling, is_for_one_server: true, mark }).await
    }

    /// Waits until a step has kept the page of a login, and forgets it.
    pub async fn kept_page(&self) -> String {
        loop {
            if let Some(Value::String(page)) = self.kept.borrow_mut().remove(PAGE) {
                return page;
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    pub async fn end(&self) -> Reply {
        match self.session.ends_by {
            Some(Ending::ClosedStdin) => self.peer.close().await,
            Some(Ending::Sigterm) => self.peer.terminate().await,
            None => self.peer.close_or_terminate().await,
        }
    }

    async fn take_all(&self, steps: &[Step], operation: Operation<'_>) -> Result<Reply> {
        let mut said = Vec::new();
        for step in steps {
            let fillings = self.fillings(&operation, &step.actions().into());
            let replies = try_join_all(
                fillings.iter().map(|filling| self.take_step(step, filling, &operation)),
            )
            .await?;
            let is_refused = replies.iter().any(|reply| reply.outcome != Outcome::Done);
            said.extend(
                replies.into_iter().map(|reply| reply.text).filter(|text| !text.is_empty()),
            );
            if is_refused && !step.may_fail {
                return Ok(Reply::refused(said.join("\n")));
            }
        }
        Ok(Reply::done(said.join("\n")))
    }

    /// One for each server, if `template` names a server and the operation does not.
    fn fillings(&self, operation: &Operation<'_>, template: &Value) -> Vec<Filling> {
        let kept = self.kept.borrow();
        let kept = || kept.iter().map(|(name, value)| (name.as_str(), value.clone()));
        if operation.is_for_one_server || !names_a_server(template) {
            return vec![operation.filling.with(kept())];
        }
        self.install
            .setup
            .servers
            .iter()
            .map(|server| self.install.filling_for(server).with(kept()))
            .collect()
    }

    async fn last_message_once_stuck(&self) -> Option<Value> {
        let is_last = filter(self.session.stuck_at.as_ref()?).ok()?;
        self.peer.wait_for(0, is_last).await.ok()
    }

    async fn take_step(
        &self,
        step: &Step,
        filling: &Filling,
        operation: &Operation<'_>,
    ) -> Result<Reply> {
        let typing = async {
            while let Some(text) = &step.keep_typing {
                sleep(TYPING_INTERVAL).await;
                self.peer.type_in(text).await?;
            }
            std::future::pending().await
        };
        let answer = tokio::select! {
            answer = self.repeat(step, filling, operation.mark) => answer?,
            failure = typing => return failure,
            Some(last) = self.last_message_once_stuck() => return Ok(Reply::refused(as_printed(&last))),
        };
        let find = |text: Option<&str>| {
            text.map_or(Ok(Vec::new()), |text| texts_in(&answer, &filling.path(text)))
        };
        let mut errors = find(match step {
            Step { browse: Some(_), .. } => Some(JSON_RPC_ERROR),
            Step { request: None, send: None, .. } => None,
            _ => self.session.error.as_deref().or(Some(JSON_RPC_ERROR)),
        })?;
        errors.extend(find(step.errors.as_deref())?);
        let said = [find(step.says.as_deref())?, errors.clone()].concat().join("\n");
        if !errors.is_empty() {
            return Ok(Reply::refused(said));
        }
        if let Some(needed) = &step.needs {
            for filling in self.fillings(operation, &needed.as_str().into()) {
                let needed = filling.path(needed);
                if !filter(&needed)?(&answer) {
                    let unfit = || format!("its answer does not fit `{needed}`");
                    return Ok(Reply::refused(if said.is_empty() { unfit() } else { said }));
                }
            }
        }
        for (name, text) in &step.keep {
            let found = query(&filling.path(text))?.query(&answer).first().cloned();
            if name == PAGE && found.is_none() {
                return Ok(Reply::refused(format!("it gave no page to log in at: {answer}")));
            }
            self.kept.borrow_mut().insert(name.clone(), found.unwrap_or_default());
        }
        Ok(Reply::done(said))
    }
}
