//! Recognizes what a host writes into every new home, such as its manuals, its libraries and the
//! empty tables of its databases, so that this is not searched again.
//!
//! Bytes that were seen before a trial's host started cannot hold that trial's secrets.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// A database changes in pieces of this size.
const PAGE_BYTES: usize = 4096;
const MAX_REMEMBERED: usize = 56 * 1024;

/// Clones share their knowledge.
#[derive(Clone, Default)]
pub struct KnownPages {
    hasher: RandomState,
    first_seen: Arc<Mutex<HashMap<u64, Instant>>>,
}

impl KnownPages {
    /// `block`, with one zero in place of each page that was seen before `moment`.
    pub fn without_known_pages(&self, block: &[u8], moment: Instant) -> Vec<u8> {
        let mut rest = Vec::new();
        for page in block.chunks(PAGE_BYTES) {
            rest.extend_from_slice(if self.first_sight_of(page) < moment { &[0] } else { page });
        }
        rest
    }

    fn first_sight_of(&self, page: &[u8]) -> Instant {
        let hash = self.hasher.hash_one(page);
        let mut first_seen = self.first_seen.lock().expect("no holder panics");
        if first_seen.len() >= MAX_REMEMBERED {
            first_seen.clear();
        }
        *first_seen.entry(hash).or_insert_with(Instant::now)
    }
}

#[test]
fn only_what_is_older_than_the_trial_is_left_out() {
    let (known_pages, first_trial) = (KnownPages::default(), Instant::now());
    let database = |row: &[u8]| [&[b'x'; PAGE_BYTES], row].concat();
    for _ in 0..2 {
        assert_eq!(
            known_pages.without_known_pages(&database(b"one"), first_trial),
            database(b"one")
        );
    }
    std::thread::sleep(std::time::Duration::from_millis(1));
    let second_trial = Instant::now();
    assert_eq!(known_pages.without_known_pages(&database(b"two"), second_trial), b"\0two");
}
