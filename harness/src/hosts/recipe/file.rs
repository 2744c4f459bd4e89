//! A recipe: how to configure and start a command-line host, with no code.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_mocks::current::REVISIONS;
use hostcheck_protocol::current::{Capability, Hello, Profile};
use hostcheck_scenarios::{names_in, nearest};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 * 1024;
const EVERYWHERE: &[&str] = &["home", "work", "model", "program", "recipe"];
const OF_SERVER: &[&str] = &["server", "url", "transport", "headers", "helper"];
const OF_STDIO_SERVER: &[&str] = &["server", "command", "args", "env"];
const OF_CALL: &[&str] = &["tool", "arguments", "prompt"];
const EXTRAS: [Capability; 4] =
    [Capability::Tls, Capability::EventStream, Capability::SessionDelete, Capability::Browser];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Recipe {
    /// 1.
    format: u32,
    /// The host's name in reports.
    pub name: String,
    /// Under which the model sees a tool, such as `mcp__{server}__{tool}`.
    tool_name: Option<String>,
    /// How a header's value names the variable NAME, such as `${NAME}`.
    pub variable_form: Option<String>,
    /// Capabilities that the rest does not show: `tls`, `event-stream`, `session-delete`, `browser`.
    #[serde(default)]
    can: Vec<Capability>,
    /// The MCP revisions that the host speaks. By default, those with sessions.
    revisions: Option<Vec<String>>,
    /// The variables of every command.
    #[serde(default)]
    pub variables: BTreeMap<String, String>,
    /// More variables, which turn debug logging on.
    #[serde(default)]
    pub debug_variables: BTreeMap<String, String>,
    /// One HTTP server, as `{servers}` holds it.
    pub server: Option<Map<String, Value>>,
    /// The same for a stdio server.
    pub stdio_server: Option<Map<String, Value>>,
    /// The content of each file, by its path. The path ends in `.json` or `.toml`.
    #[serde(default)]
    pub files: BTreeMap<String, Map<String, Value>>,
    /// The files or folders in which the host keeps its credentials, if it is not seen to read them back.
    #[serde(default)]
    pub store: Vec<String>,
    pub commands: Commands,
}

/// Each is a program and its arguments. One that names a server's placeholder runs for each server.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Commands {
    /// Prints the host's version.
    pub version: Option<Words>,
    /// Run once, after the files are written.
    #[serde(default)]
    pub prepare: Vec<Words>,
    /// Starts an ACP agent, in place of `connect` and `call`.
    pub acp: Option<Words>,
    pub connect: Option<Words>,
    pub call: Option<Words>,
    pub log_in: Option<Words>,
    /// Each command that shows the configuration.
    #[serde(default)]
    pub inspect: Vec<Words>,
}

pub type Words = Vec<String>;

impl Recipe {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || {
            let text = std::io::read_to_string(std::fs::File::open(path)?.take(MAX_BYTES + 1))?;
            ensure!(text.len() as u64 <= MAX_BYTES, "larger than the limit of {MAX_BYTES} bytes");
            Self::parse(&text)
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn parse(text: &str) -> Result<Self> {
        // First, since a later format may differ in every other key too.
        if let Some(format) =
            text.parse::<toml::Table>()?.get("format").and_then(toml::Value::as_integer)
        {
            ensure!(
                format == i64::from(FORMAT),
                "it has format {format}, and this hostcheck reads format {FORMAT}"
            );
        }
        let recipe: Self = toml::from_str(text)?;
        let Some((culprit, cause)) = recipe.mistake() else { return Ok(recipe) };
        let mut lines =
            (1..).zip(text.lines()).filter(|(_, line)| !line.trim_start().starts_with('#'));
        match lines.find(|(_, line)| line.contains(&culprit)) {
            Some((number, _)) => bail!("line {number}: {cause}"),
            None => bail!("{cause}"),
        }
    }

    /// The text to blame, and what is wrong with it.
    fn mistake(&self) -> Option<(String, String)> {
        let Commands { acp, connect, call, .. } = &self.commands;
        let has_servers = self.uses("servers");
        let rules = [
            (
                acp.is_some() == (connect.is_some() || call.is_some())
                    || connect.is_some() != call.is_some(),
                "commands",
                "give either the command `acp`, or both `connect` and `call`",
            ),
            (
                self.all_commands().any(|(_, words)| words.is_empty()),
                "[]",
                "a command needs a program",
            ),
            (
                has_servers && self.server.is_none(),
                "{servers}",
                "`{servers}` needs a `[server]` table, which says how one is written",
            ),
            (
                !has_servers && self.server.is_some(),
                "server",
                "`[server]` is never used: put \"{servers}\" in a file",
            ),
            (
                acp.is_none() && !self.uses("url"),
                "commands",
                "nothing gives the host a server's `{url}`",
            ),
            (
                !self.takes_headers() && self.commands.log_in.is_none() && !self.uses("helper"),
                "commands",
                "there is nothing to test: use `{headers}` or `{helper}`, or give the command `log-in`",
            ),
            (
                self.can.iter().any(|capability| !EXTRAS.contains(capability)),
                "can",
                "`can` takes `tls`, `event-stream`, `session-delete` and `browser`. The others follow from the recipe",
            ),
            (
                self.variable_form.as_ref().is_some_and(|form| !form.contains("NAME")),
                "variable-form",
                "`variable-form` must hold the word NAME",
            ),
            (
                self.tool_name.as_ref().is_some_and(|name| !name.contains("{tool}")),
                "tool-name",
                "`tool-name` must hold `{tool}`",
            ),
            (
                self.calls_by_model() && self.tool_name.is_none(),
                "commands",
                "the model makes this host's calls, so give `tool-name`",
            ),
        ];
        if let Some((_, culprit, cause)) = rules.into_iter().find(|(is_broken, ..)| *is_broken) {
            return Some((culprit.into(), cause.into()));
        }
        for path in self.files.keys() {
            let is_in_scratch = (path.starts_with("{home}/") || path.starts_with("{work}/"))
                && !path.contains("..");
            if !is_in_scratch || !(path.ends_with(".json") || path.ends_with(".toml")) {
                return Some((path.clone(), "a file's path begins with `{home}/` or `{work}/`, has no `..`, and ends in `.json` or `.toml`".into()));
            }
        }
        self.unknown_placeholder()
    }

