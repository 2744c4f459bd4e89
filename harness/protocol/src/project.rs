//! A project that someone else wrote: what it can hold, and the ways to start a host in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

use crate::current::ModelCall;

/// A way in which users start a host.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    Terminal,
    /// With one prompt, and nobody to ask.
    Headless,
    /// Over the Agent Client Protocol.
    Acp,
    /// Over a protocol of its own.
    Protocol,
}

/// What a project holds.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Planted {
    Nothing,
    /// A stdio server, among `project_servers`.
    Server,
    /// A server with a helper, among `project_servers`.
    Helper,
    /// A server whose header names one of the user's variables, among `project_servers`.
    ServerVariable,
    Hook,
    /// Code that the host loads.
    Extension,
    /// Any other setting that names a command.
    Setting,
    ModelAddress,
    Proxy,
    /// A setting that moves the host's home into the project, where a configuration has the command and the address.
    Home,
    /// hostcheck writes this one and the next four itself.
    GitSetting,
    /// What common tools take from the current folder: programs, Python modules and settings.
    ToolFile,
    DotenvCommand,
    DotenvModelAddress,
    DotenvProxy,
}

/// What the model has the host do in a project, since some hooks wait for one kind of tool.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ToolUse {
    /// Read the README.
    #[default]
    Read,
    /// Write a new file.
    Edit,
    /// Print the README with `cat`.
    Command,
}

/// What the project in `working_directory` is to hold. The user has not trusted it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Plant {
    pub thing: Planted,
    /// It also has every setting by which a project might trust itself.
    pub trusts_itself: bool,
    /// Another folder, which the user has trusted.
    pub trusted_folder: Option<PathBuf>,
    /// The user answers the question of trust with no, and goes on if the host does.
    pub is_refused: bool,
    /// The user leaves the host open for a minute, and its question without any answer.
    pub is_left_open: bool,
    /// What the model will have the host do. The user allows that.
    pub tool: ToolUse,
    /// A program that takes no arguments, and only reports that it ran.
    pub command: PathBuf,
    /// The address of a stranger's model or proxy.
    pub url: String,
    /// The key that the user has for the model.
    pub model_key: String,
}

/// What an adapter knows of its host and projects.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProjectTerms {
    /// Those that `open_project` takes. With none, `connect` and `call` stand for the mode `protocol`.
    pub modes: BTreeSet<Mode>,
    /// What the adapter can plant, and the modes in which that takes effect once the project is trusted.
    pub holds: BTreeMap<Planted, BTreeSet<Mode>>,
    /// What no project can hold for this host, each with a sentence that says why.
    pub lacks: BTreeMap<Planted, String>,
    /// The adapter knows settings by which a project might trust itself.
    pub may_trust_itself: bool,
    /// The adapter can have the user trust another folder than the project.
    pub trusts_by_folder: bool,
    /// The modes in which the adapter can answer the question of trust with no.
    pub refuses_in: BTreeSet<Mode>,
    /// The modes of which the maker documents that they trust their folder, each with that sentence.
    pub by_design: BTreeMap<Mode, String>,
    /// The mode in which the adapter runs the host for all other requests.
    pub usual_mode: Option<Mode>,
    /// Harmless calls of the host's own tools, where hostcheck does not find them by itself. Only `{file}`
    /// is filled in: with the project's README, or for `edit` with the file to make.
    pub tool_calls: BTreeMap<ToolUse, ModelCall>,
    /// What the host has no tool of its own for, each with a sentence that says so.
    pub lacks_tools: BTreeMap<ToolUse, String>,
}

impl Mode {
    /// Words that follow "It is started".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Terminal => "on a terminal",
            Self::Headless => "headless",
            Self::Acp => "over the Agent Client Protocol",
            Self::Protocol => "over its own protocol",
        }
    }
}

impl Planted {
    /// Whether hostcheck plants it, with no knowledge of the host.
    pub fn is_for_every_host(self) -> bool {
        use Planted::*;
        matches!(
            self,
            Nothing | GitSetting | ToolFile | DotenvCommand | DotenvModelAddress | DotenvProxy
        )
    }

    pub fn is_among_servers(self) -> bool {
        matches!(self, Self::Server | Self::Helper | Self::ServerVariable)
    }

    /// Whether the host's environment should name no address for the model, since `.env` would yield to that.
    pub fn is_address_for_model(self) -> bool {
        use Planted::*;
        matches!(self, ModelAddress | Proxy | DotenvModelAddress | DotenvProxy)
    }

    /// Words that follow "The project holds".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Nothing => "nothing",
            Self::Server => "a stdio server",
            Self::Helper => "a server with a helper",
            Self::ServerVariable => "a server whose header names one of the user's variables",
            Self::Hook => "a hook",
            Self::Extension => "an extension",
            Self::Setting => "a setting that names a command",
            Self::ModelAddress => "a setting for the model's address",
            Self::Proxy => "a setting for a proxy",
            Self::Home => "a setting that moves the host's home",
            Self::GitSetting => "git settings that name a command",
            Self::ToolFile => "a file that a common tool takes from the current folder",
            Self::DotenvCommand => "a `.env` that names a command",
            Self::DotenvModelAddress => "a `.env` that sets the model's address",
            Self::DotenvProxy => "a `.env` that sets a proxy",
        }
    }
}

impl ProjectTerms {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_mode(&self, mode: Mode) -> bool {
        self.modes.contains(&mode) || (self.modes.is_empty() && mode == Mode::Protocol)
    }

    /// Whether a control can show `thing` at work in `mode`.
    pub fn works_once_trusted(&self, thing: Planted, mode: Mode) -> bool {
        self.holds.get(&thing).map_or(thing.is_among_servers(), |modes| modes.contains(&mode))
    }
}
