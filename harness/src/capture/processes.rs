//! Finds and ends the processes of a launch or a run, also those that have left their group.

use std::io;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::CaptureSetup;
use crate::platform;

/// For a host to end, and for a process that it leaves to finish an upload.
pub const GRACE: Duration = Duration::from_secs(3);
/// The same, for as long as a process keeps wanting a core, as on a busy machine.
const GRACE_WHILE_BUSY: Duration = Duration::from_secs(15);
const AFTER_SIGNAL: Duration = Duration::from_secs(1);
const BUSY_CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// So many in a row show that the processes wait for something else than a core.
const IDLE_CHECKS: u32 = 4;
const MOST_SLOWDOWN: u32 = 8;
const MOST_SLOWDOWN_AT_START: u32 = 3;
/// Of a mark. The bits above them tell the run.
const LAUNCH_BITS: u32 = 24;

/// A number that a process hands down to all its descendants. That of a run has 0 for the launch.
#[derive(Clone, Copy)]
pub struct Mark(u64);

impl Mark {
    pub fn for_run() -> Self {
        let (_, random) = uuid::Uuid::new_v4().as_u64_pair();
        Self((random >> (LAUNCH_BITS + 2)) << LAUNCH_BITS)
    }

    pub fn for_launch(self) -> Self {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        Self(self.0 + 1 + LAUNCHES.fetch_add(1, Ordering::Relaxed) % ((1 << LAUNCH_BITS) - 1))
    }

    /// That of the launch to which this process belongs. Outside of one, no process has it.
    pub fn inherited() -> Self {
        platform::own_mark().map_or_else(Self::for_run, Self)
    }

    pub fn put_on(self, process: u32) {
        platform::mark_process(process, self.0);
    }

    fn processes(self) -> Vec<u32> {
        platform::marked_processes(|mark| {
            mark == self.0 || mark >> LAUNCH_BITS << LAUNCH_BITS == self.0
        })
    }

    /// Whether one of its processes holds the socket with this inode.
    pub fn holds_socket(self, inode: u64) -> bool {
        self.processes().into_iter().any(|process| platform::holds_socket(process, inode))
    }

    /// In rounds, since a process may fork as it is being killed.
    pub fn kill_all(self) {
        let mut killed = Vec::new();
        loop {
            let mut left = self.processes();
            left.retain(|process| !killed.contains(process));
            if left.is_empty() {
                return;
            }
            left.iter().for_each(|&process| platform::end_process(process, true));
            killed.extend(left);
        }
    }

    /// SIGTERM comes before SIGKILL, since that is when a daemon sends what it has kept back.
    pub async fn end_gently(self, all_gone: &CancellationToken) {
        if self.outlasts(GRACE, all_gone).await {
            self.processes().into_iter().for_each(|process| platform::end_process(process, false));
        }
        if self.outlasts(AFTER_SIGNAL, all_gone).await {
            self.kill_all();
            let _ = timeout(AFTER_SIGNAL, all_gone.cancelled()).await;
        }
    }

    /// Returns after `limit`, and later if other work on the machine keeps these processes from a core.
    /// A host that `is_starting` gets some more time on an idle machine too, while it computes.
    pub async fn out_of_time(self, limit: Duration, is_starting: bool) {
        let began = Instant::now();
        sleep(limit).await;
        let mut idle_checks = 0;
        while idle_checks < IDLE_CHECKS
            && began.elapsed() < limit * MOST_SLOWDOWN
            && (is_overloaded()
                || (is_starting && began.elapsed() < limit * MOST_SLOWDOWN_AT_START))
        {
            idle_checks = if self.is_busy() { 0 } else { idle_checks + 1 };
            sleep(BUSY_CHECK_INTERVAL).await;
        }
    }

    fn is_busy(self) -> bool {
        let mut others = self.processes().into_iter().filter(|&id| id != std::process::id());
        others.any(platform::wants_a_core)
    }

    async fn outlasts(self, grace: Duration, all_gone: &CancellationToken) -> bool {
        let (began, mut wait, mut idle_checks) = (Instant::now(), grace, 0);
        while timeout(wait, all_gone.cancelled()).await.is_err() {
            idle_checks = if self.is_busy() { 0 } else { idle_checks + 1 };
            if idle_checks == IDLE_CHECKS || began.elapsed() > GRACE_WHILE_BUSY {
                return true;
            }
            wait = BUSY_CHECK_INTERVAL;
        }
        false
    }
}

/// A run keeps about four threads for each core busy by itself, which the time limits allow for.
fn is_overloaded() -> bool {
    platform::runnable_threads().is_some_and(|threads| threads > 4 * platform::cores())
}

/// A process that cleans up after a run that was killed. Dropping this ends it.
pub struct Watchdog(Child);

impl Watchdog {
    /// `command` starts [`watch_over`], given the run's mark and perhaps a folder to remove.
    pub fn start(
        mut command: Command,
        setup: &CaptureSetup,
        keeps_scratch: bool,
    ) -> io::Result<Self> {
        command.arg(setup.mark.0.to_string()).args((!keeps_scratch).then_some(&setup.scratch));
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        platform::in_own_group(&mut command);
        command.spawn().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes its stdin, on which it cleans up and ends.
        let _ = self.0.wait();
    }
}

/// Waits until the run is gone, which closes stdin.
pub fn watch_over(run: u64, scratch: Option<&Path>) {
    std::thread::spawn(platform::end_unstarted_siblings);
    let _ = io::copy(&mut io::stdin(), &mut io::sink());
    Mark(run).kill_all();
    if let Some(scratch) = scratch {
        let _ = std::fs::remove_dir_all(scratch);
    }
}
