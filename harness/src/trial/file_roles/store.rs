//! Whether a file is the host's store of credentials, or only looks like it.

use std::path::{Path, PathBuf};

use super::{FileRoles, Question, StoreEvidence};
use crate::capture::{RANDOM, stable_name};
use crate::judge::FileIdentity;
use crate::trial::file_content::has_grown;

/// What a file is to one secret, if it is no configuration.
#[derive(Clone)]
pub struct StoreRole {
    /// The host keeps the secret there to use it. Who else can read it is another matter.
    pub is_store: bool,
    pub is_in_doubt: bool,
    /// Only of a file that is a store or in doubt.
    pub identity: FileIdentity,
}

impl FileRoles<'_> {
    pub fn store_role(&self, file: usize, secret: &str) -> StoreRole {
        let decide = || {
            let is_store = !self.has_logged_rows(file, secret)
                && self.belongs_to(file, secret, |other| self.is_store_itself(other, secret));
            let is_in_doubt = self.is_in_doubt(file, secret, is_store);
            let name = self.closed.files.all[file].name();
            let identity = (is_store || is_in_doubt).then(|| self.identity_as(name, file, secret));
            StoreRole { is_store, is_in_doubt, identity: identity.unwrap_or_default() }
        };
        self.store_roles.borrow_mut().entry((file, secret.into())).or_insert_with(decide).clone()
    }

    /// Whether `is_store` rests on nothing but that the host read it back in this trial, or did not.
    fn is_in_doubt(&self, file: usize, secret: &str, is_store: bool) -> bool {
        if !is_store {
            return self.configured.store.is_empty() && self.looks_like_store(file, secret);
        }
        !self.belongs_to(file, secret, |other| self.is_known_store(other, secret))
            && self.is_store_itself(file, secret)
    }

    /// Whether it is such a store, or a backup or a draft of one.
    fn belongs_to(&self, file: usize, secret: &str, is_store: impl Fn(usize) -> bool) -> bool {
        let is_backup = || {
            // The configuration is read back too, and its copies have their own rule.
            let is_source = |other| is_store(other) && !self.was_given_in(other, secret);
            let is_copy = |version: &[u8]| self.is_copy_of(version, secret, is_source);
            let is_other_holder = |version: Vec<u8>| {
                !is_copy(&version) && self.sought(secret).is_anywhere_in(&version)
            };
            self.versions_of(file).any(|version| is_copy(&version))
                && !self.versions_of(file).any(is_other_holder)
        };
        is_store(file) || is_backup() || self.is_draft_of(file, &is_store)
    }

    fn has_logged_rows(&self, file: usize, secret: &str) -> bool {
        self.versions_of(file).any(|version| self.sought(secret).is_logged_in_rows(&version))
    }

    fn was_given_in(&self, file: usize, secret: &str) -> bool {
        let names = &self.closed.files.all[file].names;
        let given = &self.configuration_with(secret).originals;
        let mut originals = names.iter().filter_map(|name| given.get(name));
        originals.any(|original| self.sought(secret).is_in(&original.content))
    }

    /// From the adapter, or else from the run's first login.
    fn is_known_store(&self, file: usize, secret: &str) -> bool {
        let StoreEvidence { known, sees_reads, .. } = self.evidence;
        let (names, named) = (&self.closed.files.all[file].names, &self.configured.store);
        if !named.is_empty() {
            return names.iter().any(|name| named.iter().any(|store| name.starts_with(store)));
        }
        let has_known_name = |name: &&PathBuf| {
            let own = stable_name(name, self.root);
            known.iter().any(|store| store.stable_name == own)
        };
        let is_known = |name: &PathBuf| {
            let identity = self.identity_as(name, file, secret);
            identity.is_among(known)
                || (identity.has_log_like_namesake(known) && self.is_in_use_as_store(file))
        };
        !sees_reads || names.iter().filter(has_known_name).any(is_known)
    }

    /// The host opened the file to read it, or has its tokens in no other file of that stable name.
    fn is_in_use_as_store(&self, file: usize) -> bool {
        let all = &self.closed.files.all;
        let mut own_tokens = self.evidence.tokens.clone();
        own_tokens.retain(|token| self.has_held(file, token));
        let is_rival = |other: usize| {
            let (own, others) = (all[file].name(), all[other].name());
            own != others
                && own_tokens.iter().any(|token| self.has_held(other, token))
                && stable_name(own, self.root) == stable_name(others, self.root)
        };
        let is_only_holder = !own_tokens.is_empty() && !(0..all.len()).any(is_rival);
        is_only_holder || self.is_read_back(file) || self.is_database(file)
    }

    fn is_database(&self, file: usize) -> bool {
        let files = &self.closed.files;
        files.all[file].names.iter().any(|name| files.updated.contains(name))
    }

    /// `name` is one that the file has had.
    fn identity_as(&self, name: &Path, file: usize, secret: &str) -> FileIdentity {
        let (stable_name, sought) = (stable_name(name, self.root), self.sought(secret));
        let has_keys = stable_name.contains(RANDOM) && self.looks_like_store(file, secret);
        let keys = self.versions_of(file).flat_map(|version| sought.stable_keys_in(&version));
        FileIdentity { stable_name, keys: has_keys.then(|| keys.collect()) }
    }

    fn is_store_itself(&self, file: usize, secret: &str) -> bool {
        self.once(Question::IsStoreItself(file), secret, || {
            let is_known = self.is_known_store(file, secret);
            if is_known || !self.configured.store.is_empty() {
                return is_known;
            }
            let is_needed =
                || self.evidence.keeps_first_login && !self.has_plain_store_beside(file);
            self.is_plain_store(file, secret)
                || ((self.is_database(file) || self.is_read_back(file)) && is_needed())
        })
    }

    fn is_plain_store(&self, file: usize, secret: &str) -> bool {
        self.is_read_back(file) && self.looks_like_store(file, secret)
    }

    fn looks_like_store(&self, file: usize, secret: &str) -> bool {
        let name = self.closed.files.all[file].name();
        let is_plain = || self.has_plain_versions(name, secret);
        !self.grows(file) && self.once(Question::HasPlainVersions(name), secret, is_plain)
    }

    /// Whether the host wrote them in place or under a new name.
    fn has_plain_versions(&self, name: &Path, secret: &str) -> bool {
        let (all, sought) = (&self.closed.files.all, self.sought(secret));
        let is_token = self.evidence.tokens.contains(&secret);
        let namesakes = self.snapshots.keys().filter(|&&other| all[other].name() == name);
        let mut earlier = Vec::new();
        for version in namesakes.flat_map(|&other| self.versions_of(other)) {
            if sought.is_logged_in(&version)
                || (is_token && sought.is_header_in(&version))
                || has_grown(&earlier, &version)
            {
                return false;
            }
            earlier = version;
        }
        true
    }

    /// Beside such a store, a file that is like a log is one, even if it is read back.
    fn has_plain_store_beside(&self, file: usize) -> bool {
        let all = &self.closed.files.all;
        let keeps = |file: usize, token: &str| {
            self.has_held(file, token)
                && self.is_plain_store(file, token)
                && self.versions_of(file).any(|version| self.sought(token).is_in(version))
        };
        let is_beside =
            |&other: &usize| all[other].removed.is_none() && all[other].name() != all[file].name();
        let mut others = self.snapshots.keys().copied().filter(is_beside);
        others.any(|other| self.evidence.tokens.iter().any(|token| keeps(other, token)))
    }
}
