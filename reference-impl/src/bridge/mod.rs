//! A stdio MCP server that passes every message on to an HTTP server, and back.

mod callback;
mod gateway;
mod handles;
mod input;
mod message;
mod output;
mod relay;
mod routing;
mod session;
mod stateless;
mod streams;
mod tokens;
mod trouble;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::gateway::Gateway;
use self::output::Output;
use self::relay::Relay;
use self::tokens::{Browser, Tokens};
use crate::config::OauthClient;
use crate::entitlement::Dialect;
use crate::helper::Policy;
use crate::oauth::Login;
use crate::{Config, Error, Host, HttpClient};

/// For the answers that are still due when the input ends.
const LAST_ANSWERS: Duration = Duration::from_secs(60);

type Notes = Arc<dyn Fn(&str) + Send + Sync>;

/// Gives any host that can start a stdio server the boundaries of an [`HttpClient`].
pub struct Bridge {
    url: Url,
    http: HttpClient,
    context_key: String,
    notes: Notes,
    stop: CancellationToken,
    token_store: Option<PathBuf>,
    /// Its server's name, if another entry has the same URL.
    entry: Option<String>,
    oauth_client: OauthClient,
    browser: Option<Browser>,
}

impl Bridge {
    /// A bridge to the server at `url`. Its helper runs at the first message.
    pub fn new(url: Url, http: HttpClient) -> Self {
        http.mask.remember_url(&url);
        Self {
            url,
            http,
            context_key: Dialect::default().context_key,
            notes: Arc::new(|_| {}),
            stop: CancellationToken::new(),
            token_store: None,
            entry: None,
            oauth_client: OauthClient::default(),
            browser: None,
        }
    }

    /// A bridge to the configured server with this name, or else with this URL. Without a policy
    /// here or in the configuration, it is [`Policy::Rotating`].
    pub fn from_config(
        mut config: Config,
        server: &str,
        policy: Option<Policy>,
    ) -> Result<Self, Error> {
        config.0.policy = policy.or(config.0.policy).or(Some(Policy::Rotating));
        let host = Host::new(config)?;
        let has_url = |name: &&str| {
            host.server(name)
                .is_ok_and(|(known, _)| known.url.is_some() && known.url == server.parse().ok())
        };
        let name = host.servers().find(|name| *name == server).or(host.servers().find(has_url));
        // An address may hold a key, so the error does not repeat it.
        let name = name.ok_or(Error::NotConfigured("a server with that name or URL"))?;
        let (settings, _) = host.server(name)?;
        let url = settings.url.clone().ok_or(Error::NotConfigured("`url`"))?;
        if settings.oauth.machine {
            return Err(Error::NotConfigured("a server without `oauth.machine`"));
        }
        let mut bridge = Self::new(url.clone(), host.client_with_bearer(name, &url)?);
        bridge.entry = crate::host::entry_for_login(&host.config, name).map(String::from);
        (bridge.token_store, bridge.oauth_client) =
            (host.config.token_store.clone(), settings.oauth.clone());
        if let Some(entitlements) = &host.config.entitlements {
            bridge.context_key.clone_from(&entitlements.dialect.context_key);
        }
        Ok(bridge)
    }

    /// `note` is told, in one line, when the bridge reconnects or reruns its helper. No line holds
    /// a header's value.
    pub fn with_notes(self, note: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { notes: Arc::new(note), ..self }
    }

    /// Once `stop` is cancelled, it waits for no answer, and only ends the MCP session.
    pub fn with_stop(self, stop: CancellationToken) -> Self {
        Self { stop, ..self }
    }

    /// It uses, and refreshes, the OAuth login that is stored in `folder`, unless its configuration names another.
    pub fn with_token_store(self, folder: PathBuf) -> Self {
        Self { token_store: self.token_store.or(Some(folder)), ..self }
    }

    /// It logs in when the server asks for that. `browser` shows the user the page at an address.
    pub fn with_login(self, browser: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { browser: Some(Arc::new(browser)), ..self }
    }

    /// Logs in now, with the browser of [`Self::with_login`]. An earlier login stays until this one has its tokens.
    pub async fn log_in(self) -> Result<(), Error> {
        let tokens = self
            .tokens()
            .filter(|_| self.browser.is_some())
            .ok_or(Error::NotConfigured("a browser"))?;
        tokens.log_in().await.map(drop).map_err(|error| Error::from(error).under(&self.http.mask))
    }

    /// Removes the stored login. A bridge that is running uses it no more.
    pub async fn log_out(self) -> Result<(), Error> {
        Ok(self.login().forget().await?)
    }

    fn login(&self) -> Login {
        Login::new(self.token_store.as_deref(), &self.url, self.entry.as_deref())
    }

    fn tokens(&self) -> Option<Tokens> {
        let (client, browser) = (self.oauth_client.clone(), self.browser.clone());
        (self.token_store.is_some() || browser.is_some()).then(|| {
            Tokens::new(self.url.clone(), self.http.clone(), self.login(), client, browser)
        })
    }

    /// Passes lines of JSON-RPC on until `input` ends and all is answered, and then closes the MCP
    /// session.
    pub async fn serve(
        self,
        input: impl AsyncRead + Unpin,
        output: impl AsyncWrite + Send + 'static,
    ) -> io::Result<()> {
        if self.http.has_empty_header() {
            return Err(io::Error::other("a configured header holds an empty credential"));
        }
        let tokens = self.tokens();
        let (output, writing) = Output::new(output, self.http.mask.clone(), self.notes);
        let relay = Relay::new(Gateway::new(self.url, self.http, tokens), output, self.context_key);
        let stop = self.stop.child_token();
        let relaying = async {
            let ending = tokio::select! {
                ending = take_all(input, &relay) => ending,
                never = relay.listen() => match never {},
                () = stop.cancelled() => Ok(()),
            };
            relay.close().await;
            drop(relay);
            ending
        };
        let writing = async {
            let _ = stop.run_until_cancelled(writing).await;
            stop.cancel();
        };
        tokio::join!(relaying, writing).0
    }
}

async fn take_all(input: impl AsyncRead + Unpin, relay: &Relay) -> io::Result<()> {
    let mut lines = std::pin::pin!(input::lines_of(input));
    // In one task, so that messages start on their way in the order in which they came.
    let mut exchanges = FuturesUnordered::new();
    let ending = loop {
        tokio::select! {
            line = lines.next() => match line {
                Some(Ok(line)) => exchanges.push(relay.take(line)),
                Some(Err(error)) => break Err(error),
                None => break Ok(()),
            },
            Some(()) = exchanges.next() => {}
        }
    };
    relay.input_has_ended.cancel();
    let _ = tokio::time::timeout(LAST_ANSWERS, exchanges.count()).await;
    ending
}
