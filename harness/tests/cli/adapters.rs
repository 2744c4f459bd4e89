//! Adapters that break, and what the harness makes of them.

use hostcheck_reports::Verdict;
use rstest::rstest;

use crate::{QUICK, Workspace};

const HELLO: &str = r#"{"id":1,"outcome":"done","hello":{"protocol":1,"host":{"name":"sh","version":"1"},"profiles":["core"],"capabilities":[],"revisions":["2025-11-25"]}}"#;

/// Shakes hands, and meets `configure` with `misdeed`.
fn workspace_with_adapter(misdeed: &str) -> Workspace {
    let workspace = Workspace::new();
    let script = format!(
        "read line\ncase $line in *'\"hello\"'*) echo '{HELLO}'; exit;; esac\necho 'last words' >&2\n{misdeed}"
    );
    workspace.write("adapter", &script);
    workspace
}

#[rstest]
#[case::exits("exit 3", "ended (exit status: 3) before it answered `configure`")]
#[case::leaves_a_child("sleep 20 & exit 3", "ended (exit status: 3)")]
#[case::garbage("echo Starting up; cat", "Logs belong on stderr. The line: Starting up")]
#[case::null_text(r#"echo '{"id":1,"outcome":"done","text":null}'; cat"#, "`text`")]
#[case::not_text(r"printf '\377\n'; cat", "cannot be read")]
#[case::endless_line("cat /dev/zero", "a line of more than 262144 bytes")]
#[case::wrong_id(r#"echo '{"id":7,"outcome":"done"}'; cat"#, "answered id 7")]
#[case::gives_up(
    r#"echo '{"id":1,"outcome":"broken","text":"no host"}'"#,
    "could not do `configure`: no host"
)]
#[case::floods_stderr("yes \"last words $(printf %0100d 0)\" >&2", "bytes to stderr")]
fn a_broken_adapter_is_an_error_with_its_cause(#[case] misdeed: &str, #[case] cause: &str) {
    workspace_with_adapter(misdeed)
        .run(&format!("hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(2, cause)
        .gives(2, "stderr   last words")
        .gives(2, "could not be tested");
}

#[test]
fn hangs_end_and_the_other_scenarios_go_on() {
    let hang_once = "mkdir first 2>/dev/null && exec sleep 60\n\
        (printf '%s\\n' \"$line\"; cat) | hostcheck adapter reference";
    let workspace = workspace_with_adapter(hang_once);
    let run = "hostcheck run --filter 'ownership.ordinary-output/ending-*' --isolate --out out -- sh adapter";
    workspace
        .run(&format!("hostcheck run -- sleep 60 & {run}; wait $!"))
        .gives(2, "did not answer `hello` within 45 s")
        .gives(2, "did not answer `configure` within")
        .gives(2, "2 pass, 1 error");
    assert_eq!(workspace.record("out").requirements["ownership.ordinary-output"], Verdict::Error);
}

#[rstest]
#[case("true", "before it answered `hello`")]
#[case(r#"echo '{"id":1,"outcome":"done"}'"#, "has no `hello` field")]
#[case(r#"echo '{"id":1,"outcome":"done","hello":{"protocol":2}}'"#, "protocol version 2")]
fn a_failed_handshake_ends_the_run(#[case] script: &str, #[case] cause: &str) {
    let workspace = Workspace::new();
    workspace.write("adapter", &format!("read line; {script}"));
    workspace.run("hostcheck run -- sh adapter").gives(2, cause);
    workspace.run("hostcheck check-adapter -- sh adapter").gives(2, "The adapter is broken");
}

#[test]
fn an_adapter_gets_only_the_variables_that_are_asked_for() {
    let workspace = workspace_with_adapter("env >&2");
    let run = format!("hostcheck run --filter {QUICK} --env KEPT HOME --out out -- sh adapter");
    workspace
        .run(&format!("KEPT=hunter2-hunter2 LEFT_OUT=1 {run}; cat out/*"))
        .gives(0, "KEPT={")
        .gives(0, "HOME={scratch}/home")
        .gives(0, "--env HOME does nothing")
        .lacks("LEFT_OUT")
        .lacks("hunter2");
}

#[test]
fn a_blank_line_is_no_reply_and_no_fault() {
    let workspace = Workspace::new();
    workspace.write("adapter", "echo; hostcheck adapter reference | sed -u G");
    workspace.run(&format!("hostcheck run --filter {QUICK} -- sh adapter")).gives(0, "1 pass");
}

#[test]
fn a_launcher_that_fails_gets_a_hint() {
    let workspace = Workspace::new();
    workspace.write("npx", "#!/bin/sh\nexit 1");
    workspace
        .run("chmod +x npx; hostcheck run -- ./npx adapter")
        .gives(2, "empty home folder and no network");
}

#[test]
fn an_operation_that_always_hangs_is_soon_not_waited_for() {
    workspace_with_adapter("exec sleep 60")
        .run("hostcheck run -- sh adapter")
        .gives(2, "did not answer `configure` within")
        .gives(2, "after 3 hangs it was not waited for");
}

#[test]
fn a_missing_capability_is_named_and_never_conforms() {
    let workspace =
        workspace_with_adapter("(printf '%s\\n' \"$line\"; cat) | hostcheck adapter reference");
    workspace
        .run(&format!("hostcheck run --filter {QUICK} scope.managed-policy --out out -- sh adapter && cat out/report.md")).gives(0, "Not driven:** The adapter cannot drive")
        .gives(0, "`managed-policy`")
        .gives(0, "| ◐ partial |");
    workspace
        .run("hostcheck run --filter scope.managed-policy -- sh adapter")
        .gives(2, "no scenario ran");
}

#[test]
fn check_adapter_ticks_no_capability_that_does_nothing() {
    let workspace = Workspace::new();
    let idle = r#"sed -u 's/"op":"log_in"/"op":"inspect"/' | hostcheck adapter flawed none |
sed -u 's/"capabilities":[^]]*/"capabilities":["oauth","tls"/'"#;
    workspace.write("adapter", idle);
    workspace
        .run("hostcheck check-adapter -- sh adapter")
        .gives(1, "✗ drive `oauth`")
        .gives(1, "✓ drive `tls`");
    workspace
        .run("hostcheck check-adapter flawed:does-nothing --patience 2")
        .gives(1, "✗ connect to it");
}

#[rstest]
#[case("reference", 0, "The adapter works")]
#[case("flawed accepts-stdio-helper", 0, "The adapter works")]
#[case("flawed claims-success", 1, "✗ call its tool")]
fn check_adapter_tells_the_adapter_from_the_host(
    #[case] adapter: &str,
    #[case] code: i32,
    #[case] text: &str,
) {
    Workspace::new()
        .run(&format!("hostcheck check-adapter -- hostcheck adapter {adapter}"))
        .gives(code, text);
}

#[test]
fn a_header_that_the_adapter_left_in_is_not_charged_to_the_host() {
    let workspace = Workspace::new();
    let edits_nothing = r#"sed -u 's/"op":"reconfigure"/"op":"restart"/'"#;
    workspace.write("adapter", &format!("{edits_nothing} | hostcheck adapter reference"));
    workspace
        .run("hostcheck run --filter static.withdrawn/removed-literal --out out -- sh adapter")
        .gives(2, "The adapter must remove it");
    assert_eq!(workspace.record("out").findings.len(), 0);
}
