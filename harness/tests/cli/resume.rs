//! An interrupted run goes on from its record.

use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use crate::Workspace;

const FILTER: &str = "--filter 'static.redirect/*' --jobs 1";

#[test]
fn a_resumed_run_has_what_a_whole_one_has() {
    let workspace = Workspace::new();
    let line =
        format!("exec hostcheck run flawed:follows-every-redirect {FILTER} --out out 2> said");
    let run = workspace.command(&line).stdout_null().start().unwrap();
    let has_told = || {
        std::fs::read_to_string(workspace.path("said")).is_ok_and(|said| said.contains("Found in "))
    };
    while !has_told() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    kill_process(Pid::from_raw(run.pids()[0].cast_signed()).unwrap(), Signal::INT).unwrap();
    run.wait().unwrap();
    let part = workspace.record("out");
    assert!(!part.complete && !part.pending.is_empty());
    assert!(!part.findings.is_empty(), "a finding that was printed is in the record");

    workspace.run("hostcheck run reference --resume out/run.json").gives(2, "that record is of");
    let mut other = part.clone();
    other.host.capabilities.pop_first();
    std::fs::write(workspace.path("other.json"), serde_json::to_string(&other).unwrap()).unwrap();
    workspace.run("hostcheck run --resume other.json").gives(2, "no longer declares");
    workspace
        .run("hostcheck run --resume out/run.json")
        .gives(1, "Report: out/")
        .lacks("interrupted");
    let whole = workspace.record("out");
    assert!(whole.complete && whole.pending.is_empty());
    assert_eq!(whole.scenarios.len(), part.scenarios.len() + part.pending.len());
    assert!(part.scenarios.iter().all(|result| whole.scenarios.contains(result)));
    workspace.run("hostcheck run --resume out/run.json").gives(2, "is complete");
}
