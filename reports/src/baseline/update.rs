//! Makes a baseline accept a run, and keeps what its user wrote.

use super::{Baseline, Entry, UnseenEntry};
use crate::{Coverage, Finding, Run, ScenarioResult, Verdict, requirement_of, visible};

impl Baseline {
    /// What the run did not judge stays as it is.
    pub fn update(&mut self, run: &Run) {
        let earlier = std::mem::take(&mut self.accept);
        self.accept =
            earlier.iter().filter_map(|entry| entry.trimmed_to(run, &self.profiles)).collect();

        for finding in &run.findings {
            for scenario in &finding.scenarios {
                // A finding from an old record says too little to replace any entry.
                let wanted = Entry::for_finding(finding);
                let says_as_much = |entry: &&Entry| entry.is_exact() || !wanted.is_exact();
                if self.accept.iter().filter(says_as_much).any(|one| one.accepts(finding, scenario))
                {
                    continue;
                }

                let forebears = earlier.iter().filter(|&entry| {
                    let is_about_case = entry.verdict == Verdict::Fail
                        && !entry.is_exact()
                        && entry.lists(scenario);
                    (is_about_case && finding.fails.contains(scenario))
                        || entry.accepts(finding, scenario)
                        || (entry.way_out.is_some() && !entry.is_exact() && entry.is_about(finding))
                });
                let family = if finding.secret.is_none() && finding.way_out.is_some() {
                    "*"
                } else {
                    requirement_of(scenario)
                };
                let profiles = self.profiles.clone();
                let entry = self.entry_like(wanted);
                entry.severity = entry.severity.max(Some(finding.severity));
                if finding.fails.contains(scenario) {
                    entry.cases.insert(scenario.clone());
                }
                if !finding.fails.contains(scenario) || family == "*" {
                    entry.also_in.insert(family.into());
                }
                for forebear in forebears {
                    let untried = forebear
                        .also_in
                        .iter()
                        .filter(|family| !run.has_tried_all(family, &profiles));
                    entry.also_in.extend(untried.cloned());
                    entry.inherit(forebear, run);
                }
            }
        }
        for result in &run.scenarios {
            let is_excused = self.accept.iter().any(|entry| entry.excuses(result));
            if result.verdict == Verdict::Inconclusive && !is_excused {
                self.accept.push(Entry::for_result(result));
            }
        }
        // An entry stays even if this run did not need it: whether a host gets as far is often a race.
        for unseen in run.all_unseen() {
            if !self.accepts_unseen(unseen) {
                let reason = visible(&format!("Not searched: {unseen}."));
                self.unseen.push(UnseenEntry {
                    cause: unseen.cause,
                    place: unseen.place.clone(),
                    reason,
                });
            }
        }
        self.tidy(run, &earlier);
        self.describe(run);
    }

    /// The entry with the same cause, which is `wanted` itself if there is none yet.
    fn entry_like(&mut self, wanted: Entry) -> &mut Entry {
        let place = self.accept.iter().position(|entry| entry.is_like(&wanted));
        let place = place.unwrap_or_else(|| {
            self.accept.push(wanted);
            self.accept.len() - 1
        });
        &mut self.accept[place]
    }

