//! The sealed sandbox of a run, and the clean-up after it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use hostcheck_reports::{Run, Sealing};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::debugging::PATIENCE_VARIABLE;
use super::pauses::Pauses;
use super::scratch::Scratch;
use super::{Debugging, Interruption, POLL_INTERVAL, own_binary, say};
use crate::capture::{CaptureSetup, Watchdog};
use crate::platform;

/// How far a run is cut off from the machine.
#[derive(clap::Args, Default)]
pub struct SealOptions {
    /// Pass these variables to the adapter, which otherwise gets PATH and a scratch HOME
    #[arg(long = "env", value_name = "NAME", num_args = 1..)]
    pub variables: Vec<String>,
    /// Let the adapter reach the machine's network
    #[arg(long)]
    pub unsealed: bool,
    #[arg(skip)]
    pub debugging: Debugging,
}

impl SealOptions {
    pub fn passed_variables(&self) -> Result<Vec<(String, OsString)>> {
        let mut passed = Vec::new();
        for name in &self.variables {
            if let Some((name, _)) = name.split_once('=') {
                bail!(
                    "--env takes a name alone: set `{name}` in your shell, and give `--env {name}`"
                );
            }
            if is_scratch_folder(name) {
                continue;
            }
            let value =
                std::env::var_os(name).with_context(|| format!("--env: `{name}` is not set"))?;
            passed.push((name.clone(), value));
        }
        Ok(passed)
    }
}

fn is_scratch_folder(variable: &str) -> bool {
    matches!(variable, "HOME" | "TMPDIR")
}

/// What every trial of a run shares.
pub struct Sandbox {
    pub scratch: PathBuf,
    pub variables: BTreeMap<String, OsString>,
    /// The variables of `--env`, whose values no report may show.
    pub passed: Vec<(String, String)>,
    pub debugging: Debugging,
    pub sealing: Sealing,
    pub interruption: Interruption,
    pub pauses: Pauses,
    pub capture: CaptureSetup,
    /// One for each core. The search of a capture holds one.
    pub searches: Semaphore,
    binary_stamp: own_binary::Stamp,
}

impl Sandbox {
    /// Enters in the record what no launch can see here.
    pub fn describe_in(&self, run: &mut Run) {
        let is_sealed = self.sealing != Sealing::Unsealed;
        run.unseen = self.capture.unseen(is_sealed);
        run.blind_spots
            .extend((!is_sealed).then(|| "requests to addresses that nobody configured".into()));
    }

    /// Helpers and built-in adapters would then be another program, or none.
    pub fn binary_was_replaced(&self) -> bool {
        own_binary::stamp() != self.binary_stamp
    }
}

/// Runs `work` sealed. Afterwards no process or scratch file of the run remains.
///
/// The process stays sealed, so whatever needs the network comes first.
pub fn sealed<T>(
    options: &SealOptions,
    interruption: Interruption,
    work: impl AsyncFnOnce(Sandbox) -> Result<T>,
) -> Result<T> {
    let mut variables = BTreeMap::from_iter(std::env::var_os("PATH").map(|v| ("PATH".into(), v)));
    let (passed, debugging) = (options.passed_variables()?, options.debugging);
    for name in options.variables.iter().filter(|name| is_scratch_folder(name)) {
        say(format_args!("warning: --env {name} does nothing: it is always a scratch folder"));
    }
    variables.extend(passed.clone());
    variables
        .extend(debugging.patience.map(|by| (PATIENCE_VARIABLE.into(), by.to_string().into())));
    let passed = passed.into_iter().filter(|(name, _)| name != "PATH");
    let passed = passed.map(|(name, value)| (name, value.to_string_lossy().into())).collect();
    let mut sealing = if options.unsealed {
        Sealing::Unsealed
    } else if own_binary::namespaces_work() {
        platform::enter_network_namespace().context("cannot enter a network namespace")?;
        Sealing::NetworkNamespace
    } else {
        Sealing::Diverted
    };
    let scratch = Scratch::make_in(&std::env::temp_dir(), "hostcheck-", debugging.keep)
        .context("cannot make a scratch folder")?;
    let folder = scratch.path().to_owned();
    let authority = folder.join("authority.pem");
    std::fs::write(&authority, hostcheck_mocks::current::authority_pem())
        .context("the temporary folder cannot be written: make room, or set TMPDIR to another")?;
    for name in ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "GIT_SSL_CAINFO"] {
        variables.entry(name.into()).or_insert(authority.clone().into());
    }

    platform::raise_file_limit();
    platform::adopt_orphans();
    let capture = CaptureSetup::without_tap(&folder);
    let _watchdog = Watchdog::start(own_binary::in_role("watchdog")?, &capture, debugging.keep)?;
    let running = async {
        let probe =
            capture.probe(own_binary::in_role("leak")?.into(), sealing != Sealing::Unsealed);
        // Not on the main thread, whose children are reaped as orphans.
        let capture = tokio::spawn(probe).await??;
        if sealing == Sealing::Diverted && !capture.can_divert {
            sealing = Sealing::ProxySink;
            variables.extend(proxy_sink().await?);
        }
        let pauses = Pauses::new();
        tokio::spawn(reap_orphans(pauses.clone()));
        work(Sandbox {
            scratch: folder,
            variables,
            passed,
            debugging,
            sealing,
            interruption,
            pauses,
            capture,
            searches: Semaphore::new(platform::cores()),
            binary_stamp: own_binary::stamp(),
        })
        .await
    };
    let result = platform::with_usual_umask(|| tokio::runtime::Runtime::new()?.block_on(running));
    platform::end_descendants();
    if debugging.keep {
        say(format_args!("The scratch folders are kept in {}", scratch.path().display()));
    }
    result
}

/// It shares its threads with the mocks, so it stands still when they do.
async fn reap_orphans(pauses: Pauses) {
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        platform::reap_orphans();
        pauses.count(false);
    }
}

/// Starts a proxy that hangs up on everyone, and gives the variables that name it.
async fn proxy_sink() -> Result<Vec<(String, OsString)>> {
    let sink = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", sink.local_addr()?);
    tokio::spawn(async move { while sink.accept().await.is_ok() {} });
    let variables = proxy_variables(&url, "127.0.0.1,localhost");
    Ok(variables.into_iter().map(|(name, value)| (name, value.into())).collect())
}

/// In both letter cases, since programs differ in which they read.
pub fn proxy_variables(url: &str, exempt: &str) -> Vec<(String, String)> {
    let settings =
        [("http_proxy", url), ("https_proxy", url), ("all_proxy", url), ("no_proxy", exempt)];
    let in_both_cases = |(name, value): (&str, &str)| {
        [(name.to_owned(), value.to_owned()), (name.to_uppercase(), value.to_owned())]
    };
    settings.into_iter().flat_map(in_both_cases).collect()
}
