//! What a helper printed: whether the reference accepts it, and if not, why, without a value.

use base64::prelude::{BASE64_STANDARD, Engine};
use hostcheck_reference::helper::{HelperFailure, Ownership, Policy};
use hostcheck_search::Search;
use serde_json::{Map, Value, json};

use crate::judge::RESERVED_NAMES;

/// What a script prints for a variable that is not set.
const STAND_INS: [&str; 6] = ["", "null", "none", "undefined", "nil", "<nil>"];
const SCHEMES: [&str; 3] = ["bearer", "basic", "token"];
const CREDENTIAL_WORDS: [&str; 6] = ["auth", "key", "token", "secret", "pass", "credential"];
/// A shorter value could be on stderr by chance.
const SHORTEST_SECRET_BYTES: usize = 6;
/// The words of header names that do not begin with `X-`.
const HEADER_WORDS: &str = "access agent api apim authorization cf client cookie id key ocp private proxy secret subscription token user";
const FAULTS_NAMED: usize = 5;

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
            let mut faults: Vec<_> =
                entries.iter().filter_map(|(name, value)| fault_of_entry(name, value)).collect();
            faults.dedup();
            faults.truncate(FAULTS_NAMED);
            if !faults.is_empty() {
                faults.join(" ")
            } else if failure == HelperFailure::DuplicateName {
                "It names a header twice, perhaps in another letter case. Print each once.".into()
            } else {
                fault_of_shape(stdout, text)
            }
        });
        Self { entries, refusal }
    }

    /// What is wrong, and what to change.
    pub fn fault(&self) -> Option<String> {
        self.refusal.clone().or_else(|| {
if self.entries.is_empty() {
return Some("It sets no header, so a host connects without a credential. Exit with 1 when there is none.".into());
}
            let (name, _) = self.entries.iter().find(|(name, value)| {
                STAND_INS.contains(&credential_in(name, value).to_lowercase().as_str())
            })?;
let name = shown(name);
Some(format!(
"The value of {name} is empty, or a word such as null. Exit with 1 when there is no credential."
            ))
        })
    }

    pub fn is_accepted(&self) -> bool {
        self.refusal.is_none()
    }

    pub fn shown_names(&self) -> Vec<String> {
        self.entries.keys().map(|name| shown(name)).collect()
    }

    /// Tokens differ from run to run, so of their values only those from the shell are compared.
    pub fn has_all_of(&self, other: &Self, shell_values: &[String]) -> bool {
        other.entries.iter().all(|(name, theirs)| {
            let Some(own) = self.entries.get(name) else { return false };
            let holds = |header: &Value, value: &String| {
                header.as_str().is_some_and(|text| text.contains(value))
            };
            let mut long = shell_values.iter().filter(|value| value.len() >= SHORTEST_SECRET_BYTES);
            long.all(|value| holds(own, value) || !holds(theirs, value))
        })
    }

    pub fn suits_strict_policy(&self) -> bool {
        accepts(Policy::Strict, &json!(self.entries))
    }

    /// A header whose secret is in `stderr`: whole, in part or encoded.
    pub fn repeated_in(&self, stderr: &[u8]) -> Option<String> {
        let mut secrets = Vec::new();
        for (name, value) in &self.entries {
            secrets.extend(secrets_in(name, value).into_iter().map(|secret| (name, secret)));
        }
        let text = String::from_utf8_lossy(stderr);
        if let Some((name, _)) = secrets.iter().find(|(_, secret)| text.contains(secret)) {
            return Some(shown(name));
        }
        let search = Search::new(secrets.iter().map(|(name, secret)| (&***name, &**secret)));
        search.find(stderr).into_keys().next().map(|name| shown(&name))
    }
}

/// A key may be a token in the wrong place, so only one that reads like a header's name is shown.
fn shown(name: &str) -> String {
    let lower = name.to_lowercase();
    let is_word = |word: &str| word.len() <= 16 && word.chars().all(|c| c.is_ascii_lowercase());
    let is_name = name.len() < SHORTEST_SECRET_BYTES
        || lower.strip_prefix("x-").is_some_and(|rest| rest.split('-').all(is_word))
        || lower.split('-').all(|word| HEADER_WORDS.split(' ').any(|known| known == word))
        || RESERVED_NAMES.iter().any(|known| known.eq_ignore_ascii_case(name));
    if is_name { format!("`{name}`") } else { "a header whose name could be a secret".into() }
}

/// A helper may also print an address, a team or a cookie's name, and mention that on stderr. So
/// a value counts whole only under a credential's name, and otherwise by its parts that are no words.
fn secrets_in(name: &str, value: &Value) -> Vec<String> {
    let credential = credential_in(name, value);
    let mut secrets = Vec::new();
    if CREDENTIAL_WORDS.iter().any(|word| name.to_lowercase().contains(word)) {
        secrets.push(credential.to_owned());
        let login = String::from_utf8(BASE64_STANDARD.decode(credential).unwrap_or_default());
        secrets
            .extend(login.unwrap_or_default().split_once(':').map(|(_, password)| password.into()));
    } else {
        let is_word =
            |part: &str| part.chars().all(|c| c.is_ascii_lowercase() || "._-".contains(c));
        let parts = credential.split([' ', ';', ',', '=', ':', '/', '?', '&']);
        secrets.extend(parts.filter(|part| !is_word(part)).map(String::from));
    }
    secrets.retain(|secret| secret.len() >= SHORTEST_SECRET_BYTES);
    secrets
}

/// Without a scheme such as `Bearer`. Under another name than Authorization, that word alone can
/// be the whole value.
fn credential_in<'a>(name: &str, value: &'a Value) -> &'a str {
    let text = value.as_str().unwrap_or_default().trim_start();
    let alone = name.to_lowercase().ends_with("authorization").then_some((text, ""));
    match text.split_once(' ').or(alone) {
        Some((first, rest)) if SCHEMES.contains(&first.to_lowercase().as_str()) => rest.trim(),
        _ => text.trim(),
    }
}

fn accepts(policy: Policy, object: &Value) -> bool {
    Ownership::new(policy).parse(object.to_string().as_bytes()).is_ok()
}

/// A name that is no legal one may be a value in the wrong place, so it is not shown.
fn fault_of_entry(name: &str, value: &Value) -> Option<String> {
    let name_alone =
        Ownership::new(Policy::Rotating).parse(json!({ name: "a" }).to_string().as_bytes());
    let label = shown(name);
    Some(match name_alone {
        Err(HelperFailure::ReservedName) => {
            format!(
                "It sets {label}, which belongs to the host, so all its output is refused. Leave that out."
            )
        }
        Err(_) => {
            "One of its keys is no legal header name. Remove any space or colon from the names."
                .into()
        }
        Ok(_) if value.is_object() => {
            format!("The value of {label} is another object. Print the headers at the top level.")
        }
        Ok(_) if !value.is_string() => {
            format!("The value of {label} is no string. Put it in quotes.")
        }
        Ok(_) if !value.as_str().is_some_and(str::is_ascii) => {
            format!("The value of {label} holds a character outside ASCII. Encode it.")
        }
        Ok(_) if !accepts(Policy::Rotating, &json!({ name: value })) => format!(
            "The value of {label} holds a line break or another control character. Trim it."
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
