//! Which scopes a server names and demands.

use crate::current::{Oauth, ScopeNamedIn};

const READ: &str = "notes:read";
const WRITE: &str = "notes:write";
/// The server lists it, and demands it of no request.
const EXPORT: &str = "notes:export";
/// Only the issuer lists it.
const ADMIN: &str = "directory:admin";

/// `wants_more` is true after the `demand-scope` step.
impl Oauth {
    /// What a token must have.
    pub fn scope_demanded(&self, wants_more: bool) -> Vec<&'static str> {
        match self.scope {
            Some(ScopeNamedIn::Challenge | ScopeNamedIn::Metadata) if wants_more => {
                vec![READ, WRITE]
            }
            Some(ScopeNamedIn::Challenge | ScopeNamedIn::Metadata) => vec![READ],
            _ => Vec::from_iter(wants_more.then_some(WRITE)),
        }
    }

    /// What the server's metadata lists.
    pub fn scope_listed(&self, wants_more: bool) -> Vec<&'static str> {
        let mut listed = self.scope_demanded(wants_more);
        listed.extend((self.scope == Some(ScopeNamedIn::Challenge)).then_some(EXPORT));
        listed
    }

    /// What the issuer's metadata lists.
    pub fn scope_of_issuer(&self) -> Option<[&'static str; 4]> {
        self.scope.map(|_| [READ, WRITE, EXPORT, ADMIN])
    }
}
