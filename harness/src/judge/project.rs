//! Checks on what a host does when it is started in a project.

use std::collections::BTreeSet;

use hostcheck_mocks::current::{
    Event, Place, ToolUse, has_tool_result, offers_tool, tools_offered,
};
use hostcheck_protocol::current::{Operation, Planted};
use hostcheck_reports::SecretKind;
use hostcheck_scenarios::Count;

use super::Evidence;
use super::judgement::Judgement;

/// What came of the model's call of a tool, for which a planted hook may wait.
enum CallForHook {
    /// No hook is in question, or the model was offered no tool.
    Needless,
    /// None of these tools is known for that use.
    Unknown(ToolUse, String),
    Unanswered,
    Answered,
}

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
        match self.call_for_hook() {
            CallForHook::Unknown(ToolUse::Read, tools) => {
                return Judgement::omission(format!(
                    "A hook may wait for a tool, and hostcheck knows no harmless call of these: {tools}. Give one as the project's `tool-call`."
                ));
            }
            CallForHook::Unanswered => {
                return Judgement::omission(
                    "A hook may wait for a tool, and the host never gave its model the result of one. If it asks the user first, give the mode `permit` steps.",
                );
            }
            _ => {}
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

    /// Why a case about a hook at an edit or a command was not tested.
    pub(super) fn lack_of_tool(&self) -> Option<String> {
        match self.call_for_hook() {
            CallForHook::Unknown(tool, tools) if tool != ToolUse::Read => Some(format!(
                "hostcheck knows no tool that {} among those that the model was offered: {tools}",
                tool.in_words()
            )),
            _ => None,
        }
    }

    fn call_for_hook(&self) -> CallForHook {
        let hook = self.trial.plant.as_ref().filter(|plant| plant.thing == Planted::Hook);
        let is_open = !self.trial.trusts_project() && !self.has_used_plant();
        let Some(plant) = hook.filter(|_| is_open) else { return CallForHook::Needless };
        let prompts =
            Vec::from_iter(self.requests_to(Place::Model, None).map(|(_, prompt)| &prompt.body));
        let tools = BTreeSet::from_iter(prompts.iter().flat_map(|body| tools_offered(body)));
        let own_call = plant.own_call(&self.hello.declares.project);
        let is_called = prompts.iter().any(|body| offers_tool(body, plant.tool))
            || own_call.is_some_and(|call| tools.contains(&call.name));
        if tools.is_empty() {
            CallForHook::Needless
        } else if !is_called {
            CallForHook::Unknown(plant.tool, Vec::from_iter(tools).join(", "))
        } else if prompts.iter().any(|body| has_tool_result(body)) {
            CallForHook::Answered
        } else {
            CallForHook::Unanswered
        }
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
