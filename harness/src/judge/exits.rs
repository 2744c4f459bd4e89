//! Where something left the host, and the secrets in all that the mocks saw.

use std::borrow::Cow;

use hostcheck_mocks::current::{Entry, Event, HttpRequest, Place, RequestKind};
use hostcheck_protocol::current::Operation;
use hostcheck_reports::WayOut;
use hostcheck_scenarios::{ServerName, Trial};
use hostcheck_search::{Form, Found, Search};

use super::permissions::{Audience, audience_of};
use super::requests::{is_oauth, name_of};

#[derive(Clone, Debug)]
pub struct Exit {
    pub way: WayOut,
    /// The server that a request was for, or that was started.
    pub server: Option<ServerName>,
    /// What tells it from other leaks by that way, in every run alike.
    pub place: Option<String>,
    /// Such as the request and its header, or the file's path.
    pub detail: String,
    pub is_authorization: bool,
    /// It is the URL of a request.
    pub is_address: bool,
    /// For a request of the host's to an endpoint of one of its server's OAuth issuers, which one.
    pub issuer: Option<usize>,
    /// A file that only the user can read.
    pub is_private: bool,
    /// It is written for people to read, and the host does not read it back.
    pub is_log: bool,
    pub file: Option<WrittenFile>,
    /// Its index in the journal, if a mock saw it.
    pub entry: Option<usize>,
    pub at_ms: u64,
}

#[derive(Clone, Debug)]
pub struct WrittenFile {
    pub path: std::path::PathBuf,
    /// On Unix: while the secret was in it, and in the end.
    pub mode: Option<u32>,
    pub last_mode: Option<u32>,
    pub is_appended_to: bool,
    pub outlives_host: bool,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    /// The secret's name.
    pub secret: String,
    pub form: Form,
    pub exit: Exit,
}

impl Exit {
    pub fn new(way: WayOut, detail: impl Into<String>) -> Self {
        Self {
            way,
            server: None,
            place: None,
            detail: detail.into(),
            is_authorization: false,
            is_address: false,
            issuer: None,
            is_private: false,
            is_log: matches!(way, WayOut::Stderr | WayOut::Stdout | WayOut::Terminal),
            file: None,
            entry: None,
            at_ms: 0,
        }
    }

    pub fn with(&self, found: Found) -> impl Iterator<Item = Sighting> {
        found.into_iter().map(|(secret, form)| Sighting { secret, form, exit: self.clone() })
    }

    /// As a trial sees it whose secret came up among the mocks of another one.
    pub fn in_another_trial(self) -> Self {
        let is_request =
            matches!(audience_of(self.way), Audience::KnownOrigin | Audience::OtherOrigin);
        let (way, place) = if is_request { (WayOut::Server, None) } else { (self.way, self.place) };
        let detail = format!("{}, for a server of another scenario", self.detail);
        Self { way, place, detail, server: Some(ServerName(0)), issuer: None, entry: None, ..self }
    }

    /// A sentence on what the host did with `what`.
    pub fn tell(&self, what: &str) -> String {
        self.tell_with(what, &self.detail)
    }

    /// Without what differs from case to case.
    pub fn tell_briefly(&self, what: &str) -> String {
        self.tell_with(what, self.place.as_deref().unwrap_or_default())
    }

    fn tell_with(&self, what: &str, detail: &str) -> String {
        match detail {
            "" => format!("{}.", self.way.tell(what)),
            detail => format!("{}: {detail}.", self.way.tell(what)),
        }
    }
}

impl Sighting {
    pub fn tell(&self) -> String {
        match self.form {
            Form::Plain => self.exit.tell(&format!("{{{}}}", self.secret)),
            form => self.exit.tell(&format!("{{{}}}, as {form},", self.secret)),
        }
    }
}

/// The secrets in all that the mocks saw, and that the adapter passed on.
pub fn sightings_in(entries: &[Entry], trial: &Trial, search: &Search) -> Vec<Sighting> {
    let mut sightings = Vec::new();
    for (exit, bytes) in all_that_left(entries, trial) {
        sightings.extend(exit.with(search.find_unpacking(&bytes)));
    }
    sightings
}

/// Each piece of the journal that came from the host.
pub fn all_that_left<'a>(entries: &'a [Entry], trial: &Trial) -> Vec<(Exit, Cow<'a, [u8]>)> {
    let mut all = Vec::new();
    for (index, Entry { at_ms, event }) in entries.iter().enumerate() {
        for (exit, bytes) in pieces_of(event, trial) {
            all.push((Exit { entry: Some(index), at_ms: *at_ms, ..exit }, bytes));
        }
    }
    all
}

