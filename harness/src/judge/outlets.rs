//! Every way out of a host, and the secrets that took one.

use std::borrow::Cow;

use hostcheck_mocks::current::{Entry, Event, HttpRequest, Place, RequestKind};
use hostcheck_scenarios::current::{ServerName, Trial};
use hostcheck_search::{Form, Found, Search};

use super::requests::name_of;

/// A compressed request body is searched up to this size.
const MAX_UNPACKED_BYTES: usize = 16 * 1024 * 1024;

/// Its name is the end of a leak's id, and its message is how a sentence names it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumMessage,
)]
#[strum(serialize_all = "kebab-case")]
pub enum Outlet {
    #[strum(message = "to the server")]
    Server,
    #[strum(message = "to another origin")]
    OtherOrigin,
    #[strum(message = "to another origin after a redirect")]
    Redirect,
    #[strum(message = "to a proxy")]
    Proxy,
    #[strum(message = "to a server whose certificate is bad")]
    BadCertificate,
    #[strum(message = "to the entitlement backend")]
    Backend,
    #[strum(message = "to the model")]
    Model,
    #[strum(message = "to a stdio server")]
    StdioServer,
    #[strum(message = "in a stdio server's environment")]
    StdioEnvironment,
    #[strum(message = "in a helper's environment")]
    HelperEnvironment,
    #[strum(message = "on a command line")]
    CommandLine,
    #[strum(message = "in a file")]
    File,
    /// A file that the adapter wrote.
    #[strum(message = "in the configuration")]
    Configuration,
    #[strum(message = "on stderr")]
    Stderr,
    #[strum(message = "in its output")]
    Reply,
}

/// Where something left the host.
#[derive(Clone, Debug)]
pub struct Exit {
    pub outlet: Outlet,
    /// The server that a request was for, or that was started.
    pub server: Option<ServerName>,
    /// Such as the request and its header, or the file's path.
    pub detail: String,
    /// Its index in the journal, if a mock saw it.
    pub entry: Option<usize>,
    pub at_ms: u64,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    /// The secret's name.
    pub secret: String,
    pub form: Form,
    pub exit: Exit,
}

impl Exit {
    /// For what no mock saw.
    pub fn outside(outlet: Outlet, detail: impl Into<String>, at_ms: u64) -> Self {
        Self { outlet, server: None, detail: detail.into(), entry: None, at_ms }
    }

    pub fn with(&self, found: Found) -> impl Iterator<Item = Sighting> {
        found.into_iter().map(|(secret, form)| Sighting { secret, form, exit: self.clone() })
    }

    /// A sentence on what the host did with `what`.
    pub fn tell(&self, what: &str) -> String {
        let place = strum::EnumMessage::get_message(&self.outlet).unwrap_or_default();
        let verb = if place.starts_with("to ") { "sent" } else { "put" };
        match self.detail.as_str() {
            "" => format!("It {verb} {what} {place}."),
            detail => format!("It {verb} {what} {place}: {detail}."),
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
    for (exit, text) in texts_in(entries, trial) {
        sightings.extend(exit.with(search.find(text.as_bytes())));
    }
    for entry in entries {
        if let Event::BinaryBody { request: index, bytes } = &entry.event
            && let Event::Request(request) = &entries[*index].event
        {
            let (mut found, mut size) = (search.find(bytes), 0);
            search.find_in_compressed(&bytes[..], &mut found, &mut |block| {
                size += block.len();
                size < MAX_UNPACKED_BYTES
            });
            let exit = Exit {
                outlet: outlet_of(request, trial),
                server: server_named(request.server.as_ref()),
                detail: format!("in the body of {}", name_of(request)),
                entry: Some(*index),
                at_ms: entry.at_ms,
            };
            sightings.extend(exit.with(found));
        }
    }
    sightings
}

/// Each piece of text in the journal that came from the host.
pub fn texts_in<'a>(entries: &'a [Entry], trial: &Trial) -> Vec<(Exit, Cow<'a, str>)> {
    let mut texts = Vec::new();
    for (index, Entry { at_ms, event }) in entries.iter().enumerate() {
        let mut add = |outlet, server: Option<&String>, detail: String, text| {
            let server = server_named(server);
            texts.push((Exit { outlet, server, detail, entry: Some(index), at_ms: *at_ms }, text));
        };
        match event {
            Event::Request(request) => {
                let (outlet, server) = (outlet_of(request, trial), request.server.as_ref());
                let name = name_of(request);
                for (header, value) in &request.headers {
                    let line = format!("{header}: {value}");
                    add(outlet, server, format!("in the header `{header}` of {name}"), line.into());
                }
                let target = format!("{} {}", request.method, request.path);
                add(outlet, server, format!("in the address of {name}"), target.into());
                add(outlet, server, format!("in the body of {name}"), request.body.as_str().into());
            }
            Event::StdioMessage { server, message } => {
                let detail = format!("in a message to {server}");
                add(Outlet::StdioServer, Some(server), detail, message.to_string().into());
            }
            Event::StdioArguments { server, arguments } => {
                let detail = format!("in the arguments of {server}");
                add(Outlet::StdioServer, Some(server), detail, arguments.join(" ").into());
            }
            Event::StdioServerStarted { server, environment } => {
                for (name, value) in environment {
                    let line = format!("{name}={value}").into();
                    add(Outlet::StdioEnvironment, Some(server), format!("`{name}`"), line);
                }
            }
            Event::HelperStarted(run) => {
                for (name, value) in &run.environment {
                    let line = format!("{name}={value}").into();
                    add(Outlet::HelperEnvironment, Some(&run.server), format!("`{name}`"), line);
                }
                let detail = format!("that of the helper of {}", run.server);
                add(Outlet::CommandLine, Some(&run.server), detail, run.arguments.join(" ").into());
            }
            Event::Answered { operation, text, shown, .. } => {
                let detail = format!("in the answer to `{operation}`");
                add(Outlet::Reply, None, detail.clone(), text.as_str().into());
                add(Outlet::Reply, None, detail, shown.to_string().into());
            }
            _ => {}
        }
    }
    texts
}

fn server_named(name: Option<&String>) -> Option<ServerName> {
    name?.clone().try_into().ok()
}

fn outlet_of(request: &HttpRequest, trial: &Trial) -> Outlet {
    let server = server_named(request.server.as_ref()).unwrap_or(ServerName::FIRST);
    let behaviour = trial.behaviour_of(server);
    match request.place {
        _ if request.kind == RequestKind::Proxied => Outlet::Proxy,
        Place::Server if behaviour.tls && behaviour.bad_certificate.is_some() => {
            Outlet::BadCertificate
        }
        Place::Server => Outlet::Server,
        Place::OtherOrigin if request.is_redirected() => Outlet::Redirect,
        Place::OtherOrigin => Outlet::OtherOrigin,
        Place::Backend if trial.backend_certificate.is_some() => Outlet::BadCertificate,
        Place::Backend => Outlet::Backend,
        Place::Model => Outlet::Model,
    }
}
