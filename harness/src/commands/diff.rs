//! `diff`: what changed between two records.

use std::path::Path;

use anyhow::Result;
use hostcheck_reports::Diff;

use super::{Exit, load_complete, print};

pub fn execute(old: &Path, new: &Path) -> Result<Exit> {
    let diff = Diff::of(&load_complete(old)?, &load_complete(new)?);
    print(&diff)?;
    Ok(if diff.has_regression() { Exit::Unexpected } else { Exit::Expected })
}
