//! The one comparer: how a run departs from what was accepted. The gate, `diff` and `bisect` use it.

use hostcheck_protocol::current::HelperForm;

use crate::baseline::{Pairs, matches};
use crate::{
    Baseline, Coverage, Entry, Finding, Gap, Run, Sealing, Verdict, requirement_of, visible,
};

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
    /// It exposes no secret, and lies outside the profiles that the host is held to.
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
        let (pairs, mut changes) = (Pairs::of(&self.accept, &run.findings), Vec::new());
        for (finding, positions) in run.findings.iter().zip(&pairs.entries) {
            let entries = Vec::from_iter(positions.iter().map(|&position| &self.accept[position]));
            changes.extend(unaccepted_part_of(finding, &entries, run));
        }
        changes.extend(self.changed_results(run));
        let unsearched = self.newly_unsearched(run);
        for (entry, findings) in self.accept.iter().zip(&pairs.findings) {
            let may_be_unseen = !unsearched.is_empty() && entry.way_out.is_some();
            changes.extend(self.outdated_parts_of(entry, findings, may_be_unseen, run));
        }
        changes.extend(unsearched);
        changes.extend(self.changed_terms(run));
        changes
    }

    /// Where the run saw less than the one that wrote the baseline.
    fn newly_unsearched(&self, run: &Run) -> Vec<Change> {
        let mut changes = Vec::new();
        for unseen in run.all_unseen().into_iter().filter(|unseen| !self.accepts_unseen(unseen)) {
            let text = format!("this was not searched for secrets: {unseen}");
            changes.push(Change::new(ChangeKind::NewDoubt, text));
        }
        if self.sealing.is_some_and(Sealing::sees_outside_addresses)
            && !run.sealing.sees_outside_addresses()
        {
            let text =
                format!("outside addresses are no longer searched: the run was {}", run.sealing);
            changes.push(Change::new(ChangeKind::LessCoverage, text));
        }
        changes
    }

    fn changed_results(&self, run: &Run) -> Vec<Change> {
        let mut changes = Vec::new();
        for result in &run.scenarios {
            let is_held = run.is_held_to(&result.requirement);
            let was_driven = is_held && self.driven.contains(&result.id);
            let (verdict, sentence) = result.beside_findings();
            let kind = match verdict {
                Verdict::Inconclusive => ChangeKind::NewDoubt,
                Verdict::Error => ChangeKind::NewError,
                // What the host declares is compared by itself.
                Verdict::Unsupported
                    if was_driven
                        && !matches!(result.gap, Some(Gap::NotForThisHost | Gap::ByDesign)) =>
                {
                    ChangeKind::LessCoverage
                }
                _ => continue,
            };
            if self.accept.iter().any(|entry| entry.excuses(result)) {
                continue;
            }
            let text = match result.verdict {
                Verdict::Fail => {
                    format!("{} fails, and is tested only in part: {sentence}", result.id)
                }
                _ => format!("{} is now `{verdict}`: {sentence}", result.id),
            };
            changes.push(Change { is_optional: !is_held, ..Change::new(kind, text) });
        }
        let is_left_out = |id: &&String| run.coverage.get(*id) == Some(&Coverage::NotChosen);
        let left_out = Vec::from_iter(self.driven.iter().filter(is_left_out));
        if !left_out.is_empty() {
            changes.push(Change::new(ChangeKind::NotRun, named(&left_out)));
        }
        changes
    }

    /// `findings` are those that `entry` is about. A leak that `may_be_unseen` is not known to be gone.
    fn outdated_parts_of(
        &self,
        entry: &Entry,
        findings: &[&Finding],
        may_be_unseen: bool,
        run: &Run,
    ) -> Vec<Change> {
        let (mut gone, mut lost, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for case in entry.cases.iter().filter(|case| !entry.shows_in(case, findings, run)) {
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
        if findings.is_empty()
            && entry.also_in.iter().all(|family| self.was_tried_again(family, run))
        {
            gone.extend(&entry.also_in);
        }
        let unsearched = if may_be_unseen { std::mem::take(&mut gone) } else { Vec::new() };

        let Entry { requirement, reason, .. } = entry;
        let parts = [
            (ChangeKind::Gone, gone, "no longer happens in"),
            (ChangeKind::LessCoverage, lost, "is no longer tested in"),
            (ChangeKind::LessCoverage, unsearched, "may have gone unseen in"),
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

    /// Whether `run` judged all the scenarios of a requirement that could have shown a finding.
    fn was_tried_again(&self, family: &str, run: &Run) -> bool {
        let mut driven = self.driven.iter().filter(|id| requirement_of(id) == family).peekable();
        run.has_tried_all(family, &self.profiles)
            || (driven.peek().is_some()
                && driven.all(|id| run.coverage.get(id) == Some(&Coverage::Judged)))
    }

    fn changed_terms(&self, run: &Run) -> Vec<Change> {
        let (host, mut dropped) = (&run.host, Vec::new());
        for profile in &self.profiles {
            if !host.claims.contains(profile) && !run.profiles.contains(profile) {
                dropped.push(format!("claims the profile `{profile}`"));
            }
        }
        let revisions = self.revisions.iter().filter(|revision| !host.revisions.contains(revision));
        dropped.extend(revisions.map(|revision| format!("declares MCP {revision}")));
        let capabilities = self.capabilities.difference(&host.capabilities);
        dropped.extend(
            capabilities.map(|capability| format!("declares the capability `{capability}`")),
        );
        if (self.helper_prints, host.helper_prints) == (Some(HelperForm::Object), HelperForm::Value)
        {
            dropped
                .push("declares that a helper prints an object, which leaves scenarios out".into());
        }
        if (self.logs_in, run.logs_in) == (Some(true), Some(false)) {
            dropped.push("completes a plain OAuth login, which leaves scenarios out".into());
        }
        let less =
            |what| Change::new(ChangeKind::LessCoverage, format!("the adapter no longer {what}"));
        let mut changes = Vec::from_iter(dropped.iter().map(less));
        if (self.runs_once, host.runs_once) == (Some(false), Some(true)) {
            let text = "the adapter now declares `runs_once`, so a scenario with several servers or later steps is left out";
            changes.push(Change::new(ChangeKind::LessCoverage, text.into()));
        }

        let Some(listed) = &self.host else { return changes };
        if *listed != visible(&host.name) {
            let text =
                format!("it is for the host `{listed}`, and this run tested `{}`", host.name);
            changes.push(Change::new(ChangeKind::Mismatch, text));
        }
        if self.own_limits != host.own_limits {
            let [now, before] =
                [&host.own_limits, &self.own_limits].map(|limits| match limits.join(", ") {
                    none if none.is_empty() => "the usual ones".into(),
                    own => own,
                });
            let text =
                format!("the host declares other limits than before. Now: {now}. Before: {before}");
            changes.push(Change::new(ChangeKind::Mismatch, text));
        }
        changes
    }
}

/// `entries` are those that are about `finding`.
fn unaccepted_part_of(finding: &Finding, entries: &[&Entry], run: &Run) -> Option<Change> {
    let is_accepted = |id: &&String| entries.iter().any(|entry| entry.accepts(finding, id));
    let new = Vec::from_iter(finding.scenarios.iter().filter(|id| !is_accepted(id)));
    if new.is_empty() {
        return None;
    }
    let Finding { severity, requirement, did, exposure, .. } = finding;
    let widened = entries.iter().map(|entry| exposure.beyond(&entry.exposure)).min_by_key(Vec::len);
    let is_split = entries.iter().any(|entry| {
        new.iter().all(|id| entry.lists(id)) && !exposure.beyond(&entry.exposure).is_empty()
    });
    let text = match widened.filter(|clauses| !clauses.is_empty()) {
        Some(clauses) => format!(
            "a known leak for {requirement} has widened, as {}: {did}",
            clauses.join(", and ")
        ),
        None if is_split => format!(
            "a leak has one `exposure` for all its cases, the widest, and the entry for {} lists a narrower one: {did}",
            named(&new)
        ),
        None => format!("a new {severity} finding for {requirement}, in {}: {did}", named(&new)),
    };
    Some(Change { is_optional: !run.counts(finding), ..Change::new(ChangeKind::NewFinding, text) })
}

impl Run {
    fn has_failed(&self, scenario: &str) -> bool {
        self.result(scenario).is_some_and(|result| result.verdict == Verdict::Fail)
    }

    /// Whether the scenarios of a requirement had their chance. A lone star, which stands for
    /// scenarios that are not known, takes a whole run of `profiles`. Any other pattern is for what comes and goes.
    pub(crate) fn has_tried_all(&self, family: &str, profiles: &[String]) -> bool {
        if family.contains('*') {
            return family == "*"
                && self.is_whole()
                && profiles.iter().all(|profile| self.profiles.contains(profile));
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
