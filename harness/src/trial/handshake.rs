//! The first exchange with an adapter.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_mocks::current::{Journal, REVISIONS, STATELESS_REVISION};
use hostcheck_protocol::current::{Hello, Request, VERSION};
use hostcheck_reports::current::clip;
use tokio_util::task::AbortOnDropHandle;

use super::link::Link;
use crate::limits;
use crate::sandbox::{Folders, Surroundings};

const MAX_STDERR_LINE_BYTES: usize = 400;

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
            let mut link = Link::start(process, &Journal::default(), Box::new(|_| {}))?;
            let asked = link.ask(Request::Hello { protocol: VERSION }, limits::HELLO).await;
            asked.and(link.close().await).map_err(|error| {
                let stderr = link.last_stderr_lines();
                let lines = stderr
                    .iter()
                    .map(|line| format!("\n  stderr: {}", clip(line, MAX_STDERR_LINE_BYTES)));
                anyhow::anyhow!("{error:#}{}", lines.collect::<String>())
            })?;
            link.hello().context("the adapter's answer to `hello` has no `hello` field")
        }));
        let hello = tokio::select! {
            hello = greeting => hello??,
            () = surroundings.interruption.comes() => bail!("interrupted"),
        };
        if let Some(fault) = hello.declaration_fault() {
            bail!("in the adapter's `declares`, {fault}");
        }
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
