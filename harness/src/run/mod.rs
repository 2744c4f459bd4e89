//! Chooses scenarios, schedules their trials, and shows progress.

mod attempts;
mod declarations;
mod default_secrets;
mod gaps;
mod plan;
mod progress;
mod record;
mod runner;
mod schedule;
mod sharing;
mod shrink;
mod traits;

pub use self::plan::{Plan, Selection, describe};
pub use self::progress::Ticker;
pub use self::record::{assemble, describe_host, now, record};
pub use self::runner::{Job, Runner};
pub use self::sharing::Sharing;
