//! Reading records, and writing them and their reports.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use askama::Template;
use serde::Deserialize;

use crate::current::{FORMAT, Run, Verdict};
use crate::html::{MatrixPage, RunPage};
use crate::matrix::Matrix;
use crate::summary::Printable;
use crate::{junit, markdown};

/// A larger record is refused.
pub const MAX_RECORD_BYTES: u64 = 128 * 1024 * 1024;

impl Run {
    pub fn load(path: &Path) -> Result<Self> {
        read_text(path, MAX_RECORD_BYTES)
            .and_then(|text| Self::parse(&text))
            .with_context(|| path.display().to_string())
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let explain = |error: serde_json::Error| {
            let what = if error.is_eof() {
                "the record is cut off"
            } else {
                "this is not a hostcheck run record"
            };
            anyhow::Error::new(error).context(what)
        };
        let Versioned { format } = serde_json::from_str(text).map_err(explain)?;
        check_format(format, FORMAT)?;
        let mut run: Self = serde_json::from_str(text).map_err(explain)?;

        let catalogue: HashSet<_> = run.catalogue.iter().map(|info| &info.id).collect();
        let mut ids = HashSet::new();
        for scenario in &run.scenarios {
            let id = &scenario.id;
            ensure!(ids.insert(id), "the scenario `{id}` is there twice");
            ensure!(
                catalogue.contains(&scenario.requirement),
                "the requirement of `{id}` is not in the catalogue"
            );
            ensure!(
                scenario.verdict != Verdict::Partial,
                "`{id}` is `partial`, which only a requirement can be"
            );
            ensure!(
                scenario.agrees_with_checks(),
                "`{id}` is `{}`, and its own checks say otherwise",
                scenario.verdict
            );
        }
        run.tally();
        Ok(run)
    }

    /// Writes `folder/run.json`.
    pub fn save(&self, folder: &Path) -> Result<()> {
        write_whole(folder, "run.json", &(serde_json::to_string_pretty(self)? + "\n"))
    }

    /// Removes `folder/run.json` and its reports.
    pub fn remove_from(folder: &Path) -> Result<()> {
        remove(&folder.join("run.json")).and_then(|()| remove_reports(folder))
    }
}

pub(crate) fn check_format(format: u32, newest: u32) -> Result<()> {
    ensure!(format > 0, "no hostcheck has written format {format}");
    ensure!(
        format <= newest,
        "it has format {format}, and this hostcheck reads up to format {newest}: upgrade hostcheck"
    );
    Ok(())
}

/// Removes the reports in `folder`, so that none can pass for that of a run which wrote none.
pub fn remove_reports(folder: &Path) -> Result<()> {
    let hosts = (1..).map(|number| format!("host-{number}.html"));
    let hosts = hosts.take_while(|name| folder.join(name).exists());
    let mut names =
        ["report.html", "report.md", "junit.xml"].map(String::from).into_iter().chain(hosts);
    names.try_for_each(|name| remove(&folder.join(name)))
}

fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot remove {}", path.display()))
        }
        _ => Ok(()),
    }
}

/// Writes `report.html` and `report.md`: for one run its report and `junit.xml`, and for several a
/// matrix, with each run's own report as `host-N.html`.
pub fn write_reports(runs: &[Run], folder: &Path) -> Result<()> {
    let printable: Vec<_> = runs.iter().map(Printable::new).collect();
    let summaries: Vec<_> = printable.iter().map(Printable::summary).collect();
    let mut text = String::new();
    if let [summary] = &summaries[..] {
        markdown::write_run(&mut text, summary)?;
        write_whole(folder, "report.html", &RunPage { summary, is_in_matrix: false }.render()?)?;
        write_whole(folder, "junit.xml", &junit::render(summary)?)?;
    } else {
        let matrix = &Matrix { summaries: &summaries };
        markdown::write_matrix(&mut text, matrix)?;
        write_whole(folder, "report.html", &MatrixPage { matrix }.render()?)?;
        for (number, summary) in (1..).zip(&summaries) {
            let page = RunPage { summary, is_in_matrix: true };
            write_whole(folder, &format!("host-{number}.html"), &page.render()?)?;
        }
    }
    write_whole(folder, "report.md", &text)
}

/// Makes `folder`, and fails now if the reports could not be written there later.
pub fn check_writable(folder: &Path) -> Result<()> {
    let made = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    made.map(drop).with_context(|| format!("cannot write to {}", folder.display()))
}

pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    let size = File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= limit, "larger than the limit of {limit} bytes");
    let text = String::from_utf8(bytes)
        .context("it is not UTF-8: save it so (PowerShell's `>` writes UTF-16)")?;
    Ok(text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text))
}

/// A reader finds the old file or the new one, and never half of one.
pub(crate) fn write_whole(folder: &Path, name: &str, text: &str) -> Result<()> {
    let path = folder.join(name);
    let write = || -> Result<()> {
        fs::create_dir_all(folder)?;
        // Made like any other file, where a temporary one would be private to its owner.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
