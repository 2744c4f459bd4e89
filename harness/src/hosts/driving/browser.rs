//! The user's browser in an OAuth login.

use anyhow::{Context, Result};

/// Opens the authorization page, and gives the address to which it sends the user back.
pub async fn approve(address: &str) -> Result<String> {
    let answer = open(address).await?;
    let location = answer.headers().get("location").context("the login page did not redirect")?;
    Ok(location.to_str()?.into())
}

async fn open(address: &str) -> Result<reqwest::Response> {
    Ok(client()?.get(address).send().await?)
}

/// It follows no redirect.
#[allow(deprecated, reason = "ring builds with a C compiler alone")]
pub fn client() -> Result<reqwest::Client> {
    let _ = rustls::crypto::ring::default_provider().install_default();
    Ok(reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build()?)
}

/// For a host that listens for the redirect itself.
pub async fn complete(address: &str) -> Result<()> {
    open(&approve(address).await?).await.map(drop)
}
