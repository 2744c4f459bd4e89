//! The words that name a host, and the command line that names it again.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use crate::hosts::{CopyChoice, HostFolder, Subject};
use crate::judge::{SHORTEST_MASKED_BYTES, credentials_in};
use crate::sandbox::own_binary::{shell_line, text_of};
use crate::sandbox::{Interruption, SealOptions};

#[derive(clap::Args)]
pub struct HostChoice {
    /// reference, flawed:FLAW, or a host of `hostcheck list --hosts`. With @VERSION, that release is fetched [default: reference]
    host: Option<String>,
    /// The host's binary [default: the one on PATH]
    #[arg(long, value_name = "PATH")]
    bin: Option<PathBuf>,
    /// Drive a command-line host as this file says
    #[arg(long, value_name = "FILE", conflicts_with_all = ["host", "adapter"])]
    recipe: Option<PathBuf>,
    /// Fetch this release of the recipe's package
    #[arg(long, value_name = "VERSION", requires = "recipe")]
    release: Option<String>,
    /// Test this other configuration of the host, which its recipe names
    #[arg(long, value_name = "NAME", conflicts_with = "adapter")]
    variant: Option<String>,
    /// The command after `--` is a client of the official MCP conformance suite
    #[arg(long, requires = "adapter")]
    conformance_client: bool,
    /// The command that starts your own adapter
    #[arg(last = true, conflicts_with_all = ["host", "bin"])]
    adapter: Vec<String>,
}

/// The words around the options in a command that runs scenarios.
pub struct Invocation {
    pub before_options: Vec<String>,
    pub after_dashes: Vec<String>,
}

impl HostChoice {
    fn host(&self) -> &str {
        self.host.as_deref().unwrap_or("reference")
    }

    /// An option that takes several values also takes a host that follows them.
    pub fn reclaim_from(&mut self, values: &mut Vec<String>) {
        if self.host.is_none()
            && self.recipe.is_none()
            && self.adapter.is_empty()
            && values.len() > 1
        {
            self.host = values.pop_if(|last| Subject::is_host(last));
        }
    }

    /// `host` is used if the command line names none.
    pub fn fall_back_on(&mut self, host: Option<&str>) {
        if self.host.is_none() && self.recipe.is_none() && self.adapter.is_empty() {
            self.host = host.map(String::from);
        }
    }

    pub fn subject(&self, interruption: &Interruption) -> Result<Subject> {
        let (release, binary) = (self.release.as_deref(), self.bin.as_deref());
        let choice = CopyChoice { release, binary, variant: self.variant.as_deref() };
        match &self.recipe {
            Some(file) => Subject::of_folder(&HostFolder::of_file(file)?, choice, interruption),
            None if self.conformance_client => Subject::of_conformance_client(&self.adapter),
            None if self.adapter.is_empty() => Subject::named(self.host(), choice, interruption),
            None => Ok(Subject::of_adapter(self.adapter.clone())),
        }
    }

    pub fn invocation(&self) -> Result<Invocation> {
        let mut before_options = vec!["run".into()];
        match &self.recipe {
            Some(file) => before_options.extend(["--recipe".into(), text_of(file)?]),
            None if self.conformance_client => before_options.push("--conformance-client".into()),
            None if self.adapter.is_empty() => before_options.push(self.host().into()),
            None => {}
        }
        if let Some(binary) = &self.bin {
            before_options.extend(["--bin".into(), text_of(binary)?]);
        }
        for (option, value) in [("--release", &self.release), ("--variant", &self.variant)] {
            before_options.extend(value.iter().flat_map(|value| [option.into(), value.clone()]));
        }
        Ok(Invocation { before_options, after_dashes: self.adapter.clone() })
    }
}

impl Invocation {
    /// The words before the options, with `version` in place of a tag such as `latest`, which names
    /// another release tomorrow.
    fn pinned_to(&self, version: &str) -> Vec<String> {
        let mut words = self.before_options.clone();
        if let Some(host) = words.get_mut(1).filter(|word| Subject::is_host(word))
            && let Some((name, _)) = host.split_once('@')
        {
            // What follows the package's version is a remark.
            *host = format!("{name}@{}", version.split(' ').next().unwrap_or_default());
        }
        words
    }

    /// The one word that names the host, if one does.
    pub fn built_in(&self, version: &str) -> Option<String> {
        match &self.pinned_to(version)[..] {
            [_, host] if Subject::is_host(host) => Some(host.clone()),
            _ => None,
        }
    }

    pub fn command(
        &self,
        options: Vec<String>,
        seal: &SealOptions,
        version: &str,
    ) -> Result<String> {
        let mut words = [vec!["hostcheck".into()], self.pinned_to(version), options].concat();
        if let Some(factor) = seal.debugging.patience {
            words.extend(["--patience".into(), factor.to_string()]);
        }
        for name in &seal.variables {
            words.extend(["--env".into(), name.clone()]);
        }
        words.extend(seal.unsealed.then(|| "--unsealed".into()));
        if !self.after_dashes.is_empty() {
            words.extend([&["--".into()], &self.after_dashes[..]].concat());
        }
        let mut variables = seal.passed_variables()?;
        variables.extend(self.credential_variables(seal)?);
        let quoted = words.iter().map(|word| quote_naming_variables(word, &variables));
        Ok(quoted.collect::<Result<Vec<_>>>()?.join(" "))
    }

    /// A report is shared, so a key on the adapter's command line becomes a variable for its reader to set.
    fn credential_variables(&self, seal: &SealOptions) -> Result<Vec<(String, OsString)>> {
        let passed = seal.passed_variables()?;
        let mut credentials = credentials_in(&self.after_dashes.join(" "));
        credentials.retain(|value| {
            !passed.iter().any(|(_, known)| value.contains(&*known.to_string_lossy()))
        });
        let numbered = (1..).zip(credentials);
        Ok(numbered.map(|(number, value)| (format!("CREDENTIAL_{number}"), value.into())).collect())
    }

    pub fn note_on_credentials(&self, seal: &SealOptions) -> Result<Option<String>> {
        const NOTE: &str = "The adapter's command holds what looks like a key. A rerun command has a \
            variable such as `$CREDENTIAL_1` in its place, which you must set first.";
        Ok((!self.credential_variables(seal)?.is_empty()).then(|| NOTE.into()))
    }
}

/// A word for a shell, with the name of each of `--env`'s variables in place of its value.
fn quote_naming_variables(word: &str, passed: &[(String, OsString)]) -> Result<String> {
    for (name, value) in passed {
        let value = value.to_string_lossy();
        if let Some((before, after)) =
            word.split_once(&*value).filter(|_| value.len() >= SHORTEST_MASKED_BYTES)
        {
            let quote = |part: &str| {
                if part.is_empty() {
                    Ok(String::new())
                } else {
                    quote_naming_variables(part, passed)
                }
            };
            return Ok(format!("{}\"${name}\"{}", quote(before)?, quote(after)?));
        }
    }
    shell_line(&[word.into()])
}
