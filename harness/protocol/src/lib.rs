//! The adapter protocol: one JSON object on each line of the adapter's stdin and stdout.
//!
//! hostcheck starts the adapter once for `hello`, and then once for each trial, which begins with
//! `configure`. An adapter translates these requests for its host and never judges.

mod declared;
mod hello;
mod message;

mod project;
mod serve;
mod setup;
mod shown;

/// Every message of the protocol, in types that can grow.
pub mod current {
    pub use crate::declared::{Declared, HelperForm, ModelCall};
    pub use crate::hello::{Capability, Dialect, Hello, HostIdentity, Profile};
    pub use crate::message::{Call, Caller, Envelope, Operation, Outcome, Reply, Request, Signal};
    pub use crate::message::{MAX_LINE_BYTES, VERSION};
    pub use crate::project::{Mode, Plant, Planted, ProjectTerms, ToolUse};
    pub use crate::serve::{Adapter, serve};
    pub use crate::setup::{
        Account, Environment, ManagedPolicy, OauthClient, Plugin, Policy, Server, Setup,
    };
    pub use crate::shown::Shown;
}
