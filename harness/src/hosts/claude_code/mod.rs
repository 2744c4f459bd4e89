//! Drives Claude Code through the control requests of its stream-JSON mode.

mod config;

use std::time::Duration;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Call, Caller, Capability, Hello, Profile, Reply, Request,
};
use serde_json::{Value, json};
use tokio::process::Command;
use walkdir::WalkDir;

use super::driving::framing::Framing;
use super::driving::peer::{output_of, reply_of};
use super::driving::program::Program;
use super::driving::{PROMPT, browser, serve_remote, undeclared};
use super::package::Package;
use super::product::{Driver, Product};

pub const PRODUCT: Product = {
    use Capability::*;
    Product {
        name: "claude-code",
        package: Package::Native { name: "@anthropic-ai/claude-code", binary: "claude" },
        node: None,
        about: "its helper, configured headers, and OAuth",
        profiles: &[Profile::Core, Profile::Static, Profile::Oauth],
        capabilities: &[
            Concurrent,
            Stdio,
            StdioVariables,
            LegacySse,
            StaticHeaders,
            HeaderVariables,
            BearerToken,
            Oauth,
            Tls,
            EventStream,
            ManagedPolicy,
            Disconnect,
            Restart,
            Reconfigure,
            Inspect,
            Model,
            Project,
            Signal,
        ],
        lacks: &[
            (SessionDelete, "It does not end a session with DELETE."),
            (DeclaredEnvironment, "It has no remote execution environments."),
            (EffectiveEnvironment, "It has no remote execution environments."),
            (WorkingDirectory, "It has no setting for a helper's folder."),
            (HelperArgv, "Its helper is a shell command only."),
            (Refresh, "It reruns a helper only by reconnecting."),
            (Status, "It shows no helper status."),
            (Declarations, "It has no view of the rules that it sets a helper."),
            (HelperAudit, "It keeps no record of helper runs."),
            (Entitlements, "It has no entitlement feature."),
            (CallerMeta, "A direct call takes no _meta."),
        ],
        notes: &[
            "Servers are in local scope: the user's own, for one folder. Beside a project they are in user scope.",
            "A bearer token is a static Authorization header that names a variable.",
            "Policy is `deniedMcpServers` in the user's settings.",
            "Inspection is `mcp list`, `mcp get` and the `mcp_status` request.",
            "The errors in its MCP log files count as errors that it reported.",
            "It runs in print mode (`-p`), which shows no dialog about trusting a project.",
            r#"To take a step by hand, write a line such as `{"type":"control_request","request_id":"1","request":{"subtype":"initialize"}}` to its stdin. The subtype `mcp_call` takes `tool` (`mcp__s1__probe`) and `arguments`. For a login, `mcp_authenticate` takes `serverName` and gives `authUrl`, and `mcp_oauth_callback_url` takes `serverName` and the `callbackUrl` to which that page redirects."#,
        ],
        driver: Driver::BuiltIn(|path| {
            serve_remote(ClaudeCode(Program::new("Claude Code", path, VARIABLES)))
        }),
    }
};

const VARIABLES: &[(&str, &str)] = &[
    ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ("DISABLE_AUTOUPDATER", "1"),
    ("ANTHROPIC_API_KEY", "made-up"),
];
const RECONNECTS: &str =
    "Its manual says that it reruns the helper and reconnects after a 401 or 403.";
const OVERRIDES: &str = "Its manual says that a helper's header overrides a configured one.";
const INTENDED: [(&str, &str); 4] = [
    ("lifetime.no-rerun", RECONNECTS),
    ("lifetime.bounded-refresh/expired-in-", RECONNECTS),
    ("ownership.auth-kept/bearer-not-displaced", OVERRIDES),
    ("ownership.authorization-fallback/yields-to-static-header", OVERRIDES),
];
/// It sends no word when a server is ready.
const STATUS_INTERVAL: Duration = Duration::from_millis(50);

struct ClaudeCode(Program);

