//! Checks on helpers and their children. A process is alive while it holds its connection.

use std::path::Path;
use std::time::Duration;

use hostcheck_mocks::{Event, HelperRun, Place, Process, Progress};
use hostcheck_scenarios::{Check, Count, HelperFound};

use super::{Evidence, Finding, name_of, seconds};

/// Leaves room for a host that sends SIGTERM, waits five seconds and then sends SIGKILL.
const TREE_GRACE: Duration = Duration::from_secs(6);

fn title(is_child: bool) -> &'static str {
    if is_child { "the helper's child" } else { "the helper" }
}

impl<'a> Evidence<'a> {
    /// The check on a process's end that `check` rests on, and how long the host still has.
    pub fn due<'c>(&self, check: &'c Check, now_ms: u64) -> Option<(&'c Check, Duration)> {
        let (last_start, _) = self.runs().next_back()?;
        let running_ms = now_ms.saturating_sub(self.entries[last_start].at_ms);
        match check {
            Check::TreeEnded(_) => Some((check, TREE_GRACE)),
            Check::HelperEndedWithinMs(limit) => {
                Some((check, Duration::from_millis(limit.saturating_sub(running_ms))))
            }
            Check::Declares(declares) => self.due(&declares.when, now_ms),
            _ => None,
        }
    }

    pub(super) fn runs(&self) -> impl DoubleEndedIterator<Item = (usize, &'a HelperRun)> {
        self.each(|event| if let Event::HelperStarted(run) = event { Some(run) } else { None })
    }

    fn processes_at(&self, wanted: Progress) -> impl Iterator<Item = (usize, &'a Process)> {
        self.each(move |event| match event {
            Event::Process { process, progress } if *progress == wanted => Some(process),
            _ => None,
        })
    }

    /// The entry at which `process` ended, or why the host is not to thank for its end.
    fn end_of(&self, process: &Process) -> Result<usize, String> {
        let find = |progress| self.processes_at(progress).find(|(_, other)| *other == process);
        match (find(Progress::GaveUp), find(Progress::Ended)) {
            (None, Some((index, _))) => Ok(index),
            _ => Err(format!("{} was left running", title(process.is_child))),
        }
    }

    pub(super) fn helper_runs(&self, count: Count) -> Finding {
        Finding::counted(count, "helper runs", self.runs().map(|(index, _)| index).collect())
    }

    pub(super) fn got_to(&self, progress: Progress, is_child: bool) -> Finding {
        let did = self.processes_at(progress).any(|(_, process)| process.is_child == is_child);
        let expected = format!("{} {progress}", title(is_child));
        Finding::new(did, expected, if did { "it did" } else { "it never did" })
    }

    pub(super) fn helper_never(&self, progress: Progress) -> Finding {
        let helpers = self.processes_at(progress).filter(|(_, process)| !process.is_child);
        let sightings = helpers.map(|(index, _)| (index, format!("the helper {progress}")));
        Finding::none(format!("no helper {progress}"), sightings)
    }

    pub(super) fn helper_found(&self, wanted: &HelperFound) -> Finding {
        let HelperFound { folder, arguments, variables } = wanted;
        let mut expected = String::from("the helper starts");
        expected.extend(folder.iter().map(|folder| format!(" in {folder}")));
        expected.extend(arguments.iter().map(|list| format!(" with the arguments {list:?}")));
        if !variables.is_empty() {
            expected += &format!(" with {} set", variables.join(" and "));
        }
        if self.runs().next().is_none() {
            return Finding::new(false, expected, "it never started");
        }
        let wrong = self.runs().filter_map(|(index, run)| {
            let is_unset = |name: &&String| run.environment.get(*name).is_none_or(String::is_empty);
            let fault = if folder.as_ref().is_some_and(|folder| run.folder != Path::new(folder)) {
                format!("it started in {}", run.folder.display())
            } else if arguments.as_ref().is_some_and(|arguments| run.arguments != *arguments) {
                format!("its arguments were {:?}", run.arguments)
            } else {
                format!("{} was not set", variables.iter().find(is_unset)?)
            };
            Some((index, fault))
        });
        Finding::none(expected, wrong)
    }

    pub(super) fn helper_never_saw(&self, text: &str) -> Finding {
        let sightings = self.runs().filter_map(|(index, run)| {
            let (name, _) = run.environment.iter().find(|(_, value)| value.contains(text))?;
            Some((index, format!("the helper found it in {name}")))
        });
        Finding::none(format!("no helper's environment holds {text}"), sightings)
    }

    pub(super) fn nothing_before_output(&self) -> Finding {
        let early = self.requests_to(Place::Server, None).filter(|(index, request)| {
            !self.processes_at(Progress::Printing).any(|(printed, process)| {
                printed < *index && request.server.as_ref().is_none_or(|s| *s == process.server)
            })
        });
        let sightings = early.map(|(index, request)| (index, format!("{} did", name_of(request))));
        Finding::none("no request comes before its server's helper has printed", sightings)
    }

    pub(super) fn helper_ended_within(&self, limit: u64) -> Finding {
        let expected = format!("the helper is ended within {}", seconds(limit));
        let helpers = self.processes_at(Progress::Started).filter(|(_, run)| !run.is_child);
        // The first run alone: a later one is another requirement's business.
        let Some((start, process)) = helpers.min_by_key(|(index, _)| *index) else {
            return Finding::new(false, expected, "it never started");
        };
        match self.end_of(process) {
            Ok(end) => {
                let taken = self.ms_between(start, end);
                Finding::within("the helper is ended", limit, Some((end, taken)))
            }
            Err(fault) => Finding::new(false, expected, fault).at(self.runs().map(|run| run.0)),
        }
    }

    pub(super) fn tree_ended(&self) -> Finding {
        let left = self.processes_at(Progress::Started);
        let left = left.filter_map(|(index, process)| Some((index, self.end_of(process).err()?)));
        Finding::none("the host ends the helper and all its descendants", left)
    }

    pub(super) fn own_groups(&self) -> Finding {
        let shared = self.runs().filter(|(index, run)| {
            self.runs().any(|(earlier, other)| earlier < *index && other.group == run.group)
        });
        let sightings = shared.map(|(index, _)| (index, "two helpers shared one".into()));
        Finding::none("each helper has a process group of its own", sightings)
    }
}
