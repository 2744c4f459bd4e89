//! Stages, drives and records the trials of one launch.

mod attended;
mod browser;
mod callback;
mod commands;
mod drive;
mod edit;
mod exhibits;
mod file_content;
mod file_roles;
mod folder_events;
mod folder_search;
mod handshake;
mod launch;
mod link;
mod login_terms;
mod observe;
mod planting;
mod repository;
mod searched_files;
mod searched_roles;
mod seen_stores;
mod sightings;
mod silence;
mod stage;
mod timing;
mod waits;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use futures::future::join_all;
use hostcheck_mocks::current::{Event, MAX_JOURNAL_BYTES};
use hostcheck_protocol::current::Operation;
use hostcheck_scenarios::Trial;

pub use self::attended::Attended;
pub use self::commands::{CRASH, print_headers, stdio_server};
use self::drive::Driver;
pub use self::handshake::Target;
use self::launch::Launch;
use self::link::{Hang, Link};
pub use self::login_terms::LoginTerms;
use self::observe::Ending;
use self::seen_stores::SeenStores;
pub use self::timing::{planned_wait, tests_a_limit};
use crate::capture::Capture;
use crate::judge::{Observation, Trouble};
use crate::sandbox::{POLL_INTERVAL, Sandbox};

/// What a trial tells whoever schedules it.
pub trait Pace: Sync {
    /// From here on the trial only waits, and leaves the cores to others.
    fn release_cpu_slot(&self);
    fn hung(&self);
}

/// The trials must have the same steps. Gives an observation for each.
pub async fn perform(
    trials: &[Trial],
    target: &Arc<Target>,
    sandbox: &Arc<Sandbox>,
    pace: &dyn Pace,
) -> Vec<Observation> {
    let mut observations = observe(trials, target, sandbox, pace).await.unwrap_or_else(|error| {
        let trouble = Trouble::Machine(format!("the harness failed: {error:#}"));
        trials.iter().map(|_| Observation::of_trouble(trouble.clone())).collect()
    });
    if sandbox.binary_was_replaced() {
        let cause = "hostcheck's own file was replaced or removed during the run";
        observations
            .iter_mut()
            .for_each(|seen| seen.trouble = Some(Trouble::Machine(cause.into())));
    }
    observations
}

async fn observe(
    trials: &[Trial],
    target: &Arc<Target>,
    sandbox: &Arc<Sandbox>,
    pace: &dyn Pace,
) -> Result<Vec<Observation>> {
    let launch = Launch::build(trials, target, sandbox).await?;
    let capture = Capture::start(&sandbox.capture, launch.folders.root(), launch.mock_addresses());
    let ending = drive(&launch, &capture, target, sandbox, pace).await?;

    // The search takes a core for itself, so it must not share a thread with any mock.
    let _core = sandbox.searches.acquire().await?;
    let (target, sandbox) = (target.clone(), sandbox.clone());
    let search = move || observe::observations(launch, &capture.close(), ending, &target, &sandbox);
    Ok(tokio::task::spawn_blocking(search).await?)
}

/// From the adapter's start until its last process has gone, and the mocks have read all that it sent.
async fn drive(
    launch: &Launch,
    capture: &Capture,
    target: &Target,
    sandbox: &Sandbox,
    pace: &dyn Pace,
) -> Result<Ending> {
    let (setup, trial, journal) =
        (launch.setup_after(&[])?, &launch.first().trial, &launch.first().journal);
    let mut process = launch.folders.adapter_process(&target.subject.adapter, sandbox);
    process.envs(launch.stages.iter().flat_map(|stage| stage.variables()));
    if let Some(browser) = &launch.browser {
        process.envs(browser.variables(sandbox)?);
    }
    let mut link = Link::start(process, launch.journals(), capture).await?;
    link.silence = target.silence.clone();
    if sandbox.debugging.verbose {
        link.keep_lines();
    }

    let mut driver = Driver::new(launch, &mut link, &target.hello, pace);
    let rest_while_waiting = async {
        journal.until(|entries| timing::wait_has_begun(trial, entries)).await;
        pace.release_cpu_slot();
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
    let read_callbacks = async {
        let stages = launch.stages.iter().filter(|stage| stage.trial.logs_in());
        join_all(stages.map(|stage| callback::read_when_due(&stage.journal, capture.mark))).await;
        std::future::pending().await
    };
    let may_start_host = [Operation::Configure, Operation::Connect, Operation::Restart];
    let for_starts =
        may_start_host.map(|operation| target.silence.limit_for(operation, Duration::ZERO));
    let deadline = launch.stretch(timing::trial_limit(trial)) + for_starts.iter().sum::<Duration>();
    let mut driven = tokio::select! {
        driven = driver.take_steps(setup) => driven,
        never = rest_while_waiting => never,
        never = tell_pages => never,
        never = read_callbacks => never,
        () = capture.recording().fails() => Err(anyhow!("the capture failed")),
        () = capture.mark.out_of_time(deadline, false) => Err(anyhow!("the trial took more than {} s", deadline.as_secs())),
    };
    launch.journals().iter().for_each(|journal| _ = journal.record(Event::StepsEnded));
    let steps_ended = Instant::now();
    if driven.is_ok() {
        driven = driver.shut_down().await;
    }
    let configured = driver.configured.take();
    let closed = link.close(capture).await;
    let journals = [launch.journals(), vec![launch.journal.clone()]].concat();
    capture.drain(&journals).await;
    launch.browser.iter().for_each(|browser| _ = browser.tell_pages(pages_told, &launch.stages));

    let driven = driven.and(closed).and_then(|()| {
        let overflowed = journals.iter().any(|journal| journal.overflowed());
        ensure!(!overflowed, "the mocks saw more than {MAX_JOURNAL_BYTES} bytes");
        Ok(())
    });
    if driven.as_ref().is_err_and(anyhow::Error::is::<Hang>) {
        pace.hung();
    }
    let of_adapter = |error: anyhow::Error| Trouble::Adapter(format!("{error:#}"));
    Ok(Ending {
        trouble: driven.err().map(|error| error.downcast().unwrap_or_else(of_adapter)),
        configured,
        steps_ended,
        stderr: link.last_stderr_lines(),
        adapter_lines: link.lines(),
    })
}
