//! Trials that share a launch get the verdicts that they would get alone.

use hostcheck_reports::{Run, Severity};
use rstest::rstest;

use crate::Workspace;

fn run(workspace: &Workspace, words: &str) -> Run {
    workspace.run(&format!("hostcheck run --out out {words}"));
    workspace.record("out")
}

fn verdicts(run: &Run) -> Vec<String> {
    run.scenarios.iter().map(|one| format!("{} {}", one.id, one.verdict)).collect()
}

#[rstest]
#[case("none", "'static.redirect/call-*'")]
#[case("strips-well-known-headers", "'static.redirect/call-307*'")]
#[case("one-failure-stops-all", "'static.redirect/before-call-*' 'static.redirect/call-307*'")]
#[case("merges-configured-headers", "'static.redirect/call-307*'")]
#[case("logs-failed-connection", "'static.hidden/first-*' 'static.hidden/http-error-500*'")]
#[case("does-nothing", "'static.redirect/call-307*'")]
fn sharing_changes_no_verdict(#[case] flaw: &str, #[case] filters: &str) {
    let (workspace, words) = (Workspace::new(), format!("flawed:{flaw} --filter {filters}"));
    let (shared, alone) = (run(&workspace, &words), run(&workspace, &format!("{words} --isolate")));
    assert_eq!(verdicts(&shared), verdicts(&alone));
    assert!(alone.launches >= alone.scenarios.len());
    assert!(flaw != "none" || shared.launches * 4 <= shared.scenarios.len(), "{}", shared.launches);
}

#[test]
fn a_secret_at_the_server_of_another_scenario_is_a_leak() {
    let run = run(
        &Workspace::new(),
        "flawed:merges-configured-headers --filter 'static.redirect/call-307*'",
    );
    assert!(run.findings.iter().any(|finding| finding.requirement == "static.per-server"));
}

#[rstest]
#[case("logs-headers", true, Severity::Medium)]
#[case("logs-configuration", false, Severity::High)]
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
}
