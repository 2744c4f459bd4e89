//! A temporary folder that goes away whatever a host has put in it.

use std::io;
use std::path::{Path, PathBuf};

use crate::platform;

pub struct Scratch {
    path: PathBuf,
    is_kept: bool,
}

impl Scratch {
    pub fn make_in(parent: &Path, prefix: &str, is_kept: bool) -> io::Result<Self> {
        let path = tempfile::TempDir::with_prefix_in(prefix, parent.canonicalize()?)?.keep();
        // The values of `--env` may end up in it.
        platform::give_owner_all_rights(&path)?;
        Ok(Self { path, is_kept })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Go's module cache, for one, is made of read-only folders.
        if !self.is_kept && std::fs::remove_dir_all(&self.path).is_err() {
            open_up(&self.path);
            let _ = std::fs::remove_dir_all(&self.path);
        }
    }
}

fn open_up(folder: &Path) {
    let _ = platform::give_owner_all_rights(folder);
    for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            open_up(&entry.path());
        }
    }
}
