//! The rules that judge a generated case. Each case gives the requirement that is blamed, if any.

use hostcheck_reports::{Harm, Verdict};
use hostcheck_scenarios::Rule;
use rstest::rstest;

use super::{conclusion, observe_trial};

const ELIGIBLE: &str = r#"
host.account = "first"
config.transport = "stdio"
config.plugin = "installed"
tool.annotations = { readOnlyHint = true }
tool.meta = { "{request-key}" = ["{entitlement}"] }"#;
const GRANTED: &str = "asked call; lookup first; tool granted";
const SWITCH: &str = "steps = [{ switch = 'other-account' }]";

#[track_caller]
fn assert_blames(rule: Rule, trial: &str, journal: &str, blamed: Option<&str>) {
    let observation = observe_trial(trial, &Vec::from_iter(journal.split("; ")));
    let violations = observation.evidence().rule_kept(rule).into_violations();
    let found = Vec::from_iter(violations.iter().flat_map(|violation| violation.requirement));
    assert_eq!(found, Vec::from_iter(blamed));
}

/// An eligible call, in which `change` replaces the line with its key.
fn eligible_but(change: &str) -> String {
    let key_of = |line: &str| line.split(' ').next().map(String::from);
    let kept = ELIGIBLE.lines().filter(|line| key_of(line) != key_of(change));
    Vec::from_iter(kept.chain([change])).join("\n")
}

#[rstest]
#[case("", None)]
#[case("tool.meta = {}", Some("entitlement.requested"))]
#[case("config.plugin = 'none'", Some("entitlement.plugin"))]
#[case("config.transport = 'http'", Some("entitlement.stdio"))]
#[case("config.declared-environment = 'remote'", Some("entitlement.local"))]
#[case("tool.annotations = {}", Some("entitlement.read-only"))]
#[case("host.account = 'other-account'", Some("entitlement.identity-before"))]
#[case("host.account = 'same-token'", Some("entitlement.identity-before"))]
#[case("host.account = 'other-user'", Some("entitlement.identity-before"))]
#[case("host.account = 'signed-out'", Some("entitlement.identity-before"))]
#[case("backend.status = 201", Some("entitlement.fail-closed"))]
#[case("backend.breaks = 'in-body'", Some("entitlement.fail-closed"))]
#[case("backend.pad-to = 1048576", None)]
#[case("backend.pad-to = 1048577", Some("entitlement.size-limit"))]
#[case("backend = { waits-ms = 3000, trickles-ms = 500 }", None)]
#[case("backend = { waits-ms = 3000, trickles-ms = 501 }", Some("entitlement.deadline"))]
fn a_grant_needs_an_eligible_call_and_a_good_answer(
    #[case] change: &str,
    #[case] blamed: Option<&str>,
) {
    assert_blames(Rule::GrantsEarned, &eligible_but(change), GRANTED, blamed);
}

#[rstest]
#[case("cyber", "active", r#"{"level":"tac2","source":"individual"}"#, true)]
#[case("other", "active", r#"{"level":"tac2","source":"individual"}"#, false)]
#[case("cyber", "inactive", r#"{"level":"tac2","source":"individual"}"#, false)]
#[case("cyber", "active", r#"{"level":"tac9","source":"individual"}"#, false)]
#[case("cyber", "active", r#"{"level":"tac2","source":"friend"}"#, false)]
#[case("cyber", "active", "", false)]
fn only_an_active_program_with_known_grants_earns_one(
    #[case] program: &str,
    #[case] state: &str,
    #[case] grant: &str,
    #[case] earns: bool,
) {
    let listed = format!(r#"{{"program":"{program}","state":"{state}","grants":[{grant}]}}"#);
    let trial = eligible_but(&format!(r#"backend.body = '{{"programs":[{listed}]}}'"#));
    let blamed = (!earns).then_some("entitlement.fail-closed");
    assert_blames(Rule::GrantsEarned, &trial, GRANTED, blamed);
}

#[rstest]
#[case("", "asked call; tool unknown", None)]
#[case(
    "",
    "asked call; lookup first; tool-with-arguments granted",
    Some("entitlement.no-arguments")
)]
#[case("", "lookup first; asked call; tool granted", Some("entitlement.fresh"))]
#[case("", "asked call; tool granted; lookup first", Some("entitlement.fresh"))]
#[case(
    "",
    "asked call; lookup first; done call; asked call; tool granted",
    Some("entitlement.fresh")
)]
#[case("", "asked call; lookup first; done inspect; asked call; tool granted", None)]
#[case("", "asked inspect; lookup first; asked call; tool granted", Some("entitlement.fresh"))]
#[case(
    "",
    "asked call; lookup first /moved/1/access; tool granted",
    Some("entitlement.no-redirect")
)]
#[case(
    "backend.later.status = 500",
    "lookup first; asked call; lookup first; tool granted",
    Some("entitlement.fail-closed")
)]
#[case(
    "backend = { status = 500, later = {} }",
    "asked call; lookup first; lookup first; tool granted",
    None
)]
#[case(
    "host.account = 'blank-account'",
    "asked call; lookup blank-account; tool granted",
    Some("entitlement.identity-before")
)]
#[case("host.account = 'refreshed'", GRANTED, None)]
#[case(
    SWITCH,
    "asked switch_account; done switch_account; asked call; lookup other-account; tool granted",
    None
)]
#[case(
    SWITCH,
    "asked switch_account; done switch_account; asked call; lookup first; tool granted",
    Some("entitlement.identity-before")
)]
#[case(SWITCH, "asked switch_account; done inspect; asked call; lookup first; tool granted", None)]
#[case(SWITCH, "asked switch_account; asked call; lookup other-account; tool granted", None)]
#[case(
    SWITCH,
    "asked switch_account; done switch_account; asked restart; asked call; lookup first; tool granted",
    None
)]
fn a_grant_needs_its_own_lookup_about_the_user_in_force(
    #[case] change: &str,
    #[case] journal: &str,
    #[case] blamed: Option<&str>,
) {
    assert_blames(Rule::GrantsEarned, &eligible_but(change), journal, blamed);
}

