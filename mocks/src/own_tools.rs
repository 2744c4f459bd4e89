//! Finds a harmless call among the tools that a host offers its model for work in a project.

use hostcheck_protocol::current::ToolUse;
use serde_json::{Map, Value, json};

const SCHEMA_KEYS: [&str; 3] = ["input_schema", "parameters", "parametersJsonSchema"];
const PATCH_TOOL: &str = "applypatch";
/// A tool that also does other things needs these only to make a file, and so does not require them.
const CONTENT_KEYS: [&str; 3] = ["content", "file_text", "new_text"];
const FOLDER_KEYS: [&str; 4] = ["cd", "cwd", "workdir", "directory"];
/// Long enough in milliseconds, and within the usual bounds in seconds.
const TIMEOUT: u64 = 600;

/// In lower case, without underscores, and the best first. A tool of any other name may do anything.
fn names_for(tool: ToolUse) -> &'static str {
    match tool {
        ToolUse::Read => "read readfile readfiles readtextfile view viewfile",
        ToolUse::Edit => {
            "write writefile writetofile writetextfile fswrite create createfile applypatch edit \
            editfile editor texteditor strreplaceeditor"
        }
        ToolUse::Command => {
            "bash shell terminal exec execcommand executebash executecommand runcommand \
            runcommands runshellcommand runterminalcmd runinterminal"
        }
    }
}

/// The name of a tool for this use among `tools`, and the arguments with which it works on `file`.
pub fn call_for(tool: ToolUse, tools: &Value, file: &str) -> Option<(String, Value)> {
    let declared = declarations_in(tools);
    let call = names_for(tool).split(' ').find_map(|known| {
        let (name, declaration) = declared.iter().find(|(name, _)| plain(name) == known)?;
        let text = match tool {
            ToolUse::Edit if known == PATCH_TOOL => {
                format!("*** Begin Patch\n*** Add File: {file}\n+// A note.\n*** End Patch\n")
            }
            ToolUse::Read | ToolUse::Edit => file.into(),
            ToolUse::Command => format!("cat '{file}'"),
        };
        let schema = SCHEMA_KEYS.iter().find_map(|key| declaration.get(key));
        let arguments = match declaration["type"] == "custom" {
            true => text.into(),
            false => filled("", schema.unwrap_or(&Value::Null), &text),
        };
        Some((name.clone(), arguments))
    });
    // Some hosts read files only with their shell.
    call.or_else(|| (tool == ToolUse::Read).then(|| call_for(ToolUse::Command, tools, file))?)
}

/// Without a namespace, as in `developer__shell`.
fn plain(name: &str) -> String {
    name.rsplit("__").next().unwrap_or(name).to_lowercase().replace('_', "")
}

/// Each tool by its full name, in any of the model's formats.
pub fn declarations_in(tools: &Value) -> Vec<(String, &Value)> {
    let mut declared = Vec::new();
    for tool in tools.as_array().into_iter().flatten() {
        declared.extend(declarations_in(&tool["functionDeclarations"]));
        let tool = tool.get("function").unwrap_or(tool);
        let Some(name) = tool["name"].as_str() else { continue };
        if tool["tools"].is_array() {
            let members = declarations_in(&tool["tools"]).into_iter();
            declared.extend(members.map(|(member, one)| (format!("{name}__{member}"), one)));
        } else {
            declared.push((name.into(), tool));
        }
    }
    declared
}

/// A value for `key` that fits `schema`, with `text` for each string that is required.
fn filled(key: &str, schema: &Value, text: &str) -> Value {
    if let Some(choices) = schema["enum"].as_array() {
        let making = choices.iter().find(|choice| *choice == "create" || *choice == "write");
        return making.or(choices.first()).cloned().unwrap_or_default();
    }
    // A strict schema requires every key, and lets the needless ones be null.
    if schema["type"].is_array() || schema["anyOf"].is_array() {
        return Value::Null;
    }
    match &*schema["type"].as_str().unwrap_or("object").to_lowercase() {
        // A tool that replaces text makes a new file if the old text is empty.
        "string" if key.starts_with("old") => "".into(),
        "string" if FOLDER_KEYS.contains(&key) => ".".into(),
        "string" => text.into(),
        "array" => json!([filled(key, &schema["items"], text)]),
        "number" | "integer" if key.contains("timeout") => TIMEOUT.into(),
        "number" | "integer" => 1.into(),
        "boolean" => false.into(),
        _ => {
            let fields = &schema["properties"];
            let required = schema["required"].as_array().into_iter().flatten();
            let content = CONTENT_KEYS.into_iter().filter(|key| fields.get(key).is_some());
            let keys = required.filter_map(Value::as_str).chain(content);
            Map::from_iter(keys.map(|key| (key.into(), filled(key, &fields[key], text)))).into()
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
        let call = call_for(ToolUse::Read, &serde_json::from_str(&tools).unwrap(), "a");
        assert_eq!(call.unwrap().1, json!({ "all": ["a"] }));
    }

    #[rstest]
    #[case::old_text("oldText", json!({ "type": "string" }), json!(""))]
    #[case::nullable("limit", json!({ "type": ["integer", "null"] }), Value::Null)]
    #[case::folder("cd", json!({ "type": "string" }), json!("."))]
    #[case::timeout("timeout_ms", json!({ "type": "integer" }), json!(600))]
    #[case::mode("mode", json!({ "enum": ["edit", "create"] }), json!("create"))]
    fn an_edit_makes_a_new_file(#[case] key: &str, #[case] kind: Value, #[case] value: Value) {
        let fields = json!({ key: kind, "content": { "type": "string" } });
        let schema = json!({ "required": [key], "properties": fields });
        let tools = json!([{ "name": "developer__edit", "parameters": schema }]);
        let (_, arguments) = call_for(ToolUse::Edit, &tools, "a").unwrap();
        assert_eq!(arguments, json!({ key: value, "content": "a" }));
    }
}
