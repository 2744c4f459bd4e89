//! `hostcheck helper`, on helpers that work and on each mistake.

use rstest::rstest;

use crate::{Ran, Workspace};

const VALUE: &str = "made-up-8f3a61c9d2";
const PRINT: &str = r#"echo '{"X-Key":"made-up-8f3a61c9d2"}'"#;

fn check(workspace: &Workspace, options: &str, script: &str) -> Ran {
    workspace.write("script", &format!("echo >> runs\n{}", script.replace("PRINT", PRINT)));
    workspace.run(&format!("TOKEN={VALUE} hostcheck helper {options} --out out -- sh script"))
}

#[rstest]
#[case::works("PRINT", 0, "It sets `X-Key`")]
#[case::rotating(r#"echo '{"Authorization":"Bearer made-up-8f3a61c9d2"}'"#, 0, "Only the rotating")]
#[case::scheme_as_value(r#"echo '{"A":"made-up-8f3a61c9d2","B":"basic"}'"#, 0, "It sets `A`, `B`")]
#[case::wrapped(r#"echo '{"headers":{"A":"made-up-8f3a61c9d2"}}'"#, 1, "at the top level")]
#[case::unknown_command("no-such-program", 1, "not found")]
#[case::mentions_words(
    r#"echo production >&2; echo '{"X-Env":"production"}'"#,
    0,
    "No value is on"
)]
#[case::logs_password(r#"echo b:made-up-8f3a61c9d2 >&2; echo '{"Authorization":"Basic YjptYWRlLXVwLThmM2E2MWM5ZDI="}'"#, 1, "repeats")]
#[case::logs_cookie(
    r#"echo made-up-8f3a61c9d2 >&2; echo '{"Cookie":"id=made-up-8f3a61c9d2"}'"#,
    1,
    "repeats"
)]
#[case::not_ascii(r#"echo '{"X-User":"José"}'"#, 1, "outside ASCII")]
#[case::bare_value("echo made-up-8f3a61c9d2", 1, "not JSON")]
#[case::banner("echo Welcome; PRINT", 1, "text before the JSON object")]
#[case::silent("", 1, "printed nothing")]
#[case::reserved(r#"echo '{"Host":"made-up-8f3a61c9d2"}'"#, 1, "`Host`, which belongs to the host")]
#[case::twice(r#"echo '{"A":"made-up-8f3a61c9d2","a":"b"}'"#, 1, "names a header twice")]
#[case::line_break(r#"printf %s '{"A":"made-up-8f3a61c9d2\n"}'"#, 1, "line break")]
#[case::empty(r#"echo '{"Authorization":"Bearer "}'"#, 1, "is empty")]
#[case::exits("PRINT; exit 3", 1, "exit status: 3")]
#[case::large("yes made-up-8f3a61c9d2", 1, "more than 65536 bytes")]
#[case::slow("[ $(wc -l < runs) = 1 ] || exec sleep 60", 1, "still running after 10 s")]
#[case::reads_stdin("read answer; PRINT", 1, "It reads stdin")]
#[case::leaves_child("sleep 60 >/dev/null 2>&1 & PRINT", 1, "left a process running")]
#[case::traces("set -x; PRINT", 1, "repeats the value of `X-Key` on stderr")]
#[case::no_header("echo {}", 1, "sets no header")]
#[case::value_as_key(r#"echo '{"made-up-8f3a61c9d2":"X-Key"}'"#, 0, "could be a secret")]
#[case::value_as_bad_key(r#"echo '{"made-up-8f3a61c9d2":1}'"#, 1, "could be a secret")]
#[case::loses_header(r#"echo "{\"A\":\"b\"${TOKEN:+,\"X-Key\":\"c\"}}""#, 1, "a header is missing")]
#[case::loses_value(r#"echo "{\"X-Key\":\"${TOKEN:-anonymous}\"}""#, 1, "lost its value")]
#[case::needs_variable(r#"echo "{\"X-Key\":\"${TOKEN:?}\"}""#, 1, "Codex")]
fn it_says_what_to_change_and_never_a_value(
    #[case] script: &str,
    #[case] code: i32,
    #[case] advice: &str,
) {
    let workspace = Workspace::new();
    check(&workspace, "", script).gives(code, advice).gives(code, "not sealed").lacks(VALUE);
    workspace.run("test $(wc -l < runs) -le 2 && cat out/*").gives(0, "helper.").lacks(VALUE);
    assert!(workspace.record("out").complete);
}

#[test]
fn it_finds_the_variable_on_request() {
    check(&Workspace::new(), "--find-variables", r#"echo "{\"X-Key\":\"${TOKEN:?}\"}""#)
        .gives(1, "It needs TOKEN.")
        .lacks(VALUE);
}

#[test]
fn a_program_that_cannot_start_is_bad_usage() {
    for helper in ["missing --json", "./missing"] {
        Workspace::new()
            .run(&format!("hostcheck helper -- {helper}"))
            .gives(2, "cannot start the helper");
    }
}
