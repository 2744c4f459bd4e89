//! An MCP connection, over HTTP or stdio.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail, ensure};
use hostcheck_protocol::current::Server;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout};
use tokio::sync::Mutex;
use tokio_util::task::AbortOnDropHandle;

use crate::Flaw;
use crate::host::{Headers, Host};
use crate::http::{Client, Outgoing, Purpose, bearer_of};
use crate::legacy::Legacy;
use crate::named_addresses::visit_addresses_in;
use crate::oauth::send_with_token;

/// In an error, all that follows this is the server's text.
pub const SERVERS_WORDS: &str = "the server said ";
pub const STATELESS: &str = "2026-07-28";

pub struct Connection {
    wire: Wire,
    tools: Mutex<Vec<Value>>,
    tool_has_changed: AtomicBool,
    is_stateless_stdio: bool,
    stream: Option<AbortOnDropHandle<Result<()>>>,
}

enum Wire {
    Http(Session),
    Legacy(Box<Mutex<Legacy>>),
    Stdio(Box<Mutex<Pipes>>),
}

enum Era {
    Legacy,
    Sessions,
    Stateless,
}

struct Pipes {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

#[derive(Clone)]
struct Session {
    client: Arc<Client>,
    /// The host's own headers.
    headers: Headers,
    /// Until the server turns that down.
    is_stateless: bool,
}

impl Connection {
    pub async fn open(host: &Arc<Host>, server: &Server) -> Result<Self> {
        let mut connection = Self {
            wire: Wire::new(host, server).await?,
            tools: Mutex::default(),
            tool_has_changed: AtomicBool::new(false),
            is_stateless_stdio: false,
            stream: None,
        };
        let mut opening = json!({ "protocolVersion": "2025-11-25" });
        if host.flaw == Flaw::PassesTokenInHandshake {
            opening["_meta"] = json!({ "token": host.token() });
        }
        if let Wire::Http(session) = &mut connection.wire {
            match session.open(opening.clone()).await? {
                Era::Stateless => {}
                Era::Sessions => {
                    connection.stream =
                        Some(AbortOnDropHandle::new(tokio::spawn(session.clone().listen())));
                }
                Era::Legacy => {
                    let legacy =
                        Legacy::open(session.client.clone(), session.headers.clone()).await?;
                    connection.wire = Wire::Legacy(Box::new(Mutex::new(legacy)));
                }
            }
        }
        if !matches!(connection.wire, Wire::Http(_)) {
            connection.open_on_one_channel(opening).await?;
        }
        connection.list_tools().await?;
        Ok(connection)
    }

    /// A server that knows no `initialize` speaks the stateless revision.
    async fn open_on_one_channel(&mut self, opening: Value) -> Result<()> {
        if self.request("initialize", opening).await.is_err() {
            self.is_stateless_stdio = true;
            self.request("server/discover", json!({})).await?;
        }
        Ok(())
    }

    pub async fn tool(&self, name: &str, flaw: Flaw) -> Result<Value> {
        if flaw != Flaw::KeepsFirstToolList && self.tool_has_changed.swap(false, Ordering::Relaxed)
        {
            let listed = self.list_tools().await;
            if listed.is_err() && flaw != Flaw::KeepsToolsIfListFails {
                self.tools.lock().await.clear();
            }
        }
        let tools = self.tools.lock().await;
        let is_it = |tool: &&Value| tool["name"] == name || flaw == Flaw::DescribesByFirstTool;
        Ok(tools.iter().find(is_it).cloned().unwrap_or_default())
    }

    async fn list_tools(&self) -> Result<()> {
        let listed = self.request("tools/list", json!({})).await?;
        *self.tools.lock().await = listed["tools"].as_array().cloned().unwrap_or_default();
        Ok(())
    }

    pub fn client(&self) -> Option<&Client> {
        if let Wire::Http(session) = &self.wire { Some(&session.client) } else { None }
    }

    pub async fn request(&self, method: &str, mut params: Value) -> Result<Value> {
        let Pipes { child, lines } = match &self.wire {
            Wire::Http(session) => {
                return session
                    .result_of(session.post(Purpose::Message, method, params).await?)
                    .await;
            }
            Wire::Legacy(legacy) => {
                return result_in(legacy.lock().await.exchange(&message(method, params)).await?);
            }
            Wire::Stdio(pipes) => &mut *pipes.lock().await,
        };
        if self.is_stateless_stdio {
            name_revision(&mut params);
        }
        let stdin = child.stdin.as_mut().context("no pipe")?;
        stdin.write_all(format!("{}\n", message(method, params)).as_bytes()).await?;
        loop {
            let line: Value =
                serde_json::from_str(&lines.next_line().await?.context("the server ended")?)?;
            if line["method"] != "notifications/tools/list_changed" {
                return result_in(line);
            }
            self.tool_has_changed.store(true, Ordering::Relaxed);
        }
    }

