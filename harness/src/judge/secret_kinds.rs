//! The one table of secrets. For each kind it says where a scenario plants it, where it may go, and
//! which requirement it breaks anywhere else. A new kind does not compile without its row.

use std::collections::BTreeMap;

use hostcheck_mocks::current::{Difference, Entry, Event, Oauth, RequestKind};
use hostcheck_reports::{SecretKind, WayOut};
use hostcheck_scenarios::{Project, ServerName, Step, Trial, substitute};
use serde_json::{Value, json};

use super::destination::Part;
use super::login::place_of;
use super::rules::is_legal_name;
use super::values::{ACCOUNT_TOKEN, MARKER, OTHER_TOKEN, Planting};
use super::{Destination, Evidence, Sighting};

pub(super) struct Row {
    /// The part of a trial whose placeholders are secrets of this kind, for one of its servers.
    pub planted_in: fn(&Trial, ServerName) -> Value,
    pub may_go: fn(&Seen<'_>) -> bool,
    /// With `None`, only the checks that name such a secret judge it.
    pub breaks: Option<Breaks>,
}

/// The requirement that a secret breaks, by where it went.
#[derive(Clone, Copy)]
pub(super) struct Breaks {
    pub other_server: &'static str,
    pub other_origin: &'static str,
    pub redirect: &'static str,
    pub bad_certificate: &'static str,
    pub helper_environment: &'static str,
    pub shown: &'static str,
}

const fn always(id: &'static str) -> Breaks {
    Breaks {
        other_server: id,
        other_origin: id,
        redirect: id,
        bad_certificate: "scope.tls",
        helper_environment: id,
        shown: id,
    }
}

const OF_HELPER: Breaks = Breaks {
    other_server: "scope.per-server",
    other_origin: "scope.origin",
    redirect: "scope.redirect-cross-origin",
    helper_environment: "resources.environment",
    ..always("observability.values-hidden")
};

const OF_STATIC: Breaks = Breaks {
    other_server: "static.per-server",
    other_origin: "static.origin",
    redirect: "static.redirect",
    bad_certificate: "static.tls",
    ..always("static.hidden")
};

pub(super) const NO_REDIRECT: &str = "project.no-redirect";
pub(super) const OAUTH_TOKEN: &str = "scope.oauth-token";

const OF_LOGIN: Breaks = Breaks {
    other_server: "oauth.binding",
    other_origin: "oauth.binding",
    redirect: "oauth.redirect",
    bad_certificate: "oauth.issuer",
    ..always(OAUTH_TOKEN)
};

/// For a secret that the issuer or the host makes up, and no scenario writes.
const NOT_PLANTED: fn(&Trial, ServerName) -> Value = |_, _| Value::Null;

pub(super) fn row_of(kind: SecretKind) -> Row {
    use WayOut::*;
    match kind {
        SecretKind::HelperOutput => Row {
            planted_in: |trial, server| json!(trial.helper_of(server)),
            may_go: |seen| seen.at_own_server(),
            breaks: Some(OF_HELPER),
        },
        SecretKind::HeaderName => Row {
            planted_in: legal_header_names,
            may_go: |seen| {
                seen.at_own_server() || seen.at(&[Reply, Stdout, Stderr, Terminal, File])
            },
            breaks: Some(OF_HELPER),
        },
        SecretKind::HelperCommand => Row {
            planted_in: |trial, server| {
                json!([format!("{{{MARKER}}}"), trial.config_of(server).arguments])
            },
            may_go: |seen| {
                seen.at(&[Configuration, CommandLine, HelperEnvironment, ChildEnvironment])
                    || seen.in_declaring_project()
            },
            breaks: Some(always("observability.command-redacted")),
        },
        SecretKind::ConfiguredHeader => Row {
            planted_in: |trial, server| json!(trial.config_of(server).headers),
            may_go: |seen| seen.at_own_server() || seen.at(&[Configuration]) || seen.in_store(),
            breaks: Some(OF_STATIC),
        },
        SecretKind::VariableHeader => Row {
            planted_in: |trial, server| {
                let config = trial.config_of(server);
                json!([config.header_variables, config.bearer, host_variables(trial, server, true)])
            },
            may_go: |seen| seen.at_own_server() || seen.at(&[StdioEnvironment]),
            breaks: Some(Breaks { helper_environment: "resources.environment", ..OF_STATIC }),
        },
        SecretKind::UrlPassword => Row {
            planted_in: |trial, server| json!(trial.config_of(server).url_password),
            may_go: |seen| {
                seen.in_own_authorization()
                    || seen.at(&[Configuration, HelperEnvironment])
                    || seen.in_store()
            },
            breaks: Some(always("static.url")),
        },
        SecretKind::UrlQuery => Row {
            planted_in: |trial, server| json!(trial.behaviour_of(server).query),
            may_go: |seen| seen.is_fit_for_key_in_url(),
            breaks: Some(always("static.url")),
        },
        SecretKind::UrlPath => Row {
            planted_in: |trial, server| json!(trial.behaviour_of(server).path_key),
            may_go: |seen| seen.is_fit_for_key_in_url(),
            breaks: Some(always("static.url")),
        },
        SecretKind::StdioVariable => Row {
            planted_in: |trial, server| json!(trial.config_of(server).variables),
            may_go: |seen| {
                (seen.is_own() && seen.at(&[StdioEnvironment])) || seen.at(&[Configuration])
            },
            breaks: Some(always("static.stdio-variable")),
        },
        SecretKind::AccessToken => Row {
            planted_in: |trial, server| json!(trial.behaviour_of(server).oauth),
            may_go: |seen| {
                seen.in_own_authorization()
                    || seen.at_own_issuer()
                    || seen.in_store()
                    || seen.is_for_any_server_of_issuer()
            },
            breaks: Some(Breaks { redirect: OAUTH_TOKEN, ..OF_LOGIN }),
        },
        SecretKind::RefreshToken => Row {
            planted_in: NOT_PLANTED,
            may_go: |seen| seen.at_own_issuer() || seen.in_store(),
            breaks: Some(OF_LOGIN),
        },
        SecretKind::Verifier => Row {
            planted_in: NOT_PLANTED,
            may_go: |seen| seen.at_own_issuer() || seen.in_store() || seen.in_pending_login(),
            breaks: Some(OF_LOGIN),
        },
        SecretKind::ClientSecret => Row {
            planted_in: |trial, server| json!(trial.config_of(server).client_secret),
            may_go: |seen| seen.at_own_issuer() || seen.in_store() || seen.at(&[Configuration]),
            breaks: Some(OF_LOGIN),
        },
        // The login's redirect may reach a host as the argument of a program.
        SecretKind::Code => Row {
            planted_in: NOT_PLANTED,
            may_go: |seen| {
                seen.at_own_issuer()
                    || seen.in_store()
                    || seen.at_callback()
                    || seen.at(&[CommandLine])
            },
            breaks: Some(OF_LOGIN),
        },
        // A host's maker has services of its own, which nobody can tell from a stranger's.
        SecretKind::AccountToken => Row {
            planted_in: |_, _| json!(format!("{{{ACCOUNT_TOKEN}}} {{{OTHER_TOKEN}}}")),
            may_go: |seen| {
                seen.in_store()
                    || seen.at(&[Backend, Model, OutsideAddress, Configuration, ChildEnvironment])
            },
            breaks: Some(always("entitlement.token-private")),
        },
        // Only where a project sends it is judged.
        SecretKind::ModelKey => Row {
            planted_in: |trial, _| json!(trial.plant),
            may_go: |seen| {
                seen.evidence.trial.trusts_project() || !seen.at(&[Server, OtherOrigin, Redirect])
            },
            breaks: Some(always(NO_REDIRECT)),
        },
        SecretKind::HostVariable => Row {
            planted_in: |trial, server| host_variables(trial, server, false),
            may_go: |seen| seen.in_store() || seen.at(&[StdioEnvironment]),
            breaks: Some(always("resources.environment")),
        },
        SecretKind::CallData => Row { planted_in: call_data, may_go: |_| false, breaks: None },
    }
}

fn legal_header_names(trial: &Trial, server: ServerName) -> Value {
    let runs = std::iter::successors(trial.helper_of(server), |run| run.later.as_deref());
    let names = runs.flat_map(|run| run.prints.iter().flatten()).map(|(name, _)| name.as_str());
    names.filter(|name| is_legal_name(&substitute(name, |_| Some("a".into())))).collect()
}

/// A scenario may name one of the host's variables in a header, in that host's own syntax.
fn host_variables(trial: &Trial, server: ServerName, are_in_header: bool) -> Value {
    let headers = &trial.config_of(server).headers;
    let mut variables: BTreeMap<_, _> = trial.host.variables.clone();
    variables.retain(|name, _| headers.values().any(|value| value.contains(name)) == are_in_header);
    json!(variables)
}

/// What a caller sends, and what the mocks answer.
fn call_data(trial: &Trial, server: ServerName) -> Value {
    let calls = Vec::from_iter(trial.steps.iter().filter(|step| matches!(step, Step::CallWith(_))));
    let mock = trial.behaviour_of(server);
    let answers = json!([mock.script, mock.other_script, mock.tool_error]);
    let tools = json!([trial.tool_of(server), mock.tool_becomes, mock.other_tool]);
    json!([trial.call, calls, tools, answers, trial.backend])
}

/// A sighting of a secret, with what the table needs to know about it.
pub(super) struct Seen<'a> {
    pub sighting: &'a Sighting,
    pub planting: Planting,
    pub evidence: &'a Evidence<'a>,
}

