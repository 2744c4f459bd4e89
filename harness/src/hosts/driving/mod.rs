//! What several adapters need.

pub mod browser;
pub mod framing;
pub mod peer;
pub mod second_copy;
pub mod stdout;
#[cfg(unix)]
mod terminal;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use hostcheck_protocol::current::{Adapter, Operation, Reply, Request, Server, Setup, serve};
use serde_json::{Map, Value};
use tokio::process::Command;
use tokio::task::LocalSet;
use tokio_util::sync::CancellationToken;

/// For a host in another process, which may never answer what a disconnect has overtaken.
struct Remote<A> {
    adapter: A,
    overtaken: RefCell<CancellationToken>,
}

/// Speaks the adapter protocol for a host in another process.
pub async fn serve_remote(adapter: impl Adapter) -> Result<()> {
    LocalSet::new().run_until(serve(Remote { adapter, overtaken: RefCell::default() })).await
}

impl<A: Adapter> Adapter for Remote<A> {
    async fn handle(&self, request: Request) -> Result<Reply> {
        if let Request::Configure { setup } = &request {
            stdout::begin(setup)?;
        }
        if matches!(
            request,
            Request::Disconnect | Request::Shutdown | Request::Restart | Request::Signal { .. }
        ) {
            self.overtaken.take().cancel();
        }
        let overtaken = self.overtaken.borrow().clone();
        let reply = overtaken.run_until_cancelled(self.adapter.handle(request)).await;
        reply.unwrap_or_else(|| {
            Ok(Reply::refused("the host was ended or disconnected before this was done"))
        })
    }
}

/// A stdio server's program and its arguments.
pub fn program_and_arguments(server: &Server) -> (Option<&String>, Option<&[String]>) {
    server.argv.as_deref().and_then(<[_]>::split_first).unzip()
}

/// A folder that all trials of a run share, for what a host only unpacks or compiles.
pub fn shared_folder(name: &str) -> PathBuf {
    // Two levels above a trial's home is the run's own scratch folder.
    let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
    home.ancestors().nth(2).unwrap_or(&home).join(name)
}

pub fn host_command(program: &Path, setup: &Setup) -> Command {
    let mut command = Command::new(program);
    command.current_dir(&setup.working_directory);
    // Compiling its scripts anew in each trial is much of a Node host's start.
    command.env("NODE_COMPILE_CACHE", shared_folder("node-compile-cache"));
    command
}

pub fn free_port() -> std::io::Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

pub fn undeclared(request: &Request) -> Result<Reply> {
    anyhow::bail!("this adapter declares no capability for `{}`", Operation::from(request))
}

/// Hosts want a setting that does not apply left out, and TOML has no null at all.
pub fn without_nulls(settings: Value) -> Value {
    let Value::Object(fields) = settings else { return settings };
    let set = fields.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key, without_nulls(value))).collect()
}

pub fn toml_of(settings: Value) -> Result<String> {
    Ok(toml::to_string(&without_nulls(settings))?)
}

/// A table of servers, as most configurations have one.
pub fn by_name<'a>(
    servers: impl IntoIterator<Item = &'a Server>,
    settings: fn(&Server) -> Value,
) -> Map<String, Value> {
    servers.into_iter().map(|server| (server.name.clone(), settings(server))).collect()
}

/// A server's configured headers and bearer token, for a host that expands a variable in a value.
/// `reference` writes a variable's name as that host wants it.
pub fn headers_naming_variables(
    server: &Server,
    reference: impl Fn(&str) -> String,
) -> BTreeMap<String, String> {
    let mut headers = server.headers.clone();
    for (header, variable) in &server.header_variables {
        headers.insert(header.clone(), reference(variable));
    }
    if let Some(variable) = &server.bearer_token_variable {
        headers.insert("Authorization".into(), format!("Bearer {}", reference(variable)));
    }
    headers
}

/// The files that an adapter has written, which it names in its answer to `configure`.
#[derive(Default)]
pub struct ConfigFiles(pub Vec<PathBuf>);

impl ConfigFiles {
    pub fn put(&mut self, path: &Path, text: impl ToString) -> Result<()> {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        self.0.push(path.into());
        let text = text.to_string();
        let mut file = std::fs::File::create(path)?;
        // Private before it holds a secret, so that only a host's copy which others can read shows as a leak.
        #[cfg(unix)]
        {
            let mode = if text.starts_with("#!") { 0o700 } else { 0o600 };
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        }
        Ok(std::io::Write::write_all(&mut file, text.as_bytes())?)
    }
}
