//! Searches the ways out that no mock sees: stderr, command lines and files.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use hostcheck_mocks::current::Journal;
use hostcheck_reports::WayOut;
use hostcheck_search::{Found, KnownPages, Search, Window};

use super::files::FileSearch;
use super::link::StderrReader;
use super::places::without_random_parts;
use super::stage::Stage;
use crate::judge::{Exit, Sighting};
use crate::sandbox::{CommandLineReader, Sandbox};

/// Beyond this many, a secret is in too many places by one way to tell them apart.
const MAX_PLACES: usize = 64;

pub struct Watch {
    log: SightingLog,
    files: Arc<Mutex<FileSearch>>,
    _command_line_reader: Arc<CommandLineReader>,
}

#[derive(Clone)]
struct SightingLog {
    journal: Journal,
    search: Arc<Search>,
    sightings: Arc<Mutex<Vec<Sighting>>>,
}

impl Watch {
    pub fn post(stage: &Stage, known_pages: &KnownPages, sandbox: &Sandbox) -> Self {
        let search = stage.values.search.clone();
        let files = FileSearch::new(
            stage.folders.root(),
            search.clone(),
            known_pages.clone(),
            sandbox.interruption.clone(),
        );
        let log = SightingLog { journal: stage.journal.clone(), search, sightings: Arc::default() };
        let own = log.clone();
        let reader: Arc<CommandLineReader> = Arc::new(move |line| {
            let program =
                String::from_utf8_lossy(line.split(|&byte| byte == 0).next().unwrap_or_default());
            let name = Path::new(&*program).file_name().unwrap_or_default();
            let place = Some(without_random_parts(&name.to_string_lossy()));
            let exit =
                Exit { place, ..Exit::new(WayOut::CommandLine, format!("that of {program}")) };
            own.note(exit, own.search.find(line));
        });
        sandbox.command_lines.add(&reader);
        Self { log, files: Arc::new(Mutex::new(files)), _command_line_reader: reader }
    }

    pub fn stderr_reader(&self) -> StderrReader {
        let (log, mut window) = (self.log.clone(), Window::default());
        Box::new(move |piece| {
            let piece = without_repeated_lines(piece);
            log.note(Exit::new(WayOut::Stderr, ""), window.find(&log.search, &piece));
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
        self.log.sightings.lock().expect("no holder panics").clone()
    }

    pub fn unsearched(&self) -> Vec<String> {
        self.files().unsearched()
    }

    async fn search(&self, guesses_configuration: bool) -> Result<()> {
        let files = self.files.clone();
        let search = move || files.lock().expect("no holder panics").search(guesses_configuration);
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
    /// Only the first sighting of a secret in a place is kept, so a flood cannot fill it.
    fn note(&self, exit: Exit, found: Found) {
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
