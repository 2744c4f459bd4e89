//! The flawed host contains nothing on Windows, where the self-test does not run.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};

use crate::Flaw;

pub fn raise(_signal: hostcheck_protocol::current::Signal) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn end_helpers_on_signal() -> io::Result<()> {
    Ok(())
}

pub struct Tree;

impl Tree {
    pub fn spawn(mut command: Command, _flaw: Flaw) -> io::Result<(Child, Self)> {
        Ok((command.spawn()?, Self))
    }

    pub async fn wait(&mut self, helper: &mut Child) -> io::Result<ExitStatus> {
        helper.wait().await
    }

    pub fn helper_exited(&mut self) {}
}
