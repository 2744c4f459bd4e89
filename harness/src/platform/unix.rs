//! Process groups, signals and scripts on Unix.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use hostcheck_protocol::current as protocol;
use rustix::process::{
    Pid, Resource, Signal, getrlimit, kill_process, kill_process_group, setrlimit,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::process::Command;

pub const CAN_SIGNAL: bool = true;
const OPEN_FILES_WANTED: u64 = 4096;

/// Under `nohup`, SIGHUP is ignored and must stay so.
#[allow(unsafe_code, reason = "reading a signal's action has no safe wrapper")]
pub fn ending_signals() -> Vec<i32> {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only reads.
    let on_hangup = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action);
        action.sa_sigaction
    };
    [SIGINT, SIGTERM].into_iter().chain((on_hangup != libc::SIG_IGN).then_some(SIGHUP)).collect()
}

pub fn give_owner_all_rights(folder: &Path) -> io::Result<()> {
    std::fs::set_permissions(folder, std::fs::Permissions::from_mode(0o700))
}

/// Whether only its owner can read a file, or enter a folder. What is gone is no longer read.
pub fn is_closed_to_others(path: &Path) -> bool {
    let Ok(about) = path.metadata() else { return true };
    about.permissions().mode() & if about.is_dir() { 0o011 } else { 0o044 } == 0
}

/// False for a job in the background of its terminal.
pub fn may_read_stdin() -> bool {
    rustix::termios::tcgetpgrp(std::io::stdin())
        .map_or(true, |front| front == rustix::process::getpgrp())
}

pub fn mode_of(path: &Path) -> Option<u32> {
    Some(path.metadata().ok()?.permissions().mode() & 0o777)
}

/// Whether a host keeps a file private must not depend on the shell that started the run.
pub fn with_usual_umask<T>(work: impl FnOnce() -> T) -> T {
    let own = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    let result = work();
    rustix::process::umask(own);
    result
}

pub fn group_is_alive(leader: u32) -> bool {
    let group = Pid::from_raw(leader.cast_signed());
    group.is_some_and(|group| rustix::process::test_kill_process_group(group).is_ok())
}

/// On the file system of `folder`. It is 0 where no file can be added either.
pub fn free_bytes(folder: &Path) -> Option<u64> {
    let room = rustix::fs::statvfs(folder).ok().filter(|room| room.f_blocks > 0)?;
    let has_no_inode = room.f_files > 0 && room.f_favail == 0;
    Some(if has_no_inode { 0 } else { room.f_bavail.saturating_mul(room.f_frsize) })
}

pub fn open_file_limit() -> Option<u64> {
    getrlimit(Resource::Nofile).current
}

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]);
    command
}

/// The marker also comes first, for a host that shows only the start of a command. The helper takes
/// the shell's place, so a host that ends only its direct child still meets the time limit, and
/// fails on the process tree alone.
pub fn helper_line(command: &str, marker: &str) -> String {
    format!("KEY={marker} exec {command}")
}

pub fn in_own_group(command: &mut std::process::Command) {
    std::os::unix::process::CommandExt::process_group(command, 0);
}

pub fn end_group(leader: u32) {
    if let Some(group) = Pid::from_raw(leader.cast_signed()) {
        // It fails only when nothing is left to end.
        let _ = kill_process_group(group, Signal::KILL);
    }
}

pub fn send_signal(id: u32, signal: protocol::Signal) -> io::Result<()> {
    let process = Pid::from_raw(id.cast_signed()).ok_or(io::ErrorKind::NotFound)?;
    let signal = if signal == protocol::Signal::Int { Signal::INT } else { Signal::TERM };
    Ok(kill_process(process, signal)?)
}

pub fn write_script(path: &Path, line: &str) -> io::Result<()> {
    let mut script = File::options().write(true).create_new(true).mode(0o755).open(path)?;
    writeln!(script, "#!/bin/sh\n{line} \"$@\"")?;
    // The host would be blamed for a script that the system will not run.
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK)
        .map_err(|_| io::Error::other("the temporary folder is `noexec`: set TMPDIR to another"))
}

/// Every live trial holds a dozen sockets and pipes, and some systems start at 256.
pub fn raise_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(OPEN_FILES_WANTED, |most| most.min(OPEN_FILES_WANTED));
    limit.current = limit.current.map(|current| current.max(allowed));
    let _ = setrlimit(Resource::Nofile, limit);
}
