//! Why a scenario cannot run against a host, in plain words.

use hostcheck_mocks::current::STATELESS_REVISION;
use hostcheck_protocol::current::{Capability, HelperForm, Planted, Profile, ToolUse};
use hostcheck_reports::Gap;
use hostcheck_scenarios::{Check, Keeping, Project, Step, Trial};

use super::Job;

pub struct Unsupported {
    pub gap: Gap,
    /// For an adapter's author.
    pub cause: String,
    /// For a reader of the report.
    pub sentence: String,
}

impl Job<'_> {
    /// Why the scenario is not for this host: it is for another MCP revision or form of helper.
    pub fn why_not_applicable(&self) -> Option<String> {
        let (hello, scenario) = (&self.target.hello, &self.scenario);
        let revision = scenario.trial.server.revision.as_ref();
        if let Some(revision) = revision.filter(|revision| !hello.revisions.contains(*revision)) {
            return Some(format!(
                "The adapter does not declare that the host speaks MCP {revision}."
            ));
        }
        if scenario.id == "lifetime.no-replay/connection-lost"
            && self.target.usual_revision() == STATELESS_REVISION
        {
            return Some(format!(
                "MCP {STATELESS_REVISION} tells a client to send such a request again."
            ));
        }
        if let Some(plant) = &scenario.trial.plant {
            if !hello.declares.project.has_mode(plant.mode) {
                return Some(format!(
                    "The adapter names no way to start the host {}.",
                    plant.mode.in_words()
                ));
            }
            if plant.refused && !hello.declares.project.refuses_in.contains(&plant.mode) {
                return Some("The adapter knows no question of trust to answer with no.".into());
            }
            if plant.beside_trusted && !hello.declares.project.trusts_by_folder {
                return Some("The adapter knows no way to trust another folder.".into());
            }
            if plant.trusts_itself && !hello.declares.project.may_trust_itself {
                return Some(
                    "The adapter knows no setting by which a project might trust itself.".into(),
                );
            }
        }
        let is_value_form = hello.declares.helper_prints == HelperForm::Value;
        (is_value_form && !scenario.trials().all(Trial::fits_value_form))
            .then(|| "Its helpers print one value, and choose no header's name.".into())
    }

    /// Whether it is about a login, which the adapter cannot make.
    pub fn is_beyond_host_without_login(&self) -> bool {
        self.scenario.requirement.profile == Profile::Oauth
            && !self.target.hello.capabilities.contains(&Capability::Oauth)
    }

    /// Whether it needs a helper or entitlements, of which the adapter knows nothing.
    pub fn is_beyond_static_host(&self) -> bool {
        let hello = &self.target.hello;
        !hello.profiles.iter().any(|claim| claim.includes(Profile::Core))
            && (self.scenario.trials().any(Trial::needs_helper)
                || self.scenario.missing(hello).contains(&Capability::Entitlements))
    }

    /// For a thing that only an adapter can plant, and this one does not.
    fn why_unplanted(&self) -> Option<Unsupported> {
        let (declares, thing) = (&self.target.hello.declares, thing_in(&self.scenario.trial)?);
        let lacked =
            declares.lacks.get(&Capability::Project).filter(|_| declares.project.modes.is_empty());
        if thing.is_for_every_host() || declares.project.holds.contains_key(&thing) {
            return None;
        }
        let no_helper = String::from("It runs no helper.");
        let lacked = lacked
            .or((thing == Planted::Helper && self.is_beyond_static_host()).then_some(&no_helper));
        if let Some(reason) = declares.project.lacks.get(&thing).or(lacked) {
            let cause = format!("no project holds `{thing}` for this host: {reason}");
            return Some(Unsupported { gap: Gap::HostLacks, cause, sentence: reason.clone() });
        }
        (!thing.is_among_servers()).then(|| Unsupported {
            gap: Gap::AdapterCannot,
            cause: format!("the adapter does not declare that a project holds `{thing}`"),
            sentence: "The adapter does not say which of a project's files takes a hook, an extension or a setting.".into(),
        })
    }

    /// For a case in which the model writes a file or runs a command.
    fn why_without_tool(&self) -> Option<Unsupported> {
        let declares = &self.target.hello.declares;
        let terms = &declares.project;
        let tool =
            self.scenario.trial.plant.as_ref().filter(|plant| plant.tool != ToolUse::Read)?.tool;
        let no_project =
            declares.lacks.get(&Capability::Project).filter(|_| terms.modes.is_empty());
        if let Some(reason) = terms.lacks_tools.get(&tool).or(no_project) {
            let cause = format!("the host has no tool for `{tool}`: {reason}");
            return Some(Unsupported { gap: Gap::HostLacks, cause, sentence: reason.clone() });
        }
        terms.modes.is_empty().then(|| Unsupported {
            gap: Gap::AdapterCannot,
            cause: "the adapter declares no `modes` for a project".into(),
            sentence: "The adapter has no mode in which the model works on a project's files."
                .into(),
        })
    }

    pub fn why_unsupported(&self) -> Option<Unsupported> {
        let hello = &self.target.hello;
        if let Some(unsupported) = self.why_unplanted() {
            return Some(unsupported);
        }
        let mut missing = self.scenario.missing(hello);
        if missing.contains(&Capability::Entitlements) {
            // The others are parts of it, and would only split one cause into many.
            missing = [Capability::Entitlements].into();
        }
        let refuses_plain_http = hello.capabilities.contains(&Capability::Oauth)
            && !hello.capabilities.contains(&Capability::Tls)
            && matches!(self.target.login_terms.get(), Some(None));
        if refuses_plain_http && self.scenario.requirement.is_in(Profile::Oauth) {
            let cause =
                "the host did not log in over plain HTTP, and the adapter does not declare `tls`"
                    .into();
            let sentence = "It did not log in over plain HTTP, which it may refuse, and the adapter cannot drive HTTPS (`tls`).".into();
            return Some(Unsupported { gap: Gap::AdapterCannot, cause, sentence });
        }
        if hello.declares.runs_once && !self.scenario.trials().all(fits_one_run) {
            let sentence = String::from(
                "The client runs once with one server, so it shows no refresh, no second login, no log and no store.",
            );
            return Some(Unsupported {
                gap: Gap::AdapterCannot,
                cause: "the adapter declares `runs_once`".into(),
                sentence,
            });
        }
        let mut lacks = hello.declares.lacks.iter();
        if let Some((lacked, reason)) = lacks.find(|(capability, _)| missing.contains(capability)) {
            let cause = format!("the host lacks `{lacked}`: {reason}");
            return Some(Unsupported { gap: Gap::HostLacks, cause, sentence: reason.clone() });
        }
        let Some(&first) = missing.first() else { return self.why_without_tool() };
        let names: Vec<_> = missing.iter().map(|lacked| format!("`{lacked}`")).collect();
        Some(Unsupported {
            gap: Gap::AdapterCannot,
            cause: format!("the adapter does not declare {}", names.join(", ")),
            sentence: format!("The adapter cannot drive {} (`{first}`).", in_words(first)),
        })
    }
}

