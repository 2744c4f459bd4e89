//! One entry of a report: the findings that have one cause, and what a reader is told of them.

use std::collections::BTreeSet;

use hostcheck_scenarios::{Basis, BasisKind};
use serde_json::json;

use crate::causes::CauseKind;
use crate::problems::Category;
use crate::{
    Finding, Harm, Inherited, Moment, RequirementInfo, Run, SecretKind, Severity, WayOut, counted,
};

const MOMENTS_SHOWN: usize = 16;
/// The usual advice is the bridge, which stands before an HTTP server only.
const FOR_STDIO_VARIABLE: &str = "Keep a stdio server's key out of the host's settings: start \
    that server through a script that reads the key from a private file.";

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
    pub kind: Option<&'static CauseKind>,
    pub run: &'a Run,
}

impl<'a> Problem<'a> {
    pub fn takes(&self, finding: &Finding, info: &RequirementInfo, category: Category) -> bool {
        let root =
            |info: &RequirementInfo| info.shares_cause_with.clone().unwrap_or(info.id.clone());
        let lead = self.lead();
        let is_same_act = match (lead.way_out, finding.way_out) {
            (Some(_), Some(_)) if self.is_saved_environment_with(finding) => return true,
            (Some(_), Some(_)) => self.kind == CauseKind::of(finding),
            // Following a redirect or an impostor is the step that leads to the leak.
            (Some(way), None) => {
                let cases = self.cases();
                let shared = finding.scenarios.iter().filter(|id| cases.contains(id)).count();
                lead.harm == Some(Harm::SecretSent)
                    && shared * 2 >= finding.scenarios.len()
                    && way != WayOut::OutsideAddress
                    && category != Category::Choice
            }
            (None, _) => self.category == category && self.kind == CauseKind::of(finding),
        };
        is_same_act && root(self.info) == root(info)
    }

    fn is_saved_environment_with(&self, leak: &Finding) -> bool {
        use SecretKind::*;
        matches!(leak.secret, Some(VariableHeader | ModelKey))
            && self.findings.iter().any(|own| {
                own.secret == Some(HostVariable)
                    && own.way_out != Some(WayOut::StdioEnvironment)
                    && (own.way_out, &own.place) == (leak.way_out, &leak.place)
            })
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

    /// A whole sentence on its cause.
    pub fn title(&self) -> String {
        self.kind.map_or_else(|| self.lead().did.clone(), |kind| kind.title_for(&self.findings))
    }

    /// Its title, and the count of the cases that showed it.
    pub fn heading(&self) -> String {
        format!("{} ({})", self.title(), counted(self.cases().len(), "case"))
    }

    /// The findings that its title does not already tell word for word.
    pub fn parts(&self) -> Vec<&'a Finding> {
        let is_told = self.findings.len() == 1 && self.lead().did == self.title();
        if is_told { Vec::new() } else { self.findings.clone() }
    }

