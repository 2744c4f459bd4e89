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
    /// Empty for none.
    pub scope: String,
}

/// Whether this login lacks the check that `always` never makes.
pub fn skips_check(client: &Client, always: Flaw) -> bool {
    match client.host.flaw {
        Flaw::ChecksOnlyFirstLogin => client.host.state().has_logged_in,
        Flaw::TrustsConfiguredClientsLogin => client.server.oauth_client.is_some(),
        flaw => flaw == always,
    }
}

pub fn url_in(field: &Value) -> Result<Url> {
    Ok(Url::parse(field.as_str().context("no address")?)?)
}

pub fn is_encrypted_or_local(url: &Url, flaw: Flaw) -> bool {
    match url.host_str().unwrap_or_default() {
        "127.0.0.1" | "localhost" => true,
        name if flaw == Flaw::TakesNameForLoopback && name.starts_with("localhost") => true,
        _ => url.scheme() == "https",
    }
}

/// For each address of a login but the token endpoint.
pub fn demand_encryption(client: &Client, url: &Url) -> Result<()> {
    let flaw = client.host.flaw;
    let is_unchecked = flaw == Flaw::DemandsHttpsOnlyForTokens;
    ensure!(
        is_unchecked || is_encrypted_or_local(url, flaw),
        "an address of the login is plain HTTP"
    );
    Ok(())
}

pub fn is_same_issuer(one: &str, other: &str, flaw: Flaw) -> bool {
    let origin = |name| Url::parse(name).ok().map(|url| url.origin());
    let normal = |name: &str| name.trim_end_matches('/').to_lowercase();
    one == other
        || (flaw == Flaw::NormalisesIssuers && normal(one) == normal(other))
        || (flaw == Flaw::ComparesIssuersByOrigin && origin(one) == origin(other))
}

pub async fn discover(client: &Client) -> Result<Discovery> {
    let (flaw, of_server) = (client.host.flaw, metadata_of_server(client).await?);
    let own = format!("{}{}", origin_of(&client.server), client.url.path());
    let (mut issuer, mut resource) = (origin_of(&client.server), own.clone());
    match &of_server {
        Some(of_server) => {
            issuer = of_server["authorization_servers"][0].as_str().context("no issuer")?.into();
            resource = of_server["resource"].as_str().context("no resource")?.into();
        }
        None if flaw == Flaw::ComparesFallbackWithSlash => issuer = Url::parse(&issuer)?.into(),
        None => {}
    }
    ensure!(
        format!("{own}/").starts_with(&format!("{resource}/"))
            || skips_check(client, Flaw::TrustsResourceName)
            || (flaw == Flaw::ComparesResourcesAsText && own.starts_with(&resource))
            || (flaw == Flaw::ComparesResourcesByOrigin
                && Url::parse(&resource)?.origin() == client.url.origin()),
        "the metadata is another server's"
    );
    if flaw == Flaw::NamesWholeUrlAsResource {
        resource = client.url.to_string();
    }
    let (metadata, source) = metadata_of(client, &issuer.parse()?).await?;
    if flaw == Flaw::ComparesIssuerWithLastHop && source.origin() != Url::parse(&issuer)?.origin() {
        issuer = source.origin().ascii_serialization();
    }
    let is_unchecked = skips_check(client, Flaw::TrustsIssuersName)
        || (flaw == Flaw::ChecksOnlyNamedIssuers && of_server.is_none());
    let claimed = metadata["issuer"].as_str().unwrap_or_default();
    ensure!(
        is_unchecked || is_same_issuer(claimed, &issuer, flaw),
        "the metadata is another issuer's"
    );
    client.host.state().issuers.insert(client.server.name.clone(), issuer);
    let scope = scope_for(client, &of_server.unwrap_or_default(), &metadata);
    Ok(Discovery { metadata, resource, scope })
}

fn scope_for(client: &Client, of_server: &Value, of_issuer: &Value) -> String {
    let listed_in = |metadata: &Value| {
        let names = metadata["scopes_supported"].as_array().into_iter().flatten();
        Vec::from_iter(names.filter_map(Value::as_str)).join(" ")
    };
    let demanded = client.host.state().scopes_demanded.get(&client.server.name).cloned();
    match client.host.flaw {
        Flaw::AsksForNoScope => String::new(),
        Flaw::AsksForIssuersScopes => listed_in(of_issuer),
        _ => demanded.unwrap_or(listed_in(of_server)),
    }
}

async fn metadata_of_server(client: &Client) -> Result<Option<Value>> {
    let named = || client.host.state().metadata_addresses.get(&client.server.name).cloned();
    if named().is_none() {
        for path in [client.url.path(), ""] {
            let url = client.url.join(&format!("/.well-known/oauth-protected-resource{path}"))?;
            if let Some((metadata, _)) = fetch(client, Purpose::Oauth, url).await? {
                return Ok(Some(metadata));
            }
        }
        // The server may name an address in its challenge.
        fetch(client, Purpose::Oauth, client.url.clone()).await?;
    }
    let Some(address) = named() else { return Ok(None) };
    let found = fetch(client, Purpose::NamedMetadata, address.parse()?).await?;
    Ok(found.map(|(metadata, _)| metadata))
}

async fn metadata_of(client: &Client, issuer: &Url) -> Result<(Value, Url)> {
    let tenant = issuer.path().trim_end_matches('/');
    for path in [
        format!("/.well-known/oauth-authorization-server{tenant}"),
        format!("/.well-known/openid-configuration{tenant}"),
        format!("{tenant}/.well-known/openid-configuration"),
    ] {
        if path.contains("openid") && client.host.flaw == Flaw::KnowsNoOpenid {
            break;
        }
        if let Some(found) = fetch(client, Purpose::Oauth, issuer.join(&path)?).await? {
            return Ok(found);
        }
    }
    bail!("the issuer has no metadata")
}

/// Also gives the address from which the document came.
async fn fetch(client: &Client, purpose: Purpose, url: Url) -> Result<Option<(Value, Url)>> {
    demand_encryption(client, &url)?;
    let mut request =
        Outgoing { purpose, method: Method::GET, url, headers: Vec::new(), body: String::new() };
    if let Some(login) = client.host.login_of(&client.server)
        && purpose == Purpose::NamedMetadata
        && client.host.flaw == Flaw::FetchesMetadataWithToken
    {
        request.headers.push(("Authorization".into(), format!("Bearer {}", login.access_token)));
    }
    let follows = [Flaw::ComparesIssuerWithLastHop, Flaw::ChecksSchemeOfFirstHop];
    let response = match follows.contains(&client.host.flaw) && request.url != client.url {
        true => reqwest::get(request.url).await?,
        false => client.send(&request).await?,
    };
    let source = response.url().clone();
    Ok(if response.status() == 200 { Some((response.json().await?, source)) } else { None })
}
