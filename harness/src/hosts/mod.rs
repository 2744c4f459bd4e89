//! The built-in adapters. Each is a process that speaks the same protocol as a stranger's.

mod codex;
mod conformance_client;
mod consumer;
mod driving;
mod folder;
mod inherited;
mod mcp_remote;
mod package;
mod recipe;
mod reference;
mod registry;
mod subject;

use std::path::PathBuf;

use anyhow::{Context, Result};
use hostcheck_flawed_host::{Flaw, FlawedHost};
use hostcheck_protocol::current::{Policy, serve};

pub use self::consumer::ToolOptions;
pub use self::driving::browser::builder as browser_builder;
use self::driving::second_copy::{Copyable, WithCopy};
use self::driving::serve_remote;
pub use self::folder::HostFolder;
pub use self::inherited::{Sdk, sdks_among};
use self::recipe::{Driver, RecipeHost, WithModes};
pub use self::recipe::{Filling, Recipe};
pub use self::subject::{CopyChoice, Subject};
use crate::sandbox::own_binary::on_one_thread;

#[derive(clap::Subcommand)]
#[command(after_help = "For a host of `hostcheck list --hosts`, give its name and its program.")]
pub enum BuiltIn {
    /// The reference host
    Reference {
        /// The helper policy where a scenario asks for none
        #[arg(long, default_value = "strict")]
        policy: Policy,
        /// Use other names for the entitlement, its keys and its lookup
        #[arg(long)]
        renamed: bool,
    },
    /// The plain host with one named flaw
    Flawed { flaw: Flaw },
    /// Plays the host against a tool server
    Consumer(Box<ToolOptions>),
    /// The host of a recipe
    Recipe { file: PathBuf, program: Option<PathBuf>, variant: Option<String> },
    /// A client of the official conformance suite
    ConformanceClient {
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    #[command(external_subcommand)]
    Named(Vec<String>),
}

impl BuiltIn {
    pub fn serve(self) -> Result<()> {
        on_one_thread(async {
            match self {
                Self::Reference { policy, renamed } => {
                    serve(WithCopy::new(reference::Reference::new(policy, renamed))).await
                }
                Self::Flawed { flaw } => serve(WithCopy::new(FlawedHost::new(flaw))).await,
                Self::Consumer(options) => serve(consumer::Consumer::new(*options)).await,
                Self::Recipe { file, program, variant } => {
                    drive(HostFolder::of_file(&file)?, program, variant.as_deref()).await
                }
                Self::ConformanceClient { command } => {
                    serve(conformance_client::ConformanceClient::new(command)).await
                }
                Self::Named(words) => {
                    let folder = HostFolder::built_in(&words[0])
                        .with_context(|| format!("there is no built-in adapter `{}`", words[0]))?;
                    let program = words.get(1).context("give the path of the host's program")?;
                    drive(folder, Some(program.into()), words.get(2).map(String::as_str)).await
                }
            }
        })?
    }
}

async fn drive(folder: HostFolder, program: Option<PathBuf>, variant: Option<&str>) -> Result<()> {
    let recipe = folder.recipe(variant)?;
    anyhow::ensure!(recipe.adapter.is_none(), "the adapter of {} is a script", recipe.name);
    let program = program.unwrap_or(recipe.name.clone().into());
    // An adapter serves one recipe until it ends.
    let recipe = &*Box::leak(Box::new(recipe));
    let (folder, path) = (folder.path(), program.clone());
    match recipe.driver {
        Some(Driver::Codex) => {
            serve_whole(codex::Codex::new(recipe, path), recipe, folder, program).await
        }
        Some(Driver::McpRemote) => {
            serve_whole(mcp_remote::McpRemote::new(recipe, path), recipe, folder, program).await
        }
        None => {
            serve_whole(RecipeHost::new(recipe, folder.clone(), path), recipe, folder, program)
                .await
        }
    }
}

/// With a second copy, and with the recipe's modes of opening a project.
async fn serve_whole(
    usual: impl Copyable,
    recipe: &'static Recipe,
    folder: PathBuf,
    program: PathBuf,
) -> Result<()> {
    serve_remote(WithModes::new(WithCopy::new(usual), recipe, folder, program)).await
}
