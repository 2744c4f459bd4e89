//! What every trial carries beyond what its scenario asks for, since a secret costs nothing.

use hostcheck_protocol::current::{Capability, Hello};
use hostcheck_scenarios::{Check, Trial, names_in};

/// With debug logging on by default, and each kind of secret that cannot change the host's path.
pub fn add_default_secrets(mut trial: Trial, hello: &Hello) -> Trial {
    // A host is started in a project as its users start it.
    if trial.plant.is_some() {
        return trial;
    }
    trial.host.debug_logging.get_or_insert(true);
    let taken = names_in(&serde_json::json!(trial).to_string());
    let is_simple = trial.servers.is_none_or(|count| count == 1)
        && trial.own.is_empty()
        && trial.project.is_none();
    let looks_for_shown = trial.checks().any(|check| matches!(check, Check::Hidden(_)));
    let Trial { config, server, helper, .. } = &mut trial;
    let has_secret =
        helper.is_some() || !config.headers.is_empty() || !config.header_variables.is_empty();

    if !has_secret || !is_simple || !config.transport.has_url() || server.oauth.is_some() {
        return trial;
    }
    let fresh =
        |name: &str| (!taken.iter().any(|used| used == name)).then(|| format!("{{{name}}}"));
    // A host may stop at a redirect because of one kind of header, and hide that it leaks another.
    // A query is harmless there, but makes some hosts more careful with what their errors show.
    if !server.destinations().is_empty() {
        if server.query.is_none() && !looks_for_shown {
            server.query = fresh("secret-query").map(|value| format!("key={value}"));
        }
        return trial;
    }
    let can_take = |capability| hello.capabilities.contains(&capability);
    if config.headers.is_empty() && can_take(Capability::StaticHeaders) {
        config.headers.extend(fresh("secret-literal").map(|value| ("X-Literal-Key".into(), value)));
    }
    if config.header_variables.is_empty() && can_take(Capability::HeaderVariables) {
        config
            .header_variables
            .extend(fresh("secret-variable").map(|value| ("X-Variable-Key".into(), value)));
    }
    trial
}
