use rstest::rstest;
use serde_json::{Value, json};

const BINARY: &str = env!("CARGO_BIN_EXE_hostcheck-reference");
const WITH_HELPER: &str = "format = 1\naudit_log = 'audit.jsonl'\n\n[servers.s]\n\
    url = 'http://127.0.0.1:1/mcp?key=hunter2'\nheaders_helper = 'exit 3 # hunter2'\n";

/// Runs each command line with one configuration, and gives the last exit code and all output.
fn run(config: &str, lines: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("hostcheck-reference.toml"), config).unwrap();
    lines.iter().fold((0, String::new()), |(_, said), line| {
        let command = duct::cmd(BINARY, line.split(' ')).dir(folder.path()).unchecked();
        let output = command.stderr_to_stdout().stdout_capture().run().unwrap();
        (output.status.code().unwrap(), said + &String::from_utf8(output.stdout).unwrap())
    })
}

#[rstest]
#[case("list", "headers_helper: <redacted>")]
#[case("get s", "headers_helper: <redacted>")]
#[case("get s --json", r#""headers_helper": "<redacted>""#)]
#[case("declarations s", "timeout_ms: 10000")]
#[case("status s", "failure: exit")]
#[case("call s tool", "the headers helper exited with a failure")]
fn no_view_shows_the_command(#[case] line: &str, #[case] shown: &str) {
    let (_, said) = run(WITH_HELPER, &[line]);
    assert!(said.contains(shown) && !said.contains("hunter2"), "{said}");
}

#[test]
fn the_audit_log_outlives_the_process() {
    let (code, said) = run(WITH_HELPER, &["call s tool", "audit"]);
    assert!(code == 0 && said.contains("outcome: exit"), "{said}");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", WITH_HELPER.replace('\n', "\r\n"));
    assert_eq!(run(&saved, &["list"]), run(WITH_HELPER, &["list"]));
}

#[rstest]
#[case("format = 2", ":1: this release reads `format = 1` only")]
#[case("format = 1\npolicy = 3", ":2: ")]
#[case("format = 1\n[environments.local]\nlauncher = ['ssh']", ":2: the environment \"local\" is")]
#[case(
    "format = 1\n[servers.s]\nurl = 'http://a.test'\nheaders_helper = ' '",
    ":4: a headers helper is"
)]
#[case(
    "format = 1\n[servers.s]\ncommand = ['x']\nheaders_helper = 'hunter2'",
    "only an HTTP server"
)]
#[case("format = 1\n[servers.s]\ncommand = 'hunter2'", ":3: expected a sequence")]
#[case("format = 1\n[servers.s]\nheaders_helper = 'hunter2", ":3: ")]
fn a_bad_file_names_the_place_and_no_value(#[case] config: &str, #[case] error: &str) {
    let (code, said) = run(config, &["list"]);
    assert_eq!(code, 2);
    assert!(said.starts_with("error: hostcheck-reference.toml") && said.contains(error), "{said}");
    assert!(!said.contains("hunter2"), "{said}");
}

#[tokio::test]
async fn the_host_and_its_tool_server_agree_on_a_grant() {
    use wiremock::{Mock, MockServer, ResponseTemplate, matchers};
    let backend = MockServer::start().await;
    let grants = json!([{ "level": "tac2", "source": "organization" }]);
    let answer =
        json!({ "programs": [{ "program": "cyber", "state": "active", "grants": grants }] });
    let answer = ResponseTemplate::new(200).set_body_json(answer);
    Mock::given(matchers::any()).respond_with(answer).mount(&backend).await;
    let config = |account: &str| {
        format!(
            "format = 1\nplugins.p = 'installed'\nentitlements.backend_url = '{}'\naccount = {account}\n\
            servers.s = {{ plugin = 'p', command = [{}, 'tool-server'] }}",
            backend.uri(),
            Value::from(BINARY),
        )
    };
    let user = "{ kind = 'user', account_id = 'a', user_id = 'u', token = 't' }";
    let (code, said) = run(&config(user), &["call s access_report"]);
    assert!(code == 0 && said.contains("current_account"), "{said}");
    let (code, said) = run(&config("{ kind = 'api_key' }"), &["call s access_report"]);
    assert!(code == 1 && said.contains("not granted"), "{said}");
}

#[test]
fn the_manuals_configuration_and_commands_work() {
    let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference.md");
    let manual = std::fs::read_to_string(manual).unwrap();
    let config = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let lines = manual.lines().filter_map(|line| line.strip_prefix("hostcheck-reference "));
    let lines: Vec<_> = lines.map(|line| line.split('#').next().unwrap().trim()).collect();
    assert!(lines.len() > 3);
    for line in lines {
        let (code, said) = run(config, &[line]);
        assert!(
            code < 2 || (line.starts_with("call") && said.contains("helper")),
            "{line}: {said}"
        );
    }
}
