//! The configuration after a `reconfigure` step, and whether the adapter has made that edit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail};
use hostcheck_protocol::current::Setup;

use super::file_roles::Configured;
use super::launch::Configuration;
use crate::capture::stable_name;

pub struct Edit {
    /// When it was asked for.
    pub began: Instant,
    /// The files at the moment when it was confirmed.
    pub result: Box<Configured>,
}

impl Edit {
    /// An edit may add a file, and an adapter need not name its files again.
    pub fn read(
        began: Instant,
        later: Configuration,
        named: Option<Vec<PathBuf>>,
        root: &Path,
    ) -> Self {
        let scripts = later.scripts.into_iter().chain(named.into_iter().flatten()).collect();
        let later = Configuration { setup: later.setup, scripts };
        Self { began, result: Box::new(Configured::read(later, None, Vec::new(), root)) }
    }

    /// An adapter that merges the two set-ups leaves a header in, and its host is then right to send it.
    pub fn confirm_removals(&self, before: &Configured, root: &Path) -> Result<()> {
        let remaining = credentials_in(&self.result.setup);
        for removed in credentials_in(&before.setup) {
            if remaining.iter().any(|text| text.contains(removed)) {
                continue;
            }
            let holds_it = |files: &Configured, path: &PathBuf| {
                let file = files.originals.get(path);
                file.is_some_and(|file| String::from_utf8_lossy(&file.content).contains(removed))
            };
            let holders =
                Vec::from_iter(before.originals.keys().filter(|path| holds_it(before, path)));
            // One changed file will do, since the others may be the host's own copies.
            if !holders.is_empty() && holders.iter().all(|path| holds_it(&self.result, path)) {
                bail!(
                    "after `reconfigure`, {} still has a URL, a header or a variable that the new set-up lacks. The adapter must remove it",
                    stable_name(holders[0], root)
                );
            }
        }
        Ok(())
    }
}

/// As a file has them: a literal value, or the name of the host's variable.
fn credentials_in(setup: &Setup) -> BTreeSet<&str> {
    let mut all = BTreeSet::new();
    for server in &setup.servers {
        let tables = [&server.headers, &server.header_variables, &server.variables];
        all.extend(tables.into_iter().flat_map(|table| table.values()).map(String::as_str));
        all.extend(server.bearer_token_variable.iter().chain(&server.url).map(String::as_str));
    }
    all
}
