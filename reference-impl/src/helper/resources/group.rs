//! Containment outside Linux: a job object on Windows, a process group elsewhere.

use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::{ChildStdout, Command};

pub(super) const CONTAINMENT: &str = if cfg!(windows) { "job object" } else { "process group" };

pub(super) struct Tree(Box<dyn ChildWrapper>);

impl Tree {
    pub fn around(helper: Command) -> Command {
        helper
    }

    pub fn spawn(command: Command) -> io::Result<(Self, Option<ChildStdout>)> {
        #[cfg(windows)]
        let container = process_wrap::tokio::JobObject;
        #[cfg(unix)]
        let container = process_wrap::tokio::ProcessGroup::leader();
        let mut child = CommandWrap::from(command).wrap(KillOnDrop).wrap(container).spawn()?;
        let stdout = child.stdout().take();
        Ok((Self(child), stdout))
    }

    /// Waits for the helper alone, and then ends its descendants, which may hold its stdout.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.0.inner_mut().wait().await;
        let _ = self.0.start_kill();
        status
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        // It fails only when nothing is left to end.
        let _ = self.0.start_kill();
    }
}
