//! Every snippet of `docs/bridge.md` works as it stands, with a mock in place of `example.com`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use wiremock::{Mock, MockServer, Request, matchers};

use crate::server::json_answer;

const PAGE: &str = include_str!("../../../../docs/bridge.md");
const PING: &str = "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n";

/// The words that start the bridge, wherever a host's configuration has them.
fn command_in(configuration: &Value) -> Option<Vec<String>> {
    let words = |list: &Value| serde_json::from_value::<Vec<String>>(list.clone()).ok();
    match &configuration["command"] {
        Value::String(program) => {
            Some([vec![program.clone()], words(&configuration["args"])?].concat())
        }
        list => words(list).or_else(|| configuration.as_object()?.values().find_map(command_in)),
    }
}

#[tokio::test]
async fn every_snippet_reaches_the_server() {
    let server = MockServer::builder().start().await;
    let slowly = |request: &Request| {
        json_answer(&request.body_json().unwrap(), json!({})).set_delay(Duration::from_millis(100))
    };
    Mock::given(matchers::header("authorization", "Bearer made-up-token"))
        .respond_with(slowly)
        .mount(&server)
        .await;
    let (folder, binary) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_BIN_EXE_hostcheck-reference")));
    let helper = folder.path().join("get-token");
    std::fs::write(&helper, "#!/bin/sh\necho '{\"Authorization\":\"Bearer made-up-token\"}'")
        .unwrap();
    std::fs::set_permissions(helper, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        folder.path().display(),
        binary.with_file_name("").display()
    );

    let page = PAGE
        .replace("https://example.com", &server.uri())
        .replace("/home/me", &folder.path().display().to_string());
    let mut started = 0;
    for block in page.split("```").skip(1).step_by(2) {
        let (kind, body) = block.split_once('\n').unwrap();
        let words = match kind {
            "sh" => vec!["sh".into(), "-c".into(), body.into()],
            "json" => command_in(&serde_json::from_str(body).unwrap()).unwrap(),
            "toml" => command_in(&toml::from_str(body).unwrap()).unwrap(),
            _ => {
                std::fs::write(folder.path().join(kind.strip_prefix("toml file=").unwrap()), body)
                    .unwrap();
                continue;
            }
        };
        let command =
            duct::cmd("env", words).env("PATH", &path).dir(folder.path()).stdin_bytes(PING);
        let printed = tokio::task::spawn_blocking(move || command.read()).await.unwrap().unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&printed).unwrap()["result"],
            json!({}),
            "{block}"
        );
        started += 1;
    }
    assert_eq!(started, 6);
}
