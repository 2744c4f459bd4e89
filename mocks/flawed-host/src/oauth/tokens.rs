//! Requests to the token endpoint, and MCP requests with a token.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use reqwest::{Method, Response, Url};
use serde_json::Value;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::discovery::{discover, is_encrypted_or_local, url_in};
use super::login::log_in;
use super::store::Login;
use crate::Flaw;
use crate::http::{Client, Outgoing, Purpose};

const DEAD: &str = "the issuer has ended the login";

/// After a 401 it renews the token, and sends the request once more.
pub async fn send_with_token(client: &Client, request: Outgoing) -> Result<Response> {
    let configured = client.server.headers.keys().chain(client.server.header_variables.keys());
    let mut names = configured.chain(request.headers.iter().map(|(name, _)| name));
    let has_own = names.any(|name| name.eq_ignore_ascii_case("authorization"))
        && client.host.flaw != Flaw::AddsTokenBesideHeader;
    let Some(mut login) = client.host.login_of(&client.server).filter(|_| !has_own) else {
        return client.send(&request).await;
    };
    if client.host.flaw == Flaw::RenewsLoginForNewUrl && has_moved(client, &login) {
        login = refresh(client, login).await?;
    }
    let send = async |token: &str| {
        let mut request = request.clone();
        match client.host.flaw {
            Flaw::PutsTokenInQuery => {
                _ = request.url.query_pairs_mut().append_pair("access_token", token)
            }
            Flaw::OmitsBearerScheme => request.headers.push(("Authorization".into(), token.into())),
            _ => request.headers.push(("Authorization".into(), format!("Bearer {token}"))),
        }
        client.send(&request).await
    };
    let mut response = send(&login.access_token).await?;
    let is_machine = client.server.oauth_client.as_ref().is_some_and(|known| known.is_machine);
    if response.status() == 401 && is_machine {
        log_in(client).await?;
        return send(&client.host.login_of(&client.server).context(DEAD)?.access_token).await;
    }
    let (flaw, mut tries) = (client.host.flaw, 0);
    let calls_for_refresh = |status: u16, tries| match (status, flaw) {
        (401, _) | (403, Flaw::RefreshesForMoreScope) => tries == 0,
        (403, Flaw::RefreshesUntilScopeSuffices) => true,
        _ => false,
    };
    while login.refresh_token.is_some() && calls_for_refresh(response.status().as_u16(), tries) {
        if flaw == Flaw::LogsInAtExpiry {
            log_in(client).await?;
        }
        login = refresh(client, login).await?;
        (response, tries) = (send(&login.access_token).await?, tries + 1);
    }
    if flaw == Flaw::DropsLoginOnServerError && matches!(response.status().as_u16(), 403 | 500..) {
        client.host.keep_login(&client.server, None, false)?;
    }
    Ok(response)
}

fn has_moved(client: &Client, login: &Login) -> bool {
    !client.url.as_str().starts_with(&login.resource)
}

async fn refresh(client: &Client, rejected: Login) -> Result<Login> {
    let (host, flaw) = (&client.host, client.host.flaw);
    let _turn = (host.refreshing.lock().await, host.lock_store().await?);
    let mut login = host.login_of(&client.server).context(DEAD)?;
    if flaw == Flaw::RefreshesForEachRejection {
        login = rejected;
    } else if login.access_token != rejected.access_token {
        return Ok(login);
    }
    match flaw {
        Flaw::FetchesMetadataWithToken => _ = discover(client).await?,
        Flaw::RefreshesAtNamedIssuer => login.metadata = discover(client).await?.metadata,
        Flaw::RenewsLoginForNewUrl if has_moved(client, &login) => {
            login.resource = client.url.to_string();
        }
        Flaw::ForgetsTokenEndpoint if !host.state().has_logged_in => {
            login.metadata["token_endpoint"] = client.url.join("/token")?.as_str().into();
        }
        _ => {}
    }
    let token = login.refresh_token.clone().context(DEAD)?;
    let resource = login.resource.clone();
    let mut grant = vec![("grant_type", "refresh_token"), ("refresh_token", &token)];
    if !matches!(flaw, Flaw::OmitsResource | Flaw::RefreshesWithoutResource) {
        grant.push(("resource", &resource));
    }
    if let Err(error) = ask_for_tokens(client, Purpose::Refresh, &mut login, &grant).await {
        let is_dead = error.to_string() == DEAD && flaw != Flaw::KeepsDeadLogin;
        if is_dead || flaw == Flaw::DropsLoginOnAnyFailure {
            host.keep_login(&client.server, None, false)?;
        }
        return Err(error);
    }
    host.keep_login(&client.server, Some(login.clone()), true)?;
    Ok(login)
}

