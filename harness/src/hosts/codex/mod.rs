//! Drives Codex through its app server and its `mcp` commands.

mod account;
mod config;
mod features;
mod first_start;
mod session;

use std::cell::{Cell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use hostcheck_protocol::current::{Adapter, Reply, Request, Setup};
use tokio::process::Command;

use self::account::SignInService;
use self::session::Session;
use super::Recipe;
use crate::hosts::driving::peer::{Peer, inspection};
use crate::hosts::driving::second_copy::Copyable;
use crate::hosts::driving::{ConfigFiles, browser, undeclared};
use crate::sandbox::own_binary::{own_command, text_of};

/// Its file watcher would log each time that any process of the machine opens a file in `/etc`.
const LOG_FILTER: &str = "trace,notify::inotify=off";

pub struct Codex {
    recipe: &'static Recipe,
    binary: PathBuf,
    install: RefCell<Option<Rc<Install>>>,
    session: RefCell<Option<Rc<Session>>>,
}

/// A binary with a configured home.
struct Install {
    binary: PathBuf,
    setup: Box<Setup>,
    /// Stands in for `/etc`, where Codex reads managed policy.
    etc: Option<PathBuf>,
    sign_in: SignInService,
    trusts_project: Cell<bool>,
    /// The servers that Codex has been told to remove.
    removed: RefCell<Vec<String>>,
}

impl Adapter for Codex {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(features::hello(self.recipe, &self.binary).await?.into()),
            Request::Configure { setup } => {
                first_start::copy_to(&setup.home)?;
                self.configure(setup).await
            }
            Request::Reconfigure { setup } => {
                self.quit().await?;
                self.configure(setup).await
            }
            Request::Connect => self.session()?.connect().await,
            Request::Call(call) => self.session()?.call(call).await,
            Request::LogIn { server } if self.install()?.setup.watches_browser => {
                self.install()?.log_in_by_command(&server).await
            }
            Request::LogIn { server } => self.session()?.log_in(&server).await,
            Request::Inspect => self.install()?.inspect().await,
            Request::SwitchAccount { account } => self.session()?.switch(account).await,
            Request::Disconnect => self.session()?.disconnect().await,
            Request::Shutdown => Ok(self.session()?.app_server.close().await),
            Request::Restart => {
                self.quit().await?;
                self.launch().await
            }
            Request::LogOut { server } => self.between_sessions(&["mcp", "logout", &server]).await,
            Request::RemoveServer { server } => {
                self.install()?.removed.borrow_mut().push(server.clone());
                self.between_sessions(&["mcp", "remove", &server]).await
            }
            Request::TrustProject => {
                self.quit().await?;
                config::write(&self.install()?.setup, true, &mut ConfigFiles::default())?;
                self.install()?.trusts_project.set(true);
                self.launch().await
            }
            Request::Signal { signal } => self.session()?.app_server.signal(signal).await,
            other => undeclared(&other),
        }
    }
}

impl Copyable for Codex {
    fn for_same_home(&self) -> Result<Self> {
        Ok(Self { install: self.install.clone(), ..Self::new(self.recipe, self.binary.clone()) })
    }
}

impl Codex {
    pub fn new(recipe: &'static Recipe, binary: PathBuf) -> Self {
        Self { recipe, binary, install: RefCell::default(), session: RefCell::default() }
    }

    async fn configure(&self, setup: Box<Setup>) -> Result<Reply> {
        let mut written = ConfigFiles::default();
        let etc = config::write(&setup, false, &mut written)?;
        let sign_in = SignInService::start(setup.account.clone()).await?;
        let install = Install {
            binary: self.binary.clone(),
            setup,
            etc,
            sign_in,
            trusts_project: Cell::new(false),
            removed: RefCell::default(),
        };
        self.install.replace(Some(Rc::new(install)));
        Ok(self.launch().await?.with_configuration(written.0))
    }

    fn install(&self) -> Result<Rc<Install>> {
        self.install.borrow().clone().context("nothing is configured")
    }

    fn session(&self) -> Result<Rc<Session>> {
        self.session.borrow().clone().context("Codex is not running")
    }

    /// Before a restart.
    async fn quit(&self) -> Result<()> {
        let Some(session) = self.session.take() else { return Ok(()) };
        session.app_server.ensure_gone(session.app_server.close().await).await
    }

    /// Runs a command as a user would who has quit Codex, and starts it again.
    async fn between_sessions(&self, words: &[&str]) -> Result<Reply> {
        self.quit().await?;
        let ended = Peer::start("Codex", &mut self.install()?.command(words)?)?.ending().await;
        self.launch().await.and(ended)
    }

    async fn launch(&self) -> Result<Reply> {
        self.session.replace(Some(Rc::new(Session::start(self.install()?).await?)));
        self.session()?.load_config().await
    }
}

impl Install {
    fn command(&self, words: &[&str]) -> Result<Command> {
        let mut line = match &self.etc {
            Some(etc) => own_command(&["with-etc", &text_of(etc)?])?,
            None => Vec::new(),
        };
        line.push(text_of(&self.binary)?);
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).args(words).current_dir(&self.setup.home);
        command.env("CODEX_HOME", &self.setup.home).envs(self.sign_in.variables());
        command.env("PATH", first_start::search_path()?);
        if self.setup.debug_logging {
            // Colours would be a third of its log.
            command.env("RUST_LOG", LOG_FILTER).env("NO_COLOR", "1");
        }
        Ok(command)
    }

    /// The app server leaves the browser to its client, and this command opens it.
    async fn log_in_by_command(&self, server: &str) -> Result<Reply> {
        let pages_before = browser::opened_pages(&self.setup).len();
        let login = Peer::start("Codex", &mut self.command(&["mcp", "login", server])?)?;
        let page = browser::shown_page(&self.setup, &login, 0, pages_before);
        let ended = browser::attend(page, login.ending()).await;
        login.terminate().await;
        ended
    }

    async fn inspect(&self) -> Result<Reply> {
        let gets = self
            .setup
            .servers
            .iter()
            .chain(&self.setup.project_servers)
            .map(|server| vec!["mcp", "get", &server.name]);
        let forms = gets.chain([vec!["mcp", "list"]]);
        let forms = forms.flat_map(|words| [[&words[..], &["--json"]].concat(), words]);
        let mut commands = forms.map(|words| self.command(&words)).collect::<Result<Vec<_>>>()?;
        // That is where its commands look for a project.
        for command in commands.iter_mut().filter(|_| !self.setup.project_servers.is_empty()) {
            command.current_dir(&self.setup.working_directory);
        }
        Ok(Reply::done(inspection(commands, false).await?))
    }
}
