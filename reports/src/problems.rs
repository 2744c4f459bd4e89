//! The one ranked list of a report: a run's findings, with those of one cause told together.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use hostcheck_protocol::current::Profile;
use strum::{EnumMessage, IntoEnumIterator};

use crate::summary::Summary;
use crate::{Finding, Harm, Inherited, Moment, RequirementInfo, Severity, WayOut, counted};

const MOMENTS_SHOWN: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Category {
    Fault,
    /// It belongs to the `hardened` profile, or to one that the host does not claim.
    Optional,
    /// It belongs to the helper policy that the host does not follow.
    Choice,
}

/// The findings that one change to the host would mend.
pub(crate) struct Problem<'a> {
    /// Its place in the list, from 1.
    pub number: usize,
    pub category: Category,
    /// The gravest is first, and gives the evidence.
    pub findings: Vec<&'a Finding>,
    /// The requirement of the first.
    pub info: &'a RequirementInfo,
    /// What the host's maker says of it.
    pub intent: Option<&'a str>,
}

impl<'a> Summary<'a> {
    pub fn category_of(&self, finding: &Finding) -> Category {
        let profile = self.run.info(&finding.requirement).and_then(|info| info.profile);
        if finding.counts_everywhere() {
            Category::Fault
        } else if finding.harm.is_none() && profile.is_some() && profile == self.other_policy() {
            Category::Choice
        } else if profile == Some(Profile::Hardened) || !self.run.counts(finding) {
            Category::Optional
        } else {
            Category::Fault
        }
    }

    /// The gravest come first, and the choices of design last.
    pub(crate) fn rank_problems(&self) -> Vec<Problem<'a>> {
        let mut findings = Vec::from_iter(&self.run.findings);
        findings.sort_by_key(|finding| !finding.is_leak());
        let mut problems: Vec<Problem<'a>> = Vec::new();
        for finding in findings {
            let info = self.run.info(&finding.requirement).expect("a record is checked for that");
            let category = self.category_of(finding);
            match problems.iter_mut().find(|known| known.takes(finding, info, category)) {
                Some(known) => known.findings.push(finding),
                None => {
                    let mut ids = finding.fails.iter().chain([&finding.requirement]);
                    let intent = ids.find_map(|id| self.run.host.intent_behind(id));
                    problems.push(Problem {
                        number: 0,
                        category,
                        findings: vec![finding],
                        info,
                        intent,
                    });
                }
            }
        }
        problems.sort_by_cached_key(|problem| {
            (
                problem.is_choice(),
                Reverse(problem.severity()),
                problem.category,
                Reverse(problem.cases().len()),
            )
        });
        for (number, problem) in (1..).zip(&mut problems) {
            problem.number = number;
        }
        problems
    }

    pub fn problem_of(&self, finding: &Finding) -> &Problem<'a> {
        let holds = |problem: &&Problem<'_>| {
            problem.findings.iter().any(|member| std::ptr::eq(*member, finding))
        };
        self.problems.iter().find(holds).expect("every finding is in a problem")
    }

    /// All but the choices of design.
    pub fn faults(&self) -> impl Iterator<Item = &Problem<'a>> {
        self.problems.iter().filter(|problem| !problem.is_choice())
    }

    /// How many faults there are of each severity, from the gravest down.
    pub fn gravity(&self) -> Vec<(Severity, usize)> {
        let count =
            |severity| self.faults().filter(|problem| problem.severity() == severity).count();
        Severity::iter().rev().map(|severity| (severity, count(severity))).collect()
    }

    /// Such as `3 faults: 1 critical, 2 low.`
    pub fn headline(&self) -> String {
        let present = self.gravity().into_iter().filter(|(_, count)| *count > 0);
        let parts = Vec::from_iter(present.map(|(severity, count)| format!("{count} {severity}")));
        let result = match self.faults().count() {
            0 if self.judged() == 0 => "Nothing could be judged.".into(),
            0 => format!("No fault was seen in the {} judged.", counted(self.judged(), "scenario")),
            total => format!("{}: {}.", counted(total, "fault"), parts.join(", ")),
        };
        if self.run.sample { format!("This was only a sample. {result}") } else { result }
    }
}

impl<'a> Problem<'a> {
    fn takes(&self, finding: &Finding, info: &RequirementInfo, category: Category) -> bool {
        let root =
            |info: &RequirementInfo| info.shares_cause_with.clone().unwrap_or(info.id.clone());
        let lead = self.lead();
        let is_same_act = match (lead.way_out, finding.way_out) {
            (Some(way), Some(other)) => {
                let is_in_same_cases =
                    self.findings.iter().any(|member| member.scenarios == finding.scenarios);
                way == other && (lead.severity == finding.severity || is_in_same_cases)
            }
            // Following a redirect or an impostor is the step that leads to the leak.
            (Some(way), None) => {
                lead.harm == Some(Harm::SecretSent)
                    && way != WayOut::OutsideAddress
                    && category != Category::Choice
            }
            (None, _) => self.category == category,
        };
        is_same_act && root(self.info) == root(info)
    }

