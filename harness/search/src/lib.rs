//! Finds secrets in bytes. Only the `hostcheck` binary uses it, and it is no stable interface.
//!
//! It reads all that a host writes, so it is a crate of its own, which is optimized in every build.

#![doc(hidden)]

mod forms;
mod search;
mod stock;

pub use self::forms::Form;
pub use self::search::{FRAGMENT, Found, Search, Sieve, Window};
pub use self::stock::Stock;
