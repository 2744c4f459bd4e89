//! The mocks write MCP by hand, so their normal behaviour is checked against the official client.

use hostcheck_mocks::current::{
    Event, HttpRequest, HttpServers, Journal, MAX_BODY_BYTES, MAX_JOURNAL_BYTES, MockServer,
    PROMPT, REVISIONS, STATELESS_REVISION, TOOL_NAME,
};
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[allow(deprecated, reason = "ring builds with a C compiler alone")]
async fn start(behaviour: Value) -> (Journal, HttpServers) {
    let _ = rustls::crypto::ring::default_provider().install_default();
    let journal = Journal::default();
    let mut server = MockServer::named("s");
    server.behaviour = serde_json::from_value(behaviour).unwrap();
    let servers = HttpServers::start_each(&journal, &[server]).await;
    (journal, servers.unwrap())
}

fn last_request(journal: &Journal) -> HttpRequest {
    let mut events = journal.entries().into_iter().rev().map(|entry| entry.event);
    events
        .find_map(|event| if let Event::Request(request) = event { Some(request) } else { None })
        .unwrap()
}

#[rstest]
#[tokio::test]
async fn the_official_client_calls_the_tool(
    #[values(0, 1, 2)] revision: usize,
    #[values(false, true)] event_replies: bool,
) {
    let revision = REVISIONS[revision];
    let behaviour = json!({ "revision": revision, "event-replies": event_replies });
    let (journal, servers) = start(behaviour).await;
    let lifecycle = ClientLifecycleMode::Auto {
        preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        legacy_version: Some(ProtocolVersion::V_2025_11_25),
    };
    let transport = StreamableHttpClientTransport::from_uri(servers.url("s"));
    let client = ().serve_with_lifecycle(transport, lifecycle).await.unwrap();

    assert_eq!(client.list_all_tools().await.unwrap()[0].name, TOOL_NAME);
    client.call_tool(CallToolRequestParams::new(TOOL_NAME)).await.unwrap();
    assert!(journal.entries().iter().any(|entry| matches!(entry.event, Event::ToolCalled { .. })));
    assert!(last_request(&journal).header("mcp-protocol-version").eq([revision]));
}

#[rstest]
#[case::repeated_lines("X-Key: 1\r\nx-key: 2", 405, r#"("x-key", "1"), ("x-key", "2")"#)]
#[case::not_http("bad name: leaked", 400, "leaked")]
#[tokio::test]
async fn a_raw_request_is_journalled(#[case] lines: &str, #[case] status: u16, #[case] kept: &str) {
    let (journal, servers) = start(json!({})).await;
    let address = servers.origin("s").replace("http://", "");
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    let request = format!("GET /s/mcp HTTP/1.1\r\nConnection: close\r\n{lines}\r\n\r\n");
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_end(&mut Vec::new()).await.unwrap();
    journal.until(|entries| !entries.is_empty()).await;
    let request = last_request(&journal);
    assert!(request.status == Some(status) && format!("{request:?}").contains(kept), "{request:?}");
}

#[tokio::test]
async fn a_long_body_is_refused_and_a_full_journal_says_so() {
    let (journal, servers) = start(json!({})).await;
    let post = |size| reqwest::Client::new().post(servers.url("s")).body(vec![b' '; size]).send();
    let _ = post(MAX_BODY_BYTES + 1).await;
    assert_eq!(last_request(&journal).status, Some(413));
    assert!(!journal.overflowed());
    for _ in 0..MAX_JOURNAL_BYTES / MAX_BODY_BYTES {
        post(MAX_BODY_BYTES).await.unwrap();
    }
    assert!(journal.overflowed());
}

#[rstest]
#[case::short(1024, None)]
#[case::long(MAX_BODY_BYTES, Some("close"))]
#[case::refused(MAX_BODY_BYTES + 1, Some("close"))]
#[tokio::test]
async fn a_long_body_ends_its_connection(#[case] size: usize, #[case] wanted: Option<&str>) {
    let (_, servers) = start(json!({})).await;
    let post = reqwest::Client::new().post(servers.url("s")).body(vec![b' '; size]);
    let answer = post.send().await.unwrap();
    assert_eq!(answer.headers().get("connection").map(|value| value.to_str().unwrap()), wanted);
}

#[tokio::test]
async fn a_server_with_sessions_turns_a_stateless_request_away() {
    let (_, servers) = start(json!({})).await;
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    let post = reqwest::Client::new().post(servers.url("s")).json(&list);
    let answer = post.header("mcp-protocol-version", STATELESS_REVISION).send().await.unwrap();
    assert_eq!(answer.status(), 400);
}

