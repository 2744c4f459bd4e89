//! Everything that an MCP host meets in a test: servers, a second origin, an OAuth server, the
//! entitlement backend, a scripted model and adversarial helpers.
//!
//! Each mock listens on loopback, does what its behaviour says, writes what it saw to a
//! [`Journal`](current::Journal) and stops when dropped. None of them judges.
//!
//! ```
//! use hostcheck_mocks::current::{HttpServers, Journal, MockServer};
//!
//! # tokio::runtime::Runtime::new()?.block_on(async {
//! let journal = Journal::default();
//! let servers = HttpServers::start_each(&journal, &[MockServer::named("s1")]).await?;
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
mod name_server;
mod oauth;
mod own_tools;
mod proxy;
mod server;
mod sink;
mod switchboard;
mod tls;

/// Every mock and behaviour.
pub mod current {
    pub use crate::backend::{Backend, BackendBehaviour, Break, HiddenSize};
    pub use crate::helper::{ChildBehaviour, Escape, HelperBehaviour, Pipe, Then, run_helper};
    pub use crate::journal::{
        CallbackListener, CallbackPage, Difference, Entry, Event, HelperRun, HttpRequest, Journal,
        MAX_JOURNAL_BYTES, Place, Process, Progress, RequestKind,
    };
    pub use crate::listener::MAX_BODY_BYTES;
    pub use crate::mcp::{MockServer, REVISIONS, STATELESS_REVISION, TOOL_NAME, ToolBehaviour};
    pub use crate::model::{Cue, Model, PROMPT, offers_tool, tool_results, tools_offered};
    pub use crate::name_server::NameServer;
    pub use crate::oauth::{
        CLEARTEXT_DOMAIN, Clients, Document, ERROR_WORDS, IssuerAct, IssuerFault, IssuerSecrets,
        Lie, LoginStep, MetadataAddress, Oauth, PRE_REGISTERED_CLIENT, Quirk, Renewal, SHELL_MARK,
        ScopeNamedIn, VERIFIER_LENGTHS, challenge_of,
    };
    pub use crate::proxy::Proxy;
    pub use crate::server::{
        Challenge, Destination, FIRST_SESSION, Hangup, HttpServers, NAMED_PATH, NamedAddress,
        Redirect, Rejection, ScriptedAnswer, ServerBehaviour, ToolChange,
    };
    pub use crate::sink::{Recorder, Sink};
    pub use crate::switchboard::{Switchboard, report_planted_command, run_stdio_server};
    pub use crate::tls::{BadCertificate, authority_pem};
}
