//! What a reader needs to set a trial up again by hand: the host's configuration and its commands.

use std::path::{Path, PathBuf};

use hostcheck_reports::Exhibit;
use hostcheck_scenarios::ServerName;
use serde_json::{Value, json};

use super::file_roles::Configured;
use super::launch::Launch;
use super::stage::Stage;

const MAX_LINES: usize = 60;
const MAX_COMMANDS: usize = 4;
const SET_BY_SHELL: [&str; 4] = ["PWD=", "OLDPWD=", "SHLVL=", "_="];

pub struct Exhibits {
    /// Titles and texts, as they were before the host ran.
    texts: Vec<(String, String)>,
    commands: Vec<Vec<String>>,
    home: PathBuf,
}

impl Exhibits {
    /// A user's own adapter or recipe may add the user's keys, so there only hostcheck's part is shown.
    pub fn of(
        launch: &Launch,
        configured: &Configured,
        commands: &[Vec<String>],
        is_built_in: bool,
    ) -> Self {
        let home = launch.folders.home.clone();
        let mut texts = texts_of(configured, &home, is_built_in);
        if let Some(edit) = &configured.edit {
            let later = texts_of(&edit.result, &home, is_built_in).into_iter();
            let changed = Vec::from_iter(later.filter(|text| !texts.contains(text)));
            texts.extend(
                changed.into_iter().map(|(title, text)| (format!("{title}, after the edit"), text)),
            );
        }
        Self { texts, commands: if is_built_in { commands.into() } else { Vec::new() }, home }
    }

    /// Without the servers of the launch's other trials.
    pub fn for_stage(&self, stage: &Stage) -> Vec<Exhibit> {
        let own = Vec::from_iter(stage.trial.server_names().map(|name| stage.in_launch(name)));
        let is_foreign = |word: &str| {
            let name = word.rsplit("__").next().unwrap_or(word);
            ServerName::try_from(name.to_owned()).is_ok_and(|name| !own.contains(&name))
        };
        let mut exhibits = Vec::new();
        for (title, text) in &self.texts {
            let lines =
                excerpt(text, &is_foreign).lines().take(MAX_LINES).map(String::from).collect();
            exhibits.push(Exhibit { title: title.clone(), lines });
        }
        let variables = stage.variables();
        if !variables.is_empty() {
            let lines = variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
            exhibits.push(Exhibit { title: "Its environment also held".into(), lines });
        }
        let mut lines = Vec::new();
        for words in self.commands.iter().filter(|words| !words.iter().any(|word| is_foreign(word)))
        {
            let line = Vec::from_iter(words.iter().filter_map(|word| shown_word(word, &self.home)))
                .join(" ");
            if !lines.contains(&line) && lines.len() < MAX_COMMANDS {
                lines.push(line);
            }
        }
        if !lines.is_empty() {
            exhibits.push(Exhibit { title: "The commands that its adapter ran".into(), lines });
        }
        // The exchange calls each server by the name that it has when its trial runs alone.
        for line in exhibits.iter_mut().flat_map(|exhibit| &mut exhibit.lines) {
            for (alone, shared) in stage.trial.server_names().zip(&own) {
                *line = with_word_replaced(line, &shared.to_string(), &alone.to_string());
            }
        }
        exhibits
    }
}

/// Each with its title.
fn texts_of(configured: &Configured, home: &Path, is_built_in: bool) -> Vec<(String, String)> {
    let mut texts = Vec::new();
    for (file, original) in
        configured.originals.iter().filter(|(_, original)| is_built_in && original.is_named)
    {
        let title =
            format!("Its configuration, `{}`", without_folders(&file.to_string_lossy(), home));
        texts.push((title, String::from_utf8_lossy(&original.content).into()));
    }
    if texts.is_empty() {
        let servers =
            json!([&configured.setup.servers[..], &configured.setup.project_servers].concat());
        texts.push(("The servers that its adapter was given".into(), servers.to_string()));
    }
    texts
}

fn with_word_replaced(line: &str, old: &str, new: &str) -> String {
    let pieces = line.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric());
    let renamed = |piece: &str| match piece.strip_prefix(old) {
        Some(end) if !end.contains(char::is_alphanumeric) => format!("{new}{end}"),
        _ => piece.into(),
    };
    pieces.map(renamed).collect()
}

fn excerpt(text: &str, is_foreign: &impl Fn(&str) -> bool) -> String {
    if let Ok(mut value) = serde_json::from_str(text) {
        prune(&mut value, is_foreign);
        return format!("{value:#}");
    }
    let Ok(mut value) = toml::from_str(text) else { return text.into() };
    prune(&mut value, is_foreign);
    toml::to_string(&value).unwrap_or(text.into())
}

fn prune(value: &mut Value, is_foreign: &impl Fn(&str) -> bool) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, field| !is_foreign(key) && !field.is_null());
            fields.values_mut().for_each(|field| prune(field, is_foreign));
        }
        Value::Array(items) => {
            items.retain(|item| !item.as_str().or(item["name"].as_str()).is_some_and(is_foreign));
            items.iter_mut().for_each(|item| prune(item, is_foreign));
        }
        _ => {}
    }
}

fn shown_word(word: &str, home: &Path) -> Option<String> {
    let (name, value) = match word.split_once('=') {
        Some((name, value)) if !name.contains([' ', '/', '{']) => (format!("{name}="), value),
        _ => (String::new(), word),
    };
    if SET_BY_SHELL.contains(&&*name) {
        return None;
    }
    let value = without_folders(value, home);
    let needs_quotes =
        value.is_empty() || value.contains([' ', '"', '\'', '$', '*', ';', '&', '`']);
    Some(match shlex::try_quote(&value) {
        Ok(quoted) if needs_quotes => name + &quoted,
        _ => name + &value,
    })
}

/// A report is shared, so it does not say where the user's programs are.
fn without_folders(word: &str, home: &Path) -> String {
    let path = Path::new(word);
    match (path.strip_prefix(home), path.file_name()) {
        (Ok(rest), _) => Path::new("~").join(rest).display().to_string(),
        (_, Some(name)) if path.is_absolute() => name.to_string_lossy().into(),
        _ => word.into(),
    }
}

#[test]
fn a_server_is_renamed_as_a_whole_word() {
    let line = r#""s26": "mcp__s26", /s26/mcp, s260, as26"#;
    assert_eq!(with_word_replaced(line, "s26", "s1"), r#""s1": "mcp__s1", /s1/mcp, s260, as26"#);
}
