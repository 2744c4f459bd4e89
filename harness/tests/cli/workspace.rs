//! A folder in which a test runs the binary.

use std::path::{Path, PathBuf};

use hostcheck_reports::Run;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_hostcheck");
/// A scenario with no wait and no control.
pub const QUICK: &str = "ownership.ordinary-output/warning";

/// An empty working folder, whose name needs quoting.
pub struct Workspace(pub TempDir);

pub struct Ran {
    pub code: i32,
    pub said: String,
}

/// `first` may look at the first request, in `$line`, and set `$host`.
pub fn adapter_that(first: &str) -> String {
    format!(
        "read -r line; host=reference\n{first}\n(printf '%s\\n' \"$line\"; cat) | hostcheck adapter $host"
    )
}

impl Workspace {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("it's a workspace ").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    /// A shell line in which `hostcheck` is the binary under test.
    pub fn command(&self, line: &str) -> duct::Expression {
        let folder = Path::new(BINARY).parent().unwrap().display();
        let path = format!("{folder}:{}", std::env::var("PATH").unwrap());
        duct::cmd!("/bin/sh", "-c", line)
            .dir(self.0.path())
            .env("PATH", path)
            .stdin_null()
            .unchecked()
    }

    pub fn run(&self, line: &str) -> Ran {
        let output = self.command(line).stderr_to_stdout().stdout_capture().run().unwrap();
        Ran { code: output.status.code().unwrap(), said: String::from_utf8(output.stdout).unwrap() }
    }

    pub fn record(&self, folder: &str) -> Run {
        Run::load(&self.path(folder).join("run.json")).unwrap()
    }
}

impl Ran {
    #[track_caller]
    pub fn gives(&self, code: i32, text: &str) -> &Self {
        assert!(
            self.code == code && self.said.contains(text),
            "exit {}:\n{}",
            self.code,
            self.said
        );
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(!self.said.contains(text), "{}", self.said);
        self
    }

    /// What follows the label of the first such line of a finding.
    #[track_caller]
    pub fn field(&self, label: &str) -> &str {
        let value = self.said.lines().find_map(|line| line.trim_start().strip_prefix(label));
        value.expect(&self.said).trim_start()
    }
}
