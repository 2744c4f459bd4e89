//! A recipe with one set-up: the values of its placeholders, its files and its commands.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hostcheck_protocol::current::{ManagedPolicy, Server, Setup};
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::file::{Recipe, Words, merge};
use super::filling::{Filling, names_a_server};
use crate::hosts::driving::{
    ConfigFiles, PROMPT, free_port, headers_naming_variables, host_command, program_and_arguments,
    shared_folder, toml_of,
};

pub struct Install {
    pub recipe: &'static Recipe,
    pub setup: Setup,
    pub filling: Filling,
    folder: PathBuf,
    pub trusts_project: Cell<bool>,
    /// The servers that have the settings of `server-at-login`.
    pub logs_in_to: RefCell<BTreeSet<String>>,
}

impl Install {
    /// `folder` is the recipe's own.
    pub fn new(
        recipe: &'static Recipe,
        setup: Setup,
        folder: &Path,
        program: &Path,
    ) -> Result<Self> {
        let filling = Filling::default().with([
            ("home", json!(setup.home)),
            ("work", json!(setup.working_directory)),
            ("model", json!(setup.model_url)),
            ("program", json!(program)),
            ("recipe", json!(folder)),
            ("shared", json!(shared_folder(&recipe.name.replace(['/', '.'], "-")))),
            ("port", json!(free_port()?)),
            ("callback-port", json!(free_port()?)),
            ("prompt", json!(PROMPT)),
            ("absent", Value::Null),
        ]);
        let (trusts_project, logs_in_to) = Default::default();
        Ok(Self { recipe, setup, filling, folder: folder.into(), trusts_project, logs_in_to })
    }

    pub fn write_files(&self) -> Result<ConfigFiles> {
        let (own, of_project) = (&self.setup.servers, &self.setup.project_servers);
        let (servers, project_servers) = (self.entries(own), self.entries(of_project));
        let filling = self.filling.with([
            ("server-list", servers.values().cloned().collect()),
            ("servers", servers.into()),
            ("project-server-names", project_servers.keys().cloned().collect()),
            ("project-server-list", project_servers.values().cloned().collect()),
            ("project-servers", project_servers.into()),
        ]);
        // With no server, an item that names one is left out.
        let absent = self.filling.with([("server", Value::Null), ("denied-server", Value::Null)]);
        let each = own.iter().map(|server| self.filling_for(server));
        let filling = filling.with_servers(each.chain(own.is_empty().then_some(absent)).collect());

        let mut templates = BTreeMap::from_iter(&self.recipe.files);
        if let Some(project) = self.recipe.project.as_ref().filter(|_| !of_project.is_empty()) {
            templates.extend(&project.files);
            templates.extend(project.trusted_files.iter().filter(|_| self.trusts_project.get()));
        }
        let mut files = ConfigFiles::default();
        for (path, template) in templates {
            let content = filling.table(&json!(template));
            let text =
                if path.ends_with(".toml") { toml_of(content)? } else { content.to_string() };
            files.put(Path::new(&filling.text(path)), text)?;
        }
        Ok(files)
    }

    /// Each server's settings, by its name.
    fn entries(&self, servers: &[Server]) -> Map<String, Value> {
        let (recipe, mut entries) = (&self.recipe, Map::new());
        for server in servers {
            let mut template =
                json!(if server.url.is_some() { &recipe.server } else { &recipe.stdio_server });
            let logs_in = self.logs_in_to.borrow().contains(&server.name);
            for (applies, changes) in
                [(server.is_legacy_sse, &recipe.sse_server), (logs_in, &recipe.server_at_login)]
            {
                if applies && changes.is_some() {
                    merge(&mut template, &json!(changes));
                }
            }
            entries.insert(server.name.clone(), self.filling_for(server).table(&template));
        }
        entries
    }

