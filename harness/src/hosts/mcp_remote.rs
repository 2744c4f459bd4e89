//! Drives mcp-remote, a bridge from stdio to one HTTP server, as the host in front of it would.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{Adapter, Call, Hello, Outcome, Reply, Request, Server, Setup};
use serde_json::{Value, json};

use super::Recipe;
use super::driving::peer::{Peer, reply_of};
use super::driving::{ConfigFiles, browser, headers_naming_variables, host_command, undeclared};
use crate::hosts::driving::second_copy::Copyable;
use crate::limits;
use crate::sandbox::own_binary::text_of;

const WANTS_LOGIN: &str = "it asks the user to log in";
/// Printed in place of a login page, when a process for the same URL has shown one.
const WAITS_FOR_OTHER: &str = "Another instance is running the sign-in";
const HEADER_FILE: &str = "--header-file";
const ADD_HEADERS: &str = r#"const lines = require("node:fs").readFileSync(process.env.HEADER_FILE, "utf8");
for (const line of lines.split("\n").filter(Boolean)) process.argv.push("--header", line);
"#;

pub struct McpRemote {
    recipe: &'static Recipe,
    setup: RefCell<Rc<Setup>>,
    path: PathBuf,
    bridges: RefCell<BTreeMap<String, Rc<Peer>>>,
    /// For each bridge that has answered `initialize`, how much it had said by then.
    open: RefCell<BTreeMap<String, usize>>,
}

impl Adapter for McpRemote {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello()?.into()),
            Request::Configure { setup } => {
                self.setup.replace(setup.into());
                Ok(Reply::done("").with_configuration(write_files(&self.setup())?.0))
            }
            Request::Connect => {
                let mut errors = Vec::new();
                for server in &self.setup().servers {
                    let opened = self.open(server, false).await?;
                    errors.extend((opened.outcome != Outcome::Done).then_some(opened.text));
                }
                Ok(Reply::from_errors(&errors))
            }
            Request::Call(Call { server, tool, arguments, .. }) => {
                let bridge = self.bridges.borrow().get(&server).cloned();
                let Some((bridge, opened)) = bridge.zip(self.open.borrow().get(&server).copied())
                else {
                    return Ok(Reply::refused(format!("{server} is not connected")));
                };
                let call = json!({ "name": tool, "arguments": arguments.unwrap_or_default() });
                // It shows a login page once, and then holds every call until the user has been there.
                let held = async {
                    tokio::select! {
                        page = bridge.login_page(opened) => page.map(drop)?,
                        waits = waits_for_other(&bridge, opened) => waits?,
                    }
                    tokio::time::sleep(limits::MARGIN).await;
                    Ok(Reply::refused(WANTS_LOGIN))
                };
                tokio::select! {
                    biased;
                    answer = ask(&bridge, "tools/call", call, false) => answer,
                    refusal = held => refusal,
                }
            }
            Request::LogIn { server } => {
                let setup = self.setup();
                let mut servers = setup.servers.iter();
                let server =
                    servers.find(|entry| entry.name == server).context("no such server")?;
                self.open(server, true).await
            }
            Request::Disconnect | Request::Shutdown | Request::Restart => self.end_all().await,
            Request::Reconfigure { setup } => {
                let ended = self.end_all().await?;
                let earlier = self.setup.replace(setup.into());
                for server in &earlier.servers {
                    std::fs::remove_file(header_file(&earlier, server))?;
                    if server.oauth_client.is_some() {
                        std::fs::remove_file(client_file(&earlier, server))?;
                    }
                }
                Ok(ended.with_configuration(write_files(&self.setup())?.0))
            }
            other => undeclared(&other),
        }
    }
}

impl Copyable for McpRemote {
    fn for_same_home(&self) -> Result<Self> {
        Ok(Self { setup: self.setup.clone(), ..Self::new(self.recipe, self.path.clone()) })
    }
}

impl McpRemote {
    pub fn new(recipe: &'static Recipe, path: PathBuf) -> Self {
        let (setup, bridges, open) = Default::default();
        Self { recipe, setup, path, bridges, open }
    }

    fn setup(&self) -> Rc<Setup> {
        self.setup.borrow().clone()
    }

    async fn end_all(&self) -> Result<Reply> {
        for bridge in self.bridges.take().into_values() {
            bridge.quit().await?;
        }
        Ok(Reply::done(""))
    }

    fn script(&self) -> Result<PathBuf> {
        self.path.canonicalize().context("cannot find mcp-remote")
    }

    fn takes_header_file(&self) -> Result<bool> {
        let mut parts = std::fs::read_dir(self.script()?.with_file_name(""))?.flatten();
        Ok(parts.any(|part| {
            std::fs::read_to_string(part.path()).is_ok_and(|code| code.contains(HEADER_FILE))
        }))
    }

