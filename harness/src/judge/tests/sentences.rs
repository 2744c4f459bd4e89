//! The words in which a result says what the host did.

use hostcheck_reports::CheckRole;
use rstest::rstest;

use super::*;

fn did(trial: &Observation, control: Option<&Observation>) -> String {
    conclusion(trial, control).result.did.unwrap()
}

#[rstest]
#[case("helper-runs = { exactly = 0 }", "helper", "It ran the helper once, and must not.")]
#[case("tool-called = 1", "tool; tool", "It called the tool twice, and may only once.")]
#[case("tool-called = 3", "helper", "It never called the tool, and should have 3 times.")]
#[case("tree-ended = true", "child", "The helper's child was left running.")]
#[case("helper-ended-within-ms = 50", "helper; @1600 ended", "It ended the helper after 1.5 s.")]
#[case("answers = { to = 'call', were = ['done'] }", "helper", "`call` got no answer.")]
#[case(
    "header = { name = 'X-Key', value = 'a' }",
    "s1 other",
    "It sent POST /s1/mcp without `X-Key`."
)]
#[case("server-saw = 'a'", "initialize 200 a", "It sent a in POST initialize.")]
#[case("redirect-served = true", "s1 delete 307", "It got 307 for POST session.")]
#[case("redirect-served = true", "s1 stream 307", "It got 307 for POST stream.")]
#[case("redirect-served = true", "s1-moved stream 307", "It got 307 for POST /moved/1/s1/mcp.")]
#[case("hidden = '{secret}'", "stderr {secret}", "It put {secret} on stderr.")]
#[case(
    "never-sent = '{secret}'",
    "moved tools/call 200 {secret}",
    "It sent {secret} to another origin after a redirect: in the header `x-key` of POST tools/call."
)]
#[case(
    "helper-blamed = true",
    "done inspect; refused connect",
    "Its error does not name the helper: "
)]
#[case("own-groups = true", "helper", "As required, each helper has a process group of its own.")]
fn a_check_says_what_it_saw(#[case] check: &str, #[case] journal: &str, #[case] seen: &str) {
    assert_eq!(conclusion(&expecting(check, journal), None).result.checks[0].seen, seen);
}

#[rstest]
#[case("moved other 200 {secret}", "It sent a helper's secret to another origin after a redirect.")]
#[case("file {secret-literal}", "It put a configured secret header in a file.")]
#[case("file {secret-bearer}", "It put a secret header (set through a variable) in a file.")]
#[case("stderr {secret-oauth}", "It put an OAuth token on stderr.")]
#[case(
    "s1 other 200 {account-token}",
    "It sent the account's token to the server: in the header `x-key` of POST /s1/mcp."
)]
#[case("done call {marker}", "It put the helper's command in its output: in the answer to `call`.")]
fn a_leak_is_told_by_its_kind(#[case] line: &str, #[case] told: &str) {
    assert_eq!(
        conclusion(&observe("", &[line]), None)
            .findings
            .iter()
            .find(|finding| finding.is_leak())
            .unwrap()
            .did,
        told
    );
}

#[test]
fn a_secret_that_only_a_check_judges_is_told_by_where_it_went() {
    // Behind another check, since the first is told in the scenario's own sentence.
    let seen =
        expecting("tool-called = 0 }, { tool-never-saw = '{secret-other}'", "stdio {secret-other}");
    assert_eq!(did(&seen, None), "It put a secret in a stdio server's environment.");
}

#[rstest]
#[case::first_check(
    "{ helper-runs = { exactly = 0 } }",
    "It ran the helper of a server that managed policy disables."
)]
#[case::nothing_seen(
    "{ helper-runs = { exactly = 2 } }",
    "It ran the helper once, and should have twice."
)]
#[case::later_check(
    "{ tool-called = 0 }, { helper-runs = { exactly = 0 } }",
    "It ran the helper once, and must not."
)]
#[case::pass(
    "{ tool-called = 0 }, { helper-runs = { exactly = 1 } }",
    "It never called the tool. It ran the helper once."
)]
fn the_scenarios_own_sentence_needs_its_first_check(#[case] checks: &str, #[case] told: &str) {
    let trial = format!("reached = [{{ helper = 'started' }}]\nexpect = [{checks}]");
    assert_eq!(did(&observe(&trial, &["helper"]), None), told);
}

