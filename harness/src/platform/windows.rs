//! Windows has no process groups to signal. An adapter ends with its handle.

use std::io;
use std::path::Path;

use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::process::Command;

pub const CAN_SIGNAL: bool = false;

pub fn ending_signals() -> Vec<i32> {
    vec![SIGINT, SIGTERM]
}

pub fn give_owner_all_rights(_folder: &Path) -> io::Result<()> {
    Ok(())
}

/// A user's profile is closed to others, and its files inherit that.
pub fn is_closed_to_others(_path: &Path) -> bool {
    true
}

pub fn may_read_stdin() -> bool {
    true
}

pub fn mode_of(_path: &Path) -> Option<u32> {
    None
}

pub fn with_usual_umask<T>(work: impl FnOnce() -> T) -> T {
    work()
}

pub fn group_is_alive(_leader: u32) -> bool {
    false
}

pub fn free_bytes(_folder: &Path) -> Option<u64> {
    None
}

pub fn open_file_limit() -> Option<u64> {
    None
}

pub fn shell(line: &str) -> Command {
    let mut command = Command::new("cmd.exe");
    command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}

pub fn helper_line(command: &str, _marker: &str) -> String {
    command.into()
}

pub fn in_own_group(_command: &mut std::process::Command) {}

pub fn end_group(_leader: u32) {}

pub fn send_signal(_id: u32, _signal: hostcheck_protocol::current::Signal) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn write_script(path: &Path, line: &str) -> io::Result<()> {
    std::fs::write(path.with_extension("cmd"), format!("@{line} %*\r\n"))
}

pub fn raise_file_limit() {}
