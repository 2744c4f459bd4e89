//! From a launch that has ended, and its capture, to an observation for each of its trials.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Instant;

use hostcheck_mocks::current::{Entry, Event, Place};
use hostcheck_protocol::current::Operation;
use hostcheck_search::Scanner;

use super::Target;
use super::exhibits::Exhibits;
use super::file_roles::{Configured, FileRoles, NamedFiles, StoreEvidence};
use super::launch::Launch;
use super::sightings::{CaptureSearch, texts_in};
use crate::capture::{Channel, Closed, Failure};
use crate::hosts::sdks_among;
use crate::judge::{AdapterLine, Observation, Trouble, credentials_in};
use crate::sandbox::Sandbox;

const MAX_COMMAND_BYTES: u64 = 256 * 1024;

/// What is known of a launch beside its journals and its capture.
pub struct Ending {
    pub trouble: Option<Trouble>,
    /// `None` if the launch broke off first.
    pub configured: Option<Configured>,
    pub steps_ended: Instant,
    pub stderr: Vec<String>,
    pub adapter_lines: Vec<AdapterLine>,
}

/// It blocks for as long as the search takes.
pub fn observations(
    mut launch: Launch,
    closed: &Closed,
    ending: Ending,
    target: &Target,
    sandbox: &Sandbox,
) -> Vec<Observation> {
    launch.learn_verifiers(|| texts_in(closed));
    super::callback::note_printed_errors(&launch, closed);
    target.sdks.lock().extend(sdks_among(closed.files.read.keys().map(PathBuf::as_path)));
    let root = launch.folders.root();
    let drafts = closed.files.drafts();
    target.drafts.lock().extend(drafts);
    let configured = ending.configured.unwrap_or_else(|| {
        Configured::read(Default::default(), NamedFiles::default(), Vec::new(), root)
    });
    let known = target.stores.lock().clone();
    let is_first_login = launch.first().trial.logs_in() && !target.login_terms.initialized();
    let evidence = StoreEvidence {
        tokens: launch.tokens(),
        known: &known,
        keeps_first_login: is_first_login && !launch.first().journal.read(loses_login_at_restart),
        steps_ended: ending.steps_ended,
        sees_reads: sandbox.capture.can_tap,
    };
    let roles = FileRoles::new(closed, &configured, evidence, &launch.search, root);
    let is_interrupted = || sandbox.interruption.has_come();
    let scanner = Scanner::new(&launch.search).skipping(&target.known_pages, launch.began);
    let (captured, unseen) =
        CaptureSearch::new(&launch, closed, roles).run(scanner, &is_interrupted);
    let (sightings, too_long) = launch.sightings(captured);

    let trouble = match &closed.recorded.failure {
        Some(failure @ Failure::TooMuch) => Some(Trouble::Adapter(failure.to_string())),
        Some(failure @ Failure::NoRoom(_)) => Some(Trouble::Machine(failure.to_string())),
        None => ending.trouble,
    };
    let exhibits = Exhibits::of(&launch, &configured, &closed.commands, target.subject.is_built_in);
    let mut users_own = BTreeSet::new();
    if !target.subject.is_built_in {
        users_own = credentials_among(closed, &configured);
        // Two keys of one vendor begin alike, so one may be found as the value of a variable of `--env`.
        let is_made_up = |name: &String| launch.is_made_up(name);
        users_own.retain(|value| {
            let is_passed = sandbox.passed.iter().any(|(_, passed)| passed == value);
            !is_passed && !launch.search.find(value.as_bytes()).keys().any(is_made_up)
        });
    }

    let mut observations = Vec::new();
    for (mut stage, sightings) in std::mem::take(&mut launch.stages).into_iter().zip(sightings) {
        users_own.iter().for_each(|value| stage.values.hide(value));
        observations.push(Observation {
            hello: target.hello.clone(),
            exhibits: exhibits.for_stage(&stage),
            unseen: &unseen | &too_long,
            entries: stage.journal.entries(),
            sightings,
            closed_ports: closed.closed_ports.clone(),
            has_lost_port: closed.has_lost_port,
            trouble: trouble.clone(),
            stderr: stage.values.own_lines(&ending.stderr),
            adapter_lines: ending.adapter_lines.clone(),
            kept: sandbox.debugging.keep.then(|| launch.folders.root().to_owned()),
            end_ms: stage.journal.ms_at(ending.steps_ended),
            duration_ms: launch.began.elapsed().as_millis() as u64,
            launch: Vec::new(),
            trial: stage.trial,
            values: stage.values,
        });
    }
    observations
}

/// Such a host has no store, whatever it reads back.
fn loses_login_at_restart(entries: &[Entry]) -> bool {
    let is_restart =
        |entry: &Entry| matches!(entry.event, Event::Asked { operation: Operation::Restart, .. });
    let has_token = |entry: &Entry| {
        matches!(&entry.event, Event::Request(request)
            if request.place == Place::Server && request.header("authorization").next().is_some())
    };
    entries.iter().position(is_restart).is_some_and(|at| !entries[at..].iter().any(has_token))
}

/// In the host's configuration, and in the command lines and environments of its programs.
fn credentials_among(closed: &Closed, configured: &Configured) -> BTreeSet<String> {
    let mut texts = Vec::from_iter(configured.originals.values().map(|file| file.content.clone()));
    for stream in &closed.recorded.streams {
        if matches!(stream.to, Channel::CommandLine { .. } | Channel::Environment { .. }) {
            texts.push(closed.recorded.start_of(stream, MAX_COMMAND_BYTES));
        }
    }
    texts.iter().flat_map(|text| credentials_in(&String::from_utf8_lossy(text))).collect()
}
