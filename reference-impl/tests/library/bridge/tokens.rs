//! Tokens that expire, and helpers that fail.

use rstest::rstest;
use tempfile::TempDir;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers};

use super::{Bridge, done};
use crate::server::serving;

/// A helper that prints `Bearer token-number-N` on its Nth run, unless `condition` fails for that `$n`.
fn counting(condition: &str) -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let runs = folder.path().join("runs").display().to_string();
    let print = r#"echo "{\"Authorization\":\"Bearer token-number-$n\"}""#;
    (folder, format!("echo >> '{runs}'; n=$(($(wc -l < '{runs}'))); {condition} && {print}"))
}

async fn rejecting_first_token(rejection: ResponseTemplate) -> MockServer {
    let server = serving(done).await;
    let is_first = matchers::header("authorization", "Bearer token-number-1");
    Mock::given(is_first).respond_with(rejection).with_priority(1).mount(&server).await;
    server
}

#[rstest]
#[case(401, "")]
#[case(302, "/start")]
#[case(307, "/sign-in?next=mcp")]
#[case(307, "http://localhost:1/")]
#[tokio::test]
async fn an_expired_token_is_renewed_with_no_option_and_no_login_page_is_visited(
    #[case] status: u16,
    #[case] location: &str,
) {
    let server =
        rejecting_first_token(ResponseTemplate::new(status).insert_header("location", location))
            .await;
    let (_folder, helper) = counting("true");
    assert!(Bridge::start(&server, &["--helper", &helper], &[]).call().await["result"].is_object());
    let requests = server.received_requests().await.unwrap();
    assert_eq!(Vec::from_iter(requests.iter().map(|request| request.url.path())), ["/", "/"]);
}

#[tokio::test]
async fn a_failed_refresh_is_named_and_tried_again() {
    let server = rejecting_first_token(ResponseTemplate::new(401)).await;
    let (_folder, helper) = counting("[ $n != 2 ]");
    let mut bridge = Bridge::start(&server, &["--helper", &helper], &[]);
    let error = bridge.call().await.to_string();
    assert!(error.contains("the headers helper exited") && !error.contains("401"), "{error}");
    assert!(bridge.call().await["result"].is_object());
}

#[tokio::test]
async fn a_first_failure_does_not_last() {
    let (server, (_folder, helper)) = (serving(done).await, counting("[ $n != 1 ]"));
    let mut bridge = Bridge::start(&server, &["--helper", &helper], &[]);
    assert!(bridge.call().await["error"].is_object());
    assert!(bridge.call().await["result"].is_object());
}

#[tokio::test]
async fn reruns_that_do_not_help_become_rare() {
    let (server, (folder, helper)) =
        (serving(|_| ResponseTemplate::new(401)).await, counting("true"));
    let mut bridge = Bridge::start(&server, &["--helper", &helper], &[]);
    for _ in 0..60 {
        assert!(bridge.call().await.to_string().contains("401"));
    }
    assert!(std::fs::read(folder.path().join("runs")).unwrap().len() < 12);
}

#[rstest]
#[tokio::test]
async fn an_empty_credential_is_never_sent(#[values("", "Bearer ")] value: &str) {
    let server = serving(done).await;
    let helper = format!(r#"echo '{{"Authorization":"{value}"}}'"#);
    let error = Bridge::start(&server, &["--helper", &helper], &[]).call().await.to_string();
    assert!(error.contains("empty credential"), "{error}");
    let mut bridge = Bridge::start(&server, &["--header-env", "X-Key=KEY"], &[("KEY", value)]);
    assert_eq!(bridge.process.wait().await.unwrap().code(), Some(2));
    assert!(server.received_requests().await.unwrap().is_empty());
}
