//! An MCP server with one tool, whose answer each test chooses.

use hostcheck_reference::config::ServerConfig;
use hostcheck_reference::{Config, Host};
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

pub const STATELESS: &str = "2026-07-28";

pub fn answer(request: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}

pub fn json_answer(request: &Value, result: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(answer(request, result))
}

pub async fn serving(
    on_call: impl Fn(&Value) -> ResponseTemplate + Send + Sync + 'static,
) -> MockServer {
    let respond = move |request: &Request| {
        let message: Value = request.body_json().unwrap();
        let result = match message["method"].as_str() {
            Some("tools/call") => return on_call(&message),
            Some("server/discover") => json!({
                "supportedVersions": [STATELESS],
                "capabilities": { "tools": {} },
            }),
            Some("tools/list") => json!({ "tools": [{ "name": "tool", "inputSchema": {} }] }),
            _ => return ResponseTemplate::new(202),
        };
        let mut whole = json!({ "resultType": "complete", "ttlMs": 0, "cacheScope": "private" });
        whole.as_object_mut().unwrap().extend(result.as_object().unwrap().clone());
        json_answer(&message, whole)
    };
    let server = MockServer::builder().start().await;
    Mock::given(matchers::method("POST")).respond_with(respond).mount(&server).await;
    server
}

pub fn config_for(server: &MockServer) -> Config {
    let url = format!("{}/mcp", server.uri()).parse().unwrap();
    Config::builder().server("s", ServerConfig::http(url)).build().unwrap()
}

pub async fn connected_to(server: &MockServer) -> Host {
    let host = Host::new(config_for(server)).unwrap();
    host.connect("s").await.unwrap();
    host
}
