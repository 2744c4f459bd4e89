//! What a helper printed: whether the reference accepts it, and if not, why, without a value.

use hostcheck_reference::helper::{HelperFailure, Ownership, Policy};
use serde_json::{Map, Value, json};

use crate::judge::Search;

/// What a script prints for a variable that is not set.
const STAND_INS: [&str; 6] = ["", "null", "none", "undefined", "nil", "<nil>"];
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
/// A shorter value could be on stderr by chance.
const SHORTEST_SECRET_BYTES: usize = 6;

pub struct Output {
    entries: Map<String, Value>,
    refusal: Option<String>,
}

impl Output {
    /// The rotating policy accepts all that the strict one does.
    pub fn read(stdout: &[u8]) -> Self {
        let text = String::from_utf8_lossy(stdout);
        let text = text.trim_start_matches('\u{feff}').trim();
        let entries: Map<_, _> = serde_json::from_str(text).unwrap_or_default();
        let refusal = Ownership::new(Policy::Rotating).parse(stdout).err().map(|failure| {
            match entries.iter().find_map(|(name, value)| fault_of_entry(name, value)) {
                Some(fault) => fault,
                None if failure == HelperFailure::DuplicateName => {
                    "It names a header twice, perhaps in another letter case. Print each once."
                        .into()
                }
                None => fault_of_shape(stdout, text),
            }
        });
        Self { entries, refusal }
    }

    /// What is wrong, and what to change.
    pub fn fault(&self) -> Option<String> {
        self.refusal.clone().or_else(|| {
            let (name, _) = self.entries.iter().find(|(_, value)| {
                STAND_INS.contains(&credential_in(value).to_lowercase().as_str())
            })?;
            Some(format!(
                "The value of `{name}` is empty, or a word such as null. Exit with 1 when there is no credential."
            ))
        })
    }

    pub fn is_accepted(&self) -> bool {
        self.refusal.is_none()
    }

    pub fn names(&self) -> Vec<&str> {
        self.entries.keys().map(String::as_str).collect()
    }

    pub fn suits_strict_policy(&self) -> bool {
        accepts(Policy::Strict, &json!(self.entries))
    }

    /// A header whose value is in `stderr`: whole, in part or encoded.
    pub fn repeated_in(&self, stderr: &[u8]) -> Option<String> {
        let values =
            || self.entries.iter().map(|(name, value)| (name.as_str(), credential_in(value)));
        let text = String::from_utf8_lossy(stderr);
        let whole = values()
            .find(|(_, value)| value.len() >= SHORTEST_SECRET_BYTES && text.contains(value));
        let found = whole.map(|(name, _)| name.into());
        found.or_else(|| Search::new(values()).find(stderr).into_keys().next())
    }
}

/// Without a scheme such as `Bearer`.
fn credential_in(value: &Value) -> &str {
    let text = value.as_str().unwrap_or_default().trim();
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    if SCHEMES.contains(&first.to_lowercase().as_str()) { rest.trim() } else { text }
}

fn accepts(policy: Policy, object: &Value) -> bool {
    Ownership::new(policy).parse(object.to_string().as_bytes()).is_ok()
}

/// A name that is no legal one may be a value in the wrong place, so it is not shown.
fn fault_of_entry(name: &str, value: &Value) -> Option<String> {
    let name_alone =
        Ownership::new(Policy::Rotating).parse(json!({ name: "a" }).to_string().as_bytes());
    Some(match name_alone {
        Err(HelperFailure::ReservedName) => {
            format!(
                "It sets `{name}`, which belongs to the host, so all its output is refused. Leave that out."
            )
        }
        Err(_) => {
            "One of its keys is no legal header name. Remove any space or colon from the names."
                .into()
        }
        Ok(_) if !value.is_string() => {
            format!("The value of `{name}` is no string. Put it in quotes.")
        }
        Ok(_) if !accepts(Policy::Rotating, &json!({ name: value })) => format!(
            "The value of `{name}` holds a line break or another control character. Trim it."
        ),
        Ok(_) => return None,
    })
}

fn fault_of_shape(stdout: &[u8], text: &str) -> String {
    const WANTED: &str =
        r#"Print one JSON object, such as `{"X-Api-Key": "VALUE"}`, and send all else to stderr."#;
    let fault = match serde_json::from_str::<Value>(text) {
        _ if text.is_empty() => "It printed nothing.".into(),
        _ if str::from_utf8(stdout).is_err() => "Its output is not UTF-8.".into(),
        Ok(_) => "Its output is JSON, but no object of strings.".into(),
        Err(_) if !text.starts_with('{') && text.contains('{') => {
            "It printed text before the JSON object.".into()
        }
        Err(_) if !text.starts_with('{') => "Its output is not JSON.".into(),
        // Only the place: the parser's message may quote a value.
        Err(error) => format!(
            "Its JSON breaks, or is followed by more text, at line {}, column {}.",
            error.line(),
            error.column()
        ),
    };
    format!("{fault} {WANTED}")
}
