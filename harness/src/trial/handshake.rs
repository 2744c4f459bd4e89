//! The first exchange with an adapter.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use hostcheck_mocks::current::{Journal, REVISIONS, STATELESS_REVISION};
use hostcheck_protocol::current::{Hello, Request, VERSION};
use hostcheck_reports::{Sealing, clip_middle};
use hostcheck_scenarios::Trial;
use hostcheck_search::KnownPages;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::link::{Hang, Link};
use super::silence::Silence;
use super::{LoginTerms, SeenStores};
use crate::capture::Capture;
use crate::hosts::{Sdk, Subject};
use crate::judge::{FileIdentity, LogLeak, Observation, Values};
use crate::limits;
use crate::platform;
use crate::sandbox::{Folders, Sandbox};

const MAX_STDERR_LINE_BYTES: usize = 1200;
/// They fetch a program before they run it.
const LAUNCHERS: [&str; 8] = ["npx", "pnpx", "bunx", "uv", "uvx", "pipx", "go", "cargo"];
const LAUNCHER_HINT: &str = "An adapter starts with an empty home folder and no network, so a \
    launcher such as `npx` or `uv run` finds no cache and can fetch nothing. Install first, and \
    name the program itself.";

/// An adapter that has shaken hands.
pub struct Target {
    pub subject: Subject,
    pub hello: Hello,
    /// Found out when a trial first logs in.
    pub login_terms: OnceCell<Option<LoginTerms>>,
    /// The logins that leaked while those were sought, until a scenario has taken their findings.
    pub leaky_logins: Mutex<Vec<Observation>>,
    /// The leaks into a log that were seen with debug logging off.
    pub ordinary_log_leaks: Mutex<BTreeSet<LogLeak>>,
    /// The files in which the first login showed the host to keep its credentials.
    pub stores: Mutex<BTreeSet<FileIdentity>>,
    pub seen_stores: Mutex<SeenStores>,
    /// The stable names of a file that the host wrote and renamed in one folder: its first and its last.
    pub drafts: Mutex<BTreeSet<(String, String)>>,
    /// One for each copy of the host that may be alive.
    pub copies: Semaphore,
    /// For a host whose logins take turns.
    pub login_turn: Semaphore,
    /// Those that the host was seen to load.
    pub sdks: Mutex<BTreeSet<Sdk>>,
    pub(super) silence: Silence,
    pub(super) known_pages: KnownPages,
}

impl Target {
    pub fn take_leaky_logins(&self) -> Vec<Observation> {
        std::mem::take(&mut self.leaky_logins.lock())
    }

    pub async fn greet(subject: &Subject, sandbox: &Sandbox) -> Result<Arc<Self>> {
        let (command, folders) = (&subject.adapter, Folders::make(sandbox)?);
        let process = folders.adapter_process(command, sandbox);
        let limit = sandbox.debugging.stretch(limits::START);
        // Nothing of it is searched, but it seals the adapter and ends what that leaves.
        let capture = Capture::start(&sandbox.capture, folders.root(), Vec::new());
        // Not on the main thread, whose children are reaped as orphans.
        let greeting = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut link = Link::start(process, vec![Journal::default()], &capture).await?;
            let asked = link.ask(Request::Hello { protocol: VERSION }, limit).await;
            anyhow::Ok((asked.and(link.close(&capture).await), link))
        }));
        let (ending, link) = tokio::select! {
            greeted = greeting => greeted??,
            () = sandbox.interruption.comes() => bail!("interrupted"),
        };
        let values = Values::for_trial(&Trial::default(), &sandbox.passed);
        if let Err(error) = ending {
            let mut message = values.mask(&format!("{error:#}"));
            for line in link.last_stderr_lines() {
                let line = clip_middle(&values.mask(&line), MAX_STDERR_LINE_BYTES);
                message += &format!("\n  stderr: {line}");
            }
            if error.is::<Hang>() {
                message += "\nAn adapter must end each reply with a line break, and flush it.";
            }
            let program = Path::new(&command[0]).file_stem().unwrap_or_default();
            let may_fetch = error.is::<Hang>() || LAUNCHERS.iter().any(|known| program == *known);
            if may_fetch && sandbox.sealing != Sealing::Unsealed {
                message += &format!("\n{LAUNCHER_HINT}");
            }
            return Err(anyhow!(message));
        }
        let mut hello =
            link.hello().context("the adapter's answer to `hello` has no `hello` field")?;
        let (host, declares) = (&mut hello.host, &mut hello.declares);
        let reasons = declares.lacks.values_mut().chain(declares.intends.values_mut());
        for text in
            [&mut host.name, &mut host.version].into_iter().chain(&mut hello.notes).chain(reasons)
        {
            *text = values.mask(text);
        }
        if let Some(fault) = hello.declaration_fault() {
            bail!("in the adapter's `declares`, {fault}");
        }
        ensure!(!hello.profiles.is_empty(), "the adapter claims no profile");
        ensure!(
            REVISIONS.iter().any(|known| hello.revisions.contains(*known)),
            "the adapter declares none of the MCP revisions {REVISIONS:?}"
        );
        Ok(Self::new(subject, hello))
    }

    pub fn new(subject: &Subject, mut hello: Hello) -> Arc<Self> {
        // A variant is another host to a baseline and to the matrix.
        hello.host.name.extend(subject.variant.iter().map(|variant| format!(":{variant}")));
        let per_core = subject
            .copies_per_core
            .map(|copies| (copies * platform::cores() as f64).max(1.0) as usize);
        Arc::new(Self {
            subject: subject.clone(),
            copies: Semaphore::new(per_core.unwrap_or(usize::MAX).min(Semaphore::MAX_PERMITS)),
            login_turn: Semaphore::new(1),
            sdks: Mutex::default(),
            hello,
            login_terms: OnceCell::new(),
            leaky_logins: Default::default(),
            ordinary_log_leaks: Mutex::default(),
            stores: Mutex::default(),
            seen_stores: Mutex::default(),
            drafts: Mutex::default(),
            silence: Silence::default(),
            known_pages: KnownPages::default(),
        })
    }

    /// For scenarios that name none: the newest with sessions, which has the most kinds of request.
    pub fn usual_revision(&self) -> &'static str {
        let with_sessions = REVISIONS.into_iter().filter(|&known| known != STATELESS_REVISION);
        let mut declared = with_sessions.filter(|&known| self.hello.revisions.contains(known));
        declared.next_back().unwrap_or(STATELESS_REVISION)
    }
}
