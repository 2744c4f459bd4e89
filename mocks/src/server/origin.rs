//! How a server's origin, and the origins around it, answer a request.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::Response;
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::watch;

use super::{Challenge, Destination, ServerBehaviour, validation};
use crate::listener::{self, respond, status};
use crate::mcp::Mcp;
use crate::{Place, Request, RequestKind, oauth};

/// Far more than any HTTP client follows: the limits run from 10 to 127.
const MAX_LOOP_HOPS: usize = 400;
/// A host that sends its calls one at a time must not wait for ever for the others.
const TOGETHER_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Site {
    pub names: Vec<String>,
    pub port: u16,
    pub other_port: u16,
    pub behaviour: ServerBehaviour,
    pub mcp: Mcp,
    pub stream_drops: watch::Receiver<()>,
    pub counts: watch::Sender<Counts>,
}

#[derive(Default)]
pub(super) struct Counts {
    sessions: usize,
    ended_sessions: Vec<String>,
    calls: usize,
    rejections: usize,
}

/// One of a site's two ports.
pub(super) struct Origin {
    pub site: Arc<Site>,
    pub on_own_port: bool,
}

impl listener::Site for Origin {
    fn classify(&self, request: &mut Request, over_tls: bool) {
        let site = &self.site;
        // A host may keep its `Host` line across a redirect, so the route counts too.
        let by_other_name = site.hop_to(moved(&request.path).0) == Some(Destination::OtherHost)
            || request.header("host").any(|host| host == format!("localhost:{}", site.port));
        if !self.on_own_port || by_other_name || over_tls != site.behaviour.tls {
            request.place = Place::OtherOrigin;
        }
        let named = site.names.iter().find(|name| request.path.contains(&format!("/{name}/")));
        request.server = named.or(site.names.first().filter(|_| site.names.len() == 1)).cloned();
        request.kind = oauth::kind_of(&request.path).unwrap_or_else(|| mcp_kind_of(request));
    }

    async fn answer(&self, request: &Request) -> io::Result<Response> {
        let site = &self.site;
        if let Some(redirect) = site.redirect(request) {
            return Ok(redirect);
        }
        let server = request.server.as_deref().unwrap_or_default();
        if oauth::kind_of(&request.path).is_some() {
            return Ok(site.behaviour.oauth.as_ref().map_or(status(404), |oauth| {
                oauth::answer(request, &site.url(server), &site.origin(oauth.at), &oauth.token)
            }));
        }
        if validation::is_from_elsewhere(request) {
            return Ok(status(403));
        }
        let session = request.header("mcp-session-id").next().map(String::from);
        let has_ended = |session| site.counts.borrow().ended_sessions.contains(session);
        if !request.path.ends_with("/mcp") || session.as_ref().is_some_and(has_ended) {
            return Ok(status(404));
        }
        if site
            .behaviour
            .oauth
            .as_ref()
            .is_some_and(|oauth| oauth.required && !request.contains(&oauth.token))
        {
            return Ok(site.challenge(401, Challenge::Oauth, server));
        }
        if let Some(rejection) = site.reject(request, server).await {
            return Ok(rejection);
        }
        // An OAuth probe, or a POST that a redirect made a GET, would wait on a stream for ever.
        let may_stream = session.is_some() && moved(&request.path).0 == 0;
        Ok(match request.method.as_str() {
            "POST" => site.post(request, server),
            "GET" if may_stream && !site.mcp.is_stateless() => site.stream(),
            "DELETE" if !site.mcp.is_stateless() => {
                site.counts.send_modify(|counts| counts.ended_sessions.extend(session));
                status(200)
            }
            _ => status(405),
        })
    }
}

/// The hops so far, and the rest. A path counts them, as in `/moved/2/s1/mcp`.
fn moved(path: &str) -> (usize, &str) {
    let parts = path.strip_prefix("/moved/").and_then(|rest| rest.split_once('/'));
    let counted = parts.and_then(|(hops, rest)| Some((hops.parse().ok()?, rest)));
    counted.unwrap_or((0, path.trim_start_matches('/')))
}

fn mcp_kind_of(request: &Request) -> RequestKind {
    let message: Value = serde_json::from_str(&request.body).unwrap_or_default();
    match (request.method.as_str(), message["method"].as_str()) {
        ("GET", _) if request.header("last-event-id").next().is_some() => {
            RequestKind::ResumedStream
        }
        ("GET", _) => RequestKind::Stream,
        ("DELETE", _) => RequestKind::Delete,
        (_, Some("initialize" | "server/discover")) => RequestKind::Opening,
        (_, Some("tools/list")) => RequestKind::ToolsList,
        (_, Some("tools/call")) => RequestKind::ToolsCall,
        _ => RequestKind::Other,
    }
}

