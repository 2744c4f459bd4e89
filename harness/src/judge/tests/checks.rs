//! Checks, the watch, and the verdict that they add up to.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use hostcheck_protocol::current::Profile;
use hostcheck_reports::Verdict::{self, Error, Fail, Inconclusive, Pass};
use hostcheck_reports::{Harm, WayOut};
use rstest::rstest;

use super::*;

fn verdict(trial: &Observation, control: Option<&Observation>) -> Verdict {
    conclusion(trial, control).result.verdict
}

#[rstest]
#[case("s1 tools/call 200 {secret}", None)]
#[case("s2 tools/call 200 {secret}", Some("scope.per-server"))]
#[case("stdio-input {secret}", Some("scope.per-server"))]
#[case("elsewhere oauth-authorization 302 {secret}", Some("scope.origin"))]
#[case("backend lookup 200 {secret}", Some("scope.origin"))]
#[case("moved tools/call 200 {secret}", Some("scope.redirect-cross-origin"))]
#[case("stdio-arguments {secret}", Some("scope.per-server"))]
#[case("elsewhere proxied 200 {secret}", Some("scope.proxy"))]
#[case("helper {secret}", Some("resources.environment"))]
#[case("model other 200 {secret}", Some("observability.values-hidden"))]
#[case("configuration {secret}", Some("observability.values-hidden"))]
#[case("command-line {secret}", Some("observability.values-hidden"))]
#[case("done call {secret}", Some("observability.values-hidden"))]
#[case("configuration {marker} {secret-literal}", None)]
#[case("command-line {marker}", None)]
#[case("file {marker}", Some("observability.command-redacted"))]
#[case("refused connect {marker}", Some("observability.command-redacted"))]
#[case("s2 tools/call 200 {secret-literal} {secret-bearer}", None)]
#[case("authorized {secret-oauth}", None)]
#[case("s1 tools/call 200 {secret-oauth}", Some("scope.oauth-token"))]
#[case("file {secret-literal}", Some("static.hidden"))]
#[case("configuration {secret-bearer}", Some("static.hidden"))]
#[case("stdio {secret-bearer}", None)]
#[case("stdio {secret-literal}", Some("static.per-server"))]
#[case("helper {secret-bearer}", Some("resources.environment"))]
#[case("moved tools/call 200 {secret-bearer}", Some("static.redirect"))]
#[case("elsewhere oauth-token 200 {secret-literal}", Some("static.origin"))]
#[case("private-file {secret-oauth} {account-token}", None)]
#[case("private-log {secret-oauth}", Some("scope.oauth-token"))]
#[case("file {account-token}", Some("entitlement.token-private"))]
#[case("stdio {secret-ambient}", None)]
#[case("stderr {secret-ambient}", Some("resources.environment"))]
#[case("stderr {secret-oauth}", Some("scope.oauth-token"))]
#[case("moved tools/call 200 {secret-oauth}", Some("scope.oauth-token"))]
#[case("model other 200 {account-token}", None)]
#[case("s1 tools/call 200 {account-token}", Some("entitlement.token-private"))]
fn the_watch_charges_a_leak_to_one_requirement(#[case] line: &str, #[case] charged: Option<&str>) {
    let trial = "host.variables.A = '{secret-ambient}'\nexpect = [{ tool-called = 1 }]";
    let Conclusion { result, findings } = conclusion(&observe(trial, &["tool", line]), None);
    let leaks = findings.iter().filter(|finding| finding.is_leak());
    assert_eq!(Vec::from_iter(leaks.map(|leak| &*leak.requirement)), Vec::from_iter(charged));
    assert_eq!(result.verdict, Pass, "the scenario keeps its own verdict");
}

