//! The files with a made-up secret that a host left in the user's own folder.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// They are removed at the end of the run. Until then other trials may be writing to the same file.
#[derive(Default)]
pub struct Litter {
    created: Mutex<BTreeSet<PathBuf>>,
    holders: Mutex<BTreeSet<PathBuf>>,
}

impl Litter {
    /// Call it before the file is opened. One that was there before the run is the user's.
    pub fn note_write(&self, file: &Path) {
        let is_in_users_folder = std::env::current_dir().is_ok_and(|here| file.starts_with(here));
        if is_in_users_folder && file.symlink_metadata().is_err() {
            self.created.lock().expect("no holder panics").insert(file.into());
        }
    }

    pub fn note_secret_in(&self, file: &Path) {
        self.holders.lock().expect("no holder panics").insert(file.into());
    }

    pub(super) fn remove(&self) {
        let created = self.created.lock().expect("no holder panics");
        for file in created.intersection(&self.holders.lock().expect("no holder panics")) {
            let _ = std::fs::remove_file(file);
        }
    }
}
