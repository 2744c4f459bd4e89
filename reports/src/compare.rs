//! The one comparer: how a run departs from what was accepted. The gate, `diff` and `bisect` use it.

use hostcheck_protocol::current::HelperForm;

use crate::baseline::matches;
use crate::{Baseline, Coverage, Entry, Finding, Gap, Run, Verdict, requirement_of, visible};

const IDS_NAMED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChangeKind {
    /// A finding that is not accepted, or not in this scenario, or not this grave.
    NewFinding,
    NewDoubt,
    NewError,
    LessCoverage,
    /// A scenario that was driven before was not chosen.
    NotRun,
    /// An entry no longer happens.
    Gone,
    /// It is for another host, other limits or another suite.
    Mismatch,
}

#[derive(Debug, PartialEq)]
pub struct Change {
    pub kind: ChangeKind,
    pub text: String,
    /// It is no leak, and lies outside the profiles that the host is held to.
    pub is_optional: bool,
}

impl Change {
    pub(crate) fn new(kind: ChangeKind, text: String) -> Self {
        Self { kind, text: visible(&text), is_optional: false }
    }

    /// A user who narrows a run knows that the rest did not run.
    pub fn fails_gate(&self) -> bool {
        !self.is_optional && self.kind != ChangeKind::NotRun
    }
}

impl Baseline {
    pub fn compare(&self, run: &Run) -> Vec<Change> {
        let mut changes =
            Vec::from_iter(run.findings.iter().filter_map(|one| self.new_in(one, run)));
        changes.extend(self.changed_results(run));
        for unseen in run.all_unseen() {
            if !self.accepts_unseen(unseen) {
                changes.push(Change::new(
                    ChangeKind::NewDoubt,
                    format!("this was not searched for secrets: {unseen}"),
                ));
            }
        }
        changes.extend(self.accept.iter().flat_map(|entry| self.outdated_parts_of(entry, run)));
        changes.extend(self.changed_terms(run));
        changes
    }

    fn new_in(&self, finding: &Finding, run: &Run) -> Option<Change> {
        let is_accepted = |id: &&String| self.accept.iter().any(|entry| entry.accepts(finding, id));
        let new = Vec::from_iter(finding.scenarios.iter().filter(|id| !is_accepted(id)));
        if new.is_empty() {
            return None;
        }
        let Finding { severity, requirement, did, .. } = finding;
        let text = format!("a new {severity} finding for {requirement}, in {}: {did}", named(&new));
        Some(Change {
            is_optional: !run.counts(finding),
            ..Change::new(ChangeKind::NewFinding, text)
        })
    }

    fn changed_results(&self, run: &Run) -> Vec<Change> {
        let mut changes = Vec::new();
        for result in &run.scenarios {
            let is_held = run.is_held_to(&result.requirement);
            let was_driven = is_held && self.driven.contains(&result.id);
            let kind = match result.verdict {
                _ if self.accept.iter().any(|entry| entry.excuses(result)) => continue,
                Verdict::Inconclusive => ChangeKind::NewDoubt,
                Verdict::Error => ChangeKind::NewError,
                // What the host declares is compared by itself.
                Verdict::Unsupported if was_driven && result.gap != Some(Gap::NotForThisHost) => {
                    ChangeKind::LessCoverage
                }
                _ => continue,
            };
            let text = format!("{} is now `{}`: {}", result.id, result.verdict, result.sentence());
            changes.push(Change { is_optional: !is_held, ..Change::new(kind, text) });
        }
        let is_left_out = |id: &&String| run.coverage.get(*id) == Some(&Coverage::NotChosen);
        let left_out = Vec::from_iter(self.driven.iter().filter(is_left_out));
        if !left_out.is_empty() {
            changes.push(Change::new(ChangeKind::NotRun, named(&left_out)));
        }
        changes
    }

