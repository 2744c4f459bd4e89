//! Generated cases.

use rstest::rstest;

use crate::Workspace;

#[rstest]
fn a_correct_host_gives_no_finding_and_reaches_every_rule(
    #[values("reference", "flawed:none")] host: &str,
) {
    let ran = Workspace::new().run(&format!("hostcheck explore {host} --seed 2 --cases 100"));
    ran.gives(0, "Findings: 0 in 100 cases, with --seed 2");
    assert!(!ran.said.contains("     0  "), "{}", ran.said);
}

#[rstest]
#[case("sends-headers-everywhere", "scope.origin", 1)]
#[case("no-headers-on-first-request", "scope.applied", 1)]
#[case("ignores-exit-status", "lifetime.fail-closed", 1)]
#[case("resends-after-lost-connection", "lifetime.no-replay", 5)]
#[case("caches-access", "entitlement.fresh", 1)]
#[case("leaves-tree-on-exit", "resources.process-tree", 1)]
fn each_rule_gives_a_scenario_that_replays(
    #[case] flaw: &str,
    #[case] requirement: &str,
    #[case] seed: u32,
) {
    let workspace = Workspace::new();
    // With one job, the first finding is always that of the same case.
    let ran = workspace.run(&format!(
        "hostcheck explore flawed:{flaw} --seed {seed} --fail-fast --no-shrink --jobs 1"
    ));
    ran.gives(1, &format!("✗ {requirement}"));
    let replay = ran.said.lines().find_map(|line| line.strip_prefix("  replay  ")).unwrap();
    workspace.run(replay).gives(1, &format!("/seed-{seed}-"));
    workspace.run(&replay.replace(flaw, "none")).gives(0, "1 pass");
}

#[test]
fn a_finding_is_shrunk_and_reported_once() {
    let workspace = Workspace::new();
    workspace
        .run("hostcheck explore flawed:logs-command --seed 1 --cases 12 --out out")
        .gives(1, "Findings: 1 in");
    let file = "out/seed-1-observability-command-redacted-file.toml";
    let scenario: toml::Table =
        std::fs::read_to_string(workspace.path(file)).unwrap().parse().unwrap();
    assert_eq!(scenario["servers"].as_integer(), Some(1), "{scenario}");
    assert!(scenario["steps"].as_array().unwrap().len() <= 3, "{scenario}");
}

#[test]
fn a_leak_that_shows_only_once_is_a_finding_in_an_ordinary_record() {
    let workspace = Workspace::new();
    workspace.write(
        "adapter",
        r#"read -r line; flaw=none
case $line in *helper_command\":\"*) mkdir once 2>/dev/null && flaw=logs-command;; esac
(printf '%s\n' "$line"; cat) | hostcheck adapter flawed $flaw"#,
    );
    workspace
        .run("hostcheck explore --seed 1 --cases 10 --jobs 1 --no-shrink --out out -- sh adapter")
        .gives(1, "Findings: 1 in");
    assert_eq!(workspace.record("out").findings[0].requirement, "observability.command-redacted");
    workspace.run("hostcheck explore flawed:none --seed 1 --cases 10 --out clean").gives(0, "");
    workspace
        .run("hostcheck diff clean/run.json out/run.json")
        .gives(1, "finding for observability.command-redacted");
}

#[test]
fn a_run_that_tested_nothing_is_not_clean() {
    let workspace = Workspace::new();
    workspace
        .run("hostcheck explore flawed:claims-success --cases 5")
        .gives(2, "no case reached a rule");
    workspace.write("adapter", r#"read -r line; case $line in *'"hello"'*) echo "$line" | hostcheck adapter reference;; esac"#);
    workspace.run("hostcheck explore -- sh adapter").gives(2, "A case broke twice");
}

#[test]
fn the_reference_masks_a_key_in_the_url_that_a_logins_error_quotes() {
    let workspace = Workspace::new();
    workspace.write(
        "case.toml",
        r#"
        format = 1
        requirement = "static.url"
        why = "An error on metadata for another server quotes both URLs."
        steps = ["log-in"]
        server.path-key = "{secret}"
        server.oauth = { at = "other-origin", required = true, fault = "other-resource" }
        reached = [{ rule-reached = "own-resource" }]
        expect = [{ hidden = "{secret}" }]
        "#,
    );
    workspace.run("hostcheck run --scenarios . --filter static.url/case").gives(0, "1 pass");
}
