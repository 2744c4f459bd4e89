//! Tests that need a namespace of their own. Where the machine allows none, they are skipped.

#[allow(dead_code, reason = "the other tests use the rest")]
#[path = "cli/workspace.rs"]
mod workspace;

use libtest_mimic::{Arguments, Completion, Trial};
use workspace::{QUICK, Workspace, adapter_that};

const AS_USER: &str = "unshare --map-user=1000 --map-group=1000";

fn main() {
    let can_mount = format!("{}'", with_mount("size=4m"));
    let trials = vec![
        test("a_noexec_temporary_folder_is_an_error", &can_mount, noexec_folder),
        test("a_temporary_folder_that_fills_up_is_an_error", &can_mount, full_folder),
        test("a_read_only_scratch_folder_is_removed", &format!("{AS_USER} true"), read_only_folder),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

/// `probe` is a shell line that the machine must be able to run.
fn test(name: &str, probe: &str, body: fn(&Workspace)) -> Trial {
    let probe = probe.to_owned();
    Trial::ignorable_test(name, move || {
        if !cfg!(target_os = "linux") || Workspace::new().run(&probe).code != 0 {
            return Ok(Completion::ignored_with("this machine allows no such namespace"));
        }
        body(&Workspace::new());
        Ok(Completion::Completed)
    })
}

/// The start of a shell line that mounts `t` for what follows, up to a closing quote.
fn with_mount(options: &str) -> String {
    format!("mkdir -p t; unshare -rm sh -c 'mount -t tmpfs -o {options} none t")
}

fn noexec_folder(workspace: &Workspace) {
    let run = "TMPDIR=$PWD/t hostcheck run --filter resources.shell-command";
    workspace.run(&format!("{} && {run}'", with_mount("noexec"))).gives(2, "`noexec`");
}

fn full_folder(workspace: &Workspace) {
    let fill = "case $line in *configure*) fallocate -l 3900k t/full;; esac";
    workspace.write("adapter", &adapter_that(fill));
    let run = format!("TMPDIR=$PWD/t hostcheck run --filter {QUICK} -- sh adapter");
    workspace.run(&format!("{} && {run}'", with_mount("size=4m"))).gives(2, "make room");
}

/// Root can remove anything, so this takes a user namespace in which it is not root.
fn read_only_folder(workspace: &Workspace) {
    let lock = r#"mkdir -p "$HOME/a/b"; chmod 500 "$HOME/a""#;
    workspace.write("adapter", &format!("{lock}; exec hostcheck adapter reference"));
    let run = format!("hostcheck run --filter {QUICK} --unsealed -- sh adapter");
    workspace.run(&format!("mkdir t; TMPDIR=$PWD/t {AS_USER} {run} && rmdir t")).gives(0, "1 pass");
}
