//! The adapter protocol: one JSON object on each line of the adapter's stdin and stdout.
//!
//! hostcheck starts the adapter once for `hello`, and then once for each trial, which begins with
//! `configure`. An adapter translates these requests for its host and never judges.
//!
//! Use [`current`]. The deprecated items of the same names are those of release 0.1.0.

mod declared;
mod hello;
mod message;
mod released;
mod serve;
mod setup;
mod shown;

pub use current::{
    Account, Call, Caller, Capability, Dialect, Environment, HostIdentity, ManagedPolicy, Outcome,
    Plugin, Policy, Shown,
};
#[allow(deprecated)]
pub use released::{Adapter, Envelope, Hello, Profile, Reply, Request, Server, Setup, serve};

/// Every message of the protocol, in types that can grow.
pub mod current {
    pub use crate::declared::{Declared, HelperForm};
    pub use crate::hello::{Capability, Dialect, Hello, HostIdentity, Profile};
    pub use crate::message::{Call, Caller, Envelope, Operation, Outcome, Reply, Request, Signal};
    pub use crate::serve::{Adapter, serve};
    pub use crate::setup::{Account, Environment, ManagedPolicy, Plugin, Policy, Server, Setup};
    pub use crate::shown::Shown;
    pub use crate::{MAX_LINE_BYTES, VERSION};
}

/// The version of this protocol.
pub const VERSION: u32 = 1;

/// The longest line that an adapter may print.
pub const MAX_LINE_BYTES: usize = 256 * 1024;
