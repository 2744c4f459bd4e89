//! What a run tests, as the commands that start its adapters.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hostcheck_flawed_host::Flaw;
use hostcheck_reference::ToolServer;
use hostcheck_scenarios::nearest;
use strum::IntoEnumIterator;

use super::package::{Package, on_path};
use super::{HostFolder, Recipe};
use crate::sandbox::own_binary::{own_command, text_of};
use crate::sandbox::{Interruption, say};

const OWN_HOSTS: [&str; 4] =
    ["reference", "reference:rotating", "reference:renamed", "flawed:FLAW"];

#[derive(Clone, Default)]
pub struct Subject {
    pub adapter: Vec<String>,
    /// The adapter of a tool server that comes with the host, for the `consumer` profile.
    pub tool_adapter: Option<Vec<String>>,
    /// Whether hostcheck itself wrote all of the host's configuration and commands.
    pub is_built_in: bool,
    pub variant: Option<String>,
    /// A sentence on the mode and the configuration, for the report.
    pub tested: Option<String>,
    pub is_library: bool,
    pub copies_per_core: Option<f64>,
    pub logins_take_turns: bool,
}

/// Which copy of a recipe's host to run, and how.
#[derive(Clone, Copy, Default)]
pub struct CopyChoice<'a> {
    pub release: Option<&'a str>,
    pub binary: Option<&'a Path>,
    pub variant: Option<&'a str>,
}

impl Subject {
    pub fn of_adapter(adapter: Vec<String>) -> Self {
        Self { adapter, ..Self::default() }
    }

    pub fn of_conformance_client(command: &[String]) -> Result<Self> {
        Ok(Self::of_adapter(
            [&own_command(&["adapter", "conformance-client", "--"])?, command].concat(),
        ))
    }

    pub fn is_host(word: &str) -> bool {
        let name = word.split(['@', ':']).next().unwrap_or_default();
        HostFolder::built_in(name).is_some() || matches!(name, "reference" | "flawed")
    }

    /// `host` may end in `@` and a release.
    pub fn named(host: &str, choice: CopyChoice<'_>, interruption: &Interruption) -> Result<Self> {
        let (name, release) = host.split_once('@').map_or((host, None), |(n, v)| (n, Some(v)));
        if let Some(folder) = HostFolder::built_in(name) {
            return Self::of_folder(&folder, CopyChoice { release, ..choice }, interruption);
        }
        let subject = Self::own_host(host)?;
        ensure!(
            choice.binary.is_none() && choice.variant.is_none(),
            "--bin and --variant are for recipes, and the hosts of `hostcheck list --hosts`"
        );
        Ok(subject)
    }

    /// Fetches the host, if need be.
    pub fn of_folder(
        folder: &HostFolder,
        choice: CopyChoice<'_>,
        interruption: &Interruption,
    ) -> Result<Self> {
        let recipe = folder.recipe(choice.variant)?;
        let found = find_copy(folder, &recipe, choice, interruption)?;
        let adapter = match (&recipe.adapter, &recipe.package, folder) {
            (Some(words), Some(package), _) => {
                let scripts = folder.put_beside(&found, &recipe.script_files())?;
                let script = text_of(&scripts.join(&words[0]))?;
                [package.registry().runtime(&found)?, vec![script], words[1..].into()].concat()
            }
            (_, _, HostFolder::BuiltIn(name)) => {
                own_command(&["adapter", name, &text_of(&found)?])?
            }
            (_, _, HostFolder::Users(file)) => {
                own_command(&["adapter", "recipe", &text_of(file)?, &text_of(&found)?])?
            }
        };
        let variant = choice.variant.map(String::from);
        let is_driven_here = recipe.adapter.is_none();
        Ok(Self {
            adapter: adapter
                .into_iter()
                .chain(variant.clone().filter(|_| is_driven_here))
                .collect(),
            tool_adapter: None,
            is_built_in: matches!(folder, HostFolder::BuiltIn(_)),
            tested: Some(recipe.tested(choice.variant)),
            is_library: recipe.library,
            copies_per_core: recipe.copies_per_core,
            logins_take_turns: recipe.logins_take_turns,
            variant,
        })
    }

    pub fn flawed(flaw: Flaw) -> Result<Self> {
        let tool = tool_adapter(hostcheck_flawed_host::TOOL, &["flawed-tool-server", flaw.into()])?;
        Self::with_tool(&["adapter", "flawed", flaw.into()], tool)
    }

    fn own_host(host: &str) -> Result<Self> {
        let options: &[&str] = match host.split_once(':') {
            None if host == "reference" => &[],
            Some(("reference", "rotating")) => &["--policy", "rotating"],
            Some(("reference", "renamed")) => &["--renamed"],
            Some(("flawed", name)) => {
                return Self::flawed(name.parse().ok().with_context(|| {
                    let hint = nearest(name, Flaw::iter().map(<&str>::from));
                    format!("unknown flaw `{name}`{hint}\n`hostcheck list --flaws` shows them all")
                })?);
            }
            _ => {
                let hosts = Vec::from_iter(HostFolder::names().chain(OWN_HOSTS));
                let hint = nearest(host.split('@').next().unwrap_or(host), &hosts);
                bail!(
                    "unknown host `{host}`{hint}\nThe hosts are {}.\nFor another, use `hostcheck serve` if you \
                    operate it by hand, `--recipe FILE` if it has a command line, or your own adapter after `--`.",
                    hosts.join(", ")
                )
            }
        };
        let tool = tool_adapter(ToolServer::TOOL, &["reference-tool-server"])?;
        Self::with_tool(&[&["adapter", "reference"], options].concat(), tool)
    }

    fn with_tool(words: &[&str], tool: Vec<String>) -> Result<Self> {
        let adapter = own_command(words)?;
        Ok(Self { adapter, tool_adapter: Some(tool), is_built_in: true, ..Self::default() })
    }
}

/// The host's program, or the folder in which a library is installed.
fn find_copy(
    folder: &HostFolder,
    recipe: &Recipe,
    CopyChoice { release, binary, .. }: CopyChoice<'_>,
    interruption: &Interruption,
) -> Result<PathBuf> {
    let (name, package) = (&recipe.name, recipe.package.as_ref());
    ensure!(release.is_none() || binary.is_none(), "give a version or --bin, and not both");
    package.map_or(Ok(()), |package| package.check_machine(name))?;
    if let Some(path) = binary {
        ensure!(
            recipe.adapter.is_none(),
            "{name} has no program of its own, so --bin cannot be used"
        );
        return path.canonicalize().context(format!("--bin {path:?}"));
    }
    let Some(package @ Package { binary: command, release: pinned, .. }) = package else {
        ensure!(release.is_none(), "the recipe has no `[package]`, so no release can be fetched");
        return Ok(name.into());
    };
    // The release in a user's own recipe is their choice. That of a built-in one is only a fallback.
    let release = release.or(pinned.as_deref().filter(|_| matches!(folder, HostFolder::Users(_))));
    if let Some(installed) = command.as_deref().and_then(on_path).filter(|_| release.is_none()) {
        return Ok(installed);
    }
    if let (None, Some(command), Some(pinned)) = (release, command, pinned) {
        say(format_args!("`{command}` is not on PATH, so release {pinned} is tested."));
    }
    let release = release.or(pinned.as_deref());
    package.fetch(
        name,
        release.context("give --release, or set `release` in `[package]`")?,
        interruption,
    )
}

fn tool_adapter(tool: &str, role: &[&str]) -> Result<Vec<String>> {
    Ok([own_command(&["adapter", "consumer", "--tool", tool, "--"])?, own_command(role)?].concat())
}
