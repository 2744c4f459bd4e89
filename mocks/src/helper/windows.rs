//! Windows has no groups to leave and no SIGTERM to ignore.

use std::io;

pub(super) fn own_group() -> Option<i32> {
    None
}

pub(super) fn parent_id() -> Option<u32> {
    None
}

pub(super) fn leave_group() -> io::Result<()> {
    Ok(())
}

pub(super) fn ignore_sigterm() -> io::Result<()> {
    Ok(())
}

pub(super) fn close_output() -> io::Result<()> {
    Ok(())
}

pub(super) fn crash() -> io::Result<()> {
    std::process::abort()
}
