//! The bridge before a real `rmcp` server, with a gateway between them that goes wrong at random.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use http::StatusCode;
use parking_lot::Mutex;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::{Bridge, PATIENCE};
use crate::server::STATELESS;

const CALLS: u64 = 60;

/// How often the tool has acted for each call.
#[derive(Clone, Default)]
struct Counter(Arc<Mutex<BTreeMap<u64, usize>>>);

impl ServerHandler for Counter {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let number = request.arguments.unwrap()["number"].as_u64().unwrap();
        *self.0.lock().entry(number).or_default() += 1;
        match &*request.name {
            "hang" => context.ct.cancelled().await,
            "announce" => _ = context.peer.notify_prompt_list_changed().await,
            _ => {}
        }
        Ok(CallToolResult::success(Vec::new()).into())
    }
}

struct Gateway {
    server: StreamableHttpService<Counter, LocalSessionManager>,
    counter: Counter,
    /// Cuts every answer that is under way.
    cut: CancellationToken,
    token: usize,
    token_file: PathBuf,
    faults: Option<TestRng>,
    sessions_ended: usize,
}

fn server_of(counter: &Counter) -> StreamableHttpService<Counter, LocalSessionManager> {
    let (counter, settings) = (counter.clone(), StreamableHttpServerConfig::default());
    let settings = settings.with_sse_retry(Some(Duration::from_millis(50)));
    StreamableHttpService::new(move || Ok(counter.clone()), Arc::default(), settings)
}

impl Gateway {
    fn expire_token(&mut self) {
        self.token += 1;
        let draft = self.token_file.with_extension("new");
        std::fs::write(
            &draft,
            json!({ "Authorization": format!("Bearer made-up-{}", self.token) }).to_string(),
        )
        .unwrap();
        std::fs::rename(draft, &self.token_file).unwrap();
    }
}

async fn pass(gateway: Arc<Mutex<Gateway>>, request: Request) -> Response {
    let (fault, token, server, cut) = {
        let gateway = &mut *gateway.lock();
        let fault = gateway.faults.as_mut().map_or(u8::MAX, |random| random.random_range(0..24));
        match fault {
            0 | 1 => gateway.expire_token(),
            2 => std::mem::take(&mut gateway.cut).cancel(),
            3 => gateway.server = server_of(&gateway.counter),
            4 => {
                std::mem::take(&mut gateway.cut).cancel();
                gateway.server = server_of(&gateway.counter);
            }
            _ => {}
        }
        (
            fault,
            format!("Bearer made-up-{}", gateway.token),
            gateway.server.clone(),
            gateway.cut.clone(),
        )
    };
    let is_delete = request.method() == "DELETE";
    let mut response = match fault {
        1 => (StatusCode::FOUND, [("location", "/login")]).into_response(),
        _ if request.headers()["authorization"] != *token => {
            StatusCode::UNAUTHORIZED.into_response()
        }
        5 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        6 => StatusCode::CONFLICT.into_response(),
        _ => server.handle(request).await.map(Body::new),
    };
    gateway.lock().sessions_ended += usize::from(is_delete && response.status().is_success());
    if fault == 7 {
        response = (StatusCode::BAD_GATEWAY, r#"{"error":{"code":502}}"#).into_response();
    }
    // So that no idle connection is counted.
    response.headers_mut().insert("connection", "close".parse().unwrap());
    let pieces = match fault {
        8 => 0,
        9 => 1,
        _ => usize::MAX,
    };
    response.map(|body| {
        let passed = body.into_data_stream().take(pieces).take_until(cut.clone().cancelled_owned());
        let ending = futures::stream::once(async move {
            tokio::task::yield_now().await;
            if pieces < 2 || cut.is_cancelled() {
                Err(axum::Error::new("cut"))
            } else {
                Ok(Default::default())
            }
        });
        Body::from_stream(passed.chain(ending))
    })
}

impl Bridge {
    async fn start_call(&mut self, tool: &str, number: u64, meta: &Value) {
        let params = json!({ "name": tool, "arguments": { "number": number }, "_meta": meta });
        self.tell(json!({ "id": number, "method": "tools/call", "params": params })).await;
    }

    /// All that it says, up to the answer to `id`.
    async fn hear_until(&mut self, id: u64) -> Vec<Value> {
        let mut heard = Vec::<Value>::new();
        while heard.last().is_none_or(|last| last["id"] != id) {
            let message = self.hear().await;
            assert!(
                message["jsonrpc"] == "2.0"
                    && ["result", "error", "method"].iter().any(|key| message.get(key).is_some()),
                "{message}"
            );
            heard.push(message);
        }
        heard
    }

    async fn cancel(&mut self, id: u64) {
        self.tell(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }))
            .await;
    }

    /// Calls until one works, with its notification if there is a session.
    async fn recover(&mut self, first: u64, meta: &Value) {
        let has_session = meta.get("io.modelcontextprotocol/protocolVersion").is_none();
        for number in first.. {
            self.start_call(if has_session { "announce" } else { "plain" }, number, meta).await;
            let heard = self.hear_until(number).await;
            let is_announced = heard
                .iter()
                .any(|message| message["method"] == "notifications/prompts/list_changed");
            if heard[heard.len() - 1]["result"].is_object() && is_announced == has_session {
                return;
            }
            sleep(Duration::from_millis(50)).await;
        }
    }

    async fn settled_descriptors(&self) -> usize {
        let mut least = usize::MAX;
        for _ in 0..10 {
            sleep(Duration::from_millis(20)).await;
            least = least.min(
                std::fs::read_dir(format!("/proc/{}/fd", self.process.id().unwrap()))
                    .unwrap()
                    .count(),
            );
        }
        least
    }
}