    /// Who else asks for what it breaks.
    pub fn basis(&self) -> Option<&'a Basis> {
        self.findings.iter().find_map(|finding| {
            let names = json!([finding.secret, finding.way_out, finding.check]);
            let is_named =
                |name: &String| names.as_array().is_some_and(|all| all.contains(&json!(name)));
            let has_every_case = |starts: &[String]| {
                finding.scenarios.iter().all(|id| starts.iter().any(|start| id.starts_with(start)))
            };
            let mut all = self.run.info(&finding.requirement)?.basis.iter().flatten();
            all.find(|Basis { only, .. }| {
                only.is_empty() || only.iter().any(is_named) || has_every_case(only)
            })
        })
    }

    /// A record can hold any text there.
    pub fn link(&self) -> Option<&'a str> {
        self.basis().map(|basis| basis.link.as_str()).filter(|link| link.starts_with("https://"))
    }

    /// Empty for an early record, which does not say.
    pub fn basis_in_words(&self) -> String {
        match self.basis() {
            Some(Basis { kind, says, .. }) => match kind {
                BasisKind::Demanded => format!("A standard is broken. {says}"),
                BasisKind::Advised => {
                    format!("No standard forbids it, but one advises against it. {says}")
                }
                BasisKind::Mended => {
                    format!("No standard forbids it, but it has counted as a vulnerability. {says}")
                }
            },
            None if self.info.basis.is_some() => {
                "No standard forbids it. The rule is hostcheck's own.".into()
            }
            None => String::new(),
        }
    }

    /// A fault that only hostcheck's own rules name, and that gives nobody what they never had.
    pub fn is_only_opinion(&self) -> bool {
        self.info.basis.is_some() && self.basis().is_none() && self.severity() < Severity::High
    }

    pub fn advice_for_user(&self) -> String {
        let usual = self.kind.map(|kind| kind.advice_for_user(self.run)).unwrap_or_default();
        let of_stdio = self.findings.iter().filter(|finding| {
            finding.secret == Some(SecretKind::StdioVariable) && !finding.needs_debug_logging
        });
        match of_stdio.count() {
            0 => usual,
            count if count == self.findings.len() => FOR_STDIO_VARIABLE.into(),
            _ => format!("{usual} {FOR_STDIO_VARIABLE}"),
        }
    }

    pub fn advice_for_maker(&self) -> &str {
        self.kind.and_then(|kind| kind.maker.as_deref()).unwrap_or(&self.info.remedy)
    }

    pub fn requirements(&self) -> Vec<&'a str> {
        let ids =
            BTreeSet::from_iter(self.findings.iter().map(|finding| finding.requirement.as_str()));
        ids.into_iter().collect()
    }

    /// What a reader needs to decide on it, each part with its label.
    pub fn brief(&self) -> Vec<(&'static str, String)> {
        let mut parts = vec![
            ("Who can do it", self.kind.map(|kind| kind.who.clone()).unwrap_or_default()),
            ("When", self.conditions()),
            ("Basis", self.basis_in_words()),
            ("If you use this host", self.advice_for_user()),
            ("If you make it", self.advice_for_maker().into()),
        ];
        parts.retain(|(_, text)| !text.is_empty());
        parts
    }

    /// The evidence in words, each part with its label.
    pub fn explanation(&self) -> Vec<(&'static str, String)> {
        let lead = self.lead();
        let grounds = match lead.grounds.as_str() {
            "" => format!("It is {} when {}.", self.severity(), self.severity().meaning()),
            grounds => grounds.into(),
        };
        let mut parts = vec![
            ("Set off by", lead.trigger.clone()),
            (
                "Tested",
                self.run
                    .host
                    .tested
                    .clone()
                    .filter(|_| lead.party() != Some(crate::Party::Project))
                    .unwrap_or_default(),
            ),
            ("We saw", if lead.seen == lead.did { String::new() } else { lead.seen.clone() }),
            ("How grave", grounds),
            ("A host must", self.info.must.clone()),
            ("In its SDK", self.inheritance()),
            ("See also", self.sources()),
            ("Its maker says", self.intent.unwrap_or_default().into()),
        ];
        parts.extend(self.acceptances().map(|reason| ("The baseline says", reason.clone())));
        parts.retain(|(_, text)| !text.is_empty());
        parts
    }

    /// Empty unless generated logins showed its gravest finding, and were shrunk.
    pub fn conditions(&self) -> String {
        let all = BTreeSet::from_iter(self.findings.iter().flat_map(|finding| &finding.conditions));
        // One that only adds to another says nothing new.
        let is_least = |condition: &&String| {
            !all.iter().any(|other| other != condition && condition.starts_with(*other))
        };
        let least = Vec::from_iter(all.iter().copied().filter(is_least).map(String::as_str));
        match &least[..] {
            _ if self.lead().conditions.is_empty() => String::new(),
            [only] => format!("This alone brings it about: {only}."),
            several => format!("Each of these alone brings it about: {}.", numbered(several)),
        }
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
        let replayed =
            BTreeSet::from_iter(self.findings.iter().flat_map(|finding| &finding.replays));
        for advisory in replayed.into_iter().filter(|&one| !self.info.sources.contains(one)) {
            parts.push(format!("like {advisory}"));
        }
        if parts.is_empty() { String::new() } else { parts.join("; ") + "." }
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

/// A condition may have commas and semicolons of its own.
fn numbered(conditions: &[&str]) -> String {
    let items = (1..).zip(conditions).map(|(number, text)| format!("({number}) {text}"));
    Vec::from_iter(items).join("; ")
}
