//! The secrets in the folders of a host that a person operates, and what each file is for.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use hostcheck_protocol::current::Server;
use hostcheck_reports::Unseen;
use hostcheck_search::Search;

use super::file_content::Sought;
use super::folder_events::FolderEvents;
use super::folder_search::FolderSearch;
use super::searched_roles::{SearchedRoles, time_of_writing};
use crate::capture::Access;
use crate::judge::{Destination, FileRole, Sighting, WrittenFile};

pub struct SearchedFiles {
    folders: Vec<PathBuf>,
    began: SystemTime,
    searches: Vec<FolderSearch>,
    events: FolderEvents,
    pub roles: SearchedRoles,
    in_files: Vec<Sighting>,
}

impl SearchedFiles {
    /// `store` is where the person says that the host keeps credentials.
    pub fn watch(folders: Vec<PathBuf>, store: Vec<PathBuf>) -> Result<Self> {
        let mut files = Self {
            events: FolderEvents::watch(&folders)?,
            folders,
            began: SystemTime::now(),
            searches: Vec::new(),
            roles: SearchedRoles::new(store),
            in_files: Vec::new(),
        };
        files.begin_searches();
        Ok(files)
    }

    /// The next search reads the unchanged files too.
    pub fn begin_searches(&mut self) {
        self.searches =
            self.folders.iter().map(|folder| FolderSearch::new(folder, self.began)).collect();
    }

    pub fn search(&mut self, search: &Search, servers: &[Server]) {
        let events = &self.events;
        let mut found =
            Vec::from_iter(self.searches.iter_mut().flat_map(|one| one.search(search, events)));
        found.sort_by_cached_key(|new| time_of_writing(&new.to.file()?.path));
        // Files of one moment come in any order, and a copy is known only once its original is.
        for _ in 0..2 {
            for Sighting { secret, to, .. } in &mut found {
                let sought = Sought { search, secret };
                if let Destination::File(file) = to {
                    self.roles.assign(file, sought, pasted_url(servers, sought), events);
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
        self.revise_earlier_sightings(search, servers);
    }

    /// What a file was for may show only later.
    fn revise_earlier_sightings(&mut self, search: &Search, servers: &[Server]) {
        let files = self.in_files.iter().filter_map(|sighting| sighting.to.file());
        let stores = files.filter(|file| file.role == FileRole::Store);
        let stores = BTreeSet::from_iter(stores.map(|store| store.path.clone()));
        let is_draft = |file: &WrittenFile| {
            (file.role == FileRole::Log && file.is_private)
                && stores.iter().any(|store| self.events.was_renamed(&file.path, store))
        };
        self.in_files.retain(|sighting| !sighting.to.file().is_some_and(is_draft));
        for Sighting { secret, to, .. } in &mut self.in_files {
            let sought = Sought { search, secret };
            if let Destination::File(file) = to
                && pasted_url(servers, sought).is_some()
                && (self.roles.keeps_a_login(file) || self.roles.has_become_settings(file))
            {
                file.may_be_log = false;
            }
        }
    }

    /// Whether its own mode alone keeps others out of a store, and was set after that was written.
    pub fn may_have_been_open(&self, file: &WrittenFile) -> bool {
        let has_private_folder = (file.path.parent().zip(self.root_of(file)))
            .is_some_and(|(folder, root)| Access::of(folder, root).is_private);
        file.role == FileRole::Store
            && file.is_private
            && !has_private_folder
            && self.events.may_have_late_mode(&file.path)
    }

    /// Whether it is like a store, and neither it nor a copy is named as one or was read at a `restart`.
    pub fn is_unread_store(&self, file: &WrittenFile, restart: Option<&Range<SystemTime>>) -> bool {
        let stores = self.in_files.iter().filter_map(|one| Some((&one.secret, one.to.file()?)));
        let mut stores = stores.filter(|(_, store)| store.role == FileRole::Store);
        let own = stores.clone().filter(|(_, store)| store.path == file.path);
        let secrets = BTreeSet::from_iter(own.map(|(secret, _)| secret));
        let was_read = |path| restart.is_some_and(|time| self.events.was_read_during(path, time));
        is_plain_store(file)
            && !stores.any(|(secret, store)| {
                secrets.contains(secret) && (self.roles.is_named(store) || was_read(&store.path))
            })
    }

    /// The secrets in files. Beside a file that may be the store or a log, any other may be a log too.
    pub fn sightings(&self) -> Vec<Sighting> {
        let mut sightings = self.in_files.clone();
        let mut files = sightings.iter().filter_map(|sighting| sighting.to.file());
        let is_in_doubt = files.any(|file| file.role == FileRole::Store && file.may_be_log);
        for Sighting { to, .. } in &mut sightings {
            if let Destination::File(file) = to {
                file.may_be_log |=
                    is_in_doubt && is_plain_store(file) && !self.roles.is_named(file);
            }
        }
        sightings
    }

    pub fn unseen(&self) -> impl Iterator<Item = Unseen> {
        self.searches.iter().flat_map(|folder| folder.unseen.clone())
    }

    pub fn relative_path<'a>(&self, file: &'a WrittenFile) -> &'a Path {
        self.root_of(file).and_then(|root| file.path.strip_prefix(root).ok()).unwrap_or(&file.path)
    }

    /// The folder above the searched one that has it.
    fn root_of(&self, file: &WrittenFile) -> Option<&Path> {
        let mut above = self.folders.iter().filter_map(|folder| folder.parent());
        above.find(|above| file.path.starts_with(above))
    }
}

/// That of the secret's server, if the secret is in the text that the person pastes.
fn pasted_url<'a>(servers: &'a [Server], sought: Sought<'_>) -> Option<&'a str> {
    let has_it = |server: &&Server| server.headers.values().any(|value| sought.is_in(value));
    servers.iter().find(has_it)?.url.as_deref()
}

pub fn is_plain_store(file: &WrittenFile) -> bool {
    file.role == FileRole::Store && file.is_private && !file.may_be_log
}
