//! A real host that hostcheck has an adapter for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use hostcheck_protocol::current::{Capability, Hello, Profile};

use super::package::Package;

pub struct Product {
    /// As on the command line.
    pub name: &'static str,
    pub package: Package,
    /// The oldest Node that it runs on, as major and minor version, if it needs Node.
    pub node: Option<(u32, u32)>,
    /// What it can be tested for, in a few words.
    pub about: &'static str,
    pub profiles: &'static [Profile],
    /// What the adapter drives in every release.
    pub capabilities: &'static [Capability],
    pub lacks: &'static [(Capability, &'static str)],
    pub notes: &'static [&'static str],
    pub driver: Driver,
}

pub enum Driver {
    /// Speaks the adapter protocol for the program at this path.
    BuiltIn(fn(PathBuf) -> LocalBoxFuture<'static, Result<()>>),
    /// The text of a recipe, which says its own `hello`.
    Recipe(&'static str),
    /// Gives the command of an adapter for the library in this folder. It says its own `hello`.
    Example(fn(&Path) -> Result<Vec<String>>),
}

impl Product {
    pub fn hello(&self, version: &str, revisions: &[&str]) -> Hello {
        let mut hello = Hello::new(self.name, version);
        hello.profiles = self.profiles.iter().copied().collect();
        hello.capabilities.extend(self.capabilities);
        hello
            .capabilities
            .retain(|&capability| capability != Capability::Signal || crate::platform::CAN_SIGNAL);
        hello.capabilities.retain(|&capability| capability != Capability::Browser || cfg!(unix));
        hello.revisions.extend(revisions.iter().map(|&revision| revision.into()));
        hello.declares.lacks.extend(self.lacks.iter().map(|&(lacked, why)| (lacked, why.into())));
        hello.notes.extend(self.notes.iter().map(|&note| note.into()));
        hello
    }

    /// An old Node would only show as a syntax error deep in the host.
    pub fn check_node(&self) -> Result<()> {
        let Some((major, minor)) = self.node else { return Ok(()) };
        let needs = format!("{} needs Node {major}.{minor} or later on PATH", self.name);
        let said = std::process::Command::new("node").arg("--version").output();
        let said = said.ok().with_context(|| format!("{needs}, and there is none"))?.stdout;
        let found = String::from_utf8_lossy(&said);
        let mut numbers = found.trim().trim_start_matches('v').split('.').flat_map(str::parse);
        anyhow::ensure!(
            numbers.next().zip(numbers.next()) >= Some((major, minor)),
            "{needs}, and that is {}",
            found.trim()
        );
        Ok(())
    }
}
