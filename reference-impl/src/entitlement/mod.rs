//! The entitlement context: the host mints it, a caller cannot, and doubt ends in unknown.
//!
//! The types allow one order only. A [`Minted`] context comes from [`Broker::mint`], which takes
//! an [`Eligible`] proof, and it can be attached only to a [`StrippedMeta`].
//! [`Broker::prepare`] takes all three steps. In a tool server, [`Guard`] checks the result.

mod account;
mod answer;
mod broker;
mod context;
mod eligibility;
mod guard;

pub use account::{Accounts, Identity};
pub use broker::{Broker, Minted, StrippedMeta};
pub use context::{Access, Dialect, Grant, Level, Source};
pub use eligibility::{CallFacts, Eligible, PluginState};
pub use guard::{Guard, Refusal};
