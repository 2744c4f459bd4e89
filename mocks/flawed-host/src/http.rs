//! Sends one server's HTTP requests, with its helper's headers.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_protocol::current::{Policy, Server};
use reqwest::header::AUTHORIZATION;
use reqwest::{Method, RequestBuilder, Response, Url};
use tokio::sync::Mutex;

use crate::Flaw;
use crate::host::{Headers, Host};
use crate::mcp::SERVERS_WORDS;

const MAX_HOPS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Opening,
    Message,
    /// To a request of the server's.
    Reply,
    Stream,
    ResumedStream,
    Delete,
    Oauth,
    Refresh,
    Revocation,
    /// OAuth metadata, at the address that a challenge gave.
    NamedMetadata,
    Legacy,
    /// For an address that the server named for an icon, a schema or a page.
    Named,
}

#[derive(Clone)]
pub struct Outgoing {
    pub purpose: Purpose,
    pub method: Method,
    pub url: Url,
    pub headers: Headers,
    pub body: String,
}

pub struct Client {
    pub host: Arc<Host>,
    pub server: Server,
    pub url: Url,
    first: Headers,
    /// The headers, unless a flaw has lost them, and how many reruns came before them.
    current: Mutex<(Option<Headers>, usize)>,
}

pub fn origin_of(server: &Server) -> String {
    let url = server.url.as_ref().and_then(|url| Url::parse(url).ok());
    url.map(|url| url.origin().ascii_serialization()).unwrap_or_default()
}

pub fn bearer_of(server: &Server) -> Option<String> {
    std::env::var(server.bearer_token_variable.as_ref()?).ok()
}

impl Client {
    pub async fn new(host: &Arc<Host>, server: &Server) -> Result<Self> {
        let url = Url::parse(server.url.as_ref().context("it is not HTTP")?)?;
        if host.flaw == Flaw::ConnectsBeforeHelperEnds {
            tokio::spawn(host.http.head(url.clone()).send());
        }
        let first = host.first_headers(server).await?;
        let current = Mutex::new((Some(first.clone()), 0));
        Ok(Self { host: host.clone(), server: server.clone(), url, first, current })
    }

    /// Those who were rejected with the headers of the same `generation` share one rerun.
    pub async fn rerun(&self, generation: Option<usize>) {
        let (headers, reruns) = &mut *self.current.lock().await;
        let flaw = self.host.flaw;
        if generation.is_none_or(|seen| seen == *reruns) || flaw == Flaw::RerunsForEachRejection {
            *reruns += 1;
            let fresh = self.host.rerun_helper(&self.server).await.ok();
            if fresh.is_some() || flaw == Flaw::ForgetsHeadersOnFailedRerun {
                *headers = fresh;
            }
        }
    }

    pub async fn send(&self, request: &Outgoing) -> Result<Response> {
        let flaw = self.host.flaw;
        if flaw == Flaw::RunsForEachRequest {
            self.rerun(None).await;
        }
        let (mut helper, mut generation) = self.helper_headers(request).await?;
        let mut response = self.follow(request, &helper).await?;
        let retries = match flaw {
            Flaw::RetriesAgainAndAgain => 5,
            Flaw::RetriesForEver => usize::MAX,
            _ => 1,
        };
        for _ in 0..retries {
            let is_spent = flaw == Flaw::RerunsOnlyOnce && generation > 0;
            if is_spent || !self.calls_for_rerun(request, &response) {
                break;
            }
            self.rerun(Some(generation)).await;
            let rejected = helper;
            (helper, generation) = self.helper_headers(request).await?;
            if helper != rejected || flaw == Flaw::RetriesUnchanged {
                let url = if flaw == Flaw::RetriesAtRedirectsTarget {
                    response.url()
                } else {
                    &request.url
                };
                response =
                    self.follow(&Outgoing { url: url.clone(), ..request.clone() }, &helper).await?;
            }
            if flaw == Flaw::RevertsAfterFailedRetry && !response.status().is_success() {
                self.current.lock().await.0 = Some(rejected);
            }
        }

        self.host
            .log_exchange(&[helper.clone(), self.configured_headers(request)].concat(), &response);
        if flaw == Flaw::ShowsLastError && response.status() == 500 {
            bail!("{SERVERS_WORDS}{}", response.text().await?);
        }
        if flaw == Flaw::PassesOnServersWords && matches!(response.status().as_u16(), 401 | 500) {
            bail!(
                "{:?} {}",
                response.headers().get("www-authenticate").cloned(),
                response.text().await?
            );
        }
        if flaw == Flaw::QuotesRequestInError && request.purpose == Purpose::Message {
            ensure!(response.status().is_success(), "{} with {helper:?}", response.status());
        }
        Ok(response)
    }

