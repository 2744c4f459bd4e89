//! Refuses a scenario that could pass for no reason, or that the harness could not stage.

use hostcheck_mocks::current::REVISIONS;
use serde_json::{Value, json};

use crate::lint_edit::lint_edit;
use crate::placeholder::names_in;
use crate::{Check, Count, Proves, Step, Trial, is_secret};

const MAX_SERVERS: usize = 16;
const MAX_CALLS_AT_ONCE: usize = 100;
const MAX_STEPS: usize = 100;
const MAX_PADDING: usize = 16 * 1024 * 1024;

/// The key to point at, and what is wrong.
pub(crate) type Fault = (&'static str, String);

pub(crate) fn lint(trial: &Trial, control: Option<&Trial>) -> Result<(), Fault> {
    if trial.reached.is_empty() && control.is_none() {
        return Err((
            "expect",
            "a scenario needs `reached` or a `control`, or a host that does nothing could pass"
                .into(),
        ));
    }
    lint_trial(trial)?;
    lint_edit(trial)?;
    let Some(control) = control else { return Ok(()) };
    if set_up(control) == set_up(trial) {
        return Err(("control", "the control does not differ from the scenario".into()));
    }
    lint_trial(control).map_err(|(_, cause)| ("control", format!("in the control: {cause}")))
}

/// What release 0.1.0 let through. Such a file still loads, and its scenario cannot pass.
pub(crate) fn weakness(trial: &Trial, control: Option<&Trial>) -> Option<Fault> {
    let control_checks = control.iter().flat_map(|control| &control.expect);
    let mut proof = trial.reached.iter().chain(control_checks);
    if !proof.any(|check| check.describe().proves == Proves::Presence) {
        let cause = "`reached` and the control hold only absences, which a host that does nothing \
            meets too";
        return Some(("reached", cause.into()));
    }
    [trial].into_iter().chain(control).find_map(missing_server)
}

fn missing_server(trial: &Trial) -> Option<Fault> {
    let mut named = trial.checks().filter_map(|check| match check {
        Check::Requests(requests) => requests.server,
        Check::Header(header) => header.server,
        _ => None,
    });
    let count = trial.servers.unwrap_or(1);
    let missing = named.find(|name| name.0 > count)?;
    Some(("expect", format!("a check names the server `{missing}`, and `servers` is {count}")))
}

fn lint_trial(trial: &Trial) -> Result<(), Fault> {
    let too_many_calls = |step: &Step| matches!(step, Step::Calls(count) if !(1..=MAX_CALLS_AT_ONCE).contains(count));
    let mut revisions = trial
        .server_names()
        .take(MAX_SERVERS)
        .filter_map(|name| trial.behaviour_of(name).revision.as_deref());
    let faults = [
        (trial.expect.is_empty(), "expect", "`expect` needs at least one check".into()),
        (
            !(1..=MAX_STEPS).contains(&trial.steps.len()),
            "steps",
            format!("`steps` needs 1 to {MAX_STEPS} steps"),
        ),
        (
            trial.steps.iter().any(too_many_calls),
            "steps",
            format!("`calls` takes 1 to {MAX_CALLS_AT_ONCE}"),
        ),
        (
            !(1..=MAX_SERVERS).contains(&trial.servers.unwrap_or(1)),
            "servers",
            format!("`servers` takes 1 to {MAX_SERVERS}"),
        ),
        (
            revisions.any(|revision| !REVISIONS.contains(&revision)),
            "server",
            format!("`revision` takes one of {REVISIONS:?}"),
        ),
        (
            trial.steps.iter().rev().skip(1).any(|step| matches!(step, Step::Signal(_))),
            "steps",
            "`signal` must be the last step".into(),
        ),
        (
            trial.plant.is_none()
                && trial.steps.iter().any(|step| matches!(step, Step::OpenProject)),
            "steps",
            "`open-project` needs `plant`".into(),
        ),
        (
            trial.own.keys().any(|name| name.0 > trial.servers.unwrap_or(1)),
            "own",
            "`own` names a server beyond the number in `servers`".into(),
        ),
        (
            padding(&set_up(trial)) > MAX_PADDING as u64,
            "steps",
            format!("`pad-to` takes at most {MAX_PADDING}"),
        ),
    ];
    if let Some((_, key, cause)) = faults.into_iter().find(|(found, ..)| *found) {
        return Err((key, cause));
    }
    let planted = names_in(&set_up(trial).to_string());
    let lint_all = |key, checks: &[Check]| {
        checks
            .iter()
            .try_for_each(|check| lint_check(check, &planted))
            .map_err(|cause| (key, cause))
    };
    lint_all("reached", &trial.reached)?;
    lint_all("expect", &trial.expect)
}

fn lint_check(check: &Check, planted: &[String]) -> Result<(), String> {
    let written = json!(check);
    let (name, argument) =
        written.as_object().and_then(|check| check.iter().next()).ok_or("a check is a table")?;
    let unbounded = |count: Count| {
        count.exactly.or(count.at_most).is_none() && count.at_least.unwrap_or(0) == 0
    };
    let is_vacuous = match check {
        Check::Requests(requests) => unbounded(requests.count()),
        Check::HelperRuns(count) | Check::ProjectCommands(count) => unbounded(*count),
        Check::HelperFound(found) => {
            found.folder.is_none() && found.arguments.is_none() && found.variables.is_empty()
        }
        _ => [json!(""), json!({}), json!([])].contains(argument),
    };
    let named = names_in(&argument.to_string());
    // The harness plants the secrets that have other names.
    let unplanted =
        named.iter().find(|secret| secret.contains("secret") && !planted.contains(secret));
    match (check, unplanted) {
        _ if *argument == false => Err(format!("`{name}` is written with `true`")),
        _ if is_vacuous => Err(format!("`{name}` asks for nothing")),
        (_, Some(secret)) => {
            Err(format!("`{name}` looks for `{{{secret}}}`, which the scenario never uses"))
        }
        (
            Check::OtherOriginNeverSaw(_)
            | Check::NeverSent(_)
            | Check::Withdrawn(_)
            | Check::HelperNeverSaw(_)
            | Check::ToolNeverSaw(_)
            | Check::InspectionHides(_),
            _,
        ) if !named
            .iter()
            .any(|placeholder| is_secret(placeholder) || placeholder == "session") =>
        {
            Err(format!("`{name}` needs a secret, such as `{{secret}}`, or a typo would pass"))
        }
        (Check::Hidden(text), _)
            if !named
                .iter()
                .any(|secret| is_secret(secret) && *text == format!("{{{secret}}}")) =>
        {
            Err("`hidden` takes one secret, such as `{secret}`".into())
        }
        _ => Ok(()),
    }
}

fn set_up(trial: &Trial) -> Value {
    json!(Trial { reached: Vec::new(), expect: Vec::new(), ..trial.clone() })
}

/// The largest `pad-to` at any depth, since behaviours nest through `later`.
fn padding(value: &Value) -> u64 {
    let nested = value.as_object().into_iter().flat_map(|table| table.values()).map(padding);
    nested.chain(value["pad-to"].as_u64()).max().unwrap_or(0)
}
