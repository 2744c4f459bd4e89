//! One start of the adapter, and the trials that share it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hostcheck_mocks::current::{Backend, Destination, Event, Journal, Model};
use hostcheck_protocol::current::{Plant, Server, Setup};
use hostcheck_reports::{SecretKind, Unseen};
use hostcheck_scenarios::{Period, Project, ServerName, Step, Trial};
use hostcheck_search::Search;

use super::Target;
use super::browser::Browser;
use super::planting;
use super::stage::Stage;
use crate::judge::{
    self, Neighbours, Sighting, is_for_one_server, pieces_of, sightings_in, verifiers_in,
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
    /// What the model and the backend saw. With one trial, it is that trial's journal. All have one clock.
    pub journal: Journal,
    pub backend: Backend,
    pub model: Model,
    /// Where a server has an issuer, or names a page.
    pub browser: Option<Browser>,
    /// Finds the secrets of all stages, under names that are unique in the launch.
    pub search: Arc<Search>,
    /// For each of those names, the stage's position and the stage's own name for the secret.
    owners: HashMap<String, (usize, String)>,
    debugging: Debugging,
    /// Whether the adapter takes `open_project`.
    pub has_modes: bool,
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
        let journal = Journal::for_trials(trials.len());
        for trial in trials {
            let trial = trial.on_terms_of(&target.hello.declares);
            let own = if is_shared { journal.on_same_clock() } else { journal.clone() };
            stages.push(Stage::build(&trial, own, offset, target, &folders, sandbox).await?);
            offset += trial.server_names().count();
        }
        let search = Arc::new(Search::new(std::iter::empty()));
        let words = Vec::from_iter(stages.iter().map(Stage::telling_words));
        for (index, stage) in stages.iter_mut().enumerate().filter(|_| is_shared) {
            let others = [&words[..index], &words[index + 1..]].concat().concat();
            let (secrets, own_words) = (search.clone(), words[index].clone());
            stage.values.neighbours = Some(Neighbours { secrets, own_words, words: others });
        }

        let Stage { trial, values, .. } = &stages[0];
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
        let names_a_page = |trial: &Trial| {
            let mut servers = trial.server_names().map(|name| trial.behaviour_of(name));
            servers.any(|server| server.oauth.is_some() || server.names.is_some())
        };
        let browser =
            trials.iter().any(names_a_page).then(|| Browser::install(&folders)).transpose()?;
        let mut launch = Self {
            owners: HashMap::new(),
            began,
            stages,
            browser,
            journal,
            backend,
            model,
            search,
            debugging: sandbox.debugging,
            has_modes: !target.hello.declares.project.modes.is_empty(),
            folders,
        };
        launch.learn_secrets();
        Ok(launch)
    }

    /// Adds to the search each secret of a stage that it does not know yet.
    fn learn_secrets(&mut self) {
        for (position, stage) in self.stages.iter().enumerate() {
            for (name, value) in stage.values.secrets() {
                let unique = format!("{position}:{name}");
                if self.owners.insert(unique.clone(), (position, name.into())).is_none() {
                    for quote in stage.values.quotes_of(name) {
                        self.search.learn_quote(&unique, quote.clone());
                    }
                    self.search.learn(vec![(unique, value.into())]);
                }
            }
        }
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
        &self.stages[self.owners[secret].0]
    }

    /// The search's names for the access and refresh tokens.
    pub fn tokens(&self) -> Vec<&str> {
        let tokens = self.owners.iter().filter(|(_, (stage, name))| {
            self.stages[*stage].values.kind_of(name).is_some_and(SecretKind::is_token)
        });
        tokens.map(|(secret, _)| secret.as_str()).collect()
    }

    /// Whether hostcheck made that secret up, as opposed to the value of one of the user's variables.
    pub fn is_made_up(&self, secret: &str) -> bool {
        !self.owner_of(secret).values.is_users_own(&self.owners[secret].1)
    }

    /// Also gives the position of the stage, by whose name for the secret the sighting now goes.
    fn for_owner(&self, mut sighting: Sighting) -> (usize, Sighting) {
        let (position, name) = self.owners[&sighting.secret].clone();
        sighting.secret = name;
        (position, sighting)
    }

    /// With the changes that `steps` make to it.
    pub fn setup_after(&self, steps: &[Step]) -> Result<Configuration> {
        let (mut setup, mut scripts) = (Setup::default(), Vec::new());
        let first @ Stage { trial, values, .. } = self.first();
        setup.home = self.folders.home.clone();
        setup.working_directory = self.folders.work.clone();
        setup.policy = trial.host.policy;
        setup.debug_logging = trial.host.is_debugging();
        for stage in &self.stages {
            setup.servers.extend(self.entries_of(stage, steps, &mut scripts)?);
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
        if let Some(spec) = &trial.plant {
            planting::prepare(first, &self.folders)?;
            setup.plant = Some(Plant {
                thing: spec.thing,
                trusts_itself: spec.trusts_itself,
                trusted_folder: match spec.beside_trusted {
                    true => Some(planting::make_neighbour(&self.folders)?),
                    false => None,
                },
                is_refused: spec.refused,
                is_left_open: spec.left_open,
                tool: spec.tool,
                command: planting::command_in(&self.folders),
                url: first.servers.other_origin(&ServerName::FIRST.to_string()),
                model_key: spec.model_key.clone(),
            });
        }
        setup.watches_browser = trial.watches_browser();
        setup.account = trial.host.account.map(|who| values.account(who));
        setup.backend_url = self.backend.url();
        setup.model_url = self.model.url();
        setup.stdout = self.folders.root().join(STDOUT_FILE);
        setup.opened_pages =
            self.browser.as_ref().map(|browser| browser.pages.clone()).unwrap_or_default();
        Ok(Configuration { setup, scripts })
    }

    /// The entries of `stage` once `steps` have been taken.
    fn entries_of(
        &self,
        stage: &Stage,
        steps: &[Step],
        scripts: &mut Vec<PathBuf>,
    ) -> Result<Vec<Server>> {
        let mut entries = Vec::new();
        for name in stage.trial.servers_in(Period::after(steps)) {
            let mut server = stage.server(name, &self.folders, scripts)?;
            let (mocks, mock) = (&stage.servers, &name.to_string());
            for step in steps {
                match step {
                    _ if stage.trial.behaviour_of(name).oauth.is_none() => {}
                    Step::MoveServer => {
                        server.url = Some(mocks.url_at(mock, Destination::Bystander))
                    }
                    Step::ChangePath if name == ServerName::FIRST => {
                        server.url = Some(mocks.url_elsewhere(mock))
                    }
                    _ => {}
                }
            }
            entries.push(server);
        }
        Ok(entries)
    }

    /// From now on the search also finds the verifiers that the logins used. `captured` gives the
    /// texts in which to look for one that no mock has seen.
    pub fn learn_verifiers<Texts: Iterator<Item = Vec<u8>>>(
        &mut self,
        captured: impl Fn() -> Texts,
    ) {
        let (mut by_stage, mut owners) = (Vec::new(), BTreeMap::<_, BTreeSet<_>>::new());
        for (index, stage) in self.stages.iter().enumerate() {
            let entries = stage.journal.entries();
            let pieces = entries.iter().flat_map(|entry| pieces_of(&entry.event, &stage.trial));
            let texts = pieces.map(|(_, bytes)| bytes.into_owned()).chain(captured());
            let verifiers = verifiers_in(texts, &entries);
            for (_, value, planting) in &verifiers {
                owners.entry(value.clone()).or_default().insert((index, planting.owner));
            }
            by_stage.push(verifiers);
        }
        for (stage, mut verifiers) in self.stages.iter_mut().zip(by_stage) {
            // One that the host makes again for another server is at home there too. `oauth.pkce` forbids that.
            verifiers.retain(|(_, value, _)| owners[value].len() == 1);
            stage.values.learn(verifiers);
        }
        self.learn_secrets();
    }

    /// For each stage, where its secrets were seen: by any mock of the launch, or as in `captured`.
    /// Also gives what was too long to search.
    pub fn sightings(&self, captured: Vec<Sighting>) -> (Vec<Vec<Sighting>>, BTreeSet<Unseen>) {
        let (mut all, mut unseen) = (vec![Vec::new(); self.stages.len()], BTreeSet::new());
        for (index, stage) in self.stages.iter().enumerate() {
            let entries = stage.journal.entries();
            for sighting in sightings_in(&entries, &stage.trial, &self.search, &mut unseen) {
                let is_in_every_journal = matches!(sighting.to, judge::Destination::Reply(operation) if !is_for_one_server(operation));
                match self.for_owner(sighting) {
                    (owner, own) if owner == index => all[owner].push(own),
                    _ if is_in_every_journal => {}
                    (owner, stray) => all[owner].push(stray.in_other_trial()),
                }
            }
        }
        let mut common = Vec::new();
        if self.stages.len() > 1 {
            common = sightings_in(
                &self.journal.entries(),
                &self.first().trial,
                &self.search,
                &mut unseen,
            );
            common.iter_mut().for_each(|sighting| sighting.entry = None);
        }
        for sighting in common.into_iter().chain(captured) {
            let (owner, sighting) = self.for_owner(sighting);
            all[owner].push(sighting);
        }
        (all, unseen)
    }

    /// Whether a request to the adapter was open at that moment, whose answer holds `secret`.
    pub fn is_in_answer_at(&self, secret: &str, at: Instant) -> bool {
        let journal = &self.owner_of(secret).journal;
        let (at_ms, mut asked) = (journal.ms_at(at), Vec::new());
        journal.read(|entries| {
            for entry in entries {
                match &entry.event {
                    Event::Asked { operation, .. } if entry.at_ms <= at_ms => {
                        asked.push(*operation)
                    }
                    Event::Answered { operation, text, .. }
                        if entry.at_ms >= at_ms
                            && asked.contains(operation)
                            && self.search.find(text.as_bytes()).contains_key(secret) =>
                    {
                        return true;
                    }
                    Event::Answered { operation, .. } => {
                        if let Some(place) = asked.iter().position(|open| open == operation) {
                            asked.remove(place);
                        }
                    }
                    _ => {}
                }
            }
            false
        })
    }
}