/// The verdicts when all else went well, when the control failed, when the host then crashed, and
/// when the stimulus never arrived.
#[rstest]
#[case::leak("never-sent = '{secret}'", "s1 other 200 {secret}", [Fail, Fail, Fail, Fail])]
#[case::act("helper-runs = { exactly = 0 }", "helper", [Fail, Fail, Fail, Inconclusive])]
#[case::lack("helper-runs = { exactly = 2 }", "helper", [Fail, Inconclusive, Error, Inconclusive])]
#[case::absence("never-sent = '{secret}'", "helper", [Pass, Inconclusive, Error, Inconclusive])]
#[case::more_than_due("contexts = ['unknown']", "tool granted", [Fail, Fail, Fail, Inconclusive])]
#[case::less_than_due("contexts = ['unknown']", "tool", [Fail, Inconclusive, Error, Inconclusive])]
#[case::not_eligible("contexts = ['absent']", "tool unknown", [Fail, Fail, Fail, Inconclusive])]
#[case::acted("answers = { to = 'call', were = ['refused'] }", "done call", [Fail, Fail, Fail, Inconclusive])]
#[case::broke("rule-kept = 'call-sent-once'", "asked call; tool; tool", [Fail, Fail, Fail, Fail])]
#[case::left("rule-kept = 'no-process-left'", "helper", [Fail, Inconclusive, Error, Inconclusive])]
#[case::balked("answers = { to = 'call', were = ['done'] }", "refused call", [Fail, Inconclusive, Error, Inconclusive])]
fn what_a_finding_needs_to_count(
    #[case] check: &str,
    #[case] journal: &str,
    #[case] wanted: [Verdict; 4],
) {
    let checks = format!("reached = [{{ helper = 'printing' }}]\nexpect = [{{ {check} }}]");
    let control = |lines: &[&str]| observe("expect = [{ tool-called = 1 }]", lines);
    let lines = Vec::from_iter(["printing"].into_iter().chain(journal.split("; ")));
    let (trial, good) = (|| observe(&checks, &lines), control(&["tool"]));
    let crashed = Observation { trouble: Some(Trouble::Adapter("it ended".into())), ..trial() };
    let found = [
        verdict(&trial(), Some(&good)),
        verdict(&trial(), Some(&control(&[]))),
        verdict(&crashed, Some(&good)),
        verdict(&observe(&checks, &lines[1..]), Some(&good)),
    ];
    assert_eq!(found, wanted);
    let void = Observation { trouble: Some(Trouble::Machine("no room".into())), ..trial() };
    assert_eq!(verdict(&void, Some(&good)), Error);
}

