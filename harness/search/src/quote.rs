//! Tells a secret that was passed on in someone else's words from one that stands alone.

use std::ops::Range;

/// How many letters and digits on each side are compared.
const LETTERS: usize = 16;
/// Room for those, and for the punctuation, escapes and line breaks between them.
const REACH_BYTES: usize = 4 * LETTERS;

/// The words on each side of a secret, outwards from it.
#[derive(Clone)]
pub struct Quote {
    before: Vec<u8>,
    after: Vec<u8>,
}

/// Programs wrap, quote and escape what they pass on, so only letters and digits count.
fn letters<'a>(outwards: impl Iterator<Item = &'a u8>) -> Vec<u8> {
    let near = outwards.take(REACH_BYTES).filter(|byte| byte.is_ascii_alphanumeric());
    near.take(LETTERS).map(u8::to_ascii_lowercase).collect()
}

impl Quote {
    /// The secret stands at `place` in `text`.
    pub fn around(text: &[u8], place: Range<usize>) -> Self {
        let before = letters(text[..place.start].iter().rev());
        Self { before, after: letters(text[place.end..].iter()) }
    }

    /// One side is enough, since a message can be cut short. A quote without words fits anywhere.
    pub(crate) fn fits(&self, text: &[u8], place: Range<usize>) -> bool {
        let found = Self::around(text, place);
        let is_same = |words: &[u8], found: &[u8]| !words.is_empty() && found.starts_with(words);
        (self.before.is_empty() && self.after.is_empty())
            || is_same(&self.before, &found.before)
            || is_same(&self.after, &found.after)
    }
}
