//! What an application may supply in place of this library's own choices.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crate::audit::{AuditSink, Recorder};
use crate::network::{MakeBuilder, Network};

/// The default has this library's name and HTTP client, and no audit sink.
#[derive(Clone, Debug)]
pub struct Embedding {
    pub(crate) name: String,
    pub(crate) version: String,
    issuer: Option<String>,
    pub(crate) recorder: Option<Recorder>,
    pub(crate) network: Network,
}

impl Default for Embedding {
    fn default() -> Self {
        Self::named(env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION"))
    }
}

impl Embedding {
    /// The program's name and version, as MCP servers and OAuth servers are told them.
    pub fn named(name: impl Into<String>, version: impl Into<String>) -> Self {
        let (name, version) = (name.into(), version.into());
        Self { name, version, issuer: None, recorder: None, network: Network::default() }
    }

    /// Who an audit record says minted a context. By default that is `NAME/VERSION`.
    pub fn with_issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Takes the audit records, in place of an audit log.
    pub fn with_audit_sink(self, sink: impl AuditSink + 'static) -> Self {
        Self { recorder: Some(Recorder::Sink(AssertUnwindSafe(Arc::new(sink)))), ..self }
    }

    /// Starts each HTTP client from your builder, which then also decides about TLS. Redirects are
    /// always turned off, and so are proxies for plain HTTP and for loopback.
    pub fn with_client_builder(
        self,
        builder: impl Fn() -> reqwest::ClientBuilder + Send + Sync + 'static,
    ) -> Self {
        Self { network: Network::from_builder(Arc::new(builder) as MakeBuilder), ..self }
    }

    pub(crate) fn issuer(&self) -> String {
        self.issuer.clone().unwrap_or_else(|| format!("{}/{}", self.name, self.version))
    }
}
