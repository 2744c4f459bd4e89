//! The library inside someone else's program.

use hostcheck_reference::config::ServerConfig;
use hostcheck_reference::helper::HelperCommand;
use hostcheck_reference::{Config, Embedding, Error, Host};
use http::{HeaderMap, HeaderValue};
use rstest::rstest;
use wiremock::ResponseTemplate;

use crate::server::{config_for, connected_to, serving};

const NOWHERE: &str = "http://127.0.0.1:1/mcp";

#[rstest]
#[tokio::test]
async fn managed_policy_holds_by_every_route(#[values(true, false)] is_built: bool) {
    let folder = tempfile::tempdir().unwrap();
    let (policy, trace) = (folder.path().join("managed.toml"), folder.path().join("ran"));
    std::fs::write(&policy, "format = 1\ndisabled_servers = ['s']").unwrap();
    let helper = format!("touch '{}'; echo {{}}", trace.display());
    let config = if is_built {
        let server = ServerConfig::http(NOWHERE.parse().unwrap())
            .headers_helper(HelperCommand::shell(&helper).unwrap());
        Config::builder().managed_policy(&policy).server("s", server).build().unwrap()
    } else {
        let server = format!("servers.s = {{ url = {NOWHERE:?}, headers_helper = {helper:?} }}");
        toml::from_str(&format!("format = 1\nmanaged_policy = {policy:?}\n{server}")).unwrap()
    };
    let refusal = Host::new(config).unwrap().connect("s").await.unwrap_err();
    assert!(matches!(refusal, Error::DisabledByPolicy), "{refusal}");
    assert!(!trace.exists());
}

#[test]
fn validation_holds_by_every_route() {
    let text = "format = 1\nservers.s = { command = ['x'], headers_helper = 'y' }";
    let refusal = toml::from_str::<Config>(text).unwrap_err().to_string();
    assert!(refusal.contains("only an HTTP server"), "{refusal}");

    let server = ServerConfig::stdio(&["x"]).headers_helper(HelperCommand::shell("y").unwrap());
    let refusal = Config::builder().server("s", server).build().unwrap_err().to_string();
    assert!(refusal.contains("only an HTTP server"), "{refusal}");
}

#[tokio::test]
#[allow(deprecated, reason = "ring is the provider that is built")]
async fn a_server_meets_the_applications_name_and_client() {
    let server = serving(|_| ResponseTemplate::new(500)).await;
    let embedding = Embedding::named("my-app", "7").with_client_builder(|| {
        let provider = rustls::crypto::ring::default_provider().into();
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(rustls::RootCertStore::empty());
        let own = [("x-client".parse().unwrap(), HeaderValue::from_static("mine"))];
        reqwest::Client::builder()
            .tls_backend_preconfigured(tls.with_no_client_auth())
            .default_headers(HeaderMap::from_iter(own))
    });
    Host::embedded(config_for(&server), embedding).unwrap().connect("s").await.unwrap();
    let first = &server.received_requests().await.unwrap()[0];
    assert_eq!(first.headers["x-client"], "mine");
    assert!(String::from_utf8_lossy(&first.body).contains(r#""name":"my-app""#));
}

#[tokio::test]
async fn no_call_chooses_the_global_tls_provider() {
    connected_to(&serving(|_| ResponseTemplate::new(500)).await).await;
    assert!(rustls::crypto::CryptoProvider::get_default().is_none());
}
