//! Stages, drives and records the trials of one launch.

mod attended;
mod browser;
mod commands;
mod drive;
mod exhibits;
mod files;
mod handshake;
mod launch;
mod link;
mod login_terms;
mod long_words;
mod outside;
mod places;
mod silence;
mod stage;
mod timing;
mod watch;

use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use hostcheck_mocks::current::{Event, MAX_JOURNAL_BYTES};
use hostcheck_scenarios::Trial;

pub use self::attended::Attended;
pub use self::commands::{CRASH, print_headers, stdio_server};
use self::drive::Driver;
pub use self::handshake::Target;
use self::launch::Launch;
use self::link::{Hang, Link};
pub use self::login_terms::LoginTerms;
pub use self::timing::{planned_wait, tests_a_limit};
use self::watch::Watch;
use crate::judge::{Observation, Trouble};
use crate::sandbox::{POLL_INTERVAL, Sandbox};

/// What a trial tells whoever schedules it.
pub trait Pace: Sync {
    /// From here on it only waits, and leaves the cores to others.
    fn rests(&self);
    fn hung(&self);
}

/// The trials must have the same steps. Gives an observation for each.
pub async fn perform(
    trials: &[Trial],
    target: &Target,
    sandbox: &Sandbox,
    pace: &dyn Pace,
) -> Vec<Observation> {
    let mut observations = observe(trials, target, sandbox, pace).await.unwrap_or_else(|error| {
        let trouble = Trouble::Machine(format!("the harness failed: {error:#}"));
        trials.iter().map(|_| Observation::of_trouble(trouble.clone())).collect()
    });
    if sandbox.binary_was_replaced() {
        let cause = "hostcheck's own file was replaced or removed during the run";
        observations.iter_mut().for_each(|one| one.trouble = Some(Trouble::Machine(cause.into())));
    }
    observations
}

async fn observe(
    trials: &[Trial],
    target: &Target,
    sandbox: &Sandbox,
    pace: &dyn Pace,
) -> Result<Vec<Observation>> {
    let started = Instant::now();
    let mut launch = Launch::build(trials, target, sandbox).await?;
    let (setup, trial, journal) = (launch.setup()?, &launch.first().trial, &launch.first().journal);
    let watch = Watch::post(&launch, &target.known_pages, sandbox).await?;
    let mut process = launch.folders.adapter_process(&target.command, sandbox);
    process.envs(launch.stages.iter().flat_map(|stage| stage.variables()));
    if let Some(browser) = &launch.browser {
        process.envs(browser.variables(sandbox)?);
    }
    let mut link = Link::start(process, launch.journals(), watch.stderr_reader(), watch.tap())?;
    link.silence = target.silence.clone();
    if sandbox.debugging.verbose {
        link.keep_lines();
    }

    let mut driver = Driver::new(&launch, &mut link, &watch, &target.hello, pace);
    let rest_while_waiting = async {
        journal.until(|entries| timing::wait_has_begun(trial, entries)).await;
        pace.rests();
        std::future::pending().await
    };
    let mut pages_told = 0;
    let tell_pages = async {
        while let Some(browser) = &launch.browser {
            tokio::time::sleep(POLL_INTERVAL).await;
            pages_told = browser.tell_pages(pages_told, &launch.stages);
        }
        std::future::pending().await
    };
    let deadline = launch.stretch(timing::trial_limit(trial));
    let mut driven = tokio::select! {
        driven = driver.take_steps(setup) => driven,
        never = rest_while_waiting => never,
        never = tell_pages => never,
        () = tokio::time::sleep(deadline) => Err(anyhow!("the trial took more than {deadline:?}")),
    };
    launch.journals().iter().for_each(|journal| _ = journal.record(Event::StepsEnded));
    let end_ms = journal.now_ms();
    let verifiers = launch.learn_verifiers(&watch.long_words());
    watch.search_long_words();
    // Also before the shutdown, at which a host may remove a file that it should never have written.
    watch.search_files().await?;
    if driven.is_ok() {
        driven = driver.shut_down().await;
    }
    let configured = driver.configured.take();
    let driven = driven.and(link.close().await).and_then(|()| {
        let overflowed =
            launch.journals().iter().chain([&launch.journal]).any(|one| one.overflowed());
        ensure!(!overflowed, "the mocks saw more than {MAX_JOURNAL_BYTES} bytes");
        Ok(())
    });
    if driven.as_ref().is_err_and(anyhow::Error::is::<Hang>) {
        pace.hung();
    }
    watch.search_files().await?;

    launch.browser.iter().for_each(|browser| _ = browser.tell_pages(pages_told, &launch.stages));
    let (sightings, unsearched) = (launch.sightings(watch.sightings()), watch.unsearched());
    for (stage, learned) in launch.stages.iter_mut().zip(verifiers) {
        stage.values.learn(learned);
    }
    let trouble = driven.err().map(|error| Trouble::Adapter(format!("{error:#}")));
    let kept = sandbox.debugging.keep.then(|| launch.folders.root().to_owned());
    let (commands, home) = (watch.commands(), &launch.folders.home);
    let observations =
        launch.stages.into_iter().zip(sightings).map(|(stage, sightings)| Observation {
            hello: target.hello.clone(),
            exhibits: configured
                .iter()
                .flat_map(|files| files.exhibits(&stage, &commands, home))
                .collect(),
            entries: stage.journal.entries(),
            sightings,
            unsearched: unsearched.clone(),
            trouble: trouble.clone(),
            stderr: link.last_stderr_lines(),
            adapter_lines: link.lines(),
            kept: kept.clone(),
            end_ms,
            duration_ms: started.elapsed().as_millis() as u64,
            set_aside: Vec::new(),
            trial: stage.trial,
            values: stage.values,
        });
    Ok(observations.collect())
}
