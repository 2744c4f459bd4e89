//! The one ranked list of a report: a run's findings, with those of one cause told together.

use std::cmp::Reverse;

use hostcheck_protocol::current::Profile;
use strum::IntoEnumIterator;

use crate::causes::CauseKind;
use crate::problem::Problem;
use crate::summary::Summary;
use crate::{Finding, SecretKind, Severity, counted};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Category {
    Fault,
    /// It belongs to the `hardened` profile, or to one that the host does not claim.
    Optional,
    /// It belongs to the helper policy that the host does not follow.
    Choice,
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

    /// The gravest come first. Then come lesser ones by hostcheck's own rules, and the choices of design.
    pub(crate) fn rank_problems(&self) -> Vec<Problem<'a>> {
        let mut findings = Vec::from_iter(&self.run.findings);
        // A saved environment takes in the other leaks of variables, so it comes before them.
        findings.sort_by_key(|finding| {
            (!finding.is_leak(), finding.secret != Some(SecretKind::HostVariable))
        });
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
                        kind: CauseKind::of(finding),
                        run: self.run,
                    });
                }
            }
        }
        for problem in &mut problems {
            problem.findings.sort_by_key(|finding| (!finding.is_leak(), Reverse(finding.severity)));
        }
        problems.sort_by_cached_key(|problem| {
            (
                problem.is_choice(),
                problem.is_only_opinion(),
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
