//! Which files in a searched folder are a host's settings and its store. Nobody sees what such a host
//! reads back, so this goes by what a file holds and how that changes.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use hostcheck_search::unpacked;
use url::Url;

use super::file_content::{Sought, document_in};
use crate::judge::{FileRole, WrittenFile};

/// The first file that is taken for the settings must be of such a type.
const SETTINGS_TYPES: [&str; 5] = ["json", "jsonc", "toml", "yaml", "yml"];
/// A larger file is neither settings nor a document with credentials.
const MAX_BYTES: u64 = 4 * 1024 * 1024;

#[derive(Default)]
pub struct SearchedRoles {
    /// The files and folders that the person calls the host's store.
    named_store: Vec<PathBuf>,
    settings: Option<Settings>,
    /// What each file with a secret held when it was last seen.
    contents: HashMap<PathBuf, Vec<u8>>,
    grown: BTreeSet<PathBuf>,
}

/// The file into which the person pasted the servers.
struct Settings {
    path: PathBuf,
    is_private: bool,
    versions: BTreeSet<Vec<u8>>,
}

impl SearchedRoles {
    pub fn new(named_store: Vec<PathBuf>) -> Self {
        Self { named_store, ..Self::default() }
    }

    /// Files must come in the order in which they were written. `pasted_url` is that of the secret's
    /// server, if the secret was in the pasted text.
    pub fn assign(&mut self, file: &mut WrittenFile, sought: Sought<'_>, pasted_url: Option<&str>) {
        let content = content_of(&file.path);
        let earlier = self.contents.insert(file.path.clone(), content.clone()).unwrap_or_default();
        if earlier.ends_with(b"\n")
            && content.len() > earlier.len()
            && content.starts_with(&earlier)
        {
            self.grown.insert(file.path.clone());
        }
        file.grows = self.grown.contains(&file.path) && document_in(&content).is_none();
        let is_whole_text = str::from_utf8(&content).is_ok() && sought.is_in(&content);
        file.role = if pasted_url.is_some_and(|url| self.is_settings(file, sought, url)) {
            FileRole::Configuration
        } else if self.named_store.iter().any(|store| file.path.starts_with(store)) {
            FileRole::Store
        } else if file.grows || sought.is_logged_in(&content) {
            FileRole::Log
        } else {
            file.may_be_log = !is_whole_text;
            FileRole::Store
        };
    }

    /// Whether it is the file with the pasted text, or a backup of that.
    fn is_settings(&mut self, file: &WrittenFile, sought: Sought<'_>, url: &str) -> bool {
        let content = &self.contents[&file.path];
        let text = String::from_utf8_lossy(content);
        // Some programs escape the slashes.
        let address = url.split('/').nth(2).unwrap_or(url);
        let holds_entry =
            |text: &str| text.contains(address) && !sought.is_logged_in(text.as_bytes());
        // An editor keeps unsaved text below a line with the address of its file.
        if let Some((first, unsaved)) = text.split_once('\n')
            && first
                .split(' ')
                .next()
                .is_some_and(|word| word.contains("://") && Url::parse(word).is_ok())
        {
            return holds_entry(unsaved) && document_in(unsaved.as_bytes()).is_some();
        }
        let kind = type_of(&file.path);
        let is_well_formed = kind.is_some_and(|kind| kind.starts_with('y'))
            || (kind.is_some() && document_in(content).is_some());
        match &mut self.settings {
            Some(settings) if settings.path != file.path => {
                let has_no_new_reader = file.is_private || !settings.is_private;
                let is_copy = |version: &Vec<u8>| sought.are_copies(version, content);
                settings.versions.contains(content)
                    || (is_well_formed
                        && has_no_new_reader
                        && settings.versions.iter().any(is_copy))
            }
            _ if !is_well_formed || !holds_entry(&text) => false,
            settings => {
                let first = || Settings {
                    path: file.path.clone(),
                    is_private: file.is_private,
                    versions: BTreeSet::new(),
                };
                settings.get_or_insert_with(first).versions.insert(content.clone());
                true
            }
        }
    }
}

/// A backup may have another ending after it.
fn type_of(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.split('.').skip(1).find(|part| SETTINGS_TYPES.contains(part))
}

fn content_of(path: &Path) -> Vec<u8> {
    let mut content = Vec::new();
    let _ = File::open(path).and_then(|all| all.take(MAX_BYTES).read_to_end(&mut content));
    let content = unpacked(&content, MAX_BYTES).unwrap_or(content);
    content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content).into()
}
