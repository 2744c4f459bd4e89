//! The flawed host contains nothing on Windows, where the self-test does not run.

use std::io;

use tokio::process::{Child, Command};

use crate::Flaw;

pub struct Tree;

impl Tree {
    pub fn spawn(mut command: Command, _flaw: Flaw) -> io::Result<(Child, Self)> {
        Ok((command.spawn()?, Self))
    }

    pub fn helper_exited(&mut self) {}
}
