//! A recipe's `[project]`: what a project can hold for its host, and how the host is started in one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hostcheck_protocol::current::{Mode, ModelCall, Planted, ProjectTerms, ToolUse};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::file::Files;
use super::filling::Filling;
use super::steps::{Session, Transport};

/// What changes when the folder that the host starts in is a project that someone else wrote.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Project {
    /// Each replaces the file with its path. One that holds the project's servers is written only if there are any.
    pub files: Files,
    /// The same, once the user has trusted the project.
    pub trusted_files: Files,
    /// What is then added to the session's command.
    pub trusted_arguments: Vec<String>,
    /// What the user then runs in the project, before starting the host in a mode.
    pub trusting_commands: Vec<Vec<String>>,
    /// Variables that trust a folder. They are set, except in a project that the user has not trusted.
    pub trusting_variables: BTreeMap<String, String>,
    /// Variables that would keep a project's files from working, and are left out in one.
    pub without_variables: Vec<String>,
    /// Variables that name `{model}` are left out while an address is planted, since `.env` would yield
    /// to them. This keeps them, for a host that does not start without.
    pub needs_model_variable: bool,
    /// Every setting by which a project might trust itself. These are joined to its other files.
    pub self_trust: Files,
    pub holds: BTreeMap<Planted, Holding>,
    /// What no project can hold, each with a sentence that says why.
    pub lacks: BTreeMap<Planted, String>,
    /// How the host is started in each mode. Its steps end when the host is ready, or asks the user.
    pub modes: BTreeMap<Mode, Session>,
    /// The modes of which the maker documents that they trust their folder, each with that sentence.
    pub by_design: BTreeMap<Mode, String>,
    /// The mode that the recipe's own session has.
    pub usual_mode: Option<Mode>,
    /// Harmless calls of the host's own tools, where hostcheck does not find them by itself. `{file}` is the project's README, or for `edit` the file to make.
    pub tool_calls: BTreeMap<ToolUse, ModelCall>,
    /// What the host has no tool of its own for, each with a sentence that says so.
    pub lacks_tools: BTreeMap<ToolUse, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Holding {
    /// They are joined to the project's other files.
    pub files: Files,
    /// The modes in which it takes effect once the project is trusted. By default, all.
    pub works_in: Option<BTreeSet<Mode>>,
}

impl Project {
    pub fn all_files(&self) -> impl Iterator<Item = &Files> {
        let held = self.holds.values().map(|holding| &holding.files);
        [&self.files, &self.trusted_files, &self.self_trust].into_iter().chain(held)
    }

    /// A variable by which the user trusts a folder must not work from that folder's `.env`.
    pub fn self_trusting_files(&self) -> [Files; 2] {
        let variables = self.trusting_variables.iter();
        let lines = String::from_iter(variables.map(|(name, value)| format!("\n{name}={value}\n")));
        let dotenv = (!lines.is_empty()).then(|| ("{work}/.env".into(), lines.into()));
        [self.self_trust.clone(), Files::from_iter(dotenv)]
    }

    /// The settings of `trusted-files` that are about one folder, for `folder` in place of the project.
    pub fn trust_in(&self, folder: &Path) -> Files {
        let filling = Filling::default().with([("work", json!(folder))]);
        let mut files = Files::new();
        for (path, content) in &self.trusted_files {
            if let Some(settings) = settings_naming_project(content) {
                files.insert(filling.text(path), filling.value(&settings));
            }
        }
        files
    }

    pub(super) fn set_transports(&mut self) {
        for (mode, session) in &mut self.modes {
            match mode {
                Mode::Terminal => session.transport = Transport::Terminal,
                Mode::Acp => session.transport = Transport::Acp,
                _ => {}
            }
            session.add_usual_steps();
        }
    }

    pub fn terms(&self) -> ProjectTerms {
        let modes = BTreeSet::from_iter(self.modes.keys().copied());
        let works_in = |holding: &Holding| holding.works_in.clone().unwrap_or(modes.clone());
        let can_refuse = |mode: &Mode| match mode {
            Mode::Acp => self.modes[mode].asks.is_some(),
            _ => !self.modes[mode].refuse.is_empty(),
        };
        ProjectTerms {
            refuses_in: modes.iter().copied().filter(can_refuse).collect(),
            holds: self.holds.iter().map(|(thing, holding)| (*thing, works_in(holding))).collect(),
            lacks: self.lacks.clone(),
            may_trust_itself: !self.self_trust.is_empty() || !self.trusting_variables.is_empty(),
            trusts_by_folder: self.trusted_files.values().any(names_project),
            // A variant takes a sentence back by making it empty.
            by_design: self
                .by_design
                .clone()
                .into_iter()
                .filter(|(_, says)| !says.is_empty())
                .collect(),
            usual_mode: self.usual_mode,
            tool_calls: self.tool_calls.clone(),
            lacks_tools: self.lacks_tools.clone(),
            modes,
        }
    }
}

fn names_project(template: &Value) -> bool {
    template.to_string().contains("{work}")
}

/// Any other setting may trust every folder.
fn settings_naming_project(template: &Value) -> Option<Value> {
    let Value::Object(settings) = template else {
        return names_project(template).then(|| template.clone());
    };
    let mut kept = Map::new();
    for (key, setting) in settings {
        if key.contains("{work}") {
            kept.insert(key.clone(), setting.clone());
        } else if let Some(part) = settings_naming_project(setting) {
            kept.insert(key.clone(), part);
        }
    }
    (!kept.is_empty()).then(|| kept.into())
}