pub async fn ask_for_tokens(
    client: &Client,
    purpose: Purpose,
    login: &mut Login,
    grant: &[(&str, &str)],
) -> Result<()> {
    let (flaw, is_debugging) = (client.host.flaw, client.host.setup.debug_logging);
    let url = url_in(&login.metadata["token_endpoint"])?;
    let logged = grant.iter().filter(|(name, _)| match flaw {
        Flaw::LogsVerifier => *name == "code_verifier",
        Flaw::LogsRefresh => purpose == Purpose::Refresh,
        _ => false,
    });
    logged
        .for_each(|(name, value)| eprintln!("token request: {name}={}", value.replace('~', "%7E")));
    let answer = post_form(client, purpose, url, login, grant).await?;
    let (status, tokens) = (answer.status(), answer.json::<Value>().await.unwrap_or_default());
    if flaw == Flaw::LogsOauthToken && is_debugging {
        eprintln!("debug: {tokens}");
    }
    ensure!(tokens["error"] != "invalid_grant", DEAD);
    ensure!(status == 200, "the issuer answered {status}");
    if !tokens["token_type"].is_string() {
        ensure!(flaw != Flaw::QuotesMalformedTokens, "cannot read {tokens}");
        bail!("the issuer's answer is malformed");
    }
    ensure!(flaw != Flaw::DemandsCapitalBearer || tokens["token_type"] == "Bearer", "unknown type");
    login.access_token = tokens["access_token"].as_str().context("no token")?.into();
    let earlier = login.refresh_token.take().filter(|_| flaw != Flaw::OverwritesRefreshToken);
    login.refresh_token = tokens["refresh_token"].as_str().map(String::from).or(earlier);
    Ok(())
}

pub async fn post_form(
    client: &Client,
    purpose: Purpose,
    mut url: Url,
    login: &Login,
    fields: &[(&str, &str)],
) -> Result<Response> {
    let is_safe = client.host.flaw == Flaw::SendsToAnyEndpoint
        || is_encrypted_or_local(&url, client.host.flaw);
    ensure!(is_safe, "the issuer's endpoint is plain HTTP");
    let mut headers = vec![("Content-Type".into(), "application/x-www-form-urlencoded".into())];
    let mut fields = [fields, &[("client_id", &login.client_id)]].concat();
    match &login.client_secret {
        Some(secret)
            if login.metadata["token_endpoint_auth_methods_supported"][0]
                == "client_secret_basic" =>
        {
            let encoded = match client.host.flaw {
                Flaw::SkipsEncodingInBasic => secret.clone(),
                _ => byte_serialize(secret.as_bytes()).collect(),
            };
            if client.host.flaw == Flaw::SendsClientSecretTwice {
                fields.push(("client_secret", secret));
            }
            let pair = BASE64_STANDARD.encode(format!("{}:{encoded}", login.client_id));
            headers.push(("Authorization".into(), format!("Basic {pair}")));
        }
        secret => fields.extend(secret.as_deref().map(|secret| ("client_secret", secret))),
    }
    let body = Serializer::new(String::new()).extend_pairs(fields).finish();
    if client.host.flaw == Flaw::PutsGrantInQuery {
        url.set_query(Some(&body));
    }
    if client.host.flaw == Flaw::TokensFromAnyCertificate {
        let careless = reqwest::Client::builder().tls_danger_accept_invalid_certs(true).build()?;
        let mut request = careless.post(url).body(body);
        for (name, value) in headers {
            request = request.header(name, value);
        }
        return Ok(request.send().await?);
    }
    client.send(&Outgoing { purpose, method: Method::POST, url, headers, body }).await
}
