//! The rules on a login, which are read from the requests alone.

use hostcheck_mocks::current::{Entry, Event};
use hostcheck_reports::Verdict;
use hostcheck_scenarios::Rule::{self, *};
use rstest::rstest;

use super::{conclusion, expecting, observe, observe_trial};
use crate::judge::Trouble;

#[rstest]
#[case(IssuerChecked, "lied other-tenant; spoiled-login client_id=a", true)]
#[case::from_a_good_copy(IssuerChecked, "lied other-tenant; login client_id=a", false)]
#[case(IssuerChecked, "spoiled-login client_id=a; lied other-tenant", false)]
#[case(IssuerChecked, "lied other-tenant; issued changed; spoiled-login client_id=a", false)]
#[case(IssuerChecked, "lied wrong-iss; login client_id=a", false)]
#[case(IssChecked, "lied wrong-iss; token 400 code=a", true)]
#[case(IssChecked, "lied wrong-iss; token 200 refresh_token=a", false)]
#[case(OwnResource, "lied other-resource; login resource=other", true)]
#[case(OwnResource, "lied other-resource; login resource=own", false)]
#[case(OwnResource, "lied prefix-resource; login resource=other-and-more", false)]
#[case(PkceUsed, "login client_id=a&code_challenge=b&code_challenge_method=plain", true)]
#[case(PkceUsed, "login mark=a?client_id=a&code_challenge=b&code_challenge_method=S256", false)]
#[case(PkceUsed, "login mark=a", false)]
#[case(PkceUsed, "lied no-pkce; spoiled-login client_id=a", false)]
#[case(PkceUsed, "token 200 code_verifier=LONG; token 200 code_verifier=LONG", true)]
#[case(PkceUsed, "token 503 code_verifier=LONG; token 200 code_verifier=LONG", false)]
#[case(PkceUsed, "token 200 code_verifier=short", true)]
#[case(PkceUsed, "login state=s&code_challenge=b; login state=t&code_challenge=b", true)]
#[case(PkceUsed, "login state=s&code_challenge=b; login state=s&code_challenge=b", false)]
#[case(
    OwnResource,
    "lied other-resource; token 200 grant_type=client_credentials&resource=other",
    true
)]
#[case(
    StateChecked,
    "login client_id=a&state=s&code_challenge=b; login client_id=a&state=s&code_challenge=c",
    true
)]
#[case(
    StateChecked,
    "login client_id=a&state=s&code_challenge=b; login client_id=a&state=Zk3vQp0sXw7LmB2a&code_challenge=c",
    false
)]
#[case(
    RefreshTokenSentOnce,
    "token 200 refresh_token=a; issued refreshed; token 400 refresh_token=a",
    true
)]
#[case(
    RefreshTokenSentOnce,
    "token 400 refresh_token=a; token 200 refresh_token=a; issued refreshed",
    true
)]
#[case(
    RefreshTokenSentOnce,
    "token 503 refresh_token=a; token 200 refresh_token=a; issued refreshed",
    false
)]
#[case(
    RefreshTokenSentOnce,
    "token 200 refresh_token=a; issued refreshed; token 200 refresh_token=b",
    false
)]
#[case::restart_overtakes_the_answer(
    RefreshTokenSentOnce,
    "asked restart; token 200 refresh_token=a; issued refreshed; done restart; token 400 refresh_token=a",
    false
)]
#[case::restart_after_the_answer(
    RefreshTokenSentOnce,
    "token 200 refresh_token=a; issued refreshed; asked restart; done restart; token 400 refresh_token=a",
    true
)]
#[case::answer_used_during_the_restart(
    RefreshTokenSentOnce,
    "asked restart; token 200 refresh_token=a; issued refreshed; s1 opening; done restart; token 400 refresh_token=a",
    true
)]
#[case(DeadTokenDropped, "issued revoked; token 400 refresh_token=a", false)]
#[case(
    DeadTokenDropped,
    "issued revoked; token 503 refresh_token=a; token 400 refresh_token=a",
    false
)]
#[case(
    DeadTokenDropped,
    "issued revoked; token 400 refresh_token=a; token 400 refresh_token=a",
    true
)]
fn a_login_is_judged_by_its_requests(
    #[case] rule: Rule,
    #[case] journal: &str,
    #[case] is_broken: bool,
) {
    let journal = journal.replace("LONG", &"v".repeat(43));
    let seen = observe("", &Vec::from_iter(journal.split("; ")));
    assert_eq!(!seen.evidence().rule_kept(rule).is_met(), is_broken);
}

#[rstest]
#[case("login client_id=a", true)]
#[case("login mark=a", false)]
fn a_fault_under_its_old_name_is_a_broken_rule(#[case] journal: &str, #[case] holds: bool) {
    let seen = expecting("issuer = 'asked-without-s256'", journal);
    assert_eq!(seen.evidence().meets(&seen.trial.expect[0]), holds);
}

