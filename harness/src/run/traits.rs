//! The kinds of misbehaviour in a trial, each of which a fresh host must meet once with no other server.
//!
//! A host may log only the first error of its process, or follow a redirect only when it has one server.

use std::collections::BTreeSet;

use hostcheck_mocks::current::ServerBehaviour;
use hostcheck_scenarios::Trial;
use serde_json::{Value, json};

/// Each setting in which the server departs from a sound one, and each behaviour with each kind of secret.
pub fn traits_of(trial: &Trial) -> BTreeSet<String> {
    let config = &trial.config;
    let sources = [
        ("helper", trial.needs_helper()),
        ("header", !config.headers.is_empty()),
        ("variable", !config.header_variables.is_empty()),
        ("bearer", config.bearer.is_some()),
        ("login", trial.logs_in()),
    ];
    let (own, sound) = (json!(trial.server), json!(ServerBehaviour::default()));
    let mut behaviours = Vec::from_iter(
        trial.steps.iter().map(|step| format!("{:?}", std::mem::discriminant(step))),
    );
    let mut traits = BTreeSet::new();
    for (name, setting) in own.as_object().into_iter().flatten() {
        if sound.get(name) != Some(setting) {
            add_settings(name, setting, &mut traits);
            behaviours.push(name.clone());
        }
    }
    for (source, _) in sources.iter().filter(|(_, is_used)| *is_used) {
        traits.extend(behaviours.iter().map(|behaviour| format!("{behaviour} with {source}")));
    }
    traits
}

fn add_settings(path: &str, setting: &Value, traits: &mut BTreeSet<String>) {
    match setting {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, field)| add_settings(&format!("{path}.{name}"), field, traits));
        }
        Value::Array(items) => items.iter().for_each(|item| add_settings(path, item, traits)),
        // Free text, such as an error's, is one kind whatever it says.
        Value::String(text) if text.contains([' ', '{']) => _ = traits.insert(path.into()),
        value => _ = traits.insert(format!("{path} = {value}")),
    }
}
