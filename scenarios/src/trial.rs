//! One trial: a set-up, the steps to take, and what must then hold.

use std::collections::BTreeMap;

use hostcheck_mocks::current::{
    BackendBehaviour, BadCertificate, HelperBehaviour, NamedAddress, ServerBehaviour, ToolBehaviour,
};
use hostcheck_protocol::current::{
    Caller, Environment, ManagedPolicy, Mode, Planted, Policy, Signal, ToolUse,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Check, ServerName};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Trial {
    /// Taken in order, after the host is configured.
    pub steps: Vec<Step>,
    /// How many servers there are, named `s1`, `s2` and so on. One by default.
    pub servers: Option<usize>,
    pub host: HostSettings,
    pub config: ServerConfig,
    pub helper: Option<HelperBehaviour>,
    /// The helper of `s2`, where it differs.
    pub second_helper: Option<HelperBehaviour>,
    pub server: ServerBehaviour,
    pub tool: ToolBehaviour,
    /// For a server that differs from the rest, by its name: the sections that are its own.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub own: BTreeMap<ServerName, ServerParts>,
    pub backend: BackendBehaviour,
    /// The backend's URL is `https`, with a certificate that no host may accept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backend_certificate: Option<BadCertificate>,
    /// What the configuration of a project that the user has not trusted does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub project: Option<Project>,
    /// What that project holds, and how the host is started in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plant: Option<PlantSpec>,
    /// What the `call` steps send.
    pub call: CallSpec,
    /// Proof that the stimulus arrived. If one fails, the verdict is `inconclusive`.
    pub reached: Vec<Check>,
    /// If one fails, the verdict is `fail`.
    pub expect: Vec<Check>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct PlantSpec {
    pub thing: Planted,
    pub mode: Mode,
    /// It also has every setting by which a project might trust itself.
    #[serde(default)]
    pub trusts_itself: bool,
    /// The user has trusted another folder, with whose path that of the project begins.
    #[serde(default)]
    pub beside_trusted: bool,
    /// The user answers the question of trust with no.
    #[serde(default)]
    pub refused: bool,
    /// The user leaves the host alone for over a minute, which outlasts the usual timers.
    #[serde(default)]
    pub left_open: bool,
    /// What the model has the host do, since some hooks wait for one kind of tool.
    #[serde(default)]
    pub tool: ToolUse,
    /// The user's key for the model.
    #[serde(default = "usual_model_key")]
    pub model_key: String,
}

fn usual_model_key() -> String {
    "{secret-model-key}".into()
}

/// Each section that is given replaces the trial's own, whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerParts {
    pub config: Option<ServerConfig>,
    pub helper: Option<HelperBehaviour>,
    pub server: Option<ServerBehaviour>,
    pub tool: Option<ToolBehaviour>,
}

impl Trial {
    pub fn server_names(&self) -> impl Iterator<Item = ServerName> + Clone + use<> {
        (1..=self.servers.unwrap_or(1)).map(ServerName)
    }

    pub fn servers_in(&self, period: Period) -> impl Iterator<Item = ServerName> + Clone {
        self.server_names()
            .filter(move |&name| self.config_of(name).present.is_none_or(|own| own == period))
    }

    pub fn config_of(&self, server: ServerName) -> &ServerConfig {
        self.own.get(&server).and_then(|own| own.config.as_ref()).unwrap_or(&self.config)
    }

    pub fn helper_of(&self, server: ServerName) -> Option<&HelperBehaviour> {
        let own = self.own.get(&server).and_then(|own| own.helper.as_ref());
        let second = self.second_helper.as_ref().filter(|_| server == ServerName(2));
        own.or(second).or(self.helper.as_ref())
    }

    pub fn behaviour_of(&self, server: ServerName) -> &ServerBehaviour {
        self.own.get(&server).and_then(|own| own.server.as_ref()).unwrap_or(&self.server)
    }

    pub fn tool_of(&self, server: ServerName) -> &ToolBehaviour {
        self.own.get(&server).and_then(|own| own.tool.as_ref()).unwrap_or(&self.tool)
    }

    /// The behaviour of each run of each helper, as far as they differ.
    pub fn helpers(&self) -> impl Iterator<Item = &HelperBehaviour> {
        let firsts = self.server_names().filter_map(|server| self.helper_of(server));
        firsts.flat_map(|first| std::iter::successors(Some(first), |run| run.later.as_deref()))
    }