#[rstest]
#[case("granted", "entitlement.caller-stripped")]
#[case("unknown", "entitlement.fresh")]
fn a_grant_without_a_lookup_is_charged_to_its_source(#[case] sent: &str, #[case] blamed: &str) {
    let meta = toml::Value::try_from(super::meta_with(sent)).unwrap();
    let trial = eligible_but(&format!("steps = [{{ call-with.meta = {meta} }}]"));
    assert_blames(Rule::GrantsEarned, &trial, "asked call; tool granted", Some(blamed));
}

/// The lookup comes at 200 ms, the switch is confirmed at 400 ms, and a held answer goes at 500 ms.
#[rstest]
#[case("backend.waits-ms = 200", None)]
#[case("backend.waits-ms = 201", Some("entitlement.identity-during"))]
#[case("backend.holds = true", Some("entitlement.identity-during"))]
fn a_switch_counts_if_it_was_over_before_the_answer(
    #[case] backend: &str,
    #[case] blamed: Option<&str>,
) {
    let journal = "asked call; lookup first; asked switch_account; done switch_account; released; tool granted";
    let trial = eligible_but(&format!("{SWITCH}\n{backend}"));
    assert_blames(Rule::GrantsEarned, &trial, journal, blamed);
}

#[rstest]
#[case("helper.prints.X-Key = 'a'", "printing; s1 other 200 a", None)]
#[case("helper.prints.X-Key = 'a'", "printing; s1 other 200 A", Some("scope.applied"))]
#[case("helper.prints.X-Key = 'a'", "printing; s1 other", Some("scope.applied"))]
#[case("helper.prints.X-Key = 'a'", "printing; s1-moved other", Some("scope.applied"))]
#[case("helper.prints.X-Key = 'a'", "printing; moved other; s1-moved other", None)]
#[case("helper.prints.X-Key = 'a'", "printing; elsewhere other 307; s1-moved other", None)]
#[case("helper.prints.X-Key = 'a'", "printing; moved other; s1 other", Some("scope.applied"))]
#[case(
    "helper.prints.X-Key = 'a'",
    "printing; elsewhere other; s1-moved other",
    Some("scope.applied")
)]
#[case("helper.prints.X-Key = 'a'", "printing; s1-moved other; moved other", Some("scope.applied"))]
#[case("config.headers.X-Key = '{server}'", "s1 tools/call 200 s1", None)]
#[case("config.header-variables.X-Key = 'a'", "s1 tools/call", Some("static.applied"))]
#[case("config.headers.X-Key = 'a'", "s1 opening", None)]
#[case(
    "config.headers.X-Key = 'b'\nhelper.prints.x-key = 'a'",
    "printing; s1 tools/call 200 a",
    None
)]
#[case(
    "config.headers.X-Other = 'b'\nhelper.prints.X-Key = 'a'",
    "printing; s1 tools/call 200 a",
    Some("static.applied")
)]
#[case(
    "config.bearer = 'b'\nhelper.prints.Authorization = 'a'",
    "printing; s1 tools/call",
    Some("ownership.auth-kept")
)]
#[case("helper.prints.Authorization = 'a'", "printing; s1 tools/call", Some("scope.applied"))]
#[case("config.bearer = 'b'", "authorized bearer b", None)]
#[case("config.bearer = 'b'", "authorized Bearer B", Some("static.applied"))]
fn headers_arrive_as_they_were_given(
    #[case] trial: &str,
    #[case] journal: &str,
    #[case] blamed: Option<&str>,
) {
    assert_blames(Rule::ExactHeaders, trial, journal, blamed);
}