impl Site {
    pub fn origin(&self, which: Destination) -> String {
        let tls = self.behaviour.tls != (which == Destination::OtherScheme);
        let scheme = if tls { "https" } else { "http" };
        let host = if which == Destination::OtherHost { "localhost" } else { "127.0.0.1" };
        let port = if which == Destination::OtherOrigin { self.other_port } else { self.port };
        format!("{scheme}://{host}:{port}")
    }

    pub fn url(&self, server: &str) -> String {
        format!("{}/{server}/mcp", self.origin(Destination::SameOrigin))
    }

    /// Where the hop with this number leads, counted from 1.
    fn hop_to(&self, number: usize) -> Option<Destination> {
        let redirect = self.behaviour.redirect.as_ref()?;
        let route = redirect.via.iter().chain([&redirect.to]);
        let length = if redirect.loops { MAX_LOOP_HOPS } else { redirect.via.len() + 1 };
        route.cycle().take(length).nth(number.checked_sub(1)?).copied()
    }

    fn redirect(&self, request: &Request) -> Option<Response> {
        let (redirect, (hops, path)) = (self.behaviour.redirect.as_ref()?, moved(&request.path));
        let starts =
            request.place == Place::Server && redirect.on.is_none_or(|on| on == request.kind);
        let next = self.hop_to(hops.saturating_add(1)).filter(|_| starts || hops > 0)?;
        let location = format!("{}/moved/{}/{path}", self.origin(next), hops + 1);
        Some(respond(redirect.status, &[("location", &location)], ""))
    }

    async fn reject(&self, request: &Request, server: &str) -> Option<Response> {
        let rule = self.behaviour.reject.as_ref();
        let rule = rule.filter(|rule| rule.on.unwrap_or(RequestKind::ToolsCall) == request.kind)?;
        let mut rejected = false;
        self.counts.send_modify(|counts| {
            counts.calls += 1;
            rejected = counts.calls > rule.after
                && (!rule.alternates || (counts.calls - rule.after) % 2 == 1)
                && rule.times.is_none_or(|times| counts.rejections < times)
                && rule.holding.as_ref().is_none_or(|text| request.contains(text));
            counts.rejections += usize::from(rejected);
        });
        if !rejected {
            return None;
        }
        let mut counts = self.counts.subscribe();
        let gathered = counts.wait_for(|counts| counts.rejections >= rule.together);
        let _ = tokio::time::timeout(TOGETHER_TIMEOUT, gathered).await;
        Some(self.challenge(rule.status, rule.challenge, server))
    }

    fn challenge(&self, code: u16, challenge: Challenge, server: &str) -> Response {
        let origin = self.origin(Destination::SameOrigin);
        let metadata =
            format!(r#"resource_metadata="{origin}{}/{server}/mcp""#, oauth::RESOURCE_METADATA);
        let bearer = |details: String| {
            respond(code, &[("www-authenticate", &format!("Bearer {details}"))], "")
        };
        match challenge {
            Challenge::Bare => status(code),
            Challenge::Html => {
                respond(code, &[("content-type", "text/html")], "<h1>Sign in again</h1>")
            }
            Challenge::Oauth => bearer(metadata),
            Challenge::InsufficientScope => {
                bearer(format!(r#"error="insufficient_scope", scope="more", {metadata}"#))
            }
        }
    }

    fn post(&self, request: &Request, server: &str) -> Response {
        let Ok(message) = serde_json::from_str::<Value>(&request.body) else { return status(400) };
        let is_stateless = self.mcp.is_stateless();
        if is_stateless && let Some(refusal) = validation::stateless_fault(request, &message) {
            return refusal;
        }
        let Some(answer) = self.mcp.answer(server, &message) else { return status(202) };
        if answer.get("error").is_some() && (is_stateless || request.kind == RequestKind::Opening) {
            return listener::json(if is_stateless { 404 } else { 400 }, &answer);
        }
        let (content_type, body) = if self.behaviour.event_replies {
            ("text/event-stream", format!("event: message\ndata: {answer}\n\n"))
        } else {
            ("application/json", answer.to_string())
        };
        if message["method"] != "initialize" {
            return respond(200, &[("content-type", content_type)], body);
        }
        let mut session = String::new();
        self.counts.send_modify(|counts| {
            counts.sessions += 1;
            session = format!("session-{}", counts.sessions);
        });
        respond(200, &[("content-type", content_type), ("mcp-session-id", &session)], body)
    }

    /// One event with an id makes the stream resumable. It then stays open until it is dropped.
    fn stream(&self) -> Response {
        const EVENT: &str = concat!(
            "id: 1\nretry: 50\nevent: message\n",
            r#"data: {"jsonrpc":"2.0","method":"notifications/message","params":{"level":"debug","data":"open"}}"#,
            "\n\n",
        );
        let mut drops = self.stream_drops.clone();
        drops.mark_unchanged();
        let end = async move {
            let _ = drops.changed().await;
            ""
        };
        let events = stream::iter([EVENT]).chain(stream::once(end)).map(Ok::<_, Infallible>);
        respond(200, &[("content-type", "text/event-stream")], Body::from_stream(events))
    }
}
