//! The databases that Codex sets up at its first start in a home. That is much of a launch's work,
//! so it is done once, and each launch begins as a user's second start.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::hosts::driving::shared_folder;

/// The home of the Codex that answers `hello`. It never holds a server or a secret.
pub fn home() -> PathBuf {
    shared_folder("codex-first-start")
}

pub fn copy_to(new_home: &Path) -> io::Result<()> {
    for entry in fs::read_dir(home()).into_iter().flatten().flatten() {
        let (name, path) = (entry.file_name(), entry.path());
        let is_database =
            path.extension().is_some_and(|kind| kind == "sqlite" || kind == "sqlite-wal");
        if is_database {
            fs::copy(&path, new_home.join(&name))?;
        }
    }
    Ok(())
}
