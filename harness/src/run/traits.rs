//! The kinds of misbehaviour in a trial, each of which a fresh host must meet once with no other server.
//!
//! A host may log only the first error of its process, or follow a redirect only when it has one server.

use std::collections::BTreeSet;

use hostcheck_mocks::current::{RequestKind, ScriptedAnswer, ServerBehaviour};
use hostcheck_scenarios::Trial;
use serde_json::json;

/// Each kind of misbehaviour of the trial's server, with each kind of secret that is at stake.
pub fn traits_of(trial: &Trial) -> BTreeSet<String> {
    // Such a trial must not stand in for one that shows the debug log of a first error.
    if !trial.host.is_debugging() {
        return ["ordinary logging".into()].into();
    }
    let (server, config) = (&trial.server, &trial.config);
    let mut kinds = kinds_of(server);
    if trial.logs_in() {
        let issuer = json!(server.oauth);
        let settings = issuer.as_object().into_iter().flatten();
        let lies = settings.filter(|(_, value)| !value.is_null() && **value != false);
        kinds.retain(|kind| !kind.contains(" on "));
        kinds.extend(lies.map(|(name, _)| name.clone()));
        return kinds.iter().map(|kind| format!("a login meets {kind}")).collect();
    }
    kinds.push("a sound server".into());
    let has_header = !config.headers.is_empty()
        || !config.header_variables.is_empty()
        || config.bearer.is_some();
    let mut traits = BTreeSet::new();
    for (secret, is_at_stake) in [("a helper", trial.needs_helper()), ("a header", has_header)] {
        traits.extend(
            kinds.iter().filter(|_| is_at_stake).map(|kind| format!("{secret} meets {kind}")),
        );
    }
    traits
}

/// A host's code for a tool call is seldom that for its other requests, so a call counts apart.
fn kinds_of(server: &ServerBehaviour) -> Vec<String> {
    let mut answers =
        Vec::from_iter(server.script.iter().map(|answer| (answer.on, kind_of(answer))));
    answers
        .extend(server.redirect.iter().map(|redirect| (redirect.on, of_status(redirect.status))));
    answers
        .extend(server.reject.iter().map(|rejection| (rejection.on, of_status(rejection.status))));
    let mut kinds = Vec::new();
    for (on, kind) in answers {
        kinds.push(kind.into());
        kinds.extend((on == Some(RequestKind::ToolsCall)).then(|| format!("{kind} on a call")));
    }
    let others = [
        (server.tool_error.is_some(), "a tool's error"),
        (server.bad_certificate.or(server.other_certificate).is_some(), "a bad certificate"),
        (server.legacy_sse.is_some(), "the old transport"),
        (server.names.is_some(), "a named address"),
        (server.metadata_at.is_some(), "metadata elsewhere"),
    ];
    kinds.extend(others.into_iter().filter(|(is_met, _)| *is_met).map(|(_, kind)| kind.into()));
    kinds
}

fn kind_of(answer: &ScriptedAnswer) -> &'static str {
    match answer {
        ScriptedAnswer { hangs_up: Some(_), .. } => "a lost connection",
        ScriptedAnswer { rpc_error: Some(_), .. } => "a protocol error",
        ScriptedAnswer { tool_error: Some(_), .. } => "a tool's error",
        ScriptedAnswer { status: Some(status), .. } => of_status(*status),
        _ => "a slow answer",
    }
}

fn of_status(status: u16) -> &'static str {
    match status {
        307 | 308 => "a redirect that keeps the method",
        300..400 => "a redirect",
        401 => "a challenge",
        400..500 => "a refusal",
        500.. => "a server's error",
        _ => "an odd success",
    }
}
