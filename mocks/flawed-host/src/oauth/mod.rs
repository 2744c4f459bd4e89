//! OAuth: finding the issuer, logging in, keeping the login, and using it.

mod callback;
mod discovery;
mod login;
mod store;
mod tokens;

pub use self::login::{log_in, revoke};
pub use self::tokens::send_with_token;
