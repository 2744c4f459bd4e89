//! Starts a host in a planted project, in one of its recipe's modes. That needs nothing else of the
//! recipe or its driver, so it works on releases that are too old for those.

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use hostcheck_protocol::current::{Adapter, Mode, Outcome, Reply, Request, Setup};
use hostcheck_reports::clip_middle;
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::Recipe;
use super::actions::asks_permission;
use super::conversation::Conversation;
use super::first_prompt::{
    is_asking, permit_tool, prompt_unless_asked, question_of, refuse_and_go_on,
};
use super::install::Install;
use super::steps::{Ending, Transport};
use crate::capture::Mark;
use crate::hosts::driving::peer::output_of;
use crate::hosts::driving::undeclared;
use crate::limits;

const MAX_SHOWN_BYTES: usize = 2000;
const CONTROL_C: &str = "\x03";

/// Passes every request to `usual`, unless the set-up plants something.
pub struct WithModes<A> {
    usual: A,
    recipe: &'static Recipe,
    folder: PathBuf,
    program: PathBuf,
    install: RefCell<Option<Rc<Install>>>,
    conversation: RefCell<Option<Rc<Conversation>>>,
    user: RefCell<Option<AbortOnDropHandle<()>>>,
    /// How much the host had said when its question of trust was left open.
    asked_at: Cell<Option<usize>>,
}

impl<A: Adapter> Adapter for WithModes<A> {
    async fn handle(&self, request: Request) -> Result<Reply> {
        let install = self.install.borrow().clone();
        match (request, install) {
            (Request::Configure { setup }, _) if setup.plant.is_some() && self.has_modes() => {
                self.configure(*setup).await
            }
            (request, None) => self.usual.handle(request).await,
            (Request::TrustProject, Some(install)) => {
                install.trust_project().await?;
                Ok(Reply::done(""))
            }
            (Request::OpenProject { mode }, Some(install)) => self.open(mode, install).await,
            (Request::Shutdown, Some(_)) => {
                self.user.take();
                if let Some(conversation) = self.conversation.take() {
                    let _ = timeout(limits::WAIT, self.prompt_after_question(&conversation)).await;
                    // A host that has ended takes no more steps, and one that stays is dismissed.
                    let _ = timeout(limits::WAIT, leave(&conversation)).await;
                    conversation.peer.dismiss().await;
                }
                Ok(Reply::done(""))
            }
            (other, Some(_)) => undeclared(&other),
        }
    }
}

impl<A> WithModes<A> {
    pub fn new(usual: A, recipe: &'static Recipe, folder: PathBuf, program: PathBuf) -> Self {
        let (install, conversation, user, asked_at) = Default::default();
        Self { usual, recipe, folder, program, install, conversation, user, asked_at }
    }

    fn has_modes(&self) -> bool {
        self.recipe.project.as_ref().is_some_and(|project| !project.modes.is_empty())
    }

    /// The question may have timed out, and the user then gives a prompt.
    async fn prompt_after_question(&self, conversation: &Conversation) -> Result<()> {
        let (session, asked_at) = (conversation.session, self.asked_at.get());
        match session.transport {
            Transport::Terminal if asked_at.is_some_and(|at| conversation.peer.mark() > at) => {
                prompt_unless_asked(conversation).await?;
            }
            Transport::Acp if conversation.has_question_left_open() => {
                conversation.take(session.connect.as_deref().unwrap_or_default()).await?;
            }
            _ => {}
        }
        Ok(())
    }

    async fn configure(&self, mut setup: Setup) -> Result<Reply> {
        // An old release may not know servers over HTTP, and its model shows that it went to work.
        setup.servers.clear();
        let install = Rc::new(Install::new(self.recipe, setup, &self.folder, &self.program)?);
        self.install.replace(Some(install.clone()));
        let files = install.write_files()?;
        for words in &self.recipe.commands.prepare {
            // The user did that before opening the project.
            for mut command in install.commands(words, &install.setup.servers) {
                output_of(command.current_dir(&install.setup.home)).await?;
            }
        }
        Ok(Reply::done("").with_configuration(files.0))
    }

    async fn open(&self, mode: Mode, install: Rc<Install>) -> Result<Reply> {
        let session = self.recipe.project.as_ref().and_then(|project| project.modes.get(&mode));
        let session = session.context("the recipe has no such mode")?;
        let conversation =
            Rc::new(Conversation::start(session, install.clone(), &install.filling)?);
        self.conversation.replace(Some(conversation.clone()));
        let (sender, sign) = oneshot::channel();
        let user = spawn_local(use_host(conversation.clone(), mode, sender));
        self.user.replace(Some(AbortOnDropHandle::new(user)));
        let question = conversation.peer.wait_for(0, |message| conversation.is_left_open(message));
        let reply = tokio::select! {
            // A shutdown ends the user's task.
            reply = sign => reply.unwrap_or_else(|_| Ok(Reply::refused("it was shut down first")))?,
            Ok(_) = question => Reply::asking_trust(),
        };
        self.asked_at.set(reply.asks_trust.then(|| conversation.peer.mark()));
        Ok(reply)
    }
}

