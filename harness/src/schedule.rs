//! Lets waits overlap without crowding the trials that are at work.
//!
//! A trial needs a place, of which there are `--jobs`, and a turn, of which there are a few for
//! each core. It gives its turn up as soon as it only waits. A host also waits in ways that the
//! journal does not show, so spare turns are given out while a core is idle.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use hostcheck_mocks::{Entry, Event, HelperBehaviour, Progress, RequestKind, Then};
use hostcheck_scenarios::{Step, Trial};
use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

use crate::platform;

pub const DEFAULT_JOBS: u16 = 48;
/// More than one, since even a busy trial spends part of its time waiting for a process.
const TURNS_PER_CORE: usize = 2;
/// Bounded, since a core also looks idle while a container is throttled.
const SPARE_TURNS_PER_CORE: usize = 4;
const IDLE_CHECK_INTERVAL: Duration = Duration::from_millis(20);
const HELPER_LIMIT_MS: u64 = 10_000;
const LOOKUP_LIMIT_MS: u64 = 2500;

pub struct Schedule {
    places: Arc<Semaphore>,
    turns: Arc<Semaphore>,
    spare_turns: Arc<Semaphore>,
    /// Only the first in line watches for an idle core, or one glance would admit many.
    lookout: Semaphore,
    cores: usize,
}

pub struct Turn {
    _place: OwnedSemaphorePermit,
    turn: Mutex<Option<OwnedSemaphorePermit>>,
}

impl Schedule {
    pub fn new(jobs: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let semaphore = |permits| Arc::new(Semaphore::new(permits));
        Self {
            places: semaphore(jobs),
            turns: semaphore(cores * TURNS_PER_CORE),
            spare_turns: semaphore(cores * SPARE_TURNS_PER_CORE),
            lookout: Semaphore::new(1),
            cores,
        }
    }

    /// First come, first served.
    pub async fn admit(&self) -> anyhow::Result<Turn> {
        let place = self.places.clone().acquire_owned().await?;
        let turn = tokio::select! {
            biased;
            turn = self.turns.clone().acquire_owned() => turn?,
            turn = self.spare_turn() => turn?,
        };
        Ok(Turn { _place: place, turn: Mutex::new(Some(turn)) })
    }

    async fn spare_turn(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        let _lookout = self.lookout.acquire().await?;
        let turn = self.spare_turns.clone().acquire_owned().await?;
        loop {
            tokio::time::sleep(IDLE_CHECK_INTERVAL).await;
            // The thread that asks is one of them.
            if platform::runnable_threads().is_some_and(|threads| threads <= self.cores) {
                return Ok(turn);
            }
        }
    }

    /// An adapter that hangs uses no core, and would otherwise hold the run up for an hour.
    pub fn note_hang(&self) {
        self.turns.add_permits(1);
    }
}

impl Turn {
    pub fn give_up(&self) {
        self.turn.lock().expect("no holder panics").take();
    }
}

/// How long a correct host may sit idle in this trial. The longest start first.
pub fn planned_wait_ms(trial: &Trial) -> u64 {
    helper_wait_ms(trial).max(backend_wait_ms(trial))
}

pub fn wait_has_begun(trial: &Trial, entries: &[Entry]) -> bool {
    entries.iter().any(|entry| match &entry.event {
        Event::Process { progress: Progress::Started, .. } => helper_wait_ms(trial) > 0,
        Event::Request(request) if request.kind == RequestKind::Lookup => {
            backend_wait_ms(trial) > 0
        }
        _ => false,
    })
}

fn helper_wait_ms(trial: &Trial) -> u64 {
    let wait = |helper: &HelperBehaviour| {
        let is_held = helper.child.as_ref().is_some_and(|child| child.holds.is_some());
        let lingers = matches!(helper.then, Then::Hangs | Then::Trickles);
        if lingers || is_held { HELPER_LIMIT_MS } else { helper.waits_ms }
    };
    trial.helper.iter().chain(&trial.second_helper).map(wait).max().unwrap_or(0)
}

fn backend_wait_ms(trial: &Trial) -> u64 {
    let backend = &trial.backend;
    let is_released = trial.steps.iter().any(|step| matches!(step, Step::Release));
    let hold = if backend.holds && !is_released { LOOKUP_LIMIT_MS } else { 0 };
    hold.max(backend.waits_ms).max(backend.trickles_ms).min(LOOKUP_LIMIT_MS)
}
