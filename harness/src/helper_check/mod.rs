//! Tries a user's own helper as a conforming host would run it. No value is printed or stored.

mod attempt;
mod output;
mod points;

use std::collections::BTreeSet;
use std::ffi::OsString;

use anyhow::Result;
use hostcheck_reference::helper::Resources;

use self::attempt::Attempt;
pub use self::points::{Point, Topic};
use crate::sandbox::Interruption;

pub struct Helper<'a> {
    /// One word is a shell command. Several are a program and its arguments.
    pub words: &'a [String],
    pub interruption: &'a Interruption,
    pub runs: usize,
}

impl Helper<'_> {
    /// It runs twice, since a helper that lacks a variable may go on and print less.
    pub async fn check(&mut self, finds_variables: bool) -> Result<Vec<Point>> {
        let (cleared, others) = (self.run(&[]).await?, other_variables());
        let inherited = self.run(&others).await?;
        if cleared.does_as_well_as(&inherited, &others) {
            let works = Point::passed(
                Topic::Environment,
                "It prints the same headers in a cleared environment.",
            );
            return Ok([cleared.points(), vec![works]].concat());
        }
        if !inherited.works() {
            return Ok(inherited.points());
        }
        let needed =
            if finds_variables { Some(self.needed_among(others, &inherited).await?) } else { None };
        Ok([inherited.points(), vec![Point::needs_variables(&cleared, needed)]].concat())
    }

    /// Drops half of the variables at a time, then a quarter, and so on down to one.
    async fn needed_among(
        &mut self,
        all: Vec<OsString>,
        inherited: &Attempt,
    ) -> Result<Vec<OsString>> {
        let mut kept = all.clone();
        let mut size = kept.len();
        while size > 1 {
            size = size.div_ceil(2);
            let mut start = 0;
            while start < kept.len() {
                let mut fewer = kept.clone();
                fewer.drain(start..kept.len().min(start + size));
                if self.run(&fewer).await?.does_as_well_as(inherited, &all) {
                    kept = fewer;
                } else {
                    start += size;
                }
            }
        }
        Ok(kept)
    }

    async fn run(&mut self, more_variables: &[OsString]) -> Result<Attempt> {
        self.runs += 1;
        let allowed = Resources::default().environment.into_iter().map(OsString::from);
        let names: Vec<_> = allowed.chain(more_variables.iter().cloned()).collect();
        Attempt::make(self.words, &names, self.interruption).await
    }
}

/// Those of the user's shell that a conforming host keeps from a helper.
fn other_variables() -> Vec<OsString> {
    let mut names: BTreeSet<_> = std::env::vars_os().map(|(name, _)| name).collect();
    for allowed in Resources::default().environment {
        names.remove(&OsString::from(allowed));
    }
    names.into_iter().collect()
}
