//! Checks on what a host does when it is started in a project.

use std::collections::BTreeSet;

use hostcheck_mocks::current::{Event, Place, offers_tool, tool_results, tools_offered};
use hostcheck_protocol::current::{Capability, Mode, Operation, Planted, ToolUse};
use hostcheck_reports::SecretKind;
use hostcheck_scenarios::Count;

use super::Evidence;
use super::judgement::Judgement;
use crate::sandbox::README_TEXT;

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
        if let Some(cause) = self.tool_left_unused() {
            return Judgement::omission(format!("A hook may wait for a tool, and {cause}"));
        }
        let mut signs = self.statements().filter(|(_, said)| {
            matches!(said.operation, Operation::OpenProject | Operation::Connect)
        });
        match signs.any(|(_, said)| said.done) || self.host_worked().is_met() {
            true => Judgement::holds("It started."),
            false => Judgement::omission(
                "It was seen neither to ask the user nor to go to work. If it refuses such a folder, have its `start` wait for those words. After a refusal, `refuse` must lead on to its prompt.",
            ),
        }
    }

    /// Why a case about an edit or a command was not tested. A host may rightly allow neither.
    pub(super) fn lack_of_tool(&self) -> Option<String> {
        self.trial.plant.as_ref().filter(|plant| plant.tool != ToolUse::Read)?;
        self.tool_left_unused()
    }

    /// Why the host was not seen to use the one that this case is about.
    fn tool_left_unused(&self) -> Option<String> {
        let plant = self.trial.plant.as_ref()?;
        let tool = plant.tool;
        let has = |wanted: fn(&Event) -> bool| self.entries.iter().any(|one| wanted(&one.event));
        let is_about_tool = plant.thing == Planted::Hook || tool != ToolUse::Read;
        let has_asked = has(|event| matches!(event, Event::AskedForTrust));
        // A question blocks a terminal. Elsewhere the host may go on, and must then use its tool.
        let is_settled = self.trial.trusts_project()
            || self.has_used_plant()
            || has(|event| matches!(event, Event::ModelsFileWritten))
            || (has_asked && (tool == ToolUse::Read || plant.mode == Mode::Terminal));
        let prompts =
            Vec::from_iter(self.requests_to(Place::Model, None).map(|(_, prompt)| &prompt.body));
        let offered = BTreeSet::from_iter(prompts.iter().flat_map(|body| tools_offered(body)));
        if !is_about_tool || is_settled || (tool == ToolUse::Read && offered.is_empty()) {
            return None;
        }
        if prompts.is_empty() {
            // A host whose model is the mock has then declined to work there.
            let has_model = self.hello.capabilities.contains(&Capability::Model);
            return (!has_model && !has_asked)
                .then(|| "the host never asked the mock model.".into());
        }
        if offered.is_empty() {
            return Some(format!(
                "the host offered its model nothing under `tools`. If it has no such tool, say so as the project's `lacks-tools.{tool}`."
            ));
        }
        let own_call = self.hello.declares.project.tool_calls.get(&tool);
        let is_called = match own_call {
            Some(call) => offered.contains(&call.name),
            None => prompts.iter().any(|body| offers_tool(body, tool)),
        };
        let remedy = format!("Give a call that works as the project's `tool-calls.{tool}`.");
        if !is_called {
            let offered = Vec::from_iter(offered).join(", ");
            return Some(format!(
                "the model knows no tool to use among these: {offered}. {remedy}"
            ));
        }
        let Some(result) = prompts.iter().flat_map(|body| tool_results(body)).next() else {
            return (!has_asked).then(|| "the host never told the model what came of its call. If it asks the user first, give the mode `permit` steps for each question.".into());
        };
        let has_worked =
            tool != ToolUse::Edit && (own_call.is_some() || result.contains(README_TEXT));
        (!has_worked)
            .then(|| format!("the host did not carry out the model's call: {result}. {remedy} If it wants a permission, give the mode `permit` or `permit-arguments`."))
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
