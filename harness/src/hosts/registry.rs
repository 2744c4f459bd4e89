//! npm and PyPI, through the user's own installers. Neither runs any code of a package.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::sandbox::own_binary::text_of;
use crate::sandbox::{Interruption, POLL_INTERVAL};

const ERROR_LINES_SHOWN: usize = 4;
const PYTHON: &str = if cfg!(windows) { "python" } else { "python3" };

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Registry {
    #[strum(to_string = "npm")]
    Npm,
    #[strum(to_string = "PyPI")]
    Pypi,
}

/// Runs a script with one folder of packages, which comes first among its arguments.
const PYTHON_START: &str = "import os, runpy, site, sys
_, packages, *sys.argv = sys.argv
sys.path[0] = os.path.dirname(sys.argv[0])
site.addsitedir(packages)
runpy.run_path(sys.argv[0], run_name='__main__')";

impl Registry {
    /// The words that start a script which imports the packages in `folder`.
    pub fn runtime(self, folder: &Path) -> Result<Vec<String>> {
        if self == Self::Npm {
            return Ok(vec!["node".into()]);
        }
        // What PATH names may be a shim, which needs the user's home.
        let python =
            printed_by(Command::new(PYTHON).args(["-c", "import sys; print(sys.executable)"]))?;
        // `-S` keeps the machine's own packages out.
        Ok(vec![python, "-SBc".into(), PYTHON_START.into(), text_of(folder)?])
    }

    /// Wheels are built for one version of Python.
    pub fn runtime_tag(self) -> Result<String> {
        match self {
            Self::Npm => Ok(String::new()),
            Self::Pypi => printed_by(
                Command::new(PYTHON)
                    .args(["-c", "import sys; print('-' + sys.implementation.cache_tag)"]),
            ),
        }
    }

    /// `wanted` holds names with their versions. With none, npm installs what `folder` depends on.
    pub fn install(
        self,
        wanted: &[(&str, &str)],
        folder: &Path,
        interruption: &Interruption,
    ) -> Result<()> {
        let mut installer = self.installer();
        match self {
            Self::Npm => {
                installer.args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]);
                installer.args(["--loglevel=error", "--include=optional", "--omit=dev"]);
                installer.args(wanted.iter().map(|(name, version)| format!("{name}@{version}")));
                installer.arg("--prefix").arg(folder);
                // With `--prefix` npm skips the `.npmrc` of the user's project, which `releases` reads.
                let scopes = wanted.iter().filter_map(|(name, _)| name.split_once('/'));
                for key in
                    scopes.map(|(scope, _)| format!("{scope}:registry")).chain(["registry".into()])
                {
                    let registry = printed_by(self.installer().args(["config", "get", &key]))?;
                    installer.envs(
                        registry.contains("://").then_some((format!("npm_config_{key}"), registry)),
                    );
                }
            }
            Self::Pypi => {
                // A pip that is set to install for the user refuses `--target`.
                installer.args(["install", "--quiet", "--no-user", "--only-binary", ":all:"]);
                for &(name, version) in wanted {
                    installer.arg(if version == "latest" {
                        name.into()
                    } else {
                        format!("{name}=={version}")
                    });
                }
                installer.arg("--target").arg(folder);
            }
        }
        let log = folder.join("install.log");
        installer.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log)?);
        let mut running = installer.spawn().with_context(|| needed(&installer))?;
        loop {
            match running.try_wait()? {
                Some(status) if status.success() => return Ok(()),
                Some(_) => {
                    let said = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
                    bail!(
                        "{}",
                        said.lines().take(ERROR_LINES_SHOWN).collect::<Vec<_>>().join("\n")
                    );
                }
                None if interruption.has_come() => {
                    running.kill()?;
                    running.wait()?;
                    bail!("interrupted");
                }
                None => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// Of the copy that is installed in `folder`.
    pub fn version_in(self, folder: &Path, name: &str) -> Option<String> {
        match self {
            Self::Npm => {
                let manifest =
                    fs::read(folder.join("node_modules").join(name).join("package.json")).ok()?;
                Some(serde_json::from_slice::<Value>(&manifest).ok()?["version"].as_str()?.into())
            }
            Self::Pypi => fs::read_dir(folder).ok()?.flatten().find_map(|entry| {
                let entry = entry.file_name().into_string().ok()?.to_lowercase();
                let start = format!("{}-", name.to_lowercase().replace(['-', '.'], "_"));
                Some(entry.strip_prefix(&start)?.strip_suffix(".dist-info")?.into())
            }),
        }
    }

    /// Where an installer puts a package's command.
    pub fn script_in(self, folder: &Path, binary: &str) -> PathBuf {
        match self {
            Self::Npm if cfg!(windows) => folder.join(format!("node_modules/.bin/{binary}.cmd")),
            Self::Npm => folder.join("node_modules/.bin").join(binary),
            Self::Pypi => folder.join("bin").join(binary),
        }
    }

    pub fn releases(self, name: &str) -> Result<Vec<String>> {
        let listed = match self {
            Self::Npm => serde_json::from_str(&printed_by(
                self.installer().args(["view", name, "versions", "--json"]),
            )?)
            .ok(),
            Self::Pypi => {
                let listed = printed_by(self.installer().args(["index", "versions", name]))?;
                let line =
                    listed.lines().find_map(|line| line.strip_prefix("Available versions: "));
                line.map(|line| line.split(", ").map(String::from).collect())
            }
        };
        listed.with_context(|| format!("{self} lists no releases of {name}"))
    }

    fn installer(self) -> Command {
        match self {
            Self::Npm => Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" }),
            Self::Pypi => {
                let mut pip = Command::new(PYTHON);
                pip.args(["-m", "pip", "--disable-pip-version-check"]);
                pip
            }
        }
    }
}

fn printed_by(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().with_context(|| needed(command))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

fn needed(command: &Command) -> String {
    let program = command.get_program();
    let source = if program == PYTHON { "python.org" } else { "nodejs.org" };
    format!("{} is needed for that, and is not on PATH. Get it from {source}", program.display())
}
