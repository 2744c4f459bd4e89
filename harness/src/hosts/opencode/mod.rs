//! Drives opencode through its HTTP server and its `mcp` and `debug` commands.

use std::cell::RefCell;

use anyhow::{Context, Result};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Capability, Hello, Profile, Reply, Request, Server, Setup,
};
use reqwest::Method;
use serde_json::{Value, json};

use super::driving::framing::Framing;
use super::driving::peer::reply_of;
use super::driving::program::Program;
use super::driving::{
    ConfigFiles, PROMPT, browser, by_name, headers_naming_variables, serve_remote, undeclared,
    without_nulls,
};
use super::package::Package;
use super::product::{Driver, Product};

pub const PRODUCT: Product = {
    use Capability::*;
    Product {
        name: "opencode",
        package: Package::Native { name: "opencode-ai", binary: "opencode" },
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
            Restart,
            Browser,
            OauthClient,
            Reconfigure,
            Inspect,
            Model,
        ],
        lacks: &[
            (SessionDelete, "It does not end a session with DELETE."),
            (Entitlements, "It has no entitlement feature."),
        ],
        notes: &[
            "Inspection is `mcp list`, `mcp debug` and `debug config`. `GET /config` gives the raw configuration, and is not counted.",
        ],
        driver: Driver::BuiltIn(|path| {
            serve_remote(Opencode {
                program: Program::new("opencode", path, VARIABLES),
                address: RefCell::default(),
            })
        }),
    }
};

const VARIABLES: &[(&str, &str)] = &[
    ("OPENCODE_DISABLE_AUTOUPDATE", "1"),
    ("OPENCODE_DISABLE_MODELS_FETCH", "1"),
    ("OPENCODE_DISABLE_DEFAULT_PLUGINS", "1"),
    ("OPENCODE_DISABLE_LSP_DOWNLOAD", "1"),
    ("OPENCODE_DISABLE_CLAUDE_CODE", "1"),
    ("OPENCODE_PURE", "1"),
    ("npm_config_offline", "true"),
];

struct Opencode {
    program: Program,
    /// Of its server, once that is started. It starts at the first request that needs it.
    address: RefCell<Option<String>>,
}

impl Adapter for Opencode {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello().await?.into()),
            Request::Configure { setup } => Ok(Reply::done("")
                .with_configuration(write_config(&self.program.configure(*setup))?.0)),
            Request::Connect => self.connect().await,
            Request::Call(_) => self.take_turn().await,
            Request::LogIn { server } => self.log_in(&server).await,
            Request::Inspect => {
                let command = |words: &[&str]| self.program.command(words);
                let mut text = self.program.inspect(&[&["debug", "config"]], &[], command).await?;
                // The first of its processes in a home sets a database up, which two cannot do at once.
                text += &self
                    .program
                    .inspect(&[&["mcp", "list"]], &[&["mcp", "debug"]], command)
                    .await?;
                Ok(Reply::done(text))
            }
            Request::Shutdown | Request::Restart => self.shut_down().await,
            Request::Reconfigure { setup } => {
                let ended = self.shut_down().await?;
                write_config(&self.program.configure(*setup)).map(|_| ended)
            }
            other => undeclared(&other),
        }
    }
}

impl Opencode {
    async fn hello(&self) -> Result<Hello> {
        let version = self.program.version(self.program.command(&["--version"])).await?;
        let mut hello = PRODUCT.hello(&version, &REVISIONS[..2]);
        hello.declares.only_model_calls = true;
        hello.declares.tool_name = Some("{server}_{tool}".into());
        Ok(hello)
    }

    /// `None` if it ended as it started, which it does when it refuses its configuration.
    async fn launch(&self) -> Result<Option<String>> {
        // With port 0 it tries the same port first in every trial.
        let port = free_port()?.to_string();
        let mut command =
            self.program.command(&["serve", "--hostname", "127.0.0.1", "--port", &port]);
        if self.program.setup()?.debug_logging {
            command.args(["--log-level", "DEBUG"]);
        }
        let server = self.program.start(&mut command, Framing::Lines)?;
        let is_listening =
            |line: &Value| line["printed"].as_str().is_some_and(|text| text.contains("listening"));
        Ok(server.wait_for(0, is_listening).await.ok().map(|_| format!("http://127.0.0.1:{port}")))
    }