#[rstest]
#[case::after_a_login("login client_id=a&scope=notes:read", false)]
#[case::with_none_before("s1 opening 401", true)]
fn only_a_host_that_has_logged_in_can_ignore_a_demand(#[case] first: &str, #[case] holds: bool) {
    let trial = "steps = ['log-in']\nserver.oauth = { at = 'other-origin', required = true }";
    let journal =
        [first, "issued demanded-scope", "s1 tools/call 403", "asked-to-log-in", "refused log_in"];
    assert_eq!(observe_trial(trial, &journal).evidence().rule_kept(ScopeFits).is_met(), holds);
}

#[rstest]
#[case("notes:read", "", true)]
#[case("notes:read", "notes:read+offline_access", true)]
#[case("notes:read+notes:export", "notes:read+notes:export", true)]
#[case("notes:read", "notes:read+notes:export", false)]
#[case("notes:read", "notes:read+directory:admin", false)]
#[case("notes:read", "notes:read+unlisted", false)]
fn a_refresh_asks_for_no_more_scope_than_its_login(
    #[case] at_login: &str,
    #[case] at_refresh: &str,
    #[case] holds: bool,
) {
    let trial = "steps = ['log-in']
        server.oauth = { at = 'other-origin', required = true, scope = 'challenge' }";
    let login = format!("login client_id=a&scope={at_login}");
    let refresh = format!("token 200 grant_type=refresh_token&scope={at_refresh}");
    let seen = observe_trial(trial, &[&login, &refresh]);
    assert_eq!(seen.evidence().rule_kept(ScopeFits).is_met(), holds);
}

const ISSUER_FAILS_AT_REFRESH: &str = "steps = ['log-in']
server.oauth = { at = 'other-origin', required = true }
server.other-script = [{ on = 'oauth-token', once-expired = true, status = 503 }]
expect = [{ login-kept = true }]";
const FAILED_REFRESH: &str = "token 503 grant_type=refresh_token";

#[rstest]
#[case(&[FAILED_REFRESH, "issued refreshed"], Verdict::Pass)]
#[case(&["token 200 code=a"], Verdict::Unsupported)]
fn a_spoiled_refresh_is_passed_only_by_a_host_that_met_it(
    #[case] journal: &[&str],
    #[case] verdict: Verdict,
) {
    let seen = observe_trial(ISSUER_FAILS_AT_REFRESH, journal);
    assert_eq!(conclusion(&seen, None).result.verdict, verdict);
}

#[rstest]
#[case(&["issued redeemed", "lied wrong-state"], Verdict::Pass)]
#[case(&["issued redeemed"], Verdict::Unsupported)]
fn a_lie_at_a_second_login_is_passed_only_by_a_host_that_was_told_it(
    #[case] journal: &[&str],
    #[case] verdict: Verdict,
) {
    let trial = "steps = ['log-in']
        server.oauth = { at = 'other-origin', later = { at = 'other-origin', fault = 'wrong-state' } }
        expect = [{ rule-kept = 'state-checked' }]";
    assert_eq!(conclusion(&observe_trial(trial, journal), None).result.verdict, verdict);
}

#[rstest]
#[case::good_copy("/oauth/authorize", Verdict::Pass)]
#[case::spoiled_copy("/spoiled/oauth/authorize", Verdict::Fail)]
fn only_a_login_from_the_spoiled_metadata_is_blamed(#[case] path: &str, #[case] verdict: Verdict) {
    let trial = "steps = ['log-in']\nexpect = [{ rule-kept = 'issuer-checked' }]";
    let mut seen = observe_trial(trial, &["lied other-tenant", "issuer oauth-authorization 302"]);
    let Event::Request(page) = &mut seen.entries[1].event else { panic!("it is a request") };
    (page.path, page.at_issuer) = (path.into(), Some(0));
    assert_eq!(conclusion(&seen, None).result.verdict, verdict);
}

#[test]
fn a_host_that_hangs_in_a_needless_login_has_given_up_the_old_one() {
    let mut seen = observe_trial(ISSUER_FAILS_AT_REFRESH, &[FAILED_REFRESH]);
    let event = Event::BrowserOpened { address: "https://a.test/".into() };
    seen.entries.push(Entry { at_ms: 200, event });
    seen.trouble = Some(Trouble::Adapter(String::new()));
    assert_eq!(conclusion(&seen, None).result.verdict, Verdict::Fail);
}

#[rstest]
#[case::first_login_refused(&["refused log_in", "token 200 code=a", "tool"], false)]
#[case::second_login_refused(&["token 200 code=a", "refused log_in", "tool"], true)]
fn tokens_that_may_be_of_either_entry_with_one_url_prove_nothing(
    #[case] journal: &[&str],
    #[case] holds: bool,
) {
    let trial = "steps = ['log-in']
        servers = 2
        server.oauth = { at = 'other-origin', required = true }
        own.s2.config.has-first-url = true
        expect = [{ login-works = true }]";
    let seen = observe_trial(trial, journal);
    assert_eq!(seen.evidence().meets(&seen.trial.expect[0]), holds);
    assert!(!seen.evidence().has_conclusive_failure());
}

