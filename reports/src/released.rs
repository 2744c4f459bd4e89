//! The closed types of release 0.1.0. Each converts to its successor in [`current`].

#![allow(deprecated)]

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::current::{
    self, BaselineEntry, CheckRole, Departure, Diff, Impact, Known, Moment, Sealing, Shard, Verdict,
};

/// A successor only adds fields, each with a default, so this works both ways.
fn convert<T: DeserializeOwned>(value: impl Serialize) -> T {
    serde_json::from_value(serde_json::json!(value)).expect("the two differ in optional fields")
}

macro_rules! released {
    ($($item:item)*) => {$(
        #[deprecated = "use the `hostcheck` command, and `run.json` by its schema"]
        $item
    )*};
}

released! {
    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Run {
        pub format: u32,
        pub hostcheck: String,
        pub host: Host,
        pub started_at: String,
        pub duration_ms: u64,
        pub complete: bool,
        pub sealing: Sealing,
        pub profiles: Vec<String>,
        pub filters: Vec<String>,
        pub shard: Option<Shard>,
        pub repeat: usize,
        pub requirements: BTreeMap<String, Verdict>,
        pub catalogue: Vec<RequirementInfo>,
        pub scenarios: Vec<ScenarioResult>,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct Host {
        pub name: String,
        pub version: String,
        pub revisions: Vec<String>,
        pub notes: Vec<String>,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct RequirementInfo {
        pub id: String,
        pub profiles: Vec<String>,
        pub impact: Impact,
        pub must: String,
        pub reason: String,
        pub scenarios: usize,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct ScenarioResult {
        pub id: String,
        pub requirement: String,
        pub verdict: Verdict,
        pub why: String,
        pub cause: Option<String>,
        pub revision: Option<String>,
        pub unstable: bool,
        pub checks: Vec<CheckResult>,
        pub timeline: Vec<Moment>,
        pub stderr: Vec<String>,
        pub rerun: String,
        pub duration_ms: u64,
    }

    #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
    pub struct CheckResult {
        pub role: CheckRole,
        pub holds: bool,
        pub expected: String,
        pub seen: String,
        pub on_adapters_word: bool,
    }

    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct Baseline {
        pub format: u32,
        #[serde(default)]
        pub revisions: Vec<String>,
        #[serde(default)]
        pub scenarios: BTreeMap<String, BaselineEntry>,
    }

    #[derive(Debug, PartialEq)]
    pub enum Surprise {
        Unlisted { id: String, verdict: Verdict },
        Changed { id: String, listed: Verdict, verdict: Verdict },
        NoSuchScenario { id: String },
        RevisionDropped { revision: String },
    }

    pub fn merge_shards(records: Vec<Run>) -> Result<Vec<Run>> {
        current::merge_shards(convert(records)).map(convert)
    }

    pub fn terminal_report(run: &Run) -> String {
        current::terminal_report(&convert(run))
    }

    pub fn write_reports(runs: &[Run], folder: &Path) -> Result<()> {
        current::write_reports(&convert::<Vec<_>>(runs), folder)
    }
}

impl Run {
    pub fn load(path: &Path) -> Result<Self> {
        current::Run::load(path).map(convert)
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        convert::<current::Run>(self).save(folder)
    }

    pub fn tally(&mut self) {
        let mut successor: current::Run = convert(&*self);
        successor.tally();
        self.requirements = successor.requirements;
    }
}

impl Host {
    pub fn title(&self) -> String {
        convert::<current::Host>(self).title()
    }
}

impl ScenarioResult {
    pub fn case(&self) -> &str {
        self.id.split_once('/').map_or(&self.id, |(_, case)| case)
    }

    pub fn deciding_check(&self) -> Option<&CheckResult> {
        let deciding: CheckResult =
            convert(convert::<current::ScenarioResult>(self).deciding_check()?);
        self.checks.iter().find(|check| **check == deciding)
    }
}

impl Diff {
    #[deprecated = "use `hostcheck diff`"]
    pub fn between(old: &Run, new: &Run) -> Self {
        Self::of(&convert(old), &convert(new))
    }
}

impl From<current::Baseline> for Baseline {
    fn from(successor: current::Baseline) -> Self {
        Self { format: 1, revisions: successor.revisions, scenarios: successor.scenarios }
    }
}

impl From<&Baseline> for current::Baseline {
    fn from(Baseline { format, revisions, scenarios }: &Baseline) -> Self {
        let (format, revisions, scenarios) = (*format, revisions.clone(), scenarios.clone());
        Self {
            format,
            host: None,
            edition: None,
            sealing: None,
            profiles: Vec::new(),
            own_limits: Vec::new(),
            revisions,
            scenarios,
        }
    }
}

impl Baseline {
    pub fn of(run: &Run) -> Self {
        current::Baseline::of(&convert(run)).into()
    }

    pub fn load(path: &Path) -> Result<Self> {
        current::Baseline::load(path).map(Self::from)
    }

    pub fn surprises(&self, run: &Run, exists: impl Fn(&str) -> bool) -> Vec<Surprise> {
        let known = Known { exists: &exists, edition_of: &|_| None, profiles_were_named: true };
        let departures = current::Baseline::from(self).compare(&convert(run), &known).departures;
        let released = |departure| match departure {
            Departure::Unlisted { id, verdict } => Some(Surprise::Unlisted { id, verdict }),
            Departure::Changed { id, listed, verdict } => {
                Some(Surprise::Changed { id, listed, verdict })
            }
            Departure::NoSuchScenario { id } => Some(Surprise::NoSuchScenario { id }),
            Departure::RevisionDropped { revision } => Some(Surprise::RevisionDropped { revision }),
            _ => None,
        };
        departures.into_iter().filter_map(released).collect()
    }
}

impl fmt::Display for Baseline {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        current::Baseline::from(self).fmt(out)
    }
}

impl fmt::Display for Surprise {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let successor = match *self {
            Self::Unlisted { ref id, verdict } => Departure::Unlisted { id: id.clone(), verdict },
            Self::Changed { ref id, listed, verdict } => {
                Departure::Changed { id: id.clone(), listed, verdict }
            }
            Self::NoSuchScenario { ref id } => Departure::NoSuchScenario { id: id.clone() },
            Self::RevisionDropped { ref revision } => {
                Departure::RevisionDropped { revision: revision.clone() }
            }
        };
        successor.fmt(out)
    }
}
