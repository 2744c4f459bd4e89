//! What the bridge passes on stays as it was, and a host on stdio misses nothing.

use rstest::rstest;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use super::Bridge;
use crate::server::{STATELESS, json_answer};

const KEY: &str = "made-up-key-0123456789";

async fn server_that(
    respond: impl Fn(&Request, Value) -> ResponseTemplate + Send + Sync + 'static,
) -> MockServer {
    let server = MockServer::builder().start().await;
    let respond =
        move |request: &Request| respond(request, request.body_json().unwrap_or_default());
    Mock::given(matchers::any()).respond_with(respond).mount(&server).await;
    server
}

fn refusal(asked: &Value, code: i32, message: &str) -> ResponseTemplate {
    let error = json!({ "jsonrpc": "2.0", "id": asked["id"], "error": { "code": code, "message": message } });
    ResponseTemplate::new(400).set_body_json(error)
}

async fn methods_at(server: &MockServer) -> Vec<String> {
    let requests = server.received_requests().await.unwrap();
    let method =
        |request: &Request| Some(request.body_json::<Value>().ok()?["method"].as_str()?.into());
    requests.iter().filter_map(method).collect()
}

#[rstest]
#[case("requestState", "requestState")]
#[case("nextCursor", "cursor")]
#[tokio::test]
async fn a_value_with_a_secret_comes_back_exactly_and_the_host_never_has_it(
    #[case] given: &'static str,
    #[case] returned: &'static str,
) {
    let value = format!("page=2&key={KEY}");
    let server = server_that(move |_, asked| {
        json_answer(&asked, json!({ given: value, "isSame": asked["params"][returned] == *value }))
    })
    .await;
    let mut bridge = Bridge::start(&server, &["--header-env", "X-Key=KEY"], &[("KEY", KEY)]);
    let first = bridge.call().await;
    assert!(!first.to_string().contains(KEY));
    bridge
        .tell(json!({ "id": 2, "method": "m", "params": { returned: first["result"][given] } }))
        .await;
    assert_eq!(bridge.hear().await["result"]["isSame"], true);
}

#[tokio::test]
async fn an_error_that_mentions_a_session_is_passed_on_and_the_call_is_not_repeated() {
    let server = server_that(|_, asked| match asked["method"].as_str() {
        Some("tools/call") => refusal(&asked, -32602, "no debugging session has that name"),
        _ => json_answer(&asked, json!({ "protocolVersion": "2025-11-25" }))
            .insert_header("mcp-session-id", "one"),
    })
    .await;
    let mut bridge = Bridge::start(&server, &[], &[]);
    bridge.tell(json!({ "id": 1, "method": "initialize" })).await;
    bridge.hear().await;
    bridge.tell(json!({ "id": 2, "method": "tools/call" })).await;
    assert_eq!(bridge.hear().await["error"]["code"], -32602);
    assert_eq!(methods_at(&server).await, ["initialize", "tools/call", "ping"]);
}

#[tokio::test]
async fn a_batch_is_answered_with_one_batch() {
    let server = server_that(|_, asked| json_answer(&asked, json!({}))).await;
    let mut bridge = Bridge::start(&server, &[], &[]);
    let ping = |id| json!({ "jsonrpc": "2.0", "id": id, "method": "ping" });
    let batch = json!([ping(1), { "jsonrpc": "2.0", "method": "notice" }, 7, ping(2)]);
    bridge.write(format!("{batch}\n").as_bytes()).await;
    let answers = bridge.hear().await;
    let ids =
        Value::from_iter(answers.as_array().unwrap().iter().map(|answer| answer["id"].clone()));
    assert_eq!(ids, json!([1, null, 2]));
}

#[tokio::test]
async fn a_tool_that_wants_a_header_is_listed_if_the_host_has_not() {
    let server = server_that(|request, asked| match asked["method"].as_str() {
        Some("tools/list") if asked["params"]["cursor"].is_null() => {
            json_answer(&asked, json!({ "tools": [], "nextCursor": "2" }))
        }
        Some("tools/list") => {
            let schema =
                json!({ "properties": { "a": { "type": "string", "x-mcp-header": "A" } } });
            json_answer(&asked, json!({ "tools": [{ "name": "tool", "inputSchema": schema }] }))
        }
        _ if request.headers.contains_key("mcp-param-a") => {
            json_answer(&asked, json!({ "content": [] }))
        }
        _ => refusal(&asked, -32020, "a header is missing"),
    })
    .await;
    let mut bridge = Bridge::start(&server, &[], &[]);
    let params = json!({ "name": "tool", "arguments": { "a": "x" }, "_meta": { "io.modelcontextprotocol/protocolVersion": STATELESS } });
    bridge.tell(json!({ "id": 1, "method": "tools/call", "params": params })).await;
    assert_eq!(bridge.hear().await["result"], json!({ "content": [] }));
    assert_eq!(methods_at(&server).await, ["tools/call", "tools/list", "tools/list", "tools/call"]);
}

#[tokio::test]
async fn a_dropped_subscription_is_opened_again_and_the_host_is_told_what_it_may_have_missed() {
    let server = server_that(|_, asked| {
        let params = json!({ "notifications": { "toolsListChanged": true }, "_meta": { "io.modelcontextprotocol/subscriptionId": asked["id"] } });
        let acknowledgment = json!({ "jsonrpc": "2.0", "method": "notifications/subscriptions/acknowledged", "params": params });
        ResponseTemplate::new(200).set_body_raw(format!("data: {acknowledgment}\n\n"), "text/event-stream")
    })
    .await;
    let mut bridge = Bridge::start(&server, &[], &[]);
    let params = json!({ "_meta": { "io.modelcontextprotocol/protocolVersion": STATELESS } });
    bridge.tell(json!({ "id": 5, "method": "subscriptions/listen", "params": params })).await;
    assert_eq!(bridge.hear().await["method"], "notifications/subscriptions/acknowledged");
    let change = bridge.hear().await;
    assert_eq!(change["method"], "notifications/tools/list_changed");
    assert_eq!(change["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], 5);
    bridge.end().await;
}