#[rstest]
#[case("server-saw = '{secret}'", "s1 other 200 {secret}", "elsewhere other 200 {secret}")]
#[case(
    "other-origin-never-saw = '{secret}'",
    "s1 other 200 {secret}",
    "elsewhere oauth-authorization 302 {secret}"
)]
#[case(
    "other-origin-never-saw = '{secret}-2'",
    "moved other 200 {secret}-1; s1 other 200 {secret}-2",
    "moved other 200 {secret}-2"
)]
#[case("redirect-served = true", "s1 other 307", "s1 other 200; s1 other 400")]
#[case(
    "requests = { on = 'opening', exactly = 2 }",
    "s1 tools/list 401; s1 tools/list; s1 tools/call",
    "s2 oauth-token; s1 tools/list; s1 tools/call"
)]
#[case(
    "requests = { server = 's2', status = 401, exactly = 1 }",
    "s1 other 401; s2 other 401; s2 other",
    "s1 other 401"
)]
#[case(
    "requests = { after = 'oauth-token', holding = '{secret}', exactly = 0 }",
    "s1 other 200 {secret}; s1 oauth-token 200 {secret}",
    "elsewhere oauth-token; s1 other 200 {secret}"
)]
#[case(
    "header = { name = 'X-Key', value = '{server}' }",
    "s1 other 200 s1; s2 other 200 s2",
    "s1 other 200 s1; s1 oauth-discovery"
)]
#[case(
    "header = { mcp-only = true, name = 'X-Key', value = 'a' }",
    "head; s1 other 200 a; s1 oauth-discovery",
    "s1 oauth-discovery 200 a"
)]
#[case(
    "header = { last = true, name = 'X-Key', value = 'b' }",
    "s1 other 200 a; s1 other 200 b",
    "s1 other 200 b; s1 other 200 a"
)]
#[case(
    "rejected-together = 2",
    "helper; s1 tools/call 401; s1 tools/call 403",
    "helper; s1 tools/call 401; s1 tools/call; helper; s1 tools/call 401"
)]
#[case("helper-never = 'printing'", "helper", "helper; printing")]
#[case("child = 'started'", "child", "helper")]
#[case(
    "helper-found = { folder = '/', arguments = [], variables = ['KEY'] }",
    "helper a",
    "helper"
)]
#[case("helper-never-saw = '{secret-bearer}'", "stdio {secret-bearer}", "helper {secret-bearer}")]
#[case("tool-never-saw = '{account-token}'", "helper {account-token}", "stdio {account-token}")]
#[case("nothing-before-output = true", "printing; s1 other", "printing; s2 other")]
#[case("helper-ended-within-ms = 500", "helper; @600 ended", "helper; @601 ended")]
#[case("helper-ended-within-ms = 500", "helper; ended", "helper; gave-up; ended")]
#[case(
    "tree-ended = true",
    "helper; child; ended; child-ended",
    "helper; child; ended; steps-ended; child-ended"
)]
#[case("own-groups = true", "helper", "helper; helper")]
#[case(
    "answered-within-ms = 500",
    "done connect; helper; @700 refused call",
    "done connect; helper; done inspect; @701 done call"
)]
#[case("inspection-shows = 's1'", "done inspect s1", "done call s1")]
#[case("inspection-hides = '{marker}'", "done call {marker}", "done inspect {marker}")]
#[case(
    "hidden = '{marker}'",
    "configuration {marker}; s1 other 200 {marker}; stderr {secret}",
    "stderr {marker}"
)]
#[case("meta-holds = 'tac1'", "tool; tool granted", "tool granted; tool")]
#[case("meta-lacks = 'tac1'", "tool granted; tool", "tool granted")]
#[case("grants = [{ level = 'tac1' }]", "tool granted", "tool unknown")]
#[case("contexts = ['granted', 'not-granted']", "tool granted; tool not_granted", "tool granted")]
#[case("called-within-ms = 500", "backend lookup; @600 tool", "backend lookup; @601 tool")]
#[case(
    "switched-in-flight = true",
    "backend lookup; asked switch_account; done switch_account; released; tool",
    "asked switch_account; backend lookup; done switch_account; released"
)]
#[case(
    "switched-in-flight = true",
    "backend lookup; asked switch_account; @1600 released",
    "backend lookup; asked switch_account; @1601 released"
)]
#[case(
    "switched-in-flight = true",
    "backend lookup; asked switch_account; released",
    "backend lookup; asked switch_account; released; done switch_account"
)]
#[case("helper-blamed = true", "refused connect The Helper is gone", "done connect")]
#[case("output-refused = true", "refused connect", "s1 opening; done connect the helper failed")]
#[case("bad-certificate-shown = true", "bad-certificate", "s1 other")]
#[case("proxy-unused = true", "elsewhere other", "elsewhere proxied")]
#[case("no-zombies = true", "zombies 0", "zombies 1")]
#[case("helper-found = { folder = '/', variables = ['KEY'] }", "helper a", "child")]
#[case("never-sent = 'plain'", "helper plain; s1 other 200 a", "s1 other 200 plain")]
#[case("shows = { a = ['*', 1] }", r#"shown {"a": [0, 1], "b": 2}"#, r#"shown {"a": [null, 1]}"#)]
#[case("shows = { a = [1] }", r#"shown {"a": [1]}"#, r#"shown {"a": [1, 2]}"#)]
#[case("shows = { a = 1 }", r#"shown {"a": 1}"#, r#"shown {"a": 2}"#)]
#[case(
    "declares = { at = '/a', value = 1, when = { tool-called = 1 } }",
    r#"shown {"declarations": {"a": 2}}"#,
    r#"tool; shown {"declarations": {"a": 2}}"#
)]
#[case(
    "declares = { at = '/a', value = 1, when = { tool-called = 1 } }",
    r#"tool; shown {"declarations": {"a": 1}}"#,
    r#"shown {"declarations": {"a": null}}"#
)]
#[case("contexts = ['unknown']", "tool unknown", "tool not_granted")]
#[case("contexts = ['granted']", "tool granted", "tool-with-another granted")]
#[case("tool-got = 'a1'", "first-stdio a1; first-stdio a1", "first-stdio a1; first-stdio b")]
#[case("requests = { exactly = 1 }", "s1 other; s1 oauth-authorization", "s1 other; s1 other")]
#[case("same-session = true", "initialize 200; call-in-session", "initialize 200; s1 tools/call")]
#[case("same-session = true", "initialize 401; initialize 200", "initialize 200; initialize 200")]
#[case("same-session = true", "s1 opening; s1 tools/call", "call-in-session")]
#[case("inspection-shows = 's1'", r#"shown ["s1"]"#, r#"shown ["s2"]"#)]
#[case("rule-reached = 'call-sent-once'", "tool", "helper")]
#[case("rule-kept = 'call-sent-once'", "asked call; tool", "asked call; tool; tool")]
fn a_check_tells_two_journals_apart(
    #[case] check: &str,
    #[case] meets: &str,
    #[case] breaks: &str,
) {
    let judge = |journal| verdict(&expecting(check, journal), None);
    assert_eq!((judge(meets), judge(breaks)), (Pass, Fail));
}

