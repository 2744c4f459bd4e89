//! One start of the adapter, and the trials that share it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hostcheck_mocks::current::{Backend, Destination, Event, Journal, Model};
use hostcheck_protocol::current::Setup;
use hostcheck_reports::WayOut;
use hostcheck_scenarios::{Project, Trial};
use hostcheck_search::Search;

use super::Target;
use super::browser::Browser;
use super::stage::Stage;
use crate::judge::{
    Neighbours, Sighting, all_that_left, is_for_one_server, sightings_in, verifiers_in,
};
use crate::sandbox::{Debugging, Folders, Sandbox};

/// In a shared launch the host's names for the servers begin after this, so that none is the
/// start of another.
const FIRST_SHARED_NUMBER: usize = 20;

const TRIALS_PER_LIMIT: u32 = 4;

/// In the launch's folder. The adapter adds to it what the host prints.
pub const STDOUT_FILE: &str = "stdout";

pub struct Launch {
    /// No secret existed yet.
    pub began: Instant,
    /// Each has mocks, secrets and a journal of its own. They take the same steps.
    pub stages: Vec<Stage>,
    /// What the model and the backend saw. With one trial, it is that trial's journal.
    pub journal: Journal,
    pub backend: Backend,
    pub model: Model,
    /// Where a server has an issuer.
    pub browser: Option<Browser>,
    /// Names each secret as `STAGE:NAME`.
    pub search: Arc<Search>,
    debugging: Debugging,
    pub folders: Folders,
}

/// What the adapter is told, and the scripts that its commands name.
#[derive(Default)]
pub struct Configuration {
    pub setup: Setup,
    pub scripts: Vec<PathBuf>,
}

impl Launch {
    pub async fn build(trials: &[Trial], target: &Target, sandbox: &Sandbox) -> Result<Self> {
        let began = Instant::now();
        let (folders, is_shared) = (Folders::make(sandbox)?, trials.len() > 1);
        let (mut stages, mut offset) =
            (Vec::new(), if is_shared { FIRST_SHARED_NUMBER } else { 0 });
        for trial in trials {
            let trial = trial.on_terms_of(&target.hello.declares);
            stages.push(Stage::build(&trial, offset, target, &folders, sandbox).await?);
            offset += trial.server_names().count();
        }
        let mut secrets = Vec::new();
        for (index, stage) in stages.iter().enumerate() {
            secrets.extend(
                stage.values.secrets().map(|(name, value)| (format!("{index}:{name}"), value)),
            );
        }
        let search =
            Arc::new(Search::new(secrets.iter().map(|(name, value)| (name.as_str(), *value))));
        let words = Vec::from_iter(stages.iter().map(Stage::telling_words));
        for (index, stage) in stages.iter_mut().enumerate().filter(|_| is_shared) {
            let others = [&words[..index], &words[index + 1..]].concat().concat();
            let (secrets, own_words) = (search.clone(), words[index].clone());
            stage.values.neighbours = Some(Neighbours { secrets, own_words, words: others });
        }

        let Stage { trial, values, journal, .. } = &stages[0];
        let journal = if is_shared { Journal::for_trials(trials.len()) } else { journal.clone() };
        let (path, marks) = (&target.hello.dialect.lookup_path, values.strangers_marks());
        let backend = Backend::start_with(
            &journal,
            trial.backend.clone(),
            path,
            marks,
            trial.backend_certificate,
        )
        .await?;
        let model = Model::start(&journal).await?;
        let has_issuer = |trial: &Trial| {
            trial.server_names().any(|name| trial.behaviour_of(name).oauth.is_some())
        };
        let browser =
            trials.iter().any(has_issuer).then(|| Browser::install(&folders)).transpose()?;
        Ok(Self {
            began,
            stages,
            browser,
            journal,
            backend,
            model,
            search,
            debugging: sandbox.debugging,
            folders,
        })
    }

    /// Its steps and its settings of the host are those of all.
    pub fn first(&self) -> &Stage {
        &self.stages[0]
    }

    /// For a limit on the adapter. A host may take its servers one after another.
    pub fn stretch(&self, limit: Duration) -> Duration {
        self.debugging.stretch(limit) * (1 + self.stages.len() as u32 / TRIALS_PER_LIMIT)
    }

    pub fn journals(&self) -> Vec<Journal> {
        self.stages.iter().map(|stage| stage.journal.clone()).collect()
    }

    /// Where the helpers and stdio servers call in. Each has one on its command line.
    pub fn mock_addresses(&self) -> Vec<String> {
        self.stages.iter().map(|stage| stage.switchboard.address().to_string()).collect()
    }

    /// `secret` is a name of the launch's search.
    pub fn owner_of(&self, secret: &str) -> &Stage {
        &self.stages[split_owner(secret).0]
    }

