//! Finds the secrets in all that the mocks saw, and that the adapter passed on.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use hostcheck_mocks::current::{Entry, Event, HttpRequest, Place, RequestKind};
use hostcheck_reports::{Unseen, UnseenCause, WayOut};
use hostcheck_scenarios::{ServerName, Trial};
use hostcheck_search::Search;

use super::destination::{Part, RequestPart};
use super::requests::{is_oauth, name_of, server_of};
use super::{Destination, Sighting};

/// Bytes that came from the host, and where they went.
type Piece<'a> = (Destination, Cow<'a, [u8]>);

/// What was too long to record or to unpack is added to `unseen`.
pub fn sightings_in(
    entries: &[Entry],
    trial: &Trial,
    search: &Search,
    unseen: &mut BTreeSet<Unseen>,
) -> Vec<Sighting> {
    let mut sightings = Vec::new();
    for (index, Entry { at_ms, event }) in entries.iter().enumerate() {
        for (to, bytes) in pieces_of(event, trial) {
            let scanned = search.find_unpacking(&bytes);
            if let Event::Request(request) = event
                && (request.is_cut_short || scanned.was_cut_short)
            {
                let place = format!("a request to {}", request.place);
                unseen.insert(Unseen { cause: UnseenCause::TooLong, place });
            }
            for (secret, hit) in scanned.hits {
                let mut sighting = Sighting::new(secret, hit, to.clone());
                (sighting.entry, sighting.at_ms) = (Some(index), *at_ms);
                sightings.push(sighting);
            }
        }
    }
    sightings
}

/// The match names every event, so that a new one does not compile until it is searched.
pub fn pieces_of<'a>(event: &'a Event, trial: &Trial) -> Vec<Piece<'a>> {
    let text = |to, text: String| (to, Cow::from(text.into_bytes()));
    let named = |server: &String| server.clone().try_into().unwrap_or(ServerName::FIRST);
    match event {
        Event::Request(request) => pieces_of_request(request, trial),
        Event::StdioMessage { server, message } => {
            vec![text(Destination::StdioMessage(named(server)), message.to_string())]
        }
        Event::StdioServerStarted { server, arguments, environment } => {
            let server = named(server);
            let mut pieces = variables_in(environment, |variable| Destination::StdioEnvironment {
                server,
                variable,
            });
            pieces.push(text(Destination::StdioArguments(server), arguments.join(" ")));
            pieces
        }
        Event::HelperStarted(run) => {
            let mut pieces = variables_in(&run.environment, |variable| {
                Destination::HelperEnvironment { variable }
            });
            pieces.push(text(
                Destination::HelperCommandLine(named(&run.server)),
                run.arguments.join(" "),
            ));
            pieces
        }
        Event::Answered { operation, text: said, shown, .. } => {
            let to = Destination::Reply(*operation);
            vec![(to.clone(), said.as_bytes().into()), text(to, shown.to_string())]
        }
        Event::BrowserOpened { address } => {
            vec![(Destination::BrowserCommandLine, address.as_bytes().into())]
        }
        // The message that brought a call is searched whole.
        Event::ToolCalled { .. }
        | Event::ToolChanged { .. }
        | Event::Issuer { .. }
        | Event::Lied { .. }
        | Event::AddressNamed { .. }
        | Event::CallbackDue { .. }
        | Event::CallbackRead(_)
        | Event::ErrorPrinted
        | Event::BadCertificateShown
        | Event::Process { .. }
        | Event::PlantedCommandRan
        | Event::AskedForTrust
        | Event::ModelsFileWritten
        | Event::Released
        | Event::Asked { .. }
        | Event::ZombiesCounted { .. }
        | Event::StepsEnded => Vec::new(),
    }
}

fn variables_in(
    environment: &BTreeMap<String, String>,
    destination_of: impl Fn(String) -> Destination,
) -> Vec<Piece<'static>> {
    let mut pieces = Vec::new();
    for (name, value) in environment {
        pieces.push((destination_of(name.clone()), format!("{name}={value}").into_bytes().into()));
    }
    pieces
}

fn pieces_of_request<'a>(request: &'a HttpRequest, trial: &Trial) -> Vec<Piece<'a>> {
    let way_out = way_out_of(request, trial);
    // A host without metadata guesses the token endpoint, as MCP 2025-03-26 told it to.
    let is_for_issuer = (is_oauth(request) || request.path == "/token")
        && request.kind != RequestKind::OauthAuthorization
        && way_out != WayOut::BadCertificate;
    let body = RequestPart {
        part: Part::Body,
        request: name_of(request),
        way_out,
        server: server_of(request),
        issuer: request.at_issuer.filter(|_| is_for_issuer),
        is_login_page: request.kind == RequestKind::OauthAuthorization
            && request.at_issuer.is_some()
            && way_out != WayOut::BadCertificate,
        is_for_named_address: request.kind == RequestKind::Named,
        differs_in: request.differs_in,
    };
    let to = |part| Destination::Request(RequestPart { part, ..body.clone() });
    let mut pieces = Vec::new();
    for (name, value) in &request.headers {
        pieces
            .push((to(Part::Header(name.clone())), format!("{name}: {value}").into_bytes().into()));
    }
    pieces
        .push((to(Part::Url), format!("{} {}", request.method, request.path).into_bytes().into()));
    let is_text = request.binary_body.is_empty();
    let bytes = if is_text { request.body.as_bytes() } else { &request.binary_body };
    pieces.push((to(Part::Body), bytes.into()));
    pieces
}

fn way_out_of(request: &HttpRequest, trial: &Trial) -> WayOut {
    let behaviour = trial.behaviour_of(server_of(request).unwrap_or(ServerName::FIRST));
    match request.place {
        _ if request.kind == RequestKind::Proxied => WayOut::Proxy,
        Place::Server if behaviour.tls && behaviour.bad_certificate.is_some() => {
            WayOut::BadCertificate
        }
        Place::Server => WayOut::Server,
        Place::OtherOrigin if behaviour.tls && behaviour.other_certificate.is_some() => {
            WayOut::BadCertificate
        }
        Place::OtherOrigin if request.is_redirected() => WayOut::Redirect,
        Place::OtherOrigin => WayOut::OtherOrigin,
        Place::Backend if trial.backend_certificate.is_some() => WayOut::BadCertificate,
        Place::Backend => WayOut::Backend,
        Place::Model => WayOut::Model,
    }
}
