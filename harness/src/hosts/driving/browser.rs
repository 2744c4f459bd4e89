//! The user's browser in an OAuth login.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::sandbox::platform::write_script;

const OPENED_PAGE: &str = "opened-page";
const POLL_INTERVAL: Duration = Duration::from_millis(50);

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

/// For a host that shows its login page only to a browser: a PATH whose `xdg-open` notes the page.
pub fn path_with_opener(home: &Path) -> Result<OsString> {
    let folder = home.join("browser");
    if !folder.exists() {
        std::fs::create_dir(&folder)?;
        write_script(
            &folder.join("xdg-open"),
            &format!("printf '%s\\n' >\"$HOME/{OPENED_PAGE}\""),
        )?;
    }
    let usual = std::env::var_os("PATH").unwrap_or_default();
    Ok(std::env::join_paths(std::iter::once(folder).chain(std::env::split_paths(&usual)))?)
}

/// Waits for the page that the opener of [`path_with_opener`] is given.
pub async fn opened_page(home: &Path) -> String {
    let note = home.join(OPENED_PAGE);
    loop {
        if let Some(page) = std::fs::read_to_string(&note).unwrap_or_default().strip_suffix('\n') {
            let _ = std::fs::remove_file(note);
            return page.into();
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
