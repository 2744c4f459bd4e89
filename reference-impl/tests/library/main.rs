//! The library and its command, through their public interfaces.

mod audit;
#[cfg(unix)]
mod bridge;
mod command;
#[cfg(unix)]
mod embedding;
mod entitlement;
#[cfg(unix)]
mod helper;
mod properties;
mod server;
mod transport;
