//! Reads the command line of each new process, as another user of the machine could.
//!
//! It samples, so a process that lives for less than a few milliseconds can be missed. It needs no
//! list of whose descendant a process is: a trial's secrets are its own.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::platform;

const TICK: Duration = Duration::from_millis(2);
/// A process shows its parent's command line until it starts its own program. Most do so within
/// this many ticks, and after them it is read ever more rarely.
const YOUNG_TICKS: u64 = 8;
const MAX_REMEMBERED_LINES: usize = 1024;
const MAX_NEW_IDS: u32 = 4096;

pub type Reader = dyn Fn(&[u8]) + Send + Sync;

/// Sampling ends with the last clone.
#[derive(Clone)]
pub struct CommandLines(Arc<Mutex<Vec<Weak<Reader>>>>);

struct Sampler {
    newest_id: u32,
    /// Each live process that began since the start, with its age in ticks.
    processes: Vec<(u32, u64)>,
    remembered: HashSet<Vec<u8>>,
}

impl CommandLines {
    pub fn sample() -> Self {
        let readers = Arc::<Mutex<Vec<Weak<Reader>>>>::default();
        if let Some(newest_id) = platform::newest_process_id() {
            let sampler = Sampler { newest_id, processes: Vec::new(), remembered: HashSet::new() };
            let readers = Arc::downgrade(&readers);
            std::thread::spawn(move || sampler.run(&readers));
        }
        Self(readers)
    }

    /// `reader` gets each new line for as long as it lives.
    pub fn add(&self, reader: &Arc<Reader>) {
        let mut readers = self.0.lock().expect("no holder panics");
        readers.retain(|reader| reader.strong_count() > 0);
        readers.push(Arc::downgrade(reader));
    }
}

impl Sampler {
    fn run(mut self, readers: &Weak<Mutex<Vec<Weak<Reader>>>>) {
        while let Some(readers) = readers.upgrade() {
            for line in self.new_lines() {
                let readers = readers.lock().expect("no holder panics").clone();
                readers.iter().filter_map(Weak::upgrade).for_each(|read| read(&line));
            }
            std::thread::sleep(TICK);
        }
    }

    fn new_lines(&mut self) -> Vec<Vec<u8>> {
        let newest = platform::newest_process_id().unwrap_or(self.newest_id);
        // The ids begin again from the bottom when they run out.
        let known = if newest < self.newest_id { 0 } else { self.newest_id };
        let new_ids = known.max(newest.saturating_sub(MAX_NEW_IDS)) + 1..=newest;
        self.processes.extend(new_ids.filter(|&id| platform::is_process(id)).map(|id| (id, 0)));
        self.newest_id = newest;

        if self.remembered.len() > MAX_REMEMBERED_LINES {
            self.remembered.clear();
        }
        let mut lines = Vec::new();
        self.processes.retain_mut(|(id, age)| {
            *age += 1;
            if *age > YOUNG_TICKS && !age.is_power_of_two() {
                return true;
            }
            let Some(line) = platform::command_line(*id) else { return false };
            if self.remembered.insert(line.clone()) {
                lines.push(line);
            }
            true
        });
        lines
    }
}
