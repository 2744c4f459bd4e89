//! The tap on Linux: a seccomp filter holds each system call of interest until it has been read.
//! Nothing is sampled, so a process that lives for a millisecond is seen like any other.

#![allow(unsafe_code, reason = "seccomp's notifications have no safe wrapper")]

mod caller;
mod calls;
mod filter;
mod handler;
mod sockets;
mod terminal;

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, mpsc};

use libc::{seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use rustix::event::{PollFd, PollFlags, poll};
use tokio::process::{Child, Command};
use tokio::sync::oneshot;

use self::caller::{Caller, Handles};
use self::handler::{Handler, Session};
use super::Shared;
use super::processes::Mark;

/// From Linux 6.6: the caller and the tap hand one core to each other, which is several times faster.
const SYNC_WAKE_UP: u64 = 1;

/// Keeps the thread alive whose child the process is. Without it, that would be reaped as an orphan.
pub struct Parent(#[allow(dead_code)] mpsc::Sender<()>);

/// How a held system call ends.
enum Answer {
    /// The kernel carries it out.
    Continue,
    /// The caller gets this result, and nothing is done.
    Return(i64),
    Fail(i32),
    /// The caller gets this file as a new descriptor.
    Open {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

/// A filter stays on a thread and its descendants for good, so the process gets a thread of its own.
pub(super) async fn spawn(
    mut command: Command,
    shared: Arc<Shared>,
    mark: Mark,
) -> io::Result<(Child, Parent)> {
    let runtime = tokio::runtime::Handle::current();
    let ((give_listener, listener), (give_child, child)) = (mpsc::channel(), oneshot::channel());
    let (parent, dropped) = mpsc::channel();
    std::thread::Builder::new().name("tap".into()).spawn(move || {
        if let Ok(listener) = listener.recv() {
            supervise(&listener, &shared, mark);
        }
        shared.all_gone.cancel();
    })?;
    std::thread::Builder::new().spawn(move || {
        let _inside = runtime.enter();
        let spawned = filter::install().and_then(|listener| {
            give_listener.send(listener).map_err(io::Error::other)?;
            command.spawn()
        });
        drop(command);
        let _ = give_child.send(spawned);
        let _ = dropped.recv();
    })?;
    Ok((child.await.map_err(io::Error::other)??, Parent(parent)))
}

/// Ends when the last process under the filter has.
fn supervise(listener: &OwnedFd, shared: &Shared, mark: Mark) {
    let fd = listener.as_raw_fd();
    // SAFETY: here and below, each request goes with the type that it takes.
    unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
    let (mut handles, mut session) = (Handles::default(), Session::new(mark));
    loop {
        let mut wanted = [PollFd::new(listener, PollFlags::IN)];
        if poll(&mut wanted, None).is_err() {
            continue;
        }
        match wanted[0].revents() {
            events if events.contains(PollFlags::IN) => {}
            events if events.contains(PollFlags::HUP) => return,
            // The kernel reports an error if a signal for hostcheck comes while it waits for its lock.
            _ => continue,
        }
        // SAFETY: all zeroes is a valid notification, and the kernel asks for that.
        let mut call: seccomp_notif = unsafe { std::mem::zeroed() };
        if unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_RECV, &mut call) } != 0 {
            continue;
        }
        let is_waiting =
            || unsafe { libc::ioctl(fd, libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) } == 0;
        let (caller, tables) = (Caller::new(&call, &mut handles), &mut *shared.tables.lock());
        let mut handler =
            Handler { caller, tables, recording: &shared.recording, session: &mut session };
        let answer = handler.handle().unwrap_or_else(|error| {
            // Any other error, such as a bad pointer, fails the call itself too.
            if !caller::is_callers_own(&error) && is_waiting() {
                handler.miss(hostcheck_reports::UnseenCause::UnreadableProcess);
            }
            Answer::Continue
        });
        reply(listener, call.id, answer);
    }
}

fn reply(listener: &OwnedFd, id: u64, answer: Answer) {
    let mut response = seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
    let go_on = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    match answer {
        Answer::Continue => response.flags = go_on,
        Answer::Return(value) => response.val = value,
        Answer::Fail(number) => response.error = -number,
        Answer::Open { file, closes_on_exec } => {
            let newfd_flags = if closes_on_exec { libc::O_CLOEXEC as u32 } else { 0 };
            let srcfd = file.as_raw_fd() as u32;
            let request = seccomp_notif_addfd { id, flags: 0, srcfd, newfd: 0, newfd_flags };
            // SAFETY: the request has the type that this command takes.
            match unsafe {
                libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &request)
            } {
                ..0 => response.flags = go_on,
                descriptor => response.val = descriptor.into(),
            }
        }
    }
    // SAFETY: as above. It fails only when the caller has been killed.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response) };
}
