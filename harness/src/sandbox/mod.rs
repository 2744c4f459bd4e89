//! The seal, scratch folders, processes and platforms.

mod debugging;
mod folders;
mod interruption;
mod litter;
pub mod own_binary;
mod pauses;
pub mod platform;
mod scratch;
mod seal;
mod tap;

pub use self::debugging::Debugging;
pub use self::folders::Folders;
pub use self::interruption::{Interruption, POLL_INTERVAL};
pub use self::litter::Litter;
pub use self::seal::{Sandbox, SealOptions, proxy_variables, sealed};
pub use self::tap::{Start, Tap};

/// A line on stderr. That nobody reads it is no reason to stop, as `eprintln!` would.
pub fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{line}");
}
