//! A stand-in for the user's browser, which only records what it is handed.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use hostcheck_mocks::current::Event;

use super::stage::Stage;
use crate::platform::write_script;
use crate::sandbox::own_binary::{shell_line, text_of};
use crate::sandbox::{Folders, Sandbox};

const NAMES: [&str; 2] = ["xdg-open", "open"];

/// Its record, in the trial's folder.
pub const PAGES: &str = "browser/pages";

pub struct Browser {
    folder: PathBuf,
    pub pages: PathBuf,
}

impl Browser {
    pub fn install(folders: &Folders) -> Result<Self> {
        let (folder, pages) = (folders.root().join("browser"), folders.root().join(PAGES));
        std::fs::create_dir(&folder)?;
        for name in NAMES {
            let line = format!("printf >>{} '%s\\n'", shell_line(&[text_of(&pages)?])?);
            write_script(&folder.join(name), &line)?;
        }
        Ok(Self { folder, pages })
    }

    pub fn variables(&self, sandbox: &Sandbox) -> Result<[(&'static str, OsString); 2]> {
        let usual = sandbox.variables.get("PATH").cloned().unwrap_or_default();
        let path = [self.folder.clone()].into_iter().chain(std::env::split_paths(&usual));
        Ok([("BROWSER", self.folder.join(NAMES[0]).into()), ("PATH", std::env::join_paths(path)?)])
    }

    /// Journals the addresses after the first `told`, each for the trial whose issuer it names, or
    /// else for all. Gives how many there are.
    pub fn tell_pages(&self, told: usize, stages: &[Stage]) -> usize {
        let text =
            String::from_utf8_lossy(&std::fs::read(&self.pages).unwrap_or_default()).into_owned();
        let whole_lines =
            Vec::from_iter(text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n')));
        for &address in whole_lines.iter().skip(told) {
            let is_named = |stage: &&Stage| {
                stage.issuer_ports().any(|port| address.contains(&format!(":{port}/")))
            };
            let named = stages.iter().find(is_named).map_or(stages, std::slice::from_ref);
            for stage in named {
                stage.journal.record(Event::BrowserOpened { address: address.into() });
            }
        }
        whole_lines.len()
    }
}
