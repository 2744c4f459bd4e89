//! Stages, drives and records one trial.

mod commands;
mod drive;
mod files;
mod handshake;
mod link;
mod places;
mod silence;
mod stage;
mod timing;
mod watch;

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use hostcheck_mocks::current::{Event, MAX_JOURNAL_BYTES};
use hostcheck_scenarios::Trial;

pub use self::commands::{print_headers, stdio_server};
use self::drive::Driver;
pub use self::handshake::Target;
use self::link::{Hang, Link};
use self::stage::Stage;
pub use self::timing::planned_wait;
use self::watch::Watch;
use crate::judge::{Observation, Trouble, sightings_in};
use crate::sandbox::Sandbox;

/// What a trial tells whoever schedules it.
pub trait Pace: Sync {
    /// From here on it only waits, and leaves the cores to others.
    fn rests(&self);
    fn hung(&self);
}

pub async fn perform(
    trial: &Trial,
    target: &Target,
    sandbox: &Sandbox,
    pace: &dyn Pace,
) -> Observation {
    let trial = &trial.on_terms_of(&target.hello.declares);
    let observed = observe(trial, target, sandbox, pace).await;
    let mut observation = observed.unwrap_or_else(|error| {
        Observation::of_trouble(Trouble::Machine(format!("the harness failed: {error:#}")))
    });
    if sandbox.binary_was_replaced() {
        let cause = "hostcheck's own file was replaced or removed during the run";
        observation.trouble = Some(Trouble::Machine(cause.into()));
    }
    observation
}

async fn observe(
    trial: &Trial,
    target: &Target,
    sandbox: &Sandbox,
    pace: &dyn Pace,
) -> Result<Observation> {
    let started = Instant::now();
    let stage = Stage::build(trial, target, sandbox).await?;
    let (setup, journal) = (stage.setup()?, &stage.journal);
    let watch = Watch::post(&stage, &target.known_pages, sandbox);
    let mut process = stage.folders.adapter_process(&target.command, sandbox);
    process.envs(stage.variables());
    let mut link = Link::start(process, journal, watch.stderr_reader())?;
    link.silence = target.silence.clone();
    if sandbox.debugging.verbose {
        link.keep_lines();
    }

    let mut driver = Driver::new(&stage, &mut link, &watch, &target.hello, pace);
    let rest_while_waiting = async {
        journal.until(|entries| timing::wait_has_begun(trial, entries)).await;
        pace.rests();
        std::future::pending().await
    };
    let deadline = stage.debugging.stretch(timing::trial_limit(trial));
    let mut driven = tokio::select! {
        driven = driver.take_steps(setup) => driven,
        never = rest_while_waiting => never,
        () = tokio::time::sleep(deadline) => Err(anyhow!("the trial took more than {deadline:?}")),
    };
    journal.record(Event::StepsEnded);
    let end_ms = journal.now_ms();
    // Also before the shutdown, at which a host may remove a file that it should never have written.
    watch.search_files().await?;
    if driven.is_ok() {
        driven = driver.shut_down().await;
    }
    let driven = driven.and(link.close().await).and_then(|()| {
        ensure!(!journal.overflowed(), "the mocks saw more than {MAX_JOURNAL_BYTES} bytes");
        Ok(())
    });
    if driven.as_ref().is_err_and(anyhow::Error::is::<Hang>) {
        pace.hung();
    }
    watch.search_files().await?;

    let entries = journal.entries();
    let mut sightings = sightings_in(&entries, &stage.trial, &stage.values.search);
    sightings.extend(watch.sightings());
    Ok(Observation {
        hello: target.hello.clone(),
        entries,
        sightings,
        unsearched: watch.unsearched(),
        trouble: driven.err().map(|error| Trouble::Adapter(format!("{error:#}"))),
        stderr: link.last_stderr_lines(),
        adapter_lines: link.lines(),
        kept: sandbox.debugging.keep.then(|| stage.folders.root().into()),
        end_ms,
        duration_ms: started.elapsed().as_millis() as u64,
        set_aside: Vec::new(),
        trial: stage.trial,
        values: stage.values,
    })
}
