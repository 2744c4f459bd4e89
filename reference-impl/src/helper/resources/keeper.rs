//! Containment on Linux.
//!
//! A process group loses a descendant that calls `setsid`. So the helper's parent is a keeper, a
//! subreaper to which every orphan of the tree falls. It ends them all when the helper exits or the
//! host's end of a pipe closes, so also when the host crashes. Unlike a cgroup or a namespace this
//! needs no privilege, and it leaves the host's own process settings alone.
//!
//! The keeper is a shell script, since a mere fork would hold a copy of the host's memory. It shares
//! its group with the helper, so the host can end that group if the keeper is killed.

#![allow(unsafe_code, reason = "prctl and kill have no safe wrapper in libc")]

use std::io::{self, PipeWriter};
use std::path::Path;
use std::process::ExitStatus;

use tokio::process::{Child, ChildStdout, Command};

pub(super) const CONTAINMENT: &str = "process group under a subreaper";

const SHELL: &str = "/bin/sh";
const KEEPER: &str = include_str!("keeper.sh");

pub(super) struct Tree {
    leader: Child,
    group: Option<libc::pid_t>,
    /// `None` on a system with no shell, where the group is the only containment.
    lifeline: Option<PipeWriter>,
}

impl Tree {
    /// The keeper passes the helper's words on as they are.
    pub fn around(helper: Command) -> Command {
        if !Path::new(SHELL).exists() {
            return helper;
        }
        let (mut keeper, helper) = (Command::new(SHELL), helper.as_std());
        keeper.args(["-c", KEEPER, "keeper"]).arg(helper.get_program()).args(helper.get_args());
        keeper
    }

    pub fn spawn(mut command: Command) -> io::Result<(Self, Option<ChildStdout>)> {
        let mut lifeline = None;
        if command.as_std().get_program() == SHELL {
            let (watched, held) = io::pipe()?;
            lifeline = Some(held);
            // SAFETY: between fork and exec it makes one system call, whose effect outlasts the exec.
            unsafe { command.stdin(watched).pre_exec(become_subreaper) };
        }
        // In a group of its own, a signal to the host's group spares the keeper.
        let mut leader = command.process_group(0).spawn()?;
        let (stdout, group) = (leader.stdout.take(), leader.id().map(u32::cast_signed));
        Ok((Self { leader, group, lifeline }, stdout))
    }

    /// The keeper exits as the helper did, once the tree is gone.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.leader.wait().await;
        let keeper_finished =
            self.lifeline.is_some() && status.as_ref().is_ok_and(|ended| ended.code().is_some());
        if !keeper_finished {
            self.end_group();
        }
        status
    }

    fn end_group(&mut self) {
        if let Some(group) = self.group.take() {
            // SAFETY: it takes no pointer. No process is given the id of a group that has members.
            unsafe { libc::kill(-group, libc::SIGKILL) };
        }
    }
}

impl Drop for Tree {
    /// A keeper notices that its lifeline closes.
    fn drop(&mut self) {
        if self.lifeline.is_none() {
            self.end_group();
        }
    }
}

fn become_subreaper() -> io::Result<()> {
    // SAFETY: it takes no pointer.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;
    use std::time::Duration;

    use tokio::io::AsyncReadExt;

    use super::*;

    /// Makes each kill come too late, as it rarely does: the child has ended and has been reaped.
    const LATE_KILL: &str =
        r#"kill() { command kill "$@"; while [ -e "/proc/$2" ]; do (:); done; return 1; }"#;
    /// Each generation leaves its group and waits for the next. The last holds stdout.
    const GENERATION: &str =
        r#"[ "$1" = 0 ] && echo && exec sleep 30; setsid sh -c "$0" "$0" $(($1 - 1)); exit"#;

    #[tokio::test]
    async fn the_orphans_of_a_child_that_ends_before_its_kill_are_ended() {
        let mut keeper = Command::new(SHELL);
        keeper.args(["-c", &format!("{LATE_KILL}\n{KEEPER}"), "keeper"]);
        keeper.args([SHELL, "-c", GENERATION, GENERATION, "4"]);
        keeper.stdout(Stdio::piped()).stderr(Stdio::null());
        let (tree, stdout) = Tree::spawn(keeper).unwrap();
        let mut stdout = stdout.unwrap();
        stdout.read_u8().await.unwrap();

        drop(tree);
        let closed =
            tokio::time::timeout(Duration::from_secs(20), stdout.read(&mut [0])).await.is_ok();
        assert!(closed, "the last generation lives on");
    }
}