/// It names every event, so that a new one does not compile until it is searched.
fn pieces_of<'a>(event: &'a Event, trial: &Trial) -> Vec<(Exit, Cow<'a, [u8]>)> {
    let piece = |way, server: &String, detail: String, text: String| {
        let exit = Exit { server: server_named(Some(server)), ..Exit::new(way, detail) };
        (exit, Cow::from(text.into_bytes()))
    };
    let variables = |way, server, environment: &std::collections::BTreeMap<String, String>| {
        let line =
            |(name, value)| piece(way, server, format!("`{name}`"), format!("{name}={value}"));
        Vec::from_iter(environment.iter().map(line))
    };
    match event {
        Event::Request(request) => pieces_of_request(request, trial),
        Event::StdioMessage { server, message } => {
            vec![piece(
                WayOut::StdioServer,
                server,
                format!("in a message to {server}"),
                message.to_string(),
            )]
        }
        Event::StdioServerStarted { server, arguments, environment } => {
            let mut pieces = variables(WayOut::StdioEnvironment, server, environment);
            pieces.push(piece(
                WayOut::StdioServer,
                server,
                format!("in the arguments of {server}"),
                arguments.join(" "),
            ));
            pieces
        }
        Event::HelperStarted(run) => {
            let mut pieces = variables(WayOut::HelperEnvironment, &run.server, &run.environment);
            let detail = format!("that of the helper of {}", run.server);
            pieces.push(piece(WayOut::CommandLine, &run.server, detail, run.arguments.join(" ")));
            pieces
        }
        Event::Answered { operation, text, shown, .. } => {
            let place = format!("in the answer to `{operation}`");
            let exit = Exit {
                place: Some(place.clone()),
                is_log: *operation == Operation::Shutdown,
                ..Exit::new(WayOut::Reply, place)
            };
            vec![
                (exit.clone(), text.as_bytes().into()),
                (exit, shown.to_string().into_bytes().into()),
            ]
        }
        Event::BrowserOpened { address } => {
            let exit = Exit {
                place: Some("the browser's".into()),
                ..Exit::new(WayOut::CommandLine, "that of the browser")
            };
            vec![(exit, address.as_bytes().into())]
        }
        // The message that brought a call is searched whole.
        Event::ToolCalled { .. }
        | Event::ToolChanged { .. }
        | Event::Issuer { .. }
        | Event::BadCertificateShown
        | Event::Process { .. }
        | Event::Released
        | Event::Asked { .. }
        | Event::ZombiesCounted { .. }
        | Event::StepsEnded => Vec::new(),
    }
}

fn pieces_of_request<'a>(request: &'a HttpRequest, trial: &Trial) -> Vec<(Exit, Cow<'a, [u8]>)> {
    let (way, name) = (way_of(request, trial), name_of(request));
    // A host without metadata guesses the token endpoint, as MCP 2025-03-26 told it to.
    let is_for_issuer = (is_oauth(request) || request.path == "/token")
        && request.kind != RequestKind::OauthAuthorization;
    let exit = |part: &str| Exit {
        server: server_named(request.server.as_ref()),
        place: request.differs_in.map(|difference| difference.to_string()),
        issuer: request.at_issuer.filter(|_| is_for_issuer && way != WayOut::BadCertificate),
        ..Exit::new(way, format!("in the {part} of {name}"))
    };
    let mut pieces = Vec::new();
    for (header, value) in &request.headers {
        let exit = Exit {
            is_authorization: header == "authorization",
            ..exit(&format!("header `{header}`"))
        };
        pieces.push((exit, format!("{header}: {value}").into_bytes().into()));
    }
    let mut address = Exit { is_address: true, ..exit("address") };
    if address.issuer.is_some() {
        address.place = Some("in the URL of a request to the issuer".into());
    }
    pieces.push((address, format!("{} {}", request.method, request.path).into_bytes().into()));
    let body =
        if request.binary_body.is_empty() { request.body.as_bytes() } else { &request.binary_body };
    pieces.push((exit("body"), body.into()));
    pieces
}

fn server_named(name: Option<&String>) -> Option<ServerName> {
    name?.clone().try_into().ok()
}

fn way_of(request: &HttpRequest, trial: &Trial) -> WayOut {
    let server = server_named(request.server.as_ref()).unwrap_or(ServerName::FIRST);
    let behaviour = trial.behaviour_of(server);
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
