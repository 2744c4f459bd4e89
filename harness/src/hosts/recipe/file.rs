//! A recipe: how to fetch, configure and drive a host, with no code.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_protocol::current::{Capability, Declared, ModelCall, Profile};
use hostcheck_scenarios::nearest;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::project::Project;
use super::steps::{Session, Transport};
use crate::hosts::package::Package;

const FORMAT: i64 = 1;

/// A program and its arguments.
pub type Words = Vec<String>;
pub type Table = Map<String, Value>;
/// The content of each file, by its path. A table is written as JSON or TOML, as the path ends, and a text as it is.
pub type Files = BTreeMap<String, Value>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    /// 1.
    #[expect(dead_code, reason = "it is checked before the other keys are read")]
    format: u32,
    /// The host's name in reports.
    pub name: String,
    /// What it can be tested for, in a few words.
    #[serde(default)]
    pub about: String,
    /// How the host is run, for the report: words that follow "It was run", such as "in print mode".
    pub mode: Option<String>,
    /// It is an SDK or a framework. A matrix keeps those apart.
    #[serde(default)]
    pub library: bool,
    /// Sentences for the report.
    #[serde(default)]
    pub notes: Vec<String>,
    pub package: Option<Package>,
    /// How many copies of the host may be alive for each core. One always may.
    pub copies_per_core: Option<f64>,

    /// A script beside the recipe that is the host's adapter, and its arguments. Node or Python runs it.
    pub adapter: Option<Words>,
    /// The other files beside the recipe that `adapter` needs.
    #[serde(default)]
    pub scripts: Vec<String>,
    /// A driver of hostcheck's, for a host that needs more logic than a recipe has.
    pub driver: Option<Driver>,

    /// The profiles that the host claims. By default they follow from the rest.
    pub profiles: Option<Vec<Profile>>,
    /// Capabilities that the rest does not show, such as `tls`.
    #[serde(default)]
    pub can: Vec<Capability>,
    /// The MCP revisions that the host speaks. By default, those with sessions.
    pub revisions: Option<Vec<String>>,
    /// As in an adapter's `hello`.
    #[serde(default)]
    pub declares: Declared,
    /// Under which the model sees a tool, such as `mcp__{server}__{tool}`.
    pub tool_name: Option<String>,
    /// In place of `tool-name`: the calls with which the model reaches a tool through others.
    #[serde(default)]
    pub model_calls: Vec<ModelCall>,
    /// How a header's value names the variable NAME, such as `${NAME}`.
    pub variable_form: Option<String>,
    /// How a header's value names the helper COMMAND that prints it, such as `!COMMAND`.
    pub helper_form: Option<String>,

    /// The variables of every command.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// More variables, which turn debug logging on.
    #[serde(default)]
    pub debug_variables: BTreeMap<String, String>,
    /// One HTTP server, as `{servers}` and `{server-list}` hold it.
    pub server: Option<Table>,
    /// What differs for a server on the old HTTP+SSE transport.
    pub sse_server: Option<Table>,
    /// What differs for a server once the user logs in to it.
    pub server_at_login: Option<Table>,
    /// What differs for a server whose token the host gets with client credentials.
    pub machine_server: Option<Table>,
    /// One stdio server.
    pub stdio_server: Option<Table>,
    #[serde(default)]
    pub files: Files,
    pub project: Option<Project>,
    /// The files or folders in which the host keeps its credentials, if it is not seen to read them back.
    #[serde(default)]
    pub store: Vec<String>,

    #[serde(default)]
    pub commands: Commands,
    /// A process that stays, and is spoken to.
    pub session: Option<Session>,
    /// A process that is started for one login.
    pub login_session: Option<Session>,
    /// The host listens for a login's answer on a fixed port, so only one copy at a time has a login to make.
    #[serde(default)]
    pub logins_take_turns: bool,

    /// Other configurations, by name. Each has an `about`, and the keys that it adds or replaces.
    #[serde(default)]
    pub variants: BTreeMap<String, Table>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Driver {
    Codex,
    McpRemote,
}

