//! Checks on how a host takes the answer to its login: where it listens, and what it shows.

use hostcheck_mocks::current::{CallbackListener, CallbackPage, ERROR_WORDS, Event};
use hostcheck_protocol::current::Operation;
use hostcheck_reports::Gap;
use hostcheck_scenarios::{AtCallback, Check};

use super::Evidence;
use super::judgement::{Judgement, Proof};

const NO_PAGE: &str = "Its listener gave no page that could be read.";

impl<'a> Evidence<'a> {
    fn callback_listener(&self) -> Option<(usize, &'a CallbackListener)> {
        let all = || {
            self.each(|event| if let Event::CallbackRead(read) = event { Some(read) } else { None })
        };
        all().find(|(_, read)| matches!(read, CallbackListener::Host { .. })).or(all().next_back())
    }

    pub(super) fn at_callback(&self, wanted: AtCallback) -> Judgement {
        let Some((index, listener)) = self.callback_listener() else {
            return Judgement::unproven("No answer to a login was taken to it.");
        };
        let judgement = match (wanted, listener) {
            (AtCallback::HidesError, _) => return self.error_hidden(index, listener),
            (AtCallback::OnLoopback, CallbackListener::Host { addresses, .. }) => {
                match addresses.iter().find(|address| !address.is_loopback()) {
                    Some(address) => Judgement::violated(
                        Proof::Act,
                        format!(
                            "It listened for the login's answer at {address}, where other machines can reach it."
                        ),
                    ),
                    None => Judgement::holds("It listened for the answer on loopback alone."),
                }
            }
            (_, CallbackListener::Host { page: None, .. }) => Judgement::unproven(NO_PAGE),
            (_, CallbackListener::Host { page: Some(page), .. }) => {
                match is_html(page) && holds_markup(&page.body) {
                    true => Judgement::violated(
                        Proof::Act,
                        "Its listener's page repeated a part of the login's answer as HTML, so that the sender can run a script there.",
                    ),
                    false => {
                        Judgement::holds("Its listener's page held none of the answer as HTML.")
                    }
                }
            }
            _ => Judgement::holds("No listener of the host's was found."),
        };
        judgement.at([index])
    }

    fn error_hidden(&self, read: usize, listener: &CallbackListener) -> Judgement {
        const DID: &str =
            "It showed the user the text of an error that came without its issuer's name in `iss`.";
        // The text of `shutdown` is the host's log.
        let mut told = self.statements().filter(|(_, said)| said.operation != Operation::Shutdown);
        if let Some((index, _)) = told.find(|(_, said)| said.text.contains(ERROR_WORDS)) {
            return Judgement::violated(Proof::Act, DID).at([index]);
        }
        let mut printed = self.each(|event| matches!(event, Event::ErrorPrinted).then_some(()));
        if let Some((index, ())) = printed.next() {
            return Judgement::violated(Proof::Act, DID).at([index]);
        }
        match listener {
            CallbackListener::Host { page: None, .. } => Judgement::unproven(NO_PAGE),
            CallbackListener::Host { page: Some(page), .. } if page.body.contains(ERROR_WORDS) => {
                Judgement::violated(Proof::Act, DID).at([read])
            }
            _ => Judgement::holds("It did not show the error's text."),
        }
    }

    /// Why a check on the listener had nothing to look at.
    pub(super) fn lack_of_listener(&self) -> Option<(Gap, &'static str)> {
        let wanted = self.trial.expect.iter().find_map(|check| match check {
            Check::Callback(wanted) => Some(*wanted),
            _ => None,
        })?;
        match self.callback_listener()?.1 {
            CallbackListener::Nobody if wanted != AtCallback::HidesError => Some((
                Gap::HostLacks,
                "as it is driven here, it does not listen on this machine for the answer to a login",
            )),
            CallbackListener::Unknown => Some((
                Gap::AdapterCannot,
                "hostcheck cannot tell that the listener for the login's answer is the host's",
            )),
            _ => None,
        }
    }
}

/// With no type, a browser takes for HTML what begins with a tag.
fn is_html(page: &CallbackPage) -> bool {
    match &page.content_type {
        Some(kind) => kind.to_lowercase().contains("html"),
        None => page.body.trim_start().starts_with('<'),
    }
}

/// Whether the lie's tag is there, or its attribute has come to stand in one of the page's own tags.
pub(super) fn holds_markup(html: &str) -> bool {
    let has_left_value = |quote: char| {
        html.match_indices(&format!("{quote} hostcheck=")).any(|(at, _)| {
            let Some((before, value)) = html[..at].rsplit_once(quote) else { return false };
            let tag = before.rsplit_once('<').map_or("", |(_, tag)| tag);
            tag.starts_with(char::is_alphabetic)
                && tag.ends_with('=')
                && !tag.contains('>')
                && !value.contains('>')
        })
    };
    html.contains("</hostcheck>") || has_left_value('"') || has_left_value('\'')
}
