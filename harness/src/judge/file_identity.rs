//! What a file is known by from one trial to the next.

use std::collections::BTreeSet;

use crate::capture::RANDOM;

/// A name with a random part may stand for several files, such as a store and a dump beside it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileIdentity {
    pub stable_name: String,
    /// Those under which it holds a secret, if it has such a name and looks like a store.
    pub keys: Option<BTreeSet<String>>,
}

impl FileIdentity {
    pub fn is_among(&self, known: &BTreeSet<Self>) -> bool {
        let mut namesakes = known.iter().filter(|other| other.stable_name == self.stable_name);
        namesakes.any(|other| match (&self.keys, &other.keys) {
            (Some(own), Some(known)) => own.is_subset(known),
            _ => !self.stable_name.contains(RANDOM),
        })
    }

    /// Whether a known file has its name and looks like a log, so that no content tells the two apart.
    pub fn has_log_like_namesake(&self, known: &BTreeSet<Self>) -> bool {
        known.iter().any(|other| other.stable_name == self.stable_name && other.keys.is_none())
    }
}
