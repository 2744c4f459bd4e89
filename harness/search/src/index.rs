//! Finds the fragments of secrets in plain text, in any letter case.

use foldhash::{HashMap, HashSet};

use crate::{FRAGMENT, Quote};

/// Every fragment holds one whole gram that begins at a multiple of the stride, so only those are
/// looked up.
const GRAM: usize = 4;
const STRIDE: usize = FRAGMENT - GRAM + 1;

#[derive(Default)]
pub struct Index {
    /// Each with the bits of all its fragments.
    secrets: Vec<(String, u128)>,
    grams: HashSet<[u8; GRAM]>,
    /// For each fragment, the place of its secret in `secrets`, and its bits.
    fragments: HashMap<[u8; FRAGMENT], (usize, u128)>,
    /// Each with the name of its secret.
    pub quotes: Vec<(String, Quote)>,
}

pub struct Fragment<'a> {
    pub start: usize,
    pub secret: &'a String,
    /// A bit for each of the secret's characters that it holds, and for all that the secret has.
    pub bits: u128,
    pub all_bits: u128,
}

fn lower_case<const LENGTH: usize>(bytes: &[u8], start: usize) -> Option<[u8; LENGTH]> {
    let mut part = *bytes.get(start..)?.first_chunk()?;
    part.make_ascii_lowercase();
    Some(part)
}

impl Index {
    pub fn add(&mut self, name: &str, value: &str) {
        let mut all_bits = 0;
        for start in 0..value.len() {
            self.grams.extend(lower_case::<GRAM>(value.as_bytes(), start));
            if let Some(fragment) = lower_case(value.as_bytes(), start) {
                // The end of a very long secret shares the last bits.
                let bits = ((1 << FRAGMENT) - 1) << start.min(u128::BITS as usize - FRAGMENT);
                all_bits |= self.fragments.entry(fragment).or_insert((self.secrets.len(), bits)).1;
            }
        }
        self.secrets.push((name.into(), all_bits));
    }

    /// They come in order, and may overlap.
    pub fn fragments_in(&self, bytes: &[u8]) -> Vec<Fragment<'_>> {
        let mut found = Vec::new();
        for at in (0..bytes.len()).step_by(STRIDE) {
            if !lower_case(bytes, at).is_some_and(|gram| self.grams.contains(&gram)) {
                continue;
            }
            for start in (at + 1).saturating_sub(STRIDE)..=at {
                let known = lower_case(bytes, start).and_then(|text| self.fragments.get(&text));
                if let Some(&(owner, bits)) = known {
                    let (secret, all_bits) = &self.secrets[owner];
                    found.push(Fragment { start, secret, bits, all_bits: *all_bits });
                }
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
        let starts = |text: &str| {
            Vec::from_iter(index.fragments_in(text.as_bytes()).iter().map(|found| found.start))
        };
        assert_eq!((starts(&text), starts(&text[..text.len() - 1])), (vec![offset], vec![]));
    }
}
