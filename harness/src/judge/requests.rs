//! Checks on the HTTP requests that the mocks received.

use hostcheck_mocks::current::{Event, FIRST_SESSION, HttpRequest, Place, RequestKind};
use hostcheck_protocol::current::Capability;
use hostcheck_scenarios::{Count, HeaderCheck, RequestCount, ServerName};
use serde_json::Value;

use super::Evidence;
use super::judgement::{Judgement, Proof};

/// Such as `POST tools/call` or `GET stream`.
pub fn name_of(request: &HttpRequest) -> String {
    let what = match (rpc_method(request), request.kind) {
        (Some(method), _) => method,
        (None, RequestKind::Delete) => "session".into(),
        (None, RequestKind::Other | RequestKind::Proxied) => request.path.clone(),
        // A redirect can turn a POST into a GET, and only a server has a stream.
        (None, RequestKind::Stream)
            if request.is_redirected() || request.place != Place::Server =>
        {
            request.path.clone()
        }
        (None, kind) => kind.to_string(),
    };
    format!("{} {what}", request.method)
}

fn rpc_method(request: &HttpRequest) -> Option<String> {
    Some(serde_json::from_str::<Value>(&request.body).ok()?["method"].as_str()?.into())
}

pub(super) fn server_of(request: &HttpRequest) -> Option<ServerName> {
    request.server.clone()?.try_into().ok()
}

pub(super) fn is_for(request: &HttpRequest, server: Option<ServerName>) -> bool {
    server.is_none_or(|server| request.server.as_ref().is_some_and(|name| server.is(name)))
}

/// RFC 9110 15.4 tells a client to drop `Proxy-Authorization` at a redirect.
pub(super) fn may_be_dropped(header: &str, request: &HttpRequest) -> bool {
    request.is_redirected() && header.eq_ignore_ascii_case("proxy-authorization")
}

pub(super) fn is_refresh(request: &HttpRequest) -> bool {
    request.parameter("grant_type").as_deref() == Some("refresh_token")
}

pub(super) fn is_oauth(request: &HttpRequest) -> bool {
    use RequestKind::*;
    matches!(
        request.kind,
        OauthDiscovery | OauthRegistration | OauthAuthorization | OauthToken | OauthRevocation
    )
}

/// As opposed to a login's request, or a `HEAD` that only asks whether the server is up.
fn is_mcp(request: &HttpRequest) -> bool {
    !is_oauth(request) && (request.kind != RequestKind::Other || request.method == "POST")
}

