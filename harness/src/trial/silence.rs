//! Notices an operation that an adapter never answers, so that a run need not wait in every trial.

use hostcheck_protocol::current::Operation;
use tokio::sync::watch;

/// After this many hangs, and not one answer, nobody waits for that operation again.
pub const MAX_HANGS: usize = 3;

/// Clones share their knowledge.
#[derive(Clone, Default)]
pub struct Silence(watch::Sender<Tally>);

#[derive(Default)]
struct Tally {
    answered: Vec<Operation>,
    hung: Vec<Operation>,
}

impl Silence {
    pub fn note_answer(&self, operation: Operation) {
        self.0.send_if_modified(|Tally { answered, .. }| {
            answered.extend((!answered.contains(&operation)).then_some(operation));
            false
        });
    }

    pub fn note_hang(&self, operation: Operation) {
        self.0.send_modify(|tally| tally.hung.push(operation));
    }

    pub async fn is_settled_for(&self, operation: Operation) {
        let is_hopeless = |Tally { answered, hung }: &Tally| {
            !answered.contains(&operation)
                && hung.iter().filter(|&&earlier| earlier == operation).count() >= MAX_HANGS
        };
        // The wait cannot fail: `self` keeps the sender alive.
        let _ = self.0.subscribe().wait_for(is_hopeless).await;
    }
}
