//! Records what leaves a host's processes: when, to which destination, and the bytes.
//!
//! Nothing is searched or judged here. A capture may hold the user's own keys, so it is kept in
//! memory or in a file without a name, and is gone when its launch has been judged.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the tap uses most of it"))]

mod files;
mod network;
mod places;
mod ports;
mod probe;
mod processes;
mod programs;
mod recording;
#[cfg_attr(target_os = "linux", path = "tap/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "tap/absent.rs")]
mod tap;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hostcheck_mocks::current::Journal;
use parking_lot::Mutex;
use tokio::process::{Child, Command};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

pub use self::files::{Access, Files, TrackedFile};
use self::network::Network;
pub use self::places::{RANDOM, database_of, stable_name, with_journals};
use self::ports::Ports;
pub use self::probe::leak_on_purpose;
pub use self::processes::{Mark, Watchdog, watch_over};
use self::programs::Programs;
pub use self::recording::{Channel, Failure, Recorded, Recording, Stream, WithoutHoles};
pub use self::tap::Parent;

/// For the mocks to read what the host sent last. Only a process that could not be ended uses it up.
const DRAIN: Duration = Duration::from_secs(5);
/// With less, a host may have failed to write the very file that would have shown a leak.
const LEAST_FREE_BYTES: u64 = 1024 * 1024;

/// What this machine allows, and what the launches of one run share.
#[derive(Clone)]
pub struct CaptureSetup {
    /// Whether a host's system calls can be read.
    pub can_tap: bool,
    /// Whether a connection to an outside address can be led to a sink.
    pub can_divert: bool,
    scratch: PathBuf,
    mark: Mark,
    ports: Arc<Mutex<Ports>>,
}

/// The recording of one launch, while its processes run.
pub struct Capture {
    shared: Arc<Shared>,
    setup: CaptureSetup,
    pub mark: Mark,
    /// Only for stopping the sinks.
    journal: Journal,
}

/// What the tap's thread works on.
struct Shared {
    recording: Recording,
    tables: Mutex<Tables>,
    /// The last process has gone.
    all_gone: CancellationToken,
}

struct Tables {
    files: Files,
    network: Network,
    programs: Programs,
}

/// All that a launch's processes did.
pub struct Closed {
    pub recorded: Recorded,
    pub files: Files,
    /// For each program that the adapter started, the variables that it added and the arguments.
    pub commands: Vec<Vec<String>>,
    /// The loopback ports that the host tried, and on which nobody ever listened.
    pub closed_ports: BTreeSet<u16>,
    /// It asked for a port that was taken by chance.
    pub has_lost_port: bool,
}

impl CaptureSetup {
    /// From now on a connection to one of `ports` goes to a sink, as if a stranger listened there.
    pub fn stand_in_at(&self, ports: &BTreeSet<u16>) {
        self.ports.lock().stand_in_at(ports);
    }
}

impl Capture {
    /// `root` is the launch's folder. A command line with one of `mock_addresses` starts a mock.
    pub fn start(setup: &CaptureSetup, root: &Path, mock_addresses: Vec<String>) -> Self {
        let (recording, journal) = (Recording::new(&setup.scratch), Journal::default());
        let tables = Mutex::new(Tables {
            files: Files::new(root, recording.clone()),
            network: Network::new(setup, recording.clone(), journal.clone()),
            programs: Programs::new(mock_addresses, recording.clone()),
        });
        let shared = Arc::new(Shared { recording, tables, all_gone: CancellationToken::new() });
        Self { shared, setup: setup.clone(), mark: setup.mark.for_launch(), journal }
    }

    pub fn recording(&self) -> &Recording {
        &self.shared.recording
    }

    /// Keep the [`Parent`] until the child has been waited for.
    pub async fn spawn(&self, mut command: Command) -> io::Result<(Child, Option<Parent>)> {
        if self.setup.can_tap {
            let (child, parent) = tap::spawn(command, self.shared.clone(), self.mark).await?;
            return Ok((child, Some(parent)));
        }
        let child = command.spawn()?;
        child.id().into_iter().for_each(|id| self.mark.put_on(id));
        Ok((child, None))
    }

    /// Lets the processes finish what they do at exit, and then ends those that are left.
    pub async fn end_processes(&self, adapter_ends: impl Future) {
        if self.setup.can_tap {
            self.mark.end_gently(&self.shared.all_gone).await;
        } else {
            let _ = timeout(processes::GRACE, adapter_ends).await;
        }
    }

    /// Call it once the processes have ended. `journals` are those of the launch's mocks.
    pub async fn drain(&self, journals: &[Journal]) {
        drain(journals.iter().chain([&self.journal])).await;
    }

    /// Takes the last look at the files, which blocks.
    pub fn close(self) -> Closed {
        let Tables { files, network, programs } = &mut *self.shared.tables.lock();
        if crate::platform::free_bytes(&self.setup.scratch)
            .is_some_and(|free| free < LEAST_FREE_BYTES)
        {
            self.recording().fail(Failure::NoRoom(io::ErrorKind::StorageFull.into()));
        }
        let (files, closed_ports) = (files.close(), network.close());
        let mut recorded = self.recording().close();
        recorded.streams.retain(|stream| !network.is_hosts_own(&stream.to));
        Closed {
            recorded,
            files,
            commands: programs.take_commands(),
            closed_ports,
            has_lost_port: network.has_lost_port,
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if !self.shared.all_gone.is_cancelled() {
            self.mark.kill_all();
        }
    }
}

/// Stops the mocks of these journals, and lets them read what still waits on their connections.
pub async fn drain(journals: impl IntoIterator<Item = &Journal>) {
    let all = journals.into_iter().map(Journal::drain);
    let _ = timeout(DRAIN, futures::future::join_all(all)).await;
}
