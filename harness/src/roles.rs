//! The parts that this binary plays when a run starts it again.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use crate::platform;

/// No name here holds the word "helper", or a host that quotes its command would seem to blame it.
#[derive(clap::Subcommand)]
pub enum Role {
    #[command(hide = true)]
    PrintHeaders {
        switchboard: SocketAddr,
        server: String,
        /// Shows where the command's text has been printed.
        marker: String,
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    #[command(hide = true)]
    StdioServer { switchboard: SocketAddr, server: String },
    #[command(hide = true)]
    TryNamespaces,
    #[command(hide = true)]
    WithEtc {
        etc: PathBuf,
        program: PathBuf,
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    #[command(hide = true)]
    ReferenceToolServer,
    #[command(hide = true)]
    FlawedToolServer { flaw: hostcheck_flawed_host::Flaw },
}

impl Role {
    pub fn play(self) -> Result<()> {
        match self {
            Self::PrintHeaders { switchboard, server, arguments, .. } => {
                hostcheck_mocks::run_helper(switchboard, &server, arguments)?;
            }
            Self::StdioServer { switchboard, server } => {
                hostcheck_mocks::run_stdio_server(switchboard, &server)?;
            }
            Self::TryNamespaces => platform::enter_network_namespace()?,
            Self::WithEtc { etc, program, arguments } => {
                platform::exec_with_etc(&etc, Command::new(program).args(arguments))
                    .context("cannot start the host with a private /etc")?;
            }
            Self::ReferenceToolServer => {
                on_one_thread(hostcheck_reference::ToolServer::default().serve_stdio())??;
            }
            Self::FlawedToolServer { flaw } => hostcheck_flawed_host::serve_tool(flaw)?,
        }
        Ok(())
    }
}

/// Does not wait for a read of stdin that may never return.
pub fn on_one_thread<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(result)
}

/// This binary, followed by `words`.
pub fn own_command(words: &[&str]) -> Result<Vec<String>> {
    let binary = text_of(&std::env::current_exe()?)?;
    Ok([binary].into_iter().chain(words.iter().map(|&word| word.into())).collect())
}

pub fn print_headers(switchboard: SocketAddr, server: &str, marker: &str) -> Result<Vec<String>> {
    own_command(&["print-headers", &switchboard.to_string(), server, marker])
}

pub fn stdio_server(switchboard: SocketAddr, server: &str) -> Result<Vec<String>> {
    own_command(&["stdio-server", &switchboard.to_string(), server])
}

/// Tried in another process, since some systems allow the first step and refuse the second, and
/// there is no way back.
pub fn namespaces_work() -> bool {
    let trial = std::env::current_exe()
        .and_then(|own| Command::new(own).arg("try-namespaces").stderr(Stdio::null()).status());
    trial.is_ok_and(|status| status.success())
}

/// A path as it goes into JSON or a shell command.
pub fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.into())
}

pub fn shell_line(words: &[String]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}
