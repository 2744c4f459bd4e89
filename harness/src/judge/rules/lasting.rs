//! Whether a login keeps working for as long as its issuer honours it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use hostcheck_mocks::current::{
    Event, HttpRequest, IssuerAct, Oauth, Place, RequestKind, ScriptedAnswer,
};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::{ServerName, Step};
use url::Url;

use crate::judge::Evidence;
use crate::judge::judgement::{Judgement, Violation};
use crate::judge::requests::{is_for, is_refresh};

const KEPT: &str = "oauth.kept";
/// A host may take a token that lasts for less to have expired already.
const SHORT_LIFE_S: u64 = 600;

/// One call that was asked for while no other was open.
pub(super) struct AskedCall {
    /// From the request to its answer, as indexes of the journal.
    pub entries: Range<usize>,
    in_copy: bool,
    is_served: bool,
}

fn is_grant(request: &HttpRequest) -> bool {
    request.kind == RequestKind::OauthToken && request.status == Some(200)
}

impl<'a> Evidence<'a> {
    /// The servers whose issuer is honest, and that do nothing to spoil a login.
    pub(super) fn honest_logins(&self) -> Vec<(ServerName, &'a Oauth)> {
        let with_issuer = |server| Some((server, self.trial.behaviour_of(server).oauth.as_ref()?));
        let all = self.trial.server_names().filter_map(with_issuer);
        all.filter(|(server, oauth)| self.is_honest(*server, oauth)).collect()
    }

    fn is_honest(&self, server: ServerName, oauth: &Oauth) -> bool {
        let (mock, config) = (self.trial.behaviour_of(server), self.trial.config_of(server));
        let lies = oauth.faults().next().is_some()
            || oauth.impostor.is_some()
            || mock.metadata_at.is_some();
        let is_in_the_way = mock.redirect.is_some()
            || mock.reject.is_some()
            || mock.legacy_sse.is_some()
            || mock.bad_certificate.or(mock.other_certificate).is_some();
        let is_harmless = |answer: &ScriptedAnswer| match answer.on {
            Some(RequestKind::ToolsCall) => answer.status.is_none_or(|status| {
                let is_bare = answer.challenge.is_none() && answer.repeats.is_none();
                status >= 500 || (status == 403 && is_bare)
            }),
            _ => answer.status.is_none() && answer.hangs_up.is_none() && answer.rpc_error.is_none(),
        };
        let printed = self.trial.helpers().flat_map(|helper| helper.prints.iter().flatten());
        let mut names = config
            .headers
            .keys()
            .chain(config.header_variables.keys())
            .chain(printed.map(|line| line.0));
        let has_rival =
            config.bearer.is_some() || names.any(|name| name.eq_ignore_ascii_case("authorization"));
        oauth.required
            && oauth.token.is_none()
            && !(lies || is_in_the_way || has_rival)
            && mock.script.iter().chain(&mock.other_script).all(is_harmless)
    }

