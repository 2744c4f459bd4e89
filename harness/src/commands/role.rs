//! The parts that this binary plays when a run starts it again.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::platform;
use crate::sandbox::own_binary::on_one_thread;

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
    StdioServer {
        switchboard: SocketAddr,
        server: String,
        /// Whatever a host adds, which the journal then shows.
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    #[command(hide = true)]
    ReportPlanted {
        switchboard: SocketAddr,
        /// Whatever its caller adds.
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    #[command(hide = true)]
    TryNamespaces,
    #[command(hide = true)]
    Leak { secret: String, folder: PathBuf },
    #[command(hide = true)]
    Watchdog { run: u64, scratch: Option<PathBuf> },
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
                hostcheck_mocks::current::run_helper(switchboard, &server, arguments)?;
            }
            Self::StdioServer { arguments, .. } if arguments == [crate::trial::CRASH] => {
                bail!("cannot start with {:?}", Vec::from_iter(std::env::vars_os()));
            }
            Self::StdioServer { switchboard, server, .. } => {
                hostcheck_mocks::current::run_stdio_server(switchboard, &server)?;
            }
            Self::ReportPlanted { switchboard, .. } => {
                hostcheck_mocks::current::report_planted_command(switchboard)?
            }
            Self::TryNamespaces => platform::enter_network_namespace()?,
            Self::Leak { secret, folder } => crate::capture::leak_on_purpose(&secret, &folder)?,
            Self::Watchdog { run, scratch } => crate::capture::watch_over(run, scratch.as_deref()),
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
