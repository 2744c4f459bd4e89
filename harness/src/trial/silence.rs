//! Learns how long an adapter takes to answer, so that a slow host is waited for and a silent one is not.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use hostcheck_protocol::current::Operation;
use tokio::sync::watch;

use crate::limits;

/// After this many hangs, and not one answer, nobody waits for that operation again.
pub const MAX_HANGS: usize = 3;
/// A host that is slow at its best is slower still beside its other copies.
const SLOWDOWN: u32 = 3;

/// Clones share their knowledge.
#[derive(Clone, Default)]
pub struct Silence(watch::Sender<Tally>);

#[derive(Default)]
struct Tally {
    answered: HashSet<Operation>,
    /// For each operation that has begun a launch's work, the shortest time that this took.
    quickest_starts: HashMap<Operation, Duration>,
    hung: Vec<Operation>,
}

impl Silence {
    /// `start` is how long the answer took, if the host may have been started for it.
    pub fn note_answer(&self, operation: Operation, start: Option<Duration>) {
        self.0.send_if_modified(|Tally { answered, quickest_starts, .. }| {
            answered.insert(operation);
            if let Some(took) = start {
                let known = quickest_starts.entry(operation).or_insert(took);
                *known = took.min(*known);
            }
            false
        });
    }

    pub fn note_hang(&self, operation: Operation) {
        self.0.send_modify(|tally| tally.hung.push(operation));
    }

    pub fn has_answered(&self, operation: Operation) -> bool {
        self.0.borrow().answered.contains(&operation)
    }

    /// `usual`, with room for a start of the host, which any operation may need.
    pub fn limit_for(&self, operation: Operation, usual: Duration) -> Duration {
        let start = self.0.borrow().quickest_starts.values().max().copied().unwrap_or_default();
        let usual = if self.has_answered(operation) { usual } else { usual.max(limits::START) };
        usual + start * SLOWDOWN
    }

    pub async fn is_settled_for(&self, operation: Operation) {
        let is_hopeless = |Tally { answered, hung, .. }: &Tally| {
            !answered.contains(&operation)
                && hung.iter().filter(|&&earlier| earlier == operation).count() >= MAX_HANGS
        };
        // The wait cannot fail: `self` keeps the sender alive.
        let _ = self.0.subscribe().wait_for(is_hopeless).await;
    }
}
