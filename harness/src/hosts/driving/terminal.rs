//! A pseudo-terminal for a host, and the text on its screen.

use std::collections::HashSet;
use std::ffi::CString;
use std::num::NonZeroU16;
use std::os::fd::OwnedFd;

use anyhow::Result;
use pty_process::{OwnedReadPty, OwnedWritePty, Size};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::ioctl_fionread;
use rustix::pty::ptsname;
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::stdout;

const ROWS: NonZeroU16 = NonZeroU16::new(60).unwrap();
/// So wide that a host wraps neither the address of a login nor a secret.
const COLUMNS: NonZeroU16 = NonZeroU16::new(640).unwrap();

/// The host's end of a terminal. It is not held open, or the host's exit would go unseen.
pub struct Device(CString);

impl Device {
    /// Whether the system holds back what is typed until the line ends.
    pub fn gathers_lines(&self) -> Result<bool> {
        Ok(tcgetattr(self.open()?)?.local_modes.contains(LocalModes::ICANON))
    }

    pub fn has_unread_keys(&self) -> Result<bool> {
        Ok(ioctl_fionread(self.open()?)? > 0)
    }

    fn open(&self) -> Result<OwnedFd> {
        Ok(open(&self.0, OFlags::RDONLY | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?)
    }
}

/// Each change of the screen goes to `inbox`. What is written to the second result is typed.
pub fn spawn(
    command: &Command,
    inbox: watch::Sender<Vec<Value>>,
) -> Result<(Child, OwnedWritePty, Device)> {
    let (terminal, device) = pty_process::open()?;
    terminal.resize(Size::new(ROWS.get(), COLUMNS.get()))?;
    let name = ptsname(&terminal, Vec::new())?;
    let command = command.as_std();
    let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
    let child = pty_process::Command::new(command.get_program())
        .args(command.get_args())
        .env("TERM", "xterm-256color")
        .envs(variables)
        .current_dir(command.get_current_dir().unwrap_or(".".as_ref()))
        .spawn(device)?;
    let (output, keyboard) = terminal.into_split();
    tokio::spawn(follow(output, inbox));
    Ok((child, keyboard, Device(name)))
}

async fn follow(mut output: OwnedReadPty, inbox: watch::Sender<Vec<Value>>) {
    let (mut parser, mut block) = (vt100::Parser::new(ROWS, COLUMNS, 0), vec![0; 64 * 1024]);
    let (mut before, mut lines_seen) = (Value::Null, HashSet::new());
    while let Ok(size @ 1..) = output.read(&mut block).await {
        stdout::pass_on(&String::from_utf8_lossy(&block[..size]));
        parser.process(&block[..size]);
        let screen = parser.screen().contents();
        let cursor = (!parser.screen().hide_cursor()).then(|| parser.screen().cursor_position().0);
        let message = json!({ "screen": screen, "cursor": cursor });
        if message == before {
            continue;
        }
        // The bytes may hold a secret that has scrolled away, and the screen one that was drawn in pieces.
        for line in screen.lines().filter(|&line| lines_seen.insert(line.to_owned())) {
            stdout::pass_on(&format!("\n{line}\n"));
        }
        inbox.send_modify(|inbox| inbox.push(message.clone()));
        before = message;
    }
}
