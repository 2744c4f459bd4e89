//! `hostcheck-reference bridge`.

use std::io::Write;
use std::path::Path;

use hostcheck_reference::helper::{Boundaries, HeadersHelper, HelperCommand, Placement, Policy};
use hostcheck_reference::{Bridge, Config, HttpClient};
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::Failure;

#[derive(clap::Args)]
pub struct BridgeOptions {
    /// The address of the HTTP server, or its name in the configuration
    server: String,
    /// The shell command that prints the headers, as one JSON object
    #[arg(long, value_name = "COMMAND")]
    helper: Option<String>,
    /// `strict` refuses Authorization from the helper, and never reruns it [default: rotating]
    #[arg(long, value_parser = ["strict", "rotating"])]
    policy: Option<String>,
    /// Also send this header, with the value of this variable
    #[arg(long, value_name = "HEADER=VARIABLE")]
    header_env: Vec<String>,
    /// Let the helper see this variable too
    #[arg(long, value_name = "VARIABLE")]
    inherit_env: Vec<String>,
}

impl BridgeOptions {
    /// No error quotes an option, since a user may have put a secret there.
    pub async fn serve(self, config: Option<&Path>) -> Result<(), Failure> {
        let stop = CancellationToken::new();
        stop_at_signals(&stop)?;
        let note = |line: &str| _ = writeln!(std::io::stderr(), "bridge: {line}");
        let bridge = self.bridge(config)?.with_notes(note).with_stop(stop);
        bridge.serve(tokio::io::stdin(), tokio::io::stdout()).await?;
        // The runtime would wait for a read of stdin that may never end.
        std::process::exit(0)
    }

    fn bridge(self, config: Option<&Path>) -> Result<Bridge, Failure> {
        let policy = self
            .policy
            .as_deref()
            .map(|name| if name == "strict" { Policy::Strict } else { Policy::Rotating });
        let has_options =
            self.helper.is_some() || !self.header_env.is_empty() || !self.inherit_env.is_empty();
        let url =
            Url::parse(&self.server).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = match (url, config) {
            (Some(url), _) if has_options || config.is_none() => url,
            (_, Some(file)) if !has_options => return Ok(Bridge::from_config(Config::load(file)?, &self.server, policy)?),
            _ => return Err("give an address that begins with http:// or https://, or else a server's name with --config and no other option".into()),
        };
        let mut http = HttpClient::new(&url)?.with_headers(self.static_headers()?);
        if let Some(line) = &self.helper {
            let command = HelperCommand::shell(line).ok_or("the headers helper is blank")?;
            let mut boundaries = Boundaries::new(policy.unwrap_or(Policy::Rotating), &url);
            boundaries.resources.environment.extend(self.inherit_env);
            http = http.with_helper(HeadersHelper::admit(
                command,
                boundaries,
                Placement::UNRESTRICTED,
            )?);
        }
        Ok(Bridge::new(url, http))
    }

    fn static_headers(&self) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        for option in &self.header_env {
            let parts = option.split_once('=');
            let parts = parts
                .and_then(|(name, variable)| Some((HeaderName::try_from(name).ok()?, variable)));
            let (name, variable) = parts.ok_or("write --header-env as HEADER=VARIABLE")?;
            let text =
                std::env::var(variable).or(Err(format!("the variable for `{name}` is not set")))?;
            let mut value = HeaderValue::try_from(text)
                .or(Err(format!("the variable for `{name}` holds what no header can")))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

/// A host that will not wait for its stdio server sends it a signal.
fn stop_at_signals(stop: &CancellationToken) -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let (mut terminate, stop) = (signal(SignalKind::terminate())?, stop.clone());
        tokio::spawn(async move { terminate.recv().await.inspect(|()| stop.cancel()) });
    }
    let stop = stop.clone();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.inspect(|()| stop.cancel()) });
    Ok(())
}
