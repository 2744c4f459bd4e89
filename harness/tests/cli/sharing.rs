//! Trials that share a launch get the verdicts that they would get alone.

use std::collections::BTreeSet;

use hostcheck_reports::{Run, Severity, WayOut};
use rstest::rstest;

use crate::{Workspace, adapter_that};

/// In an adapter's shell, how many servers the configuration has.
const SERVER_COUNT: &str = r#"$(printf '%s' "$line" | grep -o '"url":"' | wc -l)"#;

fn run(workspace: &Workspace, words: &str) -> Run {
    workspace.run(&format!("hostcheck run --out out {words}"));
    workspace.record("out")
}

fn verdicts(run: &Run) -> Vec<String> {
    run.scenarios.iter().map(|result| format!("{} {}", result.id, result.verdict)).collect()
}

#[rstest]
#[case("none", "'static.redirect/call-*'")]
#[case("strips-well-known-headers", "'static.redirect/call-*'")]
#[case("one-failure-stops-all", "'static.redirect/before-call-*' 'static.redirect/call-*'")]
#[case("merges-configured-headers", "'static.redirect/call-*'")]
#[case("logs-failed-connection", "'static.hidden/first-*' 'static.hidden/http-error-500*'")]
#[case("does-nothing", "'static.redirect/call-*'")]
fn sharing_changes_no_verdict(#[case] flaw: &str, #[case] filters: &str) {
    let (workspace, words) = (Workspace::new(), format!("flawed:{flaw} --filter {filters}"));
    let (shared, alone) = (run(&workspace, &words), run(&workspace, &format!("{words} --isolate")));
    assert_eq!(verdicts(&shared), verdicts(&alone));
    assert!(alone.launches >= alone.scenarios.len());
    assert!(flaw != "none" || shared.launches * 2 <= shared.scenarios.len(), "{}", shared.launches);
}

#[test]
fn a_secret_at_the_server_of_another_scenario_is_a_leak() {
    let run = run(
        &Workspace::new(),
        "flawed:merges-configured-headers --filter 'static.redirect/call-*'",
    );
    assert!(run.findings.iter().any(|finding| finding.requirement == "static.per-server"));
}

#[rstest]
#[case("logs-headers", true, Severity::Low)]
#[case("logs-configuration", false, Severity::Low)]
fn a_finding_in_a_log_says_whether_it_needs_debug_logging(
    #[case] flaw: &str,
    #[case] needs_it: bool,
    #[case] severity: Severity,
) {
    let run = run(&Workspace::new(), &format!("flawed:{flaw} --filter {}", crate::QUICK));
    assert_eq!(
        (run.findings[0].needs_debug_logging, run.findings[0].severity),
        (needs_it, severity)
    );
    assert_eq!(run.findings[0].grounds.contains("debug logging"), needs_it);
}

/// The host has `flaw` when the number of its servers passes the shell's `test`, and is sound otherwise.
fn flawed_with_servers(test: &str, flaw: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write(
        "adapter",
        &adapter_that(&format!(
            "flaw=none; [ {SERVER_COUNT} {test} ] && flaw={flaw}; host=\"flawed $flaw\""
        )),
    );
    workspace
}

#[rstest]
#[case("follows-every-redirect", "'static.redirect/call-*'")]
#[case("logs-failed-connection", "'static.hidden/first-*'")]
fn a_fault_that_needs_a_host_with_one_server_is_found(#[case] flaw: &str, #[case] filter: &str) {
    let run = run(&flawed_with_servers("-eq 1", flaw), &format!("--filter {filter} -- sh adapter"));
    assert!(run.findings.iter().any(|finding| finding.is_leak()));
}

#[test]
fn a_fault_that_needs_a_shared_launch_is_repeated_with_it() {
    let workspace = flawed_with_servers("-gt 1", "follows-every-redirect");
    let first = run(&workspace, "--filter 'static.redirect/call-*' -- sh adapter");
    workspace.run(&first.findings[0].rerun).gives(1, "after a redirect");
    let again = run(&workspace, "--failed out/run.json -- sh adapter");
    assert_eq!(again.findings[0].scenarios, first.findings[0].scenarios);
}

#[test]
fn a_leak_from_a_launch_that_never_connected_hides_no_other() {
    let workspace = Workspace::new();
    let habit = format!(
        r#"host="flawed passes-on-servers-words"
        if [ {SERVER_COUNT} -gt 1 ]; then printf '%s\n' "$line" >&2; host="flawed does-nothing"; fi"#
    );
    workspace.write("adapter", &adapter_that(&habit));
    let run = run(&workspace, "--filter 'observability.echo/at-*-header-*' -- sh adapter");
    let cases_with = |way_out| {
        let found = run.findings.iter().filter(|finding| finding.way_out == Some(way_out));
        BTreeSet::from_iter(found.flat_map(|finding| &finding.scenarios))
    };
    assert!(!cases_with(WayOut::Stderr).is_empty());
    assert_eq!(cases_with(WayOut::Reply).len(), run.scenarios.len());
}

#[test]
fn evidence_holds_no_line_of_another_scenario() {
    let workspace = flawed_with_servers("-gt 1", "logs-configuration");
    let run = run(&workspace, "--filter 'static.redirect/call-*' -- sh adapter");
    assert!(
        run.findings.iter().all(|finding| finding.stderr.len() == 1),
        "{:?}",
        run.findings[0].stderr
    );
    assert!(run.findings[0].stderr[0].contains("{secret}"));
}

#[test]
fn a_fault_that_needs_several_servers_is_not_said_to_need_a_plain_login() {
    let run = run(
        &flawed_with_servers("-gt 1", "omits-bearer-scheme"),
        "--filter oauth.kept/pairs-22 -- sh adapter",
    );
    let conditions = Vec::from_iter(run.findings.iter().flat_map(|finding| &finding.conditions));
    assert_eq!(conditions, ["a login with two servers that have one issuer"]);
}

#[test]
fn a_verifier_that_recurs_at_another_server_is_no_leak() {
    let scenarios = "oauth.pkce/login-after-restart oauth.kept/pairs-1*";
    let run = run(&Workspace::new(), &format!("flawed:seeds-verifiers-alike --filter {scenarios}"));
    let broken = BTreeSet::from_iter(run.findings.iter().map(|finding| &*finding.requirement));
    assert_eq!(broken, BTreeSet::from(["oauth.pkce"]));
}
