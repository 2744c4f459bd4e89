//! No command destroys a user's work, or shows a user's secret.

use rstest::rstest;

use crate::{QUICK, Workspace, adapter_that};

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

#[rstest]
#[case::rotated_log(r#"mv notes notes.1; echo "$line" >> notes.1; touch notes"#, "notes.1")]
#[case::saved_anew(r#"old=$(cat notes); rm notes; echo "$old $line" > notes"#, "notes")]
fn a_file_of_the_users_is_searched_and_never_removed(#[case] act: &str, #[case] file: &str) {
    let workspace = Workspace::new();
    workspace.write("notes", "mine");
    let once = format!("case $line in *configure*) [ -e done ] || {{ touch done; {act}; }};; esac");
    workspace.write("adapter", &adapter_that(&once));
    workspace
        .run(&format!("hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(1, "in a file: ./notes");
    workspace.run(&format!("cat {file}")).gives(0, "mine");
}

#[test]
fn no_report_shows_a_key_of_the_users() {
    let workspace = Workspace::new();
    workspace.write(
        "adapter",
        r#"echo '{"apiKey": "made-up-1", "odd": "made-up-2"}' > "$HOME/own.json"
DATABASE_URL=postgres://app:made-up-3@db.test/app /bin/true --api-key made-up-4 made-up-5
echo "started with made-up-1, made-up-3, made-up-4 and $2" >&2
hostcheck adapter flawed follows-every-redirect |
  sed -u "1s|}\$|,\"configuration\":[\"$HOME/own.json\"]}|""#,
    );
    let run = "KEY=one-vendor-made-up-7 hostcheck run --env KEY --filter static.redirect/call-307-literal --out out";
    let ran = workspace.run(&format!("{run} -- sh adapter --token one-vendor-other-key"));
    ran.gives(1, "--token \"$CREDENTIAL_1\"").lacks("made-up-");
    ran.gives(1, "which you must set first");
    workspace.run("cat out/*").gives(0, "started with").lacks("made-up-").lacks("other-key");
}
