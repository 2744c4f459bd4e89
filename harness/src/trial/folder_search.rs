//! Searches a folder of a host that hostcheck did not start, and so cannot capture. It is only read.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use hostcheck_reports::{Unseen, UnseenCause};
use hostcheck_search::{Found, Scanner, Search};
use json_strip_comments::StripComments;
use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use super::sightings::written_file;
use crate::capture::{Access, WithoutHoles, stable_name};
use crate::judge::{Destination, FileRole, Sighting, WrittenFile};

/// For one pass over the folder.
const MAX_TIME: Duration = Duration::from_secs(10);
const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);
/// What such a host reads back cannot be seen, so a path with one of these words is taken for a log.
const LOG_WORDS: [&str; 10] =
    ["log", "logs", "debug", "trace", "crash", "history", "error", "errors", "gz", "out"];
/// A pasted configuration is saved under such a name.
const SETTINGS_TYPES: [&str; 5] = ["json", "jsonc", "toml", "yaml", "yml"];
/// Under one of these, each form of the configuration has its servers.
const SERVER_KEYS: [&str; 3] = ["mcpServers", "servers", "context_servers"];
const MAX_SETTINGS_BYTES: u64 = 1024 * 1024;

pub struct FolderSearch {
    folder: PathBuf,
    /// An older file cannot hold a secret.
    oldest: SystemTime,
    /// Each file's size and time when it was last searched.
    searched: HashMap<PathBuf, (u64, SystemTime)>,
    pub unseen: BTreeSet<Unseen>,
}

impl FolderSearch {
    pub fn new(folder: &Path, began: SystemTime) -> Self {
        let (searched, unseen) = Default::default();
        Self { folder: folder.into(), oldest: began - COARSEST_FILE_TIME, searched, unseen }
    }

    /// The secrets in the files that are new or have changed.
    pub fn search(&mut self, search: &Search) -> Vec<Sighting> {
        let (deadline, mut sightings) = (Instant::now() + MAX_TIME, Vec::new());
        let is_late = || Instant::now() > deadline;
        let mut scanner = Scanner::new(search).until(&is_late);
        let root = self.folder.parent().unwrap_or(&self.folder).to_owned();
        for entry in WalkDir::new(&self.folder).follow_links(true).sort_by_file_name() {
            if entry.as_ref().is_err_and(|error| error.loop_ancestor().is_some()) {
                continue;
            }
            let path = entry.as_ref().map_or_else(walkdir::Error::path, |entry| Some(entry.path()));
            let path = path.unwrap_or(&self.folder).to_owned();
            let place = stable_name(&path, &root);
            let target = path.read_link().unwrap_or_default();
            for (secret, hit) in search.find(target.as_os_str().as_encoded_bytes()) {
                sightings.push(Sighting::new(secret, hit, destination_of(&path, &root)));
            }
            match entry
                .map_err(io::Error::from)
                .and_then(|entry| self.read(&entry, search, &mut scanner))
            {
                Ok(found) => {
                    for (secret, hit) in found {
                        sightings.push(Sighting::new(secret, hit, destination_of(&path, &root)));
                    }
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(_) => {
                    _ = self.unseen.insert(Unseen { cause: UnseenCause::UnreadableFile, place })
                }
            }
            if is_late() {
                self.unseen.insert(Unseen {
                    cause: UnseenCause::TooLong,
                    place: stable_name(&self.folder, &root),
                });
                break;
            }
        }
        sightings
    }

    fn read(
        &mut self,
        entry: &DirEntry,
        search: &Search,
        scanner: &mut Scanner<'_>,
    ) -> io::Result<Found> {
        let (path, about) = (entry.path(), entry.metadata()?);
        let stamp = (about.len(), about.modified()?);
        if self.searched.insert(path.into(), stamp) == Some(stamp) || stamp.1 < self.oldest {
            return Ok(Found::new());
        }
        let mut found = search.find(entry.file_name().as_encoded_bytes());
        if about.is_file() {
            let scanned = scanner.scan(&mut WithoutHoles(File::open(path)?))?;
            if scanned.was_cut_short {
                let place = stable_name(path, self.folder.parent().unwrap_or(&self.folder));
                self.unseen.insert(Unseen { cause: UnseenCause::TooLong, place });
            }
            found.extend(scanned.hits);
        }
        Ok(found)
    }
}

fn destination_of(path: &Path, root: &Path) -> Destination {
    let mut file = written_file(path, root, Access::of(path, root));
    file.grows = !log_words_in(&file.name).is_empty();
    file.role = if file.grows { FileRole::Log } else { FileRole::Store };
    Destination::File(file)
}

fn log_words_in(name: &str) -> Vec<&'static str> {
    let name = name.to_lowercase();
    let words = Vec::from_iter(name.split(|c: char| !c.is_ascii_alphabetic()));
    LOG_WORDS.into_iter().filter(|word| words.contains(word)).collect()
}

/// Whether the file is the one into which the user pasted the servers, or an editor's backup of that.
pub fn holds_pasted_settings(file: &WrittenFile) -> bool {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    if file.role == FileRole::Store && name.split('.').any(|part| SETTINGS_TYPES.contains(&part)) {
        return true;
    }
    // A log can hold a dump of the settings. Editors keep their backups in a history.
    if log_words_in(&file.name).iter().any(|&word| word != "history") {
        return false;
    }
    let mut text = String::new();
    let _ = File::open(&file.path)
        .and_then(|all| all.take(MAX_SETTINGS_BYTES).read_to_string(&mut text));
    // A backup of unsaved text begins with a line that has the address of its file.
    let begins_with_address =
        |line: &str| line.split(' ').next().is_some_and(|word| word.contains("://"));
    let below_address = text.split_once('\n').filter(|(first, _)| begins_with_address(first));
    let mut candidates = std::iter::once(&*text).chain(below_address.map(|(_, rest)| rest));
    candidates.any(|text| {
        let settings = serde_json::from_reader::<_, Value>(StripComments::new(text.as_bytes()))
            .unwrap_or_default();
        // What was pasted has several lines, and an entry of a JSON log has one.
        text.trim().contains('\n') && SERVER_KEYS.iter().any(|key| settings[key].is_object())
    })
}