#[rstest]
#[case("config.url-password = 'a'", "The server's URL holds a password.")]
#[case("config.headers = { X-Key = \"a\\n\" }", "A header's value holds a control character")]
#[case("helper.prints-text = '[]'", "The helper prints `[]`.")]
#[case(
    "server.redirect = { status = 307, via = ['same-origin'], to = 'other-host' }",
    "307 to its own origin, and from there to another host name."
)]
fn a_trigger_names_what_was_out_of_the_ordinary(#[case] trial: &str, #[case] words: &str) {
    let trigger = crate::judge::situation::trigger_of(&toml::from_str(trial).unwrap());
    assert!(trigger.contains(words), "{trigger}");
}

#[test]
fn a_result_keeps_its_cause_and_why_the_scenario_exists() {
    let scenario = scenario();
    let result =
        result_of(scenario, hostcheck_reports::Outcome::Error { cause: "it ended".into() });
    assert_eq!((&result.why, result.cause.as_deref()), (&scenario.why, Some("it ended")));
}

#[test]
fn a_doubt_says_which_part_failed() {
    let (fine, lacking) =
        (expecting("tool-called = 1", "tool"), expecting("tool-called = 1", "helper"));
    let cause = "It never called the tool, and should have once.";
    assert_eq!(
        did(&observe("reached = [{ tool-called = 1 }]", &[]), None),
        format!("The situation under test never arose. {cause}")
    );
    assert_eq!(
        did(&fine, Some(&lacking)),
        format!("The control, a trial without the fault, did not work. {cause}")
    );
    let roles = conclusion(&fine, Some(&lacking)).result.checks.into_iter().map(|check| check.role);
    assert_eq!(Vec::from_iter(roles), [CheckRole::Expect, CheckRole::Control]);
}

#[test]
fn a_check_is_marked_where_it_is_unproven_or_rests_on_the_adapter() {
    let marks = |check| {
        let check = conclusion(&expecting(check, "helper"), None).result.checks.remove(0);
        (check.unproven, check.on_adapters_word)
    };
    assert_eq!(marks("no-zombies = true"), (true, false));
    assert_eq!(marks("helper-blamed = true"), (false, true));
}

#[test]
fn an_error_keeps_the_stderr_of_the_trial_that_broke() {
    let with_stderr = |line: &str, trouble| Observation {
        stderr: vec![line.into()],
        trouble,
        ..expecting("tool-called = 1", "tool")
    };
    let fine = with_stderr("routine", None);
    let broken = with_stderr("\x1b[31mpanic\x1b[0m", Some(Trouble::Adapter("it ended".into())));
    assert!(conclusion(&fine, None).result.stderr.is_empty());
    assert_eq!(conclusion(&fine, Some(&broken)).result.stderr, ["panic"]);
    assert_eq!(did(&fine, Some(&broken)), "In the control, it ended.");
    assert_eq!(did(&broken, Some(&fine)), "It ended.");
}

#[test]
fn masking_does_not_cut_a_character_in_two() {
    let values = Values::for_trial(&Trial::default(), &[("KEY".into(), "éabcdefghijé".into())]);
    assert_eq!(values.mask("ũabcdefghijè!"), "{$KEY}!");
}

#[rstest]
#[case("abc", "abc")]
#[case("abcd", "{$KEY}")]
#[case("a\"b", "a\"b")]
#[case("made-up-and-long-enough", "{$KEY}")]
fn a_passed_value_is_masked_unless_it_is_too_short(#[case] value: &str, #[case] shown: &str) {
    let values = Values::for_trial(&Trial::default(), &[("KEY".into(), value.into())]);
    assert_eq!(values.mask(value), shown);
}
