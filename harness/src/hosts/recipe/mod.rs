//! Drives a host as its recipe says.

mod actions;
mod conversation;
mod editing;
mod file;
mod filling;
mod first_prompt;
mod hello;
mod install;
mod login;
mod mistakes;
mod opening;
mod project;
mod query;
mod steps;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use hostcheck_protocol::current::{Adapter, Call, Caller, Outcome, Reply, Request, Setup};
use hostcheck_reports::clip_middle;
use serde_json::json;
use tokio::process::Command;
use tokio::sync::Mutex;
use walkdir::WalkDir;
use wildmatch::WildMatch;

use self::conversation::Conversation;
use self::file::Words;
pub use self::file::{Driver, Recipe};
pub use self::filling::Filling;
use self::filling::names_a_server;
use self::install::Install;
pub use self::opening::WithModes;
use self::steps::Session;
use super::driving::peer::{Peer, inspection, output_of};
use super::driving::second_copy::Copyable;
use super::driving::{stdout, undeclared};

/// It fits a line of the protocol even if JSON escapes every byte.
const MAX_REPLY_BYTES: usize = 40_000;

pub struct RecipeHost {
    recipe: &'static Recipe,
    folder: PathBuf,
    program: PathBuf,
    install: RefCell<Option<Rc<Install>>>,
    conversation: RefCell<Option<Rc<Conversation>>>,
    /// Requests may overlap, and only one may start the session.
    starting: Mutex<()>,
    is_disconnected: Cell<bool>,
}

impl Adapter for RecipeHost {
    async fn handle(&self, request: Request) -> Result<Reply> {
        let mut reply = self.perform(request).await?;
        if reply.text.len() > MAX_REPLY_BYTES {
            // It is searched there too, and at any length.
            stdout::pass_on(&reply.text);
            reply.text = clip_middle(&reply.text, MAX_REPLY_BYTES);
        }
        Ok(reply)
    }
}

impl Copyable for RecipeHost {
    fn for_same_home(&self) -> Result<Self> {
        // An install of its own, since that has other ports.
        let install =
            Install::new(self.recipe, self.install()?.setup.clone(), &self.folder, &self.program)?;
        let copy = Self::new(self.recipe, self.folder.clone(), self.program.clone());
        copy.install.replace(Some(Rc::new(install)));
        Ok(copy)
    }
}

impl RecipeHost {
    /// `folder` is the recipe's own, and `program` stands for `{program}`.
    pub fn new(recipe: &'static Recipe, folder: PathBuf, program: PathBuf) -> Self {
        let (install, conversation, starting, is_disconnected) = Default::default();
        Self { recipe, folder, program, install, conversation, starting, is_disconnected }
    }

