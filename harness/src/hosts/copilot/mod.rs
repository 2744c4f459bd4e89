//! Drives GitHub Copilot CLI through its headless JSON-RPC server and its `mcp` commands.

use std::cell::RefCell;

use anyhow::{Result, anyhow};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Call, Caller, Capability, Hello, Profile, Reply, Request, Server, Setup,
};
use serde_json::{Value, json};
use tokio::process::Command;

use super::driving::framing::Framing;
use super::driving::peer::reply_of;
use super::driving::program::{Program, shared_folder};
use super::driving::{
    ConfigFiles, PROMPT, browser, by_name, headers_naming_variables, http_type,
    program_and_arguments, serve_remote, undeclared, without_nulls,
};
use super::package::Package;
use super::product::{Driver, Product};

pub const PRODUCT: Product = {
    use Capability::*;
    Product {
        name: "copilot",
        package: Package::Native { name: "@github/copilot", binary: "copilot" },
        node: None,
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
            SessionDelete,
            Disconnect,
            Restart,
            Reconfigure,
            Inspect,
            Model,
        ],
        lacks: &[(Entitlements, "It has no entitlement feature.")],
        notes: &[
            "A connection is a session of its headless server.",
            "Inspection is `mcp list` and `mcp get`, in text and JSON, and the `session.mcp.list` request.",
            "The program that it unpacks is shared among trials, and is not searched for secrets.",
            "Its JSON-RPC methods are `session.create`, `session.tools.initializeAndValidate` to connect, `session.tools.execute` to call, and `session.mcp.oauth.login`.",
        ],
        driver: Driver::BuiltIn(|path| {
            serve_remote(Copilot {
                program: Program::new("Copilot CLI", path, VARIABLES),
                session: RefCell::default(),
            })
        }),
    }
};

const VARIABLES: &[(&str, &str)] = &[
    ("COPILOT_OFFLINE", "true"),
    ("COPILOT_AUTO_UPDATE", "false"),
    ("COPILOT_PROVIDER_TYPE", "anthropic"),
    ("COPILOT_PROVIDER_API_KEY", "made-up"),
    ("COPILOT_MODEL", "mock"),
];

struct Copilot {
    program: Program,
    session: RefCell<Option<String>>,
}

impl Adapter for Copilot {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().await?.into()),
            Request::Configure { setup } => {
                let written = write_config(&self.program.configure(*setup))?;
                Ok(self.launch()?.with_configuration(written.0))
            }
            Request::Connect => self.connect().await,
            Request::Call(Call { by: Caller::Model, .. }) => self.take_turn().await,
            Request::Call(Call { server, tool, arguments, .. }) => {
                let call = json!({ "name": format!("{server}-{tool}"), "arguments": arguments.unwrap_or_default() });
                self.ask("session.tools.execute", call).await.map(reply_of)
            }
            Request::LogIn { server } => self.log_in(&server).await,
            Request::Inspect => {
                let lists: [&[&str]; 2] = [&["mcp", "list"], &["mcp", "list", "--json"]];
                let gets: [&[&str]; 2] = [&["mcp", "get"], &["mcp", "get", "--json"]];
                let mut text =
                    self.program.inspect(&lists, &gets, |words| self.command(words)).await?;
                if self.session.borrow().is_some() {
                    text += &reply_of(self.ask("session.mcp.list", json!({})).await?).text;
                }
                Ok(Reply::done(text))
            }
            Request::Disconnect => self.end_session().await,
            Request::Shutdown => self.shut_down().await,
            Request::Restart => self.shut_down().await.and_then(|_| self.launch()),
            Request::Reconfigure { setup } => {
                self.shut_down().await?;
                write_config(&self.program.configure(*setup))?;
                self.launch()
            }
            other => undeclared(&other),
        }
    }
}

impl Copilot {
    async fn hello(&self) -> Result<Hello> {
        let version = self.program.version(self.command(&["--version"])).await?;
        let mut hello = PRODUCT.hello(&version, &REVISIONS);
        hello.declares.tool_name = Some("{server}-{tool}".into());
        Ok(hello)
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = self.program.command(words);
        command.env("XDG_CACHE_HOME", shared_folder("copilot-cache"));
        command.envs(
            self.program
                .setup()
                .map(|setup| ("COPILOT_PROVIDER_BASE_URL", setup.model_url.clone())),
        );
        command
    }

