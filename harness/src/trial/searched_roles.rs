//! Which files in a searched folder are a host's settings, and which are like a store. This goes by
//! what a file holds and how that changes.

use std::collections::{BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hostcheck_search::unpacked;
use serde_json::{Map, Value};
use url::Url;

use super::file_content::{Sought, document_in, has_grown};
use super::folder_events::FolderEvents;
use crate::judge::{FileRole, WrittenFile};

/// The first file that is taken for the settings must be of such a type.
const SETTINGS_TYPES: [&str; 7] = ["json", "jsonc", "toml", "yaml", "yml", "xml", "plist"];
/// How Vim begins its copy of a file that is being edited.
const SWAP_MAGIC: &[u8] = b"b0VIM";
/// A larger file is neither settings nor a document with credentials.
const MAX_BYTES: u64 = 4 * 1024 * 1024;

#[derive(Default)]
pub struct SearchedRoles {
    /// The files and folders that the person calls the host's store.
    named_store: Vec<PathBuf>,
    /// When the host first came to a mock, which was after the person had pasted the servers.
    pub connected_at: Option<SystemTime>,
    /// The file into which the person pasted the servers.
    settings: Option<Original>,
    /// For each secret of a login, the first file that held it and is no log.
    stores: HashMap<String, Original>,
    /// Those files, and their copies.
    store_paths: BTreeSet<PathBuf>,
    /// What each file with a secret held when it was last seen.
    contents: HashMap<PathBuf, Vec<u8>>,
    grown: BTreeSet<PathBuf>,
}

/// A file of which the host may keep copies.
struct Original {
    /// Its own, and those of its copies, since the first that was seen may have been a draft.
    paths: BTreeSet<PathBuf>,
    is_private: bool,
    versions: BTreeSet<Vec<u8>>,
}

impl Original {
    fn new(file: &WrittenFile) -> Self {
        let paths = [file.path.clone()].into();
        Self { paths, is_private: file.is_private, versions: BTreeSet::new() }
    }

    fn has_copy_in(&self, content: &[u8], sought: Sought<'_>) -> bool {
        self.versions.iter().any(|version| sought.is_copy(version, content))
    }

    fn add_version(&mut self, file: &WrittenFile, content: &[u8]) {
        self.paths.insert(file.path.clone());
        self.versions.insert(content.into());
    }
}

impl SearchedRoles {
    pub fn new(named_store: Vec<PathBuf>) -> Self {
        Self { named_store, ..Self::default() }
    }

    /// Files must come in the order in which they were written. `pasted_url` is that of the secret's
    /// server, if the secret was in the pasted text. Any other secret is a login's.
    pub fn assign(
        &mut self,
        file: &mut WrittenFile,
        sought: Sought<'_>,
        pasted_url: Option<&str>,
        events: &FolderEvents,
    ) {
        let content = content_of(&file.path, events);
        let earlier = self.contents.insert(file.path.clone(), content.clone()).unwrap_or_default();
        if has_grown(&earlier, &content) {
            self.grown.insert(file.path.clone());
        }
        file.grows = self.grown.contains(&file.path);
        let is_logged = sought.is_logged_in(&content);
        let (is_store, is_unclear) = match pasted_url {
            Some(url) if self.is_settings(file, sought, url) => {
                file.role = FileRole::Configuration;
                return;
            }
            _ if sought.is_logged_in_rows(&content) => (false, false),
            // A named folder may hold logs too.
            _ if !self.named_store.is_empty() => {
                (self.is_named(file), is_logged && !self.named_store.contains(&file.path))
            }
            // The host has saved its store again since the search.
            _ if self.keeps_a_login(file) && !sought.is_in(&content) => (true, false),
            None if is_logged => (file.is_private && sought.has_a_login_per_line(&content), true),
            _ if is_logged => (false, false),
            // A store of lines grows too, and the person may have moved a header to a file of its own.
            _ if file.grows => (file.is_private, true),
            Some(_) if self.keeps_a_login(file) => (true, false),
            Some(_) => (file.is_private, true),
            None => {
                // Of two unlike files, nothing says which one the host reads.
                let is_first = self.is_first_to_keep(file, sought);
                (is_first || file.is_private, !is_first || sought.may_be_dump(&content))
            }
        };
        file.role = if is_store { FileRole::Store } else { FileRole::Log };
        file.may_be_log = is_store && is_unclear;
    }

    pub fn is_named(&self, file: &WrittenFile) -> bool {
        self.named_store.iter().any(|store| file.path.starts_with(store))
    }

    /// Such a file may hold a pasted header too, which it may have held before the first login.
    pub fn keeps_a_login(&self, file: &WrittenFile) -> bool {
        self.store_paths.contains(&file.path) && !self.grown.contains(&file.path)
    }

    /// The person may have saved it with a mistake first.
    pub fn has_become_settings(&self, file: &WrittenFile) -> bool {
        self.settings.as_ref().is_some_and(|settings| settings.paths.contains(&file.path))
    }

    /// Whether it is the first file with that secret, or a copy of that.
    fn is_first_to_keep(&mut self, file: &WrittenFile, sought: Sought<'_>) -> bool {
        let content = &self.contents[&file.path];
        let first = self.stores.entry(sought.secret.into()).or_insert_with(|| Original::new(file));
        let is_store = self.store_paths.contains(&file.path)
            || first.paths.contains(&file.path)
            || first.has_copy_in(content, sought);
        if is_store {
            first.add_version(file, content);
            self.store_paths.insert(file.path.clone());
        }
        is_store
    }

    /// Whether it is the file with the pasted text, or a backup of that with no new reader.
    fn is_settings(&mut self, file: &mut WrittenFile, sought: Sought<'_>, url: &str) -> bool {
        if self.settings.as_ref().is_some_and(|settings| settings.is_private && !file.is_private) {
            return false;
        }
        let content = &self.contents[&file.path];
        let text = String::from_utf8_lossy(content);
        // Some programs escape the slashes.
        let address = url.split('/').nth(2).unwrap_or(url);
        let holds_entry =
            |text: &str| text.contains(address) && !sought.is_logged_in(text.as_bytes());
        if content.starts_with(SWAP_MAGIC) {
            return text.contains(address);
        }
        if let Some(unsaved) = unsaved_text_in(&text) {
            return holds_entry(unsaved) && document_in(unsaved.as_bytes()).is_some();
        }
        let kind = type_of(&file.path);
        let is_well_formed = kind.is_some_and(|kind| kind.starts_with('y'))
            || (kind.is_some() && document_in(content).is_some());
        let is_named = self.is_named(file);
        let Some(settings) = self.settings.as_mut().filter(|old| !old.paths.contains(&file.path))
        else {
            if kind.is_some() && !is_well_formed && text.contains(address) {
                file.may_be_log = !self.named_store.contains(&file.path);
                return true;
            }
            let is_settings = is_well_formed && holds_entry(&text);
            let is_late =
                self.connected_at.is_some_and(|at| time_of_writing(&file.path) > Some(at));
            // The true settings may lie in a folder that is not searched.
            file.may_be_log = is_settings
                && self.settings.is_none()
                && is_late
                && !is_named
                && !holds_only_servers(content);
            if is_settings && !file.may_be_log {
                self.settings.get_or_insert_with(|| Original::new(file)).add_version(file, content);
            }
            return is_settings;
        };
        if settings.versions.iter().any(|version| version.trim_ascii() == content.trim_ascii()) {
            settings.paths.extend(is_well_formed.then(|| file.path.clone()));
            return true;
        }
        let mut folders = settings.paths.iter().filter_map(|path| path.parent());
        let is_alike = is_well_formed
            && folders.any(|folder| file.path.starts_with(folder))
            && settings.versions.iter().any(|version| sought.has_same_keys(version, content));
        // With more in it, it may be another profile's settings, or a crash report.
        file.may_be_log = is_alike && !is_named && !settings.has_copy_in(content, sought);
        is_alike
    }
}

/// As in each form that the person is offered.
fn holds_only_servers(content: &[u8]) -> bool {
    let Some(Value::Object(fields)) = document_in(content) else { return false };
    let is_list = |servers: &Map<_, _>| servers.values().any(|entry| entry.get("url").is_some());
    fields.len() == 1 && fields.values().filter_map(Value::as_object).any(is_list)
}

/// A copy may keep its original's time of change, and cannot keep its time of creation.
pub fn time_of_writing(path: &Path) -> Option<SystemTime> {
    let about = path.metadata().ok()?;
    about.modified().ok().max(about.created().ok())
}

/// An editor keeps unsaved text below a line with the address of its file.
fn unsaved_text_in(text: &str) -> Option<&str> {
    let (first_line, unsaved) = text.split_once('\n')?;
    let address = first_line.split(' ').next()?;
    (address.contains("://") && Url::parse(address).is_ok()).then_some(unsaved)
}

/// A backup may have another ending after it.
fn type_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.split('.').skip(1).find(|part| SETTINGS_TYPES.contains(part))
}

fn content_of(path: &Path, events: &FolderEvents) -> Vec<u8> {
    let mut content = Vec::new();
    let _ = events.open(path).and_then(|all| all.take(MAX_BYTES).read_to_end(&mut content));
    let content = unpacked(&content, MAX_BYTES).unwrap_or(content);
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).into()
}
