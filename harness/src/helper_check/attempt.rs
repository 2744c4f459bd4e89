//! One run of the helper.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::output::Output;
use crate::limits;
use crate::platform;
use crate::sandbox::Interruption;

pub const MAX_OUTPUT_BYTES: usize = 65_536;
pub const MAX_STDERR_BYTES: usize = 16 * 1024 * 1024;
/// For a descendant that is about to end by itself.
const LINGERING: Duration = Duration::from_millis(300);

/// It holds what the helper printed, and so has no `Debug`.
pub struct Attempt {
    /// `None` if it had to be ended.
    pub status: Option<ExitStatus>,
    pub taken: Duration,
    pub stdout_bytes: usize,
    pub output: Output,
    pub stderr: Vec<u8>,
    pub read_stdin: bool,
    pub left_descendants: bool,
}

impl Attempt {
    pub async fn make(
        words: &[String],
        variables: &[OsString],
        interruption: &Interruption,
    ) -> Result<Self> {
        let mut command = match words {
            [line] => platform::shell(line),
            _ => Command::new(&words[0]),
        };
        let set = variables.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.args(&words[1..]).env_clear().envs(set).kill_on_drop(true);
        // A read of a closed stdin leaves no trace. This is one blank line, and its position shows.
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(b"\n")?;
        stdin.rewind()?;
        command.stdin(stdin.try_clone()?).stdout(Stdio::piped()).stderr(Stdio::piped());
        platform::in_own_group(command.as_std_mut());

        let started = Instant::now();
        let mut child = command.spawn().context("cannot start the helper")?;
        let group = child.id().context("the helper has no process id")?;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
        let (overflowed, over) = (CancellationToken::new(), CancellationToken::new());
        let supervise = async {
            let status = tokio::select! {
                status = timeout(limits::HELPER, child.wait()) => status.ok().and_then(Result::ok),
                () = overflowed.cancelled() => None,
                () = interruption.comes() => None,
            };
            let taken = started.elapsed();
            let is_alive = || platform::has_orphans() || platform::group_is_alive(group);
            if status.is_some() && is_alive() {
                sleep(LINGERING).await;
            }
            let left_descendants = status.is_some() && is_alive();
            platform::end_group(group);
            let _ = child.kill().await;
            platform::end_descendants();
            over.cancel();
            (status, taken, left_descendants)
        };
        let ((status, taken, left_descendants), stdout, stderr) = tokio::join!(
            supervise,
            read(stdout, MAX_OUTPUT_BYTES, &over, || overflowed.cancel()),
            read(stderr, MAX_STDERR_BYTES, &over, || {}),
        );
        if interruption.has_come() {
            bail!("interrupted");
        }
        Ok(Self {
            status,
            taken,
            stdout_bytes: stdout.len(),
            output: Output::read(&stdout),
            stderr,
            read_stdin: stdin.stream_position()? > 0,
            left_descendants,
        })
    }

    pub fn overflowed(&self) -> bool {
        self.stdout_bytes > MAX_OUTPUT_BYTES
    }

    /// Whether a host would get credentials from it.
    pub fn works(&self) -> bool {
        self.status.is_some_and(|status| status.success())
            && !self.overflowed()
            && self.output.fault().is_none()
    }

    /// Whether it works, and has lost nothing that `other` got from one of `variables`.
    pub fn does_as_well_as(&self, other: &Self, variables: &[OsString]) -> bool {
        let values = variables.iter().filter_map(|name| std::env::var(name).ok());
        self.works()
            && (!other.works() || self.output.has_all_of(&other.output, &Vec::from_iter(values)))
    }
}

/// Keeps one byte past `limit`, and reads on so that the helper is never held up. A descendant that
/// could not be ended may hold the pipe open, so it stops soon after all is `over`.
async fn read(
    mut pipe: impl AsyncRead + Unpin,
    limit: usize,
    over: &CancellationToken,
    on_overflow: impl FnOnce(),
) -> Vec<u8> {
    let mut bytes = Vec::new();
    let reading = async {
        if (&mut pipe).take(limit as u64 + 1).read_to_end(&mut bytes).await? > limit {
            on_overflow();
        }
        tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await
    };
    tokio::select! {
        _ = reading => {}
        () = async { over.cancelled().await; sleep(LINGERING).await } => {}
    }
    bytes
}