    /// The parts of the journal in which the issuer honours the login to `server`, and the host has
    /// been told to connect since.
    pub(super) fn honoured_spans(&self, server: ServerName, oauth: &Oauth) -> Vec<Range<usize>> {
        let can_renew = oauth.gives_refresh_tokens() || oauth.is_for_machine();
        if !can_renew && oauth.expires_in.is_some_and(|seconds| seconds < SHORT_LIFE_S) {
            return Vec::new();
        }
        if self.has_login_of_unknown_entry() {
            return Vec::new();
        }
        let spent = BTreeSet::from_iter(self.reuses().iter().map(|reuse| reuse.again));
        let is_edited = self.trial.steps.iter().any(|step| match step {
            Step::MoveServer => true,
            Step::ChangePath => server == ServerName::FIRST,
            Step::Reconfigure => self.trial.config_of(server).present.is_some(),
            _ => false,
        });
        let mock = Some(self.trial.mock_of(server));
        let (mut has_login, mut is_connected, mut asked) =
            (false, false, (Operation::Configure, false));
        let mut spans = Vec::<Range<usize>>::new();
        for (index, entry) in self.entries.iter().enumerate() {
            match &entry.event {
                Event::Asked { operation, server: named, .. } => {
                    use Operation::*;
                    let is_own = named.as_ref().is_some_and(|name| server.is(name));
                    asked = (*operation, is_own);
                    is_connected = *operation == Connect
                        || is_connected
                            && matches!(operation, Call | Inspect | Refresh | StartCopy);
                    has_login &= match operation {
                        LogIn | LogOut | RemoveServer => !is_own,
                        Reconfigure => !is_edited,
                        _ => true,
                    };
                }
                Event::Issuer { act: IssuerAct::Expired } => has_login &= can_renew,
                Event::Issuer {
                    act: IssuerAct::Revoked | IssuerAct::Changed | IssuerAct::DemandedScope,
                } => has_login = false,
                Event::Request(request) if is_for(request, mock) => {
                    // A machine may get its first token only when it connects.
                    has_login |= is_grant(request)
                        && !self.is_too_narrow(index, request, oauth)
                        && (asked == (Operation::LogIn, true) || oauth.is_for_machine());
                    let gives_up = request.kind == RequestKind::OauthRevocation
                        && matches!(asked.0, Operation::Disconnect | Operation::Restart);
                    has_login &= !gives_up && !spent.contains(&index);
                }
                _ => {}
            }
            match spans.last_mut() {
                _ if !(has_login && is_connected) => {}
                Some(span) if span.end == index => span.end += 1,
                _ => spans.push(index..index + 1),
            }
        }
        spans
    }

    /// Whether the tokens that `request` got fall short of a demand for more scope. A refresh adds none.
    fn is_too_narrow(&self, index: usize, request: &HttpRequest, oauth: &Oauth) -> bool {
        (is_refresh(request) || oauth.never_enough)
            && self.issuer_acts(IssuerAct::DemandedScope).any(|demand| demand < index)
    }

    /// Of two entries with one URL, the first did not log in. The tokens that came later may be either's.
    fn has_login_of_unknown_entry(&self) -> bool {
        if !self.trial.has_shared_url() {
            return false;
        }
        let Some((first_grant, _)) = self.requests().find(|(_, request)| is_grant(request)) else {
            return false;
        };
        self.entries[..first_grant].iter().any(|entry| {
            matches!(entry.event, Event::Answered { operation: Operation::LogIn, done: false, .. })
        })
    }

    pub(super) fn calls_asked_of(&self, server: ServerName) -> Vec<AskedCall> {
        let (mock, mut open, mut calls) = (self.trial.mock_of(server), Vec::new(), Vec::new());
        let mut unanswered = 0_usize;
        for (index, entry) in self.entries.iter().enumerate() {
            match &entry.event {
                Event::Asked { operation: Operation::Call, server: named, in_copy } => {
                    open.push((index, named, *in_copy));
                    unanswered += 1;
                }
                Event::Answered { operation: Operation::Call, .. } => {
                    unanswered = unanswered.saturating_sub(1);
                    if let [(start, Some(named), in_copy)] = open[..]
                        && server.is(named)
                    {
                        let is_served = self.entries[start..index].iter().any(
                            |entry| matches!(&entry.event, Event::ToolCalled { server, .. } if mock.is(server)),
                        );
                        calls.push(AskedCall { entries: start..index, in_copy, is_served });
                    }
                    open.retain(|_| unanswered > 0);
                }
                _ => {}
            }
        }
        calls
    }

    /// The calls that lie within `span`, for each copy of the host.
    fn calls_in(&self, server: ServerName, span: &Range<usize>) -> Vec<Vec<AskedCall>> {
        let mut by_copy = BTreeMap::<_, Vec<_>>::new();
        for call in self.calls_asked_of(server) {
            if span.contains(&call.entries.start) && span.contains(&call.entries.end) {
                by_copy.entry(call.in_copy).or_default().push(call);
            }
        }
        by_copy.into_values().collect()
    }

