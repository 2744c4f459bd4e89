//! An MCP host that keeps the headers helper and the entitlement context inside their bounds.
//!
//! Take as much as you need:
//!
//! - [`helper`] and [`HttpClient`] add a headers helper to an `rmcp` client.
//! - [`entitlement::Broker`] mints a context for a tool call.
//! - [`entitlement::Guard`] checks that context in a tool server.
//! - [`Host`] puts them together, from a [`Config`].
//! - [`Bridge`] gives a helper to a host that speaks stdio.
//!
//! An [`Embedding`] lets each use your HTTP client, your audit sink and your name.
//!
//! The `examples` folder has a runnable program for each of the first three.

#![warn(missing_docs)]

pub mod audit;
mod bridge;
pub mod config;
mod embedding;
pub mod entitlement;
mod error;
mod events;
pub mod helper;
mod host;
mod http;
pub mod inspect;
mod masking;
mod model;
mod network;
mod oauth;
mod tool_server;
mod transport;

pub use bridge::Bridge;
pub use config::Config;
pub use embedding::Embedding;
pub use error::Error;
pub use host::Host;
pub use http::{HttpClient, HttpError};
pub use tool_server::ToolServer;
