//! Adapters that break, and what the harness makes of them.

use hostcheck_reports::current::Verdict;
use rstest::rstest;

use crate::{Desk, QUICK};

const HELLO: &str = r#"{"id":1,"outcome":"done","hello":{"protocol":1,"host":{"name":"sh","version":"1"},"profiles":["core"],"capabilities":[],"revisions":["2025-11-25"]}}"#;

/// Shakes hands, and meets `configure` with `misdeed`.
fn desk_with_adapter(misdeed: &str) -> Desk {
    let desk = Desk::new();
    let script = format!(
        "read line\ncase $line in *'\"hello\"'*) echo '{HELLO}'; exit;; esac\necho 'last words' >&2\n{misdeed}"
    );
    desk.write("adapter", &script);
    desk
}

#[rstest]
#[case::exits("exit 3", "ended (exit status: 3) before it answered `configure`")]
#[case::leaves_a_child("sleep 20 & exit 3", "ended (exit status: 3)")]
#[case::garbage("echo Starting up; cat", "printed a line that is no reply")]
#[case::not_text(r"printf '\377\n'; cat", "cannot be read")]
#[case::endless_line("cat /dev/zero", "a line of more than 262144 bytes")]
#[case::wrong_id(r#"echo '{"id":7,"outcome":"done"}'; cat"#, "answered id 7")]
#[case::gives_up(
    r#"echo '{"id":1,"outcome":"broken","text":"no host"}'"#,
    "could not do `configure`: no host"
)]
#[case::floods_stderr("yes \"last words $(printf %0100d 0)\" >&2", "bytes to stderr")]
fn a_broken_adapter_is_an_error_with_its_cause(#[case] misdeed: &str, #[case] cause: &str) {
    desk_with_adapter(misdeed)
        .run(&format!("hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(2, cause)
        .gives(2, "stderr    last words");
}

#[test]
fn hangs_end_and_the_other_scenarios_go_on() {
    let hang_once = "mkdir first 2>/dev/null && exec sleep 60\n\
        (printf '%s\\n' \"$line\"; cat) | hostcheck adapter reference";
    let desk = desk_with_adapter(hang_once);
    let run = "hostcheck run --filter 'ownership.ordinary-output/ending-*' --out out -- sh adapter";
    desk.run(&format!("hostcheck run -- sleep 60 & {run}; wait $!"))
        .gives(2, "did not answer `hello` within 12 s")
        .gives(2, "did not answer `configure` within 15 s")
        .gives(2, "2 pass, 1 error");
    assert_eq!(desk.record("out").requirements["ownership.ordinary-output"], Verdict::Error);
}

#[rstest]
#[case("true", "before it answered `hello`")]
#[case(r#"echo '{"id":1,"outcome":"done"}'"#, "has no `hello` field")]
#[case(r#"echo '{"id":1,"outcome":"done","hello":{"protocol":2}}'"#, "protocol version 2")]
fn a_failed_handshake_ends_the_run(#[case] script: &str, #[case] cause: &str) {
    let desk = Desk::new();
    desk.write("adapter", &format!("read line; {script}"));
    desk.run("hostcheck run -- sh adapter").gives(2, cause);
    desk.run("hostcheck check-adapter -- sh adapter").gives(2, "The adapter is broken");
}

#[test]
fn an_adapter_gets_only_the_variables_that_are_asked_for() {
    let desk = desk_with_adapter("env >&2");
    let line = format!("KEPT=1 LEFT_OUT=1 hostcheck run --filter {QUICK} --env KEPT -- sh adapter");
    let ran = desk.run(&line);
    assert!(!ran.gives(2, "KEPT=1").gives(2, "HOME={scratch}/home").said.contains("LEFT_OUT"));
}

#[test]
fn a_missing_capability_is_named_and_never_conforms() {
    let desk = desk_with_adapter("(printf '%s\\n' \"$line\"; cat) | hostcheck adapter reference");
    desk.run(&format!("hostcheck run --filter {QUICK} scope.managed-policy -- sh adapter"))
        .gives(0, "does not declare `managed-policy`")
        .gives(0, "core      partial");
    desk.run("hostcheck run --filter scope.managed-policy -- sh adapter")
        .gives(2, "no scenario ran");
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
    Desk::new()
        .run(&format!("hostcheck check-adapter -- hostcheck adapter {adapter}"))
        .gives(code, text);
}