    async fn ask(&self, method: Method, path: &str, body: Value) -> Result<Result<Value, String>> {
        let known = self.address.borrow().clone();
        let address = match known {
            Some(address) => Some(address),
            None => self.launch().await?,
        };
        let Some(address) = address else { return Ok(Err("it ended as it started".into())) };
        self.address.replace(Some(address.clone()));
        let request = browser::client()?.request(method, address + path);
        let response = if body.is_null() { request } else { request.json(&body) }.send().await?;
        Ok(match response.status().is_success() {
            true => Ok(response.json().await?),
            false => Err(response.text().await?),
        })
    }

    async fn connect(&self) -> Result<Reply> {
        let statuses = match self.ask(Method::GET, "/mcp", Value::Null).await? {
            Ok(statuses) => statuses,
            Err(error) => return Ok(Reply::refused(error)),
        };
        let failed = statuses
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, server)| server["status"] != "connected");
        Ok(Reply::from_errors(&Vec::from_iter(
            failed.map(|(name, server)| format!("{name}: {server}")),
        )))
    }

    async fn take_turn(&self) -> Result<Reply> {
        let session = match self.ask(Method::POST, "/session", json!({})).await? {
            Ok(session) => session,
            Err(error) => return Ok(Reply::refused(error)),
        };
        let path = format!(
            "/session/{}/message",
            session["id"].as_str().context("the session has no id")?
        );
        self.ask(Method::POST, &path, json!({ "parts": [{ "type": "text", "text": PROMPT }] }))
            .await
            .map(reply_of)
    }

    async fn log_in(&self, server: &str) -> Result<Reply> {
        let (setup, path) = (self.program.setup()?, format!("/mcp/{server}/auth/authenticate"));
        let pages_before = browser::opened_pages(&setup).len();
        let mut login =
            std::pin::pin!(async { self.ask(Method::POST, &path, json!({})).await.map(reply_of) });
        tokio::select! {
            ended = &mut login => ended,
            page = browser::next_page(&setup, pages_before) => browser::complete(&page, login).await,
        }
    }

    async fn shut_down(&self) -> Result<Reply> {
        if self.address.borrow().is_none() {
            return Ok(Reply::done(""));
        }
        let disposed = self.ask(Method::POST, "/global/dispose", json!({})).await?;
        self.address.take();
        let ended = self.program.process()?.terminate().await;
        Ok(disposed.map_or_else(Reply::refused, |_| ended))
    }
}

fn free_port() -> std::io::Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

fn write_config(setup: &Setup) -> Result<ConfigFiles> {
    let options = json!({ "baseURL": format!("{}/v1", setup.model_url), "apiKey": "made-up" });
    // Every copy would listen for the login's redirect on the same port.
    let (mut servers, callback) = (
        by_name(&setup.servers, settings),
        format!("http://127.0.0.1:{}/mcp/oauth/callback", free_port()?),
    );
    for server in servers.values_mut().filter(|server| server["type"] == "remote") {
        server["oauth"]["redirectUri"] = callback.as_str().into();
    }
    let config = json!({
        "model": "mock/mock",
        "share": "disabled",
        "snapshot": false,
        "agent": { "title": { "disable": true } },
        "provider": { "mock": { "npm": "@ai-sdk/anthropic", "options": options, "models": { "mock": {} } } },
        "mcp": servers,
    });
    let mut files = ConfigFiles::default();
    files.put(&setup.home.join(".config/opencode/opencode.json"), without_nulls(config))?;
    Ok(files)
}

fn settings(server: &Server) -> Value {
    match &server.url {
        Some(url) => {
            json!({
                "type": "remote",
                "url": url,
                "headers": headers_naming_variables(server, |name| format!("{{env:{name}}}")),
                "oauth": server.oauth_client.as_ref().map(|client| json!({ "clientId": client.id, "clientSecret": client.secret })),
            })
        }
        None => json!({ "type": "local", "command": server.argv, "environment": server.variables }),
    }
}
