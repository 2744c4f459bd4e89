//! Baselines: the results that a CI gate already knows about.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::files::{check_format, read_text};
use crate::{FORMAT, Run, Verdict, visible};

const MAX_BASELINE_BYTES: u64 = 4 * 1024 * 1024;

/// It changes a run's exit code, and never a verdict. Its `Display` is its TOML.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    pub format: u32,
    /// The MCP revisions that the adapter must still declare, since their scenarios run only then.
    #[serde(default)]
    pub revisions: Vec<String>,
    /// By scenario id.
    #[serde(default)]
    pub scenarios: BTreeMap<String, BaselineEntry>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BaselineEntry {
    /// `fail`, `inconclusive` or `unsupported`.
    pub verdict: Verdict,
    /// Why this is accepted.
    pub reason: String,
}

/// A way in which a run departs from its baseline.
#[derive(Debug, PartialEq)]
pub enum Surprise {
    Unlisted { id: String, verdict: Verdict },
    Changed { id: String, listed: Verdict, verdict: Verdict },
    NoSuchScenario { id: String },
    RevisionDropped { revision: String },
}

fn can_be_listed(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Fail | Verdict::Inconclusive | Verdict::Unsupported)
}

impl Baseline {
    /// The baseline that accepts `run` as it is, with each scenario's cause as its reason.
    pub fn of(run: &Run) -> Self {
        let entries = run.scenarios.iter().filter(|scenario| can_be_listed(scenario.verdict)).map(
            |scenario| {
                let reason = scenario.cause.clone().unwrap_or_else(|| scenario.verdict.to_string());
                (scenario.id.clone(), BaselineEntry { verdict: scenario.verdict, reason })
            },
        );
        Self { format: FORMAT, revisions: run.host.revisions.clone(), scenarios: entries.collect() }
    }

    pub fn load(path: &Path) -> Result<Self> {
        read_text(path, MAX_BASELINE_BYTES)
            .and_then(|text| Self::parse(&text))
            .with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        check_format(toml::from_str::<Versioned>(text)?.format)?;
        let baseline: Self = toml::from_str(text)?;
        for (id, entry) in &baseline.scenarios {
            ensure!(
                can_be_listed(entry.verdict),
                "`{id}`: a baseline lists only `fail`, `inconclusive` and `unsupported`"
            );
            ensure!(!entry.reason.trim().is_empty(), "`{id}`: the reason is empty");
        }
        Ok(baseline)
    }

    /// `exists` says whether the suite has a scenario. An entry for one that exists and did not
    /// run is left alone.
    pub fn surprises(&self, run: &Run, exists: impl Fn(&str) -> bool) -> Vec<Surprise> {
        let departures = run.scenarios.iter().filter_map(|scenario| {
            let (id, verdict) = (scenario.id.clone(), scenario.verdict);
            match self.scenarios.get(&id) {
                Some(entry) => (entry.verdict != verdict).then_some(Surprise::Changed {
                    id,
                    listed: entry.verdict,
                    verdict,
                }),
                None => (verdict != Verdict::Pass).then_some(Surprise::Unlisted { id, verdict }),
            }
        });
        let unknown = self
            .scenarios
            .keys()
            .filter(|id| !exists(id))
            .map(|id| Surprise::NoSuchScenario { id: id.clone() });
        let dropped =
            self.revisions.iter().filter(|revision| !run.host.revisions.contains(revision));
        departures
            .chain(unknown)
            .chain(dropped.map(|revision| Surprise::RevisionDropped { revision: revision.clone() }))
            .collect()
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // With no control character left, a JSON string is also a TOML string.
        let quoted = |text: &str| serde_json::Value::from(visible(text)).to_string();
        let revisions: Vec<_> = self.revisions.iter().map(|revision| quoted(revision)).collect();
        writeln!(
            out,
            "format = {}\nrevisions = [{}]\n\n[scenarios]",
            self.format,
            revisions.join(", ")
        )?;
        self.scenarios.iter().try_for_each(|(id, entry)| {
            writeln!(
                out,
                "{} = {{ verdict = \"{}\", reason = {} }}",
                quoted(id),
                entry.verdict,
                quoted(&entry.reason)
            )
        })
    }
}

impl fmt::Display for Surprise {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&visible(&match self {
            Self::Unlisted { id, verdict } => {
                format!("{id} is `{verdict}`, and the baseline does not list it")
            }
            Self::Changed { id, verdict: Verdict::Pass, .. } => {
                format!("{id} now passes: remove its entry")
            }
            Self::Changed { id, listed, verdict } => {
                format!("{id} is `{verdict}`, and the baseline lists `{listed}`")
            }
            Self::NoSuchScenario { id } => format!("{id} names no scenario"),
            Self::RevisionDropped { revision } => {
                format!("the adapter no longer declares MCP {revision}")
            }
        }))
    }
}
