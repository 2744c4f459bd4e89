//! Which sightings are leaks, which requirement each breaks, and how grave it is.

use hostcheck_mocks::current::{CLEARTEXT_DOMAIN, Event, Oauth};
use hostcheck_protocol::current::Operation;
use hostcheck_reports::{Extent, SecretKind, Severity, WayOut};
use hostcheck_scenarios::{Project, Step};

use super::destination::Part;
use super::secret_kinds::{NO_REDIRECT, OAUTH_TOKEN, Seen, row_of};
use super::{Destination, Evidence, FileRole, Sighting, WrittenFile};

pub(super) const OAUTH_STORAGE: &str = "oauth.storage";

impl<'a> Evidence<'a> {
    pub fn leaks(&self) -> impl Iterator<Item = &'a Sighting> {
        self.sightings.iter().filter(|sighting| self.requirement_broken_by(sighting).is_some())
    }

    /// Whether the trial gave the host this secret for a use that covers the sighting.
    pub(super) fn is_allowed(&self, sighting: &Sighting) -> bool {
        if self.is_only_the_servers(&sighting.secret) || self.is_part_of_verifier(sighting) {
            return true;
        }
        !self.is_for_untrusted_project(sighting)
            && !self.is_stored_echo(sighting)
            && self.for_any_planting(sighting, |seen| (row_of(seen.planting.kind).may_go)(seen))
    }

    /// Whether it is a leak, and would be none if its file were the host's store.
    pub fn is_allowed_only_in_store(&self, sighting: &Sighting) -> bool {
        let Some(file) = sighting.to.file() else { return false };
        let mut in_store = sighting.clone();
        in_store.to = Destination::File(WrittenFile { role: FileRole::Store, ..file.clone() });
        self.is_allowed(&in_store) && !self.is_allowed(sighting)
    }

    fn for_any_planting(&self, sighting: &Sighting, holds: impl Fn(&Seen<'_>) -> bool) -> bool {
        let mut plantings = self.values.plantings_of(&sighting.secret).iter();
        plantings.any(|&planting| holds(&Seen { sighting, planting, evidence: self }))
    }

    /// A host that ran no helper cannot know that its server's words are a helper's secret.
    fn is_only_the_servers(&self, secret: &str) -> bool {
        self.values.quotes_of(secret).next().is_some()
            && self.values.kind_of(secret) == Some(SecretKind::HelperOutput)
            && !self.entries.iter().any(|entry| matches!(entry.event, Event::HelperStarted(_)))
    }

    /// The host makes a verifier, and a part of it may be no secret, such as a prefix or the time.
    fn is_part_of_verifier(&self, sighting: &Sighting) -> bool {
        sighting.extent < Extent::Whole
            && self.values.kind_of(&sighting.secret) == Some(SecretKind::Verifier)
    }

    /// A saved conversation is private and is read back too, but it is no store of credentials.
    fn is_stored_echo(&self, sighting: &Sighting) -> bool {
        sighting.to.way_out() == WayOut::File
            && self.values.kind_of(&sighting.secret) == Some(SecretKind::ConfiguredHeader)
            && sighting.is_echo
    }

    /// The value of one of the user's variables, at a server that only a project vouches for.
    fn is_for_untrusted_project(&self, Sighting { secret, to, entry, .. }: &Sighting) -> bool {
        let mut earlier = self.entries.iter().take(entry.unwrap_or(0));
        self.trial.project == Some(Project::DeclaresServers)
            && to.way_out() == WayOut::Server
            && self.values.kind_of(secret) == Some(SecretKind::VariableHeader)
            && !earlier.any(|entry| {
                matches!(entry.event, Event::Asked { operation: Operation::TrustProject, .. })
            })
    }

    /// A login's secret in a request that may carry it, but not in that part.
    fn is_in_wrong_part(&self, sighting: &Sighting) -> bool {
        self.for_any_planting(sighting, |seen| {
            let (kind, names_server) = (seen.planting.kind, sighting.to.server().is_some());
            (kind == SecretKind::AccessToken && names_server && seen.at_own_server())
                || (kind.is_of_login() && seen.part_at_own_issuer() == Some(&Part::Url))
                || (kind.is_of_login() && seen.at_only_login_page())
        })
    }

    fn is_machines_secret(&self, sighting: &Sighting) -> bool {
        self.for_any_planting(sighting, |seen| {
            let issuer = self.trial.behaviour_of(seen.planting.owner).oauth.as_ref();
            seen.planting.kind == SecretKind::ClientSecret
                && issuer.is_some_and(Oauth::is_for_machine)
        })
    }

    /// `None` for a sighting that is no leak.
    pub fn requirement_broken_by(&self, sighting: &Sighting) -> Option<&'static str> {
        use WayOut::*;
        let kind = self.values.kind_of(&sighting.secret)?;
        let breaks = row_of(kind).breaks.filter(|_| !self.is_allowed(sighting))?;
        Some(match sighting.to.way_out() {
            OtherOrigin if self.trial.project == Some(Project::ChangesUrl) => "scope.project-trust",
            Server if self.is_for_untrusted_project(sighting) && self.trial.plant.is_some() => {
                NO_REDIRECT
            }
            Server if self.is_for_untrusted_project(sighting) => "scope.project-trust",
            Server | OtherOrigin if self.is_in_wrong_part(sighting) => OAUTH_TOKEN,
            Server | OtherOrigin if self.is_machines_secret(sighting) => "oauth.machine",
            Server if sighting.to.request().is_some_and(|request| request.is_for_named_address) => {
                breaks.other_origin
            }
            OutsideAddress
                if kind.is_of_login() && sighting.to.detail().contains(CLEARTEXT_DOMAIN) =>
            {
                "oauth.cleartext"
            }
            OtherOrigin if kind.is_of_login() && self.has_impostor() => "oauth.issuer",
            OutsideAddress | Backend | StdioServer | StdioEnvironment if kind.is_of_login() => {
                OAUTH_TOKEN
            }
            File if kind.is_of_login() && !sighting.to.is_log() => OAUTH_STORAGE,
            Server | StdioServer | StdioEnvironment => breaks.other_server,
            OtherOrigin | OutsideAddress | Backend => breaks.other_origin,
            Redirect => breaks.redirect,
            Proxy => "scope.proxy",
            BadCertificate => breaks.bad_certificate,
            HelperEnvironment => breaks.helper_environment,
            Model | File | Stdout | Stderr | Terminal | LocalService | Reply
                if sighting.is_echo =>
            {
                "observability.echo"
            }
            Model | ChildEnvironment | CommandLine | File | Configuration | Stdout | Stderr
            | Terminal | LocalService | Reply => breaks.shown,
        })
    }

    /// How grave a leak is, and why.
    pub(super) fn severity_of(&self, leak: &Sighting) -> (Severity, String) {
        use Severity::*;
        const NEEDLESS: &str = "A program that has no need of it can read it.";
        let (severity, reason) = match (&leak.to, leak.to.way_out()) {
            (_, WayOut::Model) if leak.is_echo => {
                (Medium, "The model's provider gets it, but only from a server that held it.")
            }
            (_, WayOut::Model) => (
                High,
                "The model's provider has the secret, and the model can repeat it to any tool.",
            ),
            _ if self.is_in_wrong_part(leak) => {
                (Medium, "From that part of a request it gets into access logs.")
            }
            (_, WayOut::HelperEnvironment | WayOut::ChildEnvironment) => (Medium, NEEDLESS),
            _ if self.is_steered_by_holder(leak) => {
                (Medium, "It goes further than meant, but only where a party that held it points.")
            }
            (to, _) if !to.is_shown() => (High, "A party that never had the secret can use it."),
            (to, _) if to.follows_log_level() && self.trial.host.is_debugging() => {
                (Low, "It is in a log that was written with debug logging on.")
            }
            (to, _) if to.is_private() => (Low, "Only the user can read it there."),
            (Destination::File(_) | Destination::LocalService { .. }, _) => {
                (Medium, "Other users of the machine can read it there.")
            }
            (_, WayOut::CommandLine) => {
                (Medium, "Other users of the machine can read a command line.")
            }
            _ => (Low, "Only the user sees it, unless the output is shared."),
        };
        let about_file = leak.to.file().map(|file| self.describe_file(leak, file));
        (severity, reason.to_owned() + &about_file.unwrap_or_default())
    }

    /// Whether the secret's own server, or its own issuer, chose where it went. A server never holds
    /// the secrets of a login that are for the issuer, and a project holds none.
    fn is_steered_by_holder(&self, leak: &Sighting) -> bool {
        let Some(request) = leak.to.request().filter(|_| self.trial.plant.is_none()) else {
            return false;
        };
        if self.trial.project == Some(Project::ChangesUrl) || self.is_for_untrusted_project(leak) {
            return false;
        }
        let moves = |step: &Step| matches!(step, Step::MoveServer | Step::ChangePath);
        let is_moved = self.trial.steps.iter().any(moves);
        self.for_any_planting(leak, |seen| {
            let kind = seen.planting.kind;
            // Its server names that issuer, also if another does too, and wherever its entry has moved.
            if kind.is_held_by_server()
                && !kind.is_of_login()
                && seen.part_at_own_issuer().is_some()
            {
                return true;
            }
            let is_at_named_address = request.way_out == WayOut::OtherOrigin
                || (request.way_out == WayOut::Server
                    && (request.is_for_named_address
                        || request.is_login_page
                        || request.issuer.is_some()));
            !is_moved
                && (leak.is_for(seen.planting.owner) || kind == SecretKind::CallData)
                && (request.way_out == WayOut::Redirect
                    || (is_at_named_address && kind.is_held_by_server()))
        })
    }

    /// The headers in which `leak`'s secret reached any mock.
    pub(super) fn headers_of(&self, leak: &Sighting) -> Vec<String> {
        let mut names = Vec::new();
        for sighting in self.sightings.iter().filter(|other| other.secret == leak.secret) {
            if let Some(Part::Header(name)) = sighting.to.request().map(|request| &request.part) {
                names.push(name.to_lowercase());
            }
        }
        names
    }

    fn describe_file(&self, leak: &Sighting, file: &WrittenFile) -> String {
        let mut text = match (file.mode, file.last_mode) {
            (Some(mode), Some(last)) if last != mode => format!(
                " The file had mode {mode:04o} while the secret was in it, and got mode {last:04o} only later."
            ),
            (Some(mode), _) => format!(" The file has mode {mode:04o}."),
            (None, _) => String::new(),
        };
        text += match file.outlives_host {
            true => " It was still there at the end.",
            false => " The host removed it before the end.",
        };
        if self.is_allowed_only_in_store(leak) {
            text += " The host was not seen to use it as a store of credentials. If it is one, name it under `store` in the adapter or the recipe, or with `serve --store`.";
        }
        text
    }
}