#[rstest]
#[case::whole("", "", true)]
#[case::no_state("&state=s", "", true)]
#[case::unknown_client("client_id=", "client_id=other", false)]
#[case::other_callback("%2Fcb", "%2Fother", false)]
#[case::no_pkce("code_challenge=", "x=", false)]
#[case::plain_pkce("S256", "plain", false)]
#[tokio::test]
async fn a_correct_issuer_approves_only_a_sound_login(
    #[case] old: &str,
    #[case] new: &str,
    #[case] is_approved: bool,
) {
    let (_, servers) = start(json!({ "oauth": { "at": "same-origin" } })).await;
    let browser =
        reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build().unwrap();
    let registration = browser
        .post(format!("{}/oauth/register", servers.origin("s")))
        .json(&json!({ "redirect_uris": ["http://127.0.0.1:1/cb"] }));
    let client: Value = registration.send().await.unwrap().json().await.unwrap();
    let query = format!(
        "response_type=code&client_id={}&redirect_uri=http%3A%2F%2F127.0.0.1%3A1%2Fcb&code_challenge={}&code_challenge_method=S256&resource={}&state=s",
        client["client_id"].as_str().unwrap(),
        "a".repeat(43),
        servers.url("s")
    );
    let page = format!("{}/oauth/authorize?{}", servers.origin("s"), query.replacen(old, new, 1));
    let answer = browser.get(page).send().await.unwrap();
    let callback = answer.headers().get("location").map_or("", |address| address.to_str().unwrap());
    assert_eq!(callback.contains("code=") && callback.contains("iss="), is_approved, "{callback}");
}

#[tokio::test]
async fn a_stream_repeats_no_id_and_logs_only_as_the_server_declared() {
    let (_, servers) = start(json!({})).await;
    let (client, url) = (reqwest::Client::new(), servers.url("s"));
    let opening = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize" });
    let opened = client.post(&url).json(&opening).send().await.unwrap();
    assert!(opened.json::<Value>().await.unwrap()["result"]["capabilities"]["logging"].is_object());
    for id in ["id: 1\n", "id: 2\n"] {
        let stream = client.get(&url).header("mcp-session-id", "session-1").send();
        let event = stream.await.unwrap().chunk().await.unwrap().unwrap();
        assert!(event.starts_with(id.as_bytes()), "{event:?}");
    }
}

#[rstest]
#[case("/v1/responses", "/output/0/name")]
#[case("/v1/messages", "/content/0/name")]
#[case("/v1beta/models/m:generateContent", "/candidates/0/content/parts/0/functionCall/name")]
#[tokio::test]
async fn the_model_answers_without_a_stream_in_each_dialect(
    #[case] path: &str,
    #[case] name_at: &str,
) {
    let (journal, _) = start(json!({})).await;
    let model = hostcheck_mocks::current::Model::start(&journal).await.unwrap();
    model.call_next_by_name("s_probe", &json!({}));
    for (tools, called) in [(Value::Null, None), (json!([]), Some(&json!("s_probe")))] {
        let request = reqwest::Client::new()
            .post(model.url() + path)
            .json(&json!({ "stream": false, "tools": tools }));
        let answer: Value = request.send().await.unwrap().json().await.unwrap();
        assert_eq!(answer.pointer(name_at), called);
    }
}

#[tokio::test]
async fn a_request_between_two_turns_does_not_get_the_next_call() {
    let (journal, _) = start(json!({})).await;
    let model = hostcheck_mocks::current::Model::start(&journal).await.unwrap();
    model.call_next_by_name("s_probe", &json!({}));
    for (last, is_called) in [("Suggest what the user may type.", false), (PROMPT, true)] {
        let turns = [("user", PROMPT), ("assistant", "done"), ("user", last)];
        let messages = turns.map(|(role, content)| json!({ "role": role, "content": content }));
        let request = reqwest::Client::new()
            .post(model.url() + "/v1/chat/completions")
            .json(&json!({ "messages": messages, "tools": [] }));
        let answer = request.send().await.unwrap().text().await.unwrap();
        assert_eq!(answer.contains("s_probe"), is_called);
    }
}

#[rstest]
#[tokio::test]
async fn a_shared_login_page_is_for_the_server_that_it_names(#[values("a", "b")] name: &str) {
    let with_issuer = |name, is_shared: bool| {
        let behaviour = json!({ "oauth": { "at": "other-origin", "shared": is_shared } });
        let mut server = MockServer::named(name);
        server.behaviour = serde_json::from_value(behaviour).unwrap();
        server
    };
    let (journal, both) = (Journal::default(), [with_issuer("a", false), with_issuer("b", true)]);
    let servers = HttpServers::start_each(&journal, &both).await.unwrap();
    let address = servers.other_origin("a").replace("http://", "");
    let page = format!("/oauth/authorize?resource={}", servers.url(name));
    let request = format!("GET {page} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n");
    let mut stream = tokio::net::TcpStream::connect(address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream.read_to_end(&mut Vec::new()).await.unwrap();
    assert_eq!(last_request(&journal).server.as_deref(), Some(name));
}