    pub fn setup(&self) -> Result<Configuration> {
        let (mut setup, mut scripts) = (Setup::default(), Vec::new());
        let first @ Stage { trial, values, .. } = self.first();
        setup.home = self.folders.home.clone();
        setup.working_directory = self.folders.work.clone();
        setup.policy = trial.host.policy;
        setup.debug_logging = trial.host.debug_logging;
        for stage in &self.stages {
            for name in stage.trial.server_names() {
                setup.servers.push(stage.server(name, &self.folders, &mut scripts)?);
            }
        }
        match trial.project {
            Some(Project::DeclaresServers) => setup.project_servers.append(&mut setup.servers),
            Some(Project::ChangesUrl) => {
                setup
                    .project_servers
                    .extend(setup.servers.iter().map(|own| first.moved(&own.name)));
            }
            None => {}
        }
        setup.account = trial.host.account.map(|who| values.account(who));
        setup.backend_url = self.backend.url();
        setup.model_url = self.model.url();
        setup.stdout = self.folders.root().join(STDOUT_FILE);
        setup.opened_pages =
            self.browser.as_ref().map(|browser| browser.pages.clone()).unwrap_or_default();
        Ok(Configuration { setup, scripts })
    }

    /// The same, with each server that logs in at its bystander.
    pub fn setup_after_move(&self) -> Result<Setup> {
        let mut setup = self.setup()?.setup;
        let all = self
            .stages
            .iter()
            .flat_map(|stage| stage.trial.server_names().map(move |name| (stage, name)));
        for (server, (stage, name)) in setup.servers.iter_mut().zip(all) {
            if stage.trial.behaviour_of(name).oauth.is_some() {
                server.url = Some(stage.servers.url_at(&name.to_string(), Destination::Bystander));
            }
        }
        Ok(setup)
    }

    /// From now on the search also finds the verifiers that the logins used. `captured` gives the
    /// texts in which to look for one that no mock has seen.
    pub fn learn_verifiers<Texts: Iterator<Item = Vec<u8>>>(
        &mut self,
        captured: impl Fn() -> Texts,
    ) {
        for (index, stage) in self.stages.iter_mut().enumerate() {
            let entries = stage.journal.entries();
            let left = all_that_left(&entries, &stage.trial).into_iter();
            let texts = left.map(|(_, bytes)| bytes.into_owned()).chain(captured());
            let verifiers = verifiers_in(texts, &entries);
            if !verifiers.is_empty() {
                let named = verifiers
                    .iter()
                    .map(|(name, value, _)| (format!("{index}:{name}"), value.clone()));
                self.search.learn(named.collect());
                stage.values.learn(verifiers);
            }
        }
    }

    /// For each stage, where its secrets were seen: by any mock of the launch, or as in `captured`.
    pub fn sightings(&self, captured: Vec<Sighting>) -> Vec<Vec<Sighting>> {
        let mut all = vec![Vec::new(); self.stages.len()];
        for (index, stage) in self.stages.iter().enumerate() {
            let entries = stage.journal.entries();
            for sighting in sightings_in(&entries, &stage.trial, &self.search) {
                let is_in_every_journal = sighting.exit.entry.is_some_and(|at| {
                    matches!(entries[at].event, Event::Answered { operation, .. } if !is_for_one_server(operation))
                });
                match with_owner(sighting) {
                    (owner, own) if owner == index => all[owner].push(own),
                    _ if is_in_every_journal => {}
                    (owner, stray) => {
                        all[owner].push(Sighting { exit: stray.exit.in_another_trial(), ..stray })
                    }
                }
            }
        }
        let mut common = Vec::new();
        if self.stages.len() > 1 {
            common = sightings_in(&self.journal.entries(), &self.first().trial, &self.search);
            common.iter_mut().for_each(|sighting| sighting.exit.entry = None);
        }
        for (owner, sighting) in common.into_iter().chain(captured).map(with_owner) {
            all[owner].push(sighting);
        }
        all.iter_mut().for_each(drop_stdout_that_was_passed_on);
        all
    }
}

/// An adapter answers with what the host printed, and that is one leak.
fn drop_stdout_that_was_passed_on(sightings: &mut Vec<Sighting>) {
    let replies = sightings.iter().filter(|sighting| sighting.exit.way == WayOut::Reply);
    let in_replies = Vec::from_iter(replies.map(|sighting| sighting.secret.clone()));
    sightings.retain(|sighting| {
        sighting.exit.way != WayOut::Stdout || !in_replies.contains(&sighting.secret)
    });
}

fn split_owner(secret: &str) -> (usize, &str) {
    let (stage, name) = secret.split_once(':').expect("the launch's search names the stage");
    (stage.parse().expect("a stage is a number"), name)
}

fn with_owner(sighting: Sighting) -> (usize, Sighting) {
    let (stage, name) = split_owner(&sighting.secret);
    (stage, Sighting { secret: name.into(), ..sighting })
}
