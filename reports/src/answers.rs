//! A reviewer's questions, answered from the evidence. Every report opens with them.

use strum::IntoEnumIterator;

use crate::current::{Gap, Harm, ScenarioResult, Verdict, clip_middle, counted};
use crate::findings::{Finding, Kind};
use crate::summary::{Row, Summary, alike};

const WHAT_MUST_CHANGE: &str = "What must change?";
const REASONS_NAMED: usize = 2;
const MAX_SENTENCE_BYTES: usize = 300;

pub(crate) struct Answer<'a> {
    pub question: &'static str,
    /// The verdict whose colour it is shown with.
    pub look: Verdict,
    /// A word or two, or none.
    pub short: &'static str,
    pub detail: String,
    /// The id of the result that shows it.
    pub evidence: Option<&'a str>,
}

impl<'a> Summary<'a> {
    pub fn answers(&'a self) -> Vec<Answer<'a>> {
        let tests_host =
            self.run.profiles.iter().any(|name| !matches!(&**name, "consumer" | "helper"));
        let tests_tool = self.run.profiles.iter().any(|profile| profile == "consumer");
        let is_asked =
            |harm: &Harm| if *harm == Harm::ActedWithoutGrant { tests_tool } else { tests_host };
        let mut answers: Vec<_> =
            Harm::iter().filter(is_asked).map(|harm| self.answer(harm)).collect();
        answers.extend(self.other_faults());
        if answers.is_empty() && self.run.profiles == ["helper"] {
            answers.extend(remark(WHAT_MUST_CHANGE, &["Nothing.".into()]));
        }
        answers.extend(self.own_choices());
        answers.extend(self.not_tested());
        answers
    }

    pub fn answer(&'a self, harm: Harm) -> Answer<'a> {
        let answer = |look, short, detail, evidence| Answer {
            question: harm.question(),
            look,
            short,
            detail,
            evidence,
        };
        let findings = self.findings_of(|result| result.harm == Some(harm));
        if let Some(first) = findings.first() {
            let is_optional = self.kind_of(first.row) == Kind::Optional;
            let short = if is_optional { "Yes (preventing it is optional)." } else { "Yes." };
            return answer(Verdict::Fail, short, tell(&findings), Some(&first.lead.id));
        }
        let is_about =
            |result: &ScenarioResult| harm.requirements().contains(&result.requirement.as_str());
        // A record of release 0.1.0 does not say what a failure did.
        let unexplained = self.findings_of(|result| is_about(result) && result.did.is_none());
        if let Some(first) = unexplained.first() {
            return answer(Verdict::Fail, "Possibly.", tell(&unexplained), Some(&first.lead.id));
        }

        let about: Vec<_> = self.run.scenarios.iter().filter(|result| is_about(result)).collect();
        let passed = about.iter().filter(|result| result.verdict == Verdict::Pass).count();
        let planned =
            self.run.catalogue.iter().filter(|info| harm.requirements().contains(&&*info.id));
        let open = planned.map(|info| info.scenarios).sum::<usize>().saturating_sub(passed);
        if passed > 0 {
            let rest = if open == 0 {
                String::new()
            } else {
                format!(" {open} more could not tell, or did not run.")
            };
            let look =
                if open == 0 && self.run.is_whole() { Verdict::Pass } else { Verdict::Partial };
            let detail = format!("It was tried in {}.{rest}", counted(passed, "case"));
            return answer(look, "Not seen.", detail, None);
        }
        let Some(usual) = alike(&about).first().map(|results| results[0]) else {
            return answer(Verdict::Unsupported, "Not tested.", self.why_none_ran().into(), None);
        };
        let (look, short) = match usual.verdict {
            _ if about.iter().all(|result| result.gap == Some(Gap::HostLacks)) => {
                (Verdict::Unsupported, "Does not apply.")
            }
            Verdict::Unsupported => (Verdict::Unsupported, "Not tested."),
            _ => (Verdict::Inconclusive, "Could not be tested."),
        };
        answer(look, short, clip_middle(usual.sentence(), MAX_SENTENCE_BYTES), Some(&usual.id))
    }

    fn why_none_ran(&self) -> &'static str {
        match &self.run.host.claims[..] {
            [only] if only == "static" && self.run.is_whole() => {
                "The adapter claims only configured headers, and no helper."
            }
            _ => "No scenario for it ran.",
        }
    }

    /// Required before optional, and then the one that failed most.
    fn findings_of(&'a self, is_wanted: impl Fn(&ScenarioResult) -> bool) -> Vec<Finding<'a>> {
        let wanted = |row: &Row<'a>| {
            let mut failed = row.with(Verdict::Fail);
            failed.retain(|result| is_wanted(result));
            failed
        };
        let mut findings: Vec<_> =
            self.rows.iter().filter_map(|row| row.finding_among(&wanted(row))).collect();
        findings.sort_by_cached_key(|finding| {
            let is_optional = self.kind_of(finding.row) == Kind::Optional;
            (is_optional, std::cmp::Reverse(wanted(finding.row).len()))
        });
        findings
    }

    fn other_faults(&'a self) -> Option<Answer<'a>> {
        let mut faults = self.findings(Kind::Fault);
        faults.retain(|finding| finding.lead.harm.is_none());
        let first = faults.first()?;
        let evidence = Some(first.lead.id.as_str());
        let detail = format!("`{}`: {}", first.row.info.id, tell(&faults));
        let question =
            if self.run.profiles == ["helper"] { WHAT_MUST_CHANGE } else { "Other faults" };
        Some(Answer { question, look: Verdict::Fail, short: "", detail, evidence })
    }

    fn own_choices(&'a self) -> Option<Answer<'a>> {
        let mut sentences = Vec::from_iter(self.policy_sentence());
        let choices: Vec<_> = self
            .findings(Kind::Choice)
            .iter()
            .map(|finding| finding.row.info.id.as_str())
            .collect();
        if !choices.is_empty() {
            sentences.push(format!(
                "So it is no fault that it fails the other policy's rules: {}.",
                choices.join(", ")
            ));
        }
        if !self.run.host.own_limits.is_empty() {
            sentences.push(format!("By its own limits, {}.", self.run.host.own_limits.join(", ")));
        }
        remark("Its own choices", &sentences)
    }

    fn not_tested(&self) -> Option<Answer<'a>> {
        let (mut untested, mut sentences) = (self.untested(), Vec::from_iter(self.narrowing()));
        untested.sort_by_key(|one| std::cmp::Reverse(one.cases));
        for one in untested.iter().take(REASONS_NAMED) {
            let reason = clip_middle(one.reason, MAX_SENTENCE_BYTES);
            sentences.push(format!("{}: {reason}", counted(one.cases, "case")));
        }
        let rest: usize = untested.iter().skip(REASONS_NAMED).map(|one| one.cases).sum();
        if rest > 0 {
            sentences.push(format!("The reasons for {rest} more are below."));
        }
        remark("Not tested", &sentences)
    }
}

fn remark<'a>(question: &'static str, sentences: &[String]) -> Option<Answer<'a>> {
    let (look, detail) = (Verdict::Unsupported, sentences.join(" "));
    (!sentences.is_empty()).then_some(Answer { question, look, short: "", detail, evidence: None })
}

/// The first in full, and how many follow.
fn tell(findings: &[Finding<'_>]) -> String {
    let first = clip_middle(&findings[0].sentence, MAX_SENTENCE_BYTES);
    match findings.len() - 1 {
        0 => first,
        1 => format!("{first} 1 more finding is below."),
        more => format!("{first} {more} more findings are below."),
    }
}
