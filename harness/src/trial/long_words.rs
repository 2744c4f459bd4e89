//! A host makes up a login's verifier itself, and may print it before any mock has seen it. So the
//! words that are long enough are kept, from all that can be read only once.

use std::collections::BTreeMap;

use hostcheck_reports::WayOut;

use crate::judge::{Exit, SHORTEST_VERIFIER};

const MAX_BYTES: usize = 16 * 1024 * 1024;

#[derive(Default)]
pub struct LongWords {
    /// Each with its way out and its place there.
    kept: BTreeMap<(Vec<u8>, WayOut, Option<String>), Exit>,
    bytes: usize,
}

impl LongWords {
    pub fn keep_from(&mut self, exit: &Exit, text: &[u8]) {
        let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"-._~%+/".contains(byte);
        for word in
            text.split(|byte| !is_in_word(byte)).filter(|word| word.len() >= SHORTEST_VERIFIER)
        {
            let key = (word.to_vec(), exit.way, exit.place.clone());
            if !self.is_full() && !self.kept.contains_key(&key) {
                self.bytes += word.len() + size_of::<Exit>();
                self.kept.insert(key, exit.clone());
            }
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn all(&self) -> impl Iterator<Item = (&Vec<u8>, &Exit)> {
        self.kept.iter().map(|((word, ..), exit)| (word, exit))
    }
}