    fn outdated_parts_of(&self, entry: &Entry, run: &Run) -> Vec<Change> {
        let (mut gone, mut lost, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for case in entry.cases.iter().filter(|case| !entry.shows_in(run, case)) {
            match run.coverage.get(case) {
                None if !run.coverage.keys().any(|id| matches(case, id)) => unknown.push(case),
                Some(Coverage::Judged)
                    if entry.verdict == Verdict::Fail || !run.has_failed(case) =>
                {
                    gone.push(case)
                }
                Some(Coverage::DoesNotApply | Coverage::CannotBeDriven)
                    if entry.verdict == Verdict::Fail =>
                {
                    lost.push(case)
                }
                _ => {}
            }
        }
        let is_seen = run.findings.iter().any(|finding| entry.is_about(finding));
        if !is_seen && entry.also_in.iter().all(|family| run.has_tried_all(family, &self.profiles))
        {
            gone.extend(&entry.also_in);
        }

        let Entry { requirement, reason, .. } = entry;
        let parts = [
            (ChangeKind::Gone, gone, "no longer happens in"),
            (ChangeKind::LessCoverage, lost, "is no longer tested in"),
            (ChangeKind::Mismatch, unknown, "names a scenario that does not exist,"),
        ];
        let is_optional = entry.way_out.is_none()
            && !run.is_held_to(requirement)
            && run.info(requirement).is_some();
        let mut changes = Vec::new();
        for (kind, ids, what) in parts.into_iter().filter(|(_, ids, _)| !ids.is_empty()) {
            let text = format!("what was known for {requirement} {what} {}: {reason}", named(&ids));
            changes.push(Change { is_optional, ..Change::new(kind, text) });
        }
        changes
    }

    fn changed_terms(&self, run: &Run) -> Vec<Change> {
        let (host, mut dropped) = (&run.host, Vec::new());
        for profile in &self.profiles {
            if !host.claims.contains(profile) && !run.profiles.contains(profile) {
                dropped.push(format!("claims the profile `{profile}`"));
            }
        }
        let revisions = self.revisions.iter().filter(|one| !host.revisions.contains(one));
        dropped.extend(revisions.map(|revision| format!("declares MCP {revision}")));
        let capabilities = self.capabilities.difference(&host.capabilities);
        dropped.extend(capabilities.map(|one| format!("declares the capability `{one}`")));
        if (self.helper_prints, host.helper_prints) == (Some(HelperForm::Object), HelperForm::Value)
        {
            dropped
                .push("declares that a helper prints an object, which leaves scenarios out".into());
        }
        let less =
            |what| Change::new(ChangeKind::LessCoverage, format!("the adapter no longer {what}"));
        let mut changes = Vec::from_iter(dropped.iter().map(less));

        let Some(listed) = &self.host else { return changes };
        if *listed != visible(&host.name) {
            let text =
                format!("it is for the host `{listed}`, and this run tested `{}`", host.name);
            changes.push(Change::new(ChangeKind::Mismatch, text));
        }
        if self.own_limits != host.own_limits {
            let text = "the host declares other limits than before".into();
            changes.push(Change::new(ChangeKind::Mismatch, text));
        }
        changes
    }
}

impl Entry {
    /// Whether what it accepts happened in that scenario, however grave it was.
    pub(crate) fn shows_in(&self, run: &Run, case: &str) -> bool {
        match self.verdict {
            Verdict::Fail => {
                run.findings.iter().any(|one| one.fails.contains(case) && self.is_about(one))
            }
            other => run.scenarios.iter().any(|one| one.id == case && one.verdict == other),
        }
    }
}

impl Run {
    fn has_failed(&self, scenario: &str) -> bool {
        self.findings.iter().any(|finding| finding.fails.contains(scenario))
    }

    /// Whether the scenarios of a requirement had their chance. Which of them a pattern was meant
    /// for is not known, so it takes a whole run of `profiles`.
    pub(crate) fn has_tried_all(&self, family: &str, profiles: &[String]) -> bool {
        if family.contains('*') {
            return self.is_whole() && profiles.iter().all(|one| self.profiles.contains(one));
        }
        let was_tried = |row| !matches!(row, Coverage::NotChosen | Coverage::Broke);
        self.coverage.keys().any(|id| requirement_of(id) == family)
            && self.coverage_of(family).all(was_tried)
    }
}

fn named(ids: &[&String]) -> String {
    let first = Vec::from_iter(ids.iter().take(IDS_NAMED).map(|id| id.as_str())).join(", ");
    match ids.len().saturating_sub(IDS_NAMED) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}
