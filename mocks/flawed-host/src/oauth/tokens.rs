//! Requests to the token endpoint, and MCP requests with a token.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::*;
use reqwest::{Method, Response, Url};
use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::discovery::{discover, url_in};
use super::store::Login;
use crate::Flaw;
use crate::http::{Client, Outgoing, Purpose};

const DEAD: &str = "the issuer has ended the login";

/// After a 401 it renews the token, and sends the request once more.
pub async fn send_with_token(client: &Client, request: Outgoing) -> Result<Response> {
    let has_own = request.headers.iter().any(|(name, _)| name == "Authorization");
    let Some(login) = client.host.login_of(&client.server).filter(|_| !has_own) else {
        return client.send(&request).await;
    };
    let send = async |token: &str| {
        let mut request = request.clone();
        match client.host.flaw {
            Flaw::PutsTokenInQuery => {
                _ = request.url.query_pairs_mut().append_pair("access_token", token)
            }
            _ => request.headers.push(("Authorization".into(), format!("Bearer {token}"))),
        }
        client.send(&request).await
    };
    let response = send(&login.access_token).await?;
    if response.status() != 401 || login.refresh_token.is_none() {
        return Ok(response);
    }
    send(&refresh(client, login).await?.access_token).await
}

async fn refresh(client: &Client, rejected: Login) -> Result<Login> {
    let (host, flaw) = (&client.host, client.host.flaw);
    let _turn = host.refreshing.lock().await;
    let mut login = host.login_of(&client.server).context(DEAD)?;
    if flaw == Flaw::RefreshesForEachRejection {
        login = rejected;
    } else if login.access_token != rejected.access_token {
        return Ok(login);
    }
    match flaw {
        Flaw::FetchesMetadataWithToken => _ = discover(client).await?,
        Flaw::RefreshesAtNamedIssuer => login.metadata = discover(client).await?.metadata,
        Flaw::ForgetsTokenEndpoint if !host.state().has_logged_in => {
            login.metadata["token_endpoint"] = client.url.join("/token")?.as_str().into();
        }
        _ => {}
    }
    let token = login.refresh_token.clone().context(DEAD)?;
    let grant = [("grant_type", "refresh_token"), ("refresh_token", &token)];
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
    login.access_token = tokens["access_token"].as_str().context("no token")?.into();
    login.refresh_token = tokens["refresh_token"].as_str().map(String::from);
    Ok(())
}

pub async fn post_form(
    client: &Client,
    purpose: Purpose,
    mut url: Url,
    login: &Login,
    fields: &[(&str, &str)],
) -> Result<Response> {
    let mut headers = vec![("Content-Type".into(), "application/x-www-form-urlencoded".into())];
    let mut fields = [fields, &[("client_id", &login.client_id)]].concat();
    match &login.client_secret {
        Some(secret)
            if login.metadata["token_endpoint_auth_methods_supported"][0]
                == "client_secret_basic" =>
        {
            let pair = BASE64_STANDARD.encode(format!("{}:{secret}", login.client_id));
            headers.push(("Authorization".into(), format!("Basic {pair}")));
        }
        secret => fields.extend(secret.as_deref().map(|secret| ("client_secret", secret))),
    }
    let body = Serializer::new(String::new()).extend_pairs(fields).finish();
    if client.host.flaw == Flaw::PutsGrantInQuery {
        url.set_query(Some(&body));
    }
    client.send(&Outgoing { purpose, method: Method::POST, url, headers, body }).await
}
