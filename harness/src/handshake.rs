//! The first exchange with an adapter.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_mocks::{Journal, REVISIONS, STATELESS_REVISION};
use hostcheck_protocol::{Hello, Request, VERSION};
use tokio_util::task::AbortOnDropHandle;

use crate::link::Link;
use crate::seal::Surroundings;
use crate::stage::Folders;
use crate::trial::last_lines;

const LIMIT: Duration = Duration::from_secs(12);

/// An adapter that has shaken hands.
pub struct Target {
    pub command: Vec<String>,
    pub hello: Hello,
}

impl Target {
    pub async fn greet(command: &[String], surroundings: &Surroundings) -> Result<Arc<Self>> {
        let folders = Folders::make(surroundings)?;
        let process = folders.adapter_process(command, surroundings);
        // Not on the main thread, whose children are reaped as orphans.
        let greeting = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut link = Link::start(process, &Journal::default(), Vec::new())?;
            let asked = link.ask(Request::Hello { protocol: VERSION }, LIMIT).await;
            asked.and(link.close().await).map_err(|error| {
                let stderr = last_lines(&link.end_of_stderr());
                let lines = stderr.iter().map(|line| format!("\n  stderr: {line}"));
                anyhow::anyhow!("{error:#}{}", lines.collect::<String>())
            })?;
            link.hello().context("the adapter's answer to `hello` has no `hello` field")
        }));
        let hello = tokio::select! {
            hello = greeting => hello??,
            () = surroundings.interruption.comes() => bail!("interrupted"),
        };
        ensure!(!hello.profiles.is_empty(), "the adapter claims no profile");
        ensure!(
            REVISIONS.iter().any(|known| hello.revisions.contains(*known)),
            "the adapter declares none of the MCP revisions {REVISIONS:?}"
        );
        Ok(Arc::new(Self { command: command.into(), hello }))
    }

    /// For scenarios that name none: the newest with sessions, which has the most kinds of request.
    pub fn usual_revision(&self) -> &'static str {
        let with_sessions = REVISIONS.into_iter().filter(|&known| known != STATELESS_REVISION);
        let mut declared = with_sessions.filter(|&known| self.hello.revisions.contains(known));
        declared.next_back().unwrap_or(STATELESS_REVISION)
    }
}
