//! Makes a baseline accept a run, and keeps what its user wrote.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Baseline, Entry, Pairs, UnseenEntry};
use crate::{
    Cause, Coverage, Exposure, Finding, Run, ScenarioResult, Verdict, requirement_of, visible,
};

/// The entries of a baseline while they are rewritten.
struct Update<'a> {
    run: &'a Run,
    profiles: &'a [String],
    /// The sentences that hostcheck writes where its user gives no reason.
    default_reasons: HashSet<String>,
    /// The earlier entries that do not name their cause. Exact ones replace them, and inherit from them.
    vague: Vec<&'a Entry>,
    /// Begins with the earlier entries, in their order.
    entries: Vec<Entry>,
    by_cause: HashMap<Cause, usize>,
}

impl Baseline {
    /// What the run did not judge stays as it is.
    pub fn update(&mut self, run: &Run) {
        let earlier = std::mem::take(&mut self.accept);
        let (mut update, pairs) =
            (Update::new(run, &self.profiles, &earlier), Pairs::of(&earlier, &run.findings));
        for (entry, findings) in earlier.iter().zip(&pairs.findings) {
            update.keep(entry, findings);
        }
        for (finding, positions) in run.findings.iter().zip(&pairs.entries) {
            update.accept_finding(finding, positions);
        }
        for result in &run.scenarios {
            if result.beside_findings().0 == Verdict::Inconclusive {
                update.accept_doubt(result);
            }
        }
        self.accept = deduplicate(update.entries);

        let kept = HashSet::<_>::from_iter(self.accept.iter().flat_map(|entry| &entry.comments));
        let comments = earlier.iter().flat_map(|entry| &entry.comments);
        self.closing_comments.extend(comments.filter(|comment| !kept.contains(comment)).cloned());

        // An entry stays even if this run did not need it: whether a host gets as far is often a race.
        for unseen in run.all_unseen() {
            if !self.accepts_unseen(unseen) {
                self.unseen.push(UnseenEntry {
                    cause: unseen.cause,
                    place: unseen.place.clone(),
                    reason: visible(&format!("Not searched: {unseen}.")),
                    comments: Vec::new(),
                });
            }
        }
        self.describe(run);
    }

    fn describe(&mut self, run: &Run) {
        let host = &run.host;
        self.format = super::file::FORMAT;
        self.host = Some(visible(&host.name));
        self.sealing = Some(run.sealing);
        self.profiles.clone_from(if host.claims.is_empty() { &run.profiles } else { &host.claims });
        self.revisions.clone_from(&host.revisions);
        if !run.lacks_capabilities {
            self.capabilities.clone_from(&host.capabilities);
        }
        self.helper_prints = Some(host.helper_prints);
        self.runs_once = host.runs_once.or(self.runs_once);
        self.logs_in = run.logs_in.or(self.logs_in);
        self.own_limits.clone_from(&host.own_limits);
        self.driven.clear();
    }
}

impl<'a> Update<'a> {
    fn new(run: &'a Run, profiles: &'a [String], earlier: &'a [Entry]) -> Self {
        let results = run.scenarios.iter().map(ScenarioResult::sentence);
        let findings = run.findings.iter().map(|finding| finding.did.as_str());
        Self {
            run,
            profiles,
            default_reasons: results.chain(findings).map(visible).collect(),
            vague: earlier.iter().filter(|entry| !entry.is_exact()).collect(),
            entries: Vec::new(),
            by_cause: HashMap::new(),
        }
    }

    /// Keeps the cases of an earlier entry that still happen, or that the run did not judge.
    fn keep(&mut self, earlier: &Entry, findings: &[&Finding]) {
        let (run, mut entry) = (self.run, earlier.clone());
        entry.cases.retain(|case| {
            let is_excused = || run.result(case).is_some_and(|result| earlier.excuses(result));
            match (run.coverage.get(case), earlier.verdict) {
                (None | Some(Coverage::NotChosen | Coverage::Broke), _) => true,
                (Some(Coverage::Inconclusive), Verdict::Fail) => true,
                (_, Verdict::Fail) => earlier.is_exact() && earlier.shows_in(case, findings, run),
                (_, Verdict::Inconclusive) => earlier.is_exact() && is_excused(),
                _ => is_excused() && !self.default_reasons.contains(&earlier.reason),
            }
        });
        entry.also_in.retain(|family| match findings {
            [] => !run.has_tried_all(family, self.profiles),
            _ => earlier.is_exact(),
        });
        // The limits of a pattern are its user's. Only a run of all its profiles shows that a leak has narrowed.
        let is_literal = findings.iter().all(|finding| finding.cause() == earlier.cause());
        let exposures = findings.iter().map(|finding| finding.exposure);
        let seen = exposures.fold(Exposure::default(), Exposure::union);
        let is_whole = || run.has_tried_all("*", self.profiles);
        if earlier.is_exact() && !seen.is_unknown() && (is_literal || earlier.exposure.is_unknown())
        {
            entry.exposure = if is_whole() { seen } else { seen.union(earlier.exposure) };
        }
        let gravest = findings.iter().map(|finding| finding.severity).max();
        if earlier.is_exact() && is_literal && gravest.is_some() && is_whole() {
            entry.severity = entry.severity.min(gravest);
        }
        if entry.verdict == Verdict::Fail && (earlier.is_exact() || !entry.is_empty()) {
            self.by_cause.entry(entry.cause()).or_insert(self.entries.len());
        }
        self.entries.push(entry);
    }

