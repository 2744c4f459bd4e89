//! Searches the files that a host wrote, within bounds, and says what it left out.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use hostcheck_reports::WayOut;
use hostcheck_search::{Found, KnownPages, Search};
use walkdir::{DirEntry, WalkDir};

use super::browser;
use super::places::stable_name;
use crate::judge::{Exit, WrittenFile};
use crate::sandbox::{Interruption, Litter, platform};

/// After unpacking.
const MAX_FILE_BYTES: usize = 64 * 1024 * 1024;
/// For one pass over the folder.
const MAX_TIME: Duration = Duration::from_secs(10);
const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);
const MAX_UNSEARCHED_NAMED: usize = 5;
/// A file with one of these words in its path is a log, and neither configuration nor a store.
const LOG_WORDS: [&str; 9] =
    ["log", "logs", "debug", "trace", "crash", "history", "jsonl", "gz", "out"];

pub struct FileSearch {
    /// Names are relative to it, and only the modes of what lies below it count.
    root: PathBuf,
    top: PathBuf,
    /// An older file cannot hold a secret.
    oldest: SystemTime,
    search: Arc<Search>,
    known_pages: KnownPages,
    /// The host had not started then.
    began: Instant,
    interruption: Interruption,
    litter: Arc<Litter>,
    /// Each file of the configuration, and the secrets that stood in it at first.
    configuration: HashMap<PathBuf, Mentions>,
    /// Until then, a file with a secret may be on its way to become the configuration.
    is_configured: bool,
    /// Each file's size and time when it was last searched.
    searched: HashMap<PathBuf, (u64, Option<SystemTime>)>,
    unsearched: BTreeSet<String>,
}

/// The name of a secret for each place where it stands in a file. `None` for a file that is no text.
struct Mentions(Option<Vec<String>>);

impl Mentions {
    /// What is no text is no configuration, and counts as holding more than any does.
    fn of(&self, secret: &str) -> usize {
        self.0
            .as_ref()
            .map_or(usize::MAX, |names| names.iter().filter(|one| *one == secret).count())
    }
}

struct WithoutHoles(File);

impl Read for WithoutHoles {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        platform::skip_hole(&self.0)?;
        self.0.read(buffer)
    }
}

impl FileSearch {
    pub fn new(
        root: &Path,
        search: Arc<Search>,
        known_pages: KnownPages,
        interruption: Interruption,
        litter: Arc<Litter>,
    ) -> Self {
        Self {
            root: root.into(),
            top: root.into(),
            oldest: SystemTime::UNIX_EPOCH,
            search,
            known_pages,
            began: Instant::now(),
            interruption,
            litter,
            configuration: HashMap::new(),
            is_configured: false,
            searched: HashMap::new(),
            unsearched: BTreeSet::new(),
        }
    }

    /// For a folder that is not hostcheck's. Nothing in it is ever removed.
    pub fn in_users_folder(folder: &Path, search: Arc<Search>, began: SystemTime) -> Self {
        let (known_pages, interruption, litter) = Default::default();
        let above =
            Self::new(folder.parent().unwrap_or(folder), search, known_pages, interruption, litter);
        Self { top: folder.into(), oldest: began - COARSEST_FILE_TIME, ..above }
    }

    pub fn accept_as_configuration(&mut self, files: impl Iterator<Item = PathBuf>) {
        self.is_configured = true;
        for file in files.flat_map(|file| file.canonicalize()) {
            self.configuration.insert(file.clone(), self.secrets_in(&file));
        }
    }

    pub fn unsearched(&self) -> Vec<String> {
        self.unsearched.iter().take(MAX_UNSEARCHED_NAMED).cloned().collect()
    }

