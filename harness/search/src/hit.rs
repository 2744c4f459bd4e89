//! What a search gives.

use std::collections::BTreeMap;

use crate::Form;

/// By the name of each secret that was found.
pub type Found = BTreeMap<String, Hit>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// The outermost form in which the secret was first found. Escapes count only if there is no other.
    pub form: Form,
    /// Where that was. For an encoded secret, where the block or the compressed data begins.
    pub offset: u64,
    /// In some place it stood among the words of a quote that the search knows for it.
    pub is_quoted: bool,
    /// A bit for each of the secret's characters that was found, and for all that it has.
    pub(crate) bits: u128,
    pub(crate) all_bits: u128,
}

impl Hit {
    /// How much of the secret was found, in all places together.
    pub fn percent(&self) -> u32 {
        100 * self.bits.count_ones() / self.all_bits.count_ones()
    }

    pub(crate) fn add_to(self, found: &mut Found, secret: &str) {
        match found.get_mut(secret) {
            Some(first) => {
                first.bits |= self.bits;
                first.is_quoted |= self.is_quoted;
            }
            None => _ = found.insert(secret.into(), self),
        }
    }
}