    pub fn lead(&self) -> &'a Finding {
        self.findings[0]
    }

    pub fn severity(&self) -> Severity {
        self.findings.iter().map(|member| member.severity).max().unwrap_or_default()
    }

    pub fn is_choice(&self) -> bool {
        self.category == Category::Choice
    }

    /// The word that stands before it.
    pub fn label(&self) -> String {
        match self.category {
            Category::Fault => self.severity().to_string(),
            Category::Optional => format!("{}, optional", self.severity()),
            Category::Choice => "choice".into(),
        }
    }

    pub fn anchor(&self) -> String {
        format!("problem-{}", self.number)
    }

    pub fn cases(&self) -> BTreeSet<&'a String> {
        self.findings.iter().flat_map(|finding| &finding.scenarios).collect()
    }

    /// What it is about, and then its sentence.
    pub fn heading(&self) -> String {
        match self.info.title.as_str() {
            "" => self.sentence(),
            title => format!("{title}. {}", self.sentence()),
        }
    }

    /// What the host did, and how often. The count is that of the cases which the sentence covers.
    pub fn sentence(&self) -> String {
        let leaks = Vec::from_iter(self.findings.iter().filter(|leak| leak.is_leak()));
        let Some(way) = self.lead().way_out.filter(|_| leaks.len() > 1) else {
            return self.lead().sentence();
        };
        let kinds = BTreeSet::from_iter(leaks.iter().map(|leak| leak.secret));
        let what = match self.lead().secret.and_then(|kind| kind.get_message()) {
            Some(kind) if kinds.len() == 1 => kind,
            _ => "secrets",
        };
        let whole = Finding {
            did: way.tell(what),
            needs_debug_logging: leaks.iter().all(|leak| leak.needs_debug_logging),
            scenarios: leaks.iter().flat_map(|leak| leak.scenarios.clone()).collect(),
            ..Finding::default()
        };
        whole.sentence()
    }

    /// The findings that its own sentence does not already tell word for word.
    pub fn parts(&self) -> Vec<&'a Finding> {
        let sentence = self.sentence();
        let is_told = self.lead().sentence() == sentence;
        self.findings[usize::from(is_told)..].to_vec()
    }

    pub fn requirements(&self) -> Vec<&'a str> {
        let ids =
            BTreeSet::from_iter(self.findings.iter().map(|finding| finding.requirement.as_str()));
        ids.into_iter().collect()
    }

    /// What a reader needs beside its sentence, each part with its label.
    pub fn explanation(&self) -> Vec<(&'static str, String)> {
        let lead = self.lead();
        let grounds = match lead.grounds.as_str() {
            "" => format!("It is {} when {}.", self.severity(), self.severity().meaning()),
            grounds => grounds.into(),
        };
        let mut parts = vec![
            ("It takes", self.conditions()),
            ("Set off by", lead.trigger.clone()),
            ("Seen", if lead.seen == lead.did { String::new() } else { lead.seen.clone() }),
            ("How grave", grounds),
            ("A host must", self.info.must.clone()),
            ("In its SDK", self.inheritance()),
            ("To fix it", self.info.remedy.clone()),
            ("Sources", self.sources()),
            ("Its maker says", self.intent.unwrap_or_default().into()),
        ];
        parts.extend(self.acceptances().map(|reason| ("The baseline says", reason.clone())));
        parts.retain(|(_, text)| !text.is_empty());
        parts
    }

    /// Empty unless generated logins showed it, and were shrunk.
    pub fn conditions(&self) -> String {
        let all = BTreeSet::from_iter(self.findings.iter().flat_map(|finding| &finding.conditions));
        let mut words = ["No more than"].into_iter().chain(std::iter::repeat("Or"));
        let sentences = all
            .iter()
            .map(|condition| format!("{} {condition}.", words.next().unwrap_or_default()));
        Vec::from_iter(sentences).join(" ")
    }

    /// Empty unless an SDK of the host's has the same fault.
    pub fn inheritance(&self) -> String {
        let inherited = self.findings.iter().find_map(|finding| finding.inherited.as_ref());
        inherited.map(Inherited::sentence).unwrap_or_default()
    }

    /// The reasons with which the run's baseline accepts its findings.
    pub fn acceptances(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        let own_words = self.findings.iter().filter_map(|finding| {
            finding.accepted.as_ref().filter(|reason| **reason != finding.did)
        });
        BTreeSet::from_iter(own_words).into_iter()
    }

    fn sources(&self) -> String {
        let mut parts = self.info.sources.clone();
        if parts.iter().all(|source| source.starts_with("CWE-")) {
            parts.insert(0, "hostcheck's own opinion, which no specification demands".into());
        }
        let replayed =
            BTreeSet::from_iter(self.findings.iter().flat_map(|finding| &finding.replays));
        parts.extend(replayed.iter().map(|advisory| format!("like {advisory}")));
        parts.join("; ") + "."
    }

    /// The steps up to the last one to blame, without those that did not bring it about.
    pub fn exchange(&self) -> Vec<&'a Moment> {
        let timeline = &self.lead().timeline;
        let first_blamed = timeline.iter().position(|moment| moment.offending);
        let (before, rest) = timeline.split_at(first_blamed.unwrap_or(timeline.len()));
        let mut steps = Vec::from_iter(before);
        if steps.len() > MOMENTS_SHOWN {
            steps.retain(|step| !step.is_routine);
        }
        steps.drain(..steps.len().saturating_sub(MOMENTS_SHOWN));
        steps.extend(rest.iter().filter(|moment| moment.offending).take(2));
        steps
    }
}
