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

    pub(super) fn withdrawn(&self, text: &str) -> Judgement {
        const WHEN: &str = "after the user had removed it";
        let Some((asked, done)) = self.last_edit() else {
            return Judgement::unproven("Its configuration was not changed.");
        };
        let mut uses = Vec::new();
        // The old host may still end its session, but only the new one opens one.
        let mut openings =
            self.requests().filter(|(_, request)| request.kind == RequestKind::Opening);
        let first_of_new =
            openings.find(|(index, _)| *index > asked).map_or(done, |(index, _)| index.min(done));
        for (index, request) in self.requests() {
            if index >= first_of_new && request.contains(text) {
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
