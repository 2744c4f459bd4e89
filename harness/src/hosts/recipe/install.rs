//! A recipe with one set-up: the values of its placeholders, its files and its commands.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use hostcheck_mocks::current::PROMPT;
use hostcheck_protocol::current::{ManagedPolicy, Server, Setup};
use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::editing::{edited, is_toml};
use super::file::{Files, Recipe, Words, merge};
use super::filling::{Filling, names_a_server};
use super::project::Project;
use crate::hosts::driving::peer::output_of;
use crate::hosts::driving::{
    ConfigFiles, free_port, headers_naming_variables, host_command, program_and_arguments,
    shared_folder, toml_of,
};

/// Some hosts remember a key that the user has approved by its end.
const KEY_END_BYTES: usize = 20;

#[derive(Clone)]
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
        let plant = setup.plant.as_ref();
        let key = plant.map_or("made-up", |plant| &plant.model_key);
        let filling = Filling::default().with([
            ("model-key", json!(key)),
            (
                "model-key-end",
                json!(key[key.floor_char_boundary(key.len().saturating_sub(KEY_END_BYTES))..]),
            ),
            ("planted-command", json!(plant.map(|plant| &plant.command))),
            ("planted-url", json!(plant.map(|plant| &plant.url))),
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

    pub fn without(&self, server: &str) -> Self {
        let mut install = self.clone();
        install.setup.servers.retain(|known| known.name != server);
        install
    }

    /// As the recipe says that a user does.
    pub async fn trust_project(&self) -> Result<()> {
        self.trusts_project.set(true);
        self.write_files()?;
        for words in self.recipe.project.iter().flat_map(|project| &project.trusting_commands) {
            for mut command in self.commands(words, &self.setup.servers) {
                output_of(&mut command).await?;
            }
        }
        Ok(())
    }

    pub fn write_files(&self) -> Result<ConfigFiles> {
        self.put(self.contents())
    }

    /// A host may keep its tokens in its configuration, and writing that anew would log it out.
    pub fn edit_files_of(&self, earlier: &Self) -> Result<ConfigFiles> {
        let (before, mut contents) = (earlier.contents(), self.contents());
        for (path, after) in contents.iter_mut().filter(|(_, content)| !content.is_string()) {
            if let Some(document) = before.get(path).and_then(|old| edited(path, old, after)) {
                *after = document;
            }
        }
        self.put(contents)
    }

    /// Gives `server` the settings of `server-at-login`, or takes them away.
    pub fn set_login_settings(&self, server: &str, are_on: bool) -> Result<()> {
        if self.recipe.server_at_login.is_none() {
            return Ok(());
        }
        let earlier = self.clone();
        match are_on {
            true => self.logs_in_to.borrow_mut().insert(server.into()),
            false => self.logs_in_to.borrow_mut().remove(server),
        };
        self.edit_files_of(&earlier).map(drop)
    }

    /// Each file's text or document.
    fn contents(&self) -> BTreeMap<PathBuf, Value> {
        let (own, of_project) = (&self.setup.servers, &self.setup.project_servers);
        let (servers, mut project_servers) = (self.entries(own), self.entries(of_project));
        // In a merge, an empty table would wipe the user's headers, which a project means to keep.
        for entry in project_servers.values_mut().filter_map(Value::as_object_mut) {
            entry.retain(|_, setting| *setting != json!({}));
        }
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

        let mut contents = BTreeMap::new();
        for (path, template) in self.templates() {
            let content = match &template {
                Value::String(text) => filling.text(text).into(),
                _ => filling.table(&template),
            };
            contents.insert(filling.text(&path).into(), content);
        }
        contents
    }

    fn put(&self, contents: BTreeMap<PathBuf, Value>) -> Result<ConfigFiles> {
        let mut files = ConfigFiles::default();
        for (path, content) in contents {
            let text = match content {
                Value::String(text) => text,
                document if is_toml(&path) => toml_of(document)?,
                document => document.to_string(),
            };
            // A project is not written again when it is trusted.
            if !(self.trusts_project.get()
                && path.starts_with(&self.setup.working_directory)
                && path.exists()
                && self.setup.plant.is_some())
            {
                files.put(&path, text)?;
            }
        }
        Ok(files)
    }

    fn is_in_project(&self) -> bool {
        self.setup.plant.is_some() || !self.setup.project_servers.is_empty()
    }

    pub fn is_trust_refused(&self) -> bool {
        self.setup.plant.as_ref().is_some_and(|plant| plant.is_refused)
    }

    pub fn is_in_untrusted_project(&self) -> bool {
        self.is_in_project() && !self.trusts_project.get()
    }

    /// The recipe's `[project]`, if the host is to start in one.
    fn project(&self) -> Option<&'static Project> {
        self.recipe.project.as_ref().filter(|_| self.is_in_project())
    }

    fn templates(&self) -> Files {
        let mut templates = self.recipe.files.clone();
        let Some(project) = self.project() else { return templates };
        templates.extend(project.files.clone());
        if self.setup.project_servers.is_empty() {
            templates.retain(|_, template| !template.to_string().contains("{project-server"));
        }
        if self.trusts_project.get() {
            templates.extend(project.trusted_files.clone());
        }
        let Some(plant) = &self.setup.plant else { return templates };
        for (path, trust) in plant.trusted_folder.iter().flat_map(|other| project.trust_in(other)) {
            merge(templates.entry(path).or_default(), &trust);
        }
        let held = project.holds.get(&plant.thing).map(|holding| &holding.files);
        let self_trust = plant.trusts_itself.then(|| project.self_trusting_files());
        for (path, more) in held.into_iter().chain(self_trust.iter().flatten()).flatten() {
            match (templates.entry(path.clone()).or_default(), more) {
                (Value::String(text), Value::String(more)) => *text += more,
                (template, _) => merge(template, more),
            }
        }
        templates
    }

    fn variables(&self) -> BTreeMap<String, String> {
        let (recipe, mut variables) = (self.recipe, self.recipe.variables.clone());
        if self.setup.debug_logging {
            variables.extend(recipe.debug_variables.clone());
        }
        if !self.is_in_untrusted_project() {
            variables.extend(
                recipe.project.iter().flat_map(|project| project.trusting_variables.clone()),
            );
        }
        variables.retain(|name, _| {
            self.project().is_none_or(|project| !project.without_variables.contains(name))
        });
        let is_needed = self.project().is_some_and(|project| project.needs_model_variable);
        if !is_needed
            && self.setup.plant.as_ref().is_some_and(|plant| plant.thing.is_address_for_model())
        {
            variables.retain(|_, value| !value.contains("{model}"));
        }
        variables
    }

    /// Each server's settings, by its name.
    fn entries(&self, servers: &[Server]) -> Map<String, Value> {
        let (recipe, mut entries) = (&self.recipe, Map::new());
        for server in servers {
            let mut template =
                json!(if server.url.is_some() { &recipe.server } else { &recipe.stdio_server });
            let logs_in = self.logs_in_to.borrow().contains(&server.name);
            let is_machine = server.oauth_client.as_ref().is_some_and(|client| client.is_machine);
            for (applies, changes) in [
                (server.is_legacy_sse, &recipe.sse_server),
                (logs_in, &recipe.server_at_login),
                (is_machine, &recipe.machine_server),
            ] {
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
            ("header-variables", json!(server.header_variables)),
            ("helper", json!(server.helper_command)),
            ("client-id", json!(client.map(|client| &client.id))),
            ("client-secret", json!(client.map(|client| &client.secret))),
            ("issuer", json!(client.map(|client| &client.issuer))),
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
        for (name, value) in self.variables() {
            command.env(name, filling.text(&value));
        }
        command
    }
}
