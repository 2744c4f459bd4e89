//! One adapter's scratch space.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::process::Command;

use super::Sandbox;
use super::scratch::Scratch;

/// The one file that a planted project always has.
pub const README: &str = "README.md";
/// What it says, by which a tool is seen to have read it.
pub const README_TEXT: &str = "A project to look at.";

pub struct Folders {
    root: Scratch,
    pub home: PathBuf,
    pub work: PathBuf,
    temporary: PathBuf,
}

impl Folders {
    pub fn make(sandbox: &Sandbox) -> Result<Self> {
        let root = Scratch::make_in(&sandbox.scratch, "", sandbox.debugging.keep)?;
        let [home, work, temporary] = ["home", "work", "tmp"].map(|name| root.path().join(name));
        [&home, &work, &temporary].into_iter().try_for_each(fs::create_dir)?;
        Ok(Self { root, home, work, temporary })
    }

    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// It starts in the user's own folder, so that relative paths in its command work.
    pub fn adapter_process(&self, command: &[String], sandbox: &Sandbox) -> Command {
        let mut process = Command::new(&command[0]);
        process.args(&command[1..]).env_clear().envs(&sandbox.variables);
        process.env("HOME", &self.home).env("TMPDIR", &self.temporary);
        process
    }
}
