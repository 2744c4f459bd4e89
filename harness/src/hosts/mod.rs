//! The built-in adapters. Each is a process that speaks the same protocol as a stranger's.

mod claude_code;
mod codex;
mod consumer;
mod driving;
mod npm;
mod reference;
mod subject;

use std::path::PathBuf;

use anyhow::Result;
use hostcheck_flawed_host::{Flaw, FlawedHost};
use hostcheck_protocol::current::{Policy, serve};

pub use self::consumer::ToolOptions;
use self::driving::Remote;
pub use self::subject::Subject;
use crate::sandbox::own_binary::on_one_thread;

#[derive(clap::Subcommand)]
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
    /// Codex, through its app server
    Codex { binary: PathBuf },
    /// Claude Code, through its control protocol
    ClaudeCode { binary: PathBuf },
    /// The plain host with one named flaw
    Flawed { flaw: Flaw },
    /// Plays the host against a tool server
    Consumer(Box<ToolOptions>),
}

impl BuiltIn {
    pub fn serve(self) -> Result<()> {
        on_one_thread(async {
            match self {
                Self::Reference { policy, renamed } => {
                    serve(reference::Reference::new(policy, renamed)).await
                }
                Self::Codex { binary } => serve(Remote::new(codex::Codex::new(binary))).await,
                Self::ClaudeCode { binary } => {
                    serve(Remote::new(claude_code::ClaudeCode::new(binary))).await
                }
                Self::Flawed { flaw } => serve(FlawedHost::new(flaw)).await,
                Self::Consumer(options) => serve(consumer::Consumer::new(*options)).await,
            }
        })?
    }
}
