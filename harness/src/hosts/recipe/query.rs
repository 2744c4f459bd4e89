//! JSONPath (RFC 9535), with which a recipe tells messages apart and takes parts out of them.

use anyhow::{Result, anyhow};
use serde_json::Value;
use serde_json_path::JsonPath;

pub fn query(text: &str) -> Result<JsonPath> {
    JsonPath::parse(text).map_err(|error| {
        anyhow!("`{text}` is no JSONPath query such as `$.result.id`: {}", error.message())
    })
}

/// Gives a test of one message.
pub fn filter(text: &str) -> Result<impl Fn(&Value) -> bool + Send + Sync + use<>> {
    let path = JsonPath::parse(&format!("$[?{text}]")).map_err(|error| {
        anyhow!("`{text}` is no JSONPath filter such as `@.type == 'result'`: {}", error.message())
    })?;
    Ok(move |message: &Value| !path.query(&Value::Array(vec![message.clone()])).is_empty())
}

/// Each part of `message` that the query finds, as text.
pub fn texts_in(message: &Value, text: &str) -> Result<Vec<String>> {
    let found = query(text)?.query(message).into_iter().filter(|part| !part.is_null());
    Ok(found.map(|part| part.as_str().map_or_else(|| part.to_string(), String::from)).collect())
}
