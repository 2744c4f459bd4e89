//! `hostcheck-reference bridge`.

use hostcheck_reference::helper::{Boundaries, HeadersHelper, HelperCommand, Placement, Policy};
use hostcheck_reference::{Bridge, HttpClient};
use http::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::Failure;

#[derive(clap::Args)]
pub struct BridgeOptions {
    /// The address of the HTTP server
    url: String,
    /// The shell command that prints the headers, as one JSON object
    #[arg(long, value_name = "COMMAND")]
    helper: Option<String>,
    /// `rotating` lets the helper set Authorization, and reruns it when a token is rejected
    #[arg(long, default_value = "strict", value_parser = ["strict", "rotating"])]
    policy: String,
    /// Also send this header, with the value of this variable
    #[arg(long, value_name = "HEADER=VARIABLE")]
    header_env: Vec<String>,
    /// Let the helper see this variable too
    #[arg(long, value_name = "VARIABLE")]
    inherit_env: Vec<String>,
}

impl BridgeOptions {
    /// No error quotes an option, since a user may have put a secret there.
    pub async fn serve(self) -> Result<(), Failure> {
        let url = Url::parse(&self.url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("the address must begin with http:// or https://")?;
        let mut http = HttpClient::new(&url)?.with_headers(self.static_headers()?);
        if let Some(line) = &self.helper {
            let command = HelperCommand::shell(line).ok_or("the headers helper is blank")?;
            let policy = if self.policy == "rotating" { Policy::Rotating } else { Policy::Strict };
            let mut boundaries = Boundaries::new(policy, &url);
            boundaries.resources.environment.extend(self.inherit_env);
            http = http.with_helper(HeadersHelper::admit(
                command,
                boundaries,
                Placement::UNRESTRICTED,
            )?);
        }
        Ok(Bridge::new(url, http).serve(tokio::io::stdin(), tokio::io::stdout()).await?)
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
