//! Searches a folder of a host that hostcheck did not start, and so cannot capture. It is only read.

use std::collections::{BTreeSet, HashMap};
use std::fs::Permissions;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use hostcheck_reports::{Unseen, UnseenCause};
use hostcheck_search::{Found, Scanner, Search};
use walkdir::{DirEntry, WalkDir};

use super::folder_events::FolderEvents;
use super::sightings::written_file;
use crate::capture::{Access, WithoutHoles, stable_name};
use crate::judge::{Destination, Sighting};

/// For one pass over the folder.
const MAX_TIME: Duration = Duration::from_secs(10);
const COARSEST_FILE_TIME: Duration = Duration::from_secs(2);

pub struct FolderSearch {
    folder: PathBuf,
    /// An older file cannot hold a secret.
    oldest: SystemTime,
    /// Each file's size, time and mode when it was last searched.
    searched: HashMap<PathBuf, (u64, SystemTime, Permissions)>,
    pub unseen: BTreeSet<Unseen>,
}

impl FolderSearch {
    pub fn new(folder: &Path, began: SystemTime) -> Self {
        let (searched, unseen) = Default::default();
        Self { folder: folder.into(), oldest: began - COARSEST_FILE_TIME, searched, unseen }
    }

    /// The secrets in the files that are new or have changed.
    pub fn search(&mut self, search: &Search, events: &FolderEvents) -> Vec<Sighting> {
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
                .and_then(|entry| self.read(&entry, search, events, &mut scanner))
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
        events: &FolderEvents,
        scanner: &mut Scanner<'_>,
    ) -> io::Result<Found> {
        let (path, about) = (entry.path(), entry.metadata()?);
        let stamp = (about.len(), about.modified()?, about.permissions());
        if stamp.1 < self.oldest || self.searched.insert(path.into(), stamp.clone()) == Some(stamp)
        {
            return Ok(Found::new());
        }
        let mut found = search.find(entry.file_name().as_encoded_bytes());
        if about.is_file() {
            let scanned = scanner.scan(&mut WithoutHoles(events.open(path)?))?;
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
    Destination::File(written_file(path, root, Access::of(path, root)))
}
