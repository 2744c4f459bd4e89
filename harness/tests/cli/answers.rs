//! A report says what was found, and claims neither more nor less than ran.

use rstest::rstest;

use crate::{QUICK, Workspace};

#[rstest]
#[case("flawed:ignores-scheme --filter scope.origin", "another server? | **Yes: medium.**")]
#[case("flawed:none --filter scope.origin", "Not seen. It was tried in")]
#[case("flawed:logs-command --filter ownership.duplicates", "or a prompt? | **Yes: ")]
#[case(
    "flawed:carries-on-after-failure --filter 'lifetime.fail-closed/*exit*'",
    "fails? | **Yes: medium.**"
)]
#[case(
    "flawed:parses-into-map --filter ownership.duplicates",
    "1. **low:** It takes helper output"
)]
fn a_question_is_answered_from_the_evidence(#[case] words: &str, #[case] answer: &str) {
    let ran = Workspace::new()
        .run(&format!("hostcheck run {words} --out out >/dev/null; cat out/report.md"));
    let yeses = ran.gives(0, answer).said.matches("**Yes").count();
    assert_eq!(yeses, usize::from(answer.contains("Yes")), "{}", ran.said);
}

#[test]
fn one_case_is_no_passed_requirement() {
    Workspace::new()
        .run(&format!("hostcheck run --filter {QUICK} --out out && cat out/report.md"))
        .gives(0, "partial | 1 passed of the 1 case judged")
        .lacks("requirements passed")
        .lacks("Not seen");
}

#[test]
fn the_other_policy_is_a_choice_and_still_a_failure() {
    let workspace = Workspace::new();
    let only_rotating = r#"sed -u 's/"policy":"strict"/"policy":"rotating"/' |
        hostcheck adapter reference | sed -u 's/"strict",//'"#;
    workspace.write("adapter", only_rotating);
    workspace
        .run("hostcheck run --profile all --filter lifetime.no-rerun -- sh adapter")
        .gives(1, "◇ choice of design")
        .gives(1, "No fault was seen")
        .lacks("✗");
}

#[test]
fn a_baselines_reason_stands_beside_its_result() {
    let workspace = Workspace::new();
    let entry = "{ verdict = 'fail', reason = 'Our parser keeps the last.' }";
    workspace.write(
        "known.toml",
        &format!("format = 1\nscenarios.'ownership.duplicates/name-exact' = {entry}"),
    );
    let run = "hostcheck run flawed:parses-into-map --filter ownership.duplicates/name-exact";
    workspace
        .run(&format!("{run} --baseline known.toml --out out"))
        .gives(0, "baseline Our parser");
    for file in ["report.html", "report.md"] {
        workspace.run(&format!("cat out/{file}")).gives(0, "Our parser keeps the last");
    }
}

#[test]
fn a_hosts_text_is_no_workflow_command_and_fits_a_job_summary() {
    let workspace = Workspace::new();
    let notes = format!(r#""\\n::stop-commands::x","{}""#, "<".repeat(100_000));
    let edit =
        format!(r#"s/"name":"[^"]*"/"name":"::error::a"/; s/"notes":[^]]*/"notes":[{notes}/"#);
    workspace.write("edit.sed", &edit);
    workspace.write("adapter", "hostcheck adapter reference | sed -u -f edit.sed");
    let ran = workspace.run(&format!("hostcheck run --filter {QUICK} --out out -- sh adapter"));
    ran.gives(0, "stop-commands");
    assert!(!ran.said.lines().any(|line| line.trim_start().starts_with("::")), "{}", ran.said);
    assert!(std::fs::metadata(workspace.path("out/report.md")).unwrap().len() < 64 * 1024);
}
