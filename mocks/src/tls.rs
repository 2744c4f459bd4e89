//! A throwaway certificate authority, made once for each process and never stored.

use std::error::Error;
use std::sync::{Arc, LazyLock};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256,
};
use tokio_rustls::TlsAcceptor;

static AUTHORITY: LazyLock<(String, TlsAcceptor)> =
    LazyLock::new(|| issue().expect("the certificate parameters are fixed and valid"));

/// The certificate that a host must trust to reach the mocks over HTTPS.
pub fn authority_pem() -> &'static str {
    &AUTHORITY.0
}

pub(crate) fn acceptor() -> &'static TlsAcceptor {
    &AUTHORITY.1
}

#[allow(deprecated, reason = "a throwaway key on loopback needs no post-quantum algorithm")]
fn issue() -> Result<(String, TlsAcceptor), Box<dyn Error>> {
    // The default curve would add 4 ms to every start.
    let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256);
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    authority.distinguished_name.push(DnType::CommonName, "hostcheck throwaway authority");
    let authority = CertifiedIssuer::self_signed(authority, new_key()?)?;

    let key = new_key()?;
    let mut leaf = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
    leaf.use_authority_key_identifier_extension = true;
    let leaf = leaf.signed_by(&key, &authority)?;
    let config = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::ring::default_provider().into(),
    )
    .with_safe_default_protocol_versions()?
    .with_no_client_auth()
    .with_single_cert(vec![leaf.der().clone()], key.serialize_der().try_into()?)?;
    Ok((authority.pem(), TlsAcceptor::from(Arc::new(config))))
}
