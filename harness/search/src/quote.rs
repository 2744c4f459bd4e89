//! Tells a secret that was passed on in someone else's words from one that stands alone.

use std::ops::Range;

/// How many letters and digits of the words on each side are looked for.
const LETTERS: usize = 16;
/// Room for those, the rest of the secret, and the colours or line headings that a program adds.
const REACH_BYTES: usize = 256;

/// The words that open and close a quote of a secret. Either may be empty.
#[derive(Clone)]
pub struct Quote {
    opening: String,
    closing: String,
}

/// Programs wrap, quote and escape what they pass on, so only letters and digits count.
fn letters_around(text: &[u8], place: Range<usize>) -> (String, String) {
    let letters = |bytes: &[u8]| {
        let kept = bytes.iter().filter(|byte| byte.is_ascii_alphanumeric());
        String::from_iter(kept.map(|byte| char::from(byte.to_ascii_lowercase())))
    };
    let before = &text[place.start.saturating_sub(REACH_BYTES)..place.start];
    let after = &text[place.end..text.len().min(place.end + REACH_BYTES)];
    (letters(before), letters(after))
}

impl Quote {
    /// The secret stands at `place` in `text`.
    pub fn around(text: &[u8], place: Range<usize>) -> Self {
        let (mut before, mut closing) = letters_around(text, place);
        closing.truncate(LETTERS);
        Self { opening: before.split_off(before.len().saturating_sub(LETTERS)), closing }
    }

    /// Whether the quote is open at `place`. One side is enough, since a message can be cut short.
    /// A quote without words is open everywhere.
    pub(crate) fn encloses(&self, text: &[u8], place: Range<usize>) -> bool {
        let (before, after) = letters_around(text, place);
        let Self { opening, closing } = self;
        let holds = |text: &str, words: &str| !words.is_empty() && text.contains(words);
        let since_opening = before.rsplit_once(opening).filter(|_| !opening.is_empty());
        let until_closing = after.split_once(closing).filter(|_| !closing.is_empty());
        (opening.is_empty() && closing.is_empty())
            || since_opening.is_some_and(|(_, between)| !holds(between, closing))
            || until_closing.is_some_and(|(between, _)| !holds(between, opening))
    }
}
