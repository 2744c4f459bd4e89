//! Reading records, and writing them and their reports.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use askama::Template;
use serde::Deserialize;

use crate::html::{MatrixPage, RunPage};
use crate::matrix::Matrix;
use crate::summary::Printable;
use crate::{FORMAT, Finding, Run, Verdict};
use crate::{junit, markdown, upgrade};

const MAX_RECORD_BYTES: u64 = 128 * 1024 * 1024;
const RECORD: &str = "run.json";
/// Each file that hostcheck writes has one of these in its first bytes.
const SIGNATURES: [&str; 4] =
    ["\"hostcheck\":", "<title>hostcheck: ", "# hostcheck: ", "name=\"hostcheck: "];
const SIGNED_BYTES: u64 = 1024;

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
        upgrade::record::upgrade(&mut run)?;
        let failed =
            HashSet::<_>::from_iter(run.findings.iter().flat_map(|finding| &finding.fails));
        for result in &run.scenarios {
            let (id, verdict) = (&result.id, result.verdict);
            ensure!(
                failed.contains(id) == (verdict == Verdict::Fail),
                "`{id}` is `{verdict}`, and the findings say otherwise"
            );
        }
        for Finding { requirement, scenarios, fails, .. } in &run.findings {
            let is_whole = run.info(requirement).is_some()
                && !scenarios.is_empty()
                && fails.is_subset(scenarios);
            ensure!(
                is_whole,
                "a finding for `{requirement}` lacks its scenarios, or its entry in the catalogue"
            );
        }
        run.settle();
        Ok(run)
    }

    /// Writes `folder/run.json`.
    pub fn save(&self, folder: &Path) -> Result<()> {
        write_whole(&folder.join(RECORD), &(serde_json::to_string_pretty(self)? + "\n"))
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

/// The reports that are in `folder`, or that would be written there.
fn reports_in(folder: &Path) -> Vec<PathBuf> {
    let hosts = (1..).map(|number| folder.join(format!("host-{number}.html")));
    let fixed = ["report.html", "report.md", "junit.xml"].map(|name| folder.join(name));
    fixed.into_iter().chain(hosts.take_while(|path| path.exists())).collect()
}

fn is_someone_elses(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(SIGNED_BYTES).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    path.exists()
        && (read.is_err() || !SIGNATURES.iter().any(|signature| start.contains(signature)))
}

/// Fails now if a record and its reports could not be written to `folder` later.
pub fn check_out_folder(folder: &Path) -> Result<()> {
    ensure!(
        !folder.is_file(),
        "cannot write to {}: it is a file, and --out takes a folder",
        folder.display()
    );
    for path in reports_in(folder).into_iter().chain([folder.join(RECORD)]) {
        let file = path.display();
        ensure!(
            !is_someone_elses(&path),
            "hostcheck did not write {file}, and will not replace it: give another --out"
        );
    }
    let made = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
    made.map(drop).with_context(|| format!("cannot write to {}", folder.display()))
}

/// Removes an earlier run, so that it cannot pass for one which then writes nothing.
pub fn clear_out_folder(folder: &Path) -> Result<()> {
    reports_in(folder).iter().chain([&folder.join(RECORD)]).try_for_each(|path| remove(path))
}

fn remove(path: &Path) -> Result<()> {
    if path.exists() && !is_someone_elses(path) {
        fs::remove_file(path).with_context(|| format!("cannot remove {}", path.display()))?;
    }
    Ok(())
}

/// Writes `report.html` and `report.md`: for one run its report and `junit.xml`, and for several a
/// matrix, with each run's own report as `host-N.html`.
pub fn write_reports(runs: &[Run], folder: &Path) -> Result<()> {
    reports_in(folder).iter().try_for_each(|path| remove(path))?;
    let printable: Vec<_> = runs.iter().map(Printable::new).collect();
    let summaries: Vec<_> = printable.iter().map(Printable::summary).collect();
    let mut text = String::new();
    if let [summary] = &summaries[..] {
        markdown::write_run(&mut text, summary)?;
        write_whole(&folder.join("report.html"), &RunPage::new(summary, false).render()?)?;
        write_whole(&folder.join("junit.xml"), &junit::render(summary)?)?;
    } else {
        let matrix = &Matrix { summaries: &summaries };
        markdown::write_matrix(&mut text, matrix)?;
        write_whole(&folder.join("report.html"), &MatrixPage { matrix }.render()?)?;
        for (number, summary) in (1..).zip(&summaries) {
            let page = RunPage::new(summary, true);
            write_whole(&folder.join(format!("host-{number}.html")), &page.render()?)?;
        }
    }
    write_whole(&folder.join("report.md"), &text)
}

/// What `report.html` holds for one run.
pub fn html_report(run: &Run) -> Result<String> {
    Ok(RunPage::new(&Printable::new(run).summary(), false).render()?)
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
pub(crate) fn write_whole(path: &Path, text: &str) -> Result<()> {
    let write = || -> Result<()> {
        // A link stays one, and its target is replaced.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().context("it names no file")?;
        fs::create_dir_all(folder)?;
        // Made like any other file, where a temporary one would be private to its owner.
        let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
