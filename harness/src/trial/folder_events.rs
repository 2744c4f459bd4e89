//! What happens to the files of a searched folder between two searches.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

use crate::platform::is_closed_to_others;

pub struct FolderEvents {
    _watcher: RecommendedWatcher,
    files: Arc<Mutex<Files>>,
}

#[derive(Default)]
struct Files {
    written: BTreeSet<PathBuf>,
    /// Their mode was set before they were written, or was seen to be private, so setting it again shows nothing.
    early: BTreeSet<PathBuf>,
    /// Their mode was set only after they were written.
    late: BTreeSet<PathBuf>,
    renamed: BTreeSet<(PathBuf, PathBuf)>,
    /// The files that hostcheck has opened, by their paths without links.
    opened: BTreeMap<PathBuf, Reads>,
    /// Their names. Each search of a large folder gives thousands of events about others.
    opened_names: BTreeSet<OsString>,
    has_lost_events: bool,
}

#[derive(Default)]
struct Reads {
    /// For each of hostcheck's own that is yet to be reported, whether the file was private.
    own: VecDeque<bool>,
    /// When another program read it.
    of_others: Vec<SystemTime>,
}

impl FolderEvents {
    pub fn watch(folders: &[PathBuf]) -> Result<Self> {
        let files = Arc::<Mutex<Files>>::default();
        let shared = files.clone();
        let with_reads = Config::default().with_event_kinds(EventKindMask::ALL);
        let mut watcher =
            RecommendedWatcher::new(move |event| shared.lock().note(event), with_reads)
                .context("cannot watch the searched folders")?;
        for folder in folders {
            let is_watched = watcher.watch(folder, RecursiveMode::Recursive).is_ok();
            files.lock().has_lost_events |= !is_watched;
        }
        Ok(Self { _watcher: watcher, files })
    }

    /// Opens a file so that this does not count as a read.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let file = File::open(path)?;
        let (real, is_private) = (without_links(path), is_closed_to_others(path));
        let mut files = self.files.lock();
        files.opened_names.extend(real.file_name().map(OsString::from));
        files.opened.entry(real).or_default().own.push_back(is_private);
        Ok(file)
    }

    /// Only Linux reports reads.
    pub fn was_read_during(&self, file: &Path, time: &Range<SystemTime>) -> bool {
        let (real, files) = (without_links(file), self.files.lock());
        let reads = files.opened.get(&real);
        reads.is_some_and(|reads| reads.of_others.iter().any(|at| time.contains(at)))
    }

    pub fn was_renamed(&self, from: &Path, to: &Path) -> bool {
        self.files.lock().renamed.contains(&(from.into(), to.into()))
    }

    /// Others may have been able to read such a file for a moment.
    pub fn may_have_late_mode(&self, file: &Path) -> bool {
        let files = self.files.lock();
        files.has_lost_events || files.late.contains(file)
    }
}

impl Files {
    fn note(&mut self, event: notify::Result<Event>) {
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            self.has_lost_events = true;
            return;
        };
        match (event.kind, &event.paths[..]) {
            (EventKind::Create(_), [path]) => {
                self.written.remove(path);
                self.early.remove(path);
            }
            (EventKind::Access(AccessKind::Close(AccessMode::Read)), [path]) => {
                self.note_read(path)
            }
            (EventKind::Modify(ModifyKind::Data(_)), [path]) => {
                self.written.insert(path.clone());
            }
            (EventKind::Modify(ModifyKind::Metadata(_)), [path]) => {
                let is_late = self.written.contains(path) && !self.early.contains(path);
                let files = if is_late { &mut self.late } else { &mut self.early };
                files.insert(path.clone());
            }
            (EventKind::Modify(ModifyKind::Name(RenameMode::Both)), [from, to]) => {
                self.renamed.insert((from.clone(), to.clone()));
                self.move_own_reads(from, to);
                for files in [&mut self.written, &mut self.early, &mut self.late] {
                    if files.contains(from) {
                        files.insert(to.clone());
                    }
                }
            }
            _ => {}
        }
    }

    fn note_read(&mut self, path: &Path) {
        if !path.file_name().is_some_and(|name| self.opened_names.contains(name)) {
            return;
        }
        let Some(reads) = self.opened.get_mut(&without_links(path)) else { return };
        match reads.own.pop_front() {
            Some(true) => _ = self.early.insert(path.into()),
            Some(false) => {}
            None => reads.of_others.push(SystemTime::now()),
        }
    }

    /// A read is reported under the name that the file has at its end.
    fn move_own_reads(&mut self, from: &Path, to: &Path) {
        let Some(draft) = self.opened.get_mut(&without_links(from)) else { return };
        let unreported = std::mem::take(&mut draft.own);
        self.opened_names.extend(to.file_name().map(OsString::from));
        self.opened.entry(without_links(to)).or_default().own.extend(unreported);
    }
}

/// A folder may be searched under two names, and is watched under one. The file itself may be gone.
fn without_links(file: &Path) -> PathBuf {
    let in_real_folder = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    file.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| file.into())
}
