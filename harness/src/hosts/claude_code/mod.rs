//! Drives Claude Code through the control requests of its stream-JSON mode.

mod config;

use std::cell::{OnceCell, RefCell};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Call, Caller, Capability, Hello, Profile, Reply, Request, Setup,
};
use serde_json::{Value, json};
use tokio::process::Command;
use walkdir::WalkDir;

use crate::hosts::driving::peer::{Peer, inspection, output_of, reply_of};
use crate::hosts::driving::{browser, undeclared};
use crate::sandbox::platform;

/// It sends no word when a server is ready.
const STATUS_INTERVAL: Duration = Duration::from_millis(50);

pub struct ClaudeCode {
    binary: PathBuf,
    setup: OnceCell<Box<Setup>>,
    host: RefCell<Option<Rc<Peer>>>,
}

impl Adapter for ClaudeCode {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().await?.into()),
            Request::Configure { setup } => {
                let written = config::write(self.setup.get_or_init(|| setup), false)?;
                Ok(self.launch().await?.with_configuration(written.0))
            }
            Request::Connect => self.connect().await,
            Request::Call(Call { by: Caller::Model, .. }) => self.take_turn().await,
            Request::Call(Call { server, tool, arguments, .. }) => {
                let tool = format!("mcp__{server}__{tool}");
                let call = json!({ "tool": tool, "arguments": arguments.unwrap_or_default() });
                self.control("mcp_call", call).await.map(reply_of)
            }
            Request::LogIn { server } => self.log_in(&server).await,
            Request::Inspect => self.inspect().await,
            Request::Disconnect => {
                let names =
                    self.setup()?.servers.iter().map(|server| self.toggle(&server.name, false));
                Ok(Reply::from_errors(&try_join_all(names).await?.concat()))
            }
            Request::Shutdown => {
                let mut ended = self.host()?.close().await;
                ended.text += &self.logged_errors()?;
                Ok(ended)
            }
            Request::Restart => {
                self.host()?.close().await;
                self.launch().await
            }
            Request::TrustProject => {
                self.host()?.close().await;
                config::write(self.setup()?, true)?;
                self.launch().await
            }
            Request::Signal { signal } => self.host()?.signal(signal).await,
            other => undeclared(&other),
        }
    }
}

impl ClaudeCode {
    pub fn new(binary: PathBuf) -> Self {
        Self { binary, setup: OnceCell::new(), host: RefCell::default() }
    }

    async fn hello(&self) -> Result<Hello> {
        use Capability::*;
        let [said, _] = output_of(self.command().arg("--version")).await?;
        let version = said.split_once(" (Claude Code)").context("this is not Claude Code")?.0;
        let mut hello = Hello::new("claude-code", version);
        hello.profiles.insert(Profile::Static);
        hello.capabilities.extend([
            Concurrent,
            Stdio,
            StaticHeaders,
            HeaderVariables,
            BearerToken,
            Oauth,
            Tls,
        ]);
        hello.capabilities.extend([
            EventStream,
            ManagedPolicy,
            Disconnect,
            Restart,
            Inspect,
            Model,
        ]);
        hello.capabilities.insert(Project);
        hello.capabilities.extend(platform::CAN_SIGNAL.then_some(Signal));
        hello.revisions = REVISIONS.map(Into::into).into();
        hello.notes = [
            "Servers are configured in local scope: the user's own, for one folder. Beside a project they are in user scope.",
            "A bearer token is a static Authorization header that names a variable.",
            "Policy is `deniedMcpServers` in the user's settings.",
            "The errors in its MCP log files count as errors that it reported.",
        ]
        .map(Into::into)
        .into();
        Ok(hello)
    }

    fn setup(&self) -> Result<&Setup> {
        Ok(self.setup.get().context("nothing is configured")?)
    }

