//! Fetches a named release of a host into a cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use walkdir::WalkDir;

use crate::sandbox::{Interruption, POLL_INTERVAL};

const CACHE_VARIABLE: &str = "HOSTCHECK_CACHE";
const ERROR_LINES_SHOWN: usize = 4;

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

        let draft = fs::create_dir_all(&cache)
            .and_then(|()| tempfile::TempDir::with_prefix_in("fetching-", &cache))
            .with_context(|| format!("cannot write to {}", cache.display()))?;
        let wanted = format!("{}@{version}", self.name);
        eprintln!("Fetching {wanted} with npm");
        install(&wanted, draft.path(), interruption)
            .with_context(|| format!("cannot fetch {wanted}"))?;
        let manifest = draft.path().join("node_modules").join(self.name).join("package.json");
        let manifest: Value = serde_json::from_slice(&fs::read(manifest)?)?;
        let home = home_of(manifest["version"].as_str().unwrap_or(version));
        // It fails when that release is there already.
        let _ = fs::rename(draft.path(), &home);
        self.find_in(&home).with_context(|| format!("{wanted} has no binary for this platform"))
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
        let largest = named.max_by_key(|file| file.metadata().map_or(0, |about| about.len()));
        largest.map(walkdir::DirEntry::into_path)
    }
}

fn install(wanted: &str, folder: &Path, interruption: &Interruption) -> Result<()> {
    let log = folder.join("npm.log");
    let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" })
        .args(["install", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"])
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
