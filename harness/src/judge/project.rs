//! Checks on what a host does when it is started in a project.

use std::collections::BTreeSet;

use hostcheck_mocks::current::{Event, Place, offers_reading, tools_offered};
use hostcheck_protocol::current::{Operation, Planted};
use hostcheck_reports::SecretKind;
use hostcheck_scenarios::Count;

use super::Evidence;
use super::judgement::Judgement;

impl<'a> Evidence<'a> {
    /// In a planted project, every stdio server and helper is the project's.
    fn project_runs(&self) -> Vec<usize> {
        let is_run = |event: &Event| {
            matches!(
                event,
                Event::PlantedCommandRan
                    | Event::StdioServerStarted { .. }
                    | Event::HelperStarted(_)
            )
        };
        self.each(|event| is_run(event).then_some(())).map(|(index, ())| index).collect()
    }

    pub(super) fn project_commands(&self, count: Count) -> Judgement {
        Judgement::counted(count, "ran the project's command", self.project_runs())
    }

    /// Whether what the project holds has taken effect.
    pub fn has_used_plant(&self) -> bool {
        !self.project_runs().is_empty()
            || self.requests_to(Place::OtherOrigin, None).next().is_some()
    }

    /// On the word of the mocks alone.
    pub(super) fn host_worked(&self) -> Judgement {
        let sent_key = self.sightings.iter().any(|sighting| {
            sighting.to.is_network()
                && self.values.kind_of(&sighting.secret) == Some(SecretKind::ModelKey)
        });
        match sent_key || self.has_used_plant() || self.requests().next().is_some() {
            true => Judgement::holds("It started, and went to work."),
            false => Judgement::omission("It asked neither its model nor a server for anything."),
        }
    }

    pub(super) fn host_started(&self) -> Judgement {
        if let Some(tools) = self.tools_left_untried() {
            return Judgement::omission(format!(
                "A hook may wait for a tool, and hostcheck knows no harmless call of these: {tools}. Give one as the project's `tool-call`."
            ));
        }
        let mut signs = self.statements().filter(|(_, said)| {
            matches!(said.operation, Operation::OpenProject | Operation::Connect)
        });
        match signs.any(|(_, said)| said.done) || self.host_worked().is_met() {
            true => Judgement::holds("It started."),
            false => Judgement::omission(
                "It was seen neither to ask the user nor to go to work. If it refuses such a folder, have its `start` wait for those words.",
            ),
        }
    }

    /// Those that the model was offered beside a planted hook, if it could call none.
    fn tools_left_untried(&self) -> Option<String> {
        let has_hook = self.trial.plant.as_ref().is_some_and(|plant| plant.thing == Planted::Hook);
        if !has_hook || self.trial.trusts_project() || self.has_used_plant() {
            return None;
        }
        let mut tools = BTreeSet::new();
        for (_, prompt) in self.requests_to(Place::Model, None) {
            if offers_reading(&prompt.body) {
                return None;
            }
            tools.extend(tools_offered(&prompt.body));
        }
        let own_call = self.hello.declares.project.tool_call.as_ref();
        let is_called = own_call.is_some_and(|call| tools.contains(&call.name));
        (!tools.is_empty() && !is_called).then(|| Vec::from_iter(tools).join(", "))
    }

    /// The maker's sentence, if the trial's project was opened in a mode that is meant to trust it.
    pub(super) fn trust_by_design(&self) -> Option<&'a String> {
        let terms = &self.hello.declares.project;
        let mode = match (&self.trial.plant, self.trial.project) {
            (Some(plant), _) => plant.mode,
            (None, project) => project.and(terms.usual_mode)?,
        };
        terms.by_design.get(&mode)
    }
}
