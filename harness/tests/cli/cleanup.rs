//! Nothing of a run outlives it.

use std::fs;
use std::time::Duration;

use rstest::rstest;
use rustix::process::{Pid, Signal, kill_process};

use crate::{QUICK, Workspace};

/// Leaks a process that leaves the group and does not end by itself, then becomes the reference.
const LEAKY_ADAPTER: &str =
    "setsid sleep 300 >/dev/null 2>&1 & echo $! >> leaked\nexec hostcheck adapter reference";

fn leaky_workspace() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("adapter", LEAKY_ADAPTER);
    workspace.write("leaked", "");
    fs::create_dir(workspace.path("tmp")).unwrap();
    workspace
}

fn leaked(workspace: &Workspace) -> Vec<String> {
    fs::read_to_string(workspace.path("leaked")).unwrap().lines().map(String::from).collect()
}

fn assert_nothing_remains(workspace: &Workspace) {
    assert!(leaked(workspace).len() > 1);
    assert!(leaked(workspace).iter().all(|id| !fs::exists(format!("/proc/{id}")).unwrap()));
    assert_eq!(fs::read_dir(workspace.path("tmp")).unwrap().count(), 0);
}

#[test]
fn after_a_normal_end() {
    let workspace = leaky_workspace();
    workspace
        .run(&format!("TMPDIR=$PWD/tmp hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(0, "1 pass");
    assert_nothing_remains(&workspace);
}

#[rstest]
fn after_a_signal(#[values(Signal::INT, Signal::TERM)] signal: Signal) {
    let workspace = leaky_workspace();
    let line =
        "TMPDIR=$PWD/tmp exec hostcheck run --filter resources.timeout --out out -- sh adapter";
    let run = workspace.command(line).stdout_null().stderr_null().start().unwrap();
    while leaked(&workspace).len() < 3 && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    kill_process(Pid::from_raw(run.pids()[0].cast_signed()).unwrap(), signal).unwrap();

    assert_eq!(run.wait().unwrap().status.code(), Some(2));
    assert!(!workspace.record("out").complete);
    assert_nothing_remains(&workspace);
    workspace.run("hostcheck baseline out/run.json").gives(2, "incomplete");
}

#[test]
fn after_sigkill() {
    let workspace = leaky_workspace();
    let line = "TMPDIR=$PWD/tmp exec hostcheck run --filter resources.timeout -- sh adapter";
    let run = workspace.command(line).stdout_null().stderr_null().start().unwrap();
    while leaked(&workspace).len() < 3 && run.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    run.kill().unwrap();

    // An orphan stays a zombie where nothing reaps it, and a zombie has no command line.
    let runs =
        |id: &String| fs::read(format!("/proc/{id}/cmdline")).is_ok_and(|line| !line.is_empty());
    let is_clean = || {
        !leaked(&workspace).iter().any(runs)
            && fs::read_dir(workspace.path("tmp")).unwrap().count() == 0
    };
    for _ in (0..1500).take_while(|_| !is_clean()) {
        std::thread::sleep(Duration::from_millis(20));
    }
    assert!(is_clean());
}
