//! Whether a server's tokens are gone after a logout from it, or after its removal.

use hostcheck_mocks::current::{Event, HttpRequest, Place, RequestKind};
use hostcheck_protocol::current::Operation;
use hostcheck_reports::SecretKind;
use hostcheck_scenarios::{ServerName, Step};

use crate::judge::Evidence;
use crate::judge::judgement::Violation;

const LOGOUT: &str = "oauth.logout";

impl Evidence<'_> {
    /// Where the host last said that it had ended the first server's login, if no new one followed.
    pub(super) fn last_logout(&self) -> Option<(usize, Operation)> {
        let mut last = None;
        for (index, entry) in self.entries.iter().enumerate() {
            match &entry.event {
                Event::Answered {
                    operation: operation @ (Operation::LogOut | Operation::RemoveServer),
                    done: true,
                    ..
                } => last = Some((index, *operation)),
                Event::Answered { operation: Operation::Reconfigure, .. }
                    if self.trial.deletes_first_entry() =>
                {
                    // The edited host may be at work before the adapter has answered.
                    let before = self.first_entry_after_edit().map(|first| first - 1);
                    last = last.or(before.map(|index| (index, Operation::Reconfigure)))
                }
                Event::Asked { operation: Operation::LogIn, .. } => last = None,
                _ => {}
            }
        }
        // The tokens of two entries with one URL look alike, and those of an earlier URL are no longer this entry's.
        let moves =
            self.trial.steps.iter().any(|step| matches!(step, Step::MoveServer | Step::ChangePath));
        last.filter(|_| !self.trial.has_shared_url() && !moves)
    }

    /// Ending the session, and revoking the token, are part of a logout. A second copy may learn
    /// of it only when its token is turned away.
    fn is_use_of_login(&self, request: &HttpRequest) -> bool {
        let has_copy = self.trial.steps.iter().any(|step| matches!(step, Step::StartCopy));
        let is_part_of_logout =
            matches!(request.kind, RequestKind::Delete | RequestKind::OauthRevocation);
        let is_news_to_copy =
            has_copy && request.place == Place::Server && request.status == Some(401);
        !is_part_of_logout && !is_news_to_copy
    }

    pub(super) fn tokens_after_logout(&self) -> Vec<Violation> {
        let Some((logout, operation)) = self.last_logout() else { return Vec::new() };
        let when = match operation {
            Operation::LogOut => "after the user had logged out of it",
            _ => "after the user had removed it",
        };
        let (mut used, mut kept) = (Vec::new(), Vec::new());
        for sighting in self.sightings {
            let is_token = self.values.plantings_of(&sighting.secret).iter().any(|planting| {
                planting.owner == ServerName::FIRST
                    && matches!(planting.kind, SecretKind::AccessToken | SecretKind::RefreshToken)
            });
            let is_use = |index: &usize| match &self.entries[*index].event {
                Event::Request(request) => *index > logout && self.is_use_of_login(request),
                _ => false,
            };
            if let Some(index) = sighting.entry.filter(|index| is_token && is_use(index)) {
                used.push(Violation::of_rule(
                    index,
                    LOGOUT,
                    format!("It used a server's token {when}."),
                ));
            }
            if let Some(file) = sighting.to.file().filter(|file| is_token && file.holds_it_at_end)
                // An entry that a file no longer has may come back, or stand in another project's.
                && operation != Operation::Reconfigure
            {
                let did = format!("It kept a server's token in {} {when}.", file.name);
                kept.push(Violation::of_rule(logout, LOGOUT, did));
            }
        }
        [used, kept].concat()
    }
}
