//! Systems without namespaces or a subreaper.

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use crate::sandbox::Tap;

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

pub struct Parent;

pub fn spawn_tapped(
    _command: tokio::process::Command,
    _tap: Arc<dyn Tap>,
) -> io::Result<(tokio::process::Child, Parent)> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn leads_nowhere(_address: SocketAddr) -> bool {
    false
}

pub fn take_name_servers_place() -> io::Result<UdpSocket> {
    Err(io::ErrorKind::Unsupported.into())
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