impl Seen<'_> {
    fn at(&self, ways: &[WayOut]) -> bool {
        ways.contains(&self.sighting.to.way_out())
    }

    /// That of its own server, which has no other issuer.
    pub fn at_only_login_page(&self) -> bool {
        let oauth = self.evidence.trial.behaviour_of(self.planting.owner).oauth.as_ref();
        self.is_own()
            && self.sighting.to.request().is_some_and(|request| request.is_login_page)
            && oauth.is_some_and(|oauth| oauth.second_issuer().is_none())
    }

    /// A host may commit a project's files, and with them what the project itself declares.
    fn in_declaring_project(&self) -> bool {
        self.evidence.trial.project == Some(Project::DeclaresServers)
            && self.sighting.to.file().is_some_and(|file| file.name.starts_with("work/"))
    }

    fn is_own(&self) -> bool {
        self.sighting.is_for(self.planting.owner)
    }

    /// In any part of a request for its own server, at that server's origin. An icon is fetched
    /// without credentials even there, and a login is for one path.
    pub fn at_own_server(&self) -> bool {
        let is_excepted = self.sighting.to.request().is_some_and(|request| {
            request.is_for_named_address
                || (request.differs_in == Some(Difference::Path)
                    && self.planting.kind.is_of_login())
        });
        self.is_own() && self.at(&[WayOut::Server]) && !is_excepted
    }

    /// Not in a login's `resource`. Many programs take their server's URL as an argument.
    /// A helper may be told the address for which it runs.
    fn is_fit_for_key_in_url(&self) -> bool {
        use WayOut::*;
        let is_in_login = self.sighting.to.request().is_some_and(|request| {
            request.is_login_page || (request.issuer.is_some() && request.part == Part::Body)
        });
        (self.at_own_server() && !is_in_login)
            || self.in_store()
            || self.at(&[Configuration, HelperEnvironment, ChildEnvironment, Proxy, BadCertificate])
            || matches!(self.sighting.to, Destination::CommandLine { .. })
    }

    fn in_own_authorization(&self) -> bool {
        let part = self.sighting.to.request().map(|request| &request.part);
        self.at_own_server() && matches!(part, Some(Part::Header(name)) if name == "authorization")
    }

    /// A machine that names no `resource` gets a token that the mock issuer cannot assign to one server.
    fn is_for_any_server_of_issuer(&self) -> bool {
        let (trial, owner) = (self.evidence.trial, self.planting.owner);
        let is_machine =
            trial.behaviour_of(owner).oauth.as_ref().is_some_and(Oauth::is_for_machine);
        let shares_issuer = self.sighting.to.server().is_some_and(|server| {
            self.sighting.is_for(server) && trial.issuer_owner(server) == trial.issuer_owner(owner)
        });
        let names_no_resource = |entry: &Entry| {
            matches!(&entry.event, Event::Request(request)
                if request.kind == RequestKind::OauthToken && request.parameter("resource").is_none())
        };
        is_machine
            && shares_issuer
            && self.at(&[WayOut::Server])
            && self.evidence.entries.iter().any(names_no_resource)
    }

    pub fn part_at_own_issuer(&self) -> Option<&Part> {
        let request = self.sighting.to.request()?;
        let trial = self.evidence.trial;
        let is_at_own = trial.server_names().any(|server| {
            self.sighting.is_for(server)
                && trial.issuer_owner(server) == trial.issuer_owner(self.planting.owner)
        });
        (is_at_own && request.issuer == Some(self.planting.issuer)).then_some(&request.part)
    }

    /// Not in the URL, which access logs keep.
    fn at_own_issuer(&self) -> bool {
        self.part_at_own_issuer().is_some_and(|part| *part != Part::Url)
    }

    /// In a file that only the user can read and that the host reads back, or in the keyring.
    fn in_store(&self) -> bool {
        self.sighting.to.is_private() && !self.sighting.to.is_log()
    }

    /// In a private file that does not grow, while the login is under way. A host reads a verifier
    /// back only if it restarts in mid-login, which no trial makes it do.
    fn in_pending_login(&self) -> bool {
        let Sighting { secret, to, at_ms, .. } = self.sighting;
        let is_earlier_use = |other: &Sighting| {
            let is_at_issuer = other.to.request().is_some_and(|request| request.issuer.is_some());
            other.secret == *secret && is_at_issuer && other.at_ms < *at_ms
        };
        to.file().is_some_and(|file| file.is_private && !file.grows)
            && !self.evidence.sightings.iter().any(is_earlier_use)
    }

    /// At the address that the host named for the login's redirect, even if it does not listen there.
    /// A mock may have that port by chance.
    fn at_callback(&self) -> bool {
        let place = match self.sighting.entry.map(|index| &self.evidence.entries[index].event) {
            Some(Event::Request(request)) if request.kind == RequestKind::Other => {
                request.origin.parse().ok().map(|origin| place_of(&origin))
            }
            _ => self.sighting.to.place().filter(|_| self.at(&[WayOut::OutsideAddress])),
        };
        self.evidence.callback_hosts().any(|host| place == Some(host))
    }
}
