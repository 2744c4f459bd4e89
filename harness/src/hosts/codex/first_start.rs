//! What is prepared once for a run, since it is much of each launch's work and no scenario is about it.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use crate::hosts::driving::shared_folder;
use crate::platform::write_script;

/// The home of the Codex that answers `hello`. It never holds a server or a secret.
pub fn home() -> PathBuf {
    shared_folder("codex-first-start")
}

fn programs() -> PathBuf {
    shared_folder("codex-programs")
}

/// Codex asks `lsb_release` for the system's name, which on Debian starts twenty more programs.
/// It does without an answer, and the tap still records what it hands to this one.
pub fn prepare() -> io::Result<()> {
    fs::create_dir_all(home())?;
    if fs::create_dir(programs()).is_ok() {
        write_script(&programs().join("lsb_release"), "false")?;
    }
    Ok(())
}

pub fn search_path() -> anyhow::Result<OsString> {
    let usual = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths([programs()].into_iter().chain(std::env::split_paths(&usual)))?)
}

/// With its databases in place, a launch begins as a user's second start.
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
