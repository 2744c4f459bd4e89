//! Finds secrets in bytes. The `hostcheck` binary and the reference's masking use it, and it is no stable interface.
//!
//! It reads all that a host writes, so it is a crate of its own, which is optimized in every build.

mod archive;
mod forms;
mod hit;
mod index;
mod known_pages;
mod packed;
mod quote;
mod scanner;
mod search;
mod sqlite;

pub use self::archive::files_in;
pub use self::forms::Form;
pub use self::hit::{Found, Hit};
pub use self::known_pages::KnownPages;
pub use self::packed::unpacked;
pub use self::quote::Quote;
pub use self::scanner::{Scanned, Scanner};
pub use self::search::{FRAGMENT, Search};
pub use self::sqlite::database_values;
