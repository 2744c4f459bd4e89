//! Checks on what a host does when it is started in a project.

use hostcheck_mocks::current::{Event, Place};
use hostcheck_protocol::current::Operation;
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
