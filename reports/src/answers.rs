//! A reviewer's questions, answered from the evidence. Every report opens with them.

use strum::IntoEnumIterator;

use crate::sections::Standing;
use crate::summary::{Summary, alike};
use crate::{Coverage, Finding, Harm, Verdict, clip_middle, counted};

const WHAT_MUST_CHANGE: &str = "What must change?";
const REASONS_NAMED: usize = 2;
const MAX_SENTENCE_BYTES: usize = 300;

pub(crate) struct Answer {
    pub question: &'static str,
    /// The verdict whose colour it is shown with.
    pub look: Verdict,
    /// A word or two, or none.
    pub short: &'static str,
    pub detail: String,
    /// The id of the result that shows it.
    pub evidence: Option<String>,
}

impl Summary<'_> {
    pub fn answers(&self) -> Vec<Answer> {
        let tests_host = self
            .run
            .profiles
            .iter()
            .any(|name| !matches!(&**name, "consumer" | "helper" | "explore"));
        let tests_tool = self.run.profiles.iter().any(|profile| profile == "consumer");
        let is_asked = |&harm: &Harm| {
            let is_tested = if harm == Harm::ActedWithoutGrant { tests_tool } else { tests_host };
            is_tested || self.run.findings.iter().any(|finding| finding.harm == Some(harm))
        };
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

    pub fn answer(&self, harm: Harm) -> Answer {
        let run = self.run;
        let answer = |look, short, detail, evidence| Answer {
            question: harm.question(),
            look,
            short,
            detail,
            evidence,
        };
        let is_about = |requirement: &str| {
            run.info(requirement).is_some_and(|info| info.question == Some(harm))
        };

        let mut findings = Vec::from_iter(run.findings.iter().filter(|one| one.harm == Some(harm)));
        findings.sort_by_key(|finding| self.standing_of(finding) == Standing::Optional);
        if let Some(first) = findings.first() {
            let is_optional = self.standing_of(first) == Standing::Optional;
            let short = if is_optional { "Yes (preventing it is optional)." } else { "Yes." };
            return answer(Verdict::Fail, short, tell(&findings), Some(self.anchor(first)));
        }
        // An early record does not say what a failure did.
        let about = Vec::from_iter(run.scenarios.iter().filter(|one| is_about(&one.requirement)));
        if let Some(first) =
            about.iter().find(|one| one.verdict == Verdict::Fail && one.did.is_none())
        {
            return answer(
                Verdict::Fail,
                "Possibly.",
                first.sentence().into(),
                Some(first.id.clone()),
            );
        }
        let is_about_secrets = matches!(harm, Harm::SecretSent | Harm::SecretShown);
        if let Some(unsearched) = self.unsearched().filter(|_| is_about_secrets) {
            return answer(Verdict::Inconclusive, "Not fully searched.", unsearched, None);
        }

        let requirements = run.catalogue.iter().filter(|info| info.question == Some(harm));
        let rows = Vec::from_iter(requirements.flat_map(|info| run.coverage_of(&info.id)));
        let open = rows.iter().filter(|row| row.is_open()).count();
        let passed = about.iter().filter(|result| result.verdict == Verdict::Pass).count();
        if passed > 0 {
            let mut detail = format!("It was tried in {}.", counted(passed, "case"));
            detail.extend(
                (open > 0).then(|| format!(" {open} more could not tell, or did not run.")),
            );
            return answer(
                if open == 0 { Verdict::Pass } else { Verdict::Partial },
                "Not seen.",
                detail,
                None,
            );
        }
        let usual = alike(&about).first().map(|results| results[0]);
        let (look, short) = match usual.map(|usual| usual.verdict) {
            _ if !rows.is_empty() && rows.iter().all(|&row| row == Coverage::DoesNotApply) => {
                (Verdict::Unsupported, "Does not apply.")
            }
            None | Some(Verdict::Unsupported) => (Verdict::Unsupported, "Not tested."),
            Some(_) => (Verdict::Inconclusive, "Could not be tested."),
        };
        let detail = usual.map_or("No scenario for it ran.", |usual| usual.sentence());
        answer(
            look,
            short,
            clip_middle(detail, MAX_SENTENCE_BYTES),
            usual.map(|usual| usual.id.clone()),
        )
    }

    fn other_faults(&self) -> Option<Answer> {
        let mut faults = self.findings(Standing::Fault);
        faults.retain(|finding| finding.harm.is_none());
        let first = faults.first()?;
        let detail = format!("`{}`: {}", first.requirement, tell(&faults));
        let question =
            if self.run.profiles == ["helper"] { WHAT_MUST_CHANGE } else { "Other faults" };
        Some(Answer {
            question,
            look: Verdict::Fail,
            short: "",
            detail,
            evidence: Some(self.anchor(first)),
        })
    }

    fn own_choices(&self) -> Option<Answer> {
        let mut sentences = Vec::from_iter(self.policy_sentence());
        let choices = self.findings(Standing::Choice);
        let choices = std::collections::BTreeSet::from_iter(
            choices.iter().map(|one| one.requirement.as_str()),
        );
        if !choices.is_empty() {
            sentences.push(format!(
                "So it is no fault that it fails the other policy's rules: {}.",
                Vec::from_iter(choices).join(", ")
            ));
        }
        if !self.run.host.own_limits.is_empty() {
            sentences.push(format!("By its own limits, {}.", self.run.host.own_limits.join(", ")));
        }
        remark("Its own choices", &sentences)
    }

    fn not_tested(&self) -> Option<Answer> {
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

fn remark(question: &'static str, sentences: &[String]) -> Option<Answer> {
    let (look, detail) = (Verdict::Unsupported, sentences.join(" "));
    (!sentences.is_empty()).then_some(Answer { question, look, short: "", detail, evidence: None })
}

/// The first in full, and how many follow.
fn tell(findings: &[&Finding]) -> String {
    let first = clip_middle(&findings[0].sentence(), MAX_SENTENCE_BYTES);
    match findings.len() - 1 {
        0 => first,
        1 => format!("{first} 1 more finding is below."),
        more => format!("{first} {more} more findings are below."),
    }
}
