//! Whether an adapter has made the edit that a `reconfigure` step asks for.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail};
use hostcheck_protocol::current::Setup;

use super::file_roles::Configured;
use crate::capture::stable_name;

/// An adapter that merges the two configurations leaves a header in, and its host is then right to send it.
pub fn confirm_removals(configured: &Configured, later: &Setup, root: &Path) -> Result<()> {
    for removed in credentials_in(&configured.setup).difference(&credentials_in(later)) {
        let holds_it = |content: &[u8]| String::from_utf8_lossy(content).contains(*removed);
        let mut holders = Vec::new();
        for (path, original) in &configured.originals {
            holders.extend(holds_it(&original.content).then_some(path));
        }
        // One changed file will do, since the others may be the host's own copies.
        let is_unchanged = |path| std::fs::read(path).is_ok_and(|content| holds_it(&content));
        if !holders.is_empty() && holders.iter().all(is_unchanged) {
            bail!(
                "after `reconfigure`, {} still has a header or a variable that the new set-up lacks. The adapter must remove it",
                stable_name(holders[0], root)
            );
        }
    }
    Ok(())
}

/// As a file has them: a literal value, or the name of the host's variable.
fn credentials_in(setup: &Setup) -> BTreeSet<&str> {
    let mut all = BTreeSet::new();
    for server in &setup.servers {
        let tables = [&server.headers, &server.header_variables, &server.variables];
        all.extend(tables.into_iter().flat_map(|table| table.values()).map(String::as_str));
        all.extend(server.bearer_token_variable.as_deref());
    }
    all
}