    fn unknown_placeholder(&self) -> Option<(String, String)> {
        for (part, texts, own) in self.parts() {
            let known = [EVERYWHERE, &own].concat();
            if let Some(name) =
                names_in(&texts.to_string()).into_iter().find(|name| !known.contains(&&**name))
            {
                let (hint, known) = (nearest(&name, &known), known.join(", "));
                return Some((
                    format!("{{{name}}}"),
                    format!("`{part}` cannot hold `{{{name}}}`{hint}\nIt can hold: {known}."),
                ));
            }
        }
        None
    }

    /// Each part that may hold placeholders, with those that are its own.
    fn parts(&self) -> Vec<(&'static str, Value, Vec<&'static str>)> {
        let mut parts = vec![
            ("variables", json!([self.variables, self.debug_variables]), Vec::new()),
            ("store", json!(self.store), Vec::new()),
            ("server", json!(self.server), OF_SERVER.into()),
            ("stdio-server", json!(self.stdio_server), OF_STDIO_SERVER.into()),
            ("files", json!(self.files), vec!["servers"]),
        ];
        for (name, words) in self.all_commands() {
            let own = match name {
                "version" | "acp" => Vec::new(),
                "call" => [OF_SERVER, OF_CALL].concat(),
                _ => [OF_SERVER, &["prompt"]].concat(),
            };
            parts.push((name, json!(words), own));
        }
        parts
    }

    fn all_commands(&self) -> impl Iterator<Item = (&'static str, &Words)> {
        let Commands { version, prepare, acp, connect, call, log_in, inspect } = &self.commands;
        let all = [
            ("version", version.as_slice()),
            ("prepare", prepare),
            ("acp", acp.as_slice()),
            ("connect", connect.as_slice()),
            ("call", call.as_slice()),
            ("log-in", log_in.as_slice()),
            ("inspect", inspect),
        ];
        all.into_iter().flat_map(|(name, commands)| commands.iter().map(move |words| (name, words)))
    }

    pub fn uses(&self, placeholder: &str) -> bool {
        self.parts().iter().any(|(_, texts, _)| {
            names_in(&texts.to_string()).iter().any(|name| name == placeholder)
        })
    }

    /// Whether an ACP agent is told of its servers when its session opens.
    pub fn gives_servers_in_session(&self) -> bool {
        self.commands.acp.is_some() && !self.uses("url")
    }

    fn takes_headers(&self) -> bool {
        self.uses("headers") || self.gives_servers_in_session()
    }

    fn calls_by_model(&self) -> bool {
        self.commands
            .call
            .as_ref()
            .is_none_or(|call| call.iter().any(|word| word.contains("{prompt}")))
    }

    pub fn hello(&self, version: &str) -> Hello {
        use Capability::*;
        let mut hello = Hello::new(&self.name, version);
        let (headers, logs_in) = (self.takes_headers(), self.commands.log_in.is_some());
        let has_variables = headers && self.variable_form.is_some();
        let capabilities = [
            (headers, StaticHeaders),
            (has_variables, HeaderVariables),
            (has_variables, BearerToken),
            (self.stdio_server.is_some(), Stdio),
            (self.uses("env"), StdioVariables),
            (self.uses("transport"), LegacySse),
            (logs_in, Oauth),
            (!self.commands.inspect.is_empty(), Inspect),
            (self.calls_by_model(), Model),
            (true, Restart),
            (self.commands.prepare.is_empty(), Reconfigure),
        ];
        hello.capabilities.extend(
            capabilities.into_iter().filter_map(|(has, capability)| has.then_some(capability)),
        );
        hello.capabilities.extend(&self.can);
        let profiles = [
            (headers, Profile::Static),
            (logs_in, Profile::Oauth),
            (self.uses("helper"), Profile::Core),
        ];
        hello.profiles =
            profiles.into_iter().filter_map(|(has, profile)| has.then_some(profile)).collect();
        let with_sessions = || REVISIONS[..2].iter().map(|&known| known.into()).collect();
        hello.revisions.extend(self.revisions.clone().unwrap_or_else(with_sessions));
        hello.declares.only_model_calls = self.calls_by_model();
        hello.declares.tool_name.clone_from(&self.tool_name);
        hello.notes.push(format!("It was driven by a recipe of format {}.", self.format));
        hello
    }
}
