//! The run record, baselines, and every rendering of them. A report is made from records alone.
//!
//! The stable way to read a record is `run.json` and its schema. The deprecated types are those of
//! release 0.1.0: they open every record, and leave out the fields that came later.

mod answers;
mod baseline;
mod diff;
mod files;
mod findings;
mod gate;
mod harm;
mod html;
mod junit;
mod markdown;
mod matrix;
mod profiles;
mod record;
mod released;
mod shards;
mod summary;
mod terminal;
mod text;
mod untested;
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
    pub use crate::files::{MAX_RECORD_BYTES, check_writable, remove_reports, write_reports};
    pub use crate::gate::{Comparison, Departure, Known};
    pub use crate::harm::Harm;
    pub use crate::markdown::plain as markdown_text;
    pub use crate::record::{
        CheckResult, CheckRole, FORMAT, Gap, Host, Impact, Lane, LeftOut, Moment, RequirementInfo,
        Run, ScenarioResult, Sealing, is_watch_id, watch_id,
    };
    pub use crate::shards::{Shard, merge_shards};
    pub use crate::terminal::{moment_line, result_line, terminal_report};
    pub use crate::text::{clip, clip_middle, counted, map_strings, visible};
    pub use crate::verdict::{Conformance, Verdict};
}

/// Every report ends with this.
pub const WHAT_PASSING_DOES_NOT_SHOW: &str = "Passing does not make a helper command trustworthy, hide it \
    from the local process list, show that a provider's policy is right, or turn the entitlement context \
    into a credential: the context is advisory metadata. A report describes behaviour against hostcheck's \
    contract, which a host's makers never promised to follow.";

/// The words that a report uses, for a reader who has not met them.
const TERMS: &str = "A host is the program that connects to MCP servers for a user. A helper is a local \
    command that it runs to get secret HTTP headers. An origin is a scheme, host name and port. An \
    entitlement tells a tool what the user's account may do. An adapter is the small program \
    through which hostcheck drives the host.";
