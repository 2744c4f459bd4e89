//! What a host still hands out after the user has taken it out of the configuration.

use hostcheck_mocks::current::{Event, RequestKind};
use hostcheck_protocol::current::Operation;

use super::Evidence;
use super::judgement::{Judgement, Proof};
use super::requests::name_of;

impl Evidence<'_> {
    /// For the last edit or removal: the entry from which a restarted host may be at work, and that
    /// at which it was confirmed.
    pub(super) fn last_edit(&self) -> Option<(usize, usize)> {
        let edits =
            |operation| matches!(operation, Operation::Reconfigure | Operation::RemoveServer);
        let (mut asked, mut span) = (0, None);
        for (index, entry) in self.entries.iter().enumerate() {
            match entry.event {
                Event::Asked { operation, .. } if edits(operation) => asked = index,
                Event::Answered { operation, done, .. } if edits(operation) => {
                    // The command that removes a server may load it first.
                    let start = if operation == Operation::RemoveServer { index } else { asked };
                    span = done.then_some((start, index))
                }
                _ => {}
            }
        }
        span
    }

    /// The entry from which requests are the edited host's. The old one may still end its session,
    /// but only the new one opens one.
    pub(super) fn first_entry_after_edit(&self) -> Option<usize> {
        let (asked, done) = self.last_edit()?;
        let opening = self
            .requests()
            .find(|(index, request)| *index > asked && request.kind == RequestKind::Opening);
        Some(opening.map_or(done, |(index, _)| index.min(done)))
    }

    pub(super) fn withdrawn(&self, text: &str) -> Judgement {
        const WHEN: &str = "after the user had removed it";
        let Some(((asked, done), first)) = self.last_edit().zip(self.first_entry_after_edit())
        else {
            return Judgement::unproven("Its configuration was not changed.");
        };
        let mut uses = Vec::new();
        for (index, request) in self.requests().filter(|(index, _)| *index >= first) {
            // A form or `Basic` encodes a secret, and the search sees through that.
            let is_sighted = self.sightings.iter().any(|sighting| {
                sighting.entry == Some(index) && self.values.name_of(text) == Some(&sighting.secret)
            });
            // A host does well to revoke the old login, and may need the old secret for that.
            let is_use = request.kind != RequestKind::OauthRevocation;
            if is_use && (is_sighted || request.contains(text)) {
                uses.push((index, format!("It sent {text} in {} {WHEN}.", name_of(request))));
            }
        }
        let starts = Vec::from_iter(self.each(|event| match event {
            Event::StdioServerStarted { server, environment, .. } => Some((server, environment)),
            _ => None,
        }));
        for (index, (server, environment)) in &starts {
            // While the edit is made, either host may start a server. Its last start is the new one's.
            let is_last =
                !starts.iter().any(|(later, (other, _))| later > index && other == server);
            let is_after_edit = *index > done || (*index > asked && is_last);
            if is_after_edit && environment.values().any(|value| value.contains(text)) {
                uses.push((*index, format!("It gave a stdio server {text} {WHEN}.")));
            }
        }
        Judgement::none(Proof::Act, uses)
    }
}
