//! Which of a host's files are its configuration, and which are its store of credentials.
//!
//! Both follow from what the adapter names and what the host reads back, and never from a file's name.

mod store;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Instant;

use hostcheck_protocol::current::Setup;
use hostcheck_search::{Search, files_in};
use serde_json::json;
use walkdir::WalkDir;

pub use self::store::StoreRole;
use super::edit::Edit;
use super::file_content::{Sought, document_in};
use super::launch::Configuration;
use crate::capture::{Access, Channel, Closed, Stream, TrackedFile, stable_name};
use crate::judge::FileIdentity;

const MAX_CONFIGURATION_BYTES: u64 = 4 * 1024 * 1024;

/// The files of a launch at the moment when `configure` was answered.
pub struct Configured {
    at: Instant,
    /// What the adapter was given.
    pub setup: Setup,
    /// Those that may be configuration.
    pub originals: BTreeMap<PathBuf, Original>,
    /// The files and folders that the adapter calls the host's store.
    store: Vec<PathBuf>,
    pub edit: Option<Edit>,
}

pub struct Original {
    pub content: Vec<u8>,
    /// By the adapter. Any other file is configuration only if the host reads it.
    pub is_named: bool,
    is_private: bool,
}

/// The configuration's files, as far as the adapter has listed them.
#[derive(Default)]
pub struct NamedFiles {
    pub files: Vec<PathBuf>,
    /// Otherwise every file of the launch is read, since any may be configuration.
    pub are_all: bool,
}

impl Configured {
    pub fn read(
        Configuration { setup, scripts }: Configuration,
        named: NamedFiles,
        store: Vec<PathBuf>,
        root: &Path,
    ) -> Self {
        let (at, mut files) = (Instant::now(), BTreeMap::new());
        if !named.are_all {
            files.extend(
                WalkDir::new(root).into_iter().flatten().map(|entry| (entry.into_path(), false)),
            );
        }
        let named = named.files.into_iter().chain(scripts);
        files.extend(named.flat_map(|file| file.canonicalize()).map(|file| (file, true)));
        let mut originals = BTreeMap::new();
        for (file, is_named) in files.into_iter().filter(|(file, _)| file.is_file()) {
            let mut content = Vec::new();
            let _ = std::fs::File::open(&file)
                .and_then(|all| all.take(MAX_CONFIGURATION_BYTES).read_to_end(&mut content));
            let is_private = Access::of(&file, root).is_private;
            originals.insert(file, Original { content, is_named, is_private });
        }
        Self { at, setup, originals, store, edit: None }
    }
}

/// What tells a store from a log.
pub struct StoreEvidence<'a> {
    /// The search's names for the access and refresh tokens.
    pub tokens: Vec<&'a str>,
    /// The files that the host read back in a login without debug logging.
    pub known: &'a BTreeSet<FileIdentity>,
    /// This is that login, and no restart lost it. Elsewhere a file that reads like a log, or is a
    /// database, may be a debug log.
    pub keeps_first_login: bool,
    /// An adapter reads a host's logs from here on, to pass them on.
    pub steps_ended: Instant,
    /// Without a tap, no read is seen, and every file has the benefit of the doubt.
    pub sees_reads: bool,
}

pub struct FileRoles<'a> {
    closed: &'a Closed,
    configured: &'a Configured,
    evidence: StoreEvidence<'a>,
    search: &'a Search,
    root: &'a Path,
    /// By each file's number.
    snapshots: BTreeMap<usize, Vec<&'a Stream>>,
    writes: BTreeMap<usize, Vec<&'a Stream>>,
    /// What the search found in each file, by its last name. Another search of a file costs much.
    found: BTreeMap<&'a Path, BTreeSet<String>>,
    /// A host may write one file a thousand times, and each answer reads all its versions.
    answers: RefCell<BTreeMap<(Question<'a>, String), bool>>,
    store_roles: RefCell<BTreeMap<(usize, String), StoreRole>>,
}

