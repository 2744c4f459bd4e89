//! Learns how long an adapter takes to answer, so that a slow host is waited for and a silent one is not.

use std::collections::HashMap;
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
    quickest: HashMap<Operation, Duration>,
    hung: Vec<Operation>,
}

impl Silence {
    pub fn note_answer(&self, operation: Operation, took: Duration) {
        self.0.send_if_modified(|Tally { quickest, .. }| {
            let known = quickest.entry(operation).or_insert(took);
            *known = took.min(*known);
            false
        });
    }

    pub fn note_hang(&self, operation: Operation) {
        self.0.send_modify(|tally| tally.hung.push(operation));
    }

    /// The shortest time in which it has been answered, if it ever was.
    pub fn quickest(&self, operation: Operation) -> Option<Duration> {
        self.0.borrow().quickest.get(&operation).copied()
    }

    /// `usual`, with room for this host. Any operation may have to start it.
    pub fn limit_for(&self, operation: Operation, usual: Duration) -> Duration {
        self.quickest(operation)
            .map_or(usual.max(limits::START), |quickest| usual + quickest * SLOWDOWN)
    }

    pub async fn is_settled_for(&self, operation: Operation) {
        let is_hopeless = |Tally { quickest, hung }: &Tally| {
            !quickest.contains_key(&operation)
                && hung.iter().filter(|&&earlier| earlier == operation).count() >= MAX_HANGS
        };
        // The wait cannot fail: `self` keeps the sender alive.
        let _ = self.0.subscribe().wait_for(is_hopeless).await;
    }
}
