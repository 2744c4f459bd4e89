//! The seal, scratch folders, processes and platforms.

mod command_lines;
mod folders;
mod interruption;
pub mod own_binary;
mod pauses;
pub mod platform;
mod seal;

pub use self::command_lines::Reader as CommandLineReader;
pub use self::folders::Folders;
pub use self::interruption::{Interruption, POLL_INTERVAL};
pub use self::seal::{SealOptions, Surroundings, proxy_variables, sealed};
