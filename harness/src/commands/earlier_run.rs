//! `--failed` and `--resume`: a run that goes on from an earlier record.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use hostcheck_reports::{Host, Run};

use crate::run::{Selection, Sharing};

#[derive(clap::Args)]
pub struct EarlierOptions {
    /// Run what an interrupted run left out, and complete its record
    #[arg(long, value_name = "RUN.json", conflicts_with_all = ["filters", "sample", "shard", "profiles", "failed", "launch"])]
    resume: Option<PathBuf>,
    /// Run only what showed a finding, was inconclusive or broke in this record
    #[arg(long, value_name = "RUN.json", conflicts_with_all = ["filters", "sample", "launch"], help_heading = "Debugging")]
    failed: Option<PathBuf>,
}

pub struct EarlierRun {
    pub record: Run,
    path: PathBuf,
    is_resumed: bool,
}

impl EarlierOptions {
    pub fn load(&self) -> Result<Option<EarlierRun>> {
        let Some(path) = self.resume.as_ref().or(self.failed.as_ref()) else { return Ok(None) };
        Ok(Some(EarlierRun {
            record: Run::load(path)?,
            path: path.clone(),
            is_resumed: self.resume.is_some(),
        }))
    }
}

impl EarlierRun {
    fn option(&self) -> &str {
        if self.is_resumed { "--resume" } else { "--failed" }
    }

    /// The built-in host of a run that is resumed, which need not be named again.
    pub fn built_in(&self) -> Option<&str> {
        self.record.built_in.as_deref().filter(|_| self.is_resumed)
    }

    /// Where a resumed run's record and reports go, unless `--out` says otherwise.
    pub fn usual_out(&self) -> Option<PathBuf> {
        let folder = self.path.parent().filter(|folder| !folder.as_os_str().is_empty());
        self.is_resumed.then(|| folder.unwrap_or(Path::new(".")).into())
    }

    /// Gives the sentence to print if nothing is left to run.
    pub fn narrow(
        &self,
        selection: &mut Selection,
        sharing: &mut Sharing,
    ) -> Result<Option<&'static str>> {
        let record = &self.record;
        if self.is_resumed {
            ensure!(
                !record.complete,
                "--resume: {} is complete, so nothing is left to run",
                self.path.display()
            );
            ensure!(
                !record.pending.is_empty() && record.hostcheck == env!("CARGO_PKG_VERSION"),
                "--resume: {} does not list what it left out for this release of hostcheck: run it anew",
                self.path.display()
            );
            selection.go_on_from(record, record.pending.clone());
            return Ok(None);
        }
        let is_wanted = |result: &&hostcheck_reports::ScenarioResult| {
            result.verdict.is_bad() || !result.unseen.is_empty()
        };
        let mut ids =
            BTreeSet::from_iter(record.scenarios.iter().filter(is_wanted).map(|result| &result.id));
        ids.extend(record.findings.iter().flat_map(|finding| &finding.scenarios));
        if ids.is_empty() {
            ensure!(record.complete, "--failed: that run was interrupted before anything failed");
            return Ok(Some("Nothing failed in that run.\n"));
        }
        // What a host does in one launch, it may not do in another.
        let launches = record.scenarios.iter().flat_map(|result| result.shared_launches.clone());
        *sharing = Sharing::Only(BTreeSet::from_iter(launches).into_iter().collect());
        selection.go_on_from(record, ids.into_iter().cloned().collect());
        Ok(None)
    }

    pub fn check_host(&self, host: &Host) -> Result<()> {
        let (option, theirs) = (self.option(), &self.record.host);
        let describe = |host: &Host| if self.is_resumed { host.title() } else { host.name.clone() };
        let (theirs, ours) = (describe(theirs), describe(host));
        ensure!(
            theirs == ours,
            "{option}: that record is of `{theirs}`, and this host is `{ours}`. Name the host as in that run"
        );
        ensure!(
            !self.is_resumed || self.record.host == *host,
            "--resume: the adapter no longer declares what it did in that run, such as its capabilities or its limits: run it anew"
        );
        Ok(())
    }

    /// Whether this run's record takes the earlier one's place.
    pub fn is_in(&self, out: &Path) -> bool {
        let written = out.join("run.json").canonicalize().ok();
        written.is_some() && written == self.path.canonicalize().ok()
    }

    pub fn joined_with(self, run: Run, out: Option<&Path>) -> Run {
        let is_rewritten = out.is_some_and(|out| self.is_in(out));
        let mut whole = self.record;
        if self.is_resumed {
            whole.resume_with(run);
        } else if is_rewritten {
            whole.replace_with(run);
        } else {
            return run;
        }
        whole
    }
}
