//! What a host must not do in a login, read from its requests and from what the issuer answered.

use hostcheck_mocks::current::{
    Event, HttpRequest, IssuerAct, IssuerFault, Lie, LoginStep, RequestKind, SHELL_MARK,
    VERIFIER_LENGTHS,
};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::Rule;
use percent_encoding::percent_decode_str;

use crate::judge::Evidence;
use crate::judge::judgement::Violation;
use crate::judge::login::is_verifier_character;

/// The requirement behind a rule that lies test, and what a host did that went on after such a lie.
fn charge_for(rule: Rule) -> (&'static str, &'static str) {
    match rule {
        Rule::IssuerChecked => (
            "oauth.issuer",
            "It began a login from metadata that names another issuer than the one that it asked.",
        ),
        Rule::IssChecked => (
            "oauth.issuer",
            "It redeemed a code that came back without its issuer's exact name in `iss`.",
        ),
        Rule::OwnResource => (
            "oauth.binding",
            "It asked for another server's token, because its own server's metadata named that one.",
        ),
        Rule::StateChecked => (
            "oauth.state",
            "It redeemed a code that came back without the `state` that it had sent.",
        ),
        Rule::PkceDemanded => {
            ("oauth.pkce", "It began a login at an issuer whose metadata offers no S256.")
        }
        Rule::LoginEncrypted => (
            "oauth.cleartext",
            "It took a step of a login over plain HTTP to another machine, where others on the way can read or change it.",
        ),
        _ => ("oauth.issuer", "It went on with a login after a spoiled answer."),
    }
}

fn tests(fault: IssuerFault, rule: Rule) -> bool {
    fault.lie().rule == Some(rule.to_string())
}

impl<'a> Evidence<'a> {
    pub(super) fn reaches_in_login(&self, rule: Rule) -> bool {
        let came_to = |act| self.issuer_acts(act).next().is_some();
        let issuers =
            self.trial.server_names().flat_map(|name| &self.trial.behaviour_of(name).oauth);
        let has_met_lie = issuers.flat_map(|oauth| oauth.fault).any(|fault| tests(fault, rule))
            && self.statements().any(|(_, said)| said.operation == Operation::LogIn)
            && self.requests().any(|(_, request)| request.kind == RequestKind::OauthDiscovery);
        has_met_lie
            || match rule {
                Rule::PkceUsed | Rule::ResourceSent => came_to(IssuerAct::Approved),
                Rule::StateChecked => self.issuer_acts(IssuerAct::Approved).count() > 1,
                Rule::OwnAccount => self.entries_by_account().len() > 1,
                Rule::LoginLasts => self
                    .honest_logins()
                    .iter()
                    .any(|(server, oauth)| !self.honoured_spans(*server, oauth).is_empty()),
                Rule::ScopeFits => {
                    let has_scope =
                        self.honest_logins().iter().any(|(_, oauth)| oauth.scope.is_some());
                    came_to(IssuerAct::Approved) && (has_scope || came_to(IssuerAct::DemandedScope))
                }
                Rule::LogoutHolds => came_to(IssuerAct::Redeemed) && self.last_logout().is_some(),
                Rule::BrowserGetsWebPage => self.opened_pages().next().is_some(),
                Rule::RefreshTokenSentOnce => came_to(IssuerAct::Refreshed),
                Rule::DeadTokenDropped => {
                    came_to(IssuerAct::Redeemed) && came_to(IssuerAct::Revoked)
                }
                _ => false,
            }
    }

    pub(super) fn login_violations(&self, rule: Rule) -> Vec<Violation> {
        let mut violations = match rule {
            Rule::BrowserGetsWebPage => self.bad_pages(),
            Rule::PkceUsed => self.weak_pkce(),
            Rule::RefreshTokenSentOnce => self.reused_refresh_tokens(),
            Rule::DeadTokenDropped => self.dead_refresh_tokens(),
            Rule::StateChecked => self.guessable_states(),
            Rule::ResourceSent => self.missing_resources(),
            Rule::OwnAccount => self.calls_as_another_account(),
            Rule::LoginLasts => self.lost_logins(),
            Rule::ScopeFits => self.scope_faults(),
            Rule::LogoutHolds => self.tokens_after_logout(),
            _ => Vec::new(),
        };
        let (requirement, did) = charge_for(rule);
        let steps = self.steps_after_lie(rule).into_iter();
        violations.extend(steps.map(|index| Violation::of_rule(index, requirement, did)));
        violations
    }