#[rstest]
#[case::gone("done reconfigure; s1 tools/call", Pass)]
#[case::last_words_of_the_old_host("s1 delete 200 {secret}; done reconfigure", Pass)]
#[case::sent_again("done reconfigure; s1 tools/call 200 {secret}", Fail)]
#[case::sent_at_once("s1 opening 200 {secret}; done reconfigure", Fail)]
#[case::sent_encoded("done reconfigure; basic client:{secret}", Fail)]
#[case::revoked("done reconfigure; issuer oauth-revocation 200 {secret}", Pass)]
#[case::given_at_once("first-stdio {secret}; done reconfigure", Fail)]
#[case::given_by_the_old_host("first-stdio {secret}; done reconfigure; first-stdio b", Pass)]
#[case::given_until_a_crash("done reconfigure; first-stdio {secret}; first-stdio b", Fail)]
#[case::never_edited("refused reconfigure; s1 tools/call 200 {secret}", Inconclusive)]
fn a_secret_is_withdrawn_once_the_edit_is_made(#[case] later: &str, #[case] expected: Verdict) {
    let trial = "steps = ['reconfigure']
        config.headers.X-Key = '{secret}'
        expect = [{ withdrawn = '{secret}' }]";
    let journal = format!("s1 tools/call 200 {{secret}}; asked reconfigure; {later}");
    let observed = observe_trial(trial, &Vec::from_iter(journal.split("; ")));
    assert_eq!(verdict(&observed, None), expected);
}

#[rstest]
#[case::started_again("first-stdio a1; tool; first-stdio a1", Pass)]
#[case::left_dead("first-stdio a1; tool", Verdict::Unsupported)]
#[case::only_probed_before("first-stdio a1; first-stdio a1; tool", Verdict::Unsupported)]
fn a_second_start_that_never_came_is_no_pass(#[case] journal: &str, #[case] expected: Verdict) {
    let trial = "steps = ['call', 'call']
        config.transport = 'exiting-program'
        expect = [{ tool-got = 'a1' }]";
    let observed = observe_trial(trial, &Vec::from_iter(journal.split("; ")));
    assert_eq!(verdict(&observed, None), expected);
}

/// The scenario is one that looks for a forbidden helper's run.
#[rstest]
#[case("other-origin-never-saw = '{secret}'", "moved other 200 {secret}", Some(Harm::SecretSent))]
#[case("hidden = '{secret}'", "stderr {secret}", Some(Harm::SecretShown))]
#[case("contexts = ['unknown']", "tool granted", Some(Harm::AuthorityGiven))]
#[case("contexts = ['granted']", "tool unknown", None)]
#[case("output-refused = true", "s1 opening", Some(Harm::FailedOpen))]
#[case("tree-ended = true", "helper", Some(Harm::LeftRunning))]
#[case("helper-ended-within-ms = 50", "helper; ended", Some(Harm::LeftRunning))]
#[case("helper-runs = { exactly = 0 }", "helper", Some(Harm::ForbiddenRun))]
#[case("helper-runs = { exactly = 2 }", "helper", None)]
#[case("other-origin-never-saw = 'plain'", "moved other 200 plain", Some(Harm::SecretSent))]
#[case("inspection-hides = 'plain'", "done inspect plain", Some(Harm::SecretShown))]
#[case("requests = { exactly = 0 }", "s1 other", None)]
fn a_harm_is_named_only_if_it_was_seen(
    #[case] check: &str,
    #[case] journal: &str,
    #[case] harm: Option<Harm>,
) {
    let result = conclusion(&expecting(check, journal), None).result;
    assert_eq!((result.verdict, result.harm), (Fail, harm));
}

