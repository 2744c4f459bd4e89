//! Everything that an MCP host meets in a test: servers, a second origin, an OAuth server, the
//! entitlement backend, a scripted model and adversarial helpers.
//!
//! Each mock listens on loopback, does what its behaviour says, writes what it saw to a
//! [`Journal`] and stops when dropped. None of them judges.
//!
//! ```
//! use hostcheck_mocks::{HttpServers, Journal, ServerBehaviour, ToolBehaviour};
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let journal = Journal::default();
//! let (server, tool) = (ServerBehaviour::default(), ToolBehaviour::default());
//! let servers = HttpServers::start(&journal, &["s1".into()], server, tool).await?;
//! println!("point the host at {}", servers.url("s1"));
//! assert!(journal.entries().is_empty());
//! # std::io::Result::Ok(()) })?;
//! # std::io::Result::Ok(())
//! ```

mod backend;
mod helper;
mod journal;
mod listener;
mod mcp;
mod model;
mod oauth;
mod server;
mod switchboard;
mod tls;

pub use backend::{Backend, BackendBehaviour, Break};
pub use helper::{ChildBehaviour, Escape, HelperBehaviour, Pipe, Then, run_helper};
pub use journal::{
    Entry, Event, HelperRun, Journal, MAX_JOURNAL_BYTES, Place, Process, Progress, Request,
    RequestKind,
};
pub use listener::MAX_BODY_BYTES;
pub use mcp::{REVISIONS, STATELESS_REVISION, TOOL_NAME, ToolBehaviour};
pub use model::Model;
pub use server::{
    Challenge, Destination, FIRST_SESSION, HttpServers, Oauth, Redirect, Rejection, ServerBehaviour,
};
pub use switchboard::{Switchboard, run_stdio_server};
pub use tls::authority_pem;
