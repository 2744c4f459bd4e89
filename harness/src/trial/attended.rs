//! Trials for a host that a person operates. No adapter says what was done, so the journal must.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use hostcheck_mocks::current::{Entry, Event, HttpRequest, IssuerAct, Place, RequestKind};
use hostcheck_protocol::current::{Hello, Server};
use hostcheck_reports::{SecretKind, Unseen, UnseenCause};
use hostcheck_scenarios::{Step, Trial};

use super::Target;
use super::file_content::Sought;
use super::folder_events::FolderEvents;
use super::folder_search::FolderSearch;
use super::launch::Launch;
use super::searched_roles::{SearchedRoles, time_of_writing};
use super::stage::Stage;
use crate::capture::{Access, drain};
use crate::judge::{Destination, FileRole, Observation, Sighting, WrittenFile};
use crate::sandbox::Sandbox;

pub struct Attended {
    launch: Launch,
    hello: Hello,
    pub servers: Vec<Server>,
    /// For each trial, its next step and how long its journal was when that began.
    progress: Vec<(usize, usize)>,
    folders: Vec<PathBuf>,
    began: SystemTime,
    searches: Vec<FolderSearch>,
    folder_events: FolderEvents,
    roles: SearchedRoles,
    in_files: Vec<Sighting>,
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
        let mut attended = Self {
            servers: launch.setup()?.setup.servers,
            launch,
            hello: target.hello.clone(),
            progress: vec![(0, 0); trials.len()],
            folder_events: FolderEvents::watch(&folders)?,
            folders,
            began: SystemTime::now(),
            searches: Vec::new(),
            roles: SearchedRoles::new(store),
            in_files: Vec::new(),
        };
        attended.begin_searches();
        Ok(attended)
    }

    fn begin_searches(&mut self) {
        self.searches =
            self.folders.iter().map(|folder| FolderSearch::new(folder, self.began)).collect();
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
        if self.roles.connected_at.is_none()
            && let Some(time) = self.launch.stages.iter().filter_map(time_of_first_entry).min()
        {
            // At once, since the host may soon save its settings again.
            self.roles.connected_at = Some(time);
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
        let (search, events) = (&self.launch.search, &self.folder_events);
        let mut found =
            Vec::from_iter(self.searches.iter_mut().flat_map(|one| one.search(search, events)));
        found.sort_by_cached_key(|new| time_of_writing(&new.to.file()?.path));
        // Files of one moment come in any order, and a copy is known only once its original is.
        for _ in 0..2 {
            for Sighting { secret, to, .. } in &mut found {
                let sought = Sought { search, secret };
                if let Destination::File(file) = to {
                    self.roles.assign(file, sought, pasted_url(&self.servers, sought), events);
                }
            }
        }
        for new in found {
            let is_same = |old: &Sighting| {
                (&old.secret, &old.to, old.extent) == (&new.secret, &new.to, new.extent)
            };
            if !self.in_files.iter().any(is_same) {
                self.in_files.push(new);
            }
        }
        self.revise_earlier_sightings();
    }

    /// What a file was for may show only later.
    fn revise_earlier_sightings(&mut self) {
        let files = self.in_files.iter().filter_map(|sighting| sighting.to.file());
        let stores = files.filter(|file| file.role == FileRole::Store);
        let stores = BTreeSet::from_iter(stores.map(|store| store.path.clone()));
        let is_draft = |file: &WrittenFile| {
            (file.role == FileRole::Log && file.is_private)
                && stores.iter().any(|store| self.folder_events.was_renamed(&file.path, store))
        };
        self.in_files.retain(|sighting| !sighting.to.file().is_some_and(is_draft));
        for Sighting { secret, to, .. } in &mut self.in_files {
            let sought = Sought { search: &self.launch.search, secret };
            if let Destination::File(file) = to
                && pasted_url(&self.servers, sought).is_some()
                && (self.roles.keeps_a_login(file) || self.roles.has_become_settings(file))
            {
                file.may_be_log = false;
            }
        }
    }

    /// Whether its own mode alone keeps others out of a store, and was set after that was written.
    fn may_have_been_open(&self, file: &WrittenFile) -> bool {
        let has_private_folder = (file.path.parent().zip(self.root_of(file)))
            .is_some_and(|(folder, root)| Access::of(folder, root).is_private);
        file.role == FileRole::Store
            && file.is_private
            && !has_private_folder
            && self.folder_events.may_have_late_mode(&file.path)
    }

    /// Whether it is named as the store or is seen to be read, or is a copy of a file that is.
    fn is_in_use(&self, file: &WrittenFile) -> bool {
        let stores = self.in_files.iter().filter_map(|one| Some((&one.secret, one.to.file()?)));
        let mut stores = stores.filter(|(_, store)| store.role == FileRole::Store);
        let own = stores.clone().filter(|(_, store)| store.path == file.path);
        let secrets = BTreeSet::from_iter(own.map(|(secret, _)| secret));
        stores.any(|(secret, store)| {
            secrets.contains(secret)
                && (self.roles.is_named(store) || self.folder_events.was_read(&store.path))
        })
    }

    /// The files that keep a token of this trial as a store does, and that the host has not read.
    pub fn unread_stores(&self, seen: &Observation) -> BTreeSet<String> {
        let is_token = |sighting: &&Sighting| {
            seen.values.kind_of(&sighting.secret).is_some_and(SecretKind::is_token)
        };
        let files = seen.sightings.iter().filter(is_token).filter_map(|one| one.to.file());
        let stores = files
            .filter(|file| file.role == FileRole::Store && file.is_private && !file.may_be_log);
        stores.filter(|file| !self.is_in_use(file)).map(|file| self.name_of(file)).collect()
    }

    /// A sentence for each kind of file that was allowed to hold a secret.
    pub fn allowed_files(&self) -> Vec<String> {
        let [mut settings, mut stores, mut unread] = <[BTreeSet<String>; 3]>::default();
        let mut has_unclear_store = false;
        for file in self.in_files.iter().filter_map(|sighting| sighting.to.file()) {
            has_unclear_store |= file.role == FileRole::Store && file.may_be_log;
            let names = match file.role {
                _ if file.may_be_log => continue,
                FileRole::Configuration => &mut settings,
                FileRole::Store if file.is_private && self.is_in_use(file) => &mut stores,
                FileRole::Store if file.is_private => &mut unread,
                _ => continue,
            };
            names.insert(format!("`{}`", self.name_of(file)));
        }
        // Beside an unclear file, any other may not be the store either.
        if has_unclear_store {
            stores.clear();
        }
        let kinds = [
            ("Taken for the pasted settings, or a backup of them", settings),
            ("Taken for its store of credentials", stores),
            ("Private and with a secret of a login, but not seen to be read", unread),
        ];
        let met = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        met.map(|(lead, names)| format!("{lead}: {}.", Vec::from_iter(names).join(", "))).collect()
    }

    /// The person must find the file, so no part of its name is left out as random.
    fn name_of(&self, file: &WrittenFile) -> String {
        let relative = self.root_of(file).and_then(|root| file.path.strip_prefix(root).ok());
        self.launch.first().values.mask(&relative.unwrap_or(&file.path).to_string_lossy())
    }

    /// The folder above the searched one that has it.
    fn root_of(&self, file: &WrittenFile) -> Option<&Path> {
        let mut above = self.folders.iter().filter_map(|folder| folder.parent());
        above.find(|above| file.path.starts_with(above))
    }

    /// Stops the mocks, and takes in what still waits on their connections.
    pub async fn finish(&mut self) {
        drain(&self.launch.journals()).await;
        self.advance();
        // A verifier is known only once it has been used, so the files are searched anew.
        self.launch.learn_verifiers(std::iter::empty);
        self.begin_searches();
        self.search_files();
    }

    pub fn observations(&self) -> Vec<Observation> {
        let (sightings, unseen) = self.launch.sightings(self.in_files.clone());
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
        unseen.extend(self.searches.iter().flat_map(|folder| folder.unseen.clone()));
        for file in sightings.iter().filter_map(|sighting| sighting.to.file()) {
            let cause = if file.may_be_log && file.role != FileRole::Log {
                UnseenCause::UnclearFile
            } else if self.may_have_been_open(file) {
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

/// That of the secret's server, if the secret is in the text that the person pastes.
fn pasted_url<'a>(servers: &'a [Server], sought: Sought<'_>) -> Option<&'a str> {
    let has_it = |server: &&Server| server.headers.values().any(|value| sought.is_in(value));
    servers.iter().find(has_it)?.url.as_deref()
}

fn time_of_first_entry(stage: &Stage) -> Option<SystemTime> {
    let at_ms = stage.journal.read(|entries| Some(entries.first()?.at_ms))?;
    Some(SystemTime::now() - Duration::from_millis(stage.journal.now_ms() - at_ms))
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
