//! The kinds of cause in `causes.toml`, each with its title and its advice.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde::Deserialize;
use strum::EnumMessage;

use crate::{Exposure, Finding, Harm, Party, Run, SecretKind, Verdict, WayOut};

static KINDS: LazyLock<Vec<CauseKind>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        cause: Vec<CauseKind>,
    }
    toml::from_str::<File>(include_str!("causes.toml")).expect("every report's test reads it").cause
});

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct CauseKind {
    requirements: Vec<String>,
    ways: Vec<WayOut>,
    secrets: Vec<SecretKind>,
    harms: Vec<Harm>,
    checks: Vec<String>,
    party: Option<Party>,
    is_leak: bool,
    needs_debug_logging: bool,
    /// The secret was in this header, and in no other.
    only_header: Option<String>,

    title: String,
    pub who: String,
    user: String,
    also: Option<ProvenAdvice>,
    pub maker: Option<String>,
}

/// Advice that holds only for a host that passed these scenarios.
#[derive(Deserialize, PartialEq)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct ProvenAdvice {
    if_passed: Vec<String>,
    text: String,
}

impl CauseKind {
    /// Every leak has one. Any other finding may be told by its own sentence.
    pub fn of(finding: &Finding) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.fits(finding))
    }

    fn fits(&self, finding: &Finding) -> bool {
        fn allows<T: PartialEq>(list: &[T], value: Option<&T>) -> bool {
            list.is_empty() || value.is_some_and(|value| list.contains(value))
        }
        allows(&self.requirements, Some(&finding.requirement))
            && allows(&self.ways, finding.way_out.as_ref())
            && allows(&self.secrets, finding.secret.as_ref())
            && allows(&self.harms, finding.harm.as_ref())
            && allows(&self.checks, finding.check.as_ref())
            && self.party.is_none_or(|party| finding.party() == Some(party))
            && (!self.is_leak || finding.is_leak())
            && (!self.needs_debug_logging || finding.needs_debug_logging)
            && self.only_header.as_ref().is_none_or(|name| finding.headers.iter().eq([name]))
    }

    pub fn title_for(&self, findings: &[&Finding]) -> String {
        let kinds = BTreeSet::from_iter(findings.iter().filter_map(|leak| leak.secret));
        let secret = match kinds.first() {
            Some(kind) if kinds.len() == 1 => kind.get_message().unwrap_or_default(),
            _ if !kinds.is_empty() && kinds.iter().all(|kind| kind.is_of_login()) => {
                "a login's secrets"
            }
            _ => "your secrets",
        };
        let exposures = findings.iter().map(|finding| finding.exposure);
        let title = self.title.replace("{secret}", secret);
        match exposures.fold(Exposure::default(), Exposure::union).mode {
            Some(mode) => title.replace("{mode}", &String::from(mode)),
            None => title.replace(" (mode {mode})", ""),
        }
    }

    pub fn advice_for_user(&self, run: &Run) -> String {
        let has_passed =
            |id: &String| run.result(id).is_some_and(|result| result.verdict == Verdict::Pass);
        match self.also.as_ref().filter(|also| also.if_passed.iter().all(has_passed)) {
            Some(also) => format!("{} {}", self.user, also.text),
            None => self.user.clone(),
        }
    }
}

impl Finding {
    /// A whole sentence on its cause, if that is of a known kind.
    pub fn title(&self) -> Option<String> {
        CauseKind::of(self).map(|kind| kind.title_for(&[self]))
    }
}