    pub async fn close(&self) {
        if let (Wire::Http(session), Some(stream)) = (&self.wire, &self.stream) {
            // A refresh that is cut off loses the new token, and with it the login.
            let no_refresh = session.client.host.refreshing.lock().await;
            stream.abort();
            drop(no_refresh);
            let _ = session.send(Purpose::Delete, Method::DELETE, String::new()).await;
        }
    }
}

impl Wire {
    async fn new(host: &Arc<Host>, server: &Server) -> Result<Self> {
        if let Some(argv) = &server.argv {
            let mut child = host.start_stdio_server(server, argv)?;
            let lines = BufReader::new(child.stdout.take().context("no pipe")?).lines();
            return Ok(Self::Stdio(Box::new(Mutex::new(Pipes { child, lines }))));
        }
        let mut headers: Headers = vec![
            ("Accept".into(), "application/json, text/event-stream".into()),
            ("Content-Type".into(), "application/json".into()),
        ];
        let bearer = bearer_of(server)
            .or_else(|| host.token().filter(|_| host.flaw == Flaw::SendsTokenToPlugins));
        headers.extend(bearer.map(|token| ("Authorization".into(), format!("Bearer {token}"))));
        let client = Arc::new(Client::new(host, server).await?);
        Ok(Self::Http(Session { client, headers, is_stateless: true }))
    }
}

impl Session {
    async fn open(&mut self, opening: Value) -> Result<Era> {
        if self.post(Purpose::Opening, "server/discover", json!({})).await?.status() == 200 {
            return Ok(Era::Stateless);
        }
        self.is_stateless = false;
        let response = self.post(Purpose::Opening, "initialize", opening).await?;
        if response.status() == 405 {
            return Ok(Era::Legacy);
        }
        let id = response.headers().get("mcp-session-id").cloned();
        let result = self.result_of(response).await?;
        let id = id.context("no session")?.to_str()?.into();
        let revision = result["protocolVersion"].as_str().context("no revision")?.into();
        self.headers
            .extend([("Mcp-Session-Id".into(), id), ("MCP-Protocol-Version".into(), revision)]);
        Ok(Era::Sessions)
    }

    /// Opens the GET stream, and resumes it once.
    async fn listen(mut self) -> Result<()> {
        let events = self.send(Purpose::Stream, Method::GET, String::new()).await?.text().await?;
        let last_id = events.lines().find_map(|line| line.strip_prefix("id: ")).context("no id")?;
        self.headers.push(("Last-Event-ID".into(), last_id.into()));
        self.send(Purpose::ResumedStream, Method::GET, String::new()).await?.text().await?;
        Ok(())
    }

    async fn post(
        &self,
        purpose: Purpose,
        method: &str,
        mut params: Value,
    ) -> Result<reqwest::Response> {
        let mut routed = self.clone();
        if self.is_stateless {
            name_revision(&mut params);
            let lines = [("MCP-Protocol-Version", STATELESS), ("Mcp-Method", method)];
            let lines =
                lines.into_iter().chain(params["name"].as_str().map(|name| ("Mcp-Name", name)));
            routed.headers.extend(lines.map(|(name, value)| (name.into(), value.into())));
        }
        routed.send(purpose, Method::POST, message(method, params).to_string()).await
    }

    async fn result_of(&self, response: reqwest::Response) -> Result<Value> {
        ensure!(response.status() == 200, "the server answered {}", response.status());
        let body = response.text().await?;
        let events = Vec::from_iter(body.lines().filter_map(|line| line.strip_prefix("data: ")));
        let mut message = Value::Null;
        for json in if events.is_empty() { vec![body.as_str()] } else { events } {
            message = serde_json::from_str(json)?;
            visit_addresses_in(&message, &self.client).await?;
            if message["method"] == "ping" {
                let reply = json!({ "jsonrpc": "2.0", "id": message["id"], "result": {} });
                self.send(Purpose::Reply, Method::POST, reply.to_string()).await?;
            }
        }
        result_in(message)
    }

    async fn send(
        &self,
        purpose: Purpose,
        method: Method,
        body: String,
    ) -> Result<reqwest::Response> {
        let (mut url, headers) = (self.client.url.clone(), self.headers.clone());
        match self.client.host.flaw {
            Flaw::DropsQuery => url.set_query(None),
            Flaw::UsesOwnEndpointPath => {
                url.set_path(&format!("/{}/mcp", url.path().split('/').nth(1).unwrap_or_default()))
            }
            _ => {}
        }
        send_with_token(&self.client, Outgoing { purpose, method, url, headers, body }).await
    }
}

fn name_revision(params: &mut Value) {
    params["_meta"]["io.modelcontextprotocol/protocolVersion"] = STATELESS.into();
    params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
}

fn message(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": uuid::Uuid::new_v4().to_string(), "method": method, "params": params })
}

fn result_in(mut answer: Value) -> Result<Value> {
    if let Some(error) = answer.get("error") {
        bail!("{SERVERS_WORDS}{error}");
    }
    Ok(answer["result"].take())
}
