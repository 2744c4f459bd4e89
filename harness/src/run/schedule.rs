//! Lets waits overlap without crowding the trials that are at work.
//!
//! A trial needs a place, of which there are `--jobs`, and a turn, of which there are a few for
//! each core. It gives its turn up as soon as it only waits. A host also waits in ways that the
//! journal does not show, so spare turns are given out while a core is idle.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

use super::sharing::MOST_SERVERS;
use crate::platform;
use crate::trial::Pace;

const MOST_JOBS_BY_DEFAULT: u64 = 48;
/// Its mocks, their connections, the adapter's pipes and the tap.
const FILES_PER_TRIAL: u64 = 48;
const TRIALS_PER_PLACE: usize = 4;
const FILES_BESIDE_TRIALS: u64 = 64;
/// What a host that has just started may still grow to.
const BYTES_PER_HOST: u64 = 300 * 1024 * 1024;
/// More than one, since even a busy trial spends part of its time waiting for a process.
const TURNS_PER_CORE: usize = 2;
/// Bounded, since a core also looks idle while a container is throttled.
const SPARE_TURNS_PER_CORE: usize = 4;
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub struct Schedule {
    jobs: usize,
    places: Arc<Semaphore>,
    /// Taken or free.
    places_left: AtomicUsize,
    turns: Arc<Semaphore>,
    spare_turns: Arc<Semaphore>,
    /// Only the first in line watches for an idle core, or one glance would admit many.
    first_in_line: Semaphore,
    cores: usize,
    memory_gate: tokio::sync::Mutex<()>,
    /// Each live trial holds a clone.
    alive: Arc<()>,
}

pub struct Turn {
    _place: OwnedSemaphorePermit,
    _alive: Arc<()>,
    turn: Mutex<Option<OwnedSemaphorePermit>>,
    turns: Arc<Semaphore>,
    cores: usize,
}

impl Schedule {
    pub fn new(jobs: usize) -> Self {
        let cores = platform::cores();
        let semaphore = |permits| Arc::new(Semaphore::new(permits));
        Self {
            jobs,
            places: semaphore(jobs),
            places_left: jobs.into(),
            turns: semaphore(cores * TURNS_PER_CORE),
            spare_turns: semaphore(cores * SPARE_TURNS_PER_CORE),
            first_in_line: Semaphore::new(1),
            cores,
            memory_gate: tokio::sync::Mutex::new(()),
            alive: Arc::default(),
        }
    }

    /// First come, first served.
    pub async fn admit(&self, trials: usize) -> anyhow::Result<Turn> {
        let place = self.places.clone().acquire_many_owned(self.places_for(trials) as u32).await?;
        let turn = tokio::select! {
            biased;
            turn = self.turns.clone().acquire_owned() => turn?,
            turn = self.spare_turn() => turn?,
        };
        self.await_memory().await;
        Ok(Turn {
            _place: place,
            _alive: self.alive.clone(),
            turn: Mutex::new(Some(turn)),
            turns: self.turns.clone(),
            cores: self.cores,
        })
    }

    /// After hostcheck has stood still: from now on, one copy fewer of the host is alive at once.
    pub fn slow_down(&self) {
        let fewer = |places: usize| (places > self.fewest_places()).then(|| places - 1);
        if self.places_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fewer).is_ok() {
            let places = self.places.clone();
            tokio::spawn(
                async move { places.acquire_owned().await.map(OwnedSemaphorePermit::forget) },
            );
        }
    }

    /// The largest launch must still fit.
    fn fewest_places(&self) -> usize {
        self.places_for(MOST_SERVERS + 1)
    }

    /// Each trial of a launch has sockets of its own.
    fn places_for(&self, trials: usize) -> usize {
        trials.div_ceil(TRIALS_PER_PLACE).min(self.jobs)
    }

    /// The hosts that were admitted last may yet take their share, so room is kept for them too.
    async fn await_memory(&self) {
        let _one_at_a_time = self.memory_gate.lock().await;
        loop {
            let alive = Arc::strong_count(&self.alive) - 1;
            let growing = alive.min(self.cores * TURNS_PER_CORE);
            if platform::available_memory().is_none_or(|bytes| has_room(bytes, growing)) {
                return;
            }
            tokio::time::sleep(IDLE_CHECK_INTERVAL).await;
        }
    }

    async fn spare_turn(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        let _first_in_line = self.first_in_line.acquire().await?;
        let turn = self.spare_turns.clone().acquire_owned().await?;
        loop {
            tokio::time::sleep(IDLE_CHECK_INTERVAL).await;
            if has_idle_core(self.cores) == Some(true) {
                return Ok(turn);
            }
        }
    }
}

impl Pace for Turn {
    fn release_cpu_slot(&self) {
        self.turn.lock().take();
    }

    /// An adapter that hangs uses no core, and would otherwise hold the run up for an hour.
    /// On a crowded machine it may only be slow, and one more turn would slow the rest too.
    fn hung(&self) {
        if has_idle_core(self.cores) != Some(false) {
            self.turns.add_permits(1);
        }
    }
}

/// As many as the limit on open files allows.
pub fn default_jobs() -> usize {
    let files = platform::open_file_limit().unwrap_or(u64::MAX);
    (files.saturating_sub(FILES_BESIDE_TRIALS) / FILES_PER_TRIAL).clamp(1, MOST_JOBS_BY_DEFAULT)
        as usize
}

/// One host may always run.
fn has_room(available_bytes: u64, growing: usize) -> bool {
    growing == 0 || available_bytes >= BYTES_PER_HOST * (growing as u64 + 1)
}

/// `None` where the platform does not say.
fn has_idle_core(cores: usize) -> Option<bool> {
    // The thread that asks is one of them.
    platform::runnable_threads().map(|threads| threads <= cores)
}

#[test]
fn a_host_waits_for_memory_unless_it_is_the_only_one() {
    let gib = 1 << 30;
    assert!(has_room(0, 0) && has_room(gib, 2) && has_room(2 * gib, 4));
    assert!(!has_room(gib / 2, 1) && !has_room(gib, 4));
}
