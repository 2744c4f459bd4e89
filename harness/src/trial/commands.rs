//! The commands with which a host starts the mock helper and the mock stdio server.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use hostcheck_scenarios::{CommandForm, ServerConfig};

use crate::platform::{helper_line, write_script};
use crate::sandbox::Folders;
use crate::sandbox::own_binary::{own_command, shell_line, text_of};

/// The argument that makes the stdio server print its environment and exit.
pub const CRASH: &str = "crash";

pub fn print_headers(switchboard: SocketAddr, server: &str, marker: &str) -> Result<Vec<String>> {
    own_command(&["print-headers", &switchboard.to_string(), server, marker])
}

pub fn stdio_server(switchboard: SocketAddr, server: &str) -> Result<Vec<String>> {
    own_command(&["stdio-server", &switchboard.to_string(), server])
}

/// One server's helper, as a shell command in each form that a scenario can ask for.
pub struct ShellHelper<'a> {
    pub server: &'a str,
    pub argv: &'a [String],
    pub marker: &'a str,
    pub folders: &'a Folders,
    /// The scripts that were written for it.
    pub scripts: &'a mut Vec<PathBuf>,
}

impl ShellHelper<'_> {
    pub fn command(mut self, config: &ServerConfig) -> Result<String> {
        let (folders, server) = (self.folders, self.server);
        let program = match config.command {
            CommandForm::Empty => return Ok(String::new()),
            CommandForm::Whitespace => return Ok(" \t ".into()),
            CommandForm::Shell | CommandForm::Argv => self.argv.to_vec(),
            CommandForm::Missing => {
                vec![text_of(&folders.root().join("missing"))?, self.marker.into()]
            }
            CommandForm::PathWithSpaces => {
                let folder = folders.root().join("my tools");
                fs::create_dir_all(&folder)?;
                vec![self.script(folder.join(format!("token for {server}")), &[])?]
            }
            CommandForm::Relative => {
                let name = format!("token-for-{server}");
                self.script(folders.work.join(&name), &["configured".into()])?;
                self.script(folders.home.join(&name), &["launch".into()])?;
                vec![format!("./{name}")]
            }
        };
        self.line(&program, &config.arguments)
    }

    fn line(&self, program: &[String], arguments: &[String]) -> Result<String> {
        Ok(helper_line(&shell_line(&[program, arguments].concat())?, self.marker))
    }

    fn script(&mut self, path: PathBuf, arguments: &[String]) -> Result<String> {
        let line = self.line(self.argv, arguments)?;
        write_script(&path, &line).context("cannot write a helper script")?;
        self.scripts.push(path.clone());
        text_of(&path)
    }
}
