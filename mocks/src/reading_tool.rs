//! Finds a tool that only reads a file, among those that a host offers its model.

use serde_json::{Map, Value, json};

/// In lower case, and without underscores. A tool of any other name may do more than read.
const NAMES: [&str; 6] = ["read", "readfile", "readfiles", "readtextfile", "view", "viewfile"];
const SCHEMA_KEYS: [&str; 3] = ["input_schema", "parameters", "parametersJsonSchema"];

/// Its name, and the arguments with which it reads `path`.
pub fn call_to_read(tools: &Value, path: &str) -> Option<(String, Value)> {
    tools.as_array()?.iter().find_map(|tool| {
        if let Some(declared) = tool.get("functionDeclarations") {
            return call_to_read(declared, path);
        }
        let tool = tool.get("function").unwrap_or(tool);
        let name = tool["name"].as_str()?;
        let schema = SCHEMA_KEYS.iter().find_map(|key| tool.get(key)).unwrap_or(&Value::Null);
        NAMES
            .contains(&&*name.to_lowercase().replace('_', ""))
            .then(|| (name.into(), filled_with(schema, path)))
    })
}

/// A value that fits `schema`, with `path` for each text that is required.
fn filled_with(schema: &Value, path: &str) -> Value {
    match &*schema["type"].as_str().unwrap_or("object").to_lowercase() {
        "string" => path.into(),
        "array" => json!([filled_with(&schema["items"], path)]),
        "number" | "integer" => 1.into(),
        "boolean" => false.into(),
        _ => {
            let required = schema["required"].as_array().into_iter().flatten();
            let field = |key: &str| (key.into(), filled_with(&schema["properties"][key], path));
            Map::from_iter(required.filter_map(Value::as_str).map(field)).into()
        }
    }
}

#[cfg(test)]
#[rstest::rstest]
fn a_reading_tool_is_found_in_each_format(
    #[values(
        r#"{"name": "Read", "input_schema": SCHEMA}"#,
        r#"{"function": {"name": "read_file", "parameters": SCHEMA}}"#,
        r#"{"functionDeclarations": [{"name": "view", "parametersJsonSchema": SCHEMA}]}"#
    )]
    tool: &str,
) {
    let schema = r#"{"required": ["all"], "properties": {"all": {"type": "array", "items": {"type": "string"}}}}"#;
    let tools = format!(r#"[{{"name": "read_and_run"}}, {}]"#, tool.replace("SCHEMA", schema));
    let call = call_to_read(&serde_json::from_str(&tools).unwrap(), "a");
    assert_eq!(call.unwrap().1, json!({ "all": ["a"] }));
}
