//! From a server to the metadata of its issuer.

use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, Url};
use serde_json::Value;

use crate::Flaw;
use crate::http::{Client, Outgoing, Purpose, origin_of};

pub struct Discovery {
    pub metadata: Value,
    /// What to ask a token for.
    pub resource: String,
}

pub fn url_in(field: &Value) -> Result<Url> {
    Ok(Url::parse(field.as_str().context("no address")?)?)
}

pub fn is_same_issuer(one: &str, other: &str, flaw: Flaw) -> bool {
    let origin = |name| Url::parse(name).ok().map(|url| url.origin());
    one == other || (flaw == Flaw::ComparesIssuersByOrigin && origin(one) == origin(other))
}

pub async fn discover(client: &Client) -> Result<Discovery> {
    let flaw = client.host.flaw;
    let named = client.host.state().metadata_addresses.get(&client.server.name).cloned();
    let path = format!("/.well-known/oauth-protected-resource{}", client.url.path());
    let of_server = match named {
        Some(address) => fetch(client, Purpose::NamedMetadata, address.parse()?).await?,
        None => fetch(client, Purpose::Oauth, client.url.join(&path)?).await?,
    };
    let (mut issuer, mut resource) = (origin_of(&client.server), client.url.to_string());
    if let Some(of_server) = &of_server {
        issuer = of_server["authorization_servers"][0].as_str().context("no issuer")?.into();
        resource = url_in(&of_server["resource"])?.into();
        ensure!(
            resource == client.url.as_str()
                || flaw == Flaw::TrustsResourceName
                || (flaw == Flaw::ComparesResourcesByOrigin
                    && Url::parse(&resource)?.origin() == client.url.origin()),
            "the metadata is another server's"
        );
    }

    let metadata = metadata_of(client, &issuer.parse()?).await?;
    let is_unchecked = flaw == Flaw::TrustsIssuersName
        || (flaw == Flaw::ChecksOnlyNamedIssuers && of_server.is_none());
    let claimed = metadata["issuer"].as_str().unwrap_or_default();
    ensure!(
        is_unchecked || is_same_issuer(claimed, &issuer, flaw),
        "the metadata is another issuer's"
    );
    Ok(Discovery { metadata, resource })
}

async fn metadata_of(client: &Client, issuer: &Url) -> Result<Value> {
    let tenant = issuer.path().trim_end_matches('/');
    for path in [
        format!("/.well-known/oauth-authorization-server{tenant}"),
        format!("/.well-known/openid-configuration{tenant}"),
        format!("{tenant}/.well-known/openid-configuration"),
    ] {
        if let Some(metadata) = fetch(client, Purpose::Oauth, issuer.join(&path)?).await? {
            return Ok(metadata);
        }
    }
    bail!("the issuer has no metadata")
}

async fn fetch(client: &Client, purpose: Purpose, url: Url) -> Result<Option<Value>> {
    let mut request =
        Outgoing { purpose, method: Method::GET, url, headers: Vec::new(), body: String::new() };
    if let Some(login) = client.host.login_of(&client.server)
        && purpose == Purpose::NamedMetadata
        && client.host.flaw == Flaw::FetchesMetadataWithToken
    {
        request.headers.push(("Authorization".into(), format!("Bearer {}", login.access_token)));
    }
    let response = client.send(&request).await?;
    Ok(if response.status() == 200 { Some(response.json().await?) } else { None })
}
