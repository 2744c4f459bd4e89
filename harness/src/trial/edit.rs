//! The configuration after a `reconfigure` step, and whether the adapter has made that edit.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail};
use hostcheck_protocol::current::Setup;
use hostcheck_search::Search;
use serde_json::Value;

use super::file_content::document_in;
use super::file_roles::{Configured, NamedFiles, Original};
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
        let is_settings = |file: &Original| file.is_named || document_in(&file.content).is_some();
        let remaining = credentials_in(&self.result.setup, search);
        for removed in credentials_in(&before.setup, search) {
            if remaining.iter().any(|text| text.contains(removed)) {
                continue;
            }
            let holders = Vec::from_iter(
                before
                    .originals
                    .iter()
                    .filter(|(_, file)| is_settings(file) && holds(file, removed)),
            );
            let is_unchanged = |(path, earlier): &(&PathBuf, &Original)| {
                let later = self.result.originals.get(*path);
                later.is_some_and(|later| is_left_in(earlier, later, removed))
            };
            // One changed file will do, since the others may be the host's own copies.
            if !holders.is_empty() && holders.iter().all(is_unchanged) {
                bail!(
                    "after `reconfigure`, {} still has {removed}, which the new set-up lacks. The adapter must remove it, unless the host wrote it back",
                    stable_name(holders[0].0, root)
                );
            }
        }
        Ok(())
    }
}

fn holds(file: &Original, text: &str) -> bool {
    String::from_utf8_lossy(&file.content).contains(text)
}

/// Only its old place counts, since a host may keep a copy of its own in the same file.
fn is_left_in(earlier: &Original, later: &Original, removed: &str) -> bool {
    match document_in(&earlier.content).zip(document_in(&later.content)) {
        Some((earlier, later)) => is_under_same_keys(&earlier, &later, removed),
        None => holds(later, removed),
    }
}

fn is_under_same_keys(earlier: &Value, later: &Value, text: &str) -> bool {
    match (earlier, later) {
        (Value::String(old), Value::String(new)) => old.contains(text) && new.contains(text),
        (Value::Object(old), Value::Object(new)) => old
            .iter()
            .any(|(key, old)| new.get(key).is_some_and(|new| is_under_same_keys(old, new, text))),
        (Value::Array(old), Value::Array(new)) => {
            old.iter().any(|old| new.iter().any(|new| is_under_same_keys(old, new, text)))
        }
        _ => false,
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

#[cfg(test)]
#[rstest::rstest]
#[case::left(r#"{"s": [{"name": "b"}, {"name": "a", "key": "OLD"}]}"#, true)]
#[case::replaced(r#"{"s": [{"name": "a", "key": "NEW"}]}"#, false)]
#[case::copied_by_the_host(r#"{"s": [{"key": "NEW", "login": {"key": "OLD"}}]}"#, false)]
fn a_secret_is_left_in_only_at_its_old_place(#[case] later: Value, #[case] is_left: bool) {
    let earlier = serde_json::json!({ "s": [{ "name": "a", "key": "OLD" }] });
    assert_eq!(is_under_same_keys(&earlier, &later, "OLD"), is_left);
}
