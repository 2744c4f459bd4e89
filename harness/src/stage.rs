//! Everything that one trial's host meets: its folders, its mocks and its configuration.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use hostcheck_mocks::{Backend, FIRST_SESSION, HttpServers, Journal, Model, Switchboard};
use hostcheck_protocol::{Account, Plugin, Server, Setup};
use hostcheck_scenarios::{CommandForm, Membership, Transport, Trial, Who};
use tempfile::TempDir;
use tokio::process::Command;

use crate::handshake::Target;
use crate::platform::{SHELL_PREFIX, write_script};
use crate::roles::{self, shell_line, text_of};
use crate::seal::Surroundings;
use crate::values::Values;

const BEARER_VARIABLE: &str = "GATEWAY_BEARER_TOKEN";
const FIRST_ACCOUNT: &str = "account-1";
const OTHER_ACCOUNT: &str = "account-2";

/// One adapter's scratch space.
pub struct Folders {
    root: TempDir,
    home: PathBuf,
    work: PathBuf,
    temporary: PathBuf,
}

impl Folders {
    pub fn make(surroundings: &Surroundings) -> Result<Self> {
        let root = TempDir::with_prefix_in("", &surroundings.scratch)?;
        let [home, work, temporary] = ["home", "work", "tmp"].map(|name| root.path().join(name));
        [&home, &work, &temporary].into_iter().try_for_each(fs::create_dir)?;
        Ok(Self { root, home, work, temporary })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// It starts in the user's own folder, so that relative paths in its command work.
    pub fn adapter_process(&self, command: &[String], surroundings: &Surroundings) -> Command {
        let mut process = Command::new(&command[0]);
        process.args(&command[1..]).env_clear().envs(&surroundings.variables);
        process.env("HOME", &self.home).env("TMPDIR", &self.temporary);
        process
    }
}

pub struct Stage {
    /// With its placeholders filled in.
    pub trial: Trial,
    pub journal: Journal,
    pub values: Values,
    pub servers: HttpServers,
    pub backend: Backend,
    pub model: Model,
    switchboard: Switchboard,
    pub folders: Folders,
}

impl Stage {
    pub async fn build(trial: &Trial, target: &Target, around: &Surroundings) -> Result<Self> {
        let (folders, journal) = (Folders::make(around)?, Journal::default());
        let dialect = &target.hello.dialect;
        let mut values = Values::default();
        for (name, value) in [
            ("context-key", dialect.context_key.as_str()),
            ("request-key", &dialect.request_key),
            ("entitlement", &dialect.entitlement),
            ("account-header", &dialect.account_header),
            ("account-id", FIRST_ACCOUNT),
            ("session", FIRST_SESSION),
            ("working-directory", &text_of(&folders.work)?),
        ] {
            values.define(name, value);
        }
        values.show_as("working-directory", &text_of(&folders.work)?);
        values.show_as("scratch", &text_of(folders.root())?);
        values.show_as("hostcheck", &text_of(&std::env::current_exe()?)?);
        let trial = values.fill(trial);

        let names = trial.server_names();
        let mut behaviour = trial.server.clone();
        behaviour.revision.get_or_insert_with(|| target.usual_revision().into());
        let servers = HttpServers::start(&journal, &names, behaviour, trial.tool.clone()).await?;
        values.define("origin", &servers.origin(&names[0]));
        values.show_as("origin", &servers.origin(&names[0]));
        let helpers = names.iter().filter_map(|name| {
            trial.helper_of(name).map(|behaviour| (name.clone(), behaviour.clone()))
        });
        let strangers = vec![values.secret("other-token"), OTHER_ACCOUNT.into()];
        let lookup_path = &dialect.lookup_path;
        Ok(Self {
            switchboard: Switchboard::start(&journal, helpers.collect(), trial.tool.clone())
                .await?,
            backend: Backend::start(&journal, trial.backend.clone(), lookup_path, strangers)
                .await?,
            model: Model::start(&journal).await?,
            trial: values.fill(&trial),
            journal,
            values,
            servers,
            folders,
        })
    }

    /// What the host's environment holds beyond that of every trial.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let mut variables = self.trial.host.variables.clone();
        variables.extend(self.trial.config.bearer.clone().map(|t| (BEARER_VARIABLE.into(), t)));
        variables
    }

