//! The requirement registry and the scenarios, as TOML embedded in this crate, with their types,
//! loader and lint.
//!
//! The stable way to read or write scenarios is their TOML, its schema, and `hostcheck list --json`.
//! The deprecated types are those of release 0.1.0, and hold only what that release could express.

mod check;
mod describe;
mod edition;
mod error;
mod expand;
mod lint;
mod needs;
mod own_terms;
mod placeholder;
mod released;
mod requirement;
mod scenario;
mod server_name;
mod static_twin;
mod suite;
mod trial;

pub use current::{
    CallSpec, CommandForm, ContextState, Count, HelperFound, Impact, LoadError, Membership,
    Transport, Who, is_secret, nearest, scenario_schema, substitute,
};
#[allow(deprecated)]
pub use released::{
    Answers, Check, Declares, HeaderCheck, HostSettings, Registry, RequestCount, Requirement,
    Scenario, ServerConfig, Step, Suite, Trial,
};

/// For the `hostcheck` binary alone, and no part of the public interface. Its enums are closed on
/// purpose: the compiler then refuses a check or a step that the harness does not handle.
#[doc(hidden)]
pub mod current {
    pub use crate::check::{
        Answers, Check, ContextState, Count, Declares, HeaderCheck, HelperFound, RequestCount, Rule,
    };
    pub use crate::describe::{Description, Proves, Wait, Witness, seconds};
    pub use crate::edition::{EDITION, edition_of};
    pub use crate::error::{LoadError, nearest};
    pub use crate::placeholder::{is_secret, names_in, substitute};
    pub use crate::requirement::{Impact, Registry, Requirement};
    pub use crate::scenario::{Defect, Scenario, scenario_schema};
    pub use crate::server_name::ServerName;
    pub use crate::suite::Suite;
    pub use crate::trial::{
        CallSpec, CommandForm, HostSettings, Membership, Project, ServerConfig, ServerParts, Step,
        Transport, Trial, Who,
    };
    pub use crate::{MAX_EXPANSION, MAX_FILE_BYTES};
}

/// The version of the scenario and registry formats. A file without `format` is version 1.
pub const FORMAT: u32 = 1;
/// A larger scenario or registry file is refused.
pub const MAX_FILE_BYTES: u64 = 256 * 1024;
/// The most scenarios that one file's `each` may make.
pub const MAX_EXPANSION: usize = 256;
