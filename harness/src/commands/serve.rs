//! `serve`: mock servers and a guide, for a host that a person operates.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use hostcheck_reports::{check_out_folder, clear_out_folder, terminal_report, write_reports};

use super::gate::gate;
use super::{Exit, print};
use crate::sandbox::{Interruption, SealOptions, sealed};
use crate::serve::{Options, serve};

#[derive(clap::Args)]
pub struct Serve {
    /// The port of the page that guides you [default: any free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// A folder with the host's logs or data, to search for the secrets. It is only read
    #[arg(long, value_name = "DIR")]
    search: Vec<PathBuf>,
    /// A file or folder in which the host keeps credentials to use them, inside a searched folder
    #[arg(long, value_name = "PATH", requires = "search")]
    store: Vec<PathBuf>,
    /// Write mcp.json here, and at the end run.json and the reports
    #[arg(long, value_name = "DIR", default_value = "hostcheck-results")]
    out: PathBuf,
}

impl Serve {
    pub fn execute(self) -> Result<Exit> {
        let mut folders = Vec::new();
        for folder in &self.search {
            let real =
                folder.canonicalize().with_context(|| format!("--search {}", folder.display()))?;
            ensure!(real.is_dir(), "--search {}: it is no folder", folder.display());
            folders.push(real);
        }
        let mut store = Vec::new();
        for path in &self.store {
            let searched = as_searched(path, &folders);
            store.push(searched.with_context(|| format!("--store {}", path.display()))?);
        }
        check_out_folder(&self.out)?;
        let configuration_file = &self.out.join("mcp.json");
        ensure!(
            is_replaceable(configuration_file),
            "hostcheck did not write {}, and will not replace it: give another --out",
            configuration_file.display()
        );
        let (options, seal) = (
            Options { port: self.port, folders, store, configuration_file },
            SealOptions { unsealed: true, ..SealOptions::default() },
        );
        let run = sealed(&seal, Interruption::watch()?, async |sandbox| {
            serve(options, &sandbox, print).await
        })?;
        let is_empty = run.scenarios.iter().all(|result| result.timeline.is_empty())
            && run.findings.is_empty();
        ensure!(
            !(is_empty && self.out.join("run.json").exists()),
            "no host connected, so the earlier report in {} stays",
            self.out.display()
        );
        clear_out_folder(&self.out)?;
        run.save(&self.out)?;
        write_reports(std::slice::from_ref(&run), &self.out)?;
        print(terminal_report(&run))?;
        print(format_args!("Report: {}\n", self.out.join("report.html").display()))?;
        gate(&run, None)
    }
}

/// The path under which the search meets it. It need not exist yet, and may be a link to elsewhere.
fn as_searched(path: &Path, folders: &[PathBuf]) -> Result<PathBuf> {
    let whole = std::path::absolute(path)?;
    for above in whole.ancestors() {
        let Ok(real) = above.canonicalize() else { continue };
        if folders.iter().any(|folder| real.starts_with(folder)) {
            return Ok(PathBuf::from_iter([&real, whole.strip_prefix(above)?]));
        }
    }
    bail!("it is in no folder of --search")
}

/// A user's own `mcp.json` has other servers than those of an earlier session.
fn is_replaceable(file: &Path) -> bool {
    let text = std::fs::read(file).unwrap_or_default();
    let earlier: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
    let servers = earlier["mcpServers"].as_object().filter(|servers| !servers.is_empty());
    !file.exists()
        || servers.is_some_and(|servers| servers.keys().all(|name| name.starts_with("hostcheck-")))
}