#[rstest::rstest]
#[tokio::test]
async fn it_heals_and_no_tool_acts_twice(
    #[values(1, 2, 3)] seed: u8,
    #[values("2025-11-25", STATELESS)] revision: &str,
) {
    let (folder, counter) = (tempfile::tempdir().unwrap(), Counter::default());
    let token_file = folder.path().join("token");
    let helper = format!("cat '{}'", token_file.display());
    let mut gateway = Gateway {
        server: server_of(&counter),
        counter: counter.clone(),
        cut: CancellationToken::new(),
        token: 0,
        token_file,
        faults: None,
        sessions_ended: 0,
    };
    gateway.expire_token();
    let (gateway, listener) = (
        Arc::new(Mutex::new(gateway)),
        tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(),
    );
    let (url, shared) = (format!("http://{}/mcp", listener.local_addr().unwrap()), gateway.clone());
    let router = axum::Router::new().fallback(move |request| pass(shared.clone(), request));
    tokio::spawn(axum::serve(listener, router).into_future());

    let mut bridge = Bridge::at(&url, &["--helper", &helper], &[]);
    let client = json!({ "name": "test", "version": "1" });
    let mut meta = json!({ "io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": {}, "io.modelcontextprotocol/clientInfo": client });
    if revision != STATELESS {
        meta = json!({});
        let params =
            json!({ "protocolVersion": revision, "capabilities": {}, "clientInfo": client });
        bridge.tell(json!({ "id": 0, "method": "initialize", "params": params })).await;
        bridge.hear_until(0).await;
        bridge.tell(json!({ "method": "notifications/initialized" })).await;
    }
    timeout(PATIENCE, bridge.recover(1000, &meta)).await.unwrap();
    let descriptors = bridge.settled_descriptors().await;

    gateway.lock().faults = Some(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    for number in 1..=CALLS {
        let hangs = number % 10 == 0;
        bridge.start_call(if hangs { "hang" } else { "plain" }, number, &meta).await;
        // As a host does, it gives up on a call that takes too long.
        if timeout(Duration::from_millis(if hangs { 30 } else { 300 }), bridge.hear_until(number))
            .await
            .is_err()
        {
            bridge.cancel(number).await;
        }
    }
    gateway.lock().faults = None;

    timeout(PATIENCE, bridge.recover(2000, &meta)).await.unwrap();
    let is_back = async { while bridge.settled_descriptors().await > descriptors {} };
    timeout(PATIENCE, is_back).await.unwrap();
    gateway.lock().expire_token();
    bridge.end().await;
    assert_eq!(gateway.lock().sessions_ended, usize::from(revision != STATELESS));
    let acts = counter.0.lock();
    assert!(acts.range(..=CALLS).count() > 0 && acts.values().all(|&times| times == 1), "{acts:?}");
}
