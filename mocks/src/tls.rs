//! A throwaway certificate authority, made once for each process and never stored.

use std::collections::btree_map::{BTreeMap, Entry};
use std::error::Error;
use std::io;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};
use rustls::ServerConfig;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_rustls::TlsAcceptor;

type Authority = CertifiedIssuer<'static, KeyPair>;

const LOOPBACK: [&str; 2] = ["127.0.0.1", "localhost"];
const FIXED: &str = "the certificate parameters are fixed and valid";

static TRUSTED: LazyLock<Authority> = LazyLock::new(|| authority("throwaway").expect(FIXED));
static TRUSTED_PEM: LazyLock<String> = LazyLock::new(|| TRUSTED.pem());
static GOOD: LazyLock<TlsAcceptor> = LazyLock::new(|| issue(&TRUSTED, &LOOPBACK).expect(FIXED));
static FOR_OTHER_NAME: LazyLock<TlsAcceptor> =
    LazyLock::new(|| issue(&TRUSTED, &["elsewhere.test"]).expect(FIXED));
static FROM_UNKNOWN_AUTHORITY: LazyLock<TlsAcceptor> = LazyLock::new(|| {
    authority("unknown").and_then(|unknown| issue(&unknown, &LOOPBACK)).expect(FIXED)
});

/// Why a host must not accept a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum BadCertificate {
    UnknownAuthority,
    OtherName,
}

/// The certificate that a host must trust to reach the mocks over HTTPS.
pub fn authority_pem() -> &'static str {
    &TRUSTED_PEM
}

pub(crate) fn acceptor(fault: Option<BadCertificate>) -> &'static TlsAcceptor {
    match fault {
        None => &GOOD,
        Some(BadCertificate::UnknownAuthority) => &FROM_UNKNOWN_AUTHORITY,
        Some(BadCertificate::OtherName) => &FOR_OTHER_NAME,
    }
}

/// A trusted certificate for `name`, for a client of any protocol.
pub(crate) fn as_anyone(name: &str, offered: &[&[u8]]) -> io::Result<Arc<ServerConfig>> {
    static ISSUED: Mutex<BTreeMap<String, TlsAcceptor>> = Mutex::new(BTreeMap::new());
    let mut config = match ISSUED.lock().entry(name.into()) {
        Entry::Occupied(known) => ServerConfig::clone(known.get().config()),
        Entry::Vacant(new) => {
            let issued = issue(&TRUSTED, &[name]).or(Err(io::ErrorKind::InvalidData))?;
            ServerConfig::clone(new.insert(issued).config())
        }
    };
    config.alpn_protocols = offered.iter().map(|&protocol| protocol.into()).collect();
    // An unread ticket would turn the client's orderly close into a reset.
    config.send_tls13_tickets = 0;
    Ok(config.into())
}

/// The default curve would add 4 ms to every start.
#[allow(deprecated, reason = "a throwaway key on loopback needs no post-quantum algorithm")]
fn new_key() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn authority(name: &str) -> Result<Authority, Box<dyn Error>> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params.distinguished_name.push(DnType::CommonName, format!("hostcheck {name} authority"));
    Ok(CertifiedIssuer::self_signed(params, new_key()?)?)
}

#[allow(deprecated, reason = "ring builds with a C compiler alone")]
fn issue(authority: &Authority, names: &[&str]) -> Result<TlsAcceptor, Box<dyn Error>> {
    let key = new_key()?;
    let mut leaf = CertificateParams::new(Vec::from_iter(names.iter().map(|&name| name.into())))?;
    leaf.use_authority_key_identifier_extension = true;
    let leaf = leaf.signed_by(&key, authority)?;
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into()?)?;
    Ok(TlsAcceptor::from(Arc::new(config)))
}
