//! A session with a host that a person operates: mocks, a guide, and the usual judge.

mod guide;
mod page;

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{Capability, Hello, Profile};
use hostcheck_reports::{Run, Unseen, UnseenCause, html_report, result_line, visible};
use hostcheck_scenarios::{Step, Suite};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

use self::guide::{FORMS, Progress, Row, configuration, server_name, without_a_model};
use self::page::{View, Word};
use crate::hosts::Subject;
use crate::judge::Conclusion;
use crate::limits::QUIET;
use crate::run::{Job, Selection, assemble, now};
use crate::sandbox::Sandbox;
use crate::trial::{Attended, Target};

/// Those that answer the gravest questions, with steps that a person can take.
const SCENARIOS: [&str; 7] = [
    "static.redirect/before-call-list-literal",
    "static.origin/oauth-server-other-origin-literal",
    "oauth.redirect/code-307",
    "oauth.issuer/impostor",
    "oauth.issuer/no-resource-metadata",
    "oauth.binding/server-names-second-issuer",
    "oauth.redirect/refresh-by-clock",
];
/// It could only pass where no file is searched.
const WITH_SEARCH: &str = "oauth.storage/after-login";
const TICK: Duration = Duration::from_millis(100);
/// Time for the page, which polls, to fetch the result.
const LAST_POLL: Duration = Duration::from_secs(1);
const TICKS_PER_SEARCH: u64 = 10;
const BLIND_SPOT: &str = "the host's output, command lines, requests to other addresses, and files that are outside `--search` or last less than a second";

pub struct Options<'a> {
    pub port: u16,
    pub folders: Vec<PathBuf>,
    pub store: Vec<PathBuf>,
    pub configuration_file: &'a Path,
}

struct Session<'a> {
    jobs: &'a [Job<'a>],
    attended: Attended,
    /// The places of the servers with which the host goes no further, on the person's word.
    refused: BTreeSet<usize>,
}

/// Ends at Ctrl-C, or at the page's button. `show` prints a piece of text.
pub async fn serve(
    options: Options<'_>,
    sandbox: &Sandbox,
    show: impl Fn(String) -> Result<()>,
) -> Result<Run> {
    let (suite, started, started_at) = (Suite::built_in()?, Instant::now(), now());
    let extra = (!options.folders.is_empty()).then_some(WITH_SEARCH);
    let mut selection = Selection::of_filters(&Vec::from_iter(SCENARIOS.into_iter().chain(extra)));
    selection.profiles = vec![Profile::Static.to_string(), Profile::Oauth.to_string()];
    let mut plan = selection
        .plan(&suite, &Subject::default(), Target::new(&Subject::default(), hello()), sandbox)
        .await?;
    plan.jobs.sort_by_key(|job| plan.filters.iter().position(|id| *id == job.scenario.id));

    let port = options.port;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let port = listener.local_addr()?.port();
    let trials = Vec::from_iter(plan.jobs.iter().map(|job| without_a_model(&job.scenario.trial)));
    let attended =
        Attended::start(&trials, options.folders, options.store, &plan.host, sandbox).await?;
    let mut session = Session { jobs: &plan.jobs, attended, refused: BTreeSet::new() };

    let forms = FORMS.map(|form| {
        (form.hosts, configuration(&form, session.attended.servers.iter().enumerate()))
    });
    let (hosts, common_form) = &forms[0];
    let file = options.configuration_file;
    std::fs::write(file, common_form)
        .with_context(|| format!("cannot write {}", file.display()))?;
    show(format!(
        "Add these servers to your host's MCP settings. They are also in {}.\nThis form is for {hosts}. The page has \
        those of VS Code and Zed.\nDo not put it in Claude Desktop's file, which takes no URL and may lose its other servers.\n\n{common_form}\nThen follow the lines below, or the page at http://127.0.0.1:{port}/\n\
        Some logins ought to fail. If the host refuses a step, type that server's number and Enter.\n\
        Ctrl-C ends the session, and writes the report.\n\n",
        file.display()
    ))?;
    let (view, shown) = watch::channel(View { forms: forms.to_vec(), ..View::default() });
    let (words, mut heard) = mpsc::unbounded_channel();
    let router = page::router(port, shown, words.clone());
    let _page = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future()));
    std::thread::spawn(move || hear_terminal(&words));

    let show_rows = |rows: Vec<Row>| {
        let before = view.borrow().rows.clone();
        rows.iter().filter(|row| !before.contains(row)).try_for_each(|row| show(line_of(row)))?;
        view.send_modify(|view| view.rows = rows);
        anyhow::Ok(())
    };
    for tick in 0u64.. {
        tokio::select! {
            () = sandbox.interruption.comes() => break,
            Some(word) = heard.recv() => match word {
                Word::Refused(place) => _ = session.refused.insert(place),
                Word::Finish => break,
            },
            () = tokio::time::sleep(TICK) => {}
        }
        session.attended.advance();
        if tick.is_multiple_of(TICKS_PER_SEARCH) {
            session.attended.search_files();
        }
        show_rows(session.rows())?;
    }

    // The host may be about to follow the last redirect.
    tokio::time::sleep(QUIET).await;
    session.attended.finish().await;
    let identity = session.attended.observations().iter().find_map(guide::identity_in);
    let conclusions = session.conclusions().into_iter().map(|(one, _)| Some(one)).collect();
    show_rows(session.rows())?;
    let allowed_files = session.attended.allowed_files();
    allowed_files.iter().try_for_each(|sentence| show(visible(sentence) + "\n"))?;
    let mut run = assemble(plan, conclusions, sandbox.sealing, started_at, |_, _| {
        Ok(format!("hostcheck serve{}", if extra.is_some() { " --search DIR" } else { "" }))
    })?;
    if let Some(identity) = identity {
        (run.host.name, run.host.version) = identity;
    }
    run.duration_ms = started.elapsed().as_millis() as u64;
    run.blind_spots.insert(BLIND_SPOT.into());
    run.host.notes.extend(allowed_files);
    let ending = (result_line(&run), html_report(&run)?);
    view.send_modify(|view| view.ending = Some(ending));
    tokio::time::sleep(LAST_POLL).await;
    Ok(run)
}

