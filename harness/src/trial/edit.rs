//! The configuration after a `reconfigure` step, and whether the adapter has made that edit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail};
use hostcheck_protocol::current::Setup;
use hostcheck_search::Search;

use super::file_content::document_in;
use super::file_roles::{Configured, NamedFiles};
use super::launch::Configuration;
use crate::capture::stable_name;

pub struct Edit {
    /// When it was asked for.
    pub began: Instant,
    /// The files at the moment when it was confirmed.
    pub result: Box<Configured>,
}

impl Edit {
    /// The reply to `reconfigure` need not name a new file, which then counts if the host reads it.
    pub fn read(
        began: Instant,
        later: Configuration,
        named: Option<Vec<PathBuf>>,
        root: &Path,
    ) -> Self {
        let named = NamedFiles { files: named.unwrap_or_default(), are_all: false };
        Self { began, result: Box::new(Configured::read(later, named, Vec::new(), root)) }
    }

    /// An adapter that merges the two set-ups leaves a header in, and its host is then right to send it.
    pub fn confirm_removals(
        &self,
        before: &Configured,
        search: &Search,
        root: &Path,
    ) -> Result<()> {
        // Of the files that the adapter does not name, any other may be a log.
        let mut settings = Vec::new();
        for (path, file) in &before.originals {
            settings
                .extend((file.is_named || document_in(&file.content).is_some()).then_some(path));
        }
        let remaining = credentials_in(&self.result.setup, search);
        for removed in credentials_in(&before.setup, search) {
            if remaining.iter().any(|text| text.contains(removed)) {
                continue;
            }
            let holds_it = |files: &Configured, path: &PathBuf| {
                let file = files.originals.get(path);
                file.is_some_and(|file| String::from_utf8_lossy(&file.content).contains(removed))
            };
            let holders =
                Vec::from_iter(settings.iter().copied().filter(|path| holds_it(before, path)));
            // One changed file will do, since the others may be the host's own copies.
            if !holders.is_empty() && holders.iter().all(|path| holds_it(&self.result, path)) {
                bail!(
                    "after `reconfigure`, {} still has {removed}, which the new set-up lacks. The adapter must remove it, unless the host wrote it back",
                    stable_name(holders[0], root)
                );
            }
        }
        Ok(())
    }
}

/// As a file has them: a value with a secret, or the name of the host's variable.
fn credentials_in<'a>(setup: &'a Setup, search: &Search) -> BTreeSet<&'a str> {
    let mut all = BTreeSet::<&String>::new();
    for server in &setup.servers {
        let values = server.headers.values().chain(server.variables.values()).chain(&server.url);
        let values = values.chain(server.oauth_client.as_ref().map(|client| &client.secret));
        all.extend(values.filter(|value| !search.find(value.as_bytes()).is_empty()));
        all.extend(server.header_variables.values().chain(&server.bearer_token_variable));
    }
    all.into_iter().map(String::as_str).collect()
}