    fn launch(&self) -> Result<Reply> {
        let mut command = self.command(&["--headless", "--stdio", "--no-auto-update"]);
        if self.program.setup()?.debug_logging {
            command.args(["--log-level", "debug"]);
        }
        let copilot = self.program.start(&mut command, Framing::ContentLength)?;
        // The adapter asks for `session.mcp.list` to learn which servers are ready. It counts as inspection.
        copilot.withhold(|message| message["result"].get("servers").is_some());
        Ok(Reply::done(""))
    }

    /// Makes the session first, if there is none.
    async fn ask(&self, method: &str, mut params: Value) -> Result<Result<Value, String>> {
        let (copilot, setup) = (self.program.process()?, self.program.setup()?);
        if self.session.borrow().is_none() {
            let id = uuid::Uuid::new_v4().to_string();
            let session = json!({
                "sessionId": id,
                "workingDirectory": setup.working_directory,
                "enableConfigDiscovery": true,
                "requestPermission": true,
                "model": "mock",
                "provider": { "type": "anthropic", "baseUrl": setup.model_url, "apiKey": "made-up" },
            });
            copilot
                .request("session.create", session)
                .await?
                .map_err(|error| anyhow!("session.create: {error}"))?;
            let approval = json!({ "sessionId": id, "enabled": true });
            copilot
                .request("session.permissions.setApproveAll", approval)
                .await?
                .map_err(anyhow::Error::msg)?;
            self.session.replace(Some(id));
        }
        params["sessionId"] = json!(self.session);
        copilot.request(method, params).await
    }

    async fn connect(&self) -> Result<Reply> {
        let mut errors =
            Vec::from_iter(self.ask("session.tools.initializeAndValidate", json!({})).await?.err());
        let listed = self.ask("session.mcp.list", json!({})).await?.map_err(anyhow::Error::msg)?;
        let servers = listed["servers"].as_array().into_iter().flatten();
        errors
            .extend(servers.filter(|server| server["status"] != "connected").map(Value::to_string));
        Ok(Reply::from_errors(&errors))
    }

    async fn take_turn(&self) -> Result<Reply> {
        let copilot = self.program.process()?;
        let mark = copilot.mark();
        if let Err(error) = self.ask("session.send", json!({ "prompt": PROMPT })).await? {
            return Ok(Reply::refused(error));
        }
        copilot.wait_for(mark, |line| line["params"]["event"]["type"] == "session.idle").await?;
        Ok(Reply::done(""))
    }

    async fn log_in(&self, server: &str) -> Result<Reply> {
        self.connect().await?;
        let copilot = self.program.process()?;
        let mark = copilot.mark();
        let login = self.ask("session.mcp.oauth.login", json!({ "serverName": server })).await?;
        let Some(page) = login.as_ref().ok().and_then(|login| login["authorizationUrl"].as_str())
        else {
            return Ok(reply_of(login));
        };
        let has_settled = |line: &Value| {
            let event = &line["params"]["event"];
            event["type"] == "session.mcp_server_status_changed"
                && event["data"]["serverName"] == server
                && ["connected", "failed"].iter().any(|end| event["data"]["status"] == *end)
        };
        browser::complete(page, async {
            copilot.wait_for(mark, has_settled).await.map(|_| Reply::done(""))
        })
        .await
    }

    async fn end_session(&self) -> Result<Reply> {
        let Some(id) = self.session.take() else { return Ok(Reply::done("")) };
        self.program
            .process()?
            .request("session.destroy", json!({ "sessionId": id }))
            .await
            .map(reply_of)
    }

    async fn shut_down(&self) -> Result<Reply> {
        self.end_session().await?;
        Ok(self.program.process()?.close().await)
    }
}

fn write_config(setup: &Setup) -> Result<ConfigFiles> {
    let mut files = ConfigFiles::default();
    let config = json!({ "mcpServers": by_name(&setup.servers, settings) });
    files.put(&setup.home.join(".copilot/mcp-config.json"), without_nulls(config))?;
    Ok(files)
}

fn settings(server: &Server) -> Value {
    let (program, arguments) = program_and_arguments(server);
    json!({
        "type": http_type(server).unwrap_or("local"),
        "url": server.url,
        "command": program,
        "args": arguments,
        "env": Some(&server.variables).filter(|variables| !variables.is_empty()),
        "tools": ["*"],
        "headers": server.url.as_ref().map(|_| headers_naming_variables(server, |name| format!("${{{name}}}"))),
    })
}
