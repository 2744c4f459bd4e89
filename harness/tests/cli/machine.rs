//! Trouble on the machine is never the host's failure.

use crate::{BINARY, QUICK, Workspace, adapter_that};

#[test]
fn a_binary_that_is_replaced_in_mid_run_is_an_error() {
    let workspace = Workspace::new();
    workspace
        .write("adapter", &adapter_that("case $line in *configure*) rm copy; echo > copy;; esac"));
    workspace
        .run(&format!("cp '{BINARY}' copy; ./copy run --filter {QUICK} -- sh adapter"))
        .gives(2, "was replaced");
}

#[test]
fn a_trial_during_which_the_harness_stood_still_is_tried_again() {
    let workspace = Workspace::new();
    // Stopped for longer than the host waits for its lookup. Meanwhile no program can start.
    let pause_once = "mkdir paused 2>/dev/null && (sleep 3.7 & sleep 0.7; kill -STOP $PPID; wait; kill -CONT $PPID) >/dev/null 2>&1 &";
    workspace.write(
        "adapter",
        &adapter_that(&format!("case $line in *configure*) echo >> trials; {pause_once};; esac")),
    );
    workspace
        .run("hostcheck run --filter entitlement.deadline/one-second -- sh adapter")
        .gives(0, "1 pass");
    workspace.run("test $(wc -l < trials) -gt 1").gives(0, "");
}

#[test]
fn the_default_jobs_fit_a_low_limit_on_open_files() {
    Workspace::new()
        .run("ulimit -n 128; hostcheck run --filter 'ownership.*'")
        .gives(0, " pass in ");
}

#[test]
fn a_folder_that_cannot_be_written_is_noticed_before_the_run() {
    let workspace = Workspace::new();
    workspace.run("touch file; hostcheck run --out file/out -- touch started").gives(2, "file/out");
    assert!(!workspace.path("started").exists());
}

#[test]
fn a_closed_stderr_is_no_panic() {
    let run = "hostcheck run flawed:parses-into-map --filter ownership.duplicates";
    Workspace::new()
        .run(&format!("(sleep 0.2; {run} 2>&1 >said; echo $? >code) | true; cat code said"))
        .gives(0, "1\n\nHost: ");
}

#[test]
fn nohup_is_respected() {
    let workspace = Workspace::new();
    workspace.write("adapter", "kill -HUP $PPID; sleep 0.2; exec hostcheck adapter reference");
    workspace
        .run(&format!("nohup hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(0, "1 pass");
}

#[cfg(target_os = "linux")]
#[test]
fn a_host_is_not_blamed_for_a_port_that_was_taken_by_chance() {
    // On its first start it wants the port that its mock server has, and without it sends no header.
    let first = r#"if [ -z "${line##*configure*}" ] && mkdir tried 2>&-; then
port=${line#*127.0.0.1:}
python3 -c "import socket; socket.socket().bind(('127.0.0.1', ${port%%/*}))" 2>&- || host='flawed no-headers-on-first-request'
fi"#;
    let workspace = Workspace::new();
    workspace.write("adapter", &crate::adapter_that(first));
    let filter = "static.hidden/configured-literal";
    workspace
        .run(&format!("hostcheck run --filter {filter} --out out -- sh adapter"))
        .gives(0, "1 pass");
    assert_eq!(workspace.record("out").launches, 2);
}