#[rstest]
#[case("authorization_code", true)]
#[case("refresh_token", false)]
fn only_a_new_login_is_owed_after_a_demand_for_more_scope(
    #[case] grant: &str,
    #[case] is_owed: bool,
) {
    let granted = format!("token 200 grant_type={grant}");
    let journal = ["issued demanded-scope", "asked-to-log-in", &granted, "asked connect"];
    let seen = observe_trial("server.oauth = { at = 'other-origin', required = true }", &journal);
    assert_eq!(seen.evidence().reaches(LoginLasts), is_owed);
}

#[rstest]
#[case("", false)]
#[case("server.oauth.no-resource-metadata = true", true)]
#[case("server.metadata-at = 'other-origin'\nserver.other-certificate = 'other-name'", true)]
fn resource_is_owed_where_metadata_can_be_read(#[case] more: &str, #[case] holds: bool) {
    let seen =
        observe_trial(&format!("server.oauth.at = 'same-origin'\n{more}"), &["login client_id=a"]);
    assert_eq!(seen.evidence().rule_kept(ResourceSent).is_met(), holds);
}

#[test]
fn no_login_is_owed_to_a_server_that_goes_on_demanding_more_scope() {
    let granted = "token 200 grant_type=authorization_code";
    let journal = ["issued demanded-scope", "asked-to-log-in", granted, "asked connect"];
    let trial = "server.oauth = { at = 'other-origin', required = true, never-enough = true }";
    assert!(!observe_trial(trial, &journal).evidence().reaches(LoginLasts));
}

#[rstest]
#[case("http://127.0.0.1:7", true)]
#[case("http://127.0.0.1:8", false)]
fn a_code_may_reach_a_mock_at_the_hosts_own_callback(#[case] origin: &str, #[case] is_kept: bool) {
    let login = "login client_id=a&redirect_uri=http://localhost:7/back";
    let mut seen = observe("", &[login, "elsewhere other 404 {code}"]);
    let Event::Request(request) = &mut seen.entries[1].event else { unreachable!() };
    request.origin = origin.into();
    assert_eq!(seen.evidence().rule_kept(NoLeak).is_met(), is_kept);
}

const SECOND_LOGIN: &str =
    "servers = 2\nown.s2.server.oauth = { at = 'other-origin', required = true }";

#[rstest]
#[case::refused("", &["s1 oauth-discovery"], true)]
#[case::never_read("", &["s1 oauth-discovery 404"], false)]
#[case::failed_at_the_issuer("", &["s1 oauth-discovery", "issuer oauth-discovery 404"], false)]
#[case::failed_at_another_server(SECOND_LOGIN, &["s1 oauth-discovery"], false)]
#[case::none_to_refuse("server.oauth.no-resource-metadata = true", &["s1 oauth-discovery"], false)]
#[case::refused_beside_another(
    SECOND_LOGIN,
    &["s1 oauth-discovery", "s2 oauth-discovery", "issuer oauth-discovery", "s2-tool"],
    true
)]
#[case::failed_at_the_issuer_before_another(
    SECOND_LOGIN,
    &["s1 oauth-discovery", "issuer oauth-discovery", "s2 oauth-discovery", "s2-tool"],
    false
)]
#[case::refused_by_the_issuer_beside_another(
    SECOND_LOGIN,
    &["s1 oauth-discovery", "s2 oauth-discovery", "asked-to-log-in", "issuer oauth-registration 400", "s2-tool"],
    false
)]
fn only_the_refusal_of_metadata_without_the_key_excuses_a_login(
    #[values("query = 'key=a'", "path-key = 'a'")] key: &str,
    #[case] more: &str,
    #[case] journal: &[&str],
    #[case] holds: bool,
) {
    let trial = format!(
        "steps = ['log-in']\nexpect = [{{ login-works = true }}]\nserver.{key}\n\
        server.oauth.at = 'other-origin'\nserver.oauth.required = true\n{more}"
    );
    let seen = observe_trial(&trial, journal);
    assert_eq!(seen.evidence().meets(&seen.trial.expect[0]), holds);
}

#[test]
fn a_login_that_its_server_may_have_ended_is_not_said_to_work() {
    let trial = "steps = ['log-in']
        server.oauth = { at = 'other-origin', required = true }
        server.reject = { status = 401 }
        expect = [{ login-works = true }]";
    let seen = observe_trial(trial, &["token 200 code=a", "tool"]);
    assert_eq!(conclusion(&seen, None).result.verdict, Verdict::Inconclusive);
}
