//! Recognizes the files that a host unpacks into every new home, so that they are not searched.
//!
//! Bytes that were seen before a trial's host started cannot hold that trial's secrets.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// A smaller file is as quick to search, and a larger one is not held in memory.
pub const STOCK_BYTES: RangeInclusive<u64> = 2048..=1024 * 1024;
const MAX_REMEMBERED: usize = 16 * 1024;

/// Clones share their knowledge.
#[derive(Clone, Default)]
pub struct Stock {
    hasher: RandomState,
    first_seen: Arc<Mutex<HashMap<u64, Instant>>>,
}

impl Stock {
    pub fn was_seen_before(&self, content: &[u8], moment: Instant) -> bool {
        let hash = self.hasher.hash_one(content);
        let mut first_seen = self.first_seen.lock().expect("no holder panics");
        if first_seen.len() >= MAX_REMEMBERED {
            first_seen.clear();
        }
        *first_seen.entry(hash).or_insert_with(Instant::now) < moment
    }
}

#[test]
fn only_what_is_older_than_the_trial_is_stock() {
    let (stock, first_trial) = (Stock::default(), Instant::now());
    assert!(!stock.was_seen_before(b"manual", first_trial));
    assert!(!stock.was_seen_before(b"manual", first_trial));
    let second_trial = Instant::now() + std::time::Duration::from_secs(1);
    assert!(stock.was_seen_before(b"manual", second_trial));
}
