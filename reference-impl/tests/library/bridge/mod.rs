//! `hostcheck-reference bridge`, as a host that speaks stdio meets it.

#[cfg(target_os = "linux")]
mod faults;
#[cfg(unix)]
mod login;
mod manual;
mod messages;
mod secrets;
mod tokens;
mod unchanged;

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

use crate::server::{STATELESS, answer, json_answer, serving};

const HELPER: &str = r#"echo '{"X-Key":"from-helper"}'"#;
const PATIENCE: Duration = Duration::from_secs(20);

struct Bridge {
    process: Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Bridge {
    fn start(server: &MockServer, options: &[&str], variables: &[(&str, &str)]) -> Self {
        Self::at(&server.uri(), options, variables)
    }

    fn at(server: &str, options: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_hostcheck-reference"));
        command.args(["bridge", server]).args(options).envs(variables.iter().copied());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut process = command.spawn().unwrap();
        Self { lines: BufReader::new(process.stdout.take().unwrap()).lines(), process }
    }

    async fn tell(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.write(format!("{message}\n").as_bytes()).await;
    }

    async fn write(&mut self, bytes: &[u8]) {
        self.process.stdin.as_mut().unwrap().write_all(bytes).await.unwrap();
    }

    async fn hear(&mut self) -> Value {
        let line = tokio::time::timeout(PATIENCE, self.lines.next_line()).await.unwrap();
        serde_json::from_str(&line.unwrap().unwrap()).unwrap()
    }

    async fn call(&mut self) -> Value {
        let meta = json!({ "io.modelcontextprotocol/protocolVersion": STATELESS });
        let params = json!({ "name": "tool", "_meta": meta });
        self.tell(json!({ "id": 1, "method": "tools/call", "params": params })).await;
        self.hear().await
    }

    async fn end(mut self) {
        assert!(
            tokio::time::timeout(PATIENCE, self.process.wait()).await.unwrap().unwrap().success()
        );
    }
}

fn done(request: &Value) -> ResponseTemplate {
    json_answer(request, json!({ "content": [], "unknownKey": 1 }))
}

#[tokio::test]
async fn a_stateless_call_carries_every_header_and_passes_no_proxy() {
    let (server, proxy) = (serving(done).await, MockServer::builder().start().await);
    let options = ["--helper", HELPER, "--header-env", "X-Team=TEAM"];
    let variables = [("TEAM", "search"), ("HTTP_PROXY", &proxy.uri()), ("NO_PROXY", "")];
    let mut bridge = Bridge::start(&server, &options, &variables);
    assert_eq!(bridge.call().await["result"], json!({ "content": [], "unknownKey": 1 }));
    bridge.end().await;

    let headers = &server.received_requests().await.unwrap()[0].headers;
    let names = ["x-key", "x-team", "mcp-protocol-version", "mcp-method", "mcp-name"];
    let sent = names.map(|name| headers[name].to_str().unwrap());
    assert_eq!(sent, ["from-helper", "search", STATELESS, "tools/call", "tool"]);
    assert!(proxy.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_answer_with_half_an_emoji_arrives_as_it_was_sent() {
    const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"text":"cut \ud83d"}}"#;
    let server = MockServer::builder().start().await;
    let answer = ResponseTemplate::new(200).set_body_raw(ANSWER, "application/json");
    Mock::given(matchers::any()).respond_with(answer).mount(&server).await;
    let mut bridge = Bridge::start(&server, &[], &[]);
    bridge.tell(json!({ "id": 1, "method": "ping" })).await;
    assert_eq!(bridge.lines.next_line().await.unwrap().unwrap(), ANSWER);
    bridge.end().await;
}

#[rstest::rstest]
#[tokio::test]
async fn a_session_passes_messages_both_ways_and_is_closed(
    #[values("2025-06-18", "2025-11-25")] revision: &'static str,
) {
    let server = MockServer::builder().start().await;
    let ping = json!({ "jsonrpc": "2.0", "id": "p", "method": "ping" });
    let notice = json!({ "jsonrpc": "2.0", "method": "notifications/tools/list_changed" });
    let events = |text| ResponseTemplate::new(200).set_body_raw(text, "text/event-stream");
    let (sent_ping, sent_notice) = (ping.clone(), notice.clone());
    let respond = move |request: &Request| {
        let message: Value = request.body_json().unwrap_or_default();
        match (request.method.as_str(), message["method"].as_str()) {
            ("GET", _) => events(format!("retry: 60000\ndata: {sent_notice}\n\n")),
            (_, Some("initialize")) => {
                json_answer(&message, json!({ "protocolVersion": revision }))
                    .insert_header("mcp-session-id", "one")
            }
            (_, Some("tools/list")) => {
                events(format!("data: {sent_ping}\n\ndata: {}\n\n", answer(&message, json!({}))))
            }
            _ => ResponseTemplate::new(202),
        }
    };
    Mock::given(matchers::header("x-key", "from-helper"))
        .respond_with(respond)
        .mount(&server)
        .await;

    let mut bridge = Bridge::start(&server, &["--helper", HELPER], &[]);
    bridge.tell(json!({ "id": 1, "method": "initialize" })).await;
    assert_eq!(bridge.hear().await["result"]["protocolVersion"], revision);
    bridge.tell(json!({ "method": "notifications/initialized" })).await;
    assert_eq!(bridge.hear().await, notice);
    bridge.tell(json!({ "id": 2, "method": "tools/list" })).await;
    assert_eq!(bridge.hear().await, ping);
    assert_eq!(bridge.hear().await["id"], 2);
    bridge.tell(json!({ "id": "p", "result": {} })).await;
    bridge.end().await;

    let requests = server.received_requests().await.unwrap();
    let [_, later @ .., pong, last] = &requests[..] else { panic!("{requests:?}") };
    assert_eq!(pong.body_json::<Value>().unwrap()["id"], "p");
    assert_eq!(last.method, "DELETE");
    for request in later.iter().chain([pong, last]) {
        assert_eq!(request.headers["mcp-session-id"], "one");
        assert_eq!(request.headers["mcp-protocol-version"], revision);
    }
}

#[tokio::test]
async fn a_helpers_failure_is_named_and_nothing_is_sent() {
    let server = serving(done).await;
    let mut bridge = Bridge::start(&server, &["--helper", "exit 1"], &[]);
    let error = bridge.call().await["error"]["message"].to_string();
    assert!(error.contains("the headers helper exited with a failure"), "{error}");
    assert!(server.received_requests().await.unwrap().is_empty());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn it_ends_at_a_signal_and_leaves_no_helper() {
    let (server, folder) = (serving(done).await, tempfile::tempdir().unwrap());
    let file = folder.path().join("id");
    let helper = format!("echo $$ > '{}'; exec sleep 60", file.display());
    let mut bridge = Bridge::start(&server, &["--helper", &helper], &[]);
    bridge.tell(json!({ "id": 1, "method": "initialize" })).await;
    let id = crate::helper::written_to(&file).await;
    duct::cmd!("sh", "-c", format!("kill {}", bridge.process.id().unwrap())).run().unwrap();
    bridge.end().await;
    crate::helper::assert_ends(&id).await;
}
