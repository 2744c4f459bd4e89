//! Process groups, signals and pipes.

use std::io;
use std::sync::Arc;

use rustix::process::{Signal, getpgrp, getpid, kill_process, setsid};

pub(super) fn own_group() -> Option<i32> {
    Some(getpgrp().as_raw_nonzero().get())
}

pub(super) fn parent_id() -> Option<u32> {
    Some(std::os::unix::process::parent_id())
}

pub(super) fn leave_group() -> io::Result<()> {
    Ok(setsid().map(drop)?)
}

pub(super) fn ignore_sigterm() -> io::Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::default()).map(drop)
}

pub(super) fn close_output() -> io::Result<()> {
    let nowhere = std::fs::File::create("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    Ok(rustix::stdio::dup2_stderr(&nowhere)?)
}

/// SIGKILL, since it leaves no core file.
pub(super) fn crash() -> io::Result<()> {
    Ok(kill_process(getpid(), Signal::KILL)?)
}
