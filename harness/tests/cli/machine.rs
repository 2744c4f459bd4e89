//! Trouble on the machine is never the host's failure.

use crate::{BINARY, Desk, QUICK};

#[test]
fn a_binary_that_is_replaced_in_mid_run_is_an_error() {
    let desk = Desk::new();
    desk.write("adapter", "read -r line; case $line in *configure*) rm copy; echo > copy;; esac\n(printf '%s\\n' \"$line\"; cat) | hostcheck adapter reference");
    desk.run(&format!("cp '{BINARY}' copy; ./copy run --filter {QUICK} -- sh adapter"))
        .gives(2, "was replaced");
}

#[test]
fn a_trial_during_which_the_harness_stood_still_is_tried_again() {
    let desk = Desk::new();
    // Stopped for longer than the host waits for its lookup.
    let pause_once = "mkdir paused 2>/dev/null && (sleep 0.7; kill -STOP $PPID; sleep 3; kill -CONT $PPID) >/dev/null 2>&1 &";
    desk.write("adapter", &format!("read -r line; case $line in *configure*) echo >> trials; {pause_once};; esac\n(printf '%s\\n' \"$line\"; cat) | hostcheck adapter reference"));
    desk.run("hostcheck run --filter entitlement.deadline/one-second -- sh adapter")
        .gives(0, "1 pass");
    desk.run("test $(wc -l < trials) -gt 1").gives(0, "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_noexec_temporary_folder_is_an_error() {
    let desk = Desk::new();
    let mounted = "mkdir -p t; unshare -rm sh -c 'mount -t tmpfs -o noexec none t";
    if desk.run(&format!("{mounted}'")).code != 0 {
        return eprintln!("this machine allows no private mount");
    }
    desk.run(&format!(
        "{mounted} && TMPDIR=$PWD/t hostcheck run --filter resources.shell-command'"
    ))
    .gives(2, "`noexec`");
}
