//! The steps that a report shows as evidence, and the transcript of `--verbose`.

use hostcheck_mocks::current::Difference;
use hostcheck_reports::moment_line;
use rstest::rstest;

use super::*;

fn shown(seen: &Observation) -> Vec<String> {
    conclusion(seen, None).result.timeline.iter().map(moment_line).collect()
}

#[rstest]
#[case("", "asked switch_account", &["user → host: switch account"])]
#[case("", "done configure; done shutdown; backend other; tool", &[])]
#[case("", "refused configure a|b", &["host → user: configure refused: a\nb"])]
#[case("", "done call a|b", &["host → user: call done"])]
#[case("host.account = 'first'", "tool", &["host → server: tool called with {} and arguments null"])]
#[case("", "stdio", &["host → server: starts s2"])]
#[case("", "child", &["helper: its child started"])]
#[case("", "helper; ended", &["host → helper: runs the helper of s1", "helper: ended"])]
#[case("", "zombies 2", &["helper: zombies: 2"])]
#[case("", "bad-certificate", &["server → host: shows a bad certificate"])]
#[case("", "tool-changed", &["server → host: changes its tool"])]
#[case("", "released", &["backend → host: lets its held answer go"])]
#[case("", "s1 other 200 a", &["host → server: POST at /s1/mcp (200)"])]
#[case("", "s1 oauth-authorization", &["user → server: POST oauth-authorization at /s1/mcp (200)"])]
#[case("helper.prints.X-Key = 'a'", "printing", &[r#"helper → host: prints {"X-Key":"a"}"#])]
#[case(
    "helper = { prints-text = 'a', exit = 2, pad-to = 9 }",
    "printing",
    &["helper → host: prints a, padded to 9 bytes, then exits with 2"]
)]
#[case(
    "helper.prints.X-Key = 'a'",
    "s1 other 200 b",
    &["host → server: POST at /s1/mcp (200), x-key: b"]
)]
#[case(
    "config.headers.X-Key = '{secret}'",
    "s1 other 200 {secret}",
    &["host → server: POST at /s1/mcp (200), x-key: {secret}"]
)]
#[case(
    "expect = [{ header = { name = 'X-Key', value = 'a' } }]",
    "s1 other 200 a; s1 other 200 b",
    &[
        "host → server: POST at /s1/mcp (200), x-key: a",
        "host → server: POST at /s1/mcp (200), x-key: b ✗",
    ]
)]
#[case(
    "helper.prints.X-Key = '{secret}'",
    "stderr {secret}; done call a|b {secret}",
    &["host: It put {secret} on stderr. ✗", "host → user: call done: b {secret}"]
)]
fn a_timeline_shows_what_matters(
    #[case] trial: &str,
    #[case] journal: &str,
    #[case] steps: &[&str],
) {
    let lines = shown(&observe_trial(trial, &Vec::from_iter(journal.split("; "))));
    let untimed = lines.iter().map(|line| line.split_once(" ms, ").unwrap().1);
    assert_eq!(Vec::from_iter(untimed), steps);
}

#[rstest]
#[case(Difference::Scheme, true)]
#[case(Difference::Port, false)]
fn a_timeline_says_when_only_the_scheme_differs(
    #[case] difference: Difference,
    #[case] says_so: bool,
) {
    let mut seen = observe_trial("", &["elsewhere other"]);
    let Event::Request(request) = &mut seen.entries[0].event else { unreachable!() };
    request.differs_in = Some(difference);
    assert_eq!(shown(&seen)[0].contains("http and https swapped"), says_so);
}

#[test]
fn each_lookup_about_the_user_gets_its_own_answer() {
    let journal =
        ["lookup first", "lookup other-account", "lookup first /moved/1/a", "lookup first"];
    let lines = shown(&observe_trial("backend = { status = 500, later.status = 503 }", &journal));
    let answers = Vec::from_iter(lines.iter().filter(|line| line.contains("backend → host")));
    assert_eq!(answers.len(), 2, "{lines:?}");
    assert!(answers[0].starts_with("100 ms") && answers[0].contains("500"), "{lines:?}");
    assert!(answers[1].starts_with("400 ms") && answers[1].contains("503"), "{lines:?}");
}

#[test]
fn a_long_timeline_is_cut_and_keeps_what_is_blamed_and_asked() {
    let journal = [vec!["s1 other"; 83], vec!["asked call", "helper"]].concat();
    let lines = shown(&observe("expect = [{ helper-runs = { exactly = 0 } }]", &journal));
    assert_eq!(
        lines[80..],
        [
            "8400 ms, user → host: call",
            "8500 ms, host → helper: runs the helper of s1 ✗",
            "8500 ms, host: 4 more steps are left out"
        ]
    );
}

#[test]
fn a_transcript_holds_all_in_order_and_no_secret() {
    let said = |at_ms, is_reply, text: &str| AdapterLine { at_ms, is_reply, text: text.into() };
    let seen = Observation {
        adapter_lines: vec![said(100, false, "call"), said(400, true, "done")],
        stderr: vec!["a warning".into()],
        ..observe("", &["asked call", "initialize 200 {secret}", "done call"])
    };
    assert_eq!(
        seen.transcript(),
        [
            "100 ms, hostcheck → adapter: call",
            "200 ms, host → server: POST initialize at /s1/mcp (200), x-key: {secret}",
            "    | x-key: {secret}",
            r#"    | {"method":"initialize"}"#,
            "400 ms, adapter → hostcheck: done",
            "stderr: a warning",
        ]
    );
}
