use std::path::Path;
use std::time::Duration;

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

#[tokio::test]
async fn the_status_follows_a_run_and_keeps_its_exit_code() {
    let folder = tempfile::tempdir().unwrap();
    let helper = helper("until [ -e go ]; do sleep 0.02; done; exit 7", folder.path(), nowhere());
    let status = || helper.boundaries().observability.status();
    let look_meanwhile = async {
        tokio::task::yield_now().await;
        let running = status();
        std::fs::write(folder.path().join("go"), "").unwrap();
        running
    };
    let (_, running) = tokio::join!(helper.headers(), look_meanwhile);
    assert!(running.admitted && running.failure.is_none());
    assert_eq!((status().failure, status().exit_code), (Some(HelperFailure::Exit), Some(7)));
}

#[tokio::test]
async fn the_status_uses_only_the_classes_of_the_protocol() {
    let helper = helper(r#"echo '{"Host":"a"}'"#, Path::new("."), nowhere());
    assert_eq!(helper.headers().await.unwrap_err(), HelperFailure::ReservedName);
    let status = serde_json::json!(helper.boundaries().observability.status());
    assert_eq!(status["failure"], "invalid_output");
}

#[tokio::test]
async fn another_http_stack_can_rotate() {
    let folder = tempfile::tempdir().unwrap();
    let boundaries = Boundaries::new(Policy::Rotating, &"http://127.0.0.1:1".parse().unwrap());
    let line = r#"mkdir ran && key=old || key=new; echo "{\"X-Key\":\"$key\"}""#;
    let (helper, none) = (helper(line, folder.path(), boundaries), http::HeaderMap::new());
    let lease = helper.lease().await;
    let after = |status| helper.headers_for_retry(&lease, (&Method::POST, &none), (status, &none));
    assert_eq!(after(http::StatusCode::OK).await, None);
    assert_eq!(after(http::StatusCode::UNAUTHORIZED).await.unwrap()["x-key"], "new");
}

#[tokio::test]
async fn a_held_audit_lock_does_not_block_the_executor() {
    let (folder, mut boundaries) = (tempfile::tempdir().unwrap(), nowhere());
    let holder = std::fs::File::create(folder.path().join("audit.jsonl.lock")).unwrap();
    holder.lock().unwrap();
    let log = AuditLog::new(folder.path().join("audit.jsonl"));
    boundaries.observability = Observability::new(Some(log));
    let helper = helper("echo {}; echo > ran", folder.path(), boundaries);
    // On this one thread, the lock is given up only if the wait for it lets other tasks run.
    let release = async {
        written_to(&folder.path().join("ran")).await;
        tokio::time::sleep(Duration::from_millis(200)).await;
        drop(holder);
    };
    assert!(tokio::join!(helper.headers(), release).0.is_ok());
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_keeper_is_no_copy_of_the_host_and_its_death_ends_the_helper() {
    let folder = tempfile::tempdir().unwrap();
    let line = "readlink /proc/$PPID/exe > keeper; echo $$ > id; kill -KILL $PPID; exec sleep 60";
    assert!(helper(line, folder.path(), nowhere()).headers().await.is_err());
    assert_ends(&written_to(&folder.path().join("id")).await).await;
    let keeper = written_to(&folder.path().join("keeper")).await;
    assert_eq!(Path::new(&keeper), std::fs::canonicalize("/bin/sh").unwrap());
}

/// The line that a helper writes to `file`.
pub async fn written_to(file: &Path) -> String {
    for _ in 0..1000 {
        if let Some(line) = std::fs::read_to_string(file).unwrap_or_default().strip_suffix('\n') {
            return line.into();
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("nothing was written to {}", file.display());
}

#[cfg(target_os = "linux")]
pub async fn assert_ends(id: &str) {
    for _ in 0..1000 {
        // A process that has ended has no program, even if nobody has reaped it.
        if std::fs::read_link(format!("/proc/{id}/exe")).is_err() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("process {id} lives on");
}
