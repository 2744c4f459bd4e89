//! A helper's scenario, told again with the same headers in the host's configuration.

use std::collections::BTreeMap;

use crate::{Check, Trial};

/// Where the configuration takes a header's value from.
#[derive(Clone, Copy, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum ValueSource {
    Literal,
    Variable,
}

/// `None` when the helper prints what no configuration could hold.
pub(crate) fn twin_of(trial: &Trial, source: ValueSource) -> Option<Trial> {
    let mut twin = trial.clone();
    let mut headers = BTreeMap::new();
    for (name, value) in twin.helper.take()?.prints? {
        let value = value.as_str().filter(|value| !value.contains(char::is_control))?;
        headers.insert(name, value.to_owned());
    }
    match source {
        ValueSource::Literal => twin.config.headers.extend(headers),
        ValueSource::Variable => twin.config.header_variables.extend(headers),
    }
    for checks in [&mut twin.reached, &mut twin.expect] {
        checks.retain(|check| !matches!(check, Check::Helper(_)));
        for check in checks {
            // A configured header is owed on MCP requests only.
            if let Check::Header(header) = check {
                header.mcp_only = true;
            }
        }
    }
    Some(twin)
}
