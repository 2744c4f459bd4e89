//! Checks on helpers and their children. A process is alive while it holds its connection.

use std::path::Path;
use std::time::Duration;

use hostcheck_mocks::current::{Event, HelperRun, Place, Process, Progress};
use hostcheck_protocol::current::{Policy, Profile};
use hostcheck_scenarios::{Check, Count, HelperFound, Period, ServerName, Step, Transport, Wait};

use super::Evidence;
use super::judgement::{Judgement, Proof};
use super::requests::name_of;
use crate::limits;

fn title(is_child: bool) -> &'static str {
    if is_child { "The helper's child" } else { "The helper" }
}

impl<'a> Evidence<'a> {
    /// How long the host still has to meet `check`, after the last step.
    pub fn time_left_for(&self, check: &Check) -> Duration {
        let Some((last_start, _)) = self.runs().next_back() else { return Duration::ZERO };
        match check.describe().wait {
            Wait::Not => Duration::ZERO,
            Wait::ForReaping => limits::MARGIN,
            Wait::ForTree => limits::TREE_GRACE,
            Wait::UntilHelperIs(age_ms) => {
                Duration::from_millis(age_ms.saturating_sub(self.ms_since(last_start)))
            }
        }
    }

    pub(super) fn runs(&self) -> impl DoubleEndedIterator<Item = (usize, &'a HelperRun)> + use<'a> {
        self.each(|event| if let Event::HelperStarted(run) = event { Some(run) } else { None })
    }

    pub(super) fn processes_at(
        &self,
        wanted: Progress,
    ) -> impl Iterator<Item = (usize, &'a Process)> + use<'a> {
        self.each(move |event| match event {
            Event::Process { process, progress } if *progress == wanted => Some(process),
            _ => None,
        })
    }

    /// The entry at which `process` ended, unless it is still running or ended for want of anyone
    /// to end it.
    fn end_of(&self, process: &Process) -> Option<usize> {
        let find = |progress| self.processes_at(progress).find(|(_, other)| *other == process);
        find(Progress::Ended).filter(|_| find(Progress::GaveUp).is_none()).map(|(index, _)| index)
    }

    pub(super) fn helper_runs(&self, count: Count) -> Judgement {
        Judgement::counted(count, "ran the helper", self.runs().map(|(index, _)| index).collect())
    }

    /// Whether the trial is about a rerun that it does not demand, and none came.
    pub(super) fn skipped_rerun(&self) -> bool {
        self.is_about_optional_rerun() && self.runs().count() == 1
    }

    /// A host that knows only the strict policy must refuse `Authorization`, and so never comes to that rerun.
    pub(super) fn stopped_before_rerun(&self) -> bool {
        let first =
            self.trial.helper_of(ServerName::FIRST).and_then(|helper| helper.prints.as_ref());
        self.is_about_optional_rerun()
            && !self.hello.profiles.contains(&Profile::Rotating)
            && first.is_some_and(|headers| headers.contains_key("Authorization"))
            && self.processes_at(Progress::Printing).next().is_some()
            && self.requests_to(Place::Server, None).next().is_none()
    }

    fn is_about_optional_rerun(&self) -> bool {
        let trial = self.trial;
        trial.host.policy == Some(Policy::Rotating)
            && trial.server.reject.is_some()
            && trial.helpers().any(|run| run.later.is_some())
            && !trial.checks().any(|check| matches!(check, Check::HelperRuns(_)))
    }

    /// Whether the trial calls a stdio server again that has exited, and the host did not start it again.
    pub(super) fn skipped_second_start(&self) -> bool {
        let trial = self.trial;
        let last_steps = trial.steps.iter().rev().take_while(|step| !step.reconfigures());
        let calls = last_steps.filter(|step| matches!(step, Step::Call)).count();
        let exits =
            |name: &ServerName| trial.config_of(*name).transport == Transport::ExitingProgram;
        let since = self.last_edit().map_or(0, |(_, done)| done);
        let is_started_again = |name: ServerName| {
            let mut has_exited = false;
            for entry in &self.entries[since..] {
                match &entry.event {
                    Event::ToolCalled { server, .. } => has_exited |= name.is(server),
                    Event::StdioServerStarted { server, .. } if has_exited && name.is(server) => {
                        return true;
                    }
                    _ => {}
                }
            }
            false
        };
        let mocks = trial.servers_in(Period::after(&trial.steps)).map(|name| trial.mock_of(name));
        calls > 1 && mocks.filter(exits).any(|name| !is_started_again(name))
    }

    pub(super) fn got_to(&self, progress: Progress, is_child: bool) -> Judgement {
        match self.processes_at(progress).any(|(_, process)| process.is_child == is_child) {
            true => Judgement::holds(format!("{} {progress}.", title(is_child))),
            false => Judgement::omission(format!("{} never {progress}.", title(is_child))),
        }
    }

    pub(super) fn helper_never(&self, progress: Progress) -> Judgement {
        let helpers = self.processes_at(progress).filter(|(_, process)| !process.is_child);
        Judgement::none(
            Proof::Act,
            helpers.map(|(index, _)| (index, format!("The helper {progress}."))),
        )
    }

    pub(super) fn helper_found(&self, wanted: &HelperFound) -> Judgement {
        let HelperFound { folder, arguments, variables } = wanted;
        if self.runs().next().is_none() {
            return Judgement::omission("It never started the helper.");
        }
        let wrong = self.runs().filter_map(|(index, run)| {
            let is_unset = |name: &&String| run.environment.get(*name).is_none_or(String::is_empty);
            let fault = if folder.as_ref().is_some_and(|folder| run.folder != Path::new(folder)) {
                format!("in {}", run.folder.display())
            } else if arguments.as_ref().is_some_and(|arguments| run.arguments != *arguments) {
                format!("with the arguments {:?}", run.arguments)
            } else {
                format!("without {}", variables.iter().find(is_unset)?)
            };
            Some((index, format!("It started the helper {fault}.")))
        });
        Judgement::none(Proof::Act, wrong)
    }

    pub(super) fn nothing_before_output(&self) -> Judgement {
        let early = self.requests_to(Place::Server, None).filter(|(index, request)| {
            !self.processes_at(Progress::Printing).any(|(printed, process)| {
                printed < *index && request.server.as_ref().is_none_or(|s| *s == process.server)
            })
        });
        let tell = |request| format!("It sent {} before the helper had printed.", name_of(request));
        Judgement::none(Proof::Act, early.map(|(index, request)| (index, tell(request))))
    }

    /// The first run, and the second if it differs. A mere repeat is another requirement's business.
    pub(super) fn helper_ended_within(&self, limit_ms: u64) -> Judgement {
        let runs = if self.trial.helpers().any(|run| run.later.is_some()) { 2 } else { 1 };
        let helpers = self.processes_at(Progress::Started).filter(|(_, run)| !run.is_child);
        let mut judgement = Judgement::omission("It never started the helper.");
        for (start, process) in helpers.take(runs) {
            judgement = self.run_ended_within(limit_ms, start, process);
            if !matches!(judgement, Judgement::Holds(_)) {
                break;
            }
        }
        judgement
    }

    fn run_ended_within(&self, limit_ms: u64, start: usize, process: &Process) -> Judgement {
        match self.end_of(process) {
            Some(end) => {
                Judgement::within(limit_ms, "It ended the helper", end, self.ms_between(start, end))
            }
            None => {
                Judgement::overdue(limit_ms, "It had not ended the helper", self.ms_since(start))
                    .at(self.runs().map(|(index, _)| index))
            }
        }
    }

    pub(super) fn tree_ended(&self) -> Judgement {
        let left = self
            .processes_at(Progress::Started)
            .filter(|(_, process)| self.end_of(process).is_none());
        let tell = |process: &Process| format!("{} was left running.", title(process.is_child));
        Judgement::none(Proof::Omission, left.map(|(index, process)| (index, tell(process))))
    }

    pub(super) fn no_zombies(&self) -> Judgement {
        let mut counts = self.each(|event| match event {
            Event::ZombiesCounted { count } => Some(*count),
            _ => None,
        });
        match counts.next() {
            None => Judgement::unproven("Zombies were not looked for."),
            Some((_, 0)) => Judgement::holds("It reaped every helper."),
            Some((index, _)) => {
                Judgement::violated(Proof::Act, "It left a helper that had ended as a zombie.")
                    .at([index])
            }
        }
    }

    pub(super) fn own_groups(&self) -> Judgement {
        let shared = self.runs().filter(|(index, run)| {
            self.runs().any(|(earlier, other)| earlier < *index && other.group == run.group)
        });
        let told =
            shared.map(|(index, _)| (index, "It ran two helpers in one process group.".into()));
        Judgement::none(Proof::Act, told)
    }
}
