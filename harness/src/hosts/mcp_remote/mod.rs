//! Drives mcp-remote, a bridge from stdio to one HTTP server, as the host in front of it would.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::rc::Rc;

use anyhow::{Context, Result};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{
    Adapter, Call, Capability, Hello, Profile, Reply, Request, Server, Setup,
};
use serde_json::{Value, json};

use super::driving::peer::{Peer, reply_of};
use super::driving::program::Program;
use super::driving::{ConfigFiles, browser, headers_naming_variables, serve_remote, undeclared};
use super::npm::Package;
use super::product::Product;
use crate::sandbox::own_binary::text_of;

pub const PRODUCT: Product = {
    use Capability::*;
    Product {
        name: "mcp-remote",
        package: Package { name: "mcp-remote", binary: "mcp-remote", is_native: false },
        node: Some((20, 18)),
        about: "configured headers",
        profiles: &[Profile::Static],
        capabilities: &[
            StaticHeaders,
            HeaderVariables,
            BearerToken,
            Oauth,
            Tls,
            EventStream,
            Disconnect,
            Restart,
            LegacySse,
        ],
        lacks: &[
            (Stdio, "It reaches HTTP servers only."),
            (SessionDelete, "It does not end a session with DELETE."),
            (Inspect, "It has no inspection command."),
            (Model, "It is a bridge, and has no model."),
            (Entitlements, "It has no entitlement feature."),
        ],
        notes: &["Each server has a process of its own, with its headers in a `--header-file`."],
        serve: |path| {
            serve_remote(McpRemote {
                program: Program::new("mcp-remote", path.clone(), &[("BROWSER", "true")]),
                path,
                bridges: RefCell::default(),
            })
        },
    }
};

struct McpRemote {
    program: Program,
    path: PathBuf,
    bridges: RefCell<BTreeMap<String, Rc<Peer>>>,
}

impl Adapter for McpRemote {
    async fn handle(&self, request: Request) -> Result<Reply> {
        match request {
            Request::Hello { .. } => Ok(self.hello()?.into()),
            Request::Configure { setup } => {
                Ok(Reply::done("")
                    .with_configuration(write_headers(self.program.configure(setup))?.0))
            }
            Request::Connect => {
                let mut errors = Vec::new();
                for server in &self.program.setup()?.servers {
                    errors.extend(self.open(server, false).await?.err());
                }
                Ok(Reply::from_errors(&errors))
            }
            Request::Call(Call { server, tool, arguments, .. }) => {
                let Some(bridge) = self.bridges.borrow().get(&server).cloned() else {
                    return Ok(Reply::refused(format!("{server} is not connected")));
                };
                let call = json!({ "name": tool, "arguments": arguments.unwrap_or_default() });
                ask(&bridge, "tools/call", call, false).await.map(reply_of)
            }
            Request::LogIn { server } => {
                let mut servers = self.program.setup()?.servers.iter();
                let server = servers.find(|one| one.name == server).context("no such server")?;
                self.open(server, true).await.map(reply_of)
            }
            Request::Disconnect | Request::Shutdown | Request::Restart => {
                for bridge in self.bridges.take().into_values() {
                    bridge.terminate().await;
                }
                Ok(Reply::done(""))
            }
            other => undeclared(&other),
        }
    }
}

impl McpRemote {
    /// It has no option that prints its version, so that comes from its package.
    fn hello(&self) -> Result<Hello> {
        let on_path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&on_path).map(|folder| folder.join(&self.path));
        let script =
            places.find_map(|place| place.canonicalize().ok()).context("cannot find mcp-remote")?;
        let manifest =
            script.ancestors().find_map(|folder| std::fs::read(folder.join("package.json")).ok());
        let manifest: Value =
            serde_json::from_slice(&manifest.unwrap_or_default()).unwrap_or_default();
        let version =
            manifest["version"].as_str().filter(|_| manifest["name"] == PRODUCT.package.name);
        Ok(PRODUCT.hello(version.context("this is not mcp-remote")?, &REVISIONS[..2]))
    }

    async fn open(&self, server: &Server, logs_in: bool) -> Result<Result<Value, String>> {
        let setup = self.program.setup()?;
        let (url, headers) = (
            server.url.as_deref().context("it is not HTTP")?,
            text_of(&header_file(setup, server))?,
        );
        let mut command = self.program.command(&[url, "--header-file", &headers]);
        command.args(setup.debug_logging.then_some("--debug")).stderr(Stdio::piped());
        let bridge = Rc::new(Peer::start("mcp-remote", &mut command)?);
        let earlier = self.bridges.borrow_mut().insert(server.name.clone(), bridge.clone());
        if let Some(earlier) = earlier {
            earlier.terminate().await;
        }
        let client = json!({ "name": "hostcheck", "version": env!("CARGO_PKG_VERSION") });
        let opening =
            json!({ "protocolVersion": REVISIONS[1], "capabilities": {}, "clientInfo": client });
        let opened = ask(&bridge, "initialize", opening, logs_in).await?;
        if opened.is_ok() {
            bridge.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await?;
        }
        Ok(opened)
    }
}

/// It exits when it cannot connect, and waits for a browser when it wants a login.
async fn ask(
    bridge: &Peer,
    method: &str,
    params: Value,
    logs_in: bool,
) -> Result<Result<Value, String>> {
    let mark = bridge.mark();
    let mut answer = std::pin::pin!(async {
        bridge.request(method, params).await.unwrap_or_else(|error| Err(error.to_string()))
    });
    tokio::select! {
        answer = &mut answer => Ok(answer),
        Ok(page) = bridge.login_page(mark) => {
            if !logs_in {
                return Ok(Err("it asks the user to log in".into()));
            }
            browser::complete(&page).await?;
            Ok(answer.await)
        }
    }
}

fn header_file(setup: &Setup, server: &Server) -> PathBuf {
    setup.home.join(format!("{}-headers.txt", server.name))
}

fn write_headers(setup: &Setup) -> Result<ConfigFiles> {
    let mut files = ConfigFiles::default();
    for server in &setup.servers {
        let headers = headers_naming_variables(server, |name| format!("${{{name}}}"));
        let lines = headers.iter().map(|(name, value)| format!("{name}: {value}\n"));
        files.put(&header_file(setup, server), lines.collect::<String>())?;
    }
    Ok(files)
}
