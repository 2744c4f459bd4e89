//! Where a built-in host comes from, and the cache that keeps its releases.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::registry::Registry;
use crate::sandbox::{Interruption, POLL_INTERVAL, say};

const CACHE_VARIABLE: &str = "HOSTCHECK_CACHE";
const DRAFT_PREFIX: &str = "fetching-";
/// A smaller file with a native program's name is a launcher, which needs the platform's package.
const SMALLEST_NATIVE_BYTES: u64 = 1024 * 1024;

pub enum Package {
    /// From npm: a program in a package for this platform.
    Native { name: &'static str, binary: &'static str },
    /// From npm: a script for Node.
    Script { name: &'static str, binary: &'static str },
    /// An SDK. `names` holds each of its packages, newest first, with its first major version.
    Library { registry: Registry, folder: &'static str, names: &'static [(&'static str, u64)] },
}

impl Package {
    pub fn registry(&self) -> Registry {
        if let Self::Library { registry, .. } = self { *registry } else { Registry::Npm }
    }

    /// Its packages, newest first.
    pub fn names(&self) -> Vec<&'static str> {
        match self {
            Self::Native { name, .. } | Self::Script { name, .. } => vec![name],
            Self::Library { names, .. } => names.iter().map(|(name, _)| *name).collect(),
        }
    }

    /// The name of its command. A library has none.
    pub fn binary(&self) -> Option<&'static str> {
        match self {
            Self::Native { binary, .. } | Self::Script { binary, .. } => Some(binary),
            Self::Library { .. } => None,
        }
    }

    fn name_for(&self, version: &str) -> &'static str {
        let major =
            version.split('.').next().and_then(|major| major.parse().ok()).unwrap_or(u64::MAX);
        let Self::Library { names, .. } = self else { return self.names()[0] };
        names.iter().find(|(_, first)| major >= *first).unwrap_or(&names[0]).0
    }

    /// The program of `version`, or a library's folder. A tag such as `latest` is looked up each time.
    pub fn fetch(&self, version: &str, interruption: &Interruption) -> Result<PathBuf> {
        ensure!(is_version_or_tag(version), "`{version}` is no version or tag");
        let cache = match std::env::var_os(CACHE_VARIABLE) {
            Some(folder) => std::path::absolute(folder)?,
            None => dirs::cache_dir()
                .with_context(|| format!("there is no cache folder: set {CACHE_VARIABLE}"))?
                .join("hostcheck"),
        };
        let (registry, name) = (self.registry(), self.name_for(version));
        let prefix = match self {
            Self::Native { binary, .. } | Self::Script { binary, .. } => (*binary).to_owned(),
            Self::Library { folder, .. } => format!("{folder}{}", registry.runtime_tag()?),
        };
        let home_of = |version: &str| cache.join(format!("{prefix}-{version}"));
        if let Some(found) = self.find_in(&home_of(version), name) {
            return Ok(found);
        }

        let _turn = take_turn(&cache, interruption)
            .with_context(|| format!("cannot write to {}", cache.display()))?;
        let draft = tempfile::TempDir::with_prefix_in(DRAFT_PREFIX, &cache)?;
        say(format_args!("Fetching {name}@{version} from {registry}"));
        registry
            .install(name, version, draft.path(), interruption)
            .with_context(|| format!("cannot fetch {name}@{version}"))?;
        let missing = || format!("{name}@{version} came without a program for this platform");
        self.find_in(draft.path(), name).with_context(missing)?;
        let home = home_of(&registry.version_in(draft.path(), name).with_context(missing)?);
        // A sound copy may be in use by another run. A broken one is replaced.
        if self.find_in(&home, name).is_none() {
            let _ = fs::remove_dir_all(&home);
            fs::rename(draft.path(), &home)?;
        }
        self.find_in(&home, name).with_context(missing)
    }

    /// The releases after `old` and before `new`, oldest first, without pre-releases.
    pub fn releases_between(&self, old: &str, new: &str) -> Result<Vec<String>> {
        let end = |version| {
            numbers_of(version).with_context(|| format!("`{version}` is no version such as 1.2.3"))
        };
        let (from, to) = (end(old)?, end(new)?);
        ensure!(from < to, "{old} is not older than {new}");
        let mut releases = Vec::new();
        for name in self.names() {
            let listed = self.registry().releases(name)?.into_iter();
            releases.extend(listed.filter(|release| self.name_for(release) == name));
        }
        releases.retain(|release| numbers_of(release).is_some_and(|at| from < at && at < to));
        releases.sort_by_key(|release| numbers_of(release));
        Ok(releases)
    }

    fn find_in(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        match self {
            Self::Library { registry, .. } => {
                registry.version_in(folder, name).map(|_| folder.into())
            }
            Self::Script { binary, .. } => {
                let script = format!("{binary}{}", if cfg!(windows) { ".cmd" } else { "" });
                Some(folder.join("node_modules/.bin").join(script)).filter(|path| path.exists())
            }
            // The largest file with its name: the others are launchers.
            Self::Native { binary, .. } => {
                let name = format!("{binary}{}", std::env::consts::EXE_SUFFIX);
                let files = WalkDir::new(folder).into_iter().flatten();
                let named =
                    files.filter(|file| file.file_type().is_file() && file.file_name() == &*name);
                let size =
                    |file: &walkdir::DirEntry| file.metadata().map_or(0, |about| about.len());
                let largest =
                    named.filter(|file| size(file) >= SMALLEST_NATIVE_BYTES).max_by_key(size);
                largest.map(walkdir::DirEntry::into_path)
            }
        }
    }
}

/// To an installer, anything else could be a path, a URL, an archive or another package.
fn is_version_or_tag(word: &str) -> bool {
    let is_archive = [".tgz", ".tar", ".tar.gz", ".whl", ".zip"]
        .iter()
        .any(|end| word.to_lowercase().ends_with(end));
    word.starts_with(|first: char| first.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-'))
        && !is_archive
}

fn numbers_of(version: &str) -> Option<Vec<u64>> {
    version.split('.').map(|number| number.parse().ok()).collect()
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

#[test]
fn a_local_file_is_no_release() {
    assert!(["1.2.3", "2.0.0-beta.1", "latest"].into_iter().all(is_version_or_tag));
    for word in ["local.tgz", "1.0.0.TAR.GZ", "a.tar", "../a", "file:a", "npm:other", ""] {
        assert!(!is_version_or_tag(word), "{word}");
    }
}
