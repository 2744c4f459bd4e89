//! The run record, baselines, and every rendering of them. A report is made from records alone.
//!
//! The stable way to read a record is `run.json` and its schema. The deprecated types are those of
//! release 0.1.0: they open every record, and leave out the fields that came later.

mod baseline;
mod diff;
mod files;
mod gate;
mod html;
mod junit;
mod markdown;
mod record;
mod released;
mod shards;
mod summary;
mod terminal;
mod text;
mod verdict;

pub use current::{
    BaselineEntry, CheckRole, Conformance, Diff, FORMAT, Impact, Lane, MAX_RECORD_BYTES, Moment,
    Sealing, Shard, Verdict, clip, map_strings, markdown_text, visible,
};
#[allow(deprecated)]
pub use released::{
    Baseline, CheckResult, Host, RequirementInfo, Run, ScenarioResult, Surprise, merge_shards,
    terminal_report, write_reports,
};

/// For the `hostcheck` binary alone, and no part of the public interface.
#[doc(hidden)]
pub mod current {
    pub use crate::WHAT_PASSING_DOES_NOT_SHOW;
    pub use crate::baseline::{Baseline, BaselineEntry};
    pub use crate::diff::Diff;
    pub use crate::files::{MAX_RECORD_BYTES, remove_reports, write_reports};
    pub use crate::gate::{Comparison, Departure, Known};
    pub use crate::markdown::plain as markdown_text;
    pub use crate::record::{
        CheckResult, CheckRole, FORMAT, Host, Impact, Lane, Moment, RequirementInfo, Run,
        ScenarioResult, Sealing, is_watch_id, watch_id,
    };
    pub use crate::shards::{Shard, merge_shards};
    pub use crate::terminal::terminal_report;
    pub use crate::text::{clip, map_strings, visible};
    pub use crate::verdict::{Conformance, Verdict};
}

/// Every report ends with this.
pub const WHAT_PASSING_DOES_NOT_SHOW: &str = "Passing does not make a helper command trustworthy, hide it \
    from the local process list, show that a provider's policy is right, or turn the entitlement context \
    into a credential: the context is advisory metadata. A report describes behaviour against hostcheck's \
    contract, which a host's makers never promised to follow.";
