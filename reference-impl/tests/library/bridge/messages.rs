//! What the bridge makes of odd messages and streams.

use rstest::rstest;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::{Bridge, done};
use crate::server::{STATELESS, answer, connected_to, json_answer, serving};

#[rstest]
#[tokio::test]
async fn every_legal_stream_is_read(
    #[values(
        "\u{feff}",
        ": hi\n\n",
        "ping: 1\n\n",
        "keepalive\n\n",
        "data\n\n",
        "id\n\n",
        "retry: 1.5\n\n",
        "retry:\n\n",
        "event: a\nevent: message\n",
        "id: 1\rid: 2\r",
        " \n\n",
        "event: audit\ndata: {\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\n"
    )]
    before: &'static str,
) {
    let server = serving(move |request| {
        let result = json!({ "content": [], "resultType": "complete" });
        let stream = format!("{before}data: {}\n\nping: 1\n\n", answer(request, result));
        ResponseTemplate::new(200).set_body_raw(stream, "text/event-stream")
    })
    .await;
    assert_eq!(Bridge::start(&server, &[], &[]).call().await["result"]["content"], json!([]));
    connected_to(&server).await.call("s", "tool", None, Default::default()).await.unwrap();
}

#[rstest]
#[case(403, r#"{"error":{"code":403,"message":"no entry"}}"#, "403 Forbidden: no entry")]
#[case(200, r#"{"error":{"code":403}}"#, "no JSON-RPC response")]
#[case(200, "[1,2]", "no JSON-RPC response")]
#[case(200, r#"{"jsonrpc":"2.0","id":1}"#, "malformed")]
#[case(200, r#"{"jsonrpc":"2.0","id":7,"result":{}}"#, "no JSON-RPC response")]
#[case(202, "", "no JSON-RPC response")]
#[case(
    400,
    r#"{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"its own"},"trace":1}"#,
    "its own"
)]
#[tokio::test]
async fn whatever_a_gateway_says_the_host_gets_one_valid_error(
    #[case] status: u16,
    #[case] body: &'static str,
    #[case] words: &str,
) {
    let server =
        serving(move |_| ResponseTemplate::new(status).set_body_raw(body, "application/json"))
            .await;
    let error = Bridge::start(&server, &[], &[]).call().await;
    assert_eq!(
        (&error["jsonrpc"], &error["id"], error.as_object().unwrap().len()),
        (&json!("2.0"), &json!(1), 3)
    );
    assert!(error["error"]["message"].as_str().unwrap().contains(words), "{error}");
}

#[tokio::test]
async fn a_bad_line_gets_an_error_and_costs_no_other() {
    let server = serving(done).await;
    let mut bridge = Bridge::start(&server, &[], &[]);
    let filler = "x".repeat(17 << 20);
    for (line, id, code) in [
        (b"{ half".to_vec(), Value::Null, -32700),
        (vec![0xff, 0xfe], Value::Null, -32700),
        (b"[]".to_vec(), Value::Null, -32600),
        (br#"{"id":4,"method":"ping"}"#.to_vec(), json!(4), -32600),
        (
            format!(
                r#"{{"method":"m","params":{{"id":1,"a":"{filler}"}},"jsonrpc":"2.0","id":5}}"#
            )
            .into(),
            json!(5),
            -32600,
        ),
    ] {
        bridge.write(&[&line[..], b"\r\n"].concat()).await;
        let error = bridge.hear().await;
        assert_eq!((&error["id"], &error["error"]["code"]), (&id, &json!(code)));
    }
    assert!(bridge.call().await["result"].is_object());
}

#[tokio::test]
async fn a_call_keeps_its_headers_and_text_and_loses_its_context() {
    let tool = |name, a: Value, b: Value| json!({ "name": name, "inputSchema": { "properties": { "a": a, "b": b } } });
    let marked = |kind, name| json!({ "type": kind, "x-mcp-header": name });
    let tools = [
        tool("good", marked("string", "A"), marked("integer", "B")),
        tool("space", marked("string", "A B"), json!({})),
        tool("twice", marked("string", "A"), marked("string", "a")),
        tool("number", marked("number", "A"), json!({})),
        tool("nested", json!({ "items": marked("string", "A") }), json!({})),
    ];
    let server = MockServer::builder().start().await;
    let listed = json_answer(&json!({ "id": 1 }), json!({ "tools": tools }));
    Mock::given(matchers::any()).respond_with(listed).mount(&server).await;
    let mut bridge = Bridge::start(&server, &[], &[]);
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": STATELESS, "openai/entitlementContext": "granted" });
    bridge.tell(json!({ "id": 1, "method": "tools/list", "params": { "_meta": meta } })).await;
    assert_eq!(bridge.hear().await["result"]["tools"], json!([tools[0]]));

    let arguments = r#"{"a":"x","b":42.0,"text":"half \ud83d"}"#;
    let params = format!(r#"{{"name":"good","arguments":{arguments},"_meta":{meta}}}"#);
    bridge
        .write(
            format!(
                "{{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{params}}}\n"
            )
            .as_bytes(),
        )
        .await;
    bridge.hear().await;
    let call = server.received_requests().await.unwrap().remove(1);
    assert_eq!(
        ["mcp-name", "mcp-param-a", "mcp-param-b"].map(|name| &call.headers[name]),
        ["good", "x", "42"]
    );
    assert!(call.headers["user-agent"].to_str().unwrap().starts_with("hostcheck-reference/"));
    let body = String::from_utf8(call.body).unwrap();
    assert!(body.contains(arguments) && !body.contains("granted"), "{body}");
}

#[tokio::test]
async fn a_secret_that_the_server_repeats_is_masked_however_it_is_written() {
    const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"a":"is made+up/key","b":"made\u002bup\/key","c":"?k=made%2Bup%2Fkey","d":"\"session_id\""}}"#;
    let server =
        serving(|_| ResponseTemplate::new(200).set_body_raw(ANSWER, "application/json")).await;
    let options = ["--header-env", "Cookie=COOKIE"];
    let answer =
        Bridge::start(&server, &options, &[("COOKIE", "session_id=made+up/key")]).call().await;
    assert_eq!(
        answer["result"],
        json!({ "a": "is <redacted>", "b": "<redacted>", "c": "?k=<redacted>", "d": "\"session_id\"" })
    );
}

#[tokio::test]
async fn an_error_names_its_cause() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://{}/mcp?key=made-up", closed.local_addr().unwrap());
    let error = Bridge::at(&url, &[], &[]).call().await.to_string();
    assert!(error.contains("refused") && !error.contains("made-up"), "{error}");
}