/// About one file and one secret.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Question<'a> {
    IsVersionOf(usize, &'a Path),
    IsStoreItself(usize),
    HasPlainVersions(&'a Path),
}

impl<'a> FileRoles<'a> {
    pub fn new(
        closed: &'a Closed,
        configured: &'a Configured,
        evidence: StoreEvidence<'a>,
        search: &'a Search,
        root: &'a Path,
    ) -> Self {
        let (mut snapshots, mut writes) = <(BTreeMap<_, Vec<_>>, BTreeMap<_, Vec<_>>)>::default();
        for stream in &closed.recorded.streams {
            if let Channel::File { file, is_snapshot, .. } = stream.to {
                let streams = if is_snapshot { &mut snapshots } else { &mut writes };
                streams.entry(file).or_default().push(stream);
            }
        }
        Self {
            closed,
            configured,
            evidence,
            search,
            root,
            snapshots,
            writes,
            found: BTreeMap::new(),
            answers: RefCell::default(),
            store_roles: RefCell::default(),
        }
    }

    /// Every stream must have been noted before a role is asked for.
    pub fn note_found(&mut self, stream: &Stream, secrets: impl Iterator<Item = String>) {
        if let Channel::File { file, .. } = stream.to {
            self.found.entry(self.closed.files.all[file].name()).or_default().extend(secrets);
        }
    }

    fn once(&self, question: Question<'a>, secret: &str, answer: impl FnOnce() -> bool) -> bool {
        let key = (question, secret.to_owned());
        let known = self.answers.borrow().get(&key).copied();
        let answer = known.unwrap_or_else(answer);
        self.answers.borrow_mut().insert(key, answer);
        answer
    }

    fn has_held(&self, file: usize, secret: &str) -> bool {
        let found = self.found.get(self.closed.files.all[file].name());
        found.is_some_and(|secrets| secrets.contains(secret))
    }

    pub fn has_writes_of(&self, file: usize) -> bool {
        self.writes.contains_key(&file)
    }

    /// Whether the file is written as a log is: appended to, or a line now and more later.
    pub fn grows(&self, file: usize) -> bool {
        let is_line_by_line = |stream: &&Stream| {
            let Some(second) = stream.second_write() else { return false };
            let content = self.closed.recorded.start_of(stream, MAX_CONFIGURATION_BYTES);
            content.get(second as usize - 1) == Some(&b'\n')
                && str::from_utf8(&content).is_ok()
                && document_in(&content).is_none()
        };
        self.closed.files.all[file].is_appended_to
            || self.writes.get(&file).into_iter().flatten().any(is_line_by_line)
    }

    /// A host may save its configuration again, and keep a copy with it. It may add no secret to
    /// it, and no reader.
    pub fn is_configuration(&self, file: usize, secret: &str, access: Access, at: Instant) -> bool {
        let tracked = &self.closed.files.all[file];
        let is_handed_over = tracked.removed.is_some_and(|removed| removed < self.configured.at);
        if is_handed_over && self.is_read(tracked) {
            return true;
        }
        let given = self.configuration_with(secret);
        let is_private = access.is_private || self.is_passing_state_of_edit(tracked, at);
        let is_private_at_home = is_private && tracked.name().starts_with(&given.setup.home);
        given.originals.iter().any(|(path, original)| {
            let is_near = tracked.names.contains(path)
                || path.parent().is_some_and(|folder| tracked.name().starts_with(folder));
            // A host may load its file, and open it to others, before the adapter has answered.
            let first_read = self.closed.files.read_while_private.get(path).copied();
            let private_since = first_read.or(original.is_private.then_some(given.at));
            let has_no_new_reader = is_private || private_since.is_none_or(|since| at < since);
            let is_in_use = || original.is_named || self.is_guessed(path, secret, given);
            let is_version = || self.is_version_of(file, path, original, secret);
            (is_near || is_private_at_home)
                && has_no_new_reader
                && is_in_use()
                && self.once(Question::IsVersionOf(file, path), secret, is_version)
        })
    }

    /// An adapter that edits may write a file first, and close it to others then.
    fn is_passing_state_of_edit(&self, file: &TrackedFile, at: Instant) -> bool {
        let Some(Edit { began, result }) = &self.configured.edit else { return false };
        let mut outcomes = file.names.iter().filter_map(|name| result.originals.get(name));
        (*began..result.at).contains(&at) && outcomes.all(|outcome| outcome.is_private)
    }

    /// The files as they were when the adapter had put `secret` into them most often.
    fn configuration_with(&self, secret: &str) -> &'a Configured {
        let mentions =
            |configured: &Configured| self.mentions(secret, &json!(configured.setup).to_string());
        match &self.configured.edit {
            Some(Edit { result, .. }) if mentions(result) > mentions(self.configured) => result,
            _ => self.configured,
        }
    }

    fn mentions(&self, secret: &str, text: &str) -> usize {
        self.search.places(text).iter().filter(|(name, _)| name == secret).count()
    }

    /// A file that grows is a log, if the host has another from which to read the secret.
    fn is_guessed(&self, path: &PathBuf, secret: &str, given: &Configured) -> bool {
        let files = &self.closed.files;
        let grows = |path: &PathBuf| {
            (0..files.all.len())
                .any(|file| files.all[file].names.contains(path) && self.grows(file))
        };
        let is_other_source = |(other, original): (&PathBuf, &Original)| {
            files.is_read(other) && self.sought(secret).is_in(&original.content) && !grows(other)
        };
        let is_log = || grows(path) && given.originals.iter().any(is_other_source);
        !self.evidence.sees_reads || (files.is_read(path) && !is_log())
    }

    fn is_version_of(
        &self,
        file: usize,
        path: &PathBuf,
        original: &Original,
        secret: &str,
    ) -> bool {
        let tracked = &self.closed.files.all[file];
        let is_same_file = tracked.names.contains(path);
        let holds_it = self.sought(secret).is_anywhere_in(&original.content);
        let Ok(text) = str::from_utf8(&original.content) else {
            // A database keeps its rows in several files, and may hold old copies of them.
            let is_beside = tracked.name().parent() == path.parent();
            let is_part =
                is_same_file || (is_beside && self.closed.files.updated.contains(tracked.name()));
            return is_part && (holds_it || original.is_named);
        };
        if !holds_it {
            return false;
        }
        if is_same_file {
            let mentions = |text: &str| self.mentions(secret, text);
            return self
                .versions_of(file)
                .all(|later| mentions(&String::from_utf8_lossy(&later)) <= mentions(text));
        }
        let is_original = |other: usize| self.closed.files.all[other].names.contains(path);
        let sought = self.sought(secret);
        let is_in_use = self.is_read_back(file) || self.is_draft_of(file, is_original);
        let is_copy = |version: &Vec<u8>| {
            sought.is_copy(&original.content, version)
                || (is_in_use && sought.has_same_keys(&original.content, version))
                || self.is_copy_of(version, secret, is_original)
        };
        let mut holding =
            self.versions_of(file).filter(|version| self.sought(secret).is_in(version)).peekable();
        holding.peek().is_some() && holding.all(|version| is_copy(&version))
    }

    /// A draft that the host's end overtook. The others of its name were renamed, and became `is_final`.
    fn is_draft_of(&self, file: usize, is_final: impl Fn(usize) -> bool) -> bool {
        let (files, names) = (&self.closed.files, &self.closed.files.all[file].names);
        let own = stable_name(&names[0], self.root);
        names.len() == 1
            && !self.grows(file)
            && files.renamed().any(|(other, first)| first == own && is_final(other))
    }

    fn is_read_back(&self, file: usize) -> bool {
        let files = &self.closed.files;
        let mut reads = files.all[file].names.iter().filter_map(|name| files.read.get(name));
        reads.any(|&at| at < self.evidence.steps_ended)
    }

    fn is_read(&self, file: &TrackedFile) -> bool {
        file.names.iter().any(|name| self.closed.files.is_read(name))
    }

    fn is_copy_of(&self, content: &[u8], secret: &str, is_source: impl Fn(usize) -> bool) -> bool {
        let is_holding_source = |&&other: &&usize| self.has_held(other, secret) && is_source(other);
        let sources = Vec::from_iter(self.snapshots.keys().filter(is_holding_source));
        let originals = || sources.iter().flat_map(|&&source| self.versions_of(source));
        // Most copies have the same bytes, which is far quicker to see.
        originals().any(|original| original == content)
            || originals().any(|original| self.sought(secret).is_copy(&original, content))
    }

    fn sought<'b>(&'b self, secret: &'b str) -> Sought<'b> {
        Sought { search: self.search, secret }
    }

    fn versions_of(&self, file: usize) -> impl Iterator<Item = Vec<u8>> {
        let snapshots = self.snapshots.get(&file).into_iter().flatten();
        snapshots.flat_map(|stream| {
            let content = self.closed.recorded.start_of(stream, MAX_CONFIGURATION_BYTES);
            files_in(content, MAX_CONFIGURATION_BYTES)
        })
    }
}