impl Adapter for ClaudeCode {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().await?.into()),
            Request::Configure { setup } => {
                let written = config::write(&self.0.configure(*setup), false)?;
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
                let setup = self.0.setup()?;
                let names = setup.servers.iter().map(|server| self.toggle(&server.name, false));
                Ok(Reply::from_errors(&try_join_all(names).await?.concat()))
            }
            Request::Shutdown => {
                let mut ended = self.0.process()?.close().await;
                ended.text += &self.logged_errors()?;
                Ok(ended)
            }
            Request::Restart => {
                self.0.process()?.close().await;
                self.launch().await
            }
            Request::Reconfigure { setup } => {
                self.0.process()?.close().await;
                config::write(&self.0.configure(*setup), false)?;
                self.launch().await
            }
            Request::TrustProject => {
                self.0.process()?.close().await;
                config::write(&*self.0.setup()?, true)?;
                self.launch().await
            }
            Request::Signal { signal } => self.0.process()?.signal(signal).await,
            other => undeclared(&other),
        }
    }
}

impl ClaudeCode {
    async fn hello(&self) -> Result<Hello> {
        let [said, _] = output_of(&mut self.command(&["--version"])).await?;
        let version = said.split_once(" (Claude Code)").context("this is not Claude Code")?.0;
        let mut hello = PRODUCT.hello(version, &REVISIONS);
        hello.declares.intends.extend(INTENDED.map(|(id, intent)| (id.into(), intent.into())));
        hello.declares.helper_failure_words =
            vec!["Error getting headers from headersHelper".into()];
        Ok(hello)
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = self.0.command(words);
        command.envs(self.0.setup().map(|setup| ("ANTHROPIC_BASE_URL", setup.model_url.clone())));
        command
    }

    /// It begins to connect at once. A server that it does not list, it has refused.
    async fn launch(&self) -> Result<Reply> {
        let setup = self.0.setup()?;
        let mut command = self.command(&[
            "-p",
            "--verbose",
            "--input-format=stream-json",
            "--output-format=stream-json",
        ]);
        let host =
            self.0.start(command.args(setup.debug_logging.then_some("--debug")), Framing::Lines)?;
        // The adapter polls `mcp_status` to learn when a server is ready. It counts as inspection.
        host.withhold(|line| line["response"]["response"].get("mcpServers").is_some());
        self.control("initialize", json!({})).await?.map_err(anyhow::Error::msg)?;
        let listed = self.statuses().await?;
        let unlisted = (setup.servers.iter())
            .filter(|server| !listed.iter().any(|status| status["name"] == *server.name))
            .map(|server| format!("it does not list {}", server.name));
        Ok(Reply::from_errors(&unlisted.collect::<Vec<_>>()))
    }

    async fn control(&self, subtype: &str, mut request: Value) -> Result<Result<Value, String>> {
        let host = self.0.process()?;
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
        let host = self.0.process()?;
        let mark = host.mark();
        let message = json!({ "role": "user", "content": PROMPT });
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
        let callback = match browser::approve(page).await {
            Ok(address) => json!({ "serverName": server, "callbackUrl": address }),
            Err(error) => return Ok(Reply::refused(format!("{error:#}"))),
        };
        Ok(reply_of(match self.control("mcp_oauth_callback_url", callback).await? {
            Ok(_) => self.control("mcp_reconnect", json!({ "serverName": server })).await?,
            refused => refused,
        }))
    }

    async fn inspect(&self) -> Result<Reply> {
        let text = self
            .0
            .inspect(&[&["mcp", "list"]], &[&["mcp", "get"]], |words| self.command(words))
            .await?;
        Ok(Reply::done(format!("{text}{}", json!(self.statuses().await?))))
    }

    /// It reports a failed helper nowhere else, and the files are whole only once it has ended.
    fn logged_errors(&self) -> Result<String> {
        let files = WalkDir::new(&self.0.setup()?.home).into_iter().flatten().filter(|file| {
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
