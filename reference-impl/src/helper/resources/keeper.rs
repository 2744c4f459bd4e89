//! Containment on Linux.
//!
//! A process group loses a descendant that calls `setsid`. So the helper's parent is a small
//! keeper process, a subreaper, to which every orphan of the tree falls. The keeper ends them all
//! when the helper exits or when the host's end of a pipe closes, so also when the host crashes.
//! Unlike a cgroup or a namespace this needs no privilege, and it leaves the host's own process
//! settings alone.

#![allow(unsafe_code, reason = "the keeper lives between fork and exec")]

use std::io::{self, PipeWriter};
use std::mem::zeroed;
use std::os::fd::{AsRawFd, RawFd};
use std::process::ExitStatus;
use std::ptr::null_mut;

use libc::pid_t;
use tokio::process::{Child, ChildStdout, Command};

pub(super) const CONTAINMENT: &str = "process group under a subreaper";

pub(super) struct Tree {
    keeper: Child,
    _lifeline: PipeWriter,
}

impl Tree {
    pub fn spawn(mut command: Command) -> io::Result<(Self, Option<ChildStdout>)> {
        let (watched, lifeline) = io::pipe()?;
        // The keeper has a group of its own, so a signal to the host's group spares it.
        command.process_group(0);
        // SAFETY: `split` and all that it calls make only system calls. They never allocate or lock.
        unsafe { command.pre_exec(move || split(watched.as_raw_fd())) };
        let mut keeper = command.spawn()?;
        let stdout = keeper.stdout.take();
        Ok((Self { keeper, _lifeline: lifeline }, stdout))
    }

    /// The keeper exits once the tree is gone, with success only if the helper did.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.keeper.wait().await
    }
}

/// Forks. The child returns and goes on to become the helper; the parent is the keeper.
fn split(lifeline: RawFd) -> io::Result<()> {
    // SAFETY: every pointer is to a live local, and an all-zero `sigset_t` is valid.
    unsafe {
        let (mut all, mut before) = (zeroed(), zeroed());
        libc::sigfillset(&mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &all, &mut before);
        libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong);
        match libc::fork() {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                libc::setpgid(0, 0);
                libc::sigprocmask(libc::SIG_SETMASK, &before, null_mut());
                Ok(())
            }
            helper => libc::_exit(keep(helper, lifeline)),
        }
    }
}

fn keep(helper: pid_t, lifeline: RawFd) -> i32 {
    let mut status = -1;
    // SAFETY: this process never returns to code that owns the descriptors which it closes.
    unsafe {
        // The keeper must hold none of the host's pipes and sockets open.
        libc::dup2(lifeline, libc::STDIN_FILENO);
        if libc::syscall(libc::SYS_close_range, 1, libc::c_uint::MAX, 0) != 0 {
            for descriptor in 1..libc::getdtablesize() {
                libc::close(descriptor);
            }
        }
        wait_for_exit_or_hangup(helper);
        // The helper is not reaped yet, so its id still names its group and no other.
        libc::kill(-helper, libc::SIGKILL);
        libc::kill(helper, libc::SIGKILL);
        libc::waitpid(helper, &mut status, 0);
    }
    while end_children() {}
    i32::from(status != 0)
}

fn wait_for_exit_or_hangup(helper: pid_t) {
    // SAFETY: every pointer is to a live local of a type for which all zeroes is valid.
    unsafe {
        let mut child_signal = zeroed();
        libc::sigaddset(&mut child_signal, libc::SIGCHLD);
        let signals = libc::signalfd(-1, &child_signal, 0);
        let mut watched = [libc::STDIN_FILENO, signals].map(|fd| libc::pollfd {
            fd,
            events: libc::POLLIN,
            revents: 0,
        });
        while libc::poll(watched.as_mut_ptr(), 2, -1) > 0 && watched[0].revents == 0 {
            let mut signal: libc::signalfd_siginfo = zeroed();
            libc::read(signals, (&raw mut signal).cast(), size_of_val(&signal));
            let mut exited: libc::siginfo_t = zeroed();
            libc::waitid(
                libc::P_PID,
                helper as libc::id_t,
                &mut exited,
                libc::WEXITED | libc::WNOHANG | libc::WNOWAIT,
            );
            if exited.si_pid() == helper {
                return;
            }
        }
    }
}

/// Ends the keeper's children and says whether there were any. Their children then fall to it.
fn end_children() -> bool {
    let mut list = [0_u8; 4096];
    // SAFETY: the path ends in NUL, and the length is the buffer's own.
    let length = unsafe {
        let file = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
        let length = libc::read(file, list.as_mut_ptr().cast(), list.len());
        libc::close(file);
        usize::try_from(length).unwrap_or(0)
    };
    // Each id ends in a space. One that the buffer cut short has none, and waits for the next round.
    let ids = list[..length].split_inclusive(|&byte| byte == b' ');
    let ids = ids.filter_map(|id| str::from_utf8(id.strip_suffix(b" ")?).ok()?.parse().ok());
    // SAFETY: an unreaped child's id cannot have passed to another process.
    let ended = ids.filter(|&id| unsafe {
        libc::kill(id, libc::SIGKILL) == 0 && libc::waitpid(id, null_mut(), 0) == id
    });
    ended.count() > 0
}
