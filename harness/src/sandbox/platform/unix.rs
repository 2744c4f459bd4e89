//! Process groups, signals and scripts on Unix.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use hostcheck_protocol::current as protocol;
use rustix::process::{
    Pid, Resource, Signal, getrlimit, kill_process, kill_process_group, setrlimit,
};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tokio::process::Command;

pub const ENDING_SIGNALS: &[i32] = &[SIGINT, SIGTERM, SIGHUP];
pub const CAN_SIGNAL: bool = true;
const OPEN_FILES_WANTED: u64 = 4096;

/// The marker also comes first, for a host that shows only the start of a command. The helper takes
/// the shell's place, so a host that ends only its direct child still meets the time limit, and
/// fails on the process tree alone.
pub fn helper_line(command: &str, marker: &str) -> String {
    format!("KEY={marker} exec {command}")
}

pub fn in_own_group(command: &mut Command) {
    command.process_group(0);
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
