//! Finds the fragments of secrets in plain text, in any letter case.

use foldhash::{HashMap, HashSet};

use crate::FRAGMENT;

/// Every fragment holds one whole gram that begins at a multiple of the stride, so only those are
/// looked up.
const GRAM: usize = 4;
const STRIDE: usize = FRAGMENT - GRAM + 1;

#[derive(Default)]
pub struct Index {
    names: Vec<String>,
    grams: HashSet<[u8; GRAM]>,
    /// For each fragment, the place of its secret in `names`.
    fragments: HashMap<[u8; FRAGMENT], usize>,
}

fn lower_case<const LENGTH: usize>(bytes: &[u8], start: usize) -> Option<[u8; LENGTH]> {
    let mut part = *bytes.get(start..)?.first_chunk()?;
    part.make_ascii_lowercase();
    Some(part)
}

impl Index {
    pub fn add(&mut self, name: &str, value: &str) {
        for start in 0..value.len() {
            self.grams.extend(lower_case::<GRAM>(value.as_bytes(), start));
            if let Some(fragment) = lower_case(value.as_bytes(), start) {
                self.fragments.entry(fragment).or_insert(self.names.len());
            }
        }
        self.names.push(name.into());
    }

    /// Where each fragment begins, and the name of its secret. They come in order, and may overlap.
    pub fn fragments_in(&self, bytes: &[u8]) -> Vec<(usize, &String)> {
        let mut found = Vec::new();
        for at in (0..bytes.len()).step_by(STRIDE) {
            if !lower_case(bytes, at).is_some_and(|gram| self.grams.contains(&gram)) {
                continue;
            }
            for start in (at + 1).saturating_sub(STRIDE)..=at {
                let owner =
                    lower_case(bytes, start).and_then(|fragment| self.fragments.get(&fragment));
                found.extend(owner.map(|&owner| (start, &self.names[owner])));
            }
        }
        found
    }
}

#[test]
fn a_fragment_is_found_at_every_offset() {
    let mut index = Index::default();
    index.add("secret", "sq7kd3mzx5wt");
    for offset in 0..3 * STRIDE {
        let text = ".".repeat(offset) + "Q7KD3mzx5w";
        assert_eq!(index.fragments_in(text.as_bytes()), [(offset, &"secret".to_owned())]);
        assert_eq!(index.fragments_in(&text.as_bytes()[..text.len() - 1]), []);
    }
}
