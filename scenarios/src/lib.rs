//! The contract and its scenarios, as TOML embedded in this crate, with their types, loader and
//! lint. Only the `hostcheck` binary uses it. The stable way to read or write scenarios is their
//! TOML, its schema, and `hostcheck list --json`.

mod at_issuer;
mod axes;
mod check;
mod describe;
mod error;
mod expand;
mod lint;
mod lint_edit;
mod needs;
mod own_terms;
mod pairs;
mod placeholder;
mod requirement;
mod rule;
mod scenario;
mod server_name;
mod static_twin;
mod suite;
mod trial;

pub use crate::at_issuer::AtIssuer;
pub use crate::axes::{AxisValue, Combination};
pub use crate::check::{
    Answers, AtCallback, Check, ContextState, Count, Declares, HeaderCheck, HelperFound, Keeping,
    RequestCount,
};
pub use crate::describe::{Description, Proves, Wait, Witness, seconds};
pub use crate::error::{LoadError, nearest};
pub use crate::placeholder::{is_secret, names_in, substitute};
pub use crate::requirement::{Basis, BasisKind, Harm, Impact, Registry, Requirement};
pub use crate::rule::Rule;
pub use crate::scenario::{Defect, Scenario, scenario_schema};
pub use crate::server_name::ServerName;
pub use crate::suite::Suite;
pub use crate::trial::{
    CallSpec, CommandForm, HostSettings, Membership, Period, PlantSpec, Project, ServerConfig,
    ServerParts, Step, Transport, Trial, Who,
};

/// The version of the scenario and registry formats. A file without `format` is version 1.
pub const FORMAT: u32 = 1;

/// A larger scenario or registry file is refused.
pub const MAX_FILE_BYTES: u64 = 256 * 1024;

/// The most scenarios that one file's `each` may make.
pub const MAX_EXPANSION: usize = 256;
