//! Only Linux has a tap.

use std::io;
use std::sync::Arc;

use tokio::process::{Child, Command};

use super::Shared;
use super::processes::Mark;

pub struct Parent;

pub(super) async fn spawn(_: Command, _: Arc<Shared>, _: Mark) -> io::Result<(Child, Parent)> {
    Err(io::ErrorKind::Unsupported.into())
}
