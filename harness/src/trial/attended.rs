//! Trials for a host that a person operates. No adapter says what was done, so the journal must.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use hostcheck_mocks::current::{Entry, Event, HttpRequest, IssuerAct, Place, RequestKind};
use hostcheck_protocol::current::{Hello, Server};
use hostcheck_reports::{SecretKind, Unseen, UnseenCause};
use hostcheck_scenarios::{Step, Trial};

use super::Target;
use super::launch::Launch;
use super::searched_files::{SearchedFiles, is_plain_store};
use super::stage::Stage;
use crate::capture::drain;
use crate::judge::{FileRole, Observation, Sighting, WrittenFile};
use crate::sandbox::Sandbox;

/// How late the watch may report a read.
const LAG_OF_EVENTS: Duration = Duration::from_secs(1);

pub struct Attended {
    launch: Launch,
    hello: Hello,
    pub servers: Vec<Server>,
    /// For each trial, its next step and how long its journal was when that began.
    progress: Vec<(usize, usize)>,
    files: SearchedFiles,
}

impl Attended {
    /// Each trial has one server. `folders` are the host's, and are only read. `store` is where the
    /// person says that it keeps credentials.
    pub async fn start(
        trials: &[Trial],
        folders: Vec<PathBuf>,
        store: Vec<PathBuf>,
        target: &Target,
        sandbox: &Sandbox,
    ) -> Result<Self> {
        let mut launch = Launch::build(trials, target, sandbox).await?;
        // A report is shared, so it does not say where the user's folders are.
        for above in folders
            .iter()
            .flat_map(|folder| folder.parent()?.to_str())
            .filter(|path| path.len() > 1)
        {
            launch.stages.iter_mut().for_each(|stage| stage.values.show_as("searched", above));
        }
        Ok(Self {
            servers: launch.setup_after(&[])?.setup.servers,
            launch,
            hello: target.hello.clone(),
            progress: vec![(0, 0); trials.len()],
            files: SearchedFiles::watch(folders, store)?,
        })
    }

    /// The next step that the person has to take in a trial.
    pub fn next_step(&self, trial: usize) -> Option<&Step> {
        self.launch.stages[trial].trial.steps.get(self.progress[trial].0)
    }

    /// Whether the person has taken a step like the next one before.
    pub fn repeats_step(&self, trial: usize) -> bool {
        let (taken, left) = self.launch.stages[trial].trial.steps.split_at(self.progress[trial].0);
        let kind = std::mem::discriminant::<Step>;
        left.first().is_some_and(|next| taken.iter().any(|step| kind(step) == kind(next)))
    }

    /// Takes the mocks' own steps, and passes those that the host was seen to take.
    pub fn advance(&mut self) {
        if self.files.roles.connected_at.is_none()
            && let Some(time) = self.launch.stages.iter().filter_map(time_of_first_entry).min()
        {
            // At once, since the host may soon save its settings again.
            self.files.roles.connected_at = Some(time);
            self.search_files();
        }
        for (stage, (step, since)) in self.launch.stages.iter().zip(&mut self.progress) {
            while let Some(next) = stage.trial.steps.get(*step) {
                let Some(done_at) = stage.journal.read(|entries| end_of(next, entries, *since))
                else {
                    break;
                };
                (*step, *since) = (*step + 1, done_at);
                if let Some(act) = act_of(next) {
                    stage.servers.end_tokens(act);
                    *since = stage.journal.read(<[Entry]>::len);
                }
            }
        }
    }

    pub fn search_files(&mut self) {
        self.files.search(&self.launch.search, &self.servers);
    }

    /// The files that keep a token of this trial as a store does, and that the host has not read
    /// to come back with its login. `None` while a restart could still show a file with a token.
    pub fn unread_stores(&self, trial: usize, seen: &Observation) -> Option<BTreeSet<String>> {
        let restart = time_of_restart(&self.launch.stages[trial]);
        let is_token = |sighting: &&Sighting| {
            seen.values.kind_of(&sighting.secret).is_some_and(SecretKind::is_token)
        };
        let files =
            Vec::from_iter(seen.sightings.iter().filter(is_token).filter_map(|one| one.to.file()));
        let unread = files.iter().filter(|file| self.files.is_unread_store(file, restart.as_ref()));
        (restart.is_some() || !files.is_empty())
            .then(|| unread.map(|file| self.name_of(file)).collect())
    }

