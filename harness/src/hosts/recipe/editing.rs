//! Changes a configuration as a user would, so that what the host keeps in it stays there.

use std::path::Path;

use serde_json::Value;

/// The file at `path`, with the change from `before` to `after` made in it. `None` if it is no document.
pub fn edited(path: &Path, before: &Value, after: &Value) -> Option<Value> {
    let text = std::fs::read_to_string(path).ok()?;
    let mut document = match is_toml(path) {
        true => toml::from_str(&text).ok()?,
        false => serde_json::from_str(&text).ok()?,
    };
    apply(&mut document, before, after);
    Some(document)
}

pub fn is_toml(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "toml")
}

fn apply(present: &mut Value, before: &Value, after: &Value) {
    match (present, before, after) {
        _ if before == after => {}
        (Value::Object(present), Value::Object(before), Value::Object(after)) => {
            present.retain(|key, _| after.contains_key(key) || !before.contains_key(key));
            for (key, new) in after {
                let old = before.get(key).unwrap_or(&Value::Null);
                apply(present.entry(key).or_insert_with(|| new.clone()), old, new);
            }
        }
        (Value::Array(present), Value::Array(before), Value::Array(after))
            if present.len() == before.len() && before.len() == after.len() =>
        {
            for (item, (old, new)) in present.iter_mut().zip(before.iter().zip(after)) {
                apply(item, old, new);
            }
        }
        (present, ..) => *present = after.clone(),
    }
}

#[cfg(test)]
#[rstest::rstest]
#[case::table(
    "a.json",
    r#"{"s": {"url": "old", "key": 1, "token": "t"}}"#,
    r#"{"s": {"url": "old", "key": 1}}"#,
    r#"{"s": {"url": "new"}}"#,
    r#"{"s": {"url": "new", "token": "t"}}"#
)]
#[case::array(
    "a.toml",
    "[[s]]\nurl = 'old'\ntoken = 't'",
    r#"{"s": [{"url": "old"}]}"#,
    r#"{"s": [{"url": "new"}]}"#,
    r#"{"s": [{"url": "new", "token": "t"}]}"#
)]
fn a_token_that_the_host_added_stays(
    #[case] name: &str,
    #[case] text: &str,
    #[case] before: Value,
    #[case] after: Value,
    #[case] expected: Value,
) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, text).unwrap();
    assert_eq!(edited(&path, &before, &after), Some(expected));
}
