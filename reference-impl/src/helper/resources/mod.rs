//! Resources: whoever starts a process owns its whole tree.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
// Not through `cfg_attr`, which would hide the keeper from cargo-mutants.
#[cfg(target_os = "linux")]
#[path = "keeper.rs"]
mod tree;
#[cfg(not(target_os = "linux"))]
#[path = "group.rs"]
mod tree;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use secrecy::ExposeSecret;
use secrecy::zeroize::Zeroizing;
use serde::Serialize;
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use self::tree::Tree;
use super::command::Form;
use super::{HelperCommand, HelperFailure};

const CERTIFICATE_VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
];

/// Bounds a helper's time, output, environment and descendants.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Resources {
    timeout_ms: u64,
    max_output_bytes: usize,
    containment: &'static str,
    /// The variables that it inherits. Add a name to opt it in.
    pub environment: Vec<String>,
    /// Where it starts; the host's own folder when `None`.
    pub working_directory: Option<PathBuf>,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            timeout_ms: 10_000,
            max_output_bytes: 65_536,
            containment: tree::CONTAINMENT,
            environment: platform::VARIABLES
                .iter()
                .chain(&CERTIFICATE_VARIABLES)
                .map(|&name| name.into())
                .collect(),
            working_directory: None,
        }
    }
}

impl Resources {
    /// Gives the helper's stdout. However this ends, dropping the tree ends every descendant.
    pub(super) async fn run(
        &self,
        helper: &HelperCommand,
        exit_code: &mut Option<i32>,
    ) -> Result<Zeroizing<Vec<u8>>, HelperFailure> {
        let mut command = Tree::around(match &helper.0 {
            Form::Shell(line) => platform::shell(line.expose_secret()),
            Form::Direct { program, arguments } => {
                let mut command = Command::new(program.expose_secret());
                command.args(arguments.iter().map(ExposeSecret::expose_secret));
                command
            }
        });
        // Its stderr may repeat the secret, so nothing reads it.
        self.confine(&mut command)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let (mut tree, stdout) = Tree::spawn(command).or(Err(HelperFailure::Start))?;

        let read = async {
            let mut output = Zeroizing::new(Vec::new());
            let mut stdout =
                stdout.ok_or(HelperFailure::Start)?.take(self.max_output_bytes as u64 + 1);
            let size =
                stdout.read_to_end(&mut output).await.or(Err(HelperFailure::InvalidOutput))?;
            if size > self.max_output_bytes { Err(HelperFailure::OutputLimit) } else { Ok(output) }
        };
        let exit = async {
            *exit_code = tree.wait().await.ok().and_then(|status| status.code());
            match (*exit_code, &helper.0) {
                (Some(0), _) => Ok(()),
                // So the keeper says that it could not run the program.
                (Some(126 | 127), Form::Direct { .. }) => Err(HelperFailure::Start),
                _ => Err(HelperFailure::Exit),
            }
        };
        let both = futures::future::try_join(read, exit);
        let limit = Duration::from_millis(self.timeout_ms);
        let (output, ()) =
            tokio::time::timeout(limit, both).await.or(Err(HelperFailure::Timeout))??;
        Ok(output)
    }

    /// Gives `command` this environment and folder, and no other.
    pub(crate) fn confine<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let allowed =
            self.environment.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        if let Some(folder) = &self.working_directory {
            command.current_dir(folder);
        }
        command.env_clear().envs(allowed)
    }
}