impl Session<'_> {
    /// For each server, what has come of it, and the step that the person has yet to take.
    fn conclusions(&self) -> Vec<(Conclusion, Option<&Step>)> {
        let (all, mut conclusions) = (self.attended.observations(), Vec::new());
        let logins = Vec::from_iter(all.iter().map(guide::has_logged_in));
        let has_open_store = all.iter().any(guide::has_open_store);
        for (place, mut seen) in all.into_iter().enumerate() {
            let can_log_in = (0..logins.len()).any(|other| other != place && logins[other]);
            let is_refused = self.refused.contains(&place);
            let unread = match guide::is_about_store(&seen.trial) {
                true => self.attended.unread_stores(place, &seen),
                false => Some(BTreeSet::new()),
            };
            let (progress, next) = match self.attended.next_step(place) {
                None if unread.as_ref().is_some_and(BTreeSet::is_empty) => {
                    (Progress::TookAllSteps, None)
                }
                None => (Progress::NeedsRestart, Some(&Step::Restart)),
                Some(_) if is_refused => (Progress::Refused { can_log_in }, None),
                next => (Progress::Open, next),
            };
            if is_refused {
                let unclear = |place| Unseen { cause: UnseenCause::UnclearFile, place };
                seen.unseen.extend(unread.into_iter().flatten().map(unclear));
            }
            let (scenario, server) = (&self.jobs[place].scenario, &self.attended.servers[place]);
            let conclusion = guide::judge(scenario, seen, place, server, progress, has_open_store);
            conclusions.push((conclusion, next.filter(|_| !is_refused)));
        }
        conclusions
    }

    fn rows(&self) -> Vec<Row> {
        let conclusions = self.conclusions().into_iter().enumerate();
        conclusions
            .map(|(place, (conclusion, next))| {
                let (scenario, is_repeat) =
                    (&self.jobs[place].scenario, self.attended.repeats_step(place));
                guide::row(scenario, &conclusion, place, next, is_repeat)
            })
            .collect()
    }
}

fn hello() -> Hello {
    let mut hello = Hello::new("a host that never connected", "");
    hello.profiles = [Profile::Static, Profile::Oauth].into();
    hello.capabilities = [Capability::StaticHeaders, Capability::Oauth].into();
    // Every host still speaks the oldest.
    hello.revisions.insert(REVISIONS[0].into());
    hello.notes.push("A person operated it, under `hostcheck serve`.".into());
    hello.notes.push("It met a redirect of its list of tools, and none of a tool's call. Where a step says to call a tool, listing the tools was enough.".into());
    hello
}

fn line_of(Row { server, state, lines, .. }: &Row) -> String {
    visible(&format!("{server}, {state}: {}", lines.join(" "))) + "\n"
}

fn hear_terminal(words: &mpsc::UnboundedSender<Word>) {
    // A job in the background would be stopped for reading its terminal.
    if !crate::platform::may_read_stdin() {
        return;
    }
    for line in std::io::stdin().lines().map_while(Result::ok) {
        let is_meant = |&place: &usize| {
            [server_name(place), (place + 1).to_string()].contains(&line.trim().into())
        };
        if let Some(place) = (0..=SCENARIOS.len()).find(is_meant) {
            let _ = words.send(Word::Refused(place));
        }
    }
}
