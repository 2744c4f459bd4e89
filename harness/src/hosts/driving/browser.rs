//! The user's browser in an OAuth login.

use std::time::Duration;

use anyhow::{Context, Result};
use hostcheck_protocol::current::{Reply, Setup};
use tokio::time::{sleep, timeout};

use super::peer::Peer;
use crate::limits;
use crate::sandbox::POLL_INTERVAL;

/// Opens the login page, and gives the address to which it sends the user back.
pub async fn approve(page: &str) -> Result<String> {
    let answer = open(page).await?;
    let location = answer.headers().get("location").context("the login page did not redirect")?;
    Ok(location.to_str()?.into())
}

/// An address may hold a code, so no error names it.
async fn open(address: &str) -> Result<reqwest::Response> {
    Ok(client()?.get(address).send().await.map_err(reqwest::Error::without_url)?)
}

pub fn client() -> Result<reqwest::Client> {
    Ok(builder().build()?)
}

/// Its client follows no redirect.
#[allow(deprecated, reason = "ring builds with a C compiler alone")]
pub fn builder() -> reqwest::ClientBuilder {
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder().redirect(reqwest::redirect::Policy::none())
}

/// Completes the login as soon as its `page` is known, unless it ends first.
pub async fn attend(
    page: impl Future<Output = String>,
    ending: impl Future<Output = Result<Reply>>,
) -> Result<Reply> {
    let mut ending = std::pin::pin!(ending);
    tokio::select! {
        biased;
        page = page => complete(&page, ending).await,
        ended = &mut ending => ended,
    }
}

/// For a host that listens for the redirect itself. `ending` gives the host's word on the login. One
/// that refuses a forged answer may say nothing, and wait on for the true one.
pub async fn complete(page: &str, ending: impl Future<Output = Result<Reply>>) -> Result<Reply> {
    let callback = match approve(page).await {
        Ok(callback) => callback,
        Err(error) => {
            // A host that has printed an address may be about to hand it to the browser.
            sleep(limits::PAUSE).await;
            return Ok(Reply::refused(format!("{error:#}")));
        }
    };
    let waits_on = || Ok(Reply::refused("it is still waiting for the login"));
    let mut ending = std::pin::pin!(ending);
    let limit = tokio::select! {
        ended = &mut ending => return ended,
        limit = timeout(limits::LOGIN_END, call_back(&callback)) => limit.unwrap_or_default(),
    };
    timeout(limit, ending).await.unwrap_or_else(|_| waits_on())
}

/// Some hosts listen only after they have shown the page. Gives the time that the login may still take.
async fn call_back(address: &str) -> Duration {
    loop {
        match open(address).await {
            Ok(answer) if answer.status().is_client_error() => return limits::QUIET,
            Ok(_) => return limits::LOGIN_END,
            Err(_) => sleep(POLL_INTERVAL).await,
        }
    }
}

/// All that the stand-in browser has been handed.
pub fn opened_pages(setup: &Setup) -> Vec<String> {
    let pages = std::fs::read_to_string(&setup.opened_pages).unwrap_or_default();
    pages.split_inclusive('\n').filter_map(|line| Some(line.strip_suffix('\n')?.into())).collect()
}

/// The first page after `pages_before` that `host` hands the browser, or that it prints from `mark` on.
pub async fn shown_page(setup: &Setup, host: &Peer, mark: usize, pages_before: usize) -> String {
    let opened = async || loop {
        if let Some(page) = opened_pages(setup).into_iter().nth(pages_before) {
            return page;
        }
        sleep(POLL_INTERVAL).await;
    };
    let printed = tokio::select! {
        biased;
        page = opened() => return page,
        Ok(page) = host.login_page(mark) => page,
    };
    // A host that prints the address first could otherwise be done before it starts the browser.
    if setup.watches_browser {
        let _ = timeout(limits::MARGIN, opened()).await;
    }
    printed
}
