//! Writes audit records, and never waits for one on the executor's thread.

use std::fmt;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use super::{AuditEvent, AuditLog, LOCK_PATIENCE};

/// An application's own place for audit records.
pub trait AuditSink: Send + Sync {
    /// Returns once the record is durable. It may block. After an error, what the record describes
    /// is not used.
    fn record(&self, event: AuditEvent) -> io::Result<()>;
}

#[derive(Debug)]
pub(crate) enum Recorder {
    Log(AuditLog),
    Sink(AssertUnwindSafe<Arc<dyn AuditSink>>),
}

impl Recorder {
    /// Runs `decide` once nothing is left to wait for, so that the record is not out of date.
    /// Gives its decision if that is on record.
    pub async fn record<T: Send + 'static>(
        &self,
        decide: impl FnOnce() -> (AuditEvent, T) + Send + 'static,
    ) -> Option<T> {
        let recorder = self.clone();
        tokio::task::spawn_blocking(move || recorder.write(decide)).await.ok()?.ok()
    }

    /// For code that cannot await. A log whose lock is free is written at once, so that a host which
    /// is ending does not lose the record.
    pub fn record_without_waiting(&self, event: AuditEvent) {
        if let Self::Log(log) = self
            && let Ok(turn) = log.lock(Duration::ZERO)
        {
            if let Ok(file) = log.write_in_turn(turn, event) {
                let _ = std::thread::Builder::new().spawn(move || file.sync_data());
            }
            return;
        }
        let recorder = self.clone();
        let _ = std::thread::Builder::new().spawn(move || recorder.write(|| (event, ())));
    }

    fn write<T>(&self, decide: impl FnOnce() -> (AuditEvent, T)) -> io::Result<T> {
        match self {
            Self::Log(log) => {
                let turn = log.lock(LOCK_PATIENCE)?;
                let (event, decision) = decide();
                log.write_in_turn(turn, event)?.sync_data()?;
                Ok(decision)
            }
            Self::Sink(sink) => {
                let (event, decision) = decide();
                sink.record(event).map(|()| decision)
            }
        }
    }
}

impl Clone for Recorder {
    fn clone(&self) -> Self {
        match self {
            Self::Log(log) => Self::Log(log.clone()),
            Self::Sink(sink) => Self::Sink(AssertUnwindSafe(sink.0.clone())),
        }
    }
}

impl fmt::Debug for dyn AuditSink {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("AuditSink")
    }
}
