//! The built-in adapters. Each is a process that speaks the same protocol as a stranger's.

mod browser;
mod claude_code;
mod codex;
mod consumer;
mod peer;
mod reference;

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::Result;
use hostcheck_flawed_host::{Flaw, FlawedHost};
use hostcheck_protocol::{Adapter, Policy, Reply, Request, serve};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use self::consumer::ToolOptions;
use crate::roles::on_one_thread;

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

/// For a host in another process, which may never answer what a disconnect has overtaken.
struct Remote<A> {
    adapter: A,
    overtaken: RefCell<CancellationToken>,
}

impl<A> Remote<A> {
    fn new(adapter: A) -> Self {
        Self { adapter, overtaken: RefCell::default() }
    }
}

impl<A: Adapter> Adapter for Remote<A> {
    async fn handle(&self, request: Request) -> Result<Reply> {
        if matches!(request, Request::Disconnect | Request::Shutdown | Request::Restart) {
            self.overtaken.take().cancel();
        }
        let overtaken = self.overtaken.borrow().clone();
        let reply = overtaken.run_until_cancelled(self.adapter.handle(request)).await;
        reply.unwrap_or_else(|| Ok(Reply::refused("a later request overtook this one")))
    }
}

fn undeclared(request: &Request) -> Result<Reply> {
    anyhow::bail!("this adapter declares no capability for `{}`", <&str>::from(request))
}

/// Hosts want a setting that does not apply left out, and TOML has no null at all.
fn without_nulls(settings: Value) -> Value {
    let Value::Object(fields) = settings else { return settings };
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key, without_nulls(value))).collect()
}

fn toml_of(settings: Value) -> Result<String> {
    Ok(toml::to_string(&without_nulls(settings))?)
}
