//! Drives Gemini CLI through the Agent Client Protocol and its `mcp` command.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Capability, Hello, Outcome, Profile, Reply, Request, Server, Setup,
};
use serde_json::{Value, json};
use tokio::process::Command;

use super::driving::acp::AcpSession;
use super::driving::framing::Framing;
use super::driving::peer::output_of;
use super::driving::program::Program;
use super::driving::{
    ConfigFiles, browser, by_name, headers_naming_variables, http_type, program_and_arguments,
    serve_remote, undeclared, without_nulls,
};
use super::package::Package;
use super::product::{Driver, Product};

pub const PRODUCT: Product = {
    use Capability::*;
    Product {
        name: "gemini",
        package: Package::Script { name: "@google/gemini-cli", binary: "gemini" },
        node: Some((20, 0)),
        about: "configured headers and OAuth",
        profiles: &[Profile::Static, Profile::Oauth],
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
            Browser,
            Reconfigure,
            Inspect,
            Model,
        ],
        lacks: &[
            (SessionDelete, "It does not end a session with DELETE."),
            (Entitlements, "It has no entitlement feature."),
        ],
        notes: &["Inspection is `mcp list`.", "`oauth.enabled` is set for a login alone."],
        driver: Driver::BuiltIn(|path| {
            serve_remote(Gemini {
                program: Program::new("Gemini CLI", path, VARIABLES),
                session: AcpSession::default(),
            })
        }),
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
    session: AcpSession,
}

impl Adapter for Gemini {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().await?.into()),
            Request::Configure { setup } => Ok(Reply::done("")
                .with_configuration(write_config(&self.program.configure(*setup), None)?.0)),
            Request::Connect => self.open_session().await,
            Request::Call(_) => self.session.take_turn(&*self.program.process()?).await,
            Request::LogIn { server } => self.log_in(&server).await,
            Request::Inspect => {
                // It prints this list on stderr.
                let [shown, listed] = output_of(&mut self.command(&["mcp", "list"])).await?;
                Ok(Reply::done(shown + &listed))
            }
            Request::Shutdown | Request::Restart => Ok(self.shut_down().await),
            Request::Reconfigure { setup } => {
                let ended = self.shut_down().await;
                write_config(&self.program.configure(*setup), None).map(|_| ended)
            }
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
        command.envs(
            self.program.setup().map(|setup| ("GOOGLE_GEMINI_BASE_URL", setup.model_url.clone())),
        );
        command
    }

    fn launch(&self, debugs: bool) -> Result<()> {
        let mut command = self.command(&["--acp"]);

        command.args(debugs.then_some("--debug")).stderr(Stdio::piped());
        self.program.start(&mut command, Framing::Lines).map(drop)
    }

    async fn start_session(&self) -> Result<Reply> {
        let (gemini, setup) = (self.program.process()?, self.program.setup()?);
        self.session.open(&gemini, &setup.working_directory, Vec::new()).await
    }

    async fn open_session(&self) -> Result<Reply> {
        self.launch(self.program.setup()?.debug_logging)?;
        self.start_session().await
    }

    /// It logs in as it connects, and stores the token. Its prompt then leaves the protocol's
    /// input paused, so that process serves for nothing else.
    async fn log_in(&self, server: &str) -> Result<Reply> {
        self.shut_down().await;
        let setup = self.program.setup()?;
        let pages_before = browser::opened_pages(&setup).len();
        write_config(&setup, Some(server))?;
        self.launch(false)?;
        let gemini = self.program.process()?;
        let consent = async {
            loop {
                tokio::time::sleep(CONSENT_INTERVAL).await;
                gemini.type_in("\n").await?;
            }
        };
        let mut session = std::pin::pin!(self.start_session());
        let page = tokio::select! {
            ended = &mut session => Err(ended),
            failure = consent => Err(failure),
            page = browser::next_page(&setup, pages_before) => Ok(page),
        };
        let ended = match page {
            Ok(page) => browser::complete(&page, session).await,
            Err(ended) => ended,
        };
        gemini.terminate().await;
        // It would begin the login again as it connects, and wait for a consent that nobody gives.
        if !ended.as_ref().is_ok_and(|reply| reply.outcome == Outcome::Done) {
            write_config(&setup, None)?;
        }
        ended
    }

    async fn shut_down(&self) -> Reply {
        self.session.forget();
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