/// Each is a program and its arguments. One that names a server's placeholder runs for each server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Commands {
    /// Prints the host's version.
    pub version: Option<Words>,
    /// Run once, after the files are written.
    pub prepare: Vec<Words>,
    /// Starts an ACP agent. It is short for a `[session]` with that transport.
    pub acp: Option<Words>,
    pub connect: Option<Words>,
    pub call: Option<Words>,
    pub log_in: Option<Words>,
    /// Logs out of one server.
    pub log_out: Option<Words>,
    /// Removes one server from the configuration.
    pub remove: Option<Words>,
    /// Each command that shows the configuration.
    pub inspect: Vec<Words>,
    /// Those commands show it on stderr too.
    pub inspect_stderr: bool,
}

impl Recipe {
    /// Every variant is checked, whichever is asked for.
    pub fn parse(text: &str, variant: Option<&str>) -> Result<Self> {
        let table: toml::Table = text.parse()?;
        // First, since a later format may differ in every other key too.
        if let Some(format) = table.get("format").and_then(toml::Value::as_integer) {
            ensure!(
                format == FORMAT,
                "it has format {format}, and this hostcheck reads format {FORMAT}"
            );
        }
        let plain: Self = toml::from_str(text)?;
        let mut variants = BTreeMap::new();
        for (name, changes) in &plain.variants {
            let place =
                || format!("{}in the variant `{name}`", line_of(text, &format!("variants.{name}")));
            let changed =
                Self::with_changes(&table, changes).and_then(|recipe| recipe.checked(text));
            variants.insert(name.clone(), changed.with_context(place));
        }
        let plain = plain.checked(text)?;
        let mut variants: BTreeMap<_, _> = variants
            .into_iter()
            .map(|(name, recipe)| Ok((name, recipe?)))
            .collect::<Result<_>>()?;
        let Some(name) = variant else { return Ok(plain) };
        variants.remove(name).with_context(|| {
            let names = Vec::from_iter(plain.variants.keys().cloned());
            let known = if names.is_empty() { "none".into() } else { names.join(", ") };
            format!("it has no variant `{name}`{}\nIts variants: {known}.", nearest(name, &names))
        })
    }

    fn with_changes(table: &toml::Table, changes: &Table) -> Result<Self> {
        ensure!(changes.contains_key("about"), "`about` must say what differs");
        let mut keys = serde_json::to_value(table)?;
        merge(&mut keys, &Value::Object(changes.clone()));
        Ok(serde_json::from_value(keys)?)
    }

    fn checked(mut self, text: &str) -> Result<Self> {
        if let Some((culprit, cause)) = self.mistake() {
            bail!("{}{cause}", line_of(text, &culprit));
        }
        if let Some(command) = self.commands.acp.take() {
            self.session =
                Some(Session { transport: Transport::Acp, command, ..Session::default() });
        }
        self.session.iter_mut().chain(&mut self.login_session).for_each(Session::add_usual_steps);
        self.project.iter_mut().for_each(Project::set_transports);
        Ok(self)
    }

    pub fn script_files(&self) -> Vec<&String> {
        self.adapter.iter().flat_map(|words| words.first()).chain(&self.scripts).collect()
    }

    /// A sentence for the report.
    pub fn tested(&self, variant: Option<&str>) -> String {
        let mode = match (&self.mode, &self.session) {
            (Some(mode), _) => mode,
            (None, Some(session)) => session.transport.mode(),
            (None, None) if self.adapter.is_some() => "through a script",
            (None, None) => "with one command for each step",
        };
        let configuration = match variant {
            Some(name) => {
                format!("with the variant `{name}`: {}", self.about.trim_end_matches('.'))
            }
            None => "in its recipe's usual configuration".into(),
        };
        let in_projects = match &self.project {
            Some(project) if !project.modes.is_empty() => {
                " A scenario that plants something in a project names its own mode."
            }
            _ => "",
        };
        format!("It was run {mode}, {configuration}.{in_projects}")
    }
}

/// Tables are joined key by key, and anything else is replaced.
pub fn merge(base: &mut Value, changes: &Value) {
    match (base, changes) {
        (Value::Object(base), Value::Object(changes)) => {
            for (key, change) in changes {
                merge(base.entry(key).or_insert(Value::Null), change);
            }
        }
        (base, _) => *base = changes.clone(),
    }
}

/// Such as `line 7: `, for the first line that holds `culprit` and is no comment.
fn line_of(text: &str, culprit: &str) -> String {
    let mut lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim_start().starts_with('#'));
    let found = lines.find(|(_, line)| line.contains(culprit));
    found.map_or(String::new(), |(number, _)| format!("line {number}: "))
}
