//! Where a host comes from, what it needs of the machine, and the cache that keeps its releases.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::WalkDir;

use super::registry::Registry;
use crate::sandbox::{Interruption, POLL_INTERVAL, say};

const CACHE_VARIABLE: &str = "HOSTCHECK_CACHE";
const DRAFT_PREFIX: &str = "fetching-";
/// A smaller file with a native program's name is a launcher, which needs the platform's package.
const SMALLEST_NATIVE_BYTES: u64 = 1024 * 1024;
const GET_NODE: &str = "Get it from nodejs.org, or with a version manager such as nvm.";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Package {
    /// Its name on npm.
    pub npm: Option<String>,
    /// Its name on PyPI.
    pub pypi: Option<String>,
    /// The release that is tested when no other is asked for.
    pub release: Option<String>,
    /// The name of its command. A library has none.
    pub binary: Option<String>,
    /// The command is a native program in a package for each platform, and needs no Node.
    #[serde(default)]
    native: bool,
    /// Releases before this one are started through Node.
    native_since: Option<String>,
    /// The oldest Node that it runs on, such as `20.18`.
    pub node: Option<String>,
    /// For each earlier name of the package, the last major version that had it.
    #[serde(default)]
    earlier_names: BTreeMap<String, u64>,
    /// More packages to install beside it, each with its version.
    #[serde(default)]
    with: BTreeMap<String, String>,
    /// Folders of the npm package whose own dependencies must be installed too.
    #[serde(default)]
    install_in: Vec<String>,
    /// For each program that must be on PATH, a sentence on how to get it.
    #[serde(default)]
    needs: BTreeMap<String, String>,
}

impl Package {
    pub fn registry(&self) -> Registry {
        if self.pypi.is_some() { Registry::Pypi } else { Registry::Npm }
    }

    /// Today's first.
    pub fn names(&self) -> Vec<&str> {
        let all = self.npm.iter().chain(&self.pypi).chain(self.earlier_names.keys());
        all.map(String::as_str).collect()
    }

    fn name_for(&self, version: &str) -> &str {
        let major = version.split('.').next().and_then(|major| major.parse().ok());
        let earlier =
            self.earlier_names.iter().filter(|(_, last)| major.is_some_and(|at: u64| at <= **last));
        earlier.min_by_key(|(_, last)| **last).map_or(self.names()[0], |(name, _)| name)
    }

    /// The text to blame, and what is wrong with it. `host` is the recipe's name.
    pub fn mistake(&self, host: &str) -> Option<(String, String)> {
        if self.npm.is_some() == self.pypi.is_some() {
            return Some(("package".into(), "`[package]` needs either `npm` or `pypi`".into()));
        }
        let names = self.names().into_iter().chain(self.with.keys().map(String::as_str));
        let folders = self.install_in.iter().flat_map(|folder| folder.split('/'));
        let mut words = names
            .flat_map(parts_of_name)
            .chain(folders)
            .chain(self.binary.as_deref())
            .chain([host]);
        if let Some(word) = words.find(|word| !is_plain_name(word)) {
            return Some((
                word.into(),
                format!("`{word}` must be a name of letters, digits, `.`, `_` and `-`"),
            ));
        }
        if let Some(word) =
            self.release.iter().chain(self.with.values()).find(|word| !is_version_or_tag(word))
        {
            return Some((word.clone(), format!("`{word}` is no version or tag")));
        }
        let node = self.node.as_ref().filter(|node| numbers_of(node).is_none())?;
        Some((node.clone(), "`node` takes a version such as \"20.18\"".into()))
    }

    /// An old Node would only show as a syntax error deep in the host.
    pub fn check_machine(&self, host: &str) -> Result<()> {
        if let Some(oldest) = &self.node {
            let needs = format!("{host} needs Node {oldest} or later on PATH");
            let said = std::process::Command::new("node").arg("--version").output();
            let said =
                said.ok().with_context(|| format!("{needs}, and there is none. {GET_NODE}"))?;
            let found = String::from_utf8_lossy(&said.stdout).trim().to_owned();
            ensure!(
                numbers_of(found.trim_start_matches('v')) >= numbers_of(oldest),
                "{needs}, and that is {found}. {GET_NODE}"
            );
        }
        for (program, how_to_get) in &self.needs {
            ensure!(on_path(program).is_some(), "{host} needs `{program}` on PATH. {how_to_get}");
        }
        Ok(())
    }