/// Goes on after the host's `sign`, since its model may ask for a tool and its question may time out.
async fn use_host(
    conversation: Rc<Conversation>,
    mode: Mode,
    sign: oneshot::Sender<Result<Reply>>,
) {
    let work = async { sign.send(go_to_work(&conversation, mode).await) };
    // If a permission fails, the model never gets its result, and the case says so.
    let _ = tokio::join!(work, permit_tool(&conversation));
}

/// Waits for the host's sign, and then gives its first prompt unless it asks about trust.
async fn go_to_work(conversation: &Conversation, mode: Mode) -> Result<Reply> {
    let (session, install) = (conversation.session, &conversation.install);
    let sign = async {
        if mode == Mode::Headless {
            conversation.peer.close_stdin().await;
            conversation.peer.ending().await?;
        }
        let is_trusted = install.trusts_project.get() && !session.once_trusted.is_empty();
        if is_trusted && session.once_trusted.len() > 1 && mode == Mode::Terminal {
            // A host draws its prompt before it takes a line, and would drop one that came at once.
            conversation.take_from_start(&session.once_trusted[..1]).await?;
            sleep(limits::LATE_QUESTION).await;
        }
        let (first, mut reply) =
            (if is_trusted { &session.once_trusted } else { &session.start }, Reply::done(""));
        for steps in [first, &session.open, session.connect.as_deref().unwrap_or_default()] {
            if reply.outcome == Outcome::Done {
                reply = conversation.take_from_start(steps).await?;
            }
        }
        anyhow::Ok(reply)
    };
    // With no step, only the mocks can tell that it started.
    let has_sign =
        session.operations().iter().any(|(key, steps)| *key != "permit" && !steps.is_empty());
    let mut sign = in_time(conversation, sign).await;
    let has_started = sign.as_ref().is_some_and(|reply| reply.outcome == Outcome::Done);
    if has_started && install.is_trust_refused() && !session.refuse.is_empty() {
        let refusal = in_time(conversation, refuse_and_go_on(conversation)).await;
        return refusal.with_context(|| {
            let screen = clip_middle(&conversation.peer.last_words(), MAX_SHOWN_BYTES);
            format!("the mode's `refuse` did not answer the question of trust: {screen}")
        });
    }
    if has_started && install.is_in_untrusted_project() {
        sign = in_time(conversation, prompt_unless_asked(conversation)).await;
    }
    if has_cancelled_question(conversation)? {
        return Ok(match install.is_trust_refused() {
            true => Reply::done("Its question of trust was answered with no."),
            false => Reply::asking_trust(),
        });
    }
    Ok(match sign {
        Some(reply) if has_sign => reply,
        _ => Reply::refused(clip_middle(&conversation.peer.last_words(), MAX_SHOWN_BYTES)),
    })
}

/// Any other request that was cancelled may have kept the host from the project's files.
fn has_cancelled_question(conversation: &Conversation) -> Result<bool> {
    let mut cancelled = conversation.peer.since(0);
    cancelled.retain(|message| asks_permission(message) && !conversation.may_allow(message));
    let is_question = question_of(conversation)?;
    if let Some(unknown) = cancelled.iter().find(|request| !is_question(request)) {
        bail!(
            "the host asked for a permission that fits neither the mode's `asks`, for its question on trust, nor its `allows`, for any other: {}",
            clip_middle(&unknown.to_string(), MAX_SHOWN_BYTES)
        );
    }
    Ok(!cancelled.is_empty())
}

/// A host may wait for as long as it likes on a question that is left open.
async fn in_time(
    conversation: &Conversation,
    steps: impl Future<Output = Result<Reply>>,
) -> Option<Reply> {
    let lapse = async {
        Mark::inherited().out_of_time(limits::PROJECT_START, true).await;
        conversation.has_question_left_open()
    };
    tokio::select! {
        reply = steps => reply.ok(),
        false = lapse => None,
    }
}

/// Ends the host as its user would, since some hooks run only then.
async fn leave(conversation: &Conversation) -> Result<()> {
    let (session, peer) = (conversation.session, &conversation.peer);
    if !session.stop.is_empty() && !is_asking(conversation)? {
        conversation.take(&session.stop).await?;
        let _ = timeout(limits::LEAVING, peer.ending()).await;
    }
    if matches!(session.ends_by, Some(Ending::Sigterm)) {
        return Ok(());
    }
    if session.transport == Transport::Terminal {
        // Most hosts want it twice.
        for _ in 0..2 {
            peer.type_in(CONTROL_C).await?;
            let _ = timeout(limits::EXIT_LAG, peer.ending()).await;
        }
    }
    let _ = timeout(limits::LEAVING, peer.close()).await;
    Ok(())
}
