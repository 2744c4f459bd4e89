//! Systems without namespaces or a subreaper.

use std::convert::Infallible;
use std::io;
use std::path::Path;
use std::process::Command;

pub fn enter_network_namespace() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn exec_with_etc(_etc: &Path, _command: &mut Command) -> io::Result<Infallible> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn adopt_orphans() {}

pub fn reap_orphans() {}

pub fn end_descendants() {}

pub fn runnable_threads() -> Option<usize> {
    None
}

pub fn newest_process_id() -> Option<u32> {
    None
}

pub fn is_process(_id: u32) -> bool {
    false
}

pub fn command_line(_id: u32) -> Option<Vec<u8>> {
    None
}

pub fn skip_hole(_file: &std::fs::File) -> io::Result<()> {
    Ok(())
}

pub fn count_zombies(_ids: &[u32]) -> Option<usize> {
    None
}

pub fn available_memory() -> Option<u64> {
    None
}

pub fn has_orphans() -> bool {
    false
}
