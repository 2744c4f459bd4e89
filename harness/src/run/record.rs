//! Carries a plan out, and makes the record of it.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use hostcheck_reports::{Finding, Host, Run, Sealing, WayOut};

use super::declarations::{own_forms, own_limits};
use super::shrink::name_conditions;
use super::{Job, Plan, Runner, Ticker};
use crate::judge::Conclusion;
use crate::trial::Target;

/// `rerun` gives the command that runs one job again, in a launch that it shares with the named trials.
pub async fn record(
    plan: Plan<'_>,
    runner: &Runner,
    repeat: u16,
    rerun: impl Fn(&Job<'_>, &[String]) -> Result<String>,
) -> Result<Run> {
    let started_at = now();
    let ticker = Ticker::counting(plan.jobs.len() as u64 * u64::from(repeat), "scenarios")
        .telling_findings();
    let (interruption, started) = (&runner.sandbox.interruption, Instant::now());
    let mut conclusions = runner.run(&plan.jobs, &ticker).await;
    for _ in (1..repeat).take_while(|_| !interruption.has_come()) {
        for (kept, new) in conclusions.iter_mut().zip(runner.run(&plan.jobs, &ticker).await) {
            kept.iter_mut().zip(new).for_each(|(kept, new)| kept.absorb(new));
        }
    }
    // Shrinking changes no verdict, so a run that is interrupted there is whole.
    let is_complete = !interruption.has_come();
    name_conditions(&plan.jobs, &mut conclusions, runner, &ticker).await;
    let mut run = assemble(plan, conclusions, runner.sandbox.sealing, started_at, rerun)?;
    run.duration_ms = started.elapsed().as_millis() as u64;
    run.complete = is_complete;
    run.repeat = repeat.into();
    run.launches = runner.launches.load(std::sync::atomic::Ordering::Relaxed);
    runner.sandbox.describe_in(&mut run);
    Ok(run)
}

/// The record of a plan whose jobs have ended so.
pub fn assemble(
    plan: Plan<'_>,
    conclusions: Vec<Option<Conclusion>>,
    sealing: Sealing,
    started_at: String,
    rerun: impl Fn(&Job<'_>, &[String]) -> Result<String>,
) -> Result<Run> {
    let mut run = Run::new(describe_host(&plan.host), sealing, started_at);
    for (job, conclusion) in plan.jobs.iter().zip(conclusions) {
        let Some(mut conclusion) = conclusion else {
            run.pending.push(job.scenario.id.clone());
            continue;
        };
        if conclusion.is_clean() && plan.neighbours.contains(&job.scenario.id) {
            continue;
        }
        conclusion.result.rerun = rerun(job, &[])?;
        for mut finding in conclusion.findings {
            finding.rerun = rerun(job, &finding.launch)?;
            run.findings.push(finding);
        }
        run.scenarios.push(conclusion.result);
    }
    name_drafts(&mut run.findings, &plan.host.drafts.lock());
    run.findings = Finding::deduplicate(run.findings);
    let mut sdks = plan.host.sdks.lock().clone();
    sdks.retain(|sdk| sdk.host != run.host.name);
    for finding in &mut run.findings {
        finding.inherited = sdks.iter().find_map(|sdk| sdk.fault_behind(finding));
    }
    run.logs_in = plan.host.login_terms.get().map(Option::is_some);
    run.sample = plan.is_sample;
    run.profiles = plan.profiles.iter().map(ToString::to_string).collect();
    (run.filters, run.shard) = (plan.filters, plan.shard);
    (run.catalogue, run.coverage, run.left_out) = (plan.catalogue, plan.coverage, plan.left_out);
    run.settle();
    Ok(run)
}

/// Whether a host ends before it has renamed a draft is a matter of timing. So a leak in a draft is
/// that of the file which such drafts become, if that has the same leak.
fn name_drafts(findings: &mut [Finding], drafts: &BTreeSet<(String, String)>) {
    let causes = BTreeSet::from_iter(findings.iter().map(Finding::cause));
    for finding in findings.iter_mut().filter(|finding| finding.way_out == Some(WayOut::File)) {
        let Some(place) = finding.place.clone() else { continue };
        let last_names = drafts.iter().filter(|(first, _)| *first == place).map(|(_, last)| last);
        let mut renamed = last_names.map(|last| Finding {
            place: Some(last.clone()),
            did: finding.did.replace(&place, last),
            ..finding.clone()
        });
        if let Some(same) = renamed.find(|renamed| causes.contains(&renamed.cause())) {
            *finding = same;
        }
    }
}

pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

pub fn describe_host(Target { hello, subject, .. }: &Target) -> Host {
    Host {
        tested: subject.tested.clone(),
        is_library: subject.is_library,
        name: hello.host.name.clone(),
        version: hello.host.version.clone(),
        revisions: hello.revisions.iter().cloned().collect(),
        notes: hello.notes.clone(),
        claims: hello.profiles.iter().map(ToString::to_string).collect(),
        capabilities: hello.capabilities.clone(),
        helper_prints: hello.declares.helper_prints,
        runs_once: Some(hello.declares.runs_once),
        own_limits: own_limits(&hello.declares),
        own_forms: own_forms(&hello.declares),
        intends: hello.declares.intends.clone(),
    }
}
