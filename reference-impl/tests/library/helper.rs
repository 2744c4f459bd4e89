use std::path::Path;

use hostcheck_reference::HttpClient;
use hostcheck_reference::audit::AuditLog;
use hostcheck_reference::helper::{
    Boundaries, HeadersHelper, HelperCommand, HelperFailure, Observability, Placement, Policy,
};
use reqwest::{Method, Request};
use url::Url;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

fn helper(line: &str, folder: &Path, mut boundaries: Boundaries) -> HeadersHelper {
    boundaries.resources.working_directory = Some(folder.into());
    HeadersHelper::admit(HelperCommand::shell(line).unwrap(), boundaries, Placement::UNRESTRICTED)
        .unwrap()
}

fn nowhere() -> Boundaries {
    Boundaries::new(Policy::Strict, &"http://127.0.0.1:1".parse().unwrap())
}

#[tokio::test]
async fn concurrent_first_requests_share_one_run() {
    let (server, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
    let with_key =
        Mock::given(matchers::header("x-key", "1")).respond_with(ResponseTemplate::new(200));
    with_key.expect(200).mount(&server).await;
    let url: Url = server.uri().parse().unwrap();
    let line = r#"echo run >> runs; echo '{"X-Key":"1"}'"#;
    let helper = helper(line, folder.path(), Boundaries::new(Policy::Strict, &url));
    let client = HttpClient::new(&url).unwrap().with_helper(helper);

    let requests = (0..200).map(|_| client.send(Request::new(Method::GET, url.clone())));
    futures::future::try_join_all(requests).await.unwrap();
    assert_eq!(std::fs::read_to_string(folder.path().join("runs")).unwrap(), "run\n");
}

#[tokio::test]
async fn a_refresh_mends_a_failed_first_run() {
    let folder = tempfile::tempdir().unwrap();
    let helper = helper("mkdir ran && exit 1; echo {}", folder.path(), nowhere());
    assert_eq!(helper.headers().await.unwrap_err(), HelperFailure::Exit);
    assert_eq!(helper.refresh().await, Ok(()));
    assert!(helper.headers().await.is_ok());
}

#[tokio::test]
async fn closing_ends_a_rerun_and_keeps_the_headers() {
    let folder = tempfile::tempdir().unwrap();
    let line = r#"mkdir ran || { touch again; sleep 15; }; echo '{"X-Key":"1"}'"#;
    let helper = helper(line, folder.path(), nowhere());
    let close_during_rerun = async {
        while !folder.path().join("again").exists() {
            tokio::task::yield_now().await;
        }
        helper.close();
    };
    assert_eq!(tokio::join!(helper.refresh(), close_during_rerun).0, Err(HelperFailure::Cancelled));
    assert_eq!(helper.headers().await.unwrap().names().collect::<Vec<_>>(), ["x-key"]);
}

#[tokio::test]
async fn a_byte_order_mark_is_accepted() {
    let helper = helper(r#"printf '\357\273\277{"X-Key":"1"}'"#, Path::new("."), nowhere());
    assert_eq!(helper.headers().await.unwrap().names().collect::<Vec<_>>(), ["x-key"]);
}

#[tokio::test]
async fn output_that_cannot_be_audited_is_discarded() {
    let (folder, mut boundaries) = (tempfile::tempdir().unwrap(), nowhere());
    let unwritable = AuditLog::new(folder.path().join("missing/audit.jsonl"));
    boundaries.observability = Observability::new(Some(unwritable));
    let helper = helper("echo {}", folder.path(), boundaries);
    assert_eq!(helper.headers().await.unwrap_err(), HelperFailure::Audit);
}

#[test]
fn a_command_is_redacted_in_every_form() {
    let command = HelperCommand::direct(&["get-token", "--password=hunter2"]).unwrap();
    assert_eq!(format!("{command:?} {}", serde_json::json!(command)), r#"<redacted> "<redacted>""#);
}

#[tokio::test]
async fn oauth_discovery_does_not_wait_for_an_event_stream_to_end() {
    use rmcp::transport::auth::AuthorizationManager;
    let server = MockServer::start().await;
    // Past the size limit, so that reading it would be an error as an endless one is a hang.
    let stream = ResponseTemplate::new(200).set_body_raw(vec![b'\n'; 2 << 20], "text/event-stream");
    Mock::given(matchers::path("/mcp")).respond_with(stream).mount(&server).await;
    let url: Url = format!("{}/mcp", server.uri()).parse().unwrap();
    let http = std::sync::Arc::new(HttpClient::new(&url).unwrap());
    let manager = AuthorizationManager::new_with_oauth_http_client(url, http).await.unwrap();
    let _ = manager.resolve_metadata_from_challenge(None).await;
    let requests = server.received_requests().await.unwrap();
    assert!(
        requests.iter().any(|request| request.url.path().contains("oauth-authorization-server"))
    );
}
