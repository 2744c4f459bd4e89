//! What happens to the files of a searched folder between two searches.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use notify::event::{ModifyKind, RenameMode};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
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
    has_lost_events: bool,
}

impl FolderEvents {
    pub fn watch(folders: &[PathBuf]) -> Result<Self> {
        let files = Arc::<Mutex<Files>>::default();
        let shared = files.clone();
        let mut watcher = notify::recommended_watcher(move |event| shared.lock().note(event))
            .context("cannot watch the searched folders")?;
        for folder in folders {
            let is_watched = watcher.watch(folder, RecursiveMode::Recursive).is_ok();
            files.lock().has_lost_events |= !is_watched;
        }
        Ok(Self { _watcher: watcher, files })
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
