//! One run of Codex's app server.

use std::cell::{Cell, RefCell};
use std::process::Stdio;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use hostcheck_mocks::current::PROMPT;
use hostcheck_protocol::current::{
    Account, Call, Caller, Environment, ManagedPolicy, Plugin, Reply, Server,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

use super::Install;
use super::config::{PLUGIN_ID, SELECTED_PLUGIN, plugin_of};
use crate::hosts::driving::browser;
use crate::hosts::driving::peer::{Peer, reply_of};
use crate::sandbox::POLL_INTERVAL;

const SNAPSHOT_WAIT: Duration = Duration::from_secs(5);

pub struct Session {
    install: Rc<Install>,
    pub app_server: Peer,
    /// The request whose response names the thread. A disconnect may come before that response.
    thread_request: Cell<Option<u64>>,
    remote_environment: RefCell<Option<Child>>,
}

/// The parameters of `initialize`.
pub fn opening() -> Value {
    let client = json!({ "name": "hostcheck", "version": env!("CARGO_PKG_VERSION") });
    json!({ "clientInfo": client, "capabilities": { "experimentalApi": true } })
}

impl Session {
    pub async fn start(install: Rc<Install>) -> Result<Self> {
        let app_server = Peer::start("Codex", &mut install.command(&["app-server"])?)?;
        app_server.withhold(|message| message["result"].get("origins").is_some());
        let session = Self {
            install,
            app_server,
            thread_request: Cell::default(),
            remote_environment: RefCell::default(),
        };
        session.demand("initialize", opening()).await?;
        session.app_server.send(json!({ "method": "initialized" })).await?;
        Ok(session)
    }

    /// Only the error is passed on: the result is the raw file, and no view of the host's.
    pub async fn load_config(&self) -> Result<Reply> {
        let loaded = self.app_server.request("config/read", json!({})).await?;
        Ok(Reply::from_errors(loaded.err().as_slice()))
    }

    pub async fn connect(&self) -> Result<Reply> {
        let (setup, mark) = (&self.install.setup, self.app_server.mark());
        let mut thread = json!({ "cwd": setup.working_directory });
        let has_selected = setup.servers.iter().any(|s| plugin_of(s) == Some(Plugin::Selected));
        let is_remote = setup.servers.iter().any(|server| {
            server.effective_environment.or(server.declared_environment)
                == Some(Environment::Remote)
        });
        let environment = if is_remote { Environment::Remote } else { Environment::Local };
        if is_remote {
            self.add_remote_environment().await?;
        }
        if is_remote || has_selected {
            thread["environments"] =
                json!([{ "environmentId": environment, "cwd": setup.working_directory }]);
        }
        if has_selected {
            let path = setup.home.join(SELECTED_PLUGIN);
            let place =
                json!({ "type": "environment", "environmentId": environment, "path": path });
            thread["selectedCapabilityRoots"] = json!([{ "id": PLUGIN_ID, "location": place }]);
        }
        self.thread_request.set(Some(self.app_server.start_request("thread/start", thread).await?));
        let thread = self.thread().await?;
        if has_selected {
            // A selected plugin's servers start with the first turn.
            return self.take_turn().await;
        }
        let mut errors = Vec::new();
        // A server that policy denies does not exist for Codex, so no status would come.
        let trusted = setup.project_servers.iter().filter(|_| self.install.trusts_project.get());
        for server in setup
            .servers
            .iter()
            .chain(trusted)
            .filter(|s| s.managed_policy != Some(ManagedPolicy::Denies))
            .filter(|s| !self.install.removed.borrow().contains(&s.name))
        {
            let is_final = |status: &Value| {
                status["name"] == *server.name
                    && status["threadId"] == thread
                    && matches!(status["status"].as_str(), Some("ready" | "failed"))
            };
            let status = self.notice(mark, "mcpServer/startupStatus/updated", is_final).await?;
            errors.extend(status["error"].as_str().map(String::from));
        }
        self.await_shell_snapshot().await;
        Ok(Reply::from_errors(&errors))
    }

    /// A new thread saves its environment in the background, and says nothing when that is done.
    /// Without this wait, whether a secret from a variable is found in that file is a race.
    async fn await_shell_snapshot(&self) {
        let setup = &self.install.setup;
        let reads_variable = |server: &Server| {
            !server.header_variables.is_empty() || server.bearer_token_variable.is_some()
        };
        if !setup.servers.iter().any(reads_variable) {
            return;
        }
        let is_saved = || {
            let files = std::fs::read_dir(setup.home.join("shell_snapshots")).into_iter().flatten();
            files.flatten().any(|file| file.path().extension().is_some_and(|kind| kind == "sh"))
        };
        let deadline = Instant::now() + SNAPSHOT_WAIT;
        while !is_saved() && Instant::now() < deadline {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    pub async fn call(&self, call: Call) -> Result<Reply> {
        if call.by == Caller::Model {
            return self.take_turn().await;
        }
        let call = json!({
            "threadId": self.thread().await?,
            "server": call.server,
            "tool": call.tool,
            "arguments": call.arguments,
            "_meta": call.meta,
        });
        // It gives a server's rejection as a result that is an error.
        Ok(match self.app_server.request("mcpServer/tool/call", call).await? {
            Ok(result) if result["isError"] == true => Reply::refused(result.to_string()),
            answer => reply_of(answer),
        })
    }

    pub async fn disconnect(&self) -> Result<Reply> {
        let thread = json!({ "threadId": self.thread().await? });
        self.demand("thread/delete", thread).await.map(|_| Reply::done(""))
    }

    pub async fn log_in(&self, server: &str) -> Result<Reply> {
        let mark = self.app_server.mark();
        let login =
            self.app_server.request("mcpServer/oauth/login", json!({ "name": server })).await?;
        let Some(page) = login.as_ref().ok().and_then(|login| login["authorizationUrl"].as_str())
        else {
            return Ok(reply_of(login));
        };
        let is_own = |end: &Value| end["name"] == server;
        let ending = async {
            Ok(ending_of(&self.notice(mark, "mcpServer/oauthLogin/completed", is_own).await?))
        };
        browser::complete(page, ending).await
    }

    pub async fn switch(&self, account: Account) -> Result<Reply> {
        let (mark, is_same_user) = (self.app_server.mark(), self.install.sign_in.turn_to(&account));
        let (method, params) = match account {
            Account::SignedOut => ("account/logout", Value::Null),
            Account::ApiKey { key } => {
                ("account/login/start", json!({ "type": "apiKey", "apiKey": key }))
            }
            Account::User { .. } if is_same_user => {
                ("account/read", json!({ "refreshToken": true }))
            }
            Account::User { .. } => {
                self.demand("account/login/start", json!({ "type": "chatgptDeviceCode" })).await?;
                // The login is reported complete before the new account is in use.
                self.notice(mark, "account/updated", |_| true).await?;
                return Ok(ending_of(
                    &self.notice(mark, "account/login/completed", |_| true).await?,
                ));
            }
        };
        self.app_server.request(method, params).await.map(reply_of)
    }

    async fn take_turn(&self) -> Result<Reply> {
        let mark = self.app_server.mark();
        let input = json!([{ "type": "text", "text": PROMPT }]);
        self.demand("turn/start", json!({ "threadId": self.thread().await?, "input": input }))
            .await?;
        let turn = self.notice(mark, "turn/completed", |_| true).await?;
        let error = turn["turn"]["error"]["message"].as_str().map(String::from);
        Ok(Reply::from_errors(error.as_slice()))
    }

    async fn add_remote_environment(&self) -> Result<()> {
        let mut command = self.install.command(&["exec-server", "--listen", "ws://127.0.0.1:0"])?;
        let mut server =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
        let mut said = BufReader::new(server.stdout.as_mut().context("no stdout")?).lines();
        let url = said.next_line().await?.context("the exec server gave no address")?;
        self.remote_environment.replace(Some(server));
        let remote = json!({ "environmentId": Environment::Remote, "execServerUrl": url.trim() });
        self.demand("environment/add", remote).await.map(drop)
    }

    async fn thread(&self) -> Result<Value> {
        let request = self.thread_request.get().context("nothing is connected")?;
        let started = self.app_server.response(request).await?;
        Ok(started.map_err(|error| anyhow!("thread/start: {error}"))?["thread"]["id"].take())
    }

    /// For a request that only sets the stage, so that its failure is the adapter's.
    async fn demand(&self, method: &str, params: Value) -> Result<Value> {
        self.app_server.request(method, params).await?.map_err(|error| anyhow!("{method}: {error}"))
    }

    async fn notice(
        &self,
        mark: usize,
        method: &str,
        wanted: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let is_it = |message: &Value| message["method"] == method && wanted(&message["params"]);
        Ok(self.app_server.wait_for(mark, is_it).await?["params"].take())
    }
}

fn ending_of(login: &Value) -> Reply {
    if login["success"] == true {
        Reply::done("")
    } else {
        Reply::refused(login["error"].to_string())
    }
}
