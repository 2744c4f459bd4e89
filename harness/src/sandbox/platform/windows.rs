//! Windows has no process groups to signal. An adapter ends with its handle.

use std::io;
use std::path::Path;

use signal_hook::consts::{SIGINT, SIGTERM};
use tokio::process::Command;

pub const ENDING_SIGNALS: &[i32] = &[SIGINT, SIGTERM];
pub const CAN_SIGNAL: bool = false;

pub fn helper_line(command: &str, _marker: &str) -> String {
    command.into()
}

pub fn in_own_group(_command: &mut Command) {}

pub fn end_group(_leader: u32) {}

pub fn send_signal(_id: u32, _signal: hostcheck_protocol::current::Signal) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn write_script(path: &Path, line: &str) -> io::Result<()> {
    std::fs::write(path.with_extension("cmd"), format!("@{line} %*\r\n"))
}

pub fn raise_file_limit() {}
