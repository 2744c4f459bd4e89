//! Recognizes what a host writes into every new home, such as its manuals, its libraries and the
//! empty tables of its databases, so that this is not searched again.
//!
//! Bytes that were seen before a trial's host started cannot hold that trial's secrets.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use foldhash::quality::RandomState;
use parking_lot::Mutex;

/// A database changes in pieces of this size.
pub(crate) const PAGE_BYTES: usize = 4096;
/// A shorter piece may be part of a secret by chance, as when a host writes one byte at a time.
const SHORTEST_PAGE_BYTES: usize = 256;
const MAX_REMEMBERED: usize = 224 * 1024;

/// Clones share their knowledge.
#[derive(Clone, Default)]
pub struct KnownPages {
    hasher: RandomState,
    first_seen: Arc<Mutex<foldhash::HashMap<u64, Instant>>>,
}

impl KnownPages {
    /// Whether `page` was seen before `moment`. It counts as seen from now on.
    pub(crate) fn is_older(&self, page: &[u8], moment: Instant) -> bool {
        if page.len() < SHORTEST_PAGE_BYTES {
            return false;
        }
        let hash = self.hash_of(page);
        let mut first_seen = self.first_seen.lock();
        if first_seen.len() >= MAX_REMEMBERED {
            first_seen.clear();
        }
        *first_seen.entry(hash).or_insert_with(Instant::now) < moment
    }

    pub(crate) fn hash_of(&self, bytes: &[u8]) -> u64 {
        self.hasher.hash_one(bytes)
    }
}

#[test]
fn only_a_long_page_from_before_the_trial_is_known() {
    let (known_pages, first_trial) = (KnownPages::default(), Instant::now());
    let (page, byte) = ([b'x'; PAGE_BYTES], [b'x']);
    for _ in 0..2 {
        assert!(!known_pages.is_older(&page, first_trial));
        assert!(!known_pages.is_older(&byte, first_trial));
    }
    let second_trial = Instant::now() + std::time::Duration::from_millis(1);
    assert!(known_pages.is_older(&page, second_trial));
    assert!(!known_pages.is_older(&byte, second_trial));
}
