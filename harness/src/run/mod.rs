//! Chooses scenarios, schedules their trials, and shows progress.

mod declarations;
mod gaps;
mod leaks;
mod plan;
mod progress;
mod record;
mod runner;
mod schedule;

pub use self::leaks::results_with_leaks;
pub use self::plan::{Plan, Selection};
pub use self::progress::Ticker;
pub use self::record::record;
pub use self::runner::{Job, Runner};
