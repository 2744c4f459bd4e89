//! Refuses a scenario whose edit of the configuration is not the one that its checks are about.

use serde_json::json;

use crate::lint::Fault;
use crate::placeholder::names_in;
use crate::{Check, Period, ServerName, Step, Trial};

pub(crate) fn lint_edit(trial: &Trial) -> Result<(), Fault> {
    let edits = trial.steps.iter().filter(|step| matches!(step, Step::Reconfigure)).count();
    let has_periods = trial.server_names().any(|name| trial.config_of(name).present.is_some());
    if edits != usize::from(has_periods) {
        return Err((
            "steps",
            "`config.present` goes with one `reconfigure` step, and that step with it".into(),
        ));
    }
    let has_first_name = |name: &ServerName| trial.entry_name_of(*name) == ServerName::FIRST;
    for period in [Period::BeforeEdit, Period::AfterEdit] {
        if trial.servers_in(period).filter(has_first_name).count() > 1 {
            return Err((
                "own",
                "`has-first-name` needs `present`, so that no two entries have one name at a time"
                    .into(),
            ));
        }
    }
    for name in trial.server_names() {
        let (config, issuer) = (trial.config_of(name), trial.behaviour_of(name).oauth.as_ref());
        let has_own_client = config.client_id.is_some() || config.client_secret.is_some();
        if has_own_client && !issuer.is_some_and(|oauth| oauth.lax && oauth.has_configured_client())
        {
            return Err((
                "config",
                "`client-id` and `client-secret` need a `lax` issuer whose `clients` are `pre-registered` or `machine`"
                    .into(),
            ));
        }
    }
    for check in trial.checks() {
        if let Check::Withdrawn(text) = check {
            lint_withdrawn(trial, text).map_err(|cause| ("expect", cause))?;
        }
    }
    Ok(())
}

fn lint_withdrawn(trial: &Trial, text: &str) -> Result<(), String> {
    let is_edit = |step: &Step| step.reconfigures() || matches!(step, Step::RemoveServer);
    let last_edit = trial.steps.iter().rposition(is_edit);
    let later_steps = last_edit.map_or(&[][..], |index| &trial.steps[index..]);
    if !later_steps.iter().any(|step| matches!(step, Step::Connect)) {
        return Err(
            "`withdrawn` needs a `reconfigure` or `remove-server` step, and `connect` after it"
                .into(),
        );
    }
    let is_first_removed = matches!(later_steps[0], Step::RemoveServer);
    for name in trial.servers_in(Period::after(&trial.steps)) {
        let entry = json!([
            trial.config_of(name),
            trial.behaviour_of(name).query,
            trial.behaviour_of(name).path_key
        ]);
        let kept = names_in(&entry.to_string());
        let is_removed = is_first_removed && name == ServerName::FIRST;
        if !is_removed && names_in(text).iter().any(|secret| kept.contains(secret)) {
            return Err(format!(
                "`withdrawn` looks for `{text}`, which stays in the entry of `{name}`"
            ));
        }
    }
    Ok(())
}