    /// Gives the new and changed files, in the scratch folder or `elsewhere`, that hold a secret. If it
    /// `guesses_configuration`, each counts as configuration from now on, unless it is named like a log.
    pub fn search(
        &mut self,
        elsewhere: &BTreeSet<PathBuf>,
        guesses_configuration: bool,
    ) -> Vec<(Exit, Found)> {
        let (deadline, mut holders) = (Instant::now() + MAX_TIME, Vec::new());
        let elsewhere = elsewhere.iter().flat_map(WalkDir::new);
        for entry in WalkDir::new(&self.top).sort_by_file_name().into_iter().chain(elsewhere) {
            if Instant::now() > deadline || self.interruption.has_come() {
                let seconds = MAX_TIME.as_secs();
                self.unsearched.insert(format!("the files that were left after {seconds} s"));
                break;
            }
            let path = entry.as_ref().map_or_else(walkdir::Error::path, |entry| Some(entry.path()));
            let (path, mut found) = (path.unwrap_or(&self.root).to_owned(), Found::new());
            let read = entry
                .map_err(io::Error::from)
                .and_then(|entry| self.read(&entry, deadline, &mut found));
            // A process that the host left may still be removing its files.
            if let Some(error) = read.err().filter(|error| error.kind() != io::ErrorKind::NotFound)
            {
                self.unsearched.insert(format!("{} ({error})", path.display()));
            }
            // What the stand-in browser was handed is judged as its command line.
            if found.is_empty() || path == self.root.join(browser::PAGES) {
                continue;
            }
            if guesses_configuration
                && path.starts_with(&self.root)
                && !self.is_named_like_a_log(&path)
            {
                self.configuration.insert(path.clone(), self.secrets_in(&path));
            }
            self.litter.note_secret_in(&path);
            holders.extend(self.exits_at(&path, found));
        }
        holders
    }

    pub fn search_before_removal(&mut self, file: &Path) -> Vec<(Exit, Found)> {
        let entry = WalkDir::new(file).max_depth(0).into_iter().flatten().next();
        let Some(entry) = entry.filter(|_| self.is_configured) else { return Vec::new() };
        let mut found = Found::new();
        if let Err(error) = self.read(&entry, Instant::now() + MAX_TIME, &mut found)
            && error.kind() != io::ErrorKind::NotFound
        {
            self.unsearched.insert(format!("{} ({error})", file.display()));
        }
        self.exits_at(file, found)
    }

    /// A secret that a host adds to its configuration does not make leaks of those that belong there.
    fn exits_at(&self, path: &Path, found: Found) -> Vec<(Exit, Found)> {
        let (configured, added): (Found, Found) =
            found.into_iter().partition(|(secret, _)| self.is_configuration(path, secret));
        let mut parts = vec![(WayOut::Configuration, configured), (WayOut::File, added)];
        parts.retain(|(_, found)| !found.is_empty());
        parts.into_iter().map(|(way, found)| (self.exit_at(path, way), found)).collect()
    }

    fn exit_at(&self, path: &Path, way: WayOut) -> Exit {
        let name = stable_name(path, &self.root);
        // A report is shared, so it does not say where the user's folder is.
        let detail =
            if path.starts_with(&self.root) { path.display().to_string() } else { name.clone() };
        Exit {
            place: Some(name),
            is_private: self.is_private(path),
            is_log: self.is_named_like_a_log(path),
            file: Some(WrittenFile {
                path: path.into(),
                mode: platform::mode_of(path),
                outlives_host: true,
            }),
            ..Exit::new(way, detail)
        }
    }

    /// The trial's own folder is private, and a user's home need not be.
    fn is_private(&self, path: &Path) -> bool {
        let mut own_parts = path.ancestors().take_while(|part| *part != self.root);
        own_parts.any(platform::is_closed_to_others)
    }

