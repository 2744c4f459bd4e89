//! Systems without namespaces or a subreaper.

use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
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

pub fn listening_sockets() -> Vec<super::ListeningSocket> {
    Vec::new()
}

pub fn holds_socket(_id: u32, _inode: u64) -> bool {
    false
}

pub fn is_port_taken(_address: SocketAddr, _is_tcp: bool) -> bool {
    true
}

pub fn mark_process(_id: u32, _mark: u64) {}

pub fn end_unstarted_siblings() {}

pub fn own_mark() -> Option<u64> {
    None
}

pub fn marked_processes(_is_wanted: impl Fn(u64) -> bool) -> Vec<u32> {
    Vec::new()
}

pub fn end_process(_id: u32, _at_once: bool) {}

pub fn wants_a_core(_id: u32) -> bool {
    false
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
