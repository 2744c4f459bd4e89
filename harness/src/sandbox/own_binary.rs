//! This program, which a run starts again as a helper, a stdio server or an adapter.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Context, Result};

/// Read once: on Linux the answer changes when the file is replaced.
static PATH: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());

/// Tells one file at this program's path from another.
pub type Stamp = Option<(u64, SystemTime, Option<SystemTime>)>;

pub fn stamp() -> Stamp {
    let about = PATH.as_ref()?.metadata().ok()?;
    Some((about.len(), about.modified().ok()?, about.created().ok()))
}

pub fn path() -> Result<String> {
    text_of(PATH.as_deref().context("cannot find hostcheck's own file")?)
}

/// This program, followed by `words`.
pub fn own_command(words: &[&str]) -> Result<Vec<String>> {
    Ok([path()?].into_iter().chain(words.iter().map(|&word| word.into())).collect())
}

pub fn in_role(role: &str) -> Result<Command> {
    let mut command = Command::new(path()?);
    command.arg(role);
    Ok(command)
}

/// Tried in another process, since some systems allow the first step and refuse the second, and
/// there is no way back.
pub fn namespaces_work() -> bool {
    let Ok(mut trial) = in_role("try-namespaces") else { return false };
    trial.stderr(Stdio::null()).status().is_ok_and(|status| status.success())
}

/// Does not wait for a read of stdin that may never return.
pub fn on_one_thread<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    runtime.shutdown_background();
    Ok(result)
}

/// A path as it goes into JSON or a shell command.
pub fn text_of(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(text.into())
}

pub fn shell_line(words: &[String]) -> Result<String> {
    Ok(shlex::try_join(words.iter().map(String::as_str))?)
}