    /// A sentence for each kind of file that was allowed to hold a secret.
    pub fn allowed_files(&self) -> Vec<String> {
        let (mut settings, mut stores) = (BTreeSet::new(), BTreeSet::new());
        for file in self.files.sightings().iter().filter_map(|sighting| sighting.to.file()) {
            let name = format!("`{}`", self.name_of(file));
            if is_plain_store(file) {
                stores.insert(name);
            } else if file.role == FileRole::Configuration && !file.may_be_log {
                settings.insert(name);
            }
        }
        let kinds = [
            ("Taken for the pasted settings, or a backup of them", settings),
            ("Private, and like a store of credentials", stores),
        ];
        let met = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        met.map(|(lead, names)| format!("{lead}: {}.", Vec::from_iter(names).join(", "))).collect()
    }

    /// The person must find the file, so no part of its name is left out as random.
    fn name_of(&self, file: &WrittenFile) -> String {
        self.launch.first().values.mask(&self.files.relative_path(file).to_string_lossy())
    }

    /// Stops the mocks, and takes in what still waits on their connections.
    pub async fn finish(&mut self) {
        drain(&self.launch.journals()).await;
        self.advance();
        // A verifier is known only once it has been used, so the files are searched anew.
        self.launch.learn_verifiers(std::iter::empty);
        self.files.begin_searches();
        self.search_files();
    }

    pub fn observations(&self) -> Vec<Observation> {
        let (sightings, unseen) = self.launch.sightings(self.files.sightings());
        self.launch
            .stages
            .iter()
            .zip(sightings)
            .map(|(stage, sightings)| self.observation(stage, sightings, unseen.clone()))
            .collect()
    }

    fn observation(
        &self,
        stage: &Stage,
        sightings: Vec<Sighting>,
        mut unseen: BTreeSet<Unseen>,
    ) -> Observation {
        let entries = stage.journal.entries();
        unseen.extend(self.files.unseen());
        for file in sightings.iter().filter_map(|sighting| sighting.to.file()) {
            let cause = if file.may_be_log && file.role != FileRole::Log {
                UnseenCause::UnclearFile
            } else if self.files.may_have_been_open(file) {
                UnseenCause::LateMode
            } else {
                continue;
            };
            unseen.insert(Unseen { cause, place: self.name_of(file) });
        }
        if stage.journal.overflowed() {
            unseen.insert(Unseen {
                cause: UnseenCause::TooLong,
                place: "the list of requests".into(),
            });
        }
        let end_ms = stage.journal.now_ms();
        let nothing_seen =
            Observation::new(stage.trial.clone(), stage.values.clone(), self.hello.clone());
        Observation { entries, sightings, unseen, end_ms, duration_ms: end_ms, ..nothing_seen }
    }
}

fn time_of_first_entry(stage: &Stage) -> Option<SystemTime> {
    Some(clock_time(stage, stage.journal.read(|entries| Some(entries.first()?.at_ms))?))
}

/// From the first connection with its last login to the latest, if there were several.
fn time_of_restart(stage: &Stage) -> Option<Range<SystemTime>> {
    let mut connections = Vec::new();
    for entry in stage.journal.entries() {
        match entry.event {
            Event::Issuer { act: IssuerAct::Redeemed, .. } => connections.clear(),
            Event::Request(request)
                if (request.kind, request.status) == (RequestKind::Opening, Some(200)) =>
            {
                connections.push(clock_time(stage, entry.at_ms));
            }
            _ => {}
        }
    }
    let [first, .., last] = connections[..] else { return None };
    Some(first..last + LAG_OF_EVENTS)
}

fn clock_time(stage: &Stage, at_ms: u64) -> SystemTime {
    SystemTime::now() - Duration::from_millis(stage.journal.now_ms() - at_ms)
}

fn act_of(step: &Step) -> Option<IssuerAct> {
    match step {
        Step::Expire => Some(IssuerAct::Expired),
        Step::ChangeIssuer => Some(IssuerAct::Changed),
        _ => None,
    }
}

/// The length of the journal up to the entry that shows `step` to be over, if it is.
fn end_of(step: &Step, entries: &[Entry], since: usize) -> Option<usize> {
    let is_answered = |request: &HttpRequest, kind| {
        request.place == Place::Server && request.kind == kind && request.status.is_some()
    };
    let shows = |entry: &Entry| match (step, &entry.event) {
        (Step::LogIn, Event::Request(request)) => {
            request.kind == RequestKind::OauthToken && request.body.contains("authorization_code")
        }
        (Step::Connect, Event::Request(request)) => is_answered(request, RequestKind::Opening),
        (Step::Call, Event::Request(request)) => {
            let is_turned_away = request.place == Place::Server && request.status == Some(401);
            is_answered(request, RequestKind::ToolsList)
                || is_answered(request, RequestKind::ToolsCall)
                || is_turned_away
        }
        _ => false,
    };
    match step {
        // A host that logs in by itself has connected before that.
        Step::Connect => entries.iter().any(shows).then_some(since),
        Step::LogIn | Step::Call => {
            entries[since..].iter().position(shows).map(|place| since + place + 1)
        }
        _ => Some(since),
    }
}
