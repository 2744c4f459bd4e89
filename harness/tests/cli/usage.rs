//! Bad input, and what a run prints.

use rstest::rstest;

use crate::{BINARY, QUICK, Workspace};

#[rstest]
#[case("run codx", "did you mean `codex`?")]
#[case("run flawed:kills-only-chil", "did you mean `kills-only-child`?")]
#[case("run --profile strct", "did you mean `strict`?")]
#[case("run --filter 'nothing.*'", "matches no scenario")]
#[case("run --profile core --filter lifetime.no-rerun", "add `--profile strict`")]
#[case("run --filter scope.managed-policy --shard 2/2", "holds no scenario")]
#[case("run --shard 3/2", "I from 1 to N")]
#[case("run --jobs 0", "--jobs")]
#[case("run --env NOT_SET_ANYWHERE", "`NOT_SET_ANYWHERE` is not set")]
#[case("run --env NAME=hunter2", "--env takes a name alone: set `NAME`")]
#[case("run --patience 0.5", "give a number from 1")]
#[case("run --filter scope.origin codex@file:x", "is no version or tag")]
#[case("bisect codex 2.0.0 1.0.0 --filter scope.origin", "is not older than")]
#[case("run --baseline missing.toml", "missing.toml")]
#[case("run --scenarios missing", "missing")]
#[case("run codex@file:../x", "is no version or tag")]
#[case("run codex --bin missing", "--bin")]
#[case("run codex --bin /bin/echo", "this is not Codex")]
#[case("run codex -- ./adapter", "cannot be used with")]
#[case("run -- ./missing", "cannot start the adapter")]
#[case("explain scope.orign", "did you mean `scope.origin`?")]
#[case("report missing.json --out out", "missing.json")]
#[case("mock helper hang", "did you mean `hangs`?")]
#[case("mock helper --set wait=1", "unknown field `wait`")]
fn bad_input_is_named(#[case] words: &str, #[case] error: &str) {
    Workspace::new().run(&format!("hostcheck {words}")).gives(2, error);
}

#[test]
fn a_failure_shows_its_evidence_and_a_command_that_repeats_it() {
    let workspace = Workspace::new();
    let ran = workspace.run("hostcheck run flawed:ignores-scheme --filter scope.origin --out out");
    ran.gives(1, "It sent {secret} to another origin: in the header `x-gateway-token` of GET");
    assert!(!ran.said.contains('\x1b'), "piped output is plain");

    workspace.run(ran.field("rerun")).gives(1, "Scenarios: 1 fail");
    for file in ["report.html", "report.md", "junit.xml"] {
        assert!(
            std::fs::read_to_string(workspace.path("out").join(file)).unwrap().contains("{secret}")
        );
    }
}

#[test]
fn a_record_holds_no_secret_and_no_scratch_path() {
    let workspace = Workspace::new();
    workspace.write("adapter", "hostcheck adapter flawed remembers-result; cat \"$HOME/last-run.json\" | tee -a stored >&2");
    workspace
        .run("touch stored; TMPDIR=$PWD hostcheck run --filter '*hidden/valid' --out out -- sh adapter")
        .gives(1, "");
    let read = |name| std::fs::read_to_string(workspace.path(name)).unwrap();
    let [[_, secret]]: [[String; 2]; 1] =
        serde_json::Deserializer::from_str(&read("stored")).into_iter().next().unwrap().unwrap();
    for file in ["out/run.json", "out/report.html", "out/report.md", "out/junit.xml"] {
        let text = read(file);
        assert!(text.contains("home/last-run.json") && !text.contains("a workspace"), "{text}");
        assert!((10..=secret.len()).all(|end| !text.contains(&secret[end - 10..end])), "{text}");
    }
}

#[test]
fn a_run_that_cannot_start_leaves_no_earlier_verdict() {
    let workspace = Workspace::new();
    workspace
        .run(&format!("hostcheck run --filter {QUICK} --out out && echo mine > out/notes"))
        .gives(0, "");
    workspace.run("hostcheck run --out out -- ./missing").gives(2, "missing");
    assert_eq!(workspace.run("ls out").said, "notes\n");
}

