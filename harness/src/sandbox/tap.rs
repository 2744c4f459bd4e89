//! What a host's processes do, told before each act takes effect. Nothing is sampled, so a process
//! that lives for a millisecond is seen like any other.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{own_binary, platform};

/// A program that a process asks to start.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Start {
    pub process: u32,
    pub parent: Option<u32>,
    pub program: PathBuf,
    pub arguments: Vec<Vec<u8>>,
    /// Each as `NAME=value`.
    pub environment: Vec<Vec<u8>>,
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub trait Tap: Send + Sync {
    fn starts(&self, start: &Start);
    /// The file may not exist yet.
    fn writes(&self, _file: PathBuf) {}
    /// The file is still there.
    fn removes(&self, _file: &Path) {}
    /// The loopback port to which a connection that would reach nobody goes instead.
    fn diverts(&self, _to: SocketAddr) -> Option<u16> {
        None
    }
    /// An act could not be read.
    fn missed(&self, _cause: &std::io::Error) {}
}

struct Probe(AtomicBool);

const PROBE_WORD: &str = "--version";

impl Tap for Probe {
    fn starts(&self, start: &Start) {
        self.0.fetch_or(
            start.arguments.iter().any(|word| word == PROBE_WORD.as_bytes()),
            Ordering::Relaxed,
        );
    }
}

/// Starts a brief process, and says whether that was seen and ran.
pub async fn works() -> bool {
    let (Ok(own), probe) = (own_binary::path(), Arc::new(Probe(false.into()))) else {
        return false;
    };
    let mut command = tokio::process::Command::new(own);
    command.arg(PROBE_WORD).stdout(Stdio::null());
    let Ok((mut child, _parent)) = platform::spawn_tapped(command, probe.clone()) else {
        return false;
    };
    child.wait().await.is_ok_and(|status| status.success()) && probe.0.load(Ordering::Relaxed)
}