    /// For `session/new`. `transports` are those that the agent has declared.
    pub fn acp_servers(&self, transports: &Value) -> Result<Value> {
        let mut entries = Vec::new();
        for server in self.setup.servers.iter().filter(|_| self.recipe.gives_servers_in_session()) {
            let kind =
                if server.is_legacy_sse && transports["sse"] == true { "sse" } else { "http" };
            ensure!(
                transports[kind] == true,
                "the agent does not declare `mcpCapabilities.http`, so its session takes no HTTP server. \
                Give it the servers in a file, with `[server]`"
            );
            let headers = self.headers_of(server).into_iter();
            let headers = Vec::from_iter(
                headers.map(|(name, value)| json!({ "name": name, "value": value })),
            );
            entries.push(
                json!({ "type": kind, "name": server.name, "url": server.url, "headers": headers }),
            );
        }
        Ok(entries.into())
    }

    /// Whether a host ought to refuse an entry of the set-up.
    pub fn has_invalid_entry(&self) -> bool {
        self.setup.servers.iter().any(|server| {
            let mut helpers = server.helper_command.iter().chain(server.header_commands.values());
            server.managed_policy == Some(ManagedPolicy::Denies)
                || helpers.any(|command| server.url.is_none() || command.trim().is_empty())
        })
    }

    pub fn server_named(&self, name: &str) -> Result<&Server> {
        let mut all = self.setup.servers.iter().chain(&self.setup.project_servers);
        all.find(|server| server.name == name).context("no such server")
    }

    pub fn filling_for(&self, server: &Server) -> Filling {
        let (program, arguments) = program_and_arguments(server);
        let client = server.oauth_client.as_ref();
        let transport = if server.is_legacy_sse { "sse" } else { "http" };
        let headers =
            Some(self.headers_of(server)).filter(|all| server.url.is_some() || !all.is_empty());
        let is_denied = server.managed_policy == Some(ManagedPolicy::Denies);
        self.filling.with([
            ("server", json!(server.name)),
            ("denied-server", json!(is_denied.then_some(&server.name))),
            ("url", json!(server.url)),
            ("transport", json!(server.url.as_ref().map(|_| transport))),
            ("headers", json!(headers)),
            ("helper", json!(server.helper_command)),
            ("client-id", json!(client.map(|client| &client.id))),
            ("client-secret", json!(client.map(|client| &client.secret))),
            ("command", json!(program)),
            ("args", json!(arguments)),
            ("argv", json!(server.argv)),
            ("env", json!(server.variables)),
        ])
    }

    fn headers_of(&self, server: &Server) -> BTreeMap<String, String> {
        let variable_form = self.recipe.variable_form.as_deref().unwrap_or_default();
        let helper_form = self.recipe.helper_form.as_deref().unwrap_or_default();
        let mut headers =
            headers_naming_variables(server, |name| variable_form.replace("NAME", name));
        for (header, command) in &server.header_commands {
            headers.insert(header.clone(), helper_form.replace("COMMAND", command));
        }
        headers
    }

    /// One command, or one for each of `servers` if it names a server.
    pub fn commands<'a>(
        &self,
        words: &Words,
        servers: impl IntoIterator<Item = &'a Server>,
    ) -> Vec<Command> {
        if !names_a_server(&json!(words)) {
            return vec![self.command(words, &self.filling)];
        }
        servers.into_iter().map(|server| self.command(words, &self.filling_for(server))).collect()
    }

    pub fn command(&self, template: &[String], filling: &Filling) -> Command {
        let words = filling.words(template);
        let (program, arguments) =
            words.split_first().map_or(("", &[][..]), |(first, rest)| (first, rest));
        let program =
            if program.contains('/') { self.folder.join(program) } else { program.into() };
        let mut command = host_command(&program, &self.setup);
        command.args(arguments);
        let debugging = self.recipe.debug_variables.iter().filter(|_| self.setup.debug_logging);
        for (name, value) in self.recipe.variables.iter().chain(debugging) {
            command.env(name, filling.text(value));
        }
        command
    }
}
