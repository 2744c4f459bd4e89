//! An OAuth issuer that approves every sound login by itself, and the metadata that leads to it.

mod behaviour;
mod issuer;
mod ledger;
mod lies;
pub(crate) mod metadata;

pub use self::behaviour::{Clients, Document, Oauth};
pub(crate) use self::issuer::Issuer;
pub use self::issuer::{IssuerAct, challenge_of};
pub use self::ledger::{IssuerSecrets, PRE_REGISTERED_CLIENT};
pub(crate) use self::lies::{Answer, Exchange};
pub use self::lies::{IssuerFault, Lie, LoginStep, SHELL_MARK};
use crate::current::RequestKind;

pub(crate) fn kind_of(path: &str) -> Option<RequestKind> {
    let path = path.split('?').next().unwrap_or_default();
    match path.rsplit_once("/oauth/") {
        _ if path.contains("/.well-known/") => Some(RequestKind::OauthDiscovery),
        Some((_, "register")) => Some(RequestKind::OauthRegistration),
        Some((_, "authorize")) => Some(RequestKind::OauthAuthorization),
        Some((_, "token")) => Some(RequestKind::OauthToken),
        Some((_, "revoke")) => Some(RequestKind::OauthRevocation),
        _ => None,
    }
}