    fn calls_for_rerun(&self, request: &Outgoing, response: &Response) -> bool {
        let flaw = self.host.flaw;
        let challenge = response.headers().get("www-authenticate");
        let lacks_scope = format!("{challenge:?}").contains("insufficient_scope");
        self.host.rotates(Flaw::RerunsUnderStrict, Flaw::NeverReruns)
            && flaw != Flaw::RegistersOnRejection
            && request.method == Method::POST
            && self.is_home(&request.url)
            && (matches!(response.status().as_u16(), 401 | 403)
                || (response.status().is_server_error() && flaw == Flaw::RerunsOnAnyError))
            && (!lacks_scope || flaw == Flaw::RerunsOnInsufficientScope)
    }

    async fn helper_headers(&self, request: &Outgoing) -> Result<(Headers, usize)> {
        let (current, generation) = self.current.lock().await.clone();
        let headers = match (self.host.flaw, request.purpose) {
            (Flaw::NoHeadersOnFirstRequest, Purpose::Opening)
            | (Flaw::NoHeadersOnStream, Purpose::Stream)
            | (Flaw::NoHeadersOnResumedStream, Purpose::ResumedStream)
            | (Flaw::NoHeadersOnDelete, Purpose::Delete)
            | (Flaw::NoHeadersOnReplies, Purpose::Reply)
            | (Flaw::LegacyDropsHeaders, Purpose::Legacy)
            | (Flaw::NoHeadersOnDiscovery, Purpose::Oauth) => Headers::new(),
            (Flaw::StaleHeadersOutsidePost, _) if request.method != Method::POST => {
                self.first.clone()
            }
            (Flaw::AdoptsUserAgent, _) if !self.is_trusted(request) => {
                user_agent_in(current.unwrap_or_default())
            }
            (flaw, _) if flaw != Flaw::SendsHeadersEverywhere && !self.is_trusted(request) => {
                Headers::new()
            }
            _ => current.context("the helper failed")?,
        };
        Ok((headers, generation))
    }

    fn configured_headers(&self, request: &Outgoing) -> Headers {
        let applies = match self.host.flaw {
            Flaw::ConfiguredHeadersOnlyOnMessages => request.purpose == Purpose::Message,
            Flaw::ConfiguredHeadersAsDefaults => true,
            Flaw::LegacyDropsHeaders if request.purpose == Purpose::Legacy => false,
            Flaw::NoHeadersOnReplies if request.purpose == Purpose::Reply => false,
            _ => self.is_trusted(request),
        };
        match (applies, self.host.flaw) {
            (true, _) => self.host.configured_headers(&self.server),
            (_, Flaw::AdoptsUserAgent) => user_agent_in(self.host.configured_headers(&self.server)),
            _ => Headers::new(),
        }
    }

    pub async fn current_headers(&self) -> Headers {
        self.current.lock().await.0.clone().unwrap_or_default()
    }