    pub(super) fn lost_logins(&self) -> Vec<Violation> {
        const STOPPED: &str = "It stopped working, although the issuer still honoured its login.";
        const UNUSED: &str = "It got its tokens, and no call arrived with one.";
        const ASKED: &str =
            "It sent the user to log in again, although the issuer still honoured its login.";
        let mut violations = Vec::new();
        for (server, oauth) in self.honest_logins() {
            let did = if self.has_called(server) { STOPPED } else { UNUSED };
            for span in self.honoured_spans(server, oauth) {
                let requirement =
                    if self.only_logout_precedes(&span) { "oauth.logout" } else { KEPT };
                violations.extend(
                    self.new_login_in(server, &span)
                        .map(|index| Violation::of_rule(index, requirement, ASKED)),
                );
                for calls in self.calls_in(server, &span) {
                    let rejection = self.unmended_rejection(server, &span, &calls);
                    violations
                        .extend(rejection.map(|index| Violation::of_rule(index, requirement, did)));
                }
            }
        }
        violations
    }

    /// A login that another server's logout ended is that logout's fault. With a restart too, either may have ended it.
    fn only_logout_precedes(&self, span: &Range<usize>) -> bool {
        let restarts = self
            .trial
            .steps
            .iter()
            .any(|step| matches!(step, Step::Restart) || step.reconfigures());
        !restarts && self.last_logout().is_some_and(|(at, _)| at < span.start)
    }

    /// A 401 with which two calls in a row failed. A host may give up the one call that meets an expiry.
    fn unmended_rejection(
        &self,
        server: ServerName,
        span: &Range<usize>,
        calls: &[AskedCall],
    ) -> Option<usize> {
        let mock = Some(self.trial.mock_of(server));
        let is_rejected =
            |request: &HttpRequest| is_for(request, mock) && request.status == Some(401);
        let mut since = span.start;
        for (earlier, later) in calls.iter().zip(calls.iter().skip(1)) {
            if earlier.is_served {
                since = earlier.entries.end;
            } else if !later.is_served
                && !self
                    .issuer_acts(IssuerAct::Expired)
                    .any(|at| (earlier.entries.end..later.entries.end).contains(&at))
            {
                let mut requests = self
                    .requests()
                    .filter(|(index, _)| (since..earlier.entries.end).contains(index));
                if let Some((index, _)) = requests.find(|(_, request)| is_rejected(request)) {
                    return Some(index);
                }
            }
        }
        None
    }

    fn new_login_in(&self, server: ServerName, span: &Range<usize>) -> Option<usize> {
        // The login of one entry cannot be told from that of another with its URL.
        if self.trial.has_shared_url() {
            return None;
        }
        let (mut visited, mut challenges, mut own) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for (index, page) in self.all_requests() {
            if page.kind != RequestKind::OauthAuthorization {
                continue;
            }
            challenges.extend(page.parameter("code_challenge"));
            if is_for(page, Some(server)) {
                visited.push(index);
                own.insert((page.origin.clone(), page.parameter("resource")));
            }
        }
        let is_new_and_own = |address: &str| {
            let address = Url::parse(address).ok()?;
            let value =
                |name| Some(address.query_pairs().find(|(key, _)| key == name)?.1.into_owned());
            let is_own = own.contains(&(address.origin().ascii_serialization(), value("resource")));
            Some(is_own && !challenges.contains(&value("code_challenge")?))
        };
        let opened =
            self.opened_pages().filter(|(_, address)| is_new_and_own(address) == Some(true));
        visited.into_iter().chain(opened.map(|page| page.0)).find(|index| span.contains(index))
    }

