//! Carries a plan out, and makes the record of it.

use std::time::Instant;

use anyhow::Result;
use hostcheck_reports::current::{FORMAT, Host, Run};
use hostcheck_scenarios::current::EDITION;

use super::declarations::{own_forms, own_limits};
use super::leaks::results_with_leaks;
use super::{Job, Plan, Runner, Ticker};
use crate::judge::Conclusion;

/// `rerun` gives the command that runs one job again.
pub async fn record(
    plan: Plan<'_>,
    runner: &Runner,
    repeat: u16,
    rerun: impl Fn(&Job<'_>) -> Result<String>,
) -> Result<Run> {
    let (started_at, started) = (jiff::Timestamp::now(), Instant::now());
    let ticker = Ticker::announcing(plan.jobs.len() * usize::from(repeat));
    let interruption = &runner.surroundings.interruption;
    let mut outcomes = runner.run(&plan.jobs, &ticker).await;
    for _ in (1..repeat).take_while(|_| !interruption.has_come()) {
        let again = runner.run(&plan.jobs, &ticker).await;
        outcomes = outcomes.into_iter().zip(again).map(|(kept, new)| worse(kept, new)).collect();
    }
    let mut conclusions = Vec::new();
    for (job, outcome) in plan.jobs.iter().zip(outcomes) {
        if let Some(mut conclusion) = outcome {
            conclusion.result.rerun = rerun(job)?;
            conclusions.push(conclusion);
        }
    }
    let scenarios = results_with_leaks(conclusions);

    let hello = plan.host.hello.clone();
    let mut run = Run {
        format: FORMAT,
        hostcheck: env!("CARGO_PKG_VERSION").into(),
        edition: Some(EDITION),
        host: Host {
            name: hello.host.name,
            version: hello.host.version,
            revisions: hello.revisions.into_iter().collect(),
            notes: hello.notes,
            own_limits: own_limits(&hello.declares),
            own_forms: own_forms(&hello.declares),
            intends: hello.declares.intends,
            claims: hello.profiles.iter().map(ToString::to_string).collect(),
        },
        started_at: format!("{started_at:.0}"),
        duration_ms: started.elapsed().as_millis() as u64,
        complete: !interruption.has_come(),
        sealing: runner.surroundings.sealing,
        profiles: plan.profiles.iter().map(ToString::to_string).collect(),
        filters: plan.selection.filters.clone(),
        shard: plan.selection.shard,
        repeat: repeat.into(),
        requirements: Default::default(),
        catalogue: plan.catalogue_with(&scenarios),
        scenarios,
        left_out: plan.left_out,
    };
    run.tally();
    Ok(run)
}

/// A leak counts from whichever round showed it.
fn worse(kept: Option<Conclusion>, new: Option<Conclusion>) -> Option<Conclusion> {
    match (kept, new) {
        (Some(mut kept), Some(new)) => {
            let unstable = kept.result.unstable || kept.result.verdict != new.result.verdict;
            if new.result.verdict > kept.result.verdict {
                kept.result = new.result;
            }
            kept.result.unstable = unstable;
            for leak in new.leaks {
                if !kept.leaks.iter().any(|known| {
                    (known.requirement, known.outlet) == (leak.requirement, leak.outlet)
                }) {
                    kept.leaks.push(leak);
                }
            }
            Some(kept)
        }
        (kept, new) => kept.or(new),
    }
}
