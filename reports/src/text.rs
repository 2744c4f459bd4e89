//! Keeps a host's text as text.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Writes out every character that a terminal, an XML parser or a bidirectional layout acts on,
/// and the start of what a CI runner would take for a command in its log.
pub fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let acts = character.is_control()
            || matches!(character, '\u{061c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}');
        if acts {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    if shown.trim_start().starts_with("::") {
        shown = shown.replacen(':', r"\u{3a}", 1);
    }
    shown.replace("##[", r"##\u{5b}").replace("##vso[", r"##vso\u{5b}")
}

/// Cuts the middle out of a text of more than `limit` bytes: an error's cause is at its end.
pub fn clip_middle(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.into();
    }
    let head = &text[..text.floor_char_boundary(limit / 2)];
    format!("{head} … {}", &text[text.ceil_char_boundary(text.len() - limit / 2)..])
}

/// Such as `1 case` or `2 cases`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The parts of a sentence, each with whether it stood in backticks.
pub(crate) fn spans(text: &str) -> Vec<(bool, &str)> {
    if text.matches('`').count() % 2 == 1 {
        return vec![(false, text)];
    }
    [false, true]
        .into_iter()
        .cycle()
        .zip(text.split('`'))
        .filter(|span| !span.1.is_empty())
        .collect()
}

/// Cuts `text` to at most `limit` bytes and an ellipsis.
pub fn clip(text: &str, limit: usize) -> String {
    let kept = &text[..text.floor_char_boundary(limit)];
    if kept.len() < text.len() { format!("{kept}…") } else { text.into() }
}

/// A copy of `value` with `change` applied to every string and key, so that none is forgotten.
///
/// Panics if `change` alters the name of a field or a variant.
pub fn map_strings<T: Serialize + DeserializeOwned>(
    value: &T,
    change: &mut impl FnMut(&str) -> String,
) -> T {
    fn walk(value: Value, change: &mut impl FnMut(&str) -> String) -> Value {
        match value {
            Value::String(text) => change(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| walk(item, change)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(key, field)| (change(&key), walk(field, change))).collect()
            }
            other => other,
        }
    }
    serde_json::from_value(walk(serde_json::json!(value), change)).expect("only text has changed")
}