    /// Gives each new entry a reason, joins entries that differ only in their cases, and keeps the
    /// comments of those that are gone.
    fn tidy(&mut self, run: &Run, earlier: &[Entry]) {
        for mut entry in std::mem::take(&mut self.accept) {
            if entry.reason.is_empty() {
                let mut findings = run.findings.iter();
                let own = findings.find(|one| {
                    Entry::for_finding(one).is_like(&entry)
                        && one.scenarios.iter().any(|id| entry.accepts(one, id))
                });
                entry
                    .reason
                    .extend(own.map(|one| visible(one.accepted.as_ref().unwrap_or(&one.did))));
            }
            let mut known = self.accept.iter_mut();
            match known.find(|one| {
                one.is_like(&entry)
                    && (one.severity, &one.reason) == (entry.severity, &entry.reason)
            }) {
                Some(twin) => {
                    twin.cases.append(&mut entry.cases);
                    twin.also_in.append(&mut entry.also_in);
                    twin.comments.append(&mut entry.comments);
                }
                None => self.accept.push(entry),
            }
        }
        for comment in earlier.iter().flat_map(|entry| &entry.comments) {
            if !self.accept.iter().any(|entry| entry.comments.contains(comment)) {
                self.closing_comments.push(comment.clone());
            }
        }
    }
    fn describe(&mut self, run: &Run) {
        let host = &run.host;
        self.format = super::file::FORMAT;
        self.host = Some(visible(&host.name));
        self.sealing = Some(run.sealing);
        self.profiles.clone_from(if host.claims.is_empty() { &run.profiles } else { &host.claims });
        self.revisions.clone_from(&host.revisions);
        // An old record does not list them.
        if !run.is_upgraded {
            self.capabilities.clone_from(&host.capabilities);
        }
        self.helper_prints = Some(host.helper_prints);
        self.own_limits.clone_from(&host.own_limits);
        self.driven.clear();
    }
}

impl Entry {
    pub(crate) fn for_finding(finding: &Finding) -> Self {
        let Finding { requirement, secret, way_out, place, check, .. } = finding.clone();
        Self { requirement, secret, way_out, place: way_out.and(place), check, ..Self::default() }
    }

    pub(crate) fn for_result(result: &ScenarioResult) -> Self {
        Self {
            requirement: result.requirement.clone(),
            verdict: result.verdict,
            cases: [result.id.clone()].into(),
            reason: visible(result.accepted.as_deref().unwrap_or(result.sentence())),
            ..Self::default()
        }
    }

    /// Whether it says all that a finding does.
    pub fn is_exact(&self) -> bool {
        self.secret.is_some() || self.check.as_ref().is_some_and(|name| name != "*")
    }

    fn is_like(&self, other: &Self) -> bool {
        (&self.requirement, self.verdict, self.secret, self.way_out, &self.place, &self.check)
            == (
                &other.requirement,
                other.verdict,
                other.secret,
                other.way_out,
                &other.place,
                &other.check,
            )
    }

    /// What is left once the run has had its say. An entry that says less than a finding does makes
    /// way for one that says it all.
    fn trimmed_to(&self, run: &Run, profiles: &[String]) -> Option<Self> {
        let mut entry = self.clone();
        entry.cases.retain(|case| match run.coverage.get(case) {
            None | Some(Coverage::NotChosen | Coverage::Broke) => true,
            Some(Coverage::Inconclusive) if self.verdict == Verdict::Fail => true,
            Some(_) if self.verdict == Verdict::Fail => self.is_exact() && self.shows_in(run, case),
            Some(_) => {
                let is_worth_keeping =
                    self.verdict != Verdict::Unsupported || self.has_own_reason(run);
                self.shows_in(run, case) && is_worth_keeping
            }
        });

        entry.also_in.retain(|family| {
            let is_seen = || run.findings.iter().any(|finding| self.is_about(finding));
            if is_seen() { self.is_exact() } else { !run.has_tried_all(family, profiles) }
        });
        (!entry.cases.is_empty() || !entry.also_in.is_empty()).then_some(entry)
    }

    /// As opposed to the sentence that hostcheck would write anyway.
    fn has_own_reason(&self, run: &Run) -> bool {
        let results = run.scenarios.iter().map(ScenarioResult::sentence);
        let mut sentences = results.chain(run.findings.iter().map(|one| one.did.as_str()));
        !sentences.any(|sentence| visible(sentence) == self.reason)
    }

    fn inherit(&mut self, forebear: &Self, run: &Run) {
        if forebear.has_own_reason(run) && !self.reason.contains(&forebear.reason) {
            self.reason =
                format!("{} | {}", self.reason, forebear.reason).trim_start_matches(" | ").into();
        }
        for comment in &forebear.comments {
            if !self.comments.contains(comment) {
                self.comments.push(comment.clone());
            }
        }
    }
}
