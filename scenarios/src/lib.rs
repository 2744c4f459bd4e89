//! The requirement registry and the scenarios, as TOML embedded in this crate, with their types,
//! loader and lint.

mod check;
mod error;
mod expand;
mod lint;
mod needs;
mod placeholder;
mod requirement;
mod scenario;
mod suite;
mod trial;

pub use check::{
    Answers, Check, ContextState, Count, Declares, HeaderCheck, HelperFound, RequestCount,
};
pub use error::{LoadError, nearest};
pub use placeholder::{is_secret, substitute};
pub use requirement::{Impact, Registry, Requirement};
pub use scenario::{Scenario, scenario_schema};
pub use suite::Suite;
pub use trial::{
    CallSpec, CommandForm, HostSettings, Membership, ServerConfig, Step, Transport, Trial, Who,
};

/// The version of the scenario and registry formats. A file without `format` is version 1.
pub const FORMAT: u32 = 1;
/// A larger scenario or registry file is refused.
pub const MAX_FILE_BYTES: u64 = 256 * 1024;
/// The most scenarios that one file's `each` may make.
pub const MAX_EXPANSION: usize = 256;
