//! What a run tests, as the commands that start its adapters.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_flawed_host::Flaw;
use hostcheck_reference::ToolServer;
use hostcheck_scenarios::nearest;
use strum::IntoEnumIterator;

use super::product::Driver;
use super::{PRODUCTS, Recipe, product_named};
use crate::sandbox::Interruption;
use crate::sandbox::own_binary::{own_command, text_of};

const OWN_HOSTS: [&str; 4] =
    ["reference", "reference:rotating", "reference:renamed", "flawed:FLAW"];

pub struct Subject {
    pub adapter: Vec<String>,
    /// The adapter of a tool server that comes with the host, for the `consumer` profile.
    pub tool_adapter: Option<Vec<String>>,
}

impl Subject {
    pub fn of_adapter(adapter: Vec<String>) -> Self {
        Self { adapter, tool_adapter: None }
    }

    /// `binary` stands for the recipe's `{program}`.
    pub fn of_recipe(file: &Path, binary: Option<&Path>) -> Result<Self> {
        Recipe::load(file)?;
        let mut adapter =
            own_command(&["adapter", "recipe", &text_of(&std::path::absolute(file)?)?])?;
        if let Some(path) = binary {
            adapter.push(text_of(&path.canonicalize().context(format!("--bin {path:?}"))?)?);
        }
        Ok(Self::of_adapter(adapter))
    }

    pub fn of_conformance_client(command: &[String]) -> Result<Self> {
        Ok(Self::of_adapter(
            [&own_command(&["adapter", "conformance-client", "--"])?, command].concat(),
        ))
    }

    pub fn is_host(word: &str) -> bool {
        let name = word.split(['@', ':']).next().unwrap_or_default();
        product_named(name).is_some() || matches!(name, "reference" | "flawed")
    }

    /// Fetches the host if `host` names a release.
    pub fn named(host: &str, binary: Option<&Path>, interruption: &Interruption) -> Result<Self> {
        let (name, version) = host.split_once('@').map_or((host, None), |(n, v)| (n, Some(v)));
        let Some(product) = product_named(name) else {
            let subject = Self::built_in(host)?;
            ensure!(binary.is_none(), "--bin is for the hosts of `hostcheck list --hosts`");
            return Ok(subject);
        };
        product.check_node()?;
        let package = &product.package;
        let found = match (version, binary, package.binary()) {
            (Some(_), Some(_), _) => bail!("give a version or --bin, and not both"),
            (Some(version), None, _) => package.fetch(version, interruption)?,
            (None, _, None) => bail!("name a release, as in `{name}@latest`"),
            (None, Some(path), _) => path.canonicalize().context(format!("--bin {path:?}"))?,
            (None, None, Some(on_path)) => on_path.into(),
        };
        Ok(Self::of_adapter(match product.driver {
            Driver::BuiltIn(_) | Driver::Recipe(_) => {
                own_command(&["adapter", name, &text_of(&found)?])?
            }
            Driver::Example(command) => command(&found)?,
        }))
    }

    pub fn flawed(flaw: Flaw) -> Result<Self> {
        let server = ["flawed-tool-server", flaw.into()];
        Ok(Self {
            adapter: own_command(&["adapter", "flawed", flaw.into()])?,
            tool_adapter: Some(tool_adapter(hostcheck_flawed_host::TOOL, &server)?),
        })
    }

    fn built_in(host: &str) -> Result<Self> {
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
                let hosts =
                    Vec::from_iter(PRODUCTS.iter().map(|product| product.name).chain(OWN_HOSTS));
                let hint = nearest(host.split('@').next().unwrap_or(host), &hosts);
                bail!(
                    "unknown host `{host}`{hint}\nThe hosts are {}. Your own adapter goes after `--`.",
                    hosts.join(", ")
                )
            }
        };
        Ok(Self {
            adapter: own_command(&[&["adapter", "reference"], options].concat())?,
            tool_adapter: Some(tool_adapter(ToolServer::TOOL, &["reference-tool-server"])?),
        })
    }
}

fn tool_adapter(tool: &str, role: &[&str]) -> Result<Vec<String>> {
    Ok([own_command(&["adapter", "consumer", "--tool", tool, "--"])?, own_command(role)?].concat())
}
