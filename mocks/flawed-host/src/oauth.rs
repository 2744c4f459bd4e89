//! The shortest OAuth login that the mocks accept.

use anyhow::{Context, Result};
use reqwest::{Method, Url};
use serde_json::Value;

use crate::Flaw;
use crate::http::{Client, Outgoing, Purpose};

const CALLBACK: &str = "http://127.0.0.1:1/callback";

/// Gives the access token.
pub async fn log_in(client: &Client) -> Result<String> {
    let send = async |purpose, method, url, body: &str| {
        let (headers, body) = (Vec::new(), body.into());
        let response = client.send(&Outgoing { purpose, method, url, headers, body }).await?;
        anyhow::Ok(response.error_for_status()?.json::<Value>().await?)
    };
    let ask = async |method, url, body: &str| send(Purpose::Oauth, method, url, body).await;
    let url_in = |field: &Value| anyhow::Ok(Url::parse(field.as_str().context("no address")?)?);

    let path = format!("/.well-known/oauth-protected-resource{}", client.url.path());
    let named = client.host.state().metadata_addresses.get(&client.server.name).cloned();
    let resource = match named {
        Some(address) => send(Purpose::NamedMetadata, Method::GET, address.parse()?, "").await?,
        None => ask(Method::GET, client.url.join(&path)?, "").await?,
    };
    let issuer = url_in(&resource["authorization_servers"][0])?;
    let server =
        ask(Method::GET, issuer.join("/.well-known/oauth-authorization-server")?, "").await?;
    ask(Method::POST, url_in(&server["registration_endpoint"])?, "{}").await?;

    let mut page = url_in(&server["authorization_endpoint"])?;
    page.query_pairs_mut().append_pair("redirect_uri", CALLBACK).append_pair("state", "state");
    let mut visit = client.host.http.get(page);
    if client.host.flaw == Flaw::FetchesLoginPageWithHeaders {
        for (name, value) in client.current_headers().await {
            visit = visit.header(name, value);
        }
    }
    visit.send().await?;
    let token_address = url_in(&server["token_endpoint"])?;
    client.host.state().token_addresses.insert(client.server.name.clone(), token_address.clone());
    let tokens = ask(Method::POST, token_address, "code=approved").await?;
    if client.host.flaw == Flaw::LogsOauthToken && client.host.setup.debug_logging {
        eprintln!("debug: {tokens}");
    }
    Ok(tokens["access_token"].as_str().context("no token")?.into())
}
