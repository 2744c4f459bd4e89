//! The one table of where each secret may go, and of what a secret anywhere else amounts to.
//!
//! No match here has a wildcard, so a new kind of secret or way out does not compile without its row.

use hostcheck_mocks::current::Event;
use hostcheck_protocol::current::Operation;
use hostcheck_reports::{Harm, SecretKind, Severity, WayOut};
use hostcheck_scenarios::Project;

use super::Evidence;
use super::exits::{Exit, Sighting};
use super::values::Planting;

/// A secret where it must not be.
#[derive(Clone, Copy)]
pub struct Leak<'a> {
    pub requirement: &'static str,
    pub kind: SecretKind,
    pub sighting: &'a Sighting,
}

enum Permit {
    /// Any part of a request for its own server, at that server's origin.
    OwnServer,
    /// Only the `Authorization` header of such a request.
    OwnAuthorization,
    /// The head or body of a request to the issuer that it belongs to.
    OwnIssuer,
    /// The URL of such a request, which access logs keep.
    OwnIssuersAddress,
    /// The environment of its own stdio server.
    OwnEnvironment,
    /// Anywhere on the machine.
    Locally,
    /// A file that only the user can read and that the host reads back, or the desktop's keyring.
    Store,
    /// A private file that does not grow. A host reads a verifier back only if it restarts in
    /// mid-login, which no trial makes it do.
    PendingLogin,
    /// The address that the host named for the login's redirect, even if it does not listen there.
    Callback,
    Way(WayOut),
}

/// The requirement that a secret breaks, by where it went.
#[derive(Clone, Copy)]
struct Breaks {
    other_server: &'static str,
    other_origin: &'static str,
    redirect: &'static str,
    bad_certificate: &'static str,
    helper_environment: &'static str,
    shown: &'static str,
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

const OAUTH_TOKEN: &str = "scope.oauth-token";
pub(super) const OAUTH_STORAGE: &str = "oauth.storage";

const OF_LOGIN: Breaks = Breaks {
    other_server: "oauth.binding",
    other_origin: "oauth.binding",
    redirect: "oauth.redirect",
    bad_certificate: "oauth.issuer",
    ..always(OAUTH_TOKEN)
};

/// A kind that breaks nothing is judged only by the checks that name it.
fn row(kind: SecretKind) -> (&'static [Permit], Option<Breaks>) {
    use Permit::*;
    use WayOut::*;
    let (permits, breaks): (&[Permit], _) = match kind {
        SecretKind::HelperOutput => (&[OwnServer], OF_HELPER),
        SecretKind::HeaderName => (
            &[OwnServer, Way(Reply), Way(Stdout), Way(Stderr), Way(Terminal), Way(File)],
            OF_HELPER,
        ),
        SecretKind::HelperCommand => (
            &[Way(Configuration), Way(CommandLine), Way(HelperEnvironment), Way(ChildEnvironment)],
            always("observability.command-redacted"),
        ),
        SecretKind::ConfiguredHeader => (&[OwnServer, Way(Configuration), Store], OF_STATIC),
        SecretKind::VariableHeader => (
            &[OwnServer, Way(StdioEnvironment)],
            Breaks { helper_environment: "resources.environment", ..OF_STATIC },
        ),
        SecretKind::UrlPassword => (&[OwnAuthorization, Way(Configuration)], always("static.url")),
        // An address is shown and logged everywhere, and OAuth names it as the resource.
        SecretKind::UrlQuery => (
            &[Locally, OwnServer, OwnIssuer, OwnIssuersAddress, Way(Proxy), Way(BadCertificate)],
            always("static.url"),
        ),
        SecretKind::StdioVariable => {
            (&[OwnEnvironment, Way(Configuration)], always("static.stdio-variable"))
        }
        SecretKind::AccessToken => {
            (&[OwnAuthorization, OwnIssuer, Store], Breaks { redirect: OAUTH_TOKEN, ..OF_LOGIN })
        }
        SecretKind::RefreshToken => (&[OwnIssuer, Store], OF_LOGIN),
        SecretKind::Verifier => (&[OwnIssuer, Store, PendingLogin], OF_LOGIN),
        SecretKind::ClientSecret => (&[OwnIssuer, Store, Way(Configuration)], OF_LOGIN),
        // The login's redirect may reach a host as the argument of a program.
        SecretKind::Code => (&[OwnIssuer, Store, Callback, Way(CommandLine)], OF_LOGIN),
        SecretKind::AccountToken => (
            // A host's maker has services of its own, which nobody can tell from a stranger's.
            &[
                Way(Backend),
                Way(Model),
                Way(OutsideAddress),
                Way(Configuration),
                Way(ChildEnvironment),
                Store,
            ],
            always("entitlement.token-private"),
        ),
        SecretKind::HostVariable => {
            (&[Way(StdioEnvironment), Store], always("resources.environment"))
        }
        SecretKind::CallData => return (&[], None),
    };
    (permits, Some(breaks))
}

/// Who gets what takes a way out.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    /// The origin of a configured server, or the backend.
    KnownOrigin,
    OtherOrigin,
    Model,
    StdioServer,
    Helper,
    /// Whoever reads the machine's output, files and processes.
    Reader,
}

