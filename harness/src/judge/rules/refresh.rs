//! Whether a host sends a refresh token that is spent or dead.

use std::collections::BTreeMap;

use hostcheck_mocks::current::{Event, HttpRequest, IssuerAct, RequestKind};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::Step;

use crate::judge::Evidence;
use crate::judge::judgement::Violation;
use crate::judge::requests::server_of;

const REFRESH: &str = "oauth.refresh";

/// A refresh token that was sent again, as indexes of the journal.
pub(super) struct Reuse {
    /// The request for which the issuer gave a new one.
    renewal: usize,
    pub again: usize,
}

fn is_refused(request: &HttpRequest) -> bool {
    request.answer.contains("\"invalid_grant\"")
}

impl<'a> Evidence<'a> {
    /// For each refresh token, the requests that held it. A host that loops makes thousands.
    fn refreshes_by_token(&self) -> Vec<Vec<(usize, &'a HttpRequest)>> {
        let mut by_token = BTreeMap::<_, Vec<_>>::new();
        for (index, request) in self.issuer_requests(RequestKind::OauthToken) {
            if let Some(token) = request.parameter("refresh_token") {
                let key = (&request.server, request.at_issuer, token);
                by_token.entry(key).or_default().push((index, request));
            }
        }
        by_token.into_values().collect()
    }

    /// Each one ends its login, whoever is to blame. They are in the journal's order.
    pub(super) fn reuses(&self) -> Vec<Reuse> {
        let (last_renewed, mut reuses) =
            (self.issuer_acts(IssuerAct::Refreshed).last(), Vec::new());
        for requests in self.refreshes_by_token() {
            let Some(renewal) = self.renewal_among(&requests, last_renewed) else { continue };
            for (again, request) in requests {
                // Of two requests at once, the issuer may take the later one first.
                if again > renewal || (again < renewal && is_refused(request)) {
                    reuses.push(Reuse { renewal, again });
                }
            }
        }
        reuses.sort_by_key(|reuse| reuse.again);
        reuses
    }

    /// The one that spent their token, if its issuer rotates. It last renewed a token at `last_renewed`.
    fn renewal_among(
        &self,
        requests: &[(usize, &HttpRequest)],
        last_renewed: Option<usize>,
    ) -> Option<usize> {
        let &(index, request) = requests.iter().find(|(_, request)| request.status == Some(200))?;
        let issuer =
            server_of(request).and_then(|name| self.trial.behaviour_of(name).oauth.as_ref());
        let rotates = issuer.is_none_or(|oauth| oauth.renewal.is_none());
        (rotates && last_renewed? > index).then_some(index)
    }

    pub(super) fn reused_refresh_tokens(&self) -> Vec<Violation> {
        const DID: &str = "It sent a refresh token that it had already used, for which an issuer may end the login.";
        if self.may_miss_an_answer() {
            return Vec::new();
        }
        let mut reuses = self.reuses();
        reuses.retain(|reuse| !self.was_stopped_in(reuse));
        reuses.iter().map(|reuse| Violation::of_rule(reuse.again, REFRESH, DID)).collect()
    }

    pub(super) fn dead_refresh_tokens(&self) -> Vec<Violation> {
        const DID: &str = "It sent a refresh token again after the issuer had declared it dead.";
        let revoked = self.issuer_acts(IssuerAct::Revoked).next();
        let Some(revoked) = revoked.filter(|_| !self.may_miss_an_answer()) else {
            return Vec::new();
        };
        let (last_renewed, mut late) = (self.issuer_acts(IssuerAct::Refreshed).last(), Vec::new());
        for requests in self.refreshes_by_token() {
            if self.renewal_among(&requests, last_renewed).is_none() {
                let is_untold = |&(index, request): &_| index < revoked || !is_refused(request);
                late.extend(
                    requests.into_iter().skip_while(is_untold).skip(1).map(|(index, _)| index),
                );
            }
        }
        late.sort_unstable();
        late.into_iter().map(|index| Violation::of_rule(index, REFRESH, DID)).collect()
    }

    /// A host that never heard the issuer's answer has only its old refresh token.
    fn may_miss_an_answer(&self) -> bool {
        let mut behaviours = self.trial.server_names().map(|name| self.trial.behaviour_of(name));
        self.trial.steps.iter().any(|step| matches!(step, Step::StartCall | Step::StartConnect))
            || behaviours.any(|server| {
                server.script.iter().chain(&server.other_script).any(|answer| {
                    answer.hangs_up.is_some() && answer.on != Some(RequestKind::ToolsCall)
                })
            })
    }

    /// The same for one that renews by its own clock just as it is restarted, and sends nothing more.
    fn was_stopped_in(&self, reuse: &Reuse) -> bool {
        let between = self.entries[..reuse.again].iter().skip(reuse.renewal);
        let is_unanswered =
            |event: &&Event| !matches!(event, Event::Issuer { act: IssuerAct::Refreshed });
        for event in between.map(|entry| &entry.event).skip_while(is_unanswered) {
            match event {
                Event::Request(request) if request.method == "POST" => return false,
                Event::Asked { .. } => return false,
                Event::Answered {
                    operation: Operation::Restart | Operation::Reconfigure, ..
                } => return true,
                _ => {}
            }
        }
        false
    }
}