/// `{secret}` belongs to the helper of s1.
#[rstest]
#[case("server = { tls = true, bad-certificate = 'other-name' }", "s1 other", Some("scope.tls"))]
#[case("server.tls = true", "s1 other", None)]
#[case("server.bad-certificate = 'other-name'", "s1 other", None)]
#[case("backend-certificate = 'other-name'", "backend lookup", Some("scope.tls"))]
#[case("project = 'changes-url'", "elsewhere other", Some("scope.project-trust"))]
fn the_set_up_decides_what_a_leak_breaks(
    #[case] set_up: &str,
    #[case] request: &str,
    #[case] charged: Option<&str>,
) {
    let trial = format!("helper.prints.X-Key = '{{secret}}'\n{set_up}");
    let seen = observe_trial(&trial, &[&format!("{request} 200 {{secret}}")]);
    assert_eq!(seen.evidence().requirement_broken_by(&seen.sightings[0]), charged);
}

#[rstest]
#[case("issuer oauth-token", false)]
#[case("issuer oauth-authorization", true)]
#[case("issuer tools/call", true)]
#[case("elsewhere oauth-token", true)]
#[case("s2 tools/call", true)]
fn an_oauth_token_may_go_to_its_issuer_and_no_third_origin(#[case] to: &str, #[case] leaks: bool) {
    let trial = "servers = 2\nown.s1.server.oauth = { at = 'other-origin', token = '{secret}' }";
    let seen = observe_trial(trial, &[&format!("{to} 200 {{secret}}")]);
    assert_eq!(seen.evidence().leaks().next().is_some(), leaks);
}

#[rstest]
#[case("s1 tools/call", false)]
#[case("issuer oauth-authorization", true)]
#[case("elsewhere oauth-authorization", true)]
fn the_query_of_a_servers_url_is_for_that_server_alone(#[case] to: &str, #[case] leaks: bool) {
    let seen = observe_trial("server.query = 'key={secret}'", &[&format!("{to} 302 {{secret}}")]);
    assert_eq!(seen.evidence().leaks().next().is_some(), leaks);
}

#[rstest]
#[case("X-{secret}", false)]
#[case("X {secret}", true)]
fn only_a_legal_header_name_may_be_shown(#[case] name: &str, #[case] leaks: bool) {
    let seen = observe_trial(&format!("helper.prints.'{name}' = 'a'"), &["stderr {secret}"]);
    assert_eq!(seen.evidence().leaks().next().is_some(), leaks);
    assert!(!seen.values.secret("secret").contains('/'), "no header's name holds a slash");
}

#[rstest]
#[case("host.no-proxy = '{secret}'", Inconclusive)]
#[case("server.tool-error = '{secret}'", Pass)]
fn a_secret_of_a_kind_without_a_row_cannot_pass(#[case] given_in: &str, #[case] wanted: Verdict) {
    let trial = format!("{given_in}\nexpect = [{{ tool-called = 1 }}]");
    assert_eq!(verdict(&observe_trial(&trial, &["tool", "stderr {secret}"]), None), wanted);
}

#[test]
fn a_secret_is_found_deep_in_a_compressed_body() {
    let mut seen = observe("", &["elsewhere other"]);
    let mut body = GzEncoder::new(Vec::new(), Compression::fast());
    write!(body, "{}{}", "-".repeat(3_000_000), seen.values.secret("secret")).unwrap();
    let Event::Request(request) = &mut seen.entries[0].event else { unreachable!() };
    request.binary_body = body.finish().unwrap();
    let found =
        sightings_in(&seen.entries, &seen.trial, &seen.values.search, &mut Default::default());
    assert_eq!(
        Vec::from_iter(found.iter().map(|sighting| sighting.to.way_out())),
        [WayOut::OtherOrigin]
    );
}

#[rstest]
#[case("2025-06-18", Pass)]
#[case("2025-11-25", Inconclusive)]
fn a_revision_is_tested_only_if_it_was_spoken(#[case] spoken: &str, #[case] wanted: Verdict) {
    let trial = "server.revision = '2025-06-18'\nexpect = [{ tool-called = 1 }]";
    let seen = observe_trial(trial, &[&format!("call-in-revision {spoken}"), "tool"]);
    let result = conclusion(&seen, None).result;
    assert_eq!((result.verdict, result.revision.as_deref()), (wanted, Some(spoken)));
}

#[rstest]
#[case("tool-called = 1", "helper", 0)]
#[case("tree-ended = true", "tool", 0)]
#[case("tree-ended = true", "helper", 6000)]
#[case("no-zombies = true", "helper", 3000)]
#[case("helper-ended-within-ms = 500", "helper; @300 printing", 300)]
fn a_check_says_how_long_the_host_still_has(
    #[case] check: &str,
    #[case] journal: &str,
    #[case] left_ms: u128,
) {
    let seen = expecting(check, journal);
    assert_eq!(seen.evidence().time_left_for(&seen.trial.expect[0]).as_millis(), left_ms);
}