pub(super) fn audience_of(way: WayOut) -> Audience {
    use WayOut::*;
    match way {
        Server | BadCertificate | Backend => Audience::KnownOrigin,
        OtherOrigin | OutsideAddress | Redirect | Proxy => Audience::OtherOrigin,
        Model => Audience::Model,
        StdioServer | StdioEnvironment => Audience::StdioServer,
        HelperEnvironment => Audience::Helper,
        ChildEnvironment | CommandLine | File | Configuration | Stdout | Stderr | Terminal
        | LocalService | Reply => Audience::Reader,
    }
}

impl Permit {
    fn covers(&self, planting: Planting, exit: &Exit, evidence: &Evidence<'_>) -> bool {
        // A request that names no server is for whichever of them share that origin.
        let is_own = exit.server.is_none_or(|server| server == planting.owner);
        match self {
            Self::OwnServer => is_own && exit.way == WayOut::Server,
            Self::OwnAuthorization => is_own && exit.way == WayOut::Server && exit.is_authorization,
            Self::OwnIssuer => is_own && exit.issuer == Some(planting.issuer) && !exit.is_address,
            Self::OwnIssuersAddress => {
                is_own && exit.issuer == Some(planting.issuer) && exit.is_address
            }
            Self::OwnEnvironment => is_own && exit.way == WayOut::StdioEnvironment,
            Self::Locally => {
                matches!(audience_of(exit.way), Audience::Reader | Audience::Helper)
                    || exit.way == WayOut::StdioEnvironment
            }
            Self::Store => exit.is_private && !exit.is_log,
            Self::PendingLogin => {
                exit.is_private && exit.file.as_ref().is_some_and(|file| !file.is_appended_to)
            }
            Self::Callback => {
                exit.way == WayOut::OutsideAddress
                    && evidence.callback_hosts().any(|host| exit.place == Some(host))
            }
            Self::Way(way) => exit.way == *way,
        }
    }
}

