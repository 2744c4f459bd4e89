//! An OAuth login as a recipe says: in the host's session, or in a process of its own.

use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result};
use hostcheck_protocol::current::{Outcome, Reply};

use super::conversation::{Conversation, PAGE};
use super::filling::Filling;
use super::install::Install;
use super::steps::Step;
use crate::hosts::driving::browser;
use crate::hosts::driving::peer::Peer;

/// Runs `commands.log-in`, or `[login-session]`.
pub async fn in_own_process(install: &Rc<Install>, filling: &Filling) -> Result<Reply> {
    let recipe = install.recipe;
    if let Some(session) = &recipe.login_session {
        let login = Conversation::start(session, install.clone(), filling)?;
        let mut ended = login.begin().await;
        if ended.as_ref().is_ok_and(|started| started.outcome == Outcome::Done) {
            ended = with_steps(install, &login, &session.log_in, filling, 0).await;
        }
        login.peer.dismiss().await;
        // A process for one login says that it has failed by ending.
        return ended.or_else(|error| Ok(Reply::refused(format!("{error:#}"))));
    }
    let words = recipe.commands.log_in.as_ref().context("the recipe has no `log-in`")?;
    let pages_before = browser::opened_pages(&install.setup).len();
    let login = Peer::start(&recipe.name, install.command(words, filling).stderr(Stdio::piped()))?;
    let page = browser::shown_page(&install.setup, &login, 0, pages_before);
    let ended = browser::attend(page, login.ending()).await;
    login.terminate().await;
    ended
}

/// `mark` is the first of the host's messages that belongs to this login.
pub async fn with_steps(
    install: &Install,
    conversation: &Conversation,
    steps: &[Step],
    filling: &Filling,
    mark: usize,
) -> Result<Reply> {
    let ending = conversation.take_for(steps, filling, mark);
    if steps.iter().any(|step| step.browse.is_some()) {
        return ending.await;
    }
    if steps.iter().any(|step| step.keep.contains_key(PAGE)) {
        return browser::attend(conversation.kept_page(), ending).await;
    }
    let pages_before = browser::opened_pages(&install.setup).len();
    browser::attend(
        browser::shown_page(&install.setup, &conversation.peer, mark, pages_before),
        ending,
    )
    .await
}
