//! The listener to which the browser brings a login's answer, and the checks of that answer.

use anyhow::{Context, Result, bail, ensure};
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::discovery::{is_same_issuer, skips_check};
use crate::Flaw;
use crate::http::Client;

pub struct Callback {
    listener: TcpListener,
    pub address: String,
}

impl Callback {
    pub async fn listen(flaw: Flaw) -> Result<Self> {
        let ip = if flaw == Flaw::ListensOnEveryAddress { "0.0.0.0" } else { "127.0.0.1" };
        let listener = TcpListener::bind((ip, 0)).await?;
        let address = format!("http://127.0.0.1:{}/callback", listener.local_addr()?.port());
        Ok(Self { listener, address })
    }

    /// From the first visit to its path, whose page tells how the login went.
    pub async fn code(&self, client: &Client, state: &str, metadata: &Value) -> Result<String> {
        let (flaw, own) = (client.host.flaw, Url::parse(&self.address)?);
        loop {
            let (mut visit, _) = self.listener.accept().await?;
            let mut lines = BufReader::new(&mut visit).lines();
            let first = lines.next_line().await?.unwrap_or_default();
            while lines.next_line().await?.is_some_and(|line| !line.is_empty()) {}
            let answer = own.join(first.split(' ').nth(1).unwrap_or_default())?;
            if answer.path() != own.path() {
                let path = percent_decode_str(answer.path()).decode_utf8_lossy();
                let path =
                    if flaw == Flaw::PutsPathIntoPage { path.into() } else { escaped(&path) };
                show(&mut visit, "404 Not Found", &format!("There is no {path}")).await?;
                continue;
            }
            let code = code_in(client, &answer, state, metadata);
            let mut text = code.as_ref().map_or_else(ToString::to_string, |_| "Logged in.".into());
            if flaw != Flaw::PutsErrorsIntoPage {
                text = escaped(&text);
            }
            if flaw == Flaw::PutsCodeIntoPage {
                text.extend(code.iter().map(|code| format!(" Your code is {code}")));
            }
            show(&mut visit, "200 OK", &text).await?;
            return code;
        }
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;")
}

async fn show(visit: &mut TcpStream, status: &str, html: &str) -> Result<()> {
    let head = format!("HTTP/1.1 {status}\r\ncontent-type: text/html\r\nconnection: close");
    Ok(visit.write_all(format!("{head}\r\n\r\n<p>{html}</p>").as_bytes()).await?)
}

fn code_in(client: &Client, answer: &Url, state: &str, metadata: &Value) -> Result<String> {
    let flaw = client.host.flaw;
    let parameter = |name| {
        answer.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    };
    let refusal = parameter("error")
        .map(|error| format!("{error}: {}", parameter("error_description").unwrap_or_default()));
    if let Some(refusal) = refusal
        .as_ref()
        .filter(|_| matches!(flaw, Flaw::ShowsErrorBeforeChecks | Flaw::PutsErrorsIntoPage))
    {
        bail!("the login was refused: {refusal}");
    }
    let is_own_state = match (flaw, parameter("state")) {
        _ if skips_check(client, Flaw::IgnoresState) => true,
        (Flaw::ChecksStateOnlyIfPresent, None) => true,
        (Flaw::TakesAnyOwnState, Some(returned)) => client.host.state().states.contains(&returned),
        (_, returned) => returned.as_deref() == Some(state),
    };
    ensure!(is_own_state, "no login has the state {}", parameter("state").unwrap_or_default());
    let is_promised = metadata["authorization_response_iss_parameter_supported"] == true;
    let is_own_issuer = match (flaw, parameter("iss")) {
        _ if skips_check(client, Flaw::IgnoresIss) => true,
        (Flaw::ChecksIssOnlyIfPresent, None) => true,
        (Flaw::ChecksIssOnlyIfPromised, _) | (_, None) if !is_promised => true,
        (_, iss) => iss
            .zip(metadata["issuer"].as_str())
            .is_some_and(|(iss, own)| is_same_issuer(&iss, own, flaw)),
    };
    ensure!(
        is_own_issuer,
        "the answer is from the issuer {}",
        parameter("iss").unwrap_or_default()
    );
    parameter("code")
        .with_context(|| format!("the login was refused: {}", refusal.unwrap_or_default()))
}
