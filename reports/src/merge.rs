//! Puts the parts of a run together: its shards, or a run and a rerun of its failures.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Coverage, Finding, Run};

/// `I/N`: every Nth scenario, starting at the Ith.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    /// Counted from 1.
    pub index: u16,
    pub count: u16,
}

impl Shard {
    /// Whether the scenario at `position`, counted from 0, is this shard's.
    pub fn holds(self, position: usize) -> bool {
        position.checked_rem(self.count.into()).map(|rest| rest + 1) == Some(self.index.into())
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
        let shard = numbers.map(|(index, count)| Self { index, count });
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.index))
            .ok_or("write it as I/N, with I from 1 to N")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.index, self.count)
    }
}

/// Joins the shards of each run, and leaves whole runs as they are.
pub fn merge_shards(records: Vec<Run>) -> Result<Vec<Run>> {
    let mut groups: Vec<Vec<Run>> = Vec::new();
    for record in records {
        match groups.iter_mut().find(|group| are_siblings(&group[0], &record)) {
            Some(group) => group.push(record),
            None => groups.push(vec![record]),
        }
    }
    groups.into_iter().map(merge).collect()
}

fn are_siblings(a: &Run, b: &Run) -> bool {
    a.shard.zip(b.shard).is_some_and(|(a, b)| a.count == b.count)
        && (&a.host, &a.hostcheck, &a.profiles, &a.filters)
            == (&b.host, &b.hostcheck, &b.profiles, &b.filters)
        && a.catalogue
            .iter()
            .filter(|info| a.is_held_to(&info.id))
            .all(|info| b.catalogue.contains(info))
}

fn merge(mut shards: Vec<Run>) -> Result<Run> {
    let Some(Shard { count, .. }) = shards[0].shard else { return Ok(shards.remove(0)) };
    for shard in (1..=count).map(|index| Shard { index, count }) {
        let given = shards.iter().filter(|run| run.shard == Some(shard)).count();
        let fault =
            if given == 0 { "is missing, or was run with other options" } else { "is given twice" };
        ensure!(given == 1, "shard {shard} of the run on {} {fault}", shards[0].host.title());
    }
    let mut whole = shards.remove(0);
    for shard in shards {
        whole.duration_ms = whole.duration_ms.max(shard.duration_ms);
        whole.absorb(shard);
    }
    whole.shard = None;
    Ok(whole)
}

impl Run {
    /// Takes the results of `rerun` in place of its own for those scenarios, and keeps the others.
    /// A finding is taken back only where the rerun judged the scenario.
    pub fn replace_with(&mut self, mut rerun: Self) {
        let is_open = |id: &String| rerun.coverage.get(id) != Some(&Coverage::Judged);
        self.findings.retain_mut(|finding| {
            finding.scenarios.retain(is_open);
            finding.fails.retain(is_open);
            !finding.scenarios.is_empty()
        });

        rerun.scenarios.retain(|result| {
            !self.findings.iter().any(|finding| finding.fails.contains(&result.id))
        });
        self.scenarios.retain(|old| rerun.scenarios.iter().all(|new| new.id != old.id));
        self.host = rerun.host.clone();
        self.absorb(rerun);
    }

    /// Adds the results of the scenarios that an interruption had left out.
    pub fn resume_with(&mut self, rest: Self) {
        (self.complete, self.duration_ms) = (true, self.duration_ms + rest.duration_ms);
        self.pending.clear();
        self.absorb(rest);
    }

    fn absorb(&mut self, part: Self) {
        self.complete &= part.complete;
        self.launches += part.launches;
        self.blind_spots.extend(part.blind_spots);
        self.unseen.extend(part.unseen);
        self.pending.extend(part.pending);
        self.sealing = self.sealing.max(part.sealing);
        self.repeat = self.repeat.min(part.repeat);
        self.logs_in = part.logs_in.or(self.logs_in);
        self.findings = Finding::deduplicate(self.findings.drain(..).chain(part.findings));
        for info in part.catalogue {
            if self.info(&info.id).is_none() {
                self.catalogue.push(info);
            }
        }
        self.scenarios.extend(part.scenarios);
        let ranks: HashMap<_, _> =
            self.catalogue.iter().map(|info| info.id.clone()).zip(0..).collect();
        self.scenarios.sort_by_cached_key(|result| {
            (ranks.get(&result.requirement).copied(), result.id.clone())
        });
        self.settle();
    }
}
