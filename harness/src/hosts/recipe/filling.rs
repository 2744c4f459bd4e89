//! Puts values in a recipe's placeholders. Each stays one argument, or one value of a file.

use std::collections::BTreeMap;

use hostcheck_scenarios::substitute;
use serde_json::Value;

#[derive(Clone, Default)]
pub struct Filling(BTreeMap<&'static str, Value>);

impl Filling {
    pub fn with<const N: usize>(&self, more: [(&'static str, Value); N]) -> Self {
        Self(self.0.clone().into_iter().chain(more).collect())
    }

    pub fn text(&self, text: &str) -> String {
        substitute(text, |name| {
            self.0.get(name).map(|value| match value {
                Value::String(text) => text.clone(),
                Value::Null => String::new(),
                other => other.to_string(),
            })
        })
    }

    /// A string that is one placeholder takes the type of its value.
    pub fn value(&self, template: &Value) -> Value {
        match template {
            Value::String(text) => {
                self.whole(text).cloned().unwrap_or_else(|| self.text(text).into())
            }
            Value::Array(items) => items.iter().map(|item| self.value(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (self.text(key), self.value(field))).collect()
            }
            other => other.clone(),
        }
    }

    /// `{headers}` stands for one `Name: value` at a time, so its word is repeated for each. So is
    /// an option that stands before it.
    pub fn words(&self, template: &[String]) -> Vec<String> {
        let mut words: Vec<String> = Vec::new();
        for word in template {
            let Some(headers) = self
                .0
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
        self.0.get(text.strip_prefix('{')?.strip_suffix('}')?)
    }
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