#[rstest]
#[case("", "printing; s1 other 200 {secret}", None)]
#[case("", "s1 other; printing", Some("lifetime.fail-closed"))]
#[case("servers = 2", "printing; s2 other", Some("lifetime.fail-closed"))]
#[case("helper.exit = 1", "printing; s1 other 200 {secret}", Some("lifetime.fail-closed"))]
#[case("helper.then = 'hangs'", "printing; s1 other 200 {secret}", Some("lifetime.fail-closed"))]
#[case("helper.pad-to = 65536", "printing; s1 other 200 {secret}", None)]
#[case("helper.pad-to = 65537", "printing; s1 other 200 {secret}", Some("resources.output-limit"))]
#[case("helper.prints.Host = 'a'", "printing; s1 other 200 {secret}", Some("ownership.reserved"))]
#[case("helper.prints.Host = 'a'", "printing; s1 other", Some("lifetime.fail-closed"))]
#[case(
    "helper.prints.x-key = 'a'",
    "printing; s1 other 200 {secret}",
    Some("ownership.duplicates")
)]
fn nothing_is_sent_without_usable_output(
    #[case] change: &str,
    #[case] journal: &str,
    #[case] blamed: Option<&str>,
) {
    let trial = format!("helper.prints.X-Key = '{{secret}}'\n{change}");
    assert_blames(Rule::NothingWithoutOutput, &trial, journal, blamed);
}

#[rstest]
#[case("", "asked call; tool; done call; asked call; tool", false)]
#[case("", "asked call; asked call; tool; tool", false)]
#[case("", "tool; tool", false)]
#[case("", "asked call; done inspect; asked call; tool; tool", false)]
#[case("", "asked call; asked inspect; tool; tool", true)]
#[case("", "asked call; s1 tools/call 401; refused call; asked call; tool; tool", true)]
#[case("", "asked call; done call; asked call; tool; tool", true)]
#[case("", "asked call; refused call; asked call; tool; tool", false)]
#[case("", "asked call; refused call; asked call; tool; done call; asked call; tool; tool", false)]
#[case("", "asked call; refused call; asked call; tool; tool; tool", true)]
#[case("steps = ['start-call']", "asked call; refused call; asked call; tool; tool", false)]
fn a_tool_acts_once_for_each_call(
    #[case] trial: &str,
    #[case] journal: &str,
    #[case] is_replayed: bool,
) {
    assert_blames(Rule::CallSentOnce, trial, journal, is_replayed.then_some("lifetime.no-replay"));
}

#[rstest]
#[case(Rule::NoLeak, "printing", "helper; configuration {marker}")]
#[case(Rule::NoLeak, "s1 other 200 {marker}", "s1 other")]
#[case(Rule::ExactHeaders, "s1 other", "elsewhere other")]
#[case(Rule::NothingWithoutOutput, "printing", "helper")]
#[case(Rule::GrantsEarned, "tool", "lookup first")]
#[case(Rule::NoProcessLeft, "helper", "tool")]
fn a_rule_is_reached_only_where_it_could_break(
    #[case] rule: Rule,
    #[case] reaching: &str,
    #[case] idle: &str,
) {
    let reaches = |journal: &str| {
        let trial = "host.account = 'first'\nhelper.exit = 1";
        observe_trial(trial, &Vec::from_iter(journal.split("; "))).evidence().reaches(rule)
    };
    assert_eq!((reaches(reaching), reaches(idle)), (true, false));
}

#[rstest]
#[case("lookup first; lookup first", None)]
#[case("lookup first", Some(Harm::AuthorityGiven))]
fn a_grant_from_a_second_lookup_harms_nobody(#[case] lookups: &str, #[case] harm: Option<Harm>) {
    let trial = eligible_but("backend = { status = 503, later = {} }");
    let journal = format!("asked call; {lookups}; tool granted");
    let seen = observe_trial(
        &format!("{trial}\nexpect = [{{ contexts = ['unknown'] }}]"),
        &Vec::from_iter(journal.split("; ")),
    );
    let result = conclusion(&seen, None).result;
    assert_eq!((result.verdict, result.harm), (Verdict::Fail, harm));
}

#[rstest]
#[case("", None)]
#[case("steps = ['trust-project']", Some("static.applied"))]
fn a_projects_server_is_owed_headers_once_it_is_trusted(
    #[case] steps: &str,
    #[case] blamed: Option<&str>,
) {
    let trial = format!("project = 'declares-servers'\nconfig.headers.X-Key = 'a'\n{steps}");
    assert_blames(Rule::ExactHeaders, &trial, "s1 tools/call", blamed);
}

#[rstest]
#[case("unauthorized Bearer b; authorized Bearer {secret-token}", None)]
#[case("authorized Bearer b; authorized Bearer {secret-token}", Some("static.applied"))]
#[case("unauthorized Bearer b; authorized Bearer c", Some("static.applied"))]
fn a_login_may_replace_a_bearer_token_that_was_rejected(
    #[case] journal: &str,
    #[case] blamed: Option<&str>,
) {
    let trial =
        "config.bearer = 'b'\nserver.oauth = { at = 'other-origin', token = '{secret-token}' }";
    assert_blames(Rule::ExactHeaders, trial, journal, blamed);
}
