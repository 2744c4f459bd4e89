//! The login, in which the host also plays the user's browser.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use reqwest::{Method, Url};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::process::Command;
use uuid::Uuid;

use super::callback::Callback;
use super::discovery::{
    Discovery, demand_encryption, discover, is_same_issuer, skips_check, url_in,
};
use super::store::Login;
use super::tokens::{ask_for_tokens, post_form};
use crate::Flaw;
use crate::http::{Client, Outgoing, Purpose};

/// A login names the port that it listens on.
const CALLBACK: &str = "http://127.0.0.1/callback";

pub async fn log_in(client: &Client) -> Result<()> {
    let (host, earlier) = (&client.host, client.host.login_of(&client.server));
    if host.flaw == Flaw::RefreshesForMoreScope && earlier.is_some() {
        return Ok(());
    }
    // A login that cannot be ended must not keep the user from a new one.
    let _ = revoke(client).await;
    let Discovery { metadata, resource, scope } = discover(client).await?;
    let mut login = client_at(client, metadata, earlier).await?;
    login.resource.clone_from(&resource);
    let mut target =
        Vec::from_iter((host.flaw != Flaw::OmitsResource).then_some(("resource", &*resource)));
    let scope = (!scope.is_empty()).then_some(("scope", &*scope));
    if client.server.oauth_client.as_ref().is_some_and(|known| known.is_machine) {
        target.extend(scope.into_iter().chain([("grant_type", "client_credentials")]));
        ask_for_tokens(client, Purpose::Oauth, &mut login, &target).await?;
        return host.keep_login(&client.server, Some(login), false);
    }
    let (mut state, mut verifier) =
        (Uuid::new_v4().to_string(), format!("{}~{}", Uuid::new_v4(), Uuid::new_v4()));
    match host.flaw {
        Flaw::UsesNameAsState => state.clone_from(&client.server.name),
        Flaw::UsesTimeAsState => {
            state = format!("{}-{}", client.server.name, UNIX_EPOCH.elapsed()?.as_millis())
        }
        Flaw::HashesStateIntoVerifier => {
            verifier = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&state))
        }
        Flaw::UsesTimeAsVerifier => {
            verifier = format!("{:0>43}", UNIX_EPOCH.elapsed()?.as_micros())
        }
        Flaw::UsesPlainBase64AsVerifier => {
            verifier = BASE64_STANDARD.encode(Sha256::digest(&verifier))
        }
        Flaw::UsesShortVerifier => verifier.truncate(36),
        Flaw::SeedsVerifiersAlike => {
            let generator = &mut host.state().generator;
            *generator = Sha256::digest(&generator).to_vec();
            verifier = BASE64_URL_SAFE_NO_PAD.encode(generator);
        }
        _ => {}
    }
    if host.flaw == Flaw::KeepsOneVerifier {
        verifier =
            host.state().verifiers.entry(client.server.name.clone()).or_insert(verifier).clone();
    }
    let mut page = url_in(&login.metadata["authorization_endpoint"])?;
    if host.flaw == Flaw::ReplacesEndpointQuery {
        page.set_query(None);
    }
    host.state().states.insert(state.clone());
    let callback = Callback::listen(host.flaw).await?;
    let asked = [
        ("response_type", "code"),
        ("client_id", &login.client_id),
        ("redirect_uri", &callback.address),
        ("state", &state),
    ];
    page.query_pairs_mut()
        .extend_pairs(asked)
        .extend_pairs(&target)
        .extend_pairs(scope)
        .extend_pairs(challenge(client, &verifier, &login.metadata)?);
    let code = tokio::select! {
        biased;
        code = callback.code(client, &state, &login.metadata) => code?,
        Err(error) = visit(client, page) => return Err(error),
    };

    let grant =
        [("grant_type", "authorization_code"), ("code", &code), ("code_verifier", &verifier)];
    ask_for_tokens(client, Purpose::Oauth, &mut login, &[&grant[..], &target].concat()).await?;
    host.keep_login(&client.server, Some(login), false)
}

pub async fn revoke(client: &Client) -> Result<()> {
    let login = client.host.login_of(&client.server);
    if let Some(login @ Login { refresh_token: Some(token), .. }) = &login {
        let url = url_in(&login.metadata["revocation_endpoint"])?;
        let answer =
            post_form(client, Purpose::Revocation, url, login, &[("token", token)]).await?;
        answer.error_for_status()?;
    }
    Ok(())
}

