//! The library and its command, through their public interfaces.

mod audit;
mod command;
mod entitlement;
#[cfg(unix)]
mod helper;
mod properties;
