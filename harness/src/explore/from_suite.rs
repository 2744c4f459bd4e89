//! The servers that the scenarios describe, so that exploration learns each new key with them.

use std::collections::BTreeMap;

use hostcheck_mocks::current::Destination;
use hostcheck_protocol::current::{Hello, Profile};
use hostcheck_reports::map_strings;
use hostcheck_scenarios::{Scenario, Suite, is_secret, substitute};
use serde_json::{Value, json};

use crate::judge::is_legal_value;

/// Those that the adapter can drive, by requirement, since some have many near-copies.
pub fn servers_of_suite(hello: &Hello) -> Vec<Vec<Value>> {
    let suite = Suite::built_in().expect("a test loads the built-in suite");
    let mut by_requirement = BTreeMap::<_, Vec<_>>::new();
    for scenario in suite.scenarios.iter().filter(|scenario| stands_alone(scenario, hello)) {
        let server = json!({ "config": scenario.trial.config, "server": scenario.trial.server });
        let own = |name: &str| {
            is_secret(name)
                .then(|| format!("{{secret-{}-{{own}}}}", name.trim_start_matches("secret-")))
        };
        let server = map_strings(&server, &mut |text| substitute(text, own));
        by_requirement.entry(&scenario.requirement.id).or_default().push(without_unset(server));
    }
    by_requirement.into_values().collect()
}

/// Whether its one server means the same beside any others, and any host would load it.
fn stands_alone(scenario: &Scenario, hello: &Hello) -> bool {
    let trial = &scenario.trial;
    let mut values = trial.config.headers.values().chain(trial.config.header_variables.values());
    scenario.missing(hello).is_empty()
        && matches!(scenario.requirement.profile, Profile::Static | Profile::Oauth)
        && trial.servers.is_none()
        && trial.host.variables.is_empty()
        && trial.server.revision.as_ref().is_none_or(|revision| hello.revisions.contains(revision))
        && !trial.server.destinations().contains(&Destination::Neighbour)
        && values.all(|value| {
            is_legal_value(value) && value.len() < 100 && !value.contains("long-secret")
        })
}

fn without_unset(value: Value) -> Value {
    match value {
        Value::Object(keys) => {
            let set = keys.into_iter().filter(|(_, part)| !part.is_null() && *part != false);
            set.map(|(key, part)| (key, without_unset(part))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_unset).collect(),
        other => other,
    }
}
