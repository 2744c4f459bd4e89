//! Baselines: the findings that a CI gate accepts for now, and the coverage that it must keep.

mod entry;
mod file;
mod update;

use std::collections::BTreeSet;

use hostcheck_protocol::current::{Capability, HelperForm};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::entry::Entry;
pub(crate) use self::entry::{Pairs, matches};
pub(crate) use self::file::comments_in;
use crate::{Run, Sealing, Unseen, UnseenCause, Verdict, visible};

/// It changes a run's exit code, and never a verdict. The default accepts nothing, and its
/// `Display` is its TOML.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    pub format: u32,
    /// The name of the host that it is for.
    pub host: Option<String>,
    /// How the run was sealed. A later run must see outside addresses if this one did.
    pub sealing: Option<Sealing>,
    /// The profiles that the adapter must go on claiming.
    #[serde(default)]
    pub profiles: Vec<String>,
    /// The MCP revisions that it must go on declaring.
    #[serde(default)]
    pub revisions: Vec<String>,
    /// The capabilities that it must go on declaring.
    #[serde(default)]
    pub capabilities: BTreeSet<Capability>,
    /// With `object`, it may not change to `value`, which leaves scenarios out.
    pub helper_prints: Option<HelperForm>,
    /// With `false`, the adapter may not begin to declare it, which leaves scenarios out.
    pub runs_once: Option<bool>,
    /// With `true`, the host must go on completing a plain OAuth login.
    pub logs_in: Option<bool>,
    /// The limits that the host declared, which must stay the same.
    #[serde(default)]
    pub own_limits: Vec<String>,
    #[serde(default)]
    pub accept: Vec<Entry>,
    /// What may go unsearched.
    #[serde(default)]
    pub unseen: Vec<UnseenEntry>,
    /// Scenarios that the adapter is known to have driven.
    #[serde(skip)]
    pub(crate) driven: BTreeSet<String>,
    /// The comments above the first entry.
    #[serde(skip)]
    pub(crate) comments: Vec<String>,
    /// The comments below the last entry, and those of entries that are gone.
    #[serde(skip)]
    pub(crate) closing_comments: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct UnseenEntry {
    pub cause: UnseenCause,
    /// `*` matches anything.
    pub place: String,
    /// Why this is accepted.
    pub reason: String,
    #[serde(skip)]
    comments: Vec<String>,
}

impl Baseline {
    pub(crate) fn accepts_unseen(&self, unseen: &Unseen) -> bool {
        self.unseen
            .iter()
            .any(|entry| entry.cause == unseen.cause && matches(&entry.place, &unseen.place))
    }

    /// Puts its reason beside each finding and result that it accepts, unless that only repeats it.
    pub fn annotate(&self, run: &mut Run) {
        let reason = |entry: Option<&Entry>, did: &str| {
            entry.map(|entry| entry.reason.clone()).filter(|reason| *reason != visible(did))
        };
        let entries_of = Pairs::of(&self.accept, &run.findings).entries;
        for (finding, positions) in run.findings.iter_mut().zip(entries_of) {
            let mut entries = positions.iter().map(|&position| &self.accept[position]);
            let entry = entries.find(|entry| entry.accepts(finding, &finding.example));
            finding.accepted = reason(entry, &finding.did);
        }
        for result in run.scenarios.iter_mut().filter(|result| result.verdict != Verdict::Fail) {
            let entry = self.accept.iter().find(|entry| entry.excuses(result));
            result.accepted = reason(entry, result.sentence());
        }
    }
}
