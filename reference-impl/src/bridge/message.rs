//! A JSON-RPC message. It passes as text, since other programs write JSON that a `Value` cannot
//! hold: half an emoji, deep nesting, a huge number.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

const ENVELOPE: [&str; 6] = ["jsonrpc", "id", "method", "params", "result", "error"];
/// Deeper than this, a part that cannot be read whole is not read at all.
const MAX_DEPTH: usize = 24;

pub(super) type Fields = BTreeMap<String, Box<RawValue>>;

#[derive(Clone)]
pub(super) struct Message {
    pub text: String,
    /// To look at. What it cannot hold is replaced there.
    pub seen: Value,
}

impl Message {
    /// The one message in `text`, or each of a batch.
    pub fn all_in(text: &str) -> serde_json::Result<Vec<Self>> {
        let whole: &RawValue = serde_json::from_str(text)?;
        let parts = serde_json::from_str::<Vec<&RawValue>>(whole.get())
            .ok()
            .filter(|parts| !parts.is_empty());
        let message =
            |part: &RawValue| Self { text: part.get().into(), seen: look_at(part, MAX_DEPTH) };
        Ok(parts.unwrap_or(vec![whole]).into_iter().map(message).collect())
    }

    pub fn of(seen: Value) -> Self {
        Self { text: seen.to_string(), seen }
    }

    pub fn method(&self) -> Option<&str> {
        self.seen["method"].as_str()
    }

    pub fn id(&self) -> Option<&Value> {
        self.seen.get("id").filter(|id| id.is_string() || id.is_i64() || id.is_u64())
    }

    /// That of a message which wants an answer.
    pub fn request_id(&self) -> Option<&Value> {
        self.id().filter(|_| self.method().is_some())
    }

    pub fn is_error(&self) -> bool {
        let error = &self.seen["error"];
        self.seen["jsonrpc"] == "2.0" && error["code"].is_i64() && error["message"].is_string()
    }

    pub fn is_valid(&self) -> bool {
        let has = |key| self.seen.get(key).is_some();
        let is_sound = match self.method() {
            Some(_) => {
                has("id") == self.id().is_some()
                    && (!has("params") || self.seen["params"].is_object())
                    && !has("result")
                    && !has("error")
            }
            None if has("error") => self.id().is_some() && self.is_error() && !has("result"),
            None => self.id().is_some() && self.seen["result"].is_object(),
        };
        self.seen["jsonrpc"] == "2.0" && is_sound
    }

    /// Some servers add keys of their own, or write an absent one as null. Some hosts refuse both.
    pub fn without_extras(mut self) -> Self {
        let is_extra =
            |key: &str, value: &Value| !ENVELOPE.contains(&key) || (value.is_null() && key != "id");
        let fields = self.seen.as_object().into_iter().flatten();
        let extras = Vec::from_iter(
            fields.filter(|(key, value)| is_extra(key, value)).map(|(key, _)| key.clone()),
        );
        if !extras.is_empty() {
            self.edit(&[], |fields| fields.retain(|key, _| !extras.contains(key)));
        }
        self
    }

    pub fn with_id(mut self, id: &Value) -> Self {
        self.edit(&[], |fields| fields.extend(to_raw_value(id).map(|id| ("id".into(), id))));
        self
    }

    /// Changes the object at `path`, and leaves all else as it was written. Says whether it could.
    pub fn edit(&mut self, path: &[&str], change: impl FnOnce(&mut Fields)) -> bool {
        let Some(edited) = edited(&self.text, path, change) else { return false };
        *self = Self { text: edited.get().into(), seen: look_at(&edited, MAX_DEPTH) };
        true
    }
}

fn edited(text: &str, path: &[&str], change: impl FnOnce(&mut Fields)) -> Option<Box<RawValue>> {
    let mut fields: Fields = serde_json::from_str(text).ok()?;
    match path.split_first() {
        Some((&key, rest)) => {
            _ = fields.insert(key.into(), edited(fields.get(key)?.get(), rest, change)?)
        }
        None => change(&mut fields),
    }
    to_raw_value(&fields).ok()
}

fn look_at(part: &RawValue, depth: usize) -> Value {
    let text = part.get();
    if let Ok(whole) = serde_json::from_str(text) {
        return whole;
    }
    let Some(depth) = depth.checked_sub(1) else { return Value::Null };
    if let Ok(fields) = serde_json::from_str::<BTreeMap<String, &RawValue>>(text) {
        return fields.into_iter().map(|(key, field)| (key, look_at(field, depth))).collect();
    }
    match serde_json::from_str::<Vec<&RawValue>>(text) {
        Ok(items) => items.into_iter().map(|item| look_at(item, depth)).collect(),
        Err(_) if text.starts_with('"') => char::REPLACEMENT_CHARACTER.to_string().into(),
        Err(_) => Value::Null,
    }
}