    /// `positions` are those of the earlier entries that are about it.
    fn accept_finding(&mut self, finding: &Finding, positions: &[usize]) {
        let wanted = Entry::for_finding(finding);
        let mut unaccepted = Vec::from_iter(&finding.scenarios);
        for entry in positions.iter().map(|&position| &self.entries[position]) {
            if entry.is_exact() || !wanted.is_exact() {
                unaccepted.retain(|scenario| !entry.accepts(finding, scenario));
            }
        }
        if unaccepted.is_empty() {
            return;
        }
        let position = *self.by_cause.entry(wanted.cause()).or_insert(self.entries.len());
        if position == self.entries.len() {
            self.entries.push(wanted);
        }
        let entry = &mut self.entries[position];
        entry.severity = entry.severity.max(Some(finding.severity));
        for &scenario in &unaccepted {
            if finding.fails.contains(scenario) {
                entry.cases.insert(scenario.clone());
            } else {
                entry.also_in.insert(requirement_of(scenario).into());
            }
        }
        // Without its secret, a leak does not say where else it shows.
        if finding.is_leak() && finding.secret.is_none() {
            entry.also_in = ["*".into()].into();
        }
        for vague in self.vague.iter().filter(|vague| vague.covered(finding, &unaccepted)) {
            let families = vague.also_in.iter().cloned();
            entry
                .also_in
                .extend(families.filter(|family| !self.run.has_tried_all(family, self.profiles)));
            entry.inherit(vague, &self.default_reasons);
        }
        if entry.reason.is_empty() {
            entry.reason = visible(finding.accepted.as_ref().unwrap_or(&finding.did));
        }
    }

    fn accept_doubt(&mut self, result: &ScenarioResult) {
        if self.entries.iter().any(|entry| entry.excuses(result)) {
            return;
        }
        let mut entry = Entry::for_result(result);
        let default_reason = std::mem::take(&mut entry.reason);
        for vague in self.vague.iter().filter(|vague| vague.excuses(result)) {
            entry.inherit(vague, &self.default_reasons);
        }
        if entry.reason.is_empty() {
            entry.reason = default_reason;
        }
        self.entries.push(entry);
    }
}

/// Drops the entries that accept nothing, and joins those that differ only in their cases.
fn deduplicate(entries: Vec<Entry>) -> Vec<Entry> {
    let (mut joined, mut positions) = (Vec::<Entry>::new(), HashMap::new());
    for mut entry in entries.into_iter().filter(|entry| !entry.is_empty()) {
        let key = (entry.cause(), entry.verdict, entry.severity, entry.reason.clone());
        let position = *positions.entry(key).or_insert(joined.len());
        match joined.get_mut(position) {
            Some(twin) => {
                twin.exposure = twin.exposure.union(entry.exposure);
                twin.cases.append(&mut entry.cases);
                twin.also_in.append(&mut entry.also_in);
                twin.comments.append(&mut entry.comments);
            }
            None => joined.push(entry),
        }
    }
    joined
}

impl Entry {
    fn for_finding(finding: &Finding) -> Self {
        Self {
            requirement: finding.requirement.clone(),
            secret: finding.secret,
            way_out: finding.way_out,
            place: finding.place.clone().filter(|_| finding.is_leak()),
            exposure: finding.exposure,
            check: finding.check.clone(),
            ..Self::default()
        }
    }

    pub(crate) fn for_result(result: &ScenarioResult) -> Self {
        let (verdict, sentence) = result.beside_findings();
        Self {
            requirement: result.requirement.clone(),
            verdict,
            check: result.unmet.clone(),
            cases: BTreeSet::from([result.id.clone()]),
            reason: visible(result.accepted.as_deref().unwrap_or(sentence)),
            ..Self::default()
        }
    }

    fn cause(&self) -> Cause {
        let Self { requirement, secret, way_out, place, check, .. } = self;
        Cause(requirement.clone(), *way_out, *secret, place.clone(), check.clone())
    }

    fn is_empty(&self) -> bool {
        self.cases.is_empty() && self.also_in.is_empty()
    }

    /// Whether this vague entry stood for `finding` in one of `scenarios`.
    fn covered(&self, finding: &Finding, scenarios: &[&String]) -> bool {
        let listed_failure =
            |scenario: &str| finding.fails.contains(scenario) && self.lists(scenario);
        self.verdict == Verdict::Fail
            && ((self.way_out.is_some() && self.is_about(finding))
                || scenarios.iter().any(|id| listed_failure(id) || self.accepts(finding, id)))
    }

    fn inherit(&mut self, vague: &Self, default_reasons: &HashSet<String>) {
        if !default_reasons.contains(&vague.reason) && !self.reason.contains(&vague.reason) {
            self.reason += if self.reason.is_empty() { "" } else { " | " };
            self.reason += &vague.reason;
        }
        for comment in &vague.comments {
            if !self.comments.contains(comment) {
                self.comments.push(comment.clone());
            }
        }
    }
}
