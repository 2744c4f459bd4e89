//! The built-in adapters. Each is a process that speaks the same protocol as a stranger's.

mod claude_code;
mod codex;
mod conformance_client;
mod consumer;
mod copilot;
mod driving;
mod gemini;
mod mcp_remote;
mod opencode;
mod package;
mod pi;
mod product;
mod recipe;
mod reference;
mod registry;
mod sdks;
mod subject;

use std::path::PathBuf;

use anyhow::{Result, bail};
use hostcheck_flawed_host::{Flaw, FlawedHost};
use hostcheck_protocol::current::{Policy, serve};

pub use self::consumer::ToolOptions;
use self::product::{Driver, Product};
pub use self::recipe::Recipe;
pub use self::subject::Subject;
use crate::sandbox::own_binary::on_one_thread;

/// A new host is one folder, and one line here.
pub const PRODUCTS: &[&Product] = &[
    &codex::PRODUCT,
    &claude_code::PRODUCT,
    &pi::PRODUCT,
    &copilot::PRODUCT,
    &opencode::PRODUCT,
    &gemini::PRODUCT,
    &recipe::QWEN,
    &recipe::CLINE,
    &mcp_remote::PRODUCT,
    &sdks::TYPESCRIPT,
    &sdks::PYTHON,
];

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
    Recipe { file: PathBuf, program: Option<PathBuf> },
    /// A client of the official conformance suite
    ConformanceClient {
        #[arg(last = true, required = true)]
        command: Vec<String>,
    },
    #[command(external_subcommand)]
    Product(Vec<String>),
}

impl BuiltIn {
    pub fn serve(self) -> Result<()> {
        on_one_thread(async {
            match self {
                Self::Reference { policy, renamed } => {
                    serve(reference::Reference::new(policy, renamed)).await
                }
                Self::Flawed { flaw } => serve(FlawedHost::new(flaw)).await,
                Self::Consumer(options) => serve(consumer::Consumer::new(*options)).await,
                Self::Recipe { file, program } => {
                    let folder =
                        std::path::absolute(&file)?.parent().map(PathBuf::from).unwrap_or_default();
                    recipe::serve(Recipe::load(&file)?, folder, program).await
                }
                Self::ConformanceClient { command } => {
                    serve(conformance_client::ConformanceClient::new(command)).await
                }
                Self::Product(words) => {
                    match (product_named(&words[0]).map(|product| &product.driver), &words[1..]) {
                        (Some(Driver::BuiltIn(serve)), [program]) => serve(program.into()).await,
                        (Some(Driver::Recipe(text)), [program]) => {
                            recipe::serve(
                                Recipe::parse(text)?,
                                std::env::current_dir()?,
                                Some(program.into()),
                            )
                            .await
                        }
                        (Some(Driver::BuiltIn(_) | Driver::Recipe(_)), _) => {
                            bail!("give the path of the host's program, and nothing else")
                        }
                        (Some(Driver::Example(_)), _) => {
                            bail!("an SDK's adapter is one of the examples of the docs")
                        }
                        (None, _) => bail!("there is no built-in adapter `{}`", words[0]),
                    }
                }
            }
        })?
    }
}

pub fn product_named(name: &str) -> Option<&'static Product> {
    PRODUCTS.iter().copied().find(|product| product.name == name)
}