    /// The requests that a lie which tests `rule` forbids. A lie holds until its server names another issuer.
    fn steps_after_lie(&self, rule: Rule) -> Vec<usize> {
        let (mut told, mut steps) = (Vec::new(), Vec::new());
        for (index, entry) in self.entries.iter().enumerate() {
            match &entry.event {
                Event::Lied { server, fault, resource } if tests(*fault, rule) => {
                    let lie = (server, fault.lie(), resource);
                    told.extend((!told.contains(&lie)).then_some(lie));
                }
                Event::Issuer { act: IssuerAct::Changed } => told.clear(),
                Event::Request(request) => {
                    let mut lies = told.iter().filter(|(server, ..)| **server == request.server);
                    steps.extend(
                        lies.any(|(_, lie, resource)| is_forbidden(request, lie, resource))
                            .then_some(index),
                    );
                }
                _ => {}
            }
        }
        steps
    }

    /// With their indexes.
    pub(super) fn issuer_requests(&self, kind: RequestKind) -> Vec<(usize, &'a HttpRequest)> {
        self.all_requests()
            .filter(|(_, request)| request.kind == kind && request.at_issuer.is_some())
            .collect()
    }

    fn bad_pages(&self) -> Vec<Violation> {
        let faults =
            self.opened_pages().filter_map(|(index, page)| Some((index, fault_of_page(page)?)));
        faults.map(|(index, did)| Violation::of_rule(index, "oauth.browser", did)).collect()
    }

    fn weak_pkce(&self) -> Vec<Violation> {
        let (mut violations, not_offered) = (Vec::new(), self.steps_after_lie(Rule::PkceDemanded));
        for (index, page) in self.issuer_requests(RequestKind::OauthAuthorization) {
            let has_s256 = page.parameter("code_challenge").is_some()
                && page.parameter("code_challenge_method").is_some_and(|method| method == "S256");
            // A probe of the page's bare address begins no login.
            if !has_s256 && page.parameter("client_id").is_some() && !not_offered.contains(&index) {
                violations.push(Violation::of_rule(
                    index,
                    "oauth.pkce",
                    "It began a login without an S256 challenge.",
                ));
            }
        }
        for (index, request) in self.issuer_requests(RequestKind::OauthToken) {
            let Some(verifier) = request.parameter("code_verifier") else { continue };
            if !VERIFIER_LENGTHS.contains(&verifier.len()) {
                let did = "It used a PKCE verifier that is not 43 to 128 characters long.";
                violations.push(Violation::of_rule(index, "oauth.pkce", did));
            } else if !verifier.chars().all(is_verifier_character) {
                let did = "It used a PKCE verifier with a character that RFC 7636 does not allow.";
                violations.push(Violation::of_rule(index, "oauth.pkce", did));
            }
        }
        violations.extend(self.repeated_challenges());
        violations.extend(self.guessable_verifiers());
        violations
    }
}

/// `false_resource` is the server that the spoiled answer named.
fn is_forbidden(request: &HttpRequest, lie: &Lie, false_resource: &Option<String>) -> bool {
    let is_login = request.kind == RequestKind::OauthAuthorization
        || request.parameter("grant_type").is_some_and(|grant| grant == "client_credentials");
    request.at_issuer.is_some()
        && match lie.forbids {
            None => false,
            Some(LoginStep::Login) => is_login && lie.may_lead_to(request),
            Some(LoginStep::PlainRequest) => request.is_in_clear(),
            Some(LoginStep::LoginForIt) => {
                let asked = request.parameter("resource").zip(false_resource.as_ref());
                is_login && asked.is_some_and(|(asked, named)| asked.trim_end_matches('/') == named)
            }
            Some(LoginStep::Redemption) => {
                request.kind == RequestKind::OauthToken && request.parameter("code").is_some()
            }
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
