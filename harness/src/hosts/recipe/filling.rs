//! Puts values in a recipe's placeholders. Each stays one argument, or one value of a file.

use std::collections::BTreeMap;

use hostcheck_scenarios::substitute;
use serde_json::{Map, Value};

#[derive(Clone, Default)]
pub struct Filling {
    values: BTreeMap<String, Value>,
    /// The values of each server. An item of a list that names a server is repeated for each.
    servers: Vec<Filling>,
}

impl Filling {
    pub fn with<'a>(&self, more: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let mut filling = self.clone();
        filling.values.extend(more.into_iter().map(|(name, value)| (name.into(), value)));
        filling
    }

    pub fn with_servers(self, servers: Vec<Self>) -> Self {
        Self { servers, ..self }
    }

    pub fn text(&self, text: &str) -> String {
        substitute(text, |name| self.values.get(name).map(as_text))
    }

    /// For JSONPath, where a value stands in quotes.
    pub fn path(&self, text: &str) -> String {
        let escaped = |value| as_text(value).replace('\\', "\\\\").replace('\'', "\\'");
        substitute(text, |name| self.values.get(name).map(escaped))
    }

    /// A string that is one placeholder takes the type of its value. A key or an item whose value is
    /// absent is left out, and so is a table that has lost all its keys.
    pub fn value(&self, template: &Value) -> Value {
        match template {
            Value::String(text) => {
                self.whole(text).cloned().unwrap_or_else(|| self.text(text).into())
            }
            Value::Array(items) => {
                let mut filled = Vec::new();
                for item in items {
                    let is_repeated = !self.servers.is_empty() && names_a_server(item);
                    let fillings =
                        if is_repeated { &self.servers } else { std::slice::from_ref(self) };
                    filled.extend(fillings.iter().map(|filling| filling.value(item)));
                }
                filled.into_iter().filter(|item| !item.is_null()).collect()
            }
            Value::Object(fields) => {
                let filled = fields.iter().map(|(key, field)| (self.text(key), self.value(field)));
                let present = Map::from_iter(filled.filter(|(_, field)| !field.is_null()));
                if present.is_empty() && !fields.is_empty() { Value::Null } else { present.into() }
            }
            other => other.clone(),
        }
    }

    /// The same for a table that stays, even if it has lost all its keys.
    pub fn table(&self, template: &Value) -> Value {
        Some(self.value(template)).filter(Value::is_object).unwrap_or(Map::new().into())
    }

    /// `{headers}` stands for one `Name: value` at a time, so its word is repeated for each. So is
    /// an option that stands before it.
    pub fn words(&self, template: &[String]) -> Vec<String> {
        let mut words: Vec<String> = Vec::new();
        for word in template {
            let Some(headers) = self
                .values
                .get("headers")
                .and_then(Value::as_object)
                .filter(|_| word.contains("{headers}"))
            else {
                words.push(self.text(word));
                continue;
            };
            let option = words.pop_if(|before| before.starts_with('-') && word == "{headers}");
            for (name, value) in headers {
                let line = format!("{name}: {}", value.as_str().unwrap_or_default());
                words.extend(option.clone());
                words.push(self.with([("headers", line.into())]).text(word));
            }
        }
        words
    }

    fn whole(&self, text: &str) -> Option<&Value> {
        self.values.get(text.strip_prefix('{')?.strip_suffix('}')?)
    }
}

pub fn names_a_server(template: &Value) -> bool {
    let text = template.to_string();
    ["{server}", "{denied-server}", "{url}", "{headers}"].iter().any(|name| text.contains(name))
}

fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

#[test]
fn an_item_that_names_a_server_is_repeated_and_what_is_absent_is_left_out() {
    use serde_json::json;
    let server = |name: &str, denied: Value| {
        Filling::default().with([("server", name.into()), ("denied-server", denied)])
    };
    let filling =
        Filling::default().with_servers(vec![server("a", Value::Null), server("b", "b".into())]);
    let template = json!({ "allow": ["x", "mcp__{server}"], "deny": [{ "name": "{denied-server}" }], "empty": {} });
    let filled =
        json!({ "allow": ["x", "mcp__a", "mcp__b"], "deny": [{ "name": "b" }], "empty": {} });
    assert_eq!(filling.value(&template), filled);
}

#[test]
fn a_value_is_never_read_as_a_placeholder_or_split() {
    let headers = serde_json::json!({ "A": "$(x) {url}", "B": "2" });
    let filling = Filling::default().with([("headers", headers), ("url", "u".into())]);
    let words = |template: &[&str]| {
        filling.words(&Vec::from_iter(template.iter().map(|&word| word.into())))
    };
    assert_eq!(
        words(&["c", "-H", "{headers}", "{url}"]),
        ["c", "-H", "A: $(x) {url}", "-H", "B: 2", "u"]
    );
    assert_eq!(
        words(&["c", "-v", "--header={headers}"]),
        ["c", "-v", "--header=A: $(x) {url}", "--header=B: 2"]
    );
}
