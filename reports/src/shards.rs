//! Splitting a run across machines, and putting it together again.

use std::collections::HashMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::current::{RequirementInfo, Run, ScenarioResult, is_watch_id};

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
        && planned(a).eq(planned(b))
}

/// A leak can add a requirement from outside the profiles to one shard alone.
fn planned(run: &Run) -> impl Iterator<Item = &RequirementInfo> {
    run.catalogue.iter().filter(|info| !info.profiles.is_empty())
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
        whole.complete &= shard.complete;
        whole.sealing = whole.sealing.max(shard.sealing);
        whole.repeat = whole.repeat.min(shard.repeat);
        whole.duration_ms = whole.duration_ms.max(shard.duration_ms);
        for result in shard.scenarios {
            // Several shards can see one leak.
            let is_same = |known: &&mut ScenarioResult| known.id == result.id;
            match is_watch_id(&result.id)
                .then(|| whole.scenarios.iter_mut().find(is_same))
                .flatten()
            {
                Some(known) => known.seen_in.extend(result.seen_in),
                None => whole.scenarios.push(result),
            }
        }
        for info in shard.catalogue {
            if !whole.catalogue.iter().any(|known| known.id == info.id) {
                whole.catalogue.push(info);
            }
        }
    }
    let ranks: HashMap<_, _> =
        whole.catalogue.iter().map(|info| info.id.clone()).zip(0..).collect();
    whole.scenarios.sort_by_cached_key(|scenario| {
        (ranks.get(&scenario.requirement).copied(), scenario.id.clone())
    });
    whole.shard = None;
    whole.tally();
    Ok(whole)
}