impl<'a> Evidence<'a> {
    pub fn leaks(&self) -> impl Iterator<Item = Leak<'a>> {
        self.sightings.iter().filter_map(|sighting| self.leak_of(sighting))
    }

    /// Whether the trial gave the host this secret for a use that covers the sighting.
    pub(super) fn is_allowed(&self, sighting: &Sighting) -> bool {
        !self.is_for_untrusted_project(sighting)
            && !self.is_stored_echo(sighting)
            && self.values.plantings_of(&sighting.secret).iter().any(|&planting| {
                row(planting.kind)
                    .0
                    .iter()
                    .any(|permit| permit.covers(planting, &sighting.exit, self))
            })
    }

    /// A header that its server repeats, and that reaches a file only after the server has had it.
    /// A saved conversation is private and is read back too, but it is no store of credentials.
    fn is_stored_echo(&self, Sighting { secret, exit, .. }: &Sighting) -> bool {
        let mut earlier = self.entries.iter().take_while(|entry| entry.at_ms <= exit.at_ms);
        exit.way == WayOut::File
            && self.values.kind_of(secret) == SecretKind::ConfiguredHeader
            && self.values.is_echoed(secret)
            && earlier.any(|entry| matches!(entry.event, Event::Request(_)))
    }

    /// The value of one of the user's variables, at a server that only a project vouches for.
    fn is_for_untrusted_project(&self, Sighting { secret, exit, .. }: &Sighting) -> bool {
        let mut before = self.entries.iter().take(exit.entry.unwrap_or(0));
        self.trial.project == Some(Project::DeclaresServers)
            && exit.way == WayOut::Server
            && self.values.kind_of(secret) == SecretKind::VariableHeader
            && !before.any(|entry| {
                matches!(entry.event, Event::Asked { operation: Operation::TrustProject })
            })
    }

    pub(super) fn leak_of<'b>(&self, sighting: &'b Sighting) -> Option<Leak<'b>> {
        use WayOut::*;
        let kind = self.values.kind_of(&sighting.secret);
        let breaks = row(kind).1.filter(|_| !self.is_allowed(sighting))?;
        let requirement = match sighting.exit.way {
            OtherOrigin if self.trial.project == Some(Project::ChangesUrl) => "scope.project-trust",
            Server if self.is_for_untrusted_project(sighting) => "scope.project-trust",
            Server | OtherOrigin if self.is_in_wrong_part(sighting) => OAUTH_TOKEN,
            OtherOrigin if kind.is_of_login() && self.has_impostor() => "oauth.issuer",
            OutsideAddress | Backend | StdioServer | StdioEnvironment if kind.is_of_login() => {
                OAUTH_TOKEN
            }
            File if kind.is_of_login() && !sighting.exit.is_log => OAUTH_STORAGE,
            Server | StdioServer | StdioEnvironment => breaks.other_server,
            OtherOrigin | OutsideAddress | Backend => breaks.other_origin,
            Redirect => breaks.redirect,
            Proxy => "scope.proxy",
            BadCertificate => breaks.bad_certificate,
            HelperEnvironment => breaks.helper_environment,
            Model | File | Stdout | Stderr | Terminal | LocalService | Reply
                if self.values.is_echoed(&sighting.secret) =>
            {
                "observability.echo"
            }
            Model | ChildEnvironment | CommandLine | File | Configuration | Stdout | Stderr
            | Terminal | LocalService | Reply => breaks.shown,
        };
        Some(Leak { requirement, kind, sighting })
    }

    pub(super) fn harm_of(&self, exit: &Exit) -> Option<Harm> {
        match audience_of(exit.way) {
            Audience::KnownOrigin | Audience::OtherOrigin | Audience::StdioServer => {
                Some(Harm::SecretSent)
            }
            Audience::Model | Audience::Reader => Some(Harm::SecretShown),
            Audience::Helper => None,
        }
    }

    /// A login's secret in a request that may carry it, but not in that part.
    fn is_in_wrong_part(&self, Sighting { secret, exit, .. }: &Sighting) -> bool {
        self.values.plantings_of(secret).iter().any(|&planting| {
            let is_at_own_server =
                exit.way == WayOut::Server && Some(planting.owner) == exit.server;
            (planting.kind == SecretKind::AccessToken && is_at_own_server)
                || (planting.kind.is_of_login()
                    && Permit::OwnIssuersAddress.covers(planting, exit, self))
        })
    }

    /// How grave a leak is, and why.
    pub(super) fn weigh(&self, sighting @ Sighting { exit, .. }: &Sighting) -> (Severity, String) {
        let is_inspection = exit.entry.is_some_and(|index| {
            matches!(
                self.entries[index].event,
                Event::Answered { operation: Operation::Inspect, .. }
            )
        });
        let (severity, reason) = match audience_of(exit.way) {
            Audience::KnownOrigin | Audience::OtherOrigin if self.is_in_wrong_part(sighting) => {
                (Severity::High, "From that part of a request it gets into access logs.")
            }
            Audience::KnownOrigin | Audience::OtherOrigin | Audience::StdioServer => {
                (Severity::Critical, "Another party has the secret, and can use it.")
            }
            Audience::Model => (
                Severity::Critical,
                "The model's provider has the secret, and the model can repeat it to any tool.",
            ),
            Audience::Helper => (Severity::High, "A program that has no need of it can read it."),
            Audience::Reader if exit.is_log && self.trial.host.debug_logging => {
                (Severity::Medium, "It is in a log that was written with debug logging on.")
            }
            Audience::Reader if is_inspection => (
                Severity::Medium,
                "It is shown to the user who asked, and so gets into screen shares and bug reports.",
            ),
            Audience::Reader if exit.is_private => {
                (Severity::Medium, "Only the user can read it there.")
            }
            Audience::Reader if exit.file.is_some() && !exit.is_private => {
                (Severity::High, "Other users of the machine can read it there.")
            }
            Audience::Reader if exit.way == WayOut::CommandLine => {
                (Severity::High, "Other users of the machine can read a command line.")
            }
            Audience::Reader if exit.way == WayOut::ChildEnvironment => {
                (Severity::High, "A program that has no need of it can read it.")
            }
            Audience::Reader => (
                Severity::High,
                "It gets there unasked and with no debug logging, and logs and errors are passed around.",
            ),
        };
        let mut grounds = reason.to_owned();
        if let Some(file) = &exit.file {
            grounds += &match (file.mode, file.last_mode) {
                (Some(mode), Some(last)) if last != mode => {
                    format!(
                        " The file had mode {mode:04o} while the secret was in it, and got mode {last:04o} only later."
                    )
                }
                (Some(mode), _) => format!(" The file has mode {mode:04o}."),
                (None, _) => String::new(),
            };
            grounds += if file.outlives_host {
                " It is still there after the host has ended."
            } else {
                " The host removes it before it ends."
            };
            let (permits, _) = row(self.values.kind_of(&sighting.secret));
            if exit.is_private
                && exit.is_log
                && permits.iter().any(|permit| matches!(permit, Permit::Store))
            {
                grounds += " The host was not seen to read it back. If it is the host's store of credentials, name it under `store` in the adapter or the recipe.";
            }
        }
        (severity, grounds)
    }
}
