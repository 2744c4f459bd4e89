//! Drives Gemini CLI through the Agent Client Protocol and its `mcp` command.

use std::cell::RefCell;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Result, anyhow};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Capability, Hello, Profile, Reply, Request, Server, Setup,
};
use serde_json::{Value, json};
use tokio::process::Command;

use super::driving::framing::Framing;
use super::driving::peer::{output_of, reply_of};
use super::driving::program::Program;
use super::driving::{
    ConfigFiles, PROMPT, browser, by_name, headers_naming_variables, http_type,
    program_and_arguments, serve_remote, undeclared, without_nulls,
};
use super::npm::Package;
use super::product::Product;

pub const PRODUCT: Product = {
    use Capability::*;
    Product {
        name: "gemini",
        package: Package { name: "@google/gemini-cli", binary: "gemini", is_native: false },
        node: Some((20, 0)),
        about: "configured headers",
        profiles: &[Profile::Static],
        capabilities: &[
            Stdio,
            StdioVariables,
            LegacySse,
            StaticHeaders,
            HeaderVariables,
            BearerToken,
            Oauth,
            Tls,
            EventStream,
            Restart,
            Inspect,
            Model,
        ],
        lacks: &[
            (SessionDelete, "It does not end a session with DELETE."),
            (Entitlements, "It has no entitlement feature."),
        ],
        notes: &["Inspection is `mcp list`.", "`oauth.enabled` is set for a login alone."],
        serve: |path| {
            serve_remote(Gemini {
                program: Program::new("Gemini CLI", path, VARIABLES),
                session: RefCell::default(),
            })
        },
    }
};

const VARIABLES: &[(&str, &str)] = &[
    ("GEMINI_API_KEY", "made-up"),
    ("GEMINI_CLI_NO_RELAUNCH", "true"),
    ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
    ("METADATA_SERVER_DETECTION", "none"),
    ("NO_BROWSER", "true"),
];
/// Its question before a login ends in no line feed, so the answer is typed until it is taken.
const CONSENT_INTERVAL: Duration = Duration::from_millis(250);

struct Gemini {
    program: Program,
    /// It starts, and connects, with its session.
    session: RefCell<Option<Value>>,
}

impl Adapter for Gemini {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().await?.into()),
            Request::Configure { setup } => Ok(Reply::done("")
                .with_configuration(write_config(self.program.configure(setup), None)?.0)),
            Request::Connect => self.open_session().await,
            Request::Call(_) => self.take_turn().await,
            Request::LogIn { server } => self.log_in(&server).await,
            Request::Inspect => {
                // It prints this list on stderr.
                let [shown, listed] = output_of(&mut self.command(&["mcp", "list"])).await?;
                Ok(Reply::done(shown + &listed))
            }
            Request::Shutdown | Request::Restart => Ok(self.shut_down().await),
            other => undeclared(&other),
        }
    }
}

impl Gemini {
    async fn hello(&self) -> Result<Hello> {
        let version = self.program.version(self.command(&["--version"])).await?;
        let mut hello = PRODUCT.hello(&version, &REVISIONS[..2]);
        hello.declares.only_model_calls = true;
        hello.declares.tool_name = Some("mcp_{server}_{tool}".into());
        Ok(hello)
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = self.program.command(words);
        command
            .envs(self.program.setup().map(|setup| ("GOOGLE_GEMINI_BASE_URL", &setup.model_url)));
        command
    }

    fn launch(&self, debugs: bool) -> Result<()> {
        let mut command = self.command(&["--acp"]);
        command.env("PATH", browser::path_with_opener(&self.program.setup()?.home)?);
        command.args(debugs.then_some("--debug")).stderr(Stdio::piped());
        self.program.start(&mut command, Framing::Lines).map(drop)
    }

    /// It succeeds even if a server fails.
    async fn start_session(&self) -> Result<Result<Value, String>> {
        let (gemini, setup) = (self.program.process()?, self.program.setup()?);
        let opening = json!({ "protocolVersion": 1, "clientCapabilities": {} });
        gemini
            .request("initialize", opening)
            .await?
            .map_err(|error| anyhow!("initialize: {error}"))?;
        gemini
            .request("session/new", json!({ "cwd": setup.working_directory, "mcpServers": [] }))
            .await
    }

    async fn open_session(&self) -> Result<Reply> {
        self.launch(self.program.setup()?.debug_logging)?;
        let session = self.start_session().await?;
        self.session.replace(session.as_ref().ok().map(|session| session["sessionId"].clone()));
        Ok(reply_of(session.map(|_| Value::Null)))
    }

    async fn take_turn(&self) -> Result<Reply> {
        let Some(session) = self.session.borrow().clone() else {
            return Ok(Reply::refused("there is no session"));
        };
        let turn = json!({ "sessionId": session, "prompt": [{ "type": "text", "text": PROMPT }] });
        self.program.process()?.request("session/prompt", turn).await.map(reply_of)
    }

    /// It logs in as it connects, and stores the token. Its prompt then leaves the protocol's
    /// input paused, so that process serves for nothing else.
    async fn log_in(&self, server: &str) -> Result<Reply> {
        self.shut_down().await;
        write_config(self.program.setup()?, Some(server))?;
        self.launch(false)?;
        let gemini = self.program.process()?;
        let consent = async {
            loop {
                tokio::time::sleep(CONSENT_INTERVAL).await;
                gemini.type_in("\n").await?;
            }
        };
        let visit = async {
            browser::complete(&browser::opened_page(&self.program.setup()?.home).await).await?;
            std::future::pending().await
        };
        let session = tokio::select! {
            session = self.start_session() => session?,
            failure = consent => return failure,
            failure = visit => return failure,
        };
        gemini.terminate().await;
        Ok(reply_of(session.map(|_| Value::Null)))
    }

    async fn shut_down(&self) -> Reply {
        self.session.take();
        match self.program.process() {
            Ok(gemini) => gemini.close().await,
            Err(_) => Reply::done(""),
        }
    }
}

fn write_config(setup: &Setup, logs_in_to: Option<&str>) -> Result<ConfigFiles> {
    let mut servers = by_name(&setup.servers, settings);
    if let Some(server) = logs_in_to.and_then(|name| servers.get_mut(name)) {
        server["oauth"] = json!({ "enabled": true });
    }
    let config = json!({
        "security": { "auth": { "selectedType": "gemini-api-key" } },
        "privacy": { "usageStatisticsEnabled": false },
        "tools": { "useRipgrep": false },
        "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
        "model": { "name": "gemini-2.5-flash" },
        "mcpServers": servers,
    });
    let mut files = ConfigFiles::default();
    files.put(&setup.home.join(".gemini/settings.json"), without_nulls(config))?;
    Ok(files)
}

fn settings(server: &Server) -> Value {
    let (program, arguments) = program_and_arguments(server);
    json!({
        "type": http_type(server),
        "url": server.url,
        "command": program,
        "args": arguments,
        "env": Some(&server.variables).filter(|variables| !variables.is_empty()),
        "trust": true,
        "headers": server.url.as_ref().map(|_| headers_naming_variables(server, |name| format!("${{{name}}}"))),
    })
}