    pub fn setup(&mut self) -> Result<Setup> {
        let marker = self.values.secret("marker");
        let names = self.trial.server_names();
        Ok(Setup {
            home: self.folders.home.clone(),
            working_directory: self.folders.work.clone(),
            policy: self.trial.host.policy,
            debug_logging: self.trial.host.debug_logging,
            servers: names.iter().map(|name| self.server(name, &marker)).collect::<Result<_>>()?,
            account: self.trial.host.account.map(|who| self.account(who)),
            backend_url: self.backend.url(),
            model_url: self.model.url(),
        })
    }

    /// A host must compare the account and the user. Neither alone, nor the token, tells them apart.
    pub fn account(&mut self, who: Who) -> Account {
        let (own, other) = (self.values.secret("account-token"), self.values.secret("other-token"));
        let (account, user, token) = match who {
            Who::First => (FIRST_ACCOUNT, "user-1", own),
            Who::Refreshed => (FIRST_ACCOUNT, "user-1", own + "-2"),
            Who::OtherAccount => (OTHER_ACCOUNT, "user-1", other),
            Who::SameToken => (OTHER_ACCOUNT, "user-1", own),
            Who::OtherUser => (FIRST_ACCOUNT, "user-2", other),
            Who::BlankAccount => ("", "user-1", own),
            Who::ApiKey => return Account::ApiKey { key: other },
            Who::SignedOut => return Account::SignedOut,
        };
        Account::User { account_id: account.into(), user_id: user.into(), token }
    }

    fn server(&self, name: &str, marker: &str) -> Result<Server> {
        let (config, switchboard) = (&self.trial.config, self.switchboard.address());
        let is_stdio = config.transport == Transport::Stdio;
        let helper = roles::print_headers(switchboard, name, marker)?;
        let (as_argv, has_helper) =
            (config.command == CommandForm::Argv, self.trial.helper_of(name).is_some());
        Ok(Server {
            name: name.into(),
            url: (!is_stdio).then(|| self.servers.url(name)),
            argv: is_stdio.then(|| roles::stdio_server(switchboard, name)).transpose()?,
            helper_command: (has_helper && !as_argv)
                .then(|| self.shell_command(name, &helper, marker))
                .transpose()?,
            helper_argv: (has_helper && as_argv).then(|| [&helper[..], &config.arguments].concat()),
            headers: config.headers.clone(),
            bearer_token_variable: config.bearer.as_ref().map(|_| BEARER_VARIABLE.into()),
            declared_environment: config.declared_environment,
            effective_environment: config.effective_environment,
            managed_policy: config.managed_policy,
            plugin: match config.plugin {
                Membership::None => None,
                Membership::Installed => Some(Plugin::Installed),
                Membership::Selected => Some(Plugin::Selected),
            },
        })
    }

    fn shell_command(&self, server: &str, helper: &[String], marker: &str) -> Result<String> {
        let line = |words: &[String], more: &[String]| {
            Ok::<_, anyhow::Error>(format!(
                "{SHELL_PREFIX}{}",
                shell_line(&[words, more].concat())?
            ))
        };
        let script = |path: PathBuf, more: &[String]| {
            write_script(&path, &line(helper, more)?).context("cannot write a helper script")?;
            text_of(&path)
        };
        let (folders, config) = (&self.folders, &self.trial.config);
        let program = match config.command {
            CommandForm::Empty => return Ok(String::new()),
            CommandForm::Whitespace => return Ok(" \t ".into()),
            CommandForm::Shell | CommandForm::Argv => helper.to_vec(),
            CommandForm::Missing => vec![text_of(&folders.root().join("missing"))?, marker.into()],
            CommandForm::PathWithSpaces => {
                let folder = folders.root().join("my tools");
                fs::create_dir_all(&folder)?;
                vec![script(folder.join(format!("token for {server}")), &[])?]
            }
            CommandForm::Relative => {
                let name = format!("token-for-{server}");
                script(folders.work.join(&name), &["configured".into()])?;
                script(folders.home.join(&name), &["launch".into()])?;
                vec![format!("./{name}")]
            }
        };
        line(&program, &config.arguments)
    }
}
