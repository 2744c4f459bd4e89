//! The run record, baselines, and every rendering of them. A report is made from records alone.
//!
//! Only the `hostcheck` binary uses it. The stable way to read a record is `run.json` and its schema.

mod answers;
mod baseline;
mod causes;
mod compare;
mod coverage;
mod diff;
mod exposure;
mod files;
mod finding;
mod html;
mod junit;
mod markdown;
mod matrix;
mod merge;
mod outcome;
mod picture;
mod problem;
mod problems;
mod profiles;
mod record;
mod summary;
mod terminal;
mod text;
mod unseen;
mod untested;
mod upgrade;
mod verdict;

pub use hostcheck_scenarios::{Harm, Impact};

pub use crate::baseline::{Baseline, Entry};
pub use crate::compare::{Change, ChangeKind};
pub use crate::coverage::Coverage;
pub use crate::diff::Diff;
pub use crate::exposure::{Exposure, Extent, FileMode};
pub use crate::files::{check_out_folder, clear_out_folder, html_report, write_reports};
pub use crate::finding::{Cause, Exhibit, Finding, Inherited, SecretKind, Severity, WayOut};
pub use crate::markdown::plain as markdown_text;
pub use crate::merge::{Shard, merge_shards};
pub use crate::outcome::{Gap, Outcome};
pub use crate::picture::Party;
pub use crate::record::{
    CheckResult, CheckRole, FORMAT, Host, Lane, LeftOut, Moment, RequirementInfo, Run,
    ScenarioResult, Sealing, requirement_of,
};
pub use crate::terminal::{moment_line, result_line, terminal_report};
pub use crate::text::{clip, clip_middle, counted, map_strings, visible};
pub use crate::unseen::{Unseen, UnseenCause};
pub use crate::upgrade::{LAST_EDITION, ids_of_edition};
pub use crate::verdict::Verdict;

/// Every report ends with this.
const WHAT_PASSING_DOES_NOT_SHOW: &str = "Passing does not make a helper command trustworthy, hide it \
    from the local process list, show that a provider's policy is right, or turn the entitlement context \
    into a credential: the context is advisory metadata. A report describes behaviour against hostcheck's \
    contract, which a host's makers never promised to follow.";

/// The words that a report uses, for a reader who has not met them.
const TERMS: &str = "A host is the program that connects to MCP servers for a user. A helper is a local \
    command that it runs to get secret HTTP headers. A stdio server is a local program that the host starts. An origin is a scheme, host name and port. \
    An issuer is the OAuth server at which the user logs in, and PKCE is the proof that a login's code comes from whoever began it. An \
    entitlement tells a tool what the user's account may do. An adapter is the small program \
    through which hostcheck drives the host, and a recipe says how that starts and configures it. A host runs \
    headless when nobody is at a terminal, and over its own protocol when an editor or another program drives it. \
    The reference is hostcheck's own host, which is written to pass. A `#` in a file's name stands for a part that varies. \
    A fault is optional if it breaks only a rule that this host need not follow. What a maker documents as intended \
    is by design: it happens, and is given no severity. The bridge is a program of hostcheck's that stands between a host and a server, \
    and holds the secrets in the host's place. To use it, run `cargo install --locked --path reference-impl` in hostcheck's \
    source, and replace the server's entry in your host with a stdio server whose command is `hostcheck-reference bridge URL`. \
    Add `--login` for an OAuth login, `--header-file HEADER=FILE` for a fixed key, or `--helper COMMAND` for a helper.";

const BY_DESIGN: &str = "by design in some modes";

const PLACEHOLDERS: &str =
    "Secrets are made up for each trial, and appear as placeholders in braces.";

const CHOICES: &str =
    "A choice is a rule of the helper policy that the host does not follow, and is no fault.";

const PICTURE: &str =
    "Who can get what. A cell gives the severity of the gravest fault that was seen.";

const OPINIONS: &str =
    "The faults below break only hostcheck's own rules, which no standard asks for.";
