//! Checks on the HTTP requests that the mocks received.

use hostcheck_mocks::{Event, FIRST_SESSION, Place, Request, RequestKind};
use hostcheck_scenarios::{Count, HeaderCheck, RequestCount};
use serde_json::Value;

use super::{Evidence, Finding, Sighting};

/// Such as `POST tools/call` or `GET stream`.
pub fn name_of(request: &Request) -> String {
    let what = match (rpc_method(request), request.kind) {
        (Some(method), _) => method,
        (None, RequestKind::Delete) => "session".into(),
        (None, RequestKind::Other) => request.path.clone(),
        // A redirect can turn a POST into a GET, which is then no stream.
        (None, RequestKind::Stream) if request.path.starts_with("/moved/") => request.path.clone(),
        (None, kind) => kind.to_string(),
    };
    format!("{} {what}", request.method)
}

fn rpc_method(request: &Request) -> Option<String> {
    Some(serde_json::from_str::<Value>(&request.body).ok()?["method"].as_str()?.into())
}

fn kind_name(kind: Option<RequestKind>) -> String {
    kind.map_or("request".into(), |kind| format!("{kind} request"))
}

impl<'a> Evidence<'a> {
    /// The host's own, and so not the one that the user's browser makes.
    pub(super) fn requests(&self) -> impl DoubleEndedIterator<Item = (usize, &'a Request)> {
        self.each(|event| match event {
            Event::Request(request) if request.kind != RequestKind::OauthAuthorization => {
                Some(request)
            }
            _ => None,
        })
    }

    pub(super) fn requests_to(
        &self,
        place: Place,
        kind: Option<RequestKind>,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Request)> {
        self.requests().filter(move |(_, request)| {
            request.place == place && kind.is_none_or(|kind| kind == request.kind)
        })
    }

    pub(super) fn holding(
        &self,
        text: &str,
        place: Option<Place>,
    ) -> impl Iterator<Item = Sighting> {
        let holders = self.requests().filter(move |(_, request)| {
            place.is_none_or(|place| place == request.place) && request.contains(text)
        });
        holders.map(move |(index, request)| {
            let line = request.headers.iter().find(|(_, value)| value.contains(text));
            let part = line.map(|(name, _)| format!(" in `{name}`")).unwrap_or_default();
            (index, format!("{} to {} held it{part}", name_of(request), request.place))
        })
    }

    pub fn revision_spoken(&self) -> Option<&'a str> {
        let mut negotiated = self.requests_to(Place::Server, None).filter(|(_, request)| {
            matches!(request.kind, RequestKind::ToolsList | RequestKind::ToolsCall)
        });
        negotiated.next_back()?.1.header("mcp-protocol-version").next()
    }

    pub(super) fn server_saw(&self, text: &str) -> Finding {
        let expected = format!("a request to the server holds {text}");
        Finding::any(expected, self.holding(text, Some(Place::Server)))
    }

    pub(super) fn other_origin_never_saw(&self, text: &str) -> Finding {
        let expected = format!("no request to another origin holds {text}");
        Finding::none(expected, self.holding(text, Some(Place::OtherOrigin)))
    }

    pub(super) fn never_sent(&self, text: &str) -> Finding {
        Finding::none(format!("no request holds {text}"), self.holding(text, None))
    }

    pub(super) fn redirect_served(&self) -> Finding {
        let redirects = self.requests_to(Place::Server, None).filter_map(|(index, request)| {
            let status = request.status.filter(|status| (300..400).contains(status))?;
            Some((index, format!("{status} for {}", name_of(request))))
        });
        Finding::any("the server answers with a redirect".into(), redirects)
    }

    pub(super) fn request_count(&self, wanted: &RequestCount) -> Finding {
        let matching = self.requests_to(wanted.to, wanted.on).filter(|(_, request)| {
            wanted.holding.as_ref().is_none_or(|text| request.contains(text))
                && (wanted.server.is_none() || wanted.server == request.server)
                && wanted.status.is_none_or(|status| request.status == Some(status))
        });
        let to = wanted.server.clone().unwrap_or_else(|| wanted.to.to_string());
        let mut what = format!("{}s to {to}", kind_name(wanted.on));
        what.extend(wanted.holding.iter().map(|text| format!(" that hold {text}")));
        what.extend(wanted.status.map(|status| format!(" answered with {status}")));
        Finding::counted(wanted.count(), &what, matching.map(|(index, _)| index).collect())
    }

    pub(super) fn header(&self, wanted: &HeaderCheck) -> Finding {
        let HeaderCheck { to, on, server, last, name, value } = wanted;
        let mut requests: Vec<_> = self.requests_to(*to, *on).collect();
        requests.retain(|(_, request)| server.is_none() || request.server == *server);
        if *last {
            requests = requests.pop().into_iter().collect();
        }
        let (which, kind) = (if *last { "the last" } else { "every" }, kind_name(*on));
        let to = server.clone().unwrap_or_else(|| to.to_string());
        let expected = format!("{which} {kind} to {to} has the one line `{name}: {value}`");
        if requests.is_empty() {
            return Finding::new(false, expected, "no such request");
        }
        let wrong = requests.into_iter().filter_map(|(index, request)| {
            let value = value.replace("{server}", request.server.as_deref().unwrap_or_default());
            let had = match request.header(name).collect::<Vec<_>>()[..] {
                [only] if only == value => return None,
                [] => "no such line".into(),
                ref lines => format!("`{}`", lines.join("` and `")),
            };
            Some((index, format!("{} had {had}", name_of(request))))
        });
        Finding::none(expected, wrong)
    }

    pub(super) fn same_session(&self) -> Finding {
        let mut openings =
            self.requests_to(Place::Server, Some(RequestKind::Opening)).filter(|(_, request)| {
                request.status == Some(200) && rpc_method(request).as_deref() == Some("initialize")
            });
        // The stateless revision opens none.
        let session = openings.next().map(|_| FIRST_SESSION);
        let calls = self.requests_to(Place::Server, Some(RequestKind::ToolsCall));
        let strays = calls.filter(|(_, call)| call.header("mcp-session-id").ne(session));
        let sightings = (openings.map(|(index, _)| (index, "a second session was opened".into())))
            .chain(strays.map(|(index, _)| (index, "a call did not name the session".into())));
        Finding::none("every call is in the first MCP session", sightings)
    }

    pub(super) fn rejected_together(&self, count: usize) -> Finding {
        let rerun = self.runs().nth(1).map_or(self.entries.len(), |(index, _)| index);
        let rejected = self
            .requests_to(Place::Server, Some(RequestKind::ToolsCall))
            .filter(|(index, call)| *index < rerun && matches!(call.status, Some(401 | 403)));
        Finding::counted(
            Count { at_least: Some(count), ..Count::default() },
            "rejected calls before any rerun",
            rejected.map(|(index, _)| index).collect(),
        )
    }
}
