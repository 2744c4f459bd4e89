//! The host never sees a secret.

use base64::prelude::*;
use rstest::rstest;
use serde_json::json;

use super::{Bridge, done};
use crate::server::{json_answer, serving};

const KEY: &str = "k7Qz+made4up/9Xw2LmT5vB8nR3c";

#[rstest]
#[case::cut_short(format!("{}…", &KEY[..14]))]
#[case::its_end(format!("…{}", &KEY[12..]))]
#[case::base64(BASE64_STANDARD_NO_PAD.encode(format!("key: {KEY}")))]
#[case::html(KEY.replace('+', "&#43;").replace('/', "&#x2F;"))]
#[case::html_by_name(KEY.replace('+', "&plus;").replace('/', "&sol;"))]
#[case::upper_case(KEY.to_uppercase())]
#[tokio::test]
async fn an_echo_is_masked_in_any_form(
    #[case] echo: String,
    #[values(true, false)] is_in_query: bool,
) {
    let text = format!("bad key {echo} sent");
    let server = serving(move |request| json_answer(request, json!({ "text": text }))).await;
    let mut bridge = match is_in_query {
        true => Bridge::at(&format!("{}/?k={}", server.uri(), KEY.replace('+', "%2B")), &[], &[]),
        false => Bridge::start(&server, &["--header-env", "X-Key=KEY"], &[("KEY", KEY)]),
    };
    let said = bridge.call().await["result"]["text"].as_str().unwrap().replace('…', "");
    assert_eq!(said, "bad key <redacted> sent");
}

#[tokio::test]
async fn words_that_only_resemble_a_header_pass() {
    const START: &str = "eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJodHRwczovL2lzc3VlciJ9";
    let text = format!("engineering has acme-products, and the token {START}.b3RoZXJfc2lnbmF0dXJl");
    let answer = json!({ "text": text });
    let server = serving(move |request| json_answer(request, answer.clone())).await;
    let options = ["--header-env", "X-Team=TEAM", "--header-env", "Authorization=TOKEN"];
    let variables = [("TEAM", "acme-production"), ("TOKEN", &format!("Bearer {START}.{KEY}"))];
    let mut bridge =
        Bridge::at(&format!("{}/?team=engineering", server.uri()), &options, &variables);
    assert_eq!(bridge.call().await["result"]["text"], text);
}

#[cfg(unix)]
#[rstest]
#[tokio::test]
async fn a_file_with_a_key_must_be_private(#[values(true, false)] is_configuration: bool) {
    use std::os::unix::fs::PermissionsExt;
    let (server, file) = (serving(done).await, tempfile::NamedTempFile::new_in("/tmp").unwrap());
    let (path, url) = (file.path().display().to_string(), server.uri());
    let (text, options) = match is_configuration {
        true => (
            format!("format = 1\nservers.s = {{ url = '{url}', headers.X-Key = '{KEY}' }}"),
            ["--config".into(), path],
        ),
        false => (format!("\u{feff}{KEY}\r\n"), ["--header-file".into(), format!("X-Key={path}")]),
    };
    std::fs::write(&file, text).unwrap();
    Bridge::start(&server, &[&options[0], &options[1]], &[]).call().await;
    assert_eq!(server.received_requests().await.unwrap()[0].headers["x-key"], KEY);

    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o644)).unwrap();
    let command = duct::cmd!(
        env!("CARGO_BIN_EXE_hostcheck-reference"),
        "bridge",
        url,
        &options[0],
        &options[1]
    );
    let said = command.stdin_null().stderr_to_stdout().unchecked().read().unwrap();
    assert!(said.contains("other users can read it") && !said.contains(KEY), "{said}");
}
