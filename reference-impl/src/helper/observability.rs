//! Observability: show the state, never the secret.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Serialize, Serializer};

use super::{Headers, HelperFailure, Scope};
use crate::Embedding;
use crate::audit::{AuditEvent, AuditLog, Recorder};

/// Keeps a helper's status and writes its audit records. Clones share the status.
#[derive(Clone, Debug, Serialize)]
pub struct Observability {
    redacts_command: bool,
    audit_log: Option<AuditLog>,
    #[serde(skip)]
    recorder: Option<Recorder>,
    #[serde(skip)]
    status: Arc<Mutex<Status>>,
}

/// What last became of a helper.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The server has a helper.
    pub configured: bool,
    /// It was allowed to run.
    pub admitted: bool,
    /// Its last run gave headers.
    pub resolved: bool,
    /// When it was last refused or finished.
    pub at: Option<Timestamp>,
    /// Where its output may go.
    pub origin: Option<String>,
    /// Why its last run gave no headers. It serializes as its [class](HelperFailure::class).
    #[serde(serialize_with = "as_class")]
    pub failure: Option<HelperFailure>,
    /// With which its last run ended. On Linux a signal gives 128 and its number, as in a shell.
    pub exit_code: Option<i32>,
}

fn as_class<S: Serializer>(failure: &Option<HelperFailure>, to: S) -> Result<S::Ok, S::Error> {
    failure.map(HelperFailure::class).serialize(to)
}

impl Default for Observability {
    fn default() -> Self {
        Self::new(None)
    }
}

impl Observability {
    /// With an audit log, output is used only once its run is on record.
    pub fn new(audit_log: Option<AuditLog>) -> Self {
        let status = Status { configured: true, ..Status::default() };
        let (recorder, status) =
            (audit_log.clone().map(Recorder::Log), Arc::new(Mutex::new(status)));
        Self { redacts_command: true, audit_log, recorder, status }
    }

    /// The same, with the application's audit sink if it has one.
    pub fn embedded(audit_log: Option<AuditLog>, embedding: &Embedding) -> Self {
        match &embedding.recorder {
            Some(sink) => Self { recorder: Some(sink.clone()), ..Self::new(None) },
            None => Self::new(audit_log),
        }
    }

    /// The status now.
    pub fn status(&self) -> Status {
        self.status.lock().clone()
    }

    pub(super) fn admitted(&self, scope: &Scope) {
        let status = &mut *self.status.lock();
        (status.admitted, status.origin) = (true, Some(scope.origin()));
        status.failure.take_if(|failure| *failure == HelperFailure::NotAdmitted);
    }

    pub(super) fn refused(&self, scope: &Scope) {
        self.started(scope).abandon(HelperFailure::NotAdmitted);
    }

    pub(super) fn started(&self, scope: &Scope) -> ObservedRun {
        let (observability, origin) = (self.clone(), scope.origin());
        ObservedRun { observability, origin, started: Instant::now(), is_on_record: false }
    }
}

/// A run in progress. Dropped unfinished, it is recorded as cancelled.
pub(super) struct ObservedRun {
    observability: Observability,
    origin: String,
    started: Instant,
    is_on_record: bool,
}

impl ObservedRun {
    pub async fn finish(
        mut self,
        mut result: Result<Headers, HelperFailure>,
        exit_code: Option<i32>,
    ) -> Result<Headers, HelperFailure> {
        let event = self.event(result.as_ref().map_err(|failure| *failure));
        if let Some(recorder) = &self.observability.recorder
            && recorder.record(move || (event, ())).await.is_none()
        {
            result = result.and(Err(HelperFailure::Audit));
        }
        self.show(result.as_ref().err().copied(), exit_code);
        result
    }

    /// Nothing was granted, so nothing waits for this record, and losing it changes nothing.
    fn abandon(&mut self, failure: HelperFailure) {
        let event = self.event(Err(failure));
        if let Some(recorder) = &self.observability.recorder {
            recorder.record_without_waiting(event);
        }
        self.show(Some(failure), None);
    }

    fn event(&mut self, result: Result<&Headers, HelperFailure>) -> AuditEvent {
        self.is_on_record = true;
        AuditEvent::HelperRun {
            admitted: result.err() != Some(HelperFailure::NotAdmitted),
            outcome: result.err().map_or("resolved", HelperFailure::class).into(),
            duration_ms: self.started.elapsed().as_millis() as u64,
            origin: self.origin.clone(),
            header_names: result
                .iter()
                .flat_map(|headers| headers.names())
                .map(Into::into)
                .collect(),
        }
    }

    fn show(&self, failure: Option<HelperFailure>, exit_code: Option<i32>) {
        *self.observability.status.lock() = Status {
            configured: true,
            admitted: failure != Some(HelperFailure::NotAdmitted),
            resolved: failure.is_none(),
            at: Some(Timestamp::now()),
            origin: Some(self.origin.clone()),
            failure,
            exit_code,
        };
    }
}

impl Drop for ObservedRun {
    fn drop(&mut self) {
        if !self.is_on_record {
            self.abandon(HelperFailure::Cancelled);
        }
    }
}
