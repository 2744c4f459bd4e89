//! From a record, and perhaps a baseline, to an exit code.

use anyhow::Result;
use hostcheck_reports::{Baseline, ChangeKind, Entry, Run, Sealing, Verdict};

use super::{Exit, print};
use crate::sandbox::say;

const NO_NAMESPACES: &str = "Baseline: this machine allows no user namespaces, so a \
    scenario that needs a private /etc is unsupported. A baseline from a \
    machine that allows them will differ. On Ubuntu, allow them with `sudo sysctl \
    kernel.apparmor_restrict_unprivileged_userns=0`, or write the baseline here.\n";
const NAMES_NO_CAUSE: &str = "Baseline: some entries do not say which secret went where and how far, or \
    why a scenario cannot tell, so they accept more than was seen. Write it again to narrow them: `hostcheck baseline RUN.json --out FILE`.\n";
const UNSEEN_IS_RED: &str = "A secret may have left where hostcheck could not search or tell, so the run is not \
    green. To accept that, write a baseline: `hostcheck baseline RUN.json --out FILE`.\n";

/// A run without a baseline is held to one that accepts nothing.
pub fn gate(run: &Run, baseline: Option<&Baseline>) -> Result<Exit> {
    let mut changes = baseline.unwrap_or(&Baseline::default()).compare(run);
    let optional = changes.iter().filter(|change| change.is_optional).count();
    changes.retain(|change| change.fails_gate());
    if let Some(baseline) = baseline {
        changes.iter().try_for_each(|change| print(format_args!("Baseline: {}\n", change.text)))?;
        if !changes.is_empty()
            && matches!(run.sealing, Sealing::Diverted | Sealing::ProxySink)
            && baseline.sealing != Some(run.sealing)
        {
            print(NO_NAMESPACES)?;
        }
        if baseline.accept.iter().any(Entry::is_too_wide) {
            print(NAMES_NO_CAUSE)?;
        }
        if changes.is_empty() && optional == 0 && run.complete {
            print("Baseline: every result is as listed. That does not change a verdict above.\n")?;
        }
    }
    if baseline.is_none() && !run.all_unseen().is_empty() {
        print(UNSEEN_IS_RED)?;
    }
    if optional > 0 {
        print(
            "Outside the profiles that the adapter claims, only a leak or a stranger's command decides the exit code.\n",
        )?;
    }

    let has = |verdict| run.scenarios.iter().any(|result| result.verdict == verdict);
    let has_answer = has(Verdict::Pass)
        || has(Verdict::Inconclusive)
        || !run.findings.is_empty()
        || run.scenarios.iter().any(|result| result.is_by_design());
    if run.complete && !has_answer && !has(Verdict::Error) {
        say("error: no scenario ran to a verdict, so nothing is known of the host");
    }
    let has_broken = changes.iter().any(|change| change.kind == ChangeKind::NewError);
    Ok(if !run.complete || !has_answer || has_broken {
        Exit::Broken
    } else if changes.is_empty() {
        Exit::Expected
    } else {
        Exit::Unexpected
    })
}