    fn host(&self) -> Result<Rc<Peer>> {
        self.host.borrow().clone().context("Claude Code is not running")
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.binary);
        command
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
            .env("DISABLE_AUTOUPDATER", "1");
        command.envs(std::env::var_os("SSL_CERT_FILE").map(|file| ("NODE_EXTRA_CA_CERTS", file)));
        if let Some(setup) = self.setup.get() {
            command.env("ANTHROPIC_API_KEY", "made-up").env("ANTHROPIC_BASE_URL", &setup.model_url);
            command.current_dir(&setup.working_directory);
        }
        command
    }

    /// It begins to connect at once. A server that it does not list, it has refused.
    async fn launch(&self) -> Result<Reply> {
        let (setup, mut command) = (self.setup()?, self.command());
        command.args([
            "-p",
            "--verbose",
            "--input-format=stream-json",
            "--output-format=stream-json",
        ]);
        command.args(setup.debug_logging.then_some("--debug"));
        self.host.replace(Some(Rc::new(Peer::start("Claude Code", &mut command)?)));
        self.control("initialize", json!({})).await?.map_err(anyhow::Error::msg)?;
        let listed = self.statuses().await?;
        let unlisted = (setup.servers.iter())
            .filter(|server| !listed.iter().any(|status| status["name"] == *server.name))
            .map(|server| format!("it does not list {}", server.name));
        Ok(Reply::from_errors(&unlisted.collect::<Vec<_>>()))
    }

    async fn control(&self, subtype: &str, mut request: Value) -> Result<Result<Value, String>> {
        let host = self.host()?;
        let id = host.next_id().to_string();
        request["subtype"] = subtype.into();
        host.send(json!({ "type": "control_request", "request_id": id, "request": request }))
            .await?;
        let mut answer = host.wait_for(0, |line| line["response"]["request_id"] == *id).await?;
        Ok(match answer["response"]["error"].as_str() {
            Some(error) => Err(error.into()),
            None => Ok(answer["response"]["response"].take()),
        })
    }

    async fn statuses(&self) -> Result<Vec<Value>> {
        let status = self.control("mcp_status", json!({})).await?.map_err(anyhow::Error::msg)?;
        status["mcpServers"].as_array().cloned().context("its status lists no servers")
    }

    /// Gives the host's error, if there is one.
    async fn toggle(&self, server: &str, enabled: bool) -> Result<Vec<String>> {
        let change = json!({ "serverName": server, "enabled": enabled });
        Ok(Vec::from_iter(self.control("mcp_toggle", change).await?.err()))
    }

    async fn connect(&self) -> Result<Reply> {
        let mut errors = Vec::new();
        for status in self.statuses().await?.iter().filter(|status| status["status"] == "disabled")
        {
            errors.extend(self.toggle(status["name"].as_str().unwrap_or_default(), true).await?);
        }
        loop {
            let statuses = self.statuses().await?;
            if statuses.iter().all(|status| status["status"] != "pending") {
                let failed = statuses.iter().filter(|status| status["status"] != "connected");
                errors.extend(
                    failed.map(|status| format!("{} {}", status["status"], status["error"])),
                );
                return Ok(Reply::from_errors(&errors));
            }
            tokio::time::sleep(STATUS_INTERVAL).await;
        }
    }

    async fn take_turn(&self) -> Result<Reply> {
        let host = self.host()?;
        let mark = host.mark();
        let message = json!({ "role": "user", "content": "Go on." });
        host.send(json!({ "type": "user", "message": message })).await?;
        let end = host.wait_for(mark, |line| line["type"] == "result").await?;
        let said = end["result"].to_string();
        Ok(if end["is_error"] == true { Reply::refused(said) } else { Reply::done(said) })
    }

    async fn log_in(&self, server: &str) -> Result<Reply> {
        self.connect().await?;
        let started = self.control("mcp_authenticate", json!({ "serverName": server })).await?;
        let Some(page) = started.as_ref().ok().and_then(|login| login["authUrl"].as_str()) else {
            return Ok(reply_of(started));
        };
        let callback =
            json!({ "serverName": server, "callbackUrl": browser::approve(page).await? });
        Ok(reply_of(match self.control("mcp_oauth_callback_url", callback).await? {
            Ok(_) => self.control("mcp_reconnect", json!({ "serverName": server })).await?,
            refused => refused,
        }))
    }

    async fn inspect(&self) -> Result<Reply> {
        let setup = self.setup()?;
        let gets = setup
            .servers
            .iter()
            .chain(&setup.project_servers)
            .map(|server| vec!["get", &server.name]);
        let text = inspection(gets.chain([vec!["list"]]).map(|words| {
            let mut command = self.command();
            command.arg("mcp").args(words);
            command
        }))
        .await?;
        Ok(Reply::done(format!("{text}{}", json!(self.statuses().await?))))
    }

    /// It reports a failed helper nowhere else, and the files are whole only once it has ended.
    fn logged_errors(&self) -> Result<String> {
        let files = WalkDir::new(&self.setup()?.home).into_iter().flatten().filter(|file| {
            file.file_type().is_file() && file.path().to_string_lossy().contains("/mcp-logs-")
        });
        let mut errors = String::new();
        for file in files {
            let log = std::fs::read_to_string(file.path())?;
            let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            errors.extend(
                entries.filter_map(|entry| Some(format!("{}\n", entry["error"].as_str()?))),
            );
        }
        Ok(errors)
    }
}
