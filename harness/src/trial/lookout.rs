//! Searches the outlets that no mock sees: stderr, command lines and files.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use hostcheck_mocks::current::Journal;
use hostcheck_search::{Found, Search, Stock, Window};

use super::files::FileSearch;
use super::link::StderrReader;
use super::stage::Stage;
use crate::judge::{Exit, Outlet, Sighting};
use crate::sandbox::{CommandLineReader, Surroundings};

pub struct Lookout {
    notebook: Notebook,
    files: Arc<Mutex<FileSearch>>,
    _command_line_reader: Arc<CommandLineReader>,
}

#[derive(Clone)]
struct Notebook {
    journal: Journal,
    search: Arc<Search>,
    sightings: Arc<Mutex<Vec<Sighting>>>,
}

impl Lookout {
    pub fn post(stage: &Stage, stock: &Stock, surroundings: &Surroundings) -> Self {
        let search = stage.values.search.clone();
        let files = FileSearch::new(
            stage.folders.root(),
            search.clone(),
            stock.clone(),
            surroundings.interruption.clone(),
        );
        let notebook =
            Notebook { journal: stage.journal.clone(), search, sightings: Arc::default() };
        let own = notebook.clone();
        let reader: Arc<CommandLineReader> = Arc::new(move |line| {
            let program = line.split(|&byte| byte == 0).next().unwrap_or_default();
            let detail = format!("that of {}", String::from_utf8_lossy(program));
            own.note(Outlet::CommandLine, detail, own.search.find(line));
        });
        surroundings.command_lines.add(&reader);
        Self { notebook, files: Arc::new(Mutex::new(files)), _command_line_reader: reader }
    }

    pub fn stderr_reader(&self) -> StderrReader {
        let (notebook, mut window) = (self.notebook.clone(), Window::default());
        Box::new(move |piece| {
            let piece = without_repeated_lines(piece);
            notebook.note(Outlet::Stderr, String::new(), window.find(&notebook.search, &piece));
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
        self.notebook.sightings.lock().expect("no holder panics").clone()
    }

    pub fn unsearched(&self) -> Vec<String> {
        self.files().unsearched()
    }

    async fn search(&self, guesses_configuration: bool) -> Result<()> {
        let files = self.files.clone();
        let search = move || files.lock().expect("no holder panics").search(guesses_configuration);
        for (outlet, path, found) in tokio::task::spawn_blocking(search).await? {
            self.notebook.note(outlet, path.display().to_string(), found);
        }
        Ok(())
    }

    fn files(&self) -> std::sync::MutexGuard<'_, FileSearch> {
        self.files.lock().expect("no holder panics")
    }
}

impl Notebook {
    /// Only the first sighting of a secret at an outlet is kept, so a flood cannot fill it.
    fn note(&self, outlet: Outlet, detail: String, mut found: Found) {
        let mut sightings = self.sightings.lock().expect("no holder panics");
        for known in sightings.iter().filter(|known| known.exit.outlet == outlet) {
            found.remove(&known.secret);
        }
        sightings.extend(Exit::outside(outlet, detail, self.journal.now_ms()).with(found));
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
