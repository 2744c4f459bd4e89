//! The reqwest clients. None follows a redirect, and none lets a proxy read a secret.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};

use reqwest::{Client, ClientBuilder};
use rustls::crypto::CryptoProvider;
use rustls_platform_verifier::BuilderVerifierExt;
use url::{Host, Url};

use crate::HttpError;

pub(crate) type MakeBuilder = Arc<dyn Fn() -> ClientBuilder + Send + Sync>;

/// Clones share their connections. Each client is built when it is first needed.
#[derive(Clone, Default)]
pub(crate) struct Network(Arc<Clients>);

#[derive(Default)]
struct Clients {
    builder: Option<AssertUnwindSafe<MakeBuilder>>,
    direct: OnceLock<Client>,
    proxied: OnceLock<Client>,
}

impl Network {
    pub fn from_builder(builder: MakeBuilder) -> Self {
        Self(Arc::new(Clients { builder: Some(AssertUnwindSafe(builder)), ..Clients::default() }))
    }

    /// The same settings, with no connection in common.
    pub fn anew(&self) -> Self {
        self.0.builder.as_ref().map_or_else(Self::default, |own| Self::from_builder(own.0.clone()))
    }

    pub fn client_for(&self, url: &Url) -> Result<&Client, HttpError> {
        let is_direct = !may_use_proxy(url);
        let slot = if is_direct { &self.0.direct } else { &self.0.proxied };
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let builder = match &self.0.builder {
            Some(own) => (own.0)(),
            None => usual_builder()?.user_agent(concat!(
                env!("CARGO_PKG_NAME"),
                "/",
                env!("CARGO_PKG_VERSION")
            )),
        };
        // reqwest would carry all but a few well-known headers across origins.
        let builder = builder.redirect(reqwest::redirect::Policy::none());
        let client = if is_direct { builder.no_proxy() } else { builder }.build()?;
        Ok(slot.get_or_init(|| client))
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Network")
    }
}

/// A proxy reads plain HTTP whole, and its loopback is not this machine's.
fn may_use_proxy(url: &Url) -> bool {
    url.scheme() == "https" && !is_loopback(url)
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        None => true,
    }
}

/// With the application's TLS provider if it has chosen one, and without making that choice for it.
#[allow(deprecated, reason = "ring builds with a C compiler alone")]
fn usual_builder() -> Result<ClientBuilder, HttpError> {
    if CryptoProvider::get_default().is_some() {
        return Ok(Client::builder());
    }
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(BuilderVerifierExt::with_platform_verifier)
        .map_err(|error| HttpError::Tls(error.to_string()))?;
    Ok(Client::builder().tls_backend_preconfigured(tls.with_no_client_auth()))
}

#[test]
fn only_https_to_another_machine_may_use_a_proxy() {
    let may = |url: &str| may_use_proxy(&url.parse().unwrap());
    assert!(may("https://a.test") && may("https://192.0.2.1") && may("https://localhost.test"));
    for url in ["http://a.test", "https://127.0.0.9", "https://[::1]", "https://a.localhost."] {
        assert!(!may(url), "{url}");
    }
}
