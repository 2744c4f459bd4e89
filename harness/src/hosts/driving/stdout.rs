//! Hands what a host prints on stdout to the harness, which searches it for secrets.

use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;

use hostcheck_protocol::current::Setup;

/// An adapter serves one launch.
static FILE: OnceLock<File> = OnceLock::new();

pub fn begin(setup: &Setup) -> io::Result<()> {
    if !setup.stdout.as_os_str().is_empty() {
        let _ = FILE.set(File::options().create(true).append(true).open(&setup.stdout)?);
    }
    Ok(())
}

/// The harness notices a full disk by itself.
pub fn pass_on(text: &str) {
    if let Some(mut file) = FILE.get() {
        let _ = file.write_all(text.as_bytes());
    }
}
