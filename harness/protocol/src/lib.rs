//! The adapter protocol: one JSON object on each line of the adapter's stdin and stdout.
//!
//! hostcheck starts the adapter once for `hello`, and then once for each trial, which begins with
//! `configure`. An adapter translates these requests for its host and never judges.

mod hello;
mod message;
mod serve;
mod setup;
mod shown;

pub use hello::{Capability, Dialect, Hello, HostIdentity, Profile};
pub use message::{Call, Caller, Envelope, Outcome, Reply, Request};
pub use serve::{Adapter, serve};
pub use setup::{Account, Environment, ManagedPolicy, Plugin, Policy, Server, Setup};
pub use shown::Shown;

/// The version of this protocol.
pub const VERSION: u32 = 1;

/// The longest line that an adapter may print.
pub const MAX_LINE_BYTES: usize = 256 * 1024;
