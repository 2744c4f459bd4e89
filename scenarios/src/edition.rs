//! Which built-in scenarios existed when. A baseline gates only on those of its own edition.

/// The ids that each edition added, one on each line. A released list never changes.
const EDITIONS: [&str; 2] = [include_str!("../editions/1.txt"), include_str!("../editions/2.txt")];

/// The edition of this suite.
pub const EDITION: u32 = EDITIONS.len() as u32;

/// The edition that added a built-in scenario, or a requirement's first one.
pub fn edition_of(id: &str) -> Option<u32> {
    let is_it = |line: &str| line == id || line.split('/').next() == Some(id);
    (1..).zip(EDITIONS).find(|(_, ids)| ids.lines().any(is_it)).map(|(edition, _)| edition)
}
