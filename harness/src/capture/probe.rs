//! Finds out what this machine lets hostcheck see, by leaking a planted secret on purpose.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::Result;
use hostcheck_reports::{Unseen, UnseenCause};
use parking_lot::Mutex;
use tokio::process::Command;

use super::ports::Ports;
use super::processes::Mark;
use super::{Capture, CaptureSetup, Channel, Closed};
use crate::limits;

const RESOLVER_SETTINGS: &str = "# hostcheck answers every name.\nnameserver 127.0.0.1\n";
/// RFC 6761 keeps `.invalid` from ever naming a real machine.
const OUTSIDE_NAME: &str = "probe.invalid";

impl CaptureSetup {
    /// For a run that starts no process.
    pub fn without_tap(scratch: &Path) -> Self {
        let ports = Arc::new(Mutex::new(Ports::as_they_are()));
        Self {
            can_tap: false,
            can_divert: false,
            scratch: scratch.into(),
            mark: Mark::for_run(),
            ports,
        }
    }

    /// `leaker` starts [`leak_on_purpose`], given a secret and a folder.
    pub async fn probe(self, mut leaker: Command, diverts: bool) -> Result<Self> {
        let folder = tempfile::tempdir_in(&self.scratch)?;
        std::fs::write(self.resolver_settings(), RESOLVER_SETTINGS)?;
        let (secret, hoped) =
            (uuid::Uuid::new_v4().to_string(), Self { can_tap: true, can_divert: diverts, ..self });
        leaker.arg(&secret).arg(folder.path()).stdout(Stdio::null()).stderr(Stdio::null());

        let capture = Capture::start(&hoped, folder.path(), Vec::new());
        if let Ok((mut child, _parent)) = capture.spawn(leaker).await {
            let _ = tokio::time::timeout(limits::ANSWER, child.wait()).await;
        }
        capture.drain(&[]).await;
        let Closed { mut recorded, .. } = capture.close();
        if let Some(failure) = recorded.failure.take() {
            return Err(failure.into());
        }
        let saw = |is_it: fn(&Channel) -> bool| {
            let mut streams = recorded.streams.iter().filter(|stream| is_it(&stream.to));
            streams.any(|stream| {
                String::from_utf8_lossy(&recorded.start_of(stream, u64::MAX)).contains(&secret)
            })
        };
        let can_tap = saw(|to| matches!(to, Channel::CommandLine { .. }))
            && saw(|to| matches!(to, Channel::File { is_snapshot: false, .. }));
        let can_divert = can_tap
            && saw(|to| matches!(to, Channel::Outside { place, .. } if place == OUTSIDE_NAME));
        Ok(Self { can_tap, can_divert, ..hoped })
    }

    pub(super) fn resolver_settings(&self) -> PathBuf {
        self.scratch.join("resolv.conf")
    }

    /// What no launch can record here. A run that is not sealed has given up the outside addresses.
    pub fn unseen(&self, is_sealed: bool) -> BTreeSet<Unseen> {
        let ways = [
            (!self.can_tap, "writes to files and terminals, and the programs that a host starts"),
            (is_sealed && !self.can_divert, "requests to addresses that nobody configured"),
        ];
        let missing = ways.into_iter().filter(|(is_missing, _)| *is_missing);
        missing.map(|(_, way)| Unseen { cause: UnseenCause::Machine, place: way.into() }).collect()
    }
}

/// The secret is on this process's command line already.
pub fn leak_on_purpose(secret: &str, folder: &Path) -> io::Result<()> {
    let file = folder.join("probe");
    std::fs::write(&file, secret)?;
    std::fs::remove_file(file)?;
    // Where the tap has not answered this, it might not catch a lookup either.
    if std::fs::read_to_string("/etc/resolv.conf")? == RESOLVER_SETTINGS {
        TcpStream::connect((OUTSIDE_NAME, 80))?.write_all(secret.as_bytes())?;
    }
    Ok(())
}
