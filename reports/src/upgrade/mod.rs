//! Turns the records and baselines of earlier releases into today's. No other code knows of them.

pub(crate) mod baseline;
pub(crate) mod record;

use crate::WayOut;

/// The scenario ids that each edition of the suite added, one on each line. A record of format 1
/// and a baseline of format 1 or 2 say what ran only by naming their edition. Later formats need
/// no edition, so these lists are frozen.
const EDITIONS: [&str; 3] = [
    include_str!("editions/1.txt"),
    include_str!("editions/2.txt"),
    include_str!("editions/3.txt"),
];

pub const LAST_EDITION: u32 = EDITIONS.len() as u32;

/// Every scenario that the suite had at `edition`.
pub fn ids_of_edition(edition: u32) -> impl Iterator<Item = &'static str> {
    EDITIONS.into_iter().take(edition as usize).flat_map(str::lines)
}

/// The first formats list a leak like a scenario, as `REQUIREMENT/watch:WAY`.
fn way_out_in(id: &str) -> Option<WayOut> {
    id.split_once("/watch:")?.1.parse().ok()
}

/// A pattern for the unmet check of an `inconclusive` result, from the sentence that describes it.
fn unmet_check_in(sentence: &str) -> Option<String> {
    let patterns = [
        ("The situation under test never arose.", "reached.*"),
        ("The control, a trial without the fault, did not work.", "control.*"),
        ("The evidence is not complete.", "expect.*"),
    ];
    let (_, pattern) = patterns.iter().find(|(start, _)| sentence.starts_with(start))?;
    Some(pattern.to_string())
}