    /// The program of `version`, or a library's folder. A tag such as `latest` is looked up each time.
    pub fn fetch(&self, host: &str, version: &str, interruption: &Interruption) -> Result<PathBuf> {
        ensure!(is_version_or_tag(version), "`{version}` is no version or tag");
        let cache = match std::env::var_os(CACHE_VARIABLE) {
            Some(folder) => std::path::absolute(folder)?,
            None => dirs::cache_dir()
                .with_context(|| format!("there is no cache folder: set {CACHE_VARIABLE}"))?
                .join("hostcheck"),
        };
        let (registry, name) = (self.registry(), self.name_for(version));
        let prefix =
            format!("{}{}", self.binary.as_deref().unwrap_or(host), registry.runtime_tag()?);
        let home_of = |version: &str| cache.join(format!("{prefix}-{version}"));
        if let Some(found) = self.find_in(&home_of(version), name) {
            return Ok(found);
        }

        let _turn = take_turn(&cache, interruption)
            .with_context(|| format!("cannot write to {}", cache.display()))?;
        let draft = tempfile::TempDir::with_prefix_in(DRAFT_PREFIX, &cache)?;
        say(format_args!("Fetching {name}@{version} from {registry}"));
        self.install(name, version, draft.path(), interruption)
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

    fn install(
        &self,
        name: &str,
        version: &str,
        folder: &Path,
        interruption: &Interruption,
    ) -> Result<()> {
        let mut wanted = vec![(name, version)];
        wanted.extend(self.with.iter().map(|(name, version)| (name.as_str(), version.as_str())));
        self.registry().install(&wanted, folder, interruption)?;
        for inner in &self.install_in {
            let inner = folder.join("node_modules").join(name).join(inner);
            self.registry().install(&[], &inner, interruption)?;
        }
        Ok(())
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

    fn is_native(&self, version: &str) -> bool {
        let (first, own) = (self.native_since.as_deref().and_then(numbers_of), numbers_of(version));
        self.native && first.zip(own).is_none_or(|(first, own)| first <= own)
    }

    fn find_in(&self, folder: &Path, name: &str) -> Option<PathBuf> {
        let registry = self.registry();
        for package in self.with.keys().map(String::as_str).chain([name]) {
            registry.version_in(folder, package)?;
        }
        match &self.binary {
            None => Some(folder.into()),
            Some(binary) if self.is_native(&registry.version_in(folder, name)?) => {
                largest_named(folder, binary)
            }
            Some(binary) => Some(registry.script_in(folder, binary)).filter(|path| path.exists()),
        }
    }
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let endings: &[&str] = if cfg!(windows) { &[".exe", ".cmd"] } else { &[""] };
    for folder in std::env::split_paths(&std::env::var_os("PATH")?) {
        let mut places = endings.iter().map(|ending| folder.join(format!("{program}{ending}")));
        if let Some(found) = places.find(|place| place.is_file()) {
            return std::path::absolute(found).ok();
        }
    }
    None
}

/// The other files with a native program's name are launchers.
fn largest_named(folder: &Path, binary: &str) -> Option<PathBuf> {
    let name = format!("{binary}{}", std::env::consts::EXE_SUFFIX);
    let files = WalkDir::new(folder).into_iter().flatten();
    let named = files.filter(|file| file.file_type().is_file() && file.file_name() == &*name);
    let size = |file: &walkdir::DirEntry| file.metadata().map_or(0, |about| about.len());
    let largest = named.filter(|file| size(file) >= SMALLEST_NATIVE_BYTES).max_by_key(size);
    largest.map(walkdir::DirEntry::into_path)
}

/// An npm package may have a scope, as in `@scope/name`.
fn parts_of_name(name: &str) -> Vec<&str> {
    name.strip_prefix('@').map_or(vec![name], |scoped| scoped.splitn(2, '/').collect())
}

/// It can be neither an option, nor a path, nor an address.
pub fn is_plain_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphanumeric())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
}

/// To an installer, anything else could be a path, a URL, an archive or another package.
fn is_version_or_tag(word: &str) -> bool {
    let is_archive = [".tgz", ".tar", ".tar.gz", ".whl", ".zip"]
        .iter()
        .any(|end| word.to_lowercase().ends_with(end));
    is_plain_name(word) && !is_archive
}

pub fn numbers_of(version: &str) -> Option<Vec<u64>> {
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
