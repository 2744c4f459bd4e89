//! How a run stands with each profile, and which helper policy the host follows.

use hostcheck_protocol::current::Profile;

use crate::summary::{Row, Summary};
use crate::{Coverage, Verdict, counted};

const STRICT: Profile = Profile::Strict;
const ROTATING: Profile = Profile::Rotating;

pub(crate) struct ProfileLine<'a> {
    pub name: &'a str,
    pub meaning: &'static str,
    /// The verdict whose colour and symbol it is shown with.
    pub look: Verdict,
    pub standing: &'static str,
    pub count: String,
}

fn meaning_of(profile: &str) -> &'static str {
    match profile {
        "core" => "what every host with a helper must do",
        "strict" => "one helper policy: no Authorization from a helper, no redirects, no rerun",
        "rotating" => "the other helper policy: the helper runs again when a token expires",
        "hardened" => "optional protection beyond core",
        "static" => "secret headers from the host's configuration",
        "project" => "a project that the user has not trusted",
        "oauth" => "the tokens and other secrets of an OAuth login",
        "consumer" => "the tool server that receives an entitlement",
        "helper" => "what a helper must do to work in any conforming host",
        _ => "",
    }
}

impl<'a> Summary<'a> {
    pub fn profiles(&self) -> Vec<ProfileLine<'a>> {
        self.run.profiles.iter().map(|name| self.profile_line(name)).collect()
    }

    fn profile_line(&self, name: &'a String) -> ProfileLine<'a> {
        let applies = |id| self.run.coverage_of(id).any(|row| row != Coverage::DoesNotApply);
        let planned = self
            .run
            .catalogue
            .iter()
            .filter(|info| info.profiles.contains(name) && applies(&info.id));
        let rows = || self.rows.iter().filter(|row| row.info.profiles.contains(name));
        let cases = |verdict| rows().map(|row| row.cases(verdict)).sum::<usize>();
        let has = |verdict| rows().any(|row| row.verdict == verdict);
        let has_passed = |row: &&Row<'_>| row.verdict == Verdict::Pass;
        let (passed, total) = (rows().filter(has_passed).count(), planned.count());
        let in_full = rows().filter(has_passed).filter(|row| !row.is_by_design()).count();

        let (look, standing) = if has(Verdict::Fail) {
            match name.as_str() {
                _ if self.other_policy().is_some_and(|other| other.to_string() == *name) => {
                    (Verdict::Unsupported, "not its policy")
                }
                "hardened" => (Verdict::Fail, "failed (optional)"),
                _ => (Verdict::Fail, "failed"),
            }
        } else if has(Verdict::Error) {
            (Verdict::Error, "could not be tested")
        } else if has(Verdict::Inconclusive) {
            (Verdict::Inconclusive, "inconclusive")
        } else if total == 0 {
            (Verdict::Unsupported, "does not apply")
        } else if rows().next().is_none() {
            (Verdict::Unsupported, "not run")
        } else if passed < total || !self.run.complete {
            (Verdict::Partial, "partial")
        } else if in_full < passed {
            (Verdict::Partial, "conforms but for modes that trust by design")
        } else if self.rests_on_own_limits(name) {
            (Verdict::Pass, "conforms with its own limits")
        } else {
            (Verdict::Pass, "conforms")
        };

        let (good, judged) = (cases(Verdict::Pass), cases(Verdict::Pass) + cases(Verdict::Fail));
        let count = if judged == 0 && has(Verdict::Fail) {
            "a fault was seen in another profile's case".into()
        } else if judged == 0 {
            "no case was judged".into()
        } else if self.run.is_whole() {
            format!("{in_full} of {total} requirements passed in full")
        } else if good == judged && has(Verdict::Fail) {
            format!("{} passed, but a fault was seen beside them", counted(good, "case"))
        } else {
            format!("{good} passed of the {} judged", counted(judged, "case"))
        };
        ProfileLine { name, meaning: meaning_of(name), look, standing, count }
    }

    /// The other profiles have no helper and no lookup.
    fn rests_on_own_limits(&self, profile: &str) -> bool {
        !self.run.host.own_limits.is_empty()
            && !matches!(profile, "static" | "oauth" | "project" | "consumer")
    }

    /// Of the cases that belong to this policy alone, how many passed and how many were judged.
    fn record_under(&self, policy: Profile) -> (usize, usize) {
        let rows = || self.rows.iter().filter(|row| row.info.profile == Some(policy));
        (rows().map(|row| row.cases(Verdict::Pass)).sum(), rows().map(Row::cases_judged).sum())
    }

    /// The policy that the adapter claims, or else the one under which more of the cases passed.
    /// A host that passes both has a setting, and is held to both.
    fn own_policy(&self) -> Option<Profile> {
        let claims = |policy: Profile| self.run.host.claims.contains(&policy.to_string());
        match (claims(STRICT), claims(ROTATING)) {
            (true, false) => return Some(STRICT),
            (false, true) => return Some(ROTATING),
            (true, true) => return None,
            (false, false) => {}
        }
        let percent = |policy| {
            let (passed, judged) = self.record_under(policy);
            (100 * passed).checked_div(judged)
        };
        let (strict, rotating) = (percent(STRICT)?, percent(ROTATING)?);
        let better = if strict > rotating { STRICT } else { ROTATING };
        (strict.min(rotating) < 100).then_some(better)
    }

    pub fn other_policy(&self) -> Option<Profile> {
        self.own_policy().map(|own| if own == STRICT { ROTATING } else { STRICT })
    }

    pub fn policy_sentence(&self) -> Option<String> {
        let records = [STRICT, ROTATING].map(|policy| self.record_under(policy));
        let Some(own) = self.own_policy() else {
            let ran_both = records.iter().all(|&(_, judged)| judged > 0);
            return ran_both
                .then(|| "It can follow either helper policy, strict or rotating.".into());
        };
        let verb = match self.record_under(own) {
            (_, 0) => "claims",
            (passed, judged) if passed == judged => "follows",
            _ => "is closest to",
        };
        let meaning = match own {
            STRICT => "a helper runs once, and no redirect is followed",
            _ => {
                "a helper may set Authorization and runs again when a token is rejected, and a redirect within the origin is followed"
            }
        };
        Some(format!("It {verb} the {own} policy: {meaning}."))
    }
}