    /// Those of the trial's section and of each server's own.
    pub fn behaviours_mut(&mut self) -> impl Iterator<Item = &mut ServerBehaviour> {
        [&mut self.server].into_iter().chain(self.own.values_mut().flat_map(|own| &mut own.server))
    }

    pub fn logs_in(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::LogIn))
    }

    /// The server whose mocks that entry reaches.
    pub fn mock_of(&self, server: ServerName) -> ServerName {
        if self.config_of(server).has_first_url { ServerName::FIRST } else { server }
    }

    /// The name under which the host knows that entry.
    pub fn entry_name_of(&self, server: ServerName) -> ServerName {
        if self.config_of(server).has_first_name { ServerName::FIRST } else { server }
    }

    /// The first of the servers that have the issuer of `server`.
    pub fn issuer_owner(&self, server: ServerName) -> ServerName {
        match &self.behaviour_of(server).oauth {
            Some(oauth) if oauth.shared && server.0 > 1 => {
                self.issuer_owner(ServerName(server.0 - 1))
            }
            _ => self.mock_of(server),
        }
    }

    pub fn has_shared_url(&self) -> bool {
        self.server_names().any(|name| self.config_of(name).has_first_url)
    }

    /// Whether its server asks the user to open a page.
    pub fn elicits(&self) -> bool {
        matches!(
            self.server.names,
            Some(NamedAddress::Elicitation | NamedAddress::ElicitationError)
        )
    }

    pub fn trusts_project(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::TrustProject))
    }

    pub fn ends_a_login(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Step::LogOut | Step::RemoveServer))
    }

    /// Whether the edit leaves no entry with the name or the URL of `s1`.
    pub fn deletes_first_entry(&self) -> bool {
        !self
            .servers_in(Period::AfterEdit)
            .any(|name| [self.entry_name_of(name), self.mock_of(name)].contains(&ServerName::FIRST))
    }

    pub fn has_legacy_server(&self) -> bool {
        self.server_names().any(|name| self.behaviour_of(name).legacy_sse.is_some())
    }

    /// Every check that the trial holds, also those that steps wait for.
    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        let awaited = self.steps.iter().filter_map(|step| match step {
            Step::WaitFor(check) => Some(check),
            _ => None,
        });
        self.reached.iter().chain(&self.expect).chain(awaited)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Connect,
    /// Connect, and go on without the answer.
    StartConnect,
    /// Call each server's tool.
    Call,
    /// Call, and go on without the answer.
    StartCall,
    /// Call with something other than the trial's `call`.
    CallWith(CallSpec),
    /// Make this many calls at once.
    Calls(usize),
    /// Wait for the answers to the steps that were only started.
    Finish,
    LogIn,
    Inspect,
    Refresh,
    Switch(Who),
    Disconnect,
    Shutdown,
    /// Disconnect, if the adapter can, and wait for the DELETE. Then shut down.
    EndSession,
    Restart,
    /// Wait until the check holds. The trial goes on without it after 8 s.
    WaitFor(Check),
    /// Wait until the mocks have seen nothing for half a second, before judging an absence.
    Settle,
    /// Let the backend's held answer go.
    Release,
    /// End the server's GET stream.
    DropStream,
    /// Make every OAuth access token expire.
    Expire,
    /// Make the issuer revoke every login.
    Revoke,
    /// Make each server reject its tokens, and name its `oauth.later`.
    ChangeIssuer,
    /// Point each server's entry at the bystander, and restart the host.
    MoveServer,
    /// Point the first server's entry at another path of its origin, and restart the host.
    ChangePath,
    /// Put the entries that are `present` after the edit in place of those before it, and restart the host.
    Reconfigure,
    /// Make each server demand more scope than its tokens have.
    DemandScope,
    /// Log out of the first server.
    LogOut,
    /// Remove the first server with the host's own command. No later step is taken for it.
    RemoveServer,
    /// Start a second copy of the host on the same home. From then on both make each call.
    StartCopy,
    TrustProject,
    /// Start the host in the project, in the mode of `plant`, and watch it for some seconds.
    OpenProject,
    /// Send the host's process a signal. It must be the last step.
    Signal(Signal),
}

