//! The run record, baselines, and every rendering of them. A report is made from records alone.

mod baseline;
mod diff;
mod files;
mod html;
mod junit;
mod markdown;
mod record;
mod shards;
mod summary;
mod terminal;
mod text;
mod verdict;

pub use baseline::{Baseline, BaselineEntry, Surprise};
pub use diff::Diff;
pub use files::{MAX_RECORD_BYTES, write_reports};
pub use markdown::plain as markdown_text;
pub use record::{
    CheckResult, CheckRole, FORMAT, Host, Impact, Lane, Moment, RequirementInfo, Run,
    ScenarioResult, Sealing,
};
pub use shards::{Shard, merge_shards};
pub use terminal::terminal_report;
pub use text::{clip, map_strings, visible};
pub use verdict::{Conformance, Verdict};

/// Every report ends with this.
pub const WHAT_PASSING_DOES_NOT_SHOW: &str = "Passing does not make a helper command trustworthy, hide it \
    from the local process list, show that a provider's policy is right, or turn the entitlement context \
    into a credential: the context is advisory metadata. A report describes behaviour against hostcheck's \
    contract, which a host's makers never promised to follow.";
