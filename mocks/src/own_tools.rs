//! Finds a harmless call among the tools that a host offers its model for work in a project.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

const SCHEMA_KEYS: [&str; 3] = ["input_schema", "parameters", "parametersJsonSchema"];
const PATCH_TOOL: &str = "applypatch";

/// What the model has the host do with a file of the project.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ToolUse {
    #[default]
    Read,
    /// Write a new file beside it.
    Edit,
    /// Print it with a shell's `cat`.
    Command,
}

impl ToolUse {
    /// Words that follow "a tool that".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Read => "reads a file",
            Self::Edit => "writes a file",
            Self::Command => "runs a command",
        }
    }

    /// In lower case, without underscores, and the best first. A tool of any other name may do anything.
    fn names(self) -> &'static str {
        match self {
            Self::Read => "read readfile readfiles readtextfile view viewfile",
            Self::Edit => {
                "write writefile writetofile writetextfile create createfile applypatch edit editfile editor"
            }
            Self::Command => {
                "bash shell exec execcommand executecommand runcommand runcommands runshellcommand runinterminal"
            }
        }
    }

    /// The name of such a tool, and its arguments.
    pub fn call_among(self, tools: &Value, file: &str) -> Option<(String, Value)> {
        let declared = declarations_in(tools);
        self.names().split(' ').find_map(|known| {
            let (name, tool) =
                declared.iter().find(|(name, _)| name.to_lowercase().replace('_', "") == known)?;
            let text = match self {
                Self::Read => file.into(),
                Self::Edit if known == PATCH_TOOL => {
                    format!("*** Begin Patch\n*** Add File: {file}.txt\n+A note.\n*** End Patch\n")
                }
                Self::Edit => format!("{file}.txt"),
                Self::Command => format!("cat '{file}'"),
            };
            let schema = SCHEMA_KEYS.iter().find_map(|key| tool.get(key)).unwrap_or(&Value::Null);
            let takes_text = tool["type"] == "custom";
            Some((name.to_string(), if takes_text { text.into() } else { filled(schema, &text) }))
        })
    }
}

fn declarations_in(tools: &Value) -> Vec<(&str, &Value)> {
    let mut declared = Vec::new();
    for tool in tools.as_array().into_iter().flatten() {
        declared.extend(declarations_in(&tool["functionDeclarations"]));
        let tool = tool.get("function").unwrap_or(tool);
        declared.extend(tool["name"].as_str().map(|name| (name, tool)));
    }
    declared
}

/// A value that fits `schema`, with `text` for each string that is required.
fn filled(schema: &Value, text: &str) -> Value {
    if let Some(choice) = schema["enum"].get(0) {
        return choice.clone();
    }
    match &*schema["type"].as_str().unwrap_or("object").to_lowercase() {
        "string" => text.into(),
        "array" => json!([filled(&schema["items"], text)]),
        "number" | "integer" => 1.into(),
        "boolean" => false.into(),
        _ => {
            let mut fields = Map::new();
            for key in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
            {
                // A tool that replaces text makes a new file if the old text is empty.
                let text = if key.starts_with("old") { "" } else { text };
                fields.insert(key.into(), filled(&schema["properties"][key], text));
            }
            fields.into()
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    fn a_tool_is_found_in_each_format(
        #[values(
            r#"{"name": "Read", "input_schema": SCHEMA}"#,
            r#"{"function": {"name": "read_file", "parameters": SCHEMA}}"#,
            r#"{"functionDeclarations": [{"name": "view", "parametersJsonSchema": SCHEMA}]}"#
        )]
        tool: &str,
    ) {
        let schema = r#"{"required": ["all"], "properties": {"all": {"type": "array", "items": {"type": "string"}}}}"#;
        let tools = format!(r#"[{{"name": "read_and_run"}}, {}]"#, tool.replace("SCHEMA", schema));
        let call = ToolUse::Read.call_among(&serde_json::from_str(&tools).unwrap(), "a");
        assert_eq!(call.unwrap().1, json!({ "all": ["a"] }));
    }

    #[test]
    fn an_edit_makes_a_new_file() {
        let text = json!({ "type": "string" });
        let schema = json!({ "required": ["path", "oldText"], "properties": { "path": text, "oldText": text } });
        let call =
            ToolUse::Edit.call_among(&json!([{ "name": "edit", "parameters": schema }]), "a");
        assert_eq!(call.unwrap().1, json!({ "path": "a.txt", "oldText": "" }));
    }
}
