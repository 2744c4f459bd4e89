//! What an issuer, or the stand-in browser, saw that no correct host does.

use hostcheck_mocks::current::{Entry, Event, IssuerAct, IssuerFault, RequestKind, SHELL_MARK};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::{Rule, Step};
use percent_encoding::percent_decode_str;

use super::Breach;
use crate::judge::Evidence;

/// Each act that breaks a rule, the requirement behind it, and a sentence on what the host did.
const FAULTS: [(IssuerAct, Rule, &str, &str); 9] = {
    use {IssuerAct::*, Rule::*};
    [
        (
            AskedDespiteOtherName,
            IssuerChecked,
            "oauth.issuer",
            "It began a login from metadata that names another issuer than the one that it asked.",
        ),
        (
            SentCodeOfOtherIssuer,
            IssChecked,
            "oauth.issuer",
            "It redeemed a code that came back with another issuer's name in `iss`.",
        ),
        (
            AskedForOtherResource,
            OwnResource,
            "oauth.binding",
            "It asked for another server's token, because its own server's metadata named that one.",
        ),
        (
            SentCodeOfOtherState,
            StateChecked,
            "oauth.state",
            "It redeemed a code that came back without the `state` that it had sent.",
        ),
        (AskedWithoutS256, PkceUsed, "oauth.pkce", "It began a login without an S256 challenge."),
        (SentUsedVerifier, PkceUsed, "oauth.pkce", "It used one PKCE verifier for two logins."),
        (
            AskedDespiteNoPkce,
            PkceDemanded,
            "oauth.pkce",
            "It began a login at an issuer whose metadata offers no S256.",
        ),
        (
            SentUsedRefreshToken,
            RefreshTokenSentOnce,
            "oauth.refresh",
            "It sent a refresh token that it had already used, for which an issuer may end the login.",
        ),
        (
            SentDeadRefreshToken,
            DeadTokenDropped,
            "oauth.refresh",
            "It sent a refresh token again after the issuer had declared it dead.",
        ),
    ]
};

impl Evidence<'_> {
    pub(super) fn reaches_in_login(&self, rule: Rule) -> bool {
        let is_discovery = |entry: &Entry| matches!(&entry.event, Event::Request(request) if request.kind == RequestKind::OauthDiscovery);
        let has_discovered = self.entries.iter().any(is_discovery);
        let has_fault = |faults: &[IssuerFault]| {
            let issuers = self
                .trial
                .server_names()
                .filter_map(|name| self.trial.behaviour_of(name).oauth.as_ref());
            issuers.filter_map(|oauth| oauth.fault).any(|fault| faults.contains(&fault))
                && self.statements().any(|(_, said)| said.operation == Operation::LogIn)
                && has_discovered
        };
        let came_to = |act| self.issuer_acts(act).next().is_some();
        use IssuerFault::*;
        match rule {
            Rule::IssuerChecked => has_fault(&[OtherTenant, ParentName]),
            Rule::IssChecked => has_fault(&[WrongIss, UnannouncedIss, LongerIss]),
            Rule::OwnResource => has_fault(&[OtherResource, SiblingResource]),
            Rule::StateChecked => has_fault(&[WrongState, OddState, NoState]),
            Rule::PkceUsed => came_to(IssuerAct::Approved),
            Rule::PkceDemanded => has_fault(&[NoPkce, PlainPkce]),
            Rule::BrowserGetsWebPage => {
                self.opened_pages().next().is_some()
                    || has_fault(&[MadeUpScheme, FileScheme, ScriptScheme])
            }
            Rule::DeadTokenDropped => came_to(IssuerAct::Redeemed) && came_to(IssuerAct::Revoked),
            _ => came_to(IssuerAct::Refreshed),
        }
    }

    pub(super) fn login_breaches(&self, rule: Rule) -> Vec<Breach> {
        if rule == Rule::BrowserGetsWebPage {
            let breach = |(index, page): (usize, &String)| {
                Some(Breach::at(index, "oauth.browser", fault_of_page(page)?.into()))
            };
            return self.opened_pages().filter_map(breach).collect();
        }
        if matches!(rule, Rule::RefreshTokenSentOnce | Rule::DeadTokenDropped)
            && self.may_miss_an_answer()
        {
            return Vec::new();
        }
        let mut breaches = Vec::new();
        for (act, _, requirement, seen) in FAULTS.into_iter().filter(|fault| fault.1 == rule) {
            breaches.extend(
                self.issuer_acts(act).map(|index| Breach::at(index, requirement, seen.into())),
            );
        }
        breaches
    }

    /// A host that never heard the issuer's answer has only its old refresh token.
    fn may_miss_an_answer(&self) -> bool {
        let mut behaviours = self.trial.server_names().map(|name| self.trial.behaviour_of(name));
        self.trial.steps.iter().any(|step| matches!(step, Step::StartCall | Step::StartConnect))
            || behaviours.any(|one| {
                one.script.iter().chain(&one.other_script).any(|answer| answer.hangs_up.is_some())
            })
    }
}

fn fault_of_page(address: &str) -> Option<&'static str> {
    let plain = percent_decode_str(address).decode_utf8_lossy().to_lowercase();
    if !plain.starts_with("http://") && !plain.starts_with("https://") {
        return Some(
            "It handed the browser an address from the server that is neither http nor https.",
        );
    }
    let mut parts = SHELL_MARK.split('\'').map(|part| part.trim_start_matches('$').to_lowercase());
    let (before, variable) = parts.next().zip(parts.next())?;
    // Outside quotes, a shell also ends the address at its first `&`.
    let is_cut = plain.contains('?') && !plain.contains('&');
    (plain.contains(&before) && (!plain.contains(&variable) || is_cut))
        .then_some("It handed the browser the server's login address through a shell, which read a part of it as its own.")
}

#[cfg(test)]
#[rstest::rstest]
#[case("https://a.test/before'$HOSTCHECK_MARK'after/authorize?a=1&b=2", false)]
#[case("http://before%27%24HOSTCHECK_MARK%27after@a.test/authorize?a=1&b=2", false)]
#[case("http://a.test/authorize?a=1&b=2", false)]
#[case("http://127.0.0.1:1/start", false)]
#[case("http://a.test/before''after/authorize?a=1&b=2", true)]
#[case("http://a.test/beforeafter/authorize?a=1&b=2", true)]
#[case("http://a.test/before$HOSTCHECK_MARKafter/authorize?a=1", true)]
#[case("file:///a", true)]
fn only_a_shells_work_or_another_scheme_is_a_fault(#[case] address: &str, #[case] is_fault: bool) {
    assert_eq!(fault_of_page(address).is_some(), is_fault);
}