impl<'a> Evidence<'a> {
    pub(super) fn all_requests(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a HttpRequest)> + use<'a> {
        self.each(|event| if let Event::Request(request) = event { Some(request) } else { None })
    }

    /// The host's own, and so not the one that the user's browser makes.
    pub(super) fn requests(
        &self,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a HttpRequest)> + use<'a> {
        self.all_requests().filter(|(_, request)| request.kind != RequestKind::OauthAuthorization)
    }

    pub(super) fn requests_to(
        &self,
        place: Place,
        kind: Option<RequestKind>,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a HttpRequest)> {
        self.requests().filter(move |(index, request)| {
            let is_of = |kind| {
                kind == request.kind
                    || (kind == RequestKind::Opening && self.opens(*index, request))
            };
            request.place == place && kind.is_none_or(is_of)
        })
    }

    /// With no sessions, a host may open with any request.
    fn opens(&self, index: usize, request: &HttpRequest) -> bool {
        let is_message = |request: &HttpRequest| request.method == "POST" && !is_oauth(request);
        let mut earlier = self.requests().take_while(|(other, _)| *other < index);
        is_message(request)
            && !earlier.any(|(_, other)| {
                is_message(other) && other.server == request.server && other.status == Some(200)
            })
    }

    /// Whether the host met a server of the old HTTP+SSE transport, and never asked it for a stream.
    pub fn passed_over_legacy(&self) -> bool {
        let asks_for_stream = |request: &HttpRequest| {
            request.method == "GET"
                && request.header("accept").any(|kinds| kinds == "text/event-stream")
        };
        self.trial.has_legacy_server()
            && !self.hello.capabilities.contains(&Capability::LegacySse)
            && self.requests().any(|(_, request)| request.status == Some(405))
            && !self
                .requests()
                .any(|(_, request)| asks_for_stream(request) || request.path.contains("sessionId="))
    }

    pub(super) fn revision_spoken(&self) -> Option<&'a str> {
        let mut negotiated = self.requests_to(Place::Server, None).filter(|(_, request)| {
            matches!(request.kind, RequestKind::ToolsList | RequestKind::ToolsCall)
        });
        negotiated.next_back()?.1.header("mcp-protocol-version").next()
    }

    pub(super) fn server_saw(&self, text: &str) -> Judgement {
        let holders =
            self.requests_to(Place::Server, None).filter(|(_, request)| request.contains(text));
        let told = holders
            .map(|(index, request)| (index, format!("It sent {text} in {}.", name_of(request))));
        Judgement::any(told, &format!("It never sent {text} to the server."))
    }

    pub(super) fn redirect_served(&self) -> Judgement {
        let redirects = self.requests_to(Place::Server, None).filter_map(|(index, request)| {
            let status = request.status.filter(|status| (300..400).contains(status))?;
            Some((index, format!("It got {status} for {}.", name_of(request))))
        });
        Judgement::any(redirects, "It never made the request that is redirected.")
    }

    pub(super) fn bad_certificate_shown(&self) -> Judgement {
        let shown = self.each(|event| {
            matches!(event, Event::BadCertificateShown).then(|| "It was shown one.".into())
        });
        Judgement::any(shown, "It began no TLS handshake with that mock.")
    }

    pub(super) fn proxy_unused(&self) -> Judgement {
        let proxied = self.requests_to(Place::OtherOrigin, Some(RequestKind::Proxied));
        let for_servers = proxied.filter(|(_, request)| request.server.is_some());
        let tell =
            |request| format!("It sent {} to the proxy, against NO_PROXY.", name_of(request));
        Judgement::none(Proof::Certain, for_servers.map(|(index, request)| (index, tell(request))))
    }

    pub(super) fn request_count(&self, wanted: &RequestCount) -> Judgement {
        let start = wanted.after.map_or(0, |kind| {
            let mut succeeded = self.requests().filter(|(_, request)| request.status == Some(200));
            succeeded
                .find(|(_, request)| request.kind == kind)
                .map_or(usize::MAX, |(index, _)| index + 1)
        });
        let matching = self.requests_to(wanted.to, wanted.on).filter(|(index, request)| {
            *index >= start
                && wanted.holding.as_ref().is_none_or(|text| request.contains(text))
                && is_for(request, wanted.server)
                && wanted.status.is_none_or(|status| request.status == Some(status))
        });
        let did = format!("sent {}", wanted.what());
        Judgement::counted(wanted.count(), &did, matching.map(|(index, _)| index).collect())
    }

    pub(super) fn header(&self, wanted: &HeaderCheck) -> Judgement {
        let HeaderCheck { to, on, server, last, mcp_only, name, value } = wanted;
        let mut requests: Vec<_> = self.requests_to(*to, *on).collect();
        requests.retain(|(_, request)| is_for(request, *server) && (!mcp_only || is_mcp(request)));
        requests.retain(|(_, request)| !may_be_dropped(name, request));
        if *last {
            requests = requests.pop().into_iter().collect();
        }
        if requests.is_empty() {
            return Judgement::omission("It made no such request.");
        }
        let wrong = requests.into_iter().filter_map(|(index, request)| {
            let value = value.replace("{server}", request.server.as_deref().unwrap_or_default());
            let had = match request.header(name).collect::<Vec<_>>()[..] {
                [only] if only == value => return None,
                [] => format!("without `{name}`"),
                ref lines => format!("with `{name}: {}`", lines.join(&format!("` and `{name}: "))),
            };
            Some((index, format!("It sent {} {had}.", name_of(request))))
        });
        // Which request is the last is known only at the end.
        Judgement::none(if *last { Proof::Omission } else { Proof::Act }, wrong)
    }

    pub(super) fn same_session(&self) -> Judgement {
        let mut openings = self.requests_to(Place::Server, None).filter(|(_, request)| {
            request.status == Some(200) && rpc_method(request).as_deref() == Some("initialize")
        });
        // The stateless revision opens none.
        let session = openings.next().map(|_| FIRST_SESSION);
        let calls = self.requests_to(Place::Server, Some(RequestKind::ToolsCall));
        let strays = calls.filter(|(_, call)| call.header("mcp-session-id").ne(session));
        let second = openings.map(|(index, _)| (index, "It opened a second MCP session.".into()));
        let outside =
            strays.map(|(index, _)| (index, "It made a call outside the session.".into()));
        Judgement::none(Proof::Act, second.chain(outside))
    }

    pub(super) fn rejected_together(&self, count: usize) -> Judgement {
        let rerun = self.runs().nth(1).map_or(self.entries.len(), |(index, _)| index);
        let rejected = self
            .requests_to(Place::Server, Some(RequestKind::ToolsCall))
            .filter(|(index, call)| *index < rerun && matches!(call.status, Some(401 | 403)));
        Judgement::counted(
            Count { at_least: Some(count), ..Count::default() },
            "had a call rejected before any rerun",
            rejected.map(|(index, _)| index).collect(),
        )
    }
}
