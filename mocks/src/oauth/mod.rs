//! An OAuth issuer that approves every sound login by itself, and the metadata that leads to it.

mod behaviour;
mod clients;
mod issuer;
mod ledger;
mod lies;
pub(crate) mod metadata;
mod request;
mod scope;

pub use self::behaviour::{
    Clients, Document, MetadataAddress, Oauth, Quirk, Renewal, ScopeNamedIn,
};
pub use self::clients::PRE_REGISTERED_CLIENT;
pub(crate) use self::issuer::{Issuer, covers};
pub use self::issuer::{IssuerAct, VERIFIER_LENGTHS, challenge_of};
pub(crate) use self::ledger::Grant;
pub use self::ledger::IssuerSecrets;
pub(crate) use self::lies::{Answer, Exchange};
pub use self::lies::{CLEARTEXT_DOMAIN, ERROR_WORDS, IssuerFault, Lie, LoginStep, SHELL_MARK};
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