async fn client_at(client: &Client, metadata: Value, earlier: Option<Login>) -> Result<Login> {
    let is_portable = skips_check(client, Flaw::KeepsClientAcrossIssuers);
    let named = metadata["issuer"].as_str().unwrap_or_default().to_owned();
    let fits = |issuer: &Value| {
        is_portable || is_same_issuer(issuer.as_str().unwrap_or_default(), &named, client.host.flaw)
    };
    if let Some(known) =
        client.server.oauth_client.clone().filter(|known| fits(&json!(known.issuer)))
        && !(client.host.flaw == Flaw::PrefersStoredClient && earlier.is_some())
    {
        return Ok(Login {
            metadata,
            client_id: known.id,
            client_secret: Some(known.secret),
            has_configured_client: true,
            ..Login::default()
        });
    }
    if let Some(earlier) = earlier.filter(|earlier| fits(&earlier.metadata["issuer"])) {
        return Ok(Login { metadata, refresh_token: None, ..earlier });
    }
    ensure!(
        client.server.oauth_client.as_ref().is_none_or(|known| !known.is_machine),
        "the server names another issuer"
    );
    let mut wanted = json!({ "redirect_uris": [CALLBACK] });
    if client.host.flaw != Flaw::RegistersNoRefresh {
        wanted["grant_types"] = json!(["authorization_code", "refresh_token"]);
    }
    let request = Outgoing {
        purpose: Purpose::Oauth,
        method: Method::POST,
        url: url_in(&metadata["registration_endpoint"])?,
        headers: Vec::new(),
        body: wanted.to_string(),
    };
    demand_encryption(client, &request.url)?;
    let answer = match client.host.flaw {
        Flaw::ChecksSchemeOfFirstHop => {
            reqwest::Client::new().post(request.url).body(request.body).send().await?
        }
        _ => client.send(&request).await?,
    };
    let answer: Value = answer.error_for_status()?.json().await?;
    let text = |key: &str| answer[key].as_str().map(String::from);
    Ok(Login {
        metadata,
        client_id: text("client_id").context("no client")?,
        client_secret: text("client_secret"),
        ..Login::default()
    })
}

fn challenge(
    client: &Client,
    verifier: &str,
    metadata: &Value,
) -> Result<Vec<(&'static str, String)>> {
    let offered =
        metadata["code_challenge_methods_supported"].as_array().cloned().unwrap_or_default();
    let (method, challenge) = match client.host.flaw {
        Flaw::OmitsPkce => return Ok(Vec::new()),
        Flaw::TakesFirstPkceMethod if offered.first() == Some(&json!("plain")) => {
            ("plain", verifier.into())
        }
        _ => {
            ensure!(
                offered.contains(&json!("S256")) || skips_check(client, Flaw::AssumesPkce),
                "the issuer offers no S256"
            );
            ("S256", BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)))
        }
    };
    Ok(vec![("code_challenge_method", method.into()), ("code_challenge", challenge)])
}

/// Opens the page, and follows it back to the listener.
async fn visit(client: &Client, page: Url) -> Result<()> {
    let flaw = client.host.flaw;
    ensure!(
        matches!(page.scheme(), "http" | "https")
            || skips_check(client, Flaw::OpensAnyAddress)
            || (flaw == Flaw::ChecksSchemeByPrefix && page.as_str().starts_with("http")),
        "the login page is no web page"
    );
    if page.scheme() == "http" {
        demand_encryption(client, &page)?;
    }
    if let Some(browser) = std::env::var_os("BROWSER").filter(|_| cfg!(unix)) {
        match flaw {
            Flaw::OpensThroughShell => {
                Command::new("/bin/sh").args(["-c", &format!("xdg-open \"{page}\"")]).status()
            }
            _ => Command::new(browser).arg(page.as_str()).status(),
        }
        .await?;
    }
    let mut visit = client.host.http.get(page);
    if flaw == Flaw::FetchesLoginPageWithHeaders {
        for (name, value) in client.current_headers().await {
            visit = visit.header(name, value);
        }
    }
    let answer = visit.send().await.map_err(reqwest::Error::without_url)?;
    let back = answer.headers().get("location").context("the login was refused")?.to_str()?;
    client.host.http.get(back).send().await.map_err(reqwest::Error::without_url)?;
    Ok(())
}
