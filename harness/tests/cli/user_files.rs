//! No command destroys a user's work, or shows a user's secret.

use rstest::rstest;

use crate::{QUICK, Workspace};

#[rstest]
fn bad_usage_removes_nothing(
    #[values(
        "run --filter typo",
        "run --baseline missing.toml",
        "run --env NOT_SET_ANYWHERE",
        "run --profile core --filter lifetime.no-rerun",
        "run codx",
        "report missing.json"
    )]
    words: &str,
) {
    let workspace = Workspace::new();
    workspace
        .run(&format!("hostcheck run --filter {QUICK} --out out && cp -R out before"))
        .gives(0, "");
    workspace.run(&format!("hostcheck {words} --out out")).gives(2, "error");
    workspace.run("diff -r before out").gives(0, "");
}

#[rstest]
#[case("run --out .", "report.md")]
#[case("report out/run.json --out .", "report.html")]
#[case("explore --cases 1 --out .", "junit.xml")]
#[case("helper --out . -- true", "run.json")]
#[case("baseline out/run.json --out Cargo.toml", "Cargo.toml")]
fn a_file_that_hostcheck_did_not_write_is_never_replaced(#[case] words: &str, #[case] file: &str) {
    let workspace = Workspace::new();
    workspace.write(file, "mine = 1");
    workspace
        .run(&format!("hostcheck run --filter {QUICK} --out out && hostcheck {words}"))
        .gives(2, file);
    assert_eq!(std::fs::read_to_string(workspace.path(file)).unwrap(), "mine = 1");
}

#[test]
fn a_users_scenario_runs_beside_the_built_in_one_of_its_name() {
    let workspace = Workspace::new();
    let heading = "requirement = 'scope.oauth-token'\nwhy = 'w'\nsteps = ['connect', 'call']";
    workspace.write(
        "mine/logged.toml",
        &format!("{heading}\nreached = [{{ tool-called = 1 }}]\nexpect = [{{ tool-called = 1 }}]"),
    );
    workspace
        .run("hostcheck run flawed:logs-oauth-token --scenarios mine --filter '*-token/logged' '*/logged-own'")
        .gives(1, "runs beside it as `scope.oauth-token/logged-own`")
        .gives(1, "1 pass, 1 fail");
}

#[test]
fn a_passed_value_is_not_in_the_rerun_command_which_still_works() {
    let workspace = Workspace::new();
    let adapter = "env \"COPY=it's $KEY\" hostcheck adapter flawed fails-on-stderr";
    let ran = workspace.run(&format!(
        "export KEY=made-up-0123; hostcheck run --env KEY --filter {QUICK} --out out -- {adapter}"
    ));
    ran.gives(1, "\"$KEY\"").lacks("made-up-0123");
    workspace.run("cat out/*").lacks("made-up-0123");
    workspace.run(&format!("export KEY=other; {}", ran.field("rerun"))).gives(1, "1 fail");
}

#[test]
fn the_scratch_folder_is_private() {
    Workspace::new()
        .run(&format!(
            "mkdir t; TMPDIR=$PWD/t hostcheck run --filter {QUICK} --keep >/dev/null; ls -l t"
        ))
        .gives(0, "drwx------");
}
