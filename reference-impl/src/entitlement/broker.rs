//! The broker: looks up the current account's access and mints the context.

use std::time::Duration;

use http::StatusCode;
use jiff::Timestamp;
use rmcp::model::JsonObject;
use secrecy::ExposeSecret;
use serde_json::Value;
use url::Url;

use super::{Access, Accounts, CallFacts, Dialect, Eligible, Identity};
use crate::audit::{AuditEvent, AuditLog, Recorder};
use crate::http::read_body;
use crate::{Embedding, HttpError};

const DEADLINE: Duration = Duration::from_millis(2500);
const MAX_ANSWER_BYTES: usize = 1_048_576;

/// A caller's `_meta` without the caller's copy of the context.
#[derive(Debug)]
pub struct StrippedMeta {
    meta: JsonObject,
    context_key: String,
}

/// A context that a [`Broker`] made for one call.
#[derive(Debug)]
pub struct Minted(Value);

impl StrippedMeta {
    /// Removes the caller's copy, and keeps the rest.
    pub fn new(mut meta: JsonObject, dialect: &Dialect) -> Self {
        meta.remove(&dialect.context_key);
        Self { meta, context_key: dialect.context_key.clone() }
    }

    /// The `_meta` for a call that gets no context.
    pub fn into_meta(self) -> JsonObject {
        self.meta
    }

    /// The `_meta` for an eligible call.
    pub fn attach(mut self, context: Minted) -> JsonObject {
        self.meta.insert(self.context_key, context.0);
        self.meta
    }
}

/// Mints contexts. It keeps no answer, so a revoked grant is gone from the next call.
#[derive(Debug)]
pub struct Broker {
    client: reqwest::Client,
    lookup_url: String,
    dialect: Dialect,
    accounts: Accounts,
    recorder: Option<Recorder>,
    issuer: String,
}

impl Broker {
    /// With an audit log, a context that cannot be recorded is unknown.
    pub fn new(
        backend: &Url,
        dialect: Dialect,
        accounts: Accounts,
        audit_log: Option<AuditLog>,
    ) -> Result<Self, HttpError> {
        Self::embedded(backend, dialect, accounts, audit_log, &Embedding::default())
    }

    /// The same, with the application's client builder, issuer and audit sink.
    pub fn embedded(
        backend: &Url,
        dialect: Dialect,
        accounts: Accounts,
        audit_log: Option<AuditLog>,
        embedding: &Embedding,
    ) -> Result<Self, HttpError> {
        Ok(Self {
            client: embedding.network.anew().client_for(backend)?.clone(),
            lookup_url: format!(
                "{}{}",
                backend.as_str().trim_end_matches('/'),
                dialect.lookup_path
            ),
            dialect,
            accounts,
            recorder: embedding.recorder.clone().or(audit_log.map(Recorder::Log)),
            issuer: embedding.issuer(),
        })
    }

    /// The `_meta` to send with a call: the caller's, stripped, with a context if it is eligible.
    pub async fn prepare(&self, caller_meta: JsonObject, call: &CallFacts<'_>) -> JsonObject {
        let stripped = StrippedMeta::new(caller_meta, &self.dialect);
        match Eligible::check(call, &self.dialect) {
            Some(proof) => stripped.attach(self.mint(proof).await),
            None => stripped.into_meta(),
        }
    }

    /// Never fails: every doubt gives a context that says unknown.
    pub async fn mint(&self, proof: Eligible) -> Minted {
        let (identity, identity_version) = self.accounts.current();
        let started_at = Timestamp::now();
        let found = tokio::time::timeout(DEADLINE, self.look_up(&identity)).await.ok().flatten();
        let (finished_at, issuer) = (Timestamp::now(), self.issuer.clone());
        let (accounts, conditions) = (self.accounts.clone(), proof.conditions);
        let decide = move || {
            let is_current = accounts.current().1 == identity_version;
            let access = found.filter(|_| is_current).unwrap_or(Access::Unknown);
            let event = AuditEvent::Context {
                issuer,
                conditions: conditions.map(Into::into).into(),
                status: access.status().into(),
                identity_version,
                started_at,
                finished_at,
            };
            (event, access)
        };
        let access = match &self.recorder {
            Some(recorder) => Self::decide_on_record(recorder, decide).await,
            None => decide().1,
        };
        Minted(access.to_context(&self.dialect))
    }

    /// If the identity changes even while the record is written, a second one says what was sent.
    async fn decide_on_record(
        recorder: &Recorder,
        decide: impl FnOnce() -> (AuditEvent, Access) + Clone + Send + 'static,
    ) -> Access {
        let Some(recorded) = recorder.record(decide.clone()).await else { return Access::Unknown };
        let (event, now) = decide();
        if now.status() != recorded.status() {
            recorder.record(move || (event, ())).await;
        }
        now
    }

    async fn look_up(&self, identity: &Identity) -> Option<Access> {
        let Identity::User { account_id, token, .. } = identity else { return None };
        if account_id.trim().is_empty() {
            return None;
        }
        let request = self.client.get(&self.lookup_url).bearer_auth(token.expose_secret());
        let response =
            request.header(&self.dialect.account_header, account_id).send().await.ok()?;
        if response.status() != StatusCode::OK {
            return None;
        }
        Some(Access::from_answer(&read_body(response, MAX_ANSWER_BYTES).await.ok()?))
    }
}