    async fn perform(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.recipe.hello(&self.version().await?).into()),
            Request::Configure { setup } | Request::Reconfigure { setup } => {
                self.configure(*setup).await
            }
            Request::Connect => self.connect().await,
            Request::Call(call) => self.call(call).await,
            Request::LogIn { server } => self.log_in(&server).await,
            Request::LogOut { server } => {
                let ended = self.run_after_quitting(&self.recipe.commands.log_out, &server).await?;
                self.start_if_at_once().await.and(Ok(ended))
            }
            Request::RemoveServer { server } => {
                let ended = self.run_after_quitting(&self.recipe.commands.remove, &server).await?;
                // No later step is to wait for that server.
                self.install.replace(Some(Rc::new(self.install()?.without(&server))));
                self.start_if_at_once().await.and(Ok(ended))
            }
            Request::Inspect => self.inspect().await,
            Request::Disconnect => self.disconnect().await,
            Request::Shutdown => {
                let mut ended = self.stop().await;
                ended.text += &self.logged_errors()?;
                Ok(ended)
            }
            Request::Restart => {
                self.quit().await?;
                self.start_if_at_once().await
            }
            Request::TrustProject => {
                self.quit().await?;
                self.install()?.trust_project().await?;
                self.start_if_at_once().await
            }
            Request::Signal { signal } => {
                self.running().context("the host is not running")?.peer.signal(signal).await
            }
            other => undeclared(&other),
        }
    }

    fn install(&self) -> Result<Rc<Install>> {
        self.install.borrow().clone().context("nothing is configured")
    }

    fn running(&self) -> Option<Rc<Conversation>> {
        self.conversation.borrow().clone()
    }

    /// The session, unless it has none or has yet to be opened.
    fn open_session(&self) -> Option<(&'static Session, Rc<Conversation>)> {
        let both = self.recipe.session.as_ref().zip(self.running());
        both.filter(|(session, conversation)| session.open.is_empty() || conversation.is_open.get())
    }

    /// The first word that the command prints which begins with a digit, perhaps after a `v`.
    async fn version(&self) -> Result<String> {
        let Some(words) = &self.recipe.commands.version else { return Ok("(no version)".into()) };
        let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
        let mut setup = Setup::default();
        (setup.home, setup.working_directory) = (home.clone(), home);
        let install = Install::new(self.recipe, setup, &self.folder, &self.program)?;
        let [said, logged] = output_of(&mut install.command(words, &install.filling)).await?;
        let mut words = said
            .split_whitespace()
            .chain(logged.split_whitespace())
            .map(|word| word.trim_start_matches('v'));
        let version = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
        let not_it = || format!("this is not {}: it gives no version. {logged}", self.recipe.name);
        Ok(version.with_context(not_it)?.trim_end_matches('.').into())
    }

    async fn configure(&self, setup: Setup) -> Result<Reply> {
        self.quit().await?;
        let install = Rc::new(Install::new(self.recipe, setup, &self.folder, &self.program)?);
        let files = match self.install.replace(Some(install.clone())) {
            Some(earlier) => {
                install.logs_in_to.replace(earlier.logs_in_to.borrow().clone());
                install.edit_files_of(&earlier)?
            }
            None => install.write_files()?,
        };
        let prepare = &self.recipe.commands.prepare;
        let mut reply = self.run_each(prepare).await?;
        if reply.outcome == Outcome::Done && self.starts_at_once() {
            reply = self.start().await?;
        }
        reply.store =
            self.recipe.store.iter().map(|path| install.filling.text(path).into()).collect();
        // A command that is given the servers writes them to files which the recipe does not name.
        Ok(if names_a_server(&json!(prepare)) { reply } else { reply.with_configuration(files.0) })
    }

    fn starts_at_once(&self) -> bool {
        self.recipe.session.as_ref().is_some_and(|session| session.starts_at_once)
    }

    async fn start_if_at_once(&self) -> Result<Reply> {
        if self.starts_at_once() { self.start().await } else { Ok(Reply::done("")) }
    }

    /// Starts the session, unless it runs.
    async fn start(&self) -> Result<Reply> {
        let _alone = self.starting.lock().await;
        let Some(session) = self.recipe.session.as_ref().filter(|_| self.running().is_none())
        else {
            return Ok(Reply::done(""));
        };
        let install = self.install()?;
        let conversation =
            Rc::new(Conversation::start(session, install.clone(), &install.filling)?);
        self.conversation.replace(Some(conversation.clone()));
        match conversation.begin().await {
            Ok(started) if started.outcome == Outcome::Done && install.has_invalid_entry() => {
                conversation.take(&session.validate).await
            }
            // That is how some hosts refuse their configuration.
            Err(_) if conversation.peer.has_ended() => {
                self.conversation.take();
                Ok(Reply::refused("it ended as it started"))
            }
            started => started,
        }
    }

    /// Starts and opens the session. The error is the host's refusal.
    async fn open(&self, session: &Session) -> Result<Result<Rc<Conversation>, Reply>> {
        let started = self.start().await?;
        let Some(conversation) = self.running().filter(|_| started.outcome == Outcome::Done) else {
            return Ok(Err(started));
        };
        let _alone = self.starting.lock().await;
        let reopens = self.is_disconnected.take() && !session.reopen.is_empty();
        if reopens || !conversation.is_open.get() {
            let opened =
                conversation.take(if reopens { &session.reopen } else { &session.open }).await?;
            if opened.outcome != Outcome::Done {
                return Ok(Err(opened));
            }
            conversation.is_open.set(true);
        }
        Ok(Ok(conversation))
    }

    async fn connect(&self) -> Result<Reply> {
        let Some(session) = &self.recipe.session else {
            return self.run_each(self.recipe.commands.connect.as_slice()).await;
        };
        match self.open(session).await? {
            Ok(conversation) => {
                conversation.take(session.connect.as_deref().unwrap_or_default()).await
            }
            Err(refusal) => Ok(refusal),
        }
    }

    async fn call(&self, Call { server, tool, arguments, by, .. }: Call) -> Result<Reply> {
        let install = self.install()?;
        let filling = install
            .filling_for(install.server_named(&server)?)
            .with([("tool", tool.into()), ("arguments", arguments.unwrap_or_default().into())]);
        if let Some(words) = &self.recipe.commands.call {
            return self.run(install.command(words, &filling)).await;
        }
        self.start().await?;
        let Some((session, conversation)) = self.open_session() else {
            return Ok(Reply::refused("it has no session"));
        };
        let steps = if by == Caller::Model { &session.turn } else { &session.call };
        conversation.take_for(steps, &filling, conversation.peer.mark()).await
    }

    async fn log_in(&self, server: &str) -> Result<Reply> {
        let (install, recipe) = (self.install()?, self.recipe);
        let filling = install.filling_for(install.server_named(server)?);
        let has_own_process = recipe.login_session.is_some() || recipe.commands.log_in.is_some();
        let in_session = recipe.session.as_ref().filter(|session| !session.log_in.is_empty());
        let in_session = in_session.filter(|_| !(has_own_process && install.setup.watches_browser));
        if in_session.is_none() {
            self.quit().await?;
        }
        install.set_login_settings(server, true)?;
        let ended = match in_session {
            Some(session) => match self.open(session).await? {
                Ok(conversation) => {
                    let mark = conversation.peer.mark();
                    login::with_steps(&install, &conversation, &session.log_in, &filling, mark)
                        .await?
                }
                Err(refusal) => refusal,
            },
            None => login::in_own_process(&install, &filling).await?,
        };
        // The host might begin the login again as it connects.
        if ended.outcome != Outcome::Done {
            install.set_login_settings(server, false)?;
        }
        self.start_if_at_once().await.and(Ok(ended))
    }

    async fn run_after_quitting(&self, words: &Option<Words>, server: &str) -> Result<Reply> {
        self.quit().await?;
        let (install, words) =
            (self.install()?, words.as_ref().context("the recipe has no such command")?);
        self.run(install.command(words, &install.filling_for(install.server_named(server)?))).await
    }

    async fn inspect(&self) -> Result<Reply> {
        let (install, commands, mut text) = (self.install()?, &self.recipe.commands, String::new());
        for words in &commands.inspect {
            let servers = install.setup.servers.iter().chain(&install.setup.project_servers);
            text += &inspection(install.commands(words, servers), commands.inspect_stderr).await?;
        }
        if let Some((session, conversation)) = self.open_session() {
            text += &conversation.take(&session.inspect).await?.text;
        }
        Ok(Reply::done(text))
    }

    async fn disconnect(&self) -> Result<Reply> {
        let Some((session, conversation)) = self.open_session() else { return Ok(Reply::done("")) };
        self.is_disconnected.set(true);
        conversation.is_open.set(false);
        conversation.take(&session.disconnect).await
    }

    async fn stop(&self) -> Reply {
        if let Some((session, conversation)) = self.open_session() {
            // A host that has crashed is ended all the same.
            let _ = conversation.take(&session.stop).await;
        }
        match self.conversation.take() {
            Some(conversation) => conversation.end().await,
            None => Reply::done(""),
        }
    }

    /// Before a restart.
    async fn quit(&self) -> Result<()> {
        let Some(conversation) = self.running() else { return Ok(()) };
        conversation.peer.ensure_gone(self.stop().await).await
    }

    /// A log is whole only once the host has ended.
    fn logged_errors(&self) -> Result<String> {
        let Some(log) = self.recipe.session.as_ref().and_then(|session| session.error_log.as_ref())
        else {
            return Ok(String::new());
        };
        let (pattern, mut errors) = (WildMatch::new(&log.files), String::new());
        let home = &self.install()?.setup.home;
        for file in
            WalkDir::new(home).into_iter().flatten().filter(|file| file.file_type().is_file())
        {
            if pattern.matches(&file.path().strip_prefix(home)?.to_string_lossy()) {
                for line in String::from_utf8_lossy(&std::fs::read(file.path())?).lines() {
                    let entry = serde_json::from_str(line).unwrap_or_default();
                    errors.extend(
                        query::texts_in(&entry, &log.error)?.into_iter().map(|error| error + "\n"),
                    );
                }
            }
        }
        Ok(errors)
    }

    /// One after another, since each may write the same file.
    async fn run_each(&self, commands: &[Vec<String>]) -> Result<Reply> {
        let (install, mut all) = (self.install()?, Reply::done(""));
        for command in
            commands.iter().flat_map(|words| install.commands(words, &install.setup.servers))
        {
            let reply = self.run(command).await?;
            all.text += &reply.text;
            if reply.outcome != Outcome::Done {
                all.outcome = reply.outcome;
            }
        }
        Ok(all)
    }

    async fn run(&self, mut command: Command) -> Result<Reply> {
        let process = Peer::start(&self.recipe.name, &mut command)?;
        process.close_stdin().await;
        process.ending().await
    }
}