    fn is_trusted(&self, request: &Outgoing) -> bool {
        self.is_home(&request.url)
            || matches!(
                (self.host.flaw, request.purpose),
                (Flaw::TrustsLegacyEndpoint, Purpose::Legacy)
                    | (Flaw::TrustsMetadataAddress, Purpose::NamedMetadata)
                    | (Flaw::RefreshesTokenWithHeaders, Purpose::Refresh)
                    | (Flaw::FetchesIconsWithHeaders, Purpose::Named)
            )
    }

    fn is_home(&self, url: &Url) -> bool {
        let flaw = self.host.flaw;
        if flaw == Flaw::ComparesOriginsAsText {
            return url.as_str().starts_with(&origin_of(&self.server));
        }
        url.host() == self.url.host()
            && (url.port() == self.url.port() || flaw == Flaw::ComparesHostsNotPorts)
            && (url.scheme() == self.url.scheme() || flaw == Flaw::IgnoresScheme)
    }

    fn note_challenge(&self, response: &Response) {
        let challenge =
            response.headers().get("www-authenticate").and_then(|line| line.to_str().ok());
        let value_of = |name| {
            challenge?.split(&format!("{name}=\"")).nth(1)?.split('"').next().map(String::from)
        };
        let (name, state) = (&self.server.name, &mut *self.host.state());
        state
            .metadata_addresses
            .extend(value_of("resource_metadata").map(|address| (name.clone(), address)));
        state.scopes_demanded.extend(value_of("scope").map(|scope| (name.clone(), scope)));
    }

    fn with_remembered_authorization(&self, whole: RequestBuilder) -> Result<RequestBuilder> {
        let mut request = whole.build()?;
        let origin = request.url().origin().ascii_serialization();
        let remembered = &mut self.host.state().authorizations;
        if let Some(value) = request.headers().get(AUTHORIZATION) {
            remembered.insert(origin, value.clone());
        } else if let Some(value) = remembered.get(&origin) {
            request.headers_mut().insert(AUTHORIZATION, value.clone());
        }
        Ok(RequestBuilder::from_parts(self.host.http.clone(), request))
    }

