//! Keeps a host's text as text.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Writes out every character that a terminal, an XML parser or a bidirectional layout acts on.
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
    shown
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
