//! Who is signed in.

use std::sync::Arc;

use parking_lot::Mutex;
use secrecy::SecretString;
use serde::Deserialize;

/// One way of being signed in.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Identity {
    /// A user of an account: the only kind that can hold an entitlement.
    User {
        /// The account.
        account_id: String,
        /// The user within it.
        user_id: String,
        /// The bearer token for the lookup.
        token: SecretString,
    },
    /// An API key, which names no account.
    ApiKey,
    /// Nobody.
    #[default]
    SignedOut,
}

/// The current identity and its version. Clones share both.
///
/// The version counts changes of who is signed in. Comparing versions, and not identities, also
/// catches a switch away and back. A new token for the same user is no change.
#[derive(Clone, Debug, Default)]
pub struct Accounts(Arc<Mutex<(Identity, u64)>>);

impl Accounts {
    /// Starts at version 0.
    pub fn new(identity: Identity) -> Self {
        Self(Arc::new(Mutex::new((identity, 0))))
    }

    /// Takes effect at once, also for lookups in flight.
    pub fn switch(&self, next: Identity) {
        let (identity, version) = &mut *self.0.lock();
        if identity.principal() != next.principal() {
            *version += 1;
        }
        *identity = next;
    }

    pub(super) fn current(&self) -> (Identity, u64) {
        self.0.lock().clone()
    }
}

impl Identity {
    fn principal(&self) -> Option<(&str, &str)> {
        let Self::User { account_id, user_id, .. } = self else { return None };
        Some((account_id, user_id))
    }
}
