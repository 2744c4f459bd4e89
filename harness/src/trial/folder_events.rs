//! What happens to the files of a searched folder between two searches.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Config, Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;

pub struct FolderEvents {
    _watcher: RecommendedWatcher,
    files: Arc<Mutex<Files>>,
}

#[derive(Default)]
struct Files {
    written: BTreeSet<PathBuf>,
    /// Their mode was set before they were written, so setting it again shows nothing.
    early: BTreeSet<PathBuf>,
    /// Their mode was set only after they were written.
    late: BTreeSet<PathBuf>,
    renamed: BTreeSet<(PathBuf, PathBuf)>,
    /// By another program than hostcheck. These paths have no link in them, and nor have the next.
    read: BTreeSet<PathBuf>,
    /// For each file, how many of hostcheck's own reads are yet to be reported.
    own_reads: BTreeMap<PathBuf, usize>,
    has_lost_events: bool,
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
        *self.files.lock().own_reads.entry(without_links(path)).or_default() += 1;
        Ok(file)
    }

    /// Only Linux reports that.
    pub fn was_read(&self, file: &Path) -> bool {
        self.files.lock().read.contains(&without_links(file))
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
                let path = without_links(path);
                match self.own_reads.get_mut(&path) {
                    Some(count @ 1..) => *count -= 1,
                    _ => _ = self.read.insert(path),
                }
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
                // A read is reported under the name that the file has at its end.
                let unreported = self.own_reads.remove(&without_links(from)).unwrap_or_default();
                *self.own_reads.entry(without_links(to)).or_default() += unreported;
                for files in [&mut self.written, &mut self.early, &mut self.late] {
                    if files.contains(from) {
                        files.insert(to.clone());
                    }
                }
            }
            _ => {}
        }
    }
}

/// A folder may be searched under two names, and is watched under one. The file itself may be gone.
fn without_links(file: &Path) -> PathBuf {
    let in_real_folder = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    file.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| file.into())
}