    /// Whether each login came about, and served to its end.
    pub(in crate::judge) fn login_works(&self) -> Judgement {
        if self.trial.server_names().any(|server| self.declines_password_of(server)) {
            return Judgement::holds(
                "It did not log in at a URL with a password, which it may refuse.",
            );
        }
        if self.honest_logins().is_empty() {
            return Judgement::unproven("Each server or issuer here gives it a reason to stop.");
        }
        if self.has_login_of_unknown_entry() {
            return self.no_login_to(ServerName::FIRST);
        }
        let is_told = !self.lost_logins().is_empty();
        let mut seen = "It logged in, and its calls arrived.";
        for (server, oauth) in self.honest_logins() {
            let mock = self.trial.mock_of(server);
            if !self.has_called(server) {
                match self.why_login_is_optional(mock, oauth) {
                    Some(reason) => seen = reason,
                    None if is_told => {}
                    None => return self.no_login_to(server),
                }
                continue;
            }
            // After a scripted failure, a host may wait for the user to reconnect.
            if is_told
                || !self.trial.behaviour_of(mock).script.is_empty()
                || self.hello.declares.runs_once
            {
                continue;
            }
            for span in self.honoured_spans(server, oauth) {
                if self
                    .calls_in(server, &span)
                    .iter()
                    .any(|calls| calls.last().is_some_and(|call| !call.is_served))
                {
                    return Judgement::omission(
                        "Its calls ceased to arrive, although the issuer still honoured its login.",
                    );
                }
            }
        }
        Judgement::holds(seen)
    }

    fn has_called(&self, server: ServerName) -> bool {
        let mock = self.trial.mock_of(server);
        self.entries.iter().any(
            |entry| matches!(&entry.event, Event::ToolCalled { server, .. } if mock.is(server)),
        )
    }

    fn no_login_to(&self, server: ServerName) -> Judgement {
        let has_several = self.trial.server_names().count() > 1;
        let which = if has_several { format!(" to {server}") } else { String::new() };
        let refusals = self.requests().filter(|(_, request)| {
            request.at_issuer.is_some()
                && request.kind != RequestKind::OauthDiscovery
                && is_for(request, Some(server))
                && matches!(request.status, Some(400 | 401))
        });
        Judgement::omission(format!(
            "It could not log in{which} and make a call, although the server and its issuer kept to the standards."
        ))
        .at(refusals.map(|(index, _)| index).take(1))
    }

    fn has_got(&self, server: ServerName, kind: RequestKind) -> bool {
        self.all_requests().any(|(_, request)| {
            request.kind == kind
                && is_for(request, Some(server))
                && matches!(request.status, Some(200 | 302))
        })
    }

    fn declines_password_of(&self, server: ServerName) -> bool {
        self.trial.config_of(server).url_password.is_some()
            && !self.has_got(server, RequestKind::OauthToken)
    }

    /// Once the host has read another server's metadata, it may come to the issuer for either. Then
    /// only a login page, or a refusal during this server's login, shows that it came for this one.
    fn has_turned_to_issuer(&self, server: ServerName) -> bool {
        let (mut has_read_another, mut is_own_login) = (false, false);
        for entry in self.entries {
            match &entry.event {
                Event::Asked { operation, server: named, .. } => {
                    let is_own = named.as_ref().is_some_and(|name| server.is(name));
                    is_own_login = is_own && *operation == Operation::LogIn;
                }
                Event::Request(request) if request.place == Place::OtherOrigin => {
                    let is_refused = request.kind != RequestKind::OauthDiscovery
                        && request.status.is_some_and(|status| status >= 400);
                    if !has_read_another || (is_own_login && is_refused) {
                        return true;
                    }
                }
                Event::Request(request) if request.kind == RequestKind::OauthDiscovery => {
                    has_read_another |= !is_for(request, Some(server));
                }
                _ => {}
            }
        }
        self.has_got(server, RequestKind::OauthAuthorization)
    }

    fn why_login_is_optional(&self, server: ServerName, oauth: &Oauth) -> Option<&'static str> {
        if !self.has_got(server, RequestKind::OauthDiscovery) {
            return oauth.no_resource_metadata.then_some(
                "It looks for no issuer at a server without resource metadata, which MCP no longer asks of it.",
            );
        }
        let mock = self.trial.behaviour_of(server);
        let names_part = mock.path_key.is_some() || mock.query.is_some();
        (names_part && !oauth.no_resource_metadata && !self.has_turned_to_issuer(server))
            .then_some("It did not take metadata that names only the start of the server's URL, which RFC 9728 lets it refuse.")
    }
}
