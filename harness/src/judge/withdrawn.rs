//! What a host still hands out after the user has edited a server's entry.

use std::collections::BTreeMap;

use hostcheck_mocks::current::Event;
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::{ServerConfig, ServerName, Step};

use super::Evidence;
use super::judgement::{Judgement, Proof};
use super::requests::name_of;

/// The entries at which the edit was asked for, and confirmed. Between them either configuration may be in use.
struct Edit {
    asked: usize,
    done: Option<usize>,
}

impl Evidence<'_> {
    fn edit(&self) -> Option<Edit> {
        let mut changes = self.trial.steps.iter().filter(|step| step.reconfigures());
        let position = changes.position(|step| matches!(step, Step::Reconfigure))?;
        let mut requests = self.each(|event| {
            matches!(event, Event::Asked { operation: Operation::Reconfigure, .. }).then_some(())
        });
        let (asked, ()) = requests.nth(position)?;
        let mut answers = self.each(|event| match event {
            Event::Answered { operation: Operation::Reconfigure, done, .. } => Some(*done),
            _ => None,
        });
        let answer = answers.nth(position).filter(|(_, is_done)| *is_done);
        Some(Edit { asked, done: answer.map(|(index, _)| index) })
    }

    /// The entry of `server` at that place in the journal. `None` while it is being edited.
    pub(super) fn config_at(&self, server: ServerName, index: usize) -> Option<ServerConfig> {
        let config = self.trial.config_of(server);
        match self.edit().filter(|edit| edit.asked < index) {
            None => Some(config.clone()),
            Some(edit) => {
                edit.done.filter(|done| *done < index).map(|_| config.after_reconfigure())
            }
        }
    }

    pub(super) fn withdrawn(&self, text: &str) -> Judgement {
        let Some(Edit { asked, done: Some(done) }) = self.edit() else {
            return Judgement::unproven("Its configuration was not changed.");
        };
        let mut uses = Vec::new();
        for (index, request) in self.requests() {
            if index > done && request.contains(text) {
                let sent = name_of(request);
                uses.push((
                    index,
                    format!("It sent {text} in {sent} after the user had removed it."),
                ));
            }
        }
        // The new host may start a server before the edit is confirmed, and that is its last start.
        let mut last_starts = BTreeMap::new();
        for (index, entry) in self.entries.iter().enumerate().skip(asked) {
            if let Event::StdioServerStarted { server, environment, .. } = &entry.event {
                last_starts.insert(server, (index, environment));
            }
        }
        for (index, environment) in last_starts.into_values() {
            if environment.values().any(|value| value.contains(text)) {
                let did = format!("It gave a stdio server {text} after the user had removed it.");
                uses.push((index, did));
            }
        }
        Judgement::none(Proof::Act, uses)
    }
}