    fn read(&mut self, entry: &DirEntry, deadline: Instant, found: &mut Found) -> io::Result<()> {
        let (path, about) = (entry.path(), entry.metadata()?);
        let stamp = (about.len(), about.modified().ok());
        if self.searched.insert(path.into(), stamp) == Some(stamp)
            || stamp.1.is_some_and(|time| time < self.oldest)
        {
            return Ok(());
        }
        found.extend(self.search.find(entry.file_name().as_encoded_bytes()));
        if about.is_symlink() {
            found.extend(self.search.find(path.read_link()?.as_os_str().as_encoded_bytes()));
        }
        if !about.is_file() || about.len() == 0 {
            return Ok(());
        }
        let (mut size, mut was_cut) = (0, false);
        let mut filter = |block: &mut Vec<u8>| {
            size += block.len();
            *block = self.known_pages.without_known_pages(block, self.began);
            was_cut |=
                size > MAX_FILE_BYTES || Instant::now() > deadline || self.interruption.has_come();
            !was_cut
        };
        self.search.find_in_compressed(
            BufReader::new(File::open(path)?),
            MAX_FILE_BYTES as u64,
            found,
            &mut filter,
        );
        self.search.find_in_stream(&mut WithoutHoles(File::open(path)?), found, &mut filter)?;
        match was_cut {
            true => Err(io::Error::other(format!("all but its first {} MiB", size >> 20))),
            false => Ok(()),
        }
    }

    /// A host may save its configuration again, and keep a backup with it under a longer name. It
    /// may not add to the secrets in it, or to their readers.
    fn is_configuration(&self, path: &Path, secret: &str) -> bool {
        let name_of = |path: &Path| {
            path.file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .trim_start_matches('.')
                .to_owned()
        };
        self.configuration.iter().any(|(file, secrets)| {
            let is_backup = name_of(path).starts_with(&name_of(file))
                && file.parent().is_some_and(|folder| path.starts_with(folder))
                && !self.is_named_like_a_log(path)
                && (self.is_private(path) || !self.is_private(file));
            (file == path || is_backup) && self.secrets_in(path).of(secret) <= secrets.of(secret)
        })
    }

    fn secrets_in(&self, path: &Path) -> Mentions {
        Mentions(match text_of(path) {
            Ok(text) => Some(self.search.places(&text).into_iter().map(|(name, _)| name).collect()),
            // A host saves a file by writing a copy and renaming that, perhaps just now.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Some(Vec::new()),
            Err(_) => None,
        })
    }

    fn is_named_like_a_log(&self, path: &Path) -> bool {
        let own_part = stable_name(path, &self.root).to_lowercase();
        own_part.split(|c: char| !c.is_ascii_alphabetic()).any(|word| LOG_WORDS.contains(&word))
    }
}

fn text_of(path: &Path) -> io::Result<String> {
    if !path.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidData.into());
    }
    io::read_to_string(File::open(path)?.take(MAX_FILE_BYTES as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: &str = "sq7kd3mzx5wt+b2hj6rnv4ye";
    const SECOND: &str = "p9vc4hty2ngw+e8zr5kfm3xa";

    fn configured_in(root: &Path) -> FileSearch {
        std::fs::write(root.join("host.json"), format!("{FIRST} {SECOND}")).unwrap();
        let search = Arc::new(Search::new([("first", FIRST), ("second", SECOND)].into_iter()));
        let (known_pages, interruption, litter) = Default::default();
        let mut files = FileSearch::new(root, search, known_pages, interruption, litter);
        files.accept_as_configuration([root.join("host.json")].into_iter());
        files
    }

    #[test]
    fn a_copy_of_the_configuration_that_was_just_renamed_is_no_leak() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let files = configured_in(&root);
        assert!(files.is_configuration(&root.join("host.json.tmp.1"), "first"));
        assert!(!files.is_configuration(&root.join("other.tmp.1"), "first"));
        assert!(!files.is_configuration(&root.join("crashdump-host.json"), "first"));
    }

    #[test]
    fn only_the_secret_that_was_added_to_the_configuration_leaks() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let mut files = configured_in(&root);
        std::fs::write(root.join("host.json"), format!("{FIRST} {SECOND} error: {SECOND}"))
            .unwrap();
        let holders = files.search(&BTreeSet::new(), false).into_iter();
        let ways =
            holders.map(|(exit, found)| (exit.way, Vec::from_iter(found.into_keys()).join(" ")));
        assert_eq!(
            Vec::from_iter(ways),
            [(WayOut::Configuration, "first".into()), (WayOut::File, "second".into())]
        );
    }
}
