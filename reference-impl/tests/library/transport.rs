//! What servers may answer, and what OAuth asks of the HTTP client.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use hostcheck_reference::{Host, HttpClient};
use rmcp::transport::auth::AuthorizationManager;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpError};
use rstest::rstest;
use serde_json::{Value, json};
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use crate::server::{answer, config_for, connected_to, json_answer, serving};

fn saying(text: &str) -> Value {
    json!({ "resultType": "complete", "content": [{ "type": "text", "text": text }] })
}

async fn call(server: &MockServer) -> Value {
    let host = connected_to(server).await;
    json!(host.call("s", "tool", None, Default::default()).await.unwrap())["content"][0]["text"]
        .clone()
}

async fn always(response: ResponseTemplate) -> (MockServer, HttpClient, Arc<str>) {
    let server = MockServer::builder().start().await;
    Mock::given(matchers::any()).respond_with(response).mount(&server).await;
    let (http, uri) = (HttpClient::new(&server.uri().parse().unwrap()).unwrap(), server.uri());
    (server, http, uri.into())
}

#[tokio::test]
async fn a_media_type_is_read_in_any_letter_case() {
    let server = serving(|request| {
        let events = format!("data: {}\n\n", answer(request, saying("done")));
        ResponseTemplate::new(200).set_body_raw(events, "Text/Event-Stream; charset=utf-8")
    });
    assert_eq!(call(&server.await).await, "done");
}

#[tokio::test]
async fn a_tool_may_ask_for_another_round_trip() {
    let server = serving(|request| match request["params"]["requestState"].as_str() {
        Some(state) => json_answer(request, saying(state)),
        None => {
            json_answer(request, json!({ "resultType": "input_required", "requestState": "two" }))
        }
    });
    assert_eq!(call(&server.await).await, "two");
}

#[rstest]
#[case::many_events("\n\n", true)]
#[case::one_event("\n", false)]
#[tokio::test]
async fn an_event_is_bounded_and_a_stream_is_not(#[case] ending: &str, #[case] is_read: bool) {
    let body = format!("data: {}{ending}", "x".repeat(1 << 20)).repeat(17) + "\n";
    let (_server, http, uri) =
        always(ResponseTemplate::new(200).set_body_raw(body, "text/event-stream")).await;
    let events = http.get_stream(uri, None, None, None, Default::default()).await.unwrap();
    assert_eq!(events.all(async |event| event.is_ok()).await, is_read);
}

#[tokio::test]
async fn a_demand_for_more_scope_reaches_rmcp_as_such() {
    let challenge = r#"Bearer error="insufficient_scope", scope="files:write""#;
    let (_server, http, uri) =
        always(ResponseTemplate::new(403).insert_header("www-authenticate", challenge)).await;
    let error = http.delete_session(uri, "s".into(), None, Default::default()).await.unwrap_err();
    let StreamableHttpError::InsufficientScope(wanted) = error else { panic!("{error}") };
    assert_eq!(wanted.required_scope.as_deref(), Some("files:write"));
}

#[rstest]
#[tokio::test]
async fn a_redirect_that_would_drop_the_body_is_stopped(#[values(301, 302, 303)] status: u16) {
    let (server, http, uri) =
        always(ResponseTemplate::new(status).insert_header("location", "/moved")).await;
    let request = reqwest::Request::new(reqwest::Method::POST, uri.parse().unwrap());
    assert!(http.send(request).await.is_err());
    assert_eq!(server.received_requests().await.unwrap().len(), 1);
}

#[rstest]
#[tokio::test]
async fn oauth_decides_whether_a_redirect_is_followed(#[values(true, false)] is_at_home: bool) {
    let (server, own, uri) =
        always(ResponseTemplate::new(307).insert_header("location", "/token-moved")).await;
    let (_elsewhere, other, _) = always(ResponseTemplate::new(404)).await;
    let http = if is_at_home { own } else { other };
    let client = json!({ "client_id": "c", "redirect_uris": [] });
    for (from, answer) in [
        ("/register", ResponseTemplate::new(307).insert_header("location", "/register-moved")),
        ("/register-moved", ResponseTemplate::new(201).set_body_json(client)),
    ] {
        Mock::given(matchers::path(from))
            .respond_with(answer)
            .with_priority(1)
            .mount(&server)
            .await;
    }
    let mut manager =
        AuthorizationManager::new_with_oauth_http_client(&*uri, Arc::new(http)).await.unwrap();
    let metadata = json!({
        "authorization_endpoint": format!("{uri}/authorize"),
        "token_endpoint": format!("{uri}/token"),
        "registration_endpoint": format!("{uri}/register"),
        "code_challenge_methods_supported": ["S256"],
    });
    manager.set_metadata(serde_json::from_value(metadata).unwrap());
    manager.register_client("app", "http://127.0.0.1:1/callback", &[]).await.unwrap();
    let page: url::Url = manager.get_authorization_url(&[]).await.unwrap().parse().unwrap();
    let (_, state) = page.query_pairs().find(|(key, _)| key == "state").unwrap();
    assert!(manager.exchange_code_for_token("code", &state).await.is_err());

    let requests = server.received_requests().await.unwrap();
    let paths: Vec<_> = requests.iter().map(|request| request.url.path()).collect();
    assert_eq!(paths, ["/register", "/register-moved", "/token"]);
}

#[tokio::test]
async fn a_login_finds_metadata_that_only_a_401_names() {
    let server = MockServer::builder().start().await;
    let challenge = format!(r#"Bearer resource_metadata="{}/hidden""#, server.uri());
    let rejection = ResponseTemplate::new(401).insert_header("www-authenticate", challenge);
    Mock::given(matchers::method("POST")).respond_with(rejection).mount(&server).await;

    let host = Host::new(config_for(&server)).unwrap();
    let login = host.log_in("s", async |_| Err("no browser".into()));
    assert!(tokio::time::timeout(Duration::from_secs(20), login).await.unwrap().is_err());
    let requests = server.received_requests().await.unwrap();
    assert!(requests.iter().any(|request| request.url.path() == "/hidden"));
}
