//! Baselines: the results that a CI gate already knows about.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::current::{Run, Sealing, Verdict, visible};
use crate::files::{check_format, read_text, write_whole};

/// Format 1 has no `host`, `profiles` or `edition`.
const FORMAT: u32 = 2;
const MAX_BASELINE_BYTES: u64 = 4 * 1024 * 1024;

/// It changes a run's exit code, and never a verdict. Its `Display` is its TOML.
#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Baseline {
    pub format: u32,
    /// The name of the host that it is for.
    pub host: Option<String>,
    /// The edition of the suite that it was written for. Later scenarios do not gate.
    pub edition: Option<u32>,
    /// How the run was sealed, which can explain a departure on another machine.
    pub sealing: Option<Sealing>,
    /// The profiles that the adapter must still claim, since their scenarios run only then.
    #[serde(default)]
    pub profiles: Vec<String>,
    /// The limits that the host declared, which must stay the same.
    #[serde(default)]
    pub own_limits: Vec<String>,
    /// The MCP revisions that the adapter must still declare, since their scenarios run only then.
    #[serde(default)]
    pub revisions: Vec<String>,
    /// By scenario id.
    #[serde(default)]
    pub scenarios: BTreeMap<String, BaselineEntry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BaselineEntry {
    /// `fail`, `inconclusive` or `unsupported`.
    pub verdict: Verdict,
    /// Why this is accepted.
    pub reason: String,
}

fn can_be_listed(verdict: Verdict) -> bool {
    matches!(verdict, Verdict::Fail | Verdict::Inconclusive | Verdict::Unsupported)
}

impl Baseline {
    /// The baseline that accepts `run` as it is, with what the host did as each reason. A reason from
    /// the run's own baseline is kept.
    pub fn of(run: &Run) -> Self {
        let entries = run.scenarios.iter().filter(|scenario| can_be_listed(scenario.verdict)).map(
            |scenario| {
                let reason = scenario.accepted.as_deref().unwrap_or(scenario.sentence()).into();
                (scenario.id.clone(), BaselineEntry { verdict: scenario.verdict, reason })
            },
        );
        let claims = &run.host.claims;
        let mut profiles = run.profiles.clone();
        profiles.retain(|profile| claims.is_empty() || claims.contains(profile));
        Self {
            format: FORMAT,
            host: Some(visible(&run.host.name)),
            edition: run.edition,
            sealing: Some(run.sealing),
            profiles,
            own_limits: run.host.own_limits.clone(),
            revisions: run.host.revisions.clone(),
            scenarios: entries.collect(),
        }
    }

    pub fn load(path: &Path) -> Result<Self> {
        read_text(path, MAX_BASELINE_BYTES)
            .and_then(|text| Self::parse(&text))
            .with_context(|| path.display().to_string())
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let name = path.file_name().and_then(|name| name.to_str());
        let name = name.with_context(|| format!("{} names no file", path.display()))?;
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        write_whole(folder.unwrap_or(Path::new(".")), name, &self.to_string())
    }

    /// Puts the reason beside each result that it accepts, unless that only repeats the result.
    pub fn annotate(&self, run: &mut Run) {
        for result in &mut run.scenarios {
            let entry =
                self.scenarios.get(&result.id).filter(|entry| entry.verdict == result.verdict);
            let reason = entry.map(|entry| entry.reason.clone());
            result.accepted = reason.filter(|reason| *reason != visible(result.sentence()));
        }
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        check_format(toml::from_str::<Versioned>(text)?.format, FORMAT)?;
        let baseline: Self = toml::from_str(text)?;
        ensure!(baseline.edition != Some(0), "`edition` is counted from 1");
        for (id, entry) in &baseline.scenarios {
            ensure!(
                can_be_listed(entry.verdict),
                "`{id}`: a baseline lists only `fail`, `inconclusive` and `unsupported`"
            );
            ensure!(!entry.reason.trim().is_empty(), "`{id}`: the reason is empty");
        }
        Ok(baseline)
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // With no control character left, a JSON string is also a TOML string.
        let quoted = |text: &str| serde_json::Value::from(visible(text)).to_string();
        let list =
            |texts: &[String]| texts.iter().map(|one| quoted(one)).collect::<Vec<_>>().join(", ");
        writeln!(out, "format = {}", self.format)?;
        if let Some(host) = &self.host {
            writeln!(out, "host = {}", quoted(host))?;
            writeln!(out, "edition = {}", self.edition.unwrap_or(1))?;
            writeln!(out, "profiles = [{}]", list(&self.profiles))?;
        }
        if let Some(sealing) = self.sealing {
            writeln!(out, "sealing = {}", serde_json::json!(sealing))?;
        }
        if !self.own_limits.is_empty() {
            writeln!(out, "own_limits = [{}]", list(&self.own_limits))?;
        }
        writeln!(out, "revisions = [{}]\n\n[scenarios]", list(&self.revisions))?;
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
