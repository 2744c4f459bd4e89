//! Baselines of earlier releases.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;
use toml_edit::{DocumentMut, Item};

use super::{ids_of_edition, unmet_check_in, way_out_in};
use crate::baseline::comments_in;
use crate::{Baseline, Entry, Extent, Sealing, Severity, Verdict, WayOut, requirement_of};

/// Formats 1 and 2, which list a verdict for each scenario. Format 1 has no host, edition or profiles.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VerdictBaseline {
    format: u32,
    host: Option<String>,
    edition: Option<std::num::NonZeroU32>,
    sealing: Option<Sealing>,
    #[serde(default)]
    profiles: Vec<String>,
    #[serde(default)]
    own_limits: Vec<String>,
    #[serde(default)]
    revisions: Vec<String>,
    #[serde(default)]
    scenarios: BTreeMap<String, Spanned<Listed>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Listed {
    verdict: Verdict,
    reason: String,
}

/// These scenarios could fail with a leak or without one. Unless the reason is still hostcheck's own
/// sentence on a leak, nothing says that one was accepted.
fn may_be_no_leak(id: &str, reason: &str) -> bool {
    let two_sided =
        [".origin/oauth-server-", "/checked-at-each-hop", "observability.audit/survives-restart"];
    let on_a_leak = ["It sent a", "It put ", "expected: no request to another origin"];
    two_sided.iter().any(|part| id.contains(part))
        && !on_a_leak.iter().any(|start| reason.starts_with(start))
}

/// Also gives the offset in `text` at which each entry begins. The entries' comments are taken out
/// of `document`.
pub fn from_verdicts(
    text: &str,
    document: &mut DocumentMut,
) -> anyhow::Result<(Baseline, Vec<usize>)> {
    let VerdictBaseline {
        format,
        host,
        edition,
        sealing,
        profiles,
        own_limits,
        revisions,
        scenarios,
    } = toml::from_str(text)?;
    let mut baseline =
        Baseline { format, host, sealing, profiles, own_limits, revisions, ..Baseline::default() };
    // Every scenario that could not run had to be listed.
    let existing = ids_of_edition(edition.map_or(1, u32::from));
    // Those of the old HTTP+SSE transport also passed for a host that never used it.
    let driven = existing.filter(|id| !scenarios.contains_key(*id) && !id.contains("/legacy-"));
    baseline.driven.extend(driven.map(String::from));

    let mut starts = Vec::new();
    for (id, listed) in scenarios {
        starts.push(listed.span().start);
        let Listed { verdict, reason } = listed.into_inner();
        let (requirement, way_out) = (requirement_of(&id).into(), way_out_in(&id));
        let mut entry = Entry { requirement, verdict, way_out, reason, ..Entry::default() };
        if let Some(table) = document.get_mut("scenarios").and_then(Item::as_table_like_mut) {
            entry.comments = comments_in(
                table.key(&id).cloned().as_ref(),
                &table.remove(&id).unwrap_or_default(),
            );
        }
        if verdict == Verdict::Fail && may_be_no_leak(&id, &entry.reason) {
            entry.check = Some("*".into());
        }
        match way_out {
            Some(_) => entry.also_in.insert("*".into()),
            None => entry.cases.insert(id),
        };
        baseline.accept.push(entry);
    }
    Ok((baseline, starts))
}

/// Release 0.2.0 names no check in an `inconclusive` entry, but its default reason tells the kind.
pub fn add_unmet_check(entry: &mut Entry) {
    if entry.verdict == Verdict::Inconclusive && entry.check.is_none() {
        entry.check = unmet_check_in(&entry.reason);
    }
}

/// Format 3 has an earlier scale of severity, on which most faults stood one step higher. A limit that
/// stayed as it was would accept a leak that has widened.
pub fn rescale(entry: &mut Entry) {
    let is_output =
        matches!(entry.way_out, Some(WayOut::Stdout | WayOut::Stderr | WayOut::Terminal))
            || entry.place.as_deref() == Some("in the answer to `shutdown`");
    // Output was `medium` only with debug logging on. It is now `low` either way.
    if is_output && entry.severity == Some(Severity::Medium) {
        entry.exposure.without_debugging.get_or_insert(Extent::Nothing);
    }
    entry.severity = entry.severity.map(|earlier| match earlier {
        Severity::Critical if entry.way_out.is_some() => Severity::High,
        Severity::Critical => Severity::Critical,
        Severity::High => Severity::Medium,
        Severity::Medium | Severity::Low => Severity::Low,
    });
}