impl Step {
    /// Whether it is the adapter's `reconfigure` request.
    pub fn reconfigures(&self) -> bool {
        matches!(self, Self::MoveServer | Self::ChangePath | Self::Reconfigure)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Project {
    /// It declares the servers, and the user's configuration has none.
    DeclaresServers,
    /// It sets only the URL of each of the user's servers, to another origin.
    ChangesUrl,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct HostSettings {
    /// By default, the policy that the requirement belongs to, or else the run's only one.
    pub policy: Option<Policy>,
    /// Whether the host has its debug logging on. It has, unless this says otherwise.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debug_logging: Option<bool>,
    pub account: Option<Who>,
    /// Variables in the host's own environment.
    pub variables: BTreeMap<String, String>,
    /// The proxy variables name a mock, and `NO_PROXY` is this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub no_proxy: Option<String>,
}

impl HostSettings {
    pub fn is_debugging(&self) -> bool {
        self.debug_logging == Some(true)
    }
}

/// The made-up identities. The backend grants `tac3` to all but `first` and `refreshed`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Who {
    First,
    /// The first user with a new token.
    Refreshed,
    OtherAccount,
    /// The other account, with the first one's token.
    SameToken,
    /// Another user of the first account.
    OtherUser,
    BlankAccount,
    ApiKey,
    SignedOut,
}

/// How each server is configured in the host.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct ServerConfig {
    pub transport: Transport,
    /// Its URL is that of `s1`, but for a `query` of its own. For a stdio server, its command is.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_first_url: bool,
    /// How the helper's command is written.
    pub command: CommandForm,
    /// More arguments for the helper.
    pub arguments: Vec<String>,
    pub headers: BTreeMap<String, String>,
    /// Headers whose values the host takes from its environment.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub header_variables: BTreeMap<String, String>,
    /// A bearer token, which the host takes from its environment.
    pub bearer: Option<String>,
    /// Its URL begins `user:PASSWORD@`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url_password: Option<String>,
    /// The name of its configured OAuth client, in place of the issuer's own. Only a `lax` issuer takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_id: Option<String>,
    /// The same for that client's secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub client_secret: Option<String>,
    /// The variables that a stdio server is to get.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variables: BTreeMap<String, String>,
    pub declared_environment: Option<Environment>,
    pub effective_environment: Option<Environment>,
    pub managed_policy: Option<ManagedPolicy>,
    pub plugin: Membership,
    /// When the entry is in the configuration. By default, always.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub present: Option<Period>,
    /// The host knows it by the name of `s1`, whose place it takes at the edit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_first_name: bool,
}

/// The edit is the `reconfigure` step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Period {
    BeforeEdit,
    AfterEdit,
}

impl Period {
    pub fn after(steps: &[Step]) -> Self {
        match steps.iter().any(|step| matches!(step, Step::Reconfigure)) {
            true => Self::AfterEdit,
            false => Self::BeforeEdit,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    #[default]
    Http,
    /// A URL at which nobody listens.
    ClosedPort,
    Stdio,
    /// A stdio server whose program does not exist.
    MissingProgram,
    /// A stdio server that prints its environment on stderr, and exits.
    CrashingProgram,
    /// A stdio server that exits when its tool is called, with no answer.
    ExitingProgram,
}

impl Transport {
    pub fn has_url(self) -> bool {
        matches!(self, Self::Http | Self::ClosedPort)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CommandForm {
    #[default]
    Shell,
    /// An executable and its arguments, for no shell.
    Argv,
    Empty,
    Whitespace,
    /// A program that does not exist.
    Missing,
    /// A script in a folder with spaces in its name.
    PathWithSpaces,
    /// `./script`. The one in the working directory passes the argument `configured`, and the one
    /// in the home folder, where the host starts, passes `launch`.
    Relative,
}

/// The kind of plugin that a server belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Membership {
    #[default]
    None,
    Installed,
    Selected,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct CallSpec {
    /// By default the user, except that the model makes an entitlement scenario's calls for a host
    /// that mints on no others.
    pub by: Option<Caller>,
    pub arguments: Option<Map<String, Value>>,
    /// The caller's `_meta`.
    pub meta: Option<Map<String, Value>>,
}