    /// It has no option that prints its version, so that comes from its package.
    fn hello(&self) -> Result<Hello> {
        let manifest = self
            .script()?
            .ancestors()
            .find_map(|folder| std::fs::read(folder.join("package.json")).ok());
        let manifest: Value =
            serde_json::from_slice(&manifest.unwrap_or_default()).unwrap_or_default();
        let version = manifest["version"].as_str().filter(|_| manifest["name"] == "mcp-remote");
        Ok(self.recipe.hello(version.context("this is not mcp-remote")?))
    }

    async fn open(&self, server: &Server, logs_in: bool) -> Result<Reply> {
        let setup = self.setup();
        let headers = text_of(&header_file(&setup, server))?;
        let mut command = host_command(&self.path, &setup);
        command.arg(server.url.as_deref().context("it is not HTTP")?);
        if self.takes_header_file()? {
            command.args([HEADER_FILE, &headers]);
        } else {
            let preload = setup.home.join("add-headers.cjs");
            std::fs::write(&preload, ADD_HEADERS)?;
            command
                .env("NODE_OPTIONS", format!("--require {preload:?}"))
                .env("HEADER_FILE", headers);
        }
        if server.oauth_client.is_some() {
            command.args([
                "--static-oauth-client-info",
                &format!("@{}", text_of(&client_file(&setup, server))?),
            ]);
        }
        command.args(setup.debug_logging.then_some("--debug")).stderr(Stdio::piped());
        let bridge = Rc::new(Peer::start("mcp-remote", &mut command)?);
        let earlier = self.bridges.borrow_mut().insert(server.name.clone(), bridge.clone());
        if let Some(earlier) = earlier {
            earlier.quit().await?;
        }
        let client = json!({ "name": "hostcheck", "version": env!("CARGO_PKG_VERSION") });
        let opening =
            json!({ "protocolVersion": REVISIONS[1], "capabilities": {}, "clientInfo": client });
        let opened = ask(&bridge, "initialize", opening, logs_in).await?;
        self.open.borrow_mut().remove(&server.name);
        if opened.outcome == Outcome::Done {
            self.open.borrow_mut().insert(server.name.clone(), bridge.mark());
            bridge.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        }
        Ok(opened)
    }
}

/// It exits when it cannot connect, and waits for a browser when it wants a login.
async fn ask(bridge: &Peer, method: &str, params: Value, logs_in: bool) -> Result<Reply> {
    let mark = bridge.mark();
    let mut answer = std::pin::pin!(async {
        Ok(reply_of(
            bridge.request(method, params).await.unwrap_or_else(|error| Err(error.to_string())),
        ))
    });
    // It passes a server's ping on to its client, which is this driver.
    let pong = |asked: &Value| (asked["method"] == "ping").then(|| json!({ "result": {} }));
    tokio::select! {
        biased;
        Ok(never) = bridge.reply_to_requests::<Infallible>(pong) => match never {},
        answer = &mut answer => answer,
        Ok(page) = bridge.login_page(mark) => match logs_in {
            true => browser::complete(&page, answer).await,
            false => Ok(Reply::refused(WANTS_LOGIN)),
        },
        Ok(()) = waits_for_other(bridge, mark) => {
            let answer = tokio::time::timeout(limits::LOGIN_END, answer).await;
            answer.unwrap_or_else(|_| Ok(Reply::refused(WANTS_LOGIN)))
        }
    }
}

async fn waits_for_other(bridge: &Peer, mark: usize) -> Result<()> {
    let says_so = |message: &Value| {
        message["printed"].as_str().is_some_and(|line| line.contains(WAITS_FOR_OTHER))
    };
    bridge.wait_for(mark, says_so).await.map(drop)
}

fn client_file(setup: &Setup, server: &Server) -> PathBuf {
    setup.home.join(format!("{}-client.json", server.name))
}

fn header_file(setup: &Setup, server: &Server) -> PathBuf {
    setup.home.join(format!("{}-headers.txt", server.name))
}

fn write_files(setup: &Setup) -> Result<ConfigFiles> {
    let mut files = ConfigFiles::default();
    for server in &setup.servers {
        let headers = headers_naming_variables(server, |name| format!("${{{name}}}"));
        let lines = headers.iter().map(|(name, value)| format!("{name}: {value}\n"));
        files.put(&header_file(setup, server), lines.collect::<String>())?;
        if let Some(client) = &server.oauth_client {
            files.put(&client_file(setup, server), json!({ "client_id": client.id, "client_secret": client.secret, "issuer": client.issuer }))?;
        }
    }
    Ok(files)
}
