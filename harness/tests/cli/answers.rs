//! A report says what was found, and claims neither more nor less than ran.

use rstest::rstest;

use crate::{QUICK, Workspace};

#[rstest]
#[case("flawed:ignores-scheme --filter scope.origin", 1, "another server?\n  ✗ Yes. ")]
#[case("flawed:none --filter scope.origin", 0, "Not seen. It was tried in")]
#[case("flawed:logs-command --filter ownership.duplicates", 1, "or a prompt?\n  ✗ Yes. ")]
#[case(
    "flawed:carries-on-after-failure --filter 'lifetime.fail-closed/*exit*'",
    1,
    "fails?\n  ✗ Yes. "
)]
#[case(
    "flawed:parses-into-map --filter ownership.duplicates",
    1,
    "Other faults\n  · `ownership.duplicates`: It accepted"
)]
fn a_question_is_answered_from_the_evidence(
    #[case] words: &str,
    #[case] code: i32,
    #[case] answer: &str,
) {
    let ran = Workspace::new().run(&format!("hostcheck run {words}"));
    let yeses = ran.gives(code, answer).said.matches("✗ Yes").count();
    assert_eq!(yeses, usize::from(answer.contains("Yes")), "{}", ran.said);
}

#[test]
fn one_case_is_no_passed_requirement() {
    Workspace::new()
        .run(&format!("hostcheck run --filter {QUICK} --out out"))
        .gives(0, "partial: 1 passed of the 1 case judged")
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
        .gives(1, "Choices of design")
        .gives(1, "not its policy")
        .lacks("Faults.");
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