#[rstest]
#[case("{ answers = { to = 'conect', were = [] } }", 2, "did you mean `connect`?")]
#[case("{ never-sent = '{marker}' }", 1, "only absences")]
fn a_scenario_that_proves_nothing_cannot_pass(
    #[case] reached: &str,
    #[case] code: i32,
    #[case] cause: &str,
) {
    let workspace = Workspace::new();
    let heading = "requirement = 'scope.applied'\nwhy = 'w'\nsteps = ['connect']";
    workspace.write(
        "mine/mine.toml",
        &format!("{heading}\nreached = [{reached}]\nexpect = [{{ tool-called = 0 }}]"),
    );
    workspace
        .run("hostcheck run --scenarios mine --filter '*/mine'")
        .gives(code, cause)
        .gives(code, "warning: mine/mine.toml:4:");
}

#[test]
fn a_host_with_a_longer_time_limit_is_not_blamed_for_what_follows_it() {
    let filters = "'lifetime.fail-closed/*-timeout' 'resources.process-tree/after-timeout-*'";
    Workspace::new()
        .run(&format!("hostcheck run flawed:long-time-limit --filter {filters}"))
        .gives(0, "4 pass");
}

#[test]
fn it_runs_twice_at_once_from_a_path_with_spaces_and_with_a_proxy_set() {
    let workspace = Workspace::new();
    std::fs::copy(BINARY, workspace.path("copy")).unwrap();
    let run = "./copy run --filter '*.argv' '*.shell-command' '*-directory' '*.applied' '*.minted'";
    let proxy = "export TMPDIR=$PWD http_proxy=http://127.0.0.1:1 ALL_PROXY=http://127.0.0.1:1";
    workspace.run(&format!("{proxy}; {run} & {run} && wait $!")).gives(0, " pass, ");
}

#[test]
fn repeats_keep_the_worst_verdict() {
    let workspace = Workspace::new();
    // The handshake and the first round meet a sound host, and the second round a flawed one.
    let adapter = "echo >> runs; [ $(wc -l < runs) -lt 3 ] && flaw=none || flaw=fails-on-stderr\n\
        exec hostcheck adapter flawed $flaw";
    workspace.write("adapter", adapter);
    workspace
        .run(&format!("hostcheck run --filter {QUICK} --repeat 2 -- sh adapter"))
        .gives(1, "Each ran 2 times, and 1 changed verdict");
}

#[test]
fn core_runs_under_the_policy_of_the_profile_and_so_does_the_rerun() {
    let workspace = Workspace::new();
    workspace.write("adapter", "tee -a requests | hostcheck adapter flawed fails-on-stderr");
    workspace
        .run(&format!("hostcheck run --profile rotating --filter {QUICK} -- sh adapter"))
        .gives(1, "rerun    hostcheck run --profile rotating --filter");
    workspace.run("cat requests").gives(0, r#""policy":"rotating""#);
}

#[test]
fn a_boundary_is_explained_by_its_own_requirements() {
    let ran = Workspace::new().run("hostcheck explain scope");
    ran.gives(0, "scope.origin (core").gives(0, "scope.redirect-stopped (strict");
    assert!(!ran.said.contains("ownership."), "{}", ran.said);
}

#[test]
fn a_closed_pipe_is_no_panic() {
    assert_eq!(Workspace::new().run("hostcheck list --json | head -n 1").said, "{\n");
}

#[test]
fn a_baseline_in_utf_16_names_the_cause_and_hostcheck_can_write_the_file_itself() {
    let workspace = Workspace::new();
    let run = format!("hostcheck run --filter {QUICK}");
    workspace
        .run(&format!("{run} --out out && hostcheck baseline out/run.json --out known.toml"))
        .gives(0, "");
    workspace.run(&format!("{run} --baseline known.toml")).gives(0, "as listed");
    workspace
        .run(&format!("iconv -t UTF-16 known.toml > wide.toml; {run} --baseline wide.toml"))
        .gives(2, "UTF-16");
}
