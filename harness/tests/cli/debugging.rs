//! The options for someone who is looking for a cause.

use crate::{QUICK, Workspace};

const FAILING: &str = "hostcheck run flawed:parses-into-map";

#[test]
fn a_failure_keeps_the_hosts_stderr() {
    let workspace = Workspace::new();
    workspace
        .write("adapter", "echo starting up >&2; exec hostcheck adapter flawed parses-into-map");
    workspace
        .run("hostcheck run --filter ownership.duplicates --out out -- sh adapter")
        .gives(1, "It accepted");
    for result in workspace.record("out").scenarios {
        assert_eq!(result.stderr == ["starting up"], result.verdict.is_bad(), "{}", result.id);
    }
}

#[test]
fn verbose_shows_requests_and_adapter_lines() {
    Workspace::new()
        .run(&format!("hostcheck run --filter {QUICK} --verbose"))
        .gives(0, r#""op":"configure""#)
        .gives(0, "tools/call")
        .gives(0, "{secret}");
}

#[test]
fn keep_leaves_the_scratch_folder_and_says_where() {
    let workspace = Workspace::new();
    let ran =
        workspace.run(&format!("mkdir t; TMPDIR=$PWD/t hostcheck run --filter {QUICK} --keep"));
    ran.gives(0, workspace.path("t").to_str().unwrap());
    workspace.run("find t -name home").gives(0, "/home");
}

#[test]
fn patience_stretches_the_wait_for_an_adapter_and_not_the_contracts_limit() {
    let workspace = Workspace::new();
    workspace
        .write("adapter", "mkdir slept 2>/dev/null && sleep 47; exec hostcheck adapter reference");
    let slow_start = format!("hostcheck run --filter {QUICK} --patience 3 -- sh adapter");
    let long_limit = "hostcheck run flawed:long-time-limit --filter resources.timeout --patience 3";
    workspace
        .run(&format!("{long_limit} & {slow_start} && wait $!"))
        .gives(1, "Scenarios: 1 pass")
        .gives(1, "[resources.timeout]");
}

#[test]
fn failed_reruns_what_did_not_pass() {
    let workspace = Workspace::new();
    workspace.run(&format!("{FAILING} --filter ownership.duplicates --out out")).gives(1, "1 pass");
    workspace
        .run(&format!("{FAILING} --failed out/run.json --out out"))
        .gives(1, "Scenarios: 1 pass, 4 fail");
    workspace
        .run(&format!("{FAILING} --failed out/run.json --out other"))
        .gives(1, "Scenarios: 4 fail");
    workspace.run("hostcheck run --failed out/run.json").gives(2, "that record is of");
    workspace.run(&format!("hostcheck run --filter {QUICK} --out good")).gives(0, "");
    workspace.run("hostcheck run --failed good/run.json").gives(0, "Nothing failed");
}
