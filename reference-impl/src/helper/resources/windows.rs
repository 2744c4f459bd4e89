//! The shell and the inherited variables on Windows.

use tokio::process::Command;

pub(super) const VARIABLES: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOME",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROGRAMDATA",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
    "WINDIR",
];

pub(super) fn shell(line: &str) -> Command {
    let mut command = Command::new(std::env::var_os("COMSPEC").unwrap_or("cmd.exe".into()));
    // With /S, cmd removes the outer quotes and takes the rest as it stands. /D skips AutoRun.
    command.args(["/D", "/S", "/C"]).raw_arg(format!("\"{line}\""));
    command
}
