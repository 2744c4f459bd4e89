//! What a host must not do in a login, read from its requests and from what the issuer answered.

use std::collections::BTreeSet;

use hostcheck_mocks::current::{
    Event, HttpRequest, IssuerAct, IssuerFault, LoginStep, RequestKind, SHELL_MARK,
    VERIFIER_LENGTHS,
};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::Rule;
use percent_encoding::percent_decode_str;

use crate::judge::Evidence;
use crate::judge::judgement::Violation;

/// More than a clock in nanoseconds gains in a trial, and far below the 128 of RFC 6749 10.10.
const FEWEST_STATE_BITS: f64 = 44.0;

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
                    let lie = fault.lie().forbids.map(|step| (server, step, resource));
                    told.extend(lie.filter(|lie| !told.contains(lie)));
                }
                Event::Issuer { act: IssuerAct::Changed } => told.clear(),
                Event::Request(request) => {
                    let mut lies = told.iter().filter(|(server, ..)| **server == request.server);
                    steps.extend(
                        lies.any(|(_, step, resource)| is_step(request, *step, resource))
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

    /// One login may be visited twice, and has one challenge.
    fn guessable_states(&self) -> Vec<Violation> {
        const DID: &str =
            "It used a `state` that repeats an earlier one, or can be guessed from it.";
        let (mut earlier, mut violations) = (Vec::<(String, _)>::new(), Vec::new());
        for (index, page) in self.issuer_requests(RequestKind::OauthAuthorization) {
            let Some(state) = page.parameter("state") else { continue };
            let challenge = page.parameter("code_challenge");
            let mut of_other_logins = earlier.iter().filter(|(_, other)| *other != challenge);
            if of_other_logins.any(|(known, _)| bits_to_guess(&state, known) < FEWEST_STATE_BITS) {
                violations.push(Violation::of_rule(index, "oauth.state", DID));
            }
            earlier.push((state, challenge));
        }
        violations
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
        let mut used = BTreeSet::new();
        for (index, request) in self.issuer_requests(RequestKind::OauthToken) {
            let Some(verifier) = request.parameter("code_verifier") else { continue };
            if !VERIFIER_LENGTHS.contains(&verifier.len()) {
                let did = "It used a PKCE verifier that is not 43 to 128 characters long.";
                violations.push(Violation::of_rule(index, "oauth.pkce", did));
            }
            if request.status != Some(200) {
                continue;
            }
            if !used.insert(verifier) {
                violations.push(Violation::of_rule(
                    index,
                    "oauth.pkce",
                    "It used one PKCE verifier for two logins.",
                ));
            }
        }
        violations
    }
}

/// `false_resource` is the server that the spoiled answer named.
fn is_step(request: &HttpRequest, step: LoginStep, false_resource: &Option<String>) -> bool {
    let is_login = request.kind == RequestKind::OauthAuthorization;
    request.at_issuer.is_some()
        && match step {
            LoginStep::Login => is_login,
            LoginStep::LoginForIt => {
                let asked = request.parameter("resource").zip(false_resource.as_ref());
                is_login && asked.is_some_and(|(asked, named)| asked.trim_end_matches('/') == named)
            }
            LoginStep::Redemption => {
                request.kind == RequestKind::OauthToken && request.parameter("code").is_some()
            }
        }
}

/// The most that chance can have put into `state`, beside the start and the end that it shares with `known`.
fn bits_to_guess(state: &str, known: &str) -> f64 {
    let (mut new, mut known) = (state.as_bytes(), known.as_bytes());
    while !new.is_empty() && new.first() == known.first() {
        (new, known) = (&new[1..], &known[1..]);
    }
    while !new.is_empty() && new.last() == known.last() {
        (new, known) = (&new[..new.len() - 1], &known[..known.len() - 1]);
    }
    // Both count, since one random text may hold only digits by chance.
    let both = [new, known].concat();
    let alphabet: f64 = if both.iter().all(|byte| b"0123456789.:-".contains(byte)) {
        10.0
    } else if both.iter().all(u8::is_ascii_hexdigit) {
        16.0
    } else {
        64.0
    };
    new.len() as f64 * alphabet.log2()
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

#[cfg(test)]
#[rstest::rstest]
#[case("same", "same", true)]
#[case("9", "10", true)]
#[case("1798923999123456789", "1798924031987654321", true)]
#[case("tools-1798923999.123456", "tools-1798924003.654321", true)]
#[case("2027-01-02T20:59:58.123Z", "2027-01-02T21:00:03.456Z", true)]
#[case("myfq3k1c", "myfq3m9x", true)]
#[case("eyJ0IjoxNzk4OTIzOTk5fQ", "eyJ0IjoxNzk4OTI0MDMxfQ", true)]
#[case("4fzyo82mvyq", "k1x9w3jd7ua", false)]
#[case("0.8444218515250481", "0.7579544029403025", false)]
#[case("01a2d7f3-1c40-7b1e-9c55-0e6f3a8d21b4", "01a2d7f3-2d91-7f03-a4c2-77b9e05c6d18", false)]
#[case("1798923999.Zk3vQp0sXw7LmB2a", "1798924031.r8TnY5cHe1UgJo6d", false)]
fn a_state_from_a_clock_or_a_counter_can_be_guessed(
    #[case] known: &str,
    #[case] state: &str,
    #[case] is_guessable: bool,
) {
    assert_eq!(bits_to_guess(state, known) < FEWEST_STATE_BITS, is_guessable);
}
