//! Searches the ways out that no mock sees: stderr, files, and all that the tap tells.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use hostcheck_mocks::current::Journal;
use hostcheck_reports::WayOut;
use hostcheck_search::{Found, KnownPages, Search, Window};

use super::files::FileSearch;
use super::launch::Launch;
use super::link::StderrReader;
use super::long_words::LongWords;
use super::outside::Outside;
use crate::judge::{Exit, Sighting};
use crate::sandbox::{Sandbox, Tap};

/// Beyond this many, a secret is in too many places by one way to tell them apart.
const MAX_PLACES: usize = 64;

pub struct Watch {
    log: SightingLog,
    files: Arc<Mutex<FileSearch>>,
    outside: Arc<Outside>,
    can_tap: bool,
}

#[derive(Clone)]
pub struct SightingLog {
    journal: Journal,
    search: Arc<Search>,
    sightings: Arc<Mutex<Vec<Sighting>>>,
    /// Only where a host may log in.
    long_words: Option<Arc<Mutex<LongWords>>>,
}

impl Watch {
    pub async fn post(
        launch: &Launch,
        known_pages: &KnownPages,
        sandbox: &Sandbox,
    ) -> Result<Self> {
        let (search, root) = (launch.search.clone(), launch.folders.root());
        let files = FileSearch::new(
            root,
            search.clone(),
            known_pages.clone(),
            sandbox.interruption.clone(),
            sandbox.litter.clone(),
        );
        let log = SightingLog {
            journal: launch.journal.clone(),
            search,
            sightings: Arc::default(),
            long_words: launch.browser.as_ref().map(|_| Arc::default()),
        };
        let files = Arc::new(Mutex::new(files));
        let outside = Arc::new(Outside::new(log.clone(), files.clone(), root, sandbox).await?);
        Ok(Self { log, files, outside, can_tap: sandbox.can_tap })
    }

    pub fn tap(&self) -> Option<Arc<dyn Tap>> {
        self.can_tap.then(|| self.outside.clone() as _)
    }

    pub fn stderr_reader(&self) -> StderrReader {
        let (log, mut window) = (self.log.clone(), Window::default());
        Box::new(move |piece| {
            let piece = without_repeated_lines(piece);
            let mut found = window.find(&log.search, &piece);
            log.search.add_unpacked(&piece, &mut found);
            let exit = Exit::new(WayOut::Stderr, "");
            log.keep_long_words(&exit, &piece);
            log.note(exit, found);
        })
    }

    /// Call it once the host is configured, with the files that hold its configuration. With
    /// `None` they have to be guessed.
    pub async fn learn_configuration(
        &self,
        named: Option<Vec<PathBuf>>,
        scripts: Vec<PathBuf>,
    ) -> Result<()> {
        let must_guess = named.is_none();
        self.files().accept_as_configuration(named.into_iter().flatten().chain(scripts));
        if must_guess { self.search(true).await } else { Ok(()) }
    }

    pub async fn search_files(&self) -> Result<()> {
        self.search(false).await
    }

    pub fn sightings(&self) -> Vec<Sighting> {
        let mut sightings = self.log.sightings.lock().expect("no holder panics").clone();
        for file in sightings.iter_mut().flat_map(|one| &mut one.exit.file) {
            file.outlives_host = file.path.exists();
        }
        sightings
    }

    /// The command lines of the programs that the adapter itself started.
    pub fn commands(&self) -> Vec<Vec<String>> {
        self.outside.commands()
    }

    pub fn unsearched(&self) -> Vec<String> {
        let is_full = self
            .log
            .long_words
            .iter()
            .any(|words| words.lock().expect("no holder panics").is_full());
        let of_verifier =
            is_full.then(|| "the end of a very long stderr, for the login's verifier".into());
        [self.files().unsearched(), self.outside.unsearched(), Vec::from_iter(of_verifier)].concat()
    }

    pub fn long_words(&self) -> Vec<Vec<u8>> {
        let words =
            self.log.long_words.as_ref().map(|words| words.lock().expect("no holder panics"));
        words.iter().flat_map(|words| words.all()).map(|(word, _)| word.clone()).collect()
    }

    /// Call it once the search has learned the verifiers.
    pub fn search_long_words(&self) {
        let Some(words) = &self.log.long_words else { return };
        for (word, exit) in words.lock().expect("no holder panics").all() {
            self.log.note(exit.clone(), self.log.search.find(word));
        }
    }

    async fn search(&self, guesses_configuration: bool) -> Result<()> {
        let (files, outside) = (self.files.clone(), self.outside.clone());
        let search = move || {
            outside.search_requests();
            files
                .lock()
                .expect("no holder panics")
                .search(&outside.written(), guesses_configuration)
        };
        for (exit, found) in tokio::task::spawn_blocking(search).await? {
            self.log.note(exit, found);
        }
        Ok(())
    }

    fn files(&self) -> std::sync::MutexGuard<'_, FileSearch> {
        self.files.lock().expect("no holder panics")
    }
}

impl SightingLog {
    pub fn search(&self, exit: Exit, bytes: &[u8]) {
        self.keep_long_words(&exit, bytes);
        self.note(exit, self.search.find_unpacking(bytes));
    }

    fn keep_long_words(&self, exit: &Exit, bytes: &[u8]) {
        if let Some(words) = &self.long_words {
            words.lock().expect("no holder panics").keep_from(exit, bytes);
        }
    }

    /// Only the first sighting of a secret in a place is kept, so a flood cannot fill it.
    pub fn note(&self, exit: Exit, found: Found) {
        let mut sightings = self.sightings.lock().expect("no holder panics");
        for mut new in (Exit { at_ms: self.journal.now_ms(), ..exit }).with(found) {
            let by_that_way = || {
                sightings
                    .iter()
                    .filter(|one| one.secret == new.secret && one.exit.way == new.exit.way)
            };
            if by_that_way().count() >= MAX_PLACES {
                new.exit.place = Some("many more".into());
            }
            let kind =
                |one: &Sighting| (one.exit.place.clone(), one.exit.is_private, one.exit.is_log);
            let is_known = |one: &Sighting| {
                one.secret == new.secret && one.exit.way == new.exit.way && kind(one) == kind(&new)
            };
            if !sightings.iter().any(is_known) {
                sightings.push(new);
            }
        }
    }
}

/// A host that is stuck logs the same line over and over, which need not be searched again.
fn without_repeated_lines(piece: &[u8]) -> Vec<u8> {
    // A shorter line may be one item of a list of bytes, in which repeats count.
    const SHORTEST_LINE: usize = 64;
    let mut lines: Vec<_> = piece.split_inclusive(|&byte| byte == b'\n').collect();
    lines.dedup_by(|line, before| line.len() >= SHORTEST_LINE && line == before);
    lines.concat()
}