/// What the trial's project holds.
fn thing_in(trial: &Trial) -> Option<Planted> {
    let names_variable = trial.config.bearer.is_some() || !trial.config.header_variables.is_empty();
    let has_server_variable = trial.project == Some(Project::DeclaresServers) && names_variable;
    let planted = trial.plant.as_ref().map(|plant| plant.thing);
    planted.or(has_server_variable.then_some(Planted::ServerVariable))
}

fn fits_one_run(trial: &Trial) -> bool {
    use Step::*;
    let needs_product = |check: &Check| {
        matches!(
            check,
            Check::LoginSecrets(Keeping::Hidden | Keeping::StoredPrivately) | Check::Hidden(_)
        )
    };
    matches!(
        trial.steps[..],
        [LogIn] | [LogIn, Settle] | [LogIn, Connect, Call] | [LogIn, Connect, Call, Settle]
    ) && trial.server_names().count() == 1
        && !trial.checks().any(needs_product)
}

fn in_words(capability: Capability) -> &'static str {
    use Capability::*;
    match capability {
        Concurrent => "two requests at once",
        Stdio => "a stdio server",
        StaticHeaders => "a header in the configuration",
        HeaderVariables => "a header from a variable",
        BearerToken => "a bearer token from a variable",
        Oauth => "an OAuth login",
        Tls => "HTTPS with a test authority",
        EventStream => "a session's event stream",
        SessionDelete => "the end of a session",
        ManagedPolicy => "an administrator's policy",
        DeclaredEnvironment | EffectiveEnvironment => "a remote execution environment",
        WorkingDirectory => "a setting for the helper's folder",
        Disconnect => "a disconnect",
        Restart => "a restart",
        Inspect => "the commands that show the configuration",
        Model => "a call by the model",
        HelperArgv => "a helper without a shell",
        Refresh => "a deliberate rerun of the helper",
        Status => "a view of the helper's status",
        Declarations => "a view of the helper's rules",
        HelperAudit => "a record of helper runs",
        Entitlements => "entitlements",
        SelectedPlugin => "a plugin that is selected for one session",
        CallerMeta => "a call with a caller's own `_meta`",
        DirectMinting => "an entitlement on a user's own call",
        SwitchAccount | SwitchUser | SwitchApiKey | SignOut | TokenRefresh => "a change of sign-in",
        EntitlementAudit => "a record of entitlements",
        Project => "a project's configuration",
        Signal => "a signal to the host",
        StdioVariables => "a stdio server's own variables",
        OauthClient => "an OAuth client that was registered beforehand",
        Browser => "the opening of a browser",
        ClientCredentials => "a login with client credentials",
        SecondCopy => "a second copy of the host on the same home",
        LogOut => "a logout",
        RemoveServer => "the removal of a server",
        Reconfigure => "a change of the configuration",
        _ => "a feature",
    }
}
