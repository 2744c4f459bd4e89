//! Waits until a launch's journals show what a step or a check needs.

use std::time::{Duration, Instant};

use hostcheck_mocks::current::{Entry, Event};
use hostcheck_protocol::current::Hello;
use hostcheck_scenarios::{Check, Wait};
use tokio::task::block_in_place;
use tokio::time::{sleep, timeout};

use super::Pace;
use super::launch::Launch;
use super::stage::Stage;
use crate::judge::{Evidence, Sighting};
use crate::limits::{self, QUIET};
use crate::platform;

const REST_PER_JUDGING: u32 = 10;

pub struct Waits<'a> {
    pub launch: &'a Launch,
    pub hello: &'a Hello,
    pub pace: &'a dyn Pace,
}

impl Waits<'_> {
    pub fn evidence<'b>(
        &'b self,
        stage: &'b Stage,
        entries: &'b [Entry],
        sightings: &'b [Sighting],
    ) -> Evidence<'b> {
        let Stage { trial, values, journal, .. } = stage;
        Evidence {
            trial,
            values,
            hello: self.hello,
            entries,
            sightings,
            end_ms: journal.now_ms(),
            routine_lines: &[],
        }
    }

    /// The search for secrets is slow, so it is left out.
    pub async fn until(&self, stage: &Stage, check: &Check, limit: Duration) -> bool {
        let is_met = |entries: &[Entry]| self.evidence(stage, entries, &[]).meets(check);
        timeout(limit, stage.journal.until(is_met)).await.is_ok()
    }

    /// It rests only after a moment, since the steps after a short wait may read a clock.
    pub async fn for_check(&self, stage: &Stage, check: &Check) {
        if !self.until(stage, check, QUIET).await {
            self.pace.release_cpu_slot();
            self.until(stage, check, limits::WAIT - QUIET).await;
        }
    }

    pub async fn for_quiet(&self) {
        self.pace.release_cpu_slot();
        let count = || {
            self.launch.stages.iter().map(|stage| stage.journal.read(<[Entry]>::len)).sum::<usize>()
        };
        let quiet = async {
            let mut before = None;
            while before.replace(count()) != Some(count()) {
                sleep(QUIET).await;
            }
        };
        let _ = timeout(limits::WAIT, quiet).await;
    }

    /// A process may take a while to end, and must be judged before the harness ends it.
    pub async fn for_processes(&self) {
        let stage = self.launch.first();
        for check in &stage.trial.expect {
            let awaited =
                if let Check::Declares(declares) = check { &declares.when } else { check };
            let time_left =
                |entries: &[Entry]| self.evidence(stage, entries, &[]).time_left_for(awaited);
            let limit = stage.journal.read(time_left);
            if awaited.describe().wait == Wait::ForReaping {
                self.count_zombies(limit).await;
            } else if !limit.is_zero() {
                self.until(stage, awaited, limit).await;
            }
        }
    }

    /// A shell or a wrapper between the host and its helper is the host's to reap too.
    async fn count_zombies(&self, limit: Duration) {
        let (journal, mut ids) = (&self.launch.first().journal, Vec::new());
        for entry in journal.entries() {
            if let Event::HelperStarted(run) = entry.event {
                ids.extend(run.process_ids);
            }
        }
        let started = Instant::now();
        loop {
            // A process closes its connection a moment before it is a zombie.
            sleep(limits::EXIT_LAG).await;
            let Some(count) = platform::count_zombies(&ids) else { return };
            if count == 0 || started.elapsed() > limit {
                journal.record(Event::ZombiesCounted { count });
                return;
            }
        }
    }

    /// A host that loops or hangs need not be waited for once it is proven to have failed.
    pub async fn for_proof_of_failure(&self) {
        let stage = self.launch.first();
        if self.launch.stages.len() > 1 {
            return std::future::pending().await;
        }
        let is_proven = || {
            let (entries, (sightings, _)) =
                (stage.journal.entries(), self.launch.sightings(Vec::new()));
            self.evidence(stage, &entries, &sightings[0]).proves_failure()
        };
        sleep(limits::PAUSE).await;
        loop {
            // A long journal takes long to judge, and must not keep the mocks or other hosts from a core.
            let began = Instant::now();
            if block_in_place(is_proven) {
                return;
            }
            sleep(limits::PAUSE.max(began.elapsed() * REST_PER_JUDGING)).await;
        }
    }
}
