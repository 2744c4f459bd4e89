//! Which built-in scenarios existed when. A baseline of format 1 or 2 says what ran only
//! by naming its edition.

/// The ids that each edition added, one on each line. A released list never changes.
const EDITIONS: [&str; 3] = [
    include_str!("../editions/1.txt"),
    include_str!("../editions/2.txt"),
    include_str!("../editions/3.txt"),
];

/// The edition of this suite.
pub const EDITION: u32 = EDITIONS.len() as u32;

/// Every scenario that the suite had at `edition`.
pub fn ids_of_edition(edition: u32) -> impl Iterator<Item = &'static str> {
    EDITIONS.into_iter().take(edition as usize).flat_map(str::lines)
}
