//! Fetches a named release of a host into a cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use crate::sandbox::{Interruption, POLL_INTERVAL, say};

const CACHE_VARIABLE: &str = "HOSTCHECK_CACHE";
const ERROR_LINES_SHOWN: usize = 4;
const DRAFT_PREFIX: &str = "fetching-";
/// A smaller file with a native program's name is a launcher, which needs the platform's package.
const SMALLEST_NATIVE_BYTES: u64 = 1024 * 1024;

pub struct Package {
    pub name: &'static str,
    /// The name of its command.
    pub binary: &'static str,
    /// Whether that is a native program in a package for this platform, or a script for Node.
    pub is_native: bool,
}

impl Package {
    /// The binary of `version`. A tag such as `latest` is looked up each time.
    pub fn fetch(&self, version: &str, interruption: &Interruption) -> Result<PathBuf> {
        // Anything else could be a path, a URL or another package to npm.
        let is_plain = version.starts_with(|first: char| first.is_ascii_alphanumeric())
            && version.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'));
        ensure!(is_plain, "`{version}` is no version or tag");
        let cache = match std::env::var_os(CACHE_VARIABLE) {
            Some(folder) => std::path::absolute(folder)?,
            None => dirs::cache_dir()
                .with_context(|| format!("there is no cache folder: set {CACHE_VARIABLE}"))?
                .join("hostcheck"),
        };
        let home_of = |version: &str| cache.join(format!("{}-{version}", self.binary));
        if let Some(binary) = self.find_in(&home_of(version)) {
            return Ok(binary);
        }

        let _turn = take_turn(&cache, interruption)
            .with_context(|| format!("cannot write to {}", cache.display()))?;
        let draft = tempfile::TempDir::with_prefix_in(DRAFT_PREFIX, &cache)?;
        let wanted = format!("{}@{version}", self.name);
        say(format_args!("Fetching {wanted} with npm"));
        install(&wanted, draft.path(), interruption)
            .with_context(|| format!("cannot fetch {wanted}"))?;
        let missing = || format!("npm fetched {wanted} without a binary for this platform");
        self.find_in(draft.path()).with_context(missing)?;
        let manifest = draft.path().join("node_modules").join(self.name).join("package.json");
        let manifest: Value = serde_json::from_slice(&fs::read(manifest)?)?;
        let home = home_of(manifest["version"].as_str().unwrap_or(version));
        // A sound copy may be in use by another run. A broken one is replaced.
        if self.find_in(&home).is_none() {
            let _ = fs::remove_dir_all(&home);
            fs::rename(draft.path(), &home)?;
        }
        self.find_in(&home).with_context(missing)
    }

    /// The releases after `old` and before `new`, oldest first, without pre-releases.
    pub fn releases_between(&self, old: &str, new: &str) -> Result<Vec<String>> {
        let end = |version| {
            numbers_of(version).with_context(|| format!("`{version}` is no version such as 1.2.3"))
        };
        let (from, to) = (end(old)?, end(new)?);
        ensure!(from < to, "{old} is not older than {new}");
        let listed = npm()
            .args(["view", self.name, "versions", "--json"])
            .output()
            .context("npm is needed for that")?;
        let mut releases: Vec<String> =
            serde_json::from_slice(&listed.stdout).ok().with_context(|| {
                format!(
                    "npm lists no releases of {}: {}",
                    self.name,
                    String::from_utf8_lossy(&listed.stderr)
                )
            })?;
        releases.retain(|release| numbers_of(release).is_some_and(|at| from < at && at < to));
        releases.sort_by_key(|release| numbers_of(release));
        Ok(releases)
    }

    /// Of a native program, the largest file with its name: the others are launchers.
    fn find_in(&self, folder: &Path) -> Option<PathBuf> {
        if !self.is_native {
            let script = format!("{}{}", self.binary, if cfg!(windows) { ".cmd" } else { "" });
            return Some(folder.join("node_modules/.bin").join(script))
                .filter(|path| path.exists());
        }
        let name = format!("{}{}", self.binary, std::env::consts::EXE_SUFFIX);
        let files = WalkDir::new(folder).into_iter().flatten();
        let named = files.filter(|file| file.file_type().is_file() && file.file_name() == &*name);
        let size = |file: &walkdir::DirEntry| file.metadata().map_or(0, |about| about.len());
        let largest = named.filter(|file| size(file) >= SMALLEST_NATIVE_BYTES).max_by_key(size);
        largest.map(walkdir::DirEntry::into_path)
    }
}

fn numbers_of(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|number| number.parse().ok()).collect()
}

fn npm() -> Command {
    Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" })
}

/// Fetches take turns, so whoever has the turn knows that any draft is that of a killed one.
fn take_turn(cache: &Path, interruption: &Interruption) -> Result<File> {
    fs::create_dir_all(cache)?;
    let turn = File::create(cache.join("fetch.lock"))?;
    while let Err(fs::TryLockError::WouldBlock) = turn.try_lock() {
        ensure!(!interruption.has_come(), "interrupted");
        std::thread::sleep(POLL_INTERVAL);
    }
    for entry in fs::read_dir(cache)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Ok(turn)
}

fn install(wanted: &str, folder: &Path, interruption: &Interruption) -> Result<()> {
    let log = folder.join("npm.log");
    let mut npm = npm()
        .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"])
        .arg("--include=optional")
        .arg("--prefix")
        .args([folder.as_os_str(), wanted.as_ref()])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(&log)?)
        .spawn()
        .context("npm is needed for that, or name a copy of your own with --bin")?;
    loop {
        match npm.try_wait()? {
            Some(status) if status.success() => return Ok(()),
            Some(_) => {
                let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
                bail!("{}", said.lines().take(ERROR_LINES_SHOWN).collect::<Vec<_>>().join("\n"));
            }
            None if interruption.has_come() => {
                npm.kill()?;
                npm.wait()?;
                bail!("interrupted");
            }
            None => std::thread::sleep(POLL_INTERVAL),
        }
    }
}
