//! Notices when the harness stood still: stopped, swapped out or starved.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use crate::limits;

/// The last look at the clock, and the number of pauses until then: all, and the long ones.
#[derive(Clone)]
pub struct Pauses(Arc<Mutex<(Instant, u64, u64)>>);

impl Pauses {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new((Instant::now(), 0, 0))))
    }

    /// How many there have been. Someone must ask many times a second, since a long gap between
    /// two questions is what counts as one.
    pub fn count(&self, only_long_ones: bool) -> u64 {
        let (last_look, count, long_ones) = &mut *self.0.lock();
        *count += u64::from(last_look.elapsed() > limits::PAUSE);
        *long_ones += u64::from(last_look.elapsed() > limits::LONG_PAUSE);
        *last_look = Instant::now();
        if only_long_ones { *long_ones } else { *count }
    }
}