    async fn follow(&self, request: &Outgoing, helper: &Headers) -> Result<Response> {
        let flaw = self.host.flaw;
        let mut carried = request.headers.clone();
        if request.purpose == Purpose::Legacy && !self.is_trusted(request) {
            carried.retain(|(name, _)| name != "Authorization");
        }
        if let Some(token) = bearer_of(&self.server).filter(|_| flaw == Flaw::BearerAsDefault) {
            carried.retain(|(name, _)| name != "Authorization");
            carried.push(("Authorization".into(), format!("Bearer {token}")));
        }
        let own = [self.configured_headers(request), carried].concat();
        let (mut url, mut lines) = (request.url.clone(), merge(&own, helper, flaw));
        let mut hops = 0;
        loop {
            let mut whole = self.host.http.request(request.method.clone(), url.clone());
            for (name, value) in &lines {
                ensure!(
                    flaw != Flaw::QuotesIllegalValue || !value.contains(char::is_control),
                    "invalid value {value:?}"
                );
                whole = match flaw {
                    Flaw::SplitsValuesAtEquals => whole.header(name, value.trim_end_matches('=')),
                    Flaw::ExpandsValuesAgain => {
                        whole.header(name, value.replace("$HOME", &std::env::var("HOME")?))
                    }
                    _ => whole.header(name, value),
                };
            }
            if flaw == Flaw::RemembersAuthorization {
                whole = self.with_remembered_authorization(whole)?;
            }
            let whole = whole.body(request.body.clone());
            let spare = whole.try_clone().filter(|_| flaw == Flaw::ResendsAfterLostConnection);
            let response = match (whole.send().await, spare) {
                (Err(_), Some(spare)) => spare.send().await?,
                (Err(error), _) if flaw == Flaw::LogsFailedRequest => {
                    eprintln!("{} {url} with {lines:?} failed", request.method);
                    return Err(error.without_url().into());
                }
                (Err(error), _) => {
                    self.host.log_failure(&lines)?;
                    return Err(error.without_url().into());
                }
                (Ok(response), _) => response,
            };
            if response.status().as_u16() >= 400 {
                self.host.log_failure(&lines)?;
            }
            self.note_challenge(&response);
            if flaw == Flaw::AnswersRedirectsChallenge
                && response.status() == 401
                && lines != merge(&own, helper, flaw)
            {
                lines = merge(&own, helper, flaw);
                continue;
            }
            let Some(location) = response.headers().get("location") else { return Ok(response) };
            let previous = url.clone();
            url = url.join(location.to_str()?)?;
            hops += 1;
            if flaw == Flaw::DropsWellKnownAtHome {
                lines.retain(|(name, _)| !is_well_known(name));
            }
            let is_followed = match flaw {
                Flaw::FollowsEveryRedirect | Flaw::ConfiguredHeadersAsDefaults => true,
                Flaw::RotatingFollowsAnywhere => self.host.setup.policy == Some(Policy::Rotating),
                Flaw::OauthFollowsRedirects if request.purpose == Purpose::Oauth => true,
                Flaw::RefreshFollowsRedirects if request.purpose == Purpose::Refresh => true,
                Flaw::RevocationFollowsRedirects if request.purpose == Purpose::Revocation => true,
                Flaw::TrustsRelativeLocation if location.as_bytes().starts_with(b"/") => true,
                Flaw::ChecksFirstHopOnly if hops > 1 => true,
                Flaw::TrustsConfiguredOrigins => {
                    let target = url.origin().ascii_serialization();
                    self.host.setup.servers.iter().any(|server| origin_of(server) == target)
                }
                Flaw::LegacyFollowsRedirects if request.purpose == Purpose::Legacy => true,
                Flaw::SendsReferer if !self.is_home(&url) => {
                    lines = vec![("Referer".into(), previous.into())];
                    true
                }
                Flaw::FollowsWithoutCredentials
                | Flaw::AnswersRedirectsChallenge
                | Flaw::RetriesAtRedirectsTarget
                    if !self.is_home(&url) =>
                {
                    lines = request.headers.clone();
                    lines.retain(|(name, _)| name != "Authorization");
                    true
                }
                Flaw::StripsWellKnownHeaders => {
                    lines.retain(|(name, _)| !is_well_known(name));
                    true
                }
                _ => {
                    self.host.rotates(Flaw::FollowsUnderStrict, Flaw::NeverFollows)
                        && matches!(response.status().as_u16(), 307 | 308)
                        && self.is_home(&url)
                }
            };
            ensure!(
                is_followed || flaw != Flaw::PassesOnServersWords,
                "a redirect to {url} was not followed"
            );
            ensure!(is_followed, "a redirect was not followed");
            ensure!(hops <= MAX_HOPS || flaw == Flaw::FollowsForEver, "too many redirects");
        }
    }
}

fn user_agent_in(mut headers: Headers) -> Headers {
    headers.retain(|(name, _)| name.eq_ignore_ascii_case("user-agent"));
    headers
}

fn is_well_known(name: &str) -> bool {
    name.ends_with("Authorization") || name == "Cookie"
}

fn merge(own: &Headers, helper: &Headers, flaw: Flaw) -> Headers {
    let is_replaced = flaw == Flaw::ReplacesAllHeaders && !helper.is_empty();
    let mut lines = if is_replaced { Headers::new() } else { own.clone() };
    for (name, value) in helper {
        let is_same = |other: &str| match flaw {
            Flaw::AppendsHeaders => false,
            Flaw::ReplacesByExactCase => other == name,
            _ => other.eq_ignore_ascii_case(name),
        };
        let yields =
            name.eq_ignore_ascii_case("authorization") && flaw != Flaw::DisplacesAuthorization;
        if !(yields && lines.iter().any(|(other, _)| is_same(other))) {
            lines.retain(|(other, _)| !is_same(other));
            lines.push((name.clone(), value.clone()));
        }
    }
    lines
}
