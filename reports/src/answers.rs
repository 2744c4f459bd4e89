//! A reviewer's questions, answered from the evidence.

use strum::IntoEnumIterator;

use crate::picture::intention_in;
use crate::problem::Problem;
use crate::summary::{Summary, alike};
use crate::{Coverage, Harm, Verdict, clip_middle, counted};

const MAX_SENTENCE_BYTES: usize = 300;

pub(crate) struct Answer {
    pub question: &'static str,
    /// The verdict whose colour it is shown with.
    pub look: Verdict,
    /// The class that colours it.
    pub tone: String,
    /// A word or two.
    pub short: String,
    pub detail: String,
    /// The id in the HTML report that shows it.
    pub evidence: Option<String>,
}

impl Summary<'_> {
    /// To the questions that a finding answers, or that a scenario for this host asks.
    pub fn answers(&self) -> Vec<Answer> {
        let is_asked = |&harm: &Harm| {
            let mut about = self.rows.iter().filter(|row| row.info.question == Some(harm));
            about.any(|row| {
                self.run
                    .coverage_of(&row.info.id)
                    .any(|coverage| coverage != Coverage::DoesNotApply)
            }) || self.run.findings.iter().any(|finding| finding.harm == Some(harm))
        };
        Harm::iter().filter(is_asked).map(|harm| self.answer(harm)).collect()
    }

    pub fn answer(&self, harm: Harm) -> Answer {
        let run = self.run;
        let answer = |look: Verdict, short: &str, detail, evidence| Answer {
            tone: look.to_string(),
            question: harm.question(),
            look,
            short: short.into(),
            detail,
            evidence,
        };
        let is_about = |requirement: &str| {
            run.info(requirement).is_some_and(|info| info.question == Some(harm))
        };

        let does_it = |problem: &&Problem<'_>| {
            problem.findings.iter().any(|finding| finding.harm == Some(harm))
        };
        let mut doing = Vec::from_iter(self.faults().filter(does_it));
        doing.sort_by_key(|problem| std::cmp::Reverse(problem.severity()));
        if let [first, others @ ..] = &doing[..] {
            let mut detail = clip_middle(&first.heading(), MAX_SENTENCE_BYTES);
            let numbers = Vec::from_iter(others.iter().map(|problem| problem.number.to_string()));
            detail.extend(
                (!others.is_empty()).then(|| format!(" See also number {}.", numbers.join(", "))),
            );
            let yes = answer(
                Verdict::Fail,
                &format!("Yes: {}.", first.label()),
                detail,
                Some(first.anchor()),
            );
            return Answer { tone: first.severity().to_string(), ..yes };
        }
        // An early record does not say what a failure did.
        let about =
            Vec::from_iter(run.scenarios.iter().filter(|result| is_about(&result.requirement)));
        if let Some(first) =
            about.iter().find(|result| result.verdict == Verdict::Fail && result.did.is_none())
        {
            return answer(
                Verdict::Fail,
                "Possibly.",
                first.sentence().into(),
                Some(first.id.clone()),
            );
        }
        if let Some(first) = about.iter().find(|result| result.is_by_design()) {
            let detail = intention_in(first);
            return answer(Verdict::Partial, "Yes, by design.", detail, Some(first.id.clone()));
        }
        let is_about_secrets = matches!(harm, Harm::SecretSent | Harm::SecretShown);
        if let Some(unsearched) = self.unsearched().into_iter().next().filter(|_| is_about_secrets)
        {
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
}
