//! A host's program, its set-up, and its running process.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use hostcheck_protocol::current::Setup;
use tokio::process::Command;

use super::framing::Framing;
use super::peer::{Peer, inspection, output_of};

pub struct Program {
    title: &'static str,
    path: PathBuf,
    /// What keeps it offline and quiet.
    variables: &'static [(&'static str, &'static str)],
    setup: RefCell<Option<Rc<Setup>>>,
    process: RefCell<Option<Rc<Peer>>>,
}

/// A folder that all trials of a run share, for what a host only unpacks or compiles.
pub fn shared_folder(name: &str) -> PathBuf {
    // Two levels above a trial's home is the run's own scratch folder.
    let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
    home.ancestors().nth(2).unwrap_or(&home).join(name)
}

impl Program {
    pub fn new(
        title: &'static str,
        path: PathBuf,
        variables: &'static [(&'static str, &'static str)],
    ) -> Self {
        Self { title, path, variables, setup: RefCell::default(), process: RefCell::default() }
    }

    pub fn configure(&self, setup: Setup) -> Rc<Setup> {
        self.setup.borrow_mut().insert(Rc::new(setup)).clone()
    }

    pub fn setup(&self) -> Result<Rc<Setup>> {
        self.setup.borrow().clone().context("nothing is configured")
    }

    /// Once configured, it starts in the working directory.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(&self.path);
        command.args(words).envs(self.variables.iter().copied());

        // Compiling its scripts anew in each trial is much of a Node host's start.
        command.env("NODE_COMPILE_CACHE", shared_folder("node-compile-cache"));
        if let Ok(setup) = self.setup() {
            command.current_dir(&setup.working_directory);
        }
        command
    }

    pub async fn version(&self, command: Command) -> Result<String> {
        version_printed_by(command, self.title).await
    }

    pub fn start(&self, command: &mut Command, framing: Framing) -> Result<Rc<Peer>> {
        let process = Rc::new(Peer::start_framed(self.title, command, framing)?);
        self.process.replace(Some(process.clone()));
        Ok(process)
    }

    pub fn process(&self) -> Result<Rc<Peer>> {
        self.process.borrow().clone().with_context(|| format!("{} is not running", self.title))
    }

    /// Runs each of `for_all`, and each of `for_each` with every server's name after it.
    pub async fn inspect(
        &self,
        for_all: &[&[&str]],
        for_each: &[&[&str]],
        make: impl Fn(&[&str]) -> Command,
    ) -> Result<String> {
        let setup = self.setup()?;
        let mut commands: Vec<_> = for_all.iter().map(|words| make(words)).collect();
        for server in setup.servers.iter().chain(&setup.project_servers) {
            commands.extend(
                for_each.iter().map(|words| make(&[words, &[server.name.as_str()][..]].concat())),
            );
        }
        inspection(commands).await
    }
}

/// The first word of what `command` prints that begins with a digit, perhaps after a `v`.
pub async fn version_printed_by(mut command: Command, title: &str) -> Result<String> {
    let [said, logged] = output_of(&mut command).await?;
    let mut words = said.split_whitespace().map(|word| word.trim_start_matches('v'));
    let version = words.find(|word| word.starts_with(|first: char| first.is_ascii_digit()));
    let version =
        version.with_context(|| format!("this is not {title}: it gives no version. {logged}"))?;
    Ok(version.trim_end_matches('.').into())
}
