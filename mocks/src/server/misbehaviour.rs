//! Redirects, rejections and scripts: what a server does only where its behaviour says so.

use std::io;
use std::time::Duration;

use axum::response::Response;

use super::behaviour::{query_with, refusal_of};
use super::endpoint::{Endpoint, event};
use crate::current::{
    Challenge, Destination, Hangup, HttpRequest, Place, RequestKind, ScriptedAnswer,
};
use crate::listener::{respond, status};

/// Far more than any HTTP client follows: the limits run from 10 to 127.
const MAX_LOOP_HOPS: usize = 400;
/// A host that sends its calls one at a time must not wait for ever for the others.
const TOGETHER_TIMEOUT: Duration = Duration::from_secs(3);

/// The hops so far, and the rest. A path counts them, as in `/moved/2/s1/mcp`.
pub(crate) fn moved(path: &str) -> (usize, &str) {
    let parts = path.strip_prefix("/moved/").and_then(|rest| rest.split_once('/'));
    let counted = parts.and_then(|(hops, rest)| Some((hops.parse().ok()?, rest)));
    counted.unwrap_or((0, path.trim_start_matches('/')))
}

impl Endpoint {
    /// Where the behaviour's `redirect` led the hop that brought `request`.
    pub fn last_hop(&self, request: &HttpRequest) -> Option<Destination> {
        self.hop_to(moved(&request.path).0)
    }

    /// Where the hop with this number leads, counted from 1.
    fn hop_to(&self, number: usize) -> Option<Destination> {
        let redirect = self.behaviour().redirect.as_ref()?;
        let route = redirect.via.iter().chain([&redirect.to]);
        let length = if redirect.loops { MAX_LOOP_HOPS } else { redirect.via.len() + 1 };
        route.cycle().take(length).nth(number.checked_sub(1)?).copied()
    }

    pub fn redirect(&self, request: &HttpRequest) -> Option<Response> {
        let (redirect, (hops, _)) = (self.behaviour().redirect.as_ref()?, moved(&request.path));
        let starts = request.place == Place::Server
            && redirect.on.is_none_or(|on| self.is_of_kind(request, on));
        let next = self.hop_to(hops.saturating_add(1)).filter(|_| starts || hops > 0)?;
        Some(self.send_on(request, redirect.status, next))
    }

    fn send_on(&self, request: &HttpRequest, code: u16, to: Destination) -> Response {
        let (origin, (hops, path)) = (self.addresses.origin(to), moved(&request.path));
        let origin = match (to, origin.split_once(':')) {
            (Destination::SchemeRelative, Some((_, without_scheme))) => without_scheme,
            _ => &origin,
        };
        // The configured query is a secret, which the server itself must not hand on.
        let own_query = self.behaviour().query.as_ref().and(path.split_once('?'));
        let path = own_query
            .filter(|_| request.bare_path().ends_with("/mcp"))
            .map_or(path, |(path, _)| path);
        // So is a key in the path.
        let has_key = self.behaviour().path_key.is_some() && path.ends_with("/mcp");
        let path = if has_key { &format!("{}/mcp", self.name()) } else { path };
        let location = format!("{origin}/moved/{}/{path}", hops.saturating_add(1));
        respond(code, &[("location", &location)], "")
    }

    pub async fn reject(&self, request: &HttpRequest) -> Option<Response> {
        let rule = self.behaviour().reject.as_ref()?;
        if !self.is_of_kind(request, rule.on.unwrap_or(RequestKind::ToolsCall)) {
            return None;
        }
        let rejected = self.change(|state| {
            state.rejectable += 1;
            let rejected = state.rejectable > rule.after
                && (!rule.alternates || (state.rejectable - rule.after) % 2 == 1)
                && rule.times.is_none_or(|times| state.rejections < times)
                && rule.holding.as_ref().is_none_or(|text| request.contains(text));
            state.rejections += usize::from(rejected);
            rejected
        });
        if !rejected {
            return None;
        }
        self.gather_rejections(rule.together).await;
        Some(self.challenge(request, rule.status, rule.challenge))
    }

    pub async fn gather_rejections(&self, count: usize) {
        let mut state = self.state.subscribe();
        let gathered = state.wait_for(|state| state.rejections >= count);
        let _ = tokio::time::timeout(TOGETHER_TIMEOUT, gathered).await;
    }

    fn challenge(&self, request: &HttpRequest, code: u16, challenge: Challenge) -> Response {
        match challenge {
            Challenge::Bare => status(code),
            Challenge::Html => {
                respond(code, &[("content-type", "text/html")], "<h1>Sign in again</h1>")
            }
            Challenge::Oauth => self.bearer_challenge(request, code, Vec::new()),
            Challenge::InsufficientScope => {
                let details = r#"error="insufficient_scope", scope="more""#;
                self.bearer_challenge(request, code, vec![details.into()])
            }
            Challenge::InvalidToken => {
                respond(code, &[("www-authenticate", r#"Bearer error="invalid_token""#)], "")
            }
        }
    }

    pub fn take_scripted(&self, request: &HttpRequest) -> Option<ScriptedAnswer> {
        let opens = self.is_of_kind(request, RequestKind::Opening);
        let fits = |answer: &ScriptedAnswer| {
            let is_of_kind = match answer.on {
                Some(RequestKind::Opening) => opens,
                on => on.is_none_or(|on| on == request.kind),
            };
            is_of_kind
                && answer.holding.as_ref().is_none_or(|text| request.contains(text))
                && (!answer.once_expired || self.issuers[0].has_expired())
        };
        self.change(|state| {
            let script = match request.place {
                Place::Server => &mut state.script,
                _ => &mut state.other_script,
            };
            Some(script.remove(script.iter().position(fits)?))
        })
    }

    pub async fn play(
        &self,
        answer: &ScriptedAnswer,
        request: &HttpRequest,
    ) -> io::Result<Response> {
        tokio::time::sleep(Duration::from_millis(answer.waits_ms)).await;
        if let Some(hangup) = answer.hangs_up {
            if hangup != Hangup::BeforeActing {
                self.unscripted(request, answer).await;
            }
            if hangup == Hangup::InStream {
                let unfinished = event(&self.mcp.log_message());
                return Ok(respond(200, &[("content-type", "text/event-stream")], unfinished));
            }
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        if let Some((code, text)) = answer.status.zip(answer.repeats.as_ref()) {
            let escaped = String::from_iter(url::form_urlencoded::byte_serialize(text.as_bytes()));
            let (refusal, query) = (refusal_of(text), query_with(&escaped));
            let challenge =
                format!(r#"Bearer error="invalid_token", error_description="{refusal}""#);
            let location =
                answer.to.map(|to| format!("{}/sign-in?{query}", self.addresses.origin(to)));
            let header = location
                .as_deref()
                .map_or(("www-authenticate", &*challenge), |to| ("location", to));
            return Ok(respond(code, &[header], refusal));
        }
        Ok(match (answer.status, answer.to) {
            (Some(code), Some(to)) => self.send_on(request, code, to),
            (Some(code), None) => {
                self.challenge(request, code, answer.challenge.unwrap_or_default())
            }
            (None, _) => self.unscripted(request, answer).await,
        })
    }
}
