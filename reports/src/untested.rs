//! What a run did not test, and why.

use std::cmp::Reverse;

use crate::{Gap, ScenarioResult, Verdict, counted};

use crate::summary::{Summary, alike};

const REQUIREMENTS_NAMED: usize = 4;
const UNSEEN_NAMED: usize = 10;

/// The cases that went untested for one reason.
pub(crate) struct Untested<'a> {
    pub label: &'static str,
    pub reason: &'a str,
    pub cases: usize,
    /// None for those that were left out of the run.
    pub results: Vec<&'a ScenarioResult>,
}

impl<'a> Summary<'a> {
    /// What turns a run red comes first, and then the largest.
    pub fn untested(&self) -> Vec<Untested<'a>> {
        let mut all = Vec::new();
        for verdict in [Verdict::Error, Verdict::Inconclusive, Verdict::Unsupported] {
            // A case of the other policy often cannot arise in this host at all.
            let rows = self.rows.iter().filter(|row| {
                verdict != Verdict::Inconclusive
                    || row.findings.is_empty()
                    || row.info.profile != self.other_policy()
            });
            let results: Vec<_> = rows.flat_map(|row| row.with(verdict)).collect();
            for results in alike(&results) {
                let (label, reason) = (label_of(results[0]), results[0].sentence());
                all.push(Untested { label, reason, cases: results.len(), results });
            }
        }
        for left_out in &self.run.left_out {
            let (reason, cases) = (&left_out.reason, left_out.scenarios);
            all.push(Untested { label: "Left out", reason, cases, results: Vec::new() });
        }
        all.sort_by_key(|untested| {
            (untested.example_of_doubt().is_none(), Reverse(untested.cases))
        });
        all
    }

    /// A sentence for each thing that could not be searched for secrets.
    pub fn unsearched(&self) -> Vec<String> {
        let (all, mut sentences) = (self.run.all_unseen(), Vec::new());
        for &unseen in all.iter().take(UNSEEN_NAMED) {
            let mut sentence = format!("{}: {unseen}.", unseen.label());
            let mut affected =
                self.run.scenarios.iter().filter(|result| result.unseen.contains(unseen));
            if let Some(first) = affected.next() {
                sentence += &format!(
                    " That was in {}, such as `{}`.",
                    counted(1 + affected.count(), "scenario"),
                    first.id
                );
            }
            sentences.push(sentence);
        }
        let more = all.len() - sentences.len();
        sentences.extend(
            (more > 0).then(|| format!("{more} more are listed in `run.json`, under `unseen`.")),
        );
        let spots = self.run.blind_spots.iter();
        sentences
            .extend(spots.map(|spot| format!("As it was run, hostcheck could not search {spot}.")));
        sentences
    }
}

impl<'a> Untested<'a> {
    /// An example, if these turn the run red.
    pub fn example_of_doubt(&self) -> Option<&'a ScenarioResult> {
        self.results.first().copied().filter(|result| result.verdict.is_bad())
    }

    pub fn is_by_design(&self) -> bool {
        self.results.first().is_some_and(|result| result.is_by_design())
    }

    /// Such as `7 cases of scope.applied, static.applied`.
    pub fn extent(&self) -> String {
        let mut named: Vec<_> =
            self.results.iter().map(|result| result.requirement.as_str()).collect();
        named.dedup();
        let others = named.split_off(named.len().min(REQUIREMENTS_NAMED)).len();
        let mut extent = counted(self.cases, "case");
        if !named.is_empty() {
            extent += &format!(" of {}", named.join(", "));
        }
        if others > 0 {
            extent += &format!(" and {others} more");
        }
        extent
    }
}

fn label_of(result: &ScenarioResult) -> &'static str {
    match (result.verdict, result.gap) {
        (Verdict::Error, _) => "Could not be tested",
        (Verdict::Inconclusive, _) => "Inconclusive",
        (_, Some(Gap::HostLacks)) => "The host lacks it",
        (_, Some(Gap::AdapterCannot)) => "Not driven",
        (_, Some(Gap::NotForThisHost)) => "Not for this host",
        (_, Some(Gap::ByDesign)) => "By design",
        (_, None) => "Unsupported",
    }
}
