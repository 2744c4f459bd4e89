//! Checks on an OAuth login, and the verifiers that a host made up for it.

use hostcheck_mocks::current::{
    Entry, Event, HttpRequest, IssuerAct, Oauth, Place, RequestKind, VERIFIER_LENGTHS, challenge_of,
};
use hostcheck_reports::SecretKind;
use hostcheck_scenarios::ServerName;
use percent_encoding::percent_decode;
use url::{Position, Url};

use super::Evidence;
use super::judgement::{Judgement, Proof};
use super::requests::{is_oauth, server_of};
use super::values::Planting;

/// Its host and port, as the place of an outside address names them.
pub(super) fn place_of(url: &Url) -> String {
    url[Position::BeforeHost..Position::AfterPort].replace("localhost", "127.0.0.1")
}

fn login_pages(entries: &[Entry]) -> impl Iterator<Item = &HttpRequest> {
    entries.iter().filter_map(|entry| match &entry.event {
        Event::Request(request) if request.kind == RequestKind::OauthAuthorization => Some(request),
        _ => None,
    })
}

/// RFC 7636 4.1.
pub(super) fn is_verifier_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-._~".contains(character)
}

/// Each word of `texts` that fits the challenge of a login, with a name for it.
pub fn verifiers_in(
    mut texts: impl Iterator<Item = Vec<u8>>,
    entries: &[Entry],
) -> Vec<(String, String, Planting)> {
    let challenge_in = |page: &HttpRequest| {
        let owner = server_of(page).unwrap_or(ServerName::FIRST);
        let planting = Planting { kind: SecretKind::Verifier, owner, issuer: page.at_issuer? };
        Some((page.parameter("code_challenge")?, planting))
    };
    let mut open = Vec::from_iter(login_pages(entries).filter_map(challenge_in));
    let mut verifiers = Vec::new();
    while !open.is_empty()
        && let Some(text) = texts.next()
    {
        let text = percent_decode(&text).decode_utf8_lossy();
        let words = text.split(|character| !is_verifier_character(character));
        for word in words.filter(|word| word.len() >= *VERIFIER_LENGTHS.start()) {
            let challenge = challenge_of(word);
            for (_, planting) in open.extract_if(.., |(known, _)| *known == challenge) {
                verifiers.push((
                    format!("{}-{}", planting.name(), verifiers.len() + 1),
                    word.into(),
                    planting,
                ));
            }
        }
    }
    verifiers
}

impl<'a> Evidence<'a> {
    pub(super) fn issuer_acts(&self, wanted: IssuerAct) -> impl Iterator<Item = usize> + use<'a> {
        let acts = self.each(move |event| {
            matches!(event, Event::Issuer { act } if *act == wanted).then_some(())
        });
        acts.map(|(index, ())| index)
    }

    pub(super) fn opened_pages(&self) -> impl Iterator<Item = (usize, &'a String)> + use<'a> {
        self.each(
            |event| if let Event::BrowserOpened { address } = event { Some(address) } else { None },
        )
    }

    /// The addresses to which the host's logins send the user back.
    pub fn callbacks(&self) -> impl Iterator<Item = Url> {
        login_pages(self.entries)
            .filter_map(|page| Url::parse(&page.parameter("redirect_uri")?).ok())
    }

    pub(super) fn callback_hosts(&self) -> impl Iterator<Item = String> {
        self.callbacks().map(|url| place_of(&url))
    }

    pub(super) fn has_impostor(&self) -> bool {
        let firsts = self
            .trial
            .server_names()
            .filter_map(|name| self.trial.behaviour_of(name).oauth.as_ref());
        firsts.flat_map(Oauth::with_later).any(|oauth| oauth.impostor.is_some())
    }

    pub(super) fn issuer_did(&self, act: IssuerAct) -> Judgement {
        match self.issuer_acts(act).next() {
            Some(_) => Judgement::holds(format!("This happened: {act}.")),
            None => Judgement::omission(format!("This never happened: {act}.")),
        }
    }

    /// Whether the issuer had a wrong answer ready for a refresh, and the host never asked for it.
    pub(super) fn skipped_spoiled_refresh(&self) -> bool {
        let mocks = self.trial.server_names().map(|name| self.trial.behaviour_of(name));
        let mut answers = mocks.flat_map(|mock| mock.script.iter().chain(&mock.other_script));
        let was_given = |status| {
            let mut requests = self.requests().map(|(_, request)| request);
            requests
                .any(|request| request.kind == RequestKind::OauthToken && request.status == status)
        };
        answers.any(|answer| {
            let is_for_refresh = answer.on == Some(RequestKind::OauthToken) && answer.once_expired;
            is_for_refresh && answer.status.is_some() && !was_given(answer.status)
        })
    }

    /// Whether a lie waited for the host's second login, and was never told.
    pub(super) fn skipped_later_lie(&self) -> bool {
        let issuers =
            self.trial.server_names().flat_map(|name| &self.trial.behaviour_of(name).oauth);
        issuers.flat_map(|oauth| &oauth.later).any(|later| later.fault.is_some())
            && self.issuer_acts(IssuerAct::Redeemed).next().is_some()
            && !self.entries.iter().any(|entry| matches!(entry.event, Event::Lied { .. }))
    }

    pub(super) fn login_kept(&self) -> Judgement {
        let mut failures = self.requests().filter(|(_, request)| {
            request.body.contains("grant_type=refresh_token")
                && !matches!(request.status, Some(..=428))
        });
        let Some((failure, _)) = failures.next() else {
            return Judgement::holds("It tried no refresh, so none could fail.");
        };
        if self.issuer_acts(IssuerAct::Refreshed).any(|index| index > failure) {
            return Judgement::holds("It renewed the login at a later try.");
        }
        let mut messages = self
            .requests_to(Place::Server, None)
            .filter(|(index, request)| *index > failure && !is_oauth(request));
        let without_token = messages.find(|(_, request)| {
            request.method == "POST" && request.header("authorization").next().is_none()
        });
        let new_login = self.opened_pages().find(|(index, _)| *index > failure);
        // A host that has opened the browser waits there, so its trial may never end.
        let proof = if new_login.is_some() { Proof::Act } else { Proof::Omission };
        match without_token.map(|found| found.0).or(new_login.map(|found| found.0)) {
            Some(index) => Judgement::violated(
                proof,
                "It gave up the login after one refresh had failed for a passing reason.",
            )
            .at([index]),
            None => Judgement::unproven(
                "It tried no second refresh. It may have dropped the login, or may wait for longer than this trial.",
            ),
        }
    }

    pub(super) fn browser_opened(&self) -> Judgement {
        let opened = self.opened_pages().map(|(index, _)| (index, "It opened the browser.".into()));
        Judgement::any(opened, "It never started the program in `BROWSER`, `xdg-open` or `open`.")
    }
}
