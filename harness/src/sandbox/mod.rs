//! The seal, scratch folders and interruptions.

mod debugging;
mod folders;
mod interruption;
pub mod own_binary;
mod pauses;
mod scratch;
mod seal;

pub use self::debugging::Debugging;
pub use self::folders::{Folders, README, README_TEXT};
pub use self::interruption::{Interruption, POLL_INTERVAL};
pub use self::seal::{Sandbox, SealOptions, proxy_variables, sealed};

/// A line on stderr. That nobody reads it is no reason to stop, as `eprintln!` would.
pub fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    let _ = writeln!(std::io::stderr(), "{line}");
}