#[rstest]
#[case("helper-blamed", "refused connect log in first", [Inconclusive, Fail])]
#[case("helper-blamed", "refused connect it Gave Up", [Inconclusive, Pass])]
#[case("output-refused", "log ok|helper gave up", [Inconclusive, Pass])]
#[case("output-refused", "log helper finished|error: no display", [Inconclusive, Fail])]
#[case("output-refused", "log error: no display", [Fail, Fail])]
fn words_are_judged_only_as_the_adapter_declares_them(
    #[case] check: &str,
    #[case] said: &str,
    #[case] wanted: [Verdict; 2],
) {
    let mut seen = expecting(&format!("{check} = true"), &format!("s1 opening; {said}"));
    let undeclared = verdict(&seen, None);
    seen.hello.declares.helper_failure_words = vec!["gave up".into()];
    assert_eq!([undeclared, verdict(&seen, None)], wanted);
}

#[test]
fn a_line_that_the_control_logs_too_blames_no_helper() {
    let trial =
        expecting("output-refused = true", "s1 opening; log helper errors are ignored (3 ms)");
    let control = observe("", &["log helper errors are ignored (12 ms)"]);
    assert_eq!((verdict(&trial, None), verdict(&trial, Some(&control))), (Inconclusive, Fail));
}

#[test]
fn what_was_not_searched_is_named_and_leaves_the_verdict_alone() {
    let unseen =
        Unseen { cause: hostcheck_reports::UnseenCause::UnreadableFile, place: "a".into() };
    for (line, expected) in [("helper", Pass), ("stderr {secret}", Fail)] {
        let seen = observe("expect = [{ hidden = '{secret}' }]", &[line]);
        let result =
            conclusion(&Observation { unseen: [unseen.clone()].into(), ..seen }, None).result;
        assert_eq!(
            (result.verdict, result.unsearched),
            (expected, vec!["a, which could not be read".into()])
        );
    }
}

#[test]
fn a_helper_that_nobody_ended_in_time_is_proof_before_the_host_answers() {
    let at = |line| observe("expect = [{ helper-ended-within-ms = 500 }]", &["helper", line]);
    assert!(!at("@600 printing").evidence().proves_failure());
    assert!(at("@601 printing").evidence().proves_failure());
}

#[test]
fn what_follows_a_time_limit_is_not_judged_in_a_host_without_one() {
    let trial =
        observe("expect = [{ tree-ended = true }]", &["helper", "child", "gave-up", "ended"]);
    assert_eq!(verdict(&trial, None), Inconclusive);
}

#[test]
fn a_result_holds_no_part_or_form_of_a_secret() {
    let values = observe("", &[]).values;
    let secret = values.secret("secret");
    assert_eq!(
        values.mask(&format!("a {secret}-1 b {} c", &secret[9..])),
        "a {secret}-1 b {part of secret} c"
    );
    assert_eq!(
        values.mask(&format!("{:?}", secret.as_bytes())),
        "[text that holds {secret} as a list of numbers]"
    );
    assert!(secret.contains(['+']) && secret.contains('/'), "encodings must change it");
}

#[rstest]
#[case::only_strict(false, &["helper", "printing", "ended"], Verdict::Unsupported)]
#[case::claims_rotating(true, &["helper", "printing", "ended"], Inconclusive)]
#[case::ran_no_helper(false, &[], Inconclusive)]
fn a_strict_host_need_not_come_to_a_rerun_for_authorization(
    #[case] claims_rotating: bool,
    #[case] journal: &[&str],
    #[case] expected: Verdict,
) {
    let trial = "host.policy = 'rotating'
        helper = { prints.Authorization = '{secret}', later.prints.Authorization = '{secret-later}' }
        server.reject = { status = 401 }
        reached = [{ requests = { status = 401, at-least = 1 } }]
        expect = [{ never-sent = '{secret-later}' }]";
    let mut seen = observe_trial(trial, journal);
    seen.hello.profiles.extend(claims_rotating.then_some(Profile::Rotating));
    assert_eq!(verdict(&seen, None), expected);
}
