//! Observability: show the state, never the secret.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use jiff::Timestamp;
use serde::Serialize;

use super::{Headers, HelperFailure, Scope};
use crate::audit::{AuditEvent, AuditLog};

/// Keeps a helper's status and writes its audit records. Clones share the status.
#[derive(Clone, Debug, Serialize)]
pub struct Observability {
    redacts_command: bool,
    audit_log: Option<AuditLog>,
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
    /// Why its last run gave no headers.
    pub failure: Option<HelperFailure>,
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
        Self { redacts_command: true, audit_log, status: Arc::new(Mutex::new(status)) }
    }

    /// The status now.
    pub fn status(&self) -> Status {
        self.status.lock().expect("no holder panics").clone()
    }

    pub(super) fn refused(&self, scope: &Scope) {
        // Nothing was granted, so a record that cannot be written changes nothing.
        let _ = self.conclude(scope.origin(), Instant::now(), Err(HelperFailure::NotAdmitted));
    }

    pub(super) fn started(&self, scope: &Scope) -> ObservedRun {
        ObservedRun {
            observability: self.clone(),
            origin: Some(scope.origin()),
            started: Instant::now(),
        }
    }

    fn conclude(
        &self,
        origin: String,
        started: Instant,
        names: Result<Vec<String>, HelperFailure>,
    ) -> Result<(), HelperFailure> {
        let failure = names.as_ref().err().copied();
        let admitted = failure != Some(HelperFailure::NotAdmitted);
        let event = AuditEvent::HelperRun {
            admitted,
            outcome: failure.map_or("resolved", Into::into).into(),
            duration_ms: started.elapsed().as_millis() as u64,
            origin: origin.clone(),
            header_names: names.unwrap_or_default(),
        };
        let unrecorded = self.audit_log.as_ref().is_some_and(|log| log.append(event).is_err());
        let failure = failure.or(unrecorded.then_some(HelperFailure::Audit));
        *self.status.lock().expect("no holder panics") = Status {
            configured: true,
            admitted,
            resolved: failure.is_none(),
            at: Some(Timestamp::now()),
            origin: Some(origin),
            failure,
        };
        failure.map_or(Ok(()), Err)
    }
}

/// A run in progress. Dropped unfinished, it is recorded as cancelled.
pub(super) struct ObservedRun {
    observability: Observability,
    /// Taken when the run is concluded.
    origin: Option<String>,
    started: Instant,
}

impl ObservedRun {
    pub async fn finish(
        mut self,
        result: Result<Headers, HelperFailure>,
    ) -> Result<Headers, HelperFailure> {
        let names = result
            .as_ref()
            .map(|headers| headers.names().map(Into::into).collect())
            .map_err(|failure| *failure);
        let concluded = tokio::task::spawn_blocking(move || self.conclude(names)).await;
        concluded.unwrap_or(Err(HelperFailure::Cancelled)).and(result)
    }

    fn conclude(&mut self, names: Result<Vec<String>, HelperFailure>) -> Result<(), HelperFailure> {
        self.origin
            .take()
            .map_or(Ok(()), |origin| self.observability.conclude(origin, self.started, names))
    }
}

impl Drop for ObservedRun {
    fn drop(&mut self) {
        let _ = self.conclude(Err(HelperFailure::Cancelled));
    }
}
