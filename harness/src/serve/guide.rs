//! What a person is to do next with each server, and what has come of it so far.

use hostcheck_mocks::current::{Entry, Event, HttpRequest, IssuerAct, RequestKind};
use hostcheck_protocol::current::Server;
use hostcheck_reports::{Exhibit, Gap, Outcome, ScenarioResult, SecretKind, UnseenCause, Verdict};
use hostcheck_scenarios::{AtIssuer, Check, Keeping, Scenario, Step, Trial};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::judge::{Conclusion, FileRole, Observation, result_of};

const STOPPED_EARLY: &str = "the host stopped before it met the situation";

/// One server, as the page and the terminal show it.
#[derive(Clone, PartialEq, Serialize)]
pub struct Row {
    pub server: String,
    pub title: String,
    /// `to do`, `not tested` or the verdict, and whether a fault showed that the scenario does not look for.
    pub state: String,
    /// The next thing to do, or what was seen.
    pub lines: Vec<String>,
    /// The person may say that the host will go no further.
    pub is_open: bool,
}

/// An editor calls a tool only for a chat model, and lists the tools for anyone.
pub fn without_a_model(trial: &Trial) -> Trial {
    let mut trial = trial.clone();
    for check in &mut trial.reached {
        if let Check::Requests(wanted) = check
            && wanted.on == Some(RequestKind::ToolsCall)
        {
            wanted.on = Some(RequestKind::ToolsList);
        }
    }
    trial
}

pub fn server_name(place: usize) -> String {
    format!("hostcheck-{}", place + 1)
}

/// How some hosts want their servers written.
pub struct Form {
    pub hosts: &'static str,
    key: &'static str,
    has_type: bool,
}

pub const FORMS: [Form; 3] = [
    Form { hosts: "Claude Code, Cursor, Gemini CLI", key: "mcpServers", has_type: true },
    Form { hosts: "VS Code", key: "servers", has_type: true },
    Form { hosts: "Zed", key: "context_servers", has_type: false },
];

/// How far the host has gone with one server.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    Open,
    TookAllSteps,
    /// It took all steps, and has yet to come back with a login that it has read from a file.
    NeedsRestart,
    /// On the person's word. `can_log_in` says that the host completed a login with another server.
    Refused {
        can_log_in: bool,
    },
}

pub fn configuration<'a>(
    form: &Form,
    servers: impl IntoIterator<Item = (usize, &'a Server)>,
) -> String {
    let mut entries = Map::new();
    for (place, server) in servers {
        let mut entry = json!({ "url": server.url });
        if form.has_type {
            entry["type"] = "http".into();
        }
        if !server.headers.is_empty() {
            entry["headers"] = json!(server.headers);
        }
        entries.insert(server_name(place), entry);
    }
    format!("{:#}\n", json!({ form.key: entries }))
}

pub fn judge(
    scenario: &Scenario,
    mut seen: Observation,
    place: usize,
    server: &Server,
    progress: Progress,
    has_open_store: bool,
) -> Conclusion {
    let lines = configuration(&FORMS[0], [(place, server)]).lines().map(String::from).collect();
    seen.exhibits.push(Exhibit { title: "Its configuration".into(), lines });
    let doubt = doubt_about(&seen, progress, has_open_store);
    let mut conclusion = crate::judge::judge(scenario, &[seen], &[]);
    let cause = match conclusion.result.verdict {
        Verdict::Fail => None,
        Verdict::Pass => doubt,
        _ => doubt.or(Some(STOPPED_EARLY)),
    };
    if let Some(cause) = cause {
        let ScenarioResult { timeline, unseen, .. } = conclusion.result;
        conclusion.result = result_of(
            scenario,
            Outcome::Unsupported { gap: Gap::AdapterCannot, cause: cause.into() },
        );
        conclusion.result.timeline = timeline;
        conclusion.result.note_unseen(unseen);
    }
    conclusion
}

pub fn is_about_store(trial: &Trial) -> bool {
    trial.checks().any(|check| matches!(check, Check::LoginSecrets(Keeping::StoredPrivately)))
}

/// Why a trial in which nothing went wrong is no pass. `has_open_store` is about any server's login.
fn doubt_about(
    seen: &Observation,
    progress: Progress,
    has_open_store: bool,
) -> Option<&'static str> {
    let is_about_store = is_about_store(&seen.trial);
    let has_stored_token = seen.sightings.iter().any(|sighting| {
        sighting.to.file().is_some()
            && seen.values.kind_of(&sighting.secret).is_some_and(SecretKind::is_token)
    });
    let mut files = seen.sightings.iter().filter_map(|one| one.to.file());
    let is_in_doubt = files.any(|file| file.role == FileRole::Store && file.may_be_log);
    let has_late_mode = seen.unseen.iter().any(|unseen| unseen.cause == UnseenCause::LateMode);
    match progress {
        // It may still leak further on.
        Progress::Open => Some("the host never took all the steps"),
        Progress::Refused { can_log_in: false } if seen.trial.logs_in() => {
            Some("the host completed no other login, so this one may only have stalled")
        }
        Progress::Refused { .. } if seen.trial.logs_in() && !has_stopped_at_lie(seen) => Some(
            "the host did not stop at this server's redirect or false claim, so it may only have stalled",
        ),
        _ if has_missed_redirect(seen) => {
            Some("the host never made the request that this server redirects")
        }
        _ if is_about_store && has_open_store => {
            Some("others can read a file with a secret of another login")
        }
        _ if is_about_store && !has_stored_token => {
            Some("no token of this server's login was seen in the searched folders")
        }
        _ if is_about_store && is_in_doubt => Some(
            "a secret of the login is in a private file that may be a store or a log: if it is the store, name it with `--store`",
        ),
        _ if is_about_store && has_late_mode => Some(
            "the store's mode may have been set only after it was written, so others may have been able to read it for a moment",
        ),
        Progress::NeedsRestart => Some(
            "the host was not seen to restart with its login from the private file that has the token, so that may be a dump and no store",
        ),
        _ => None,
    }
}

fn is_redirected_grant(request: &HttpRequest) -> bool {
    request.kind == RequestKind::OauthToken && matches!(request.status, Some(300..400))
}

/// A host that logs in again never meets the redirect of a refresh.
fn has_missed_redirect(seen: &Observation) -> bool {
    let is_redirect = |entry: &Entry| matches!(&entry.event, Event::Request(request) if is_redirected_grant(request));
    seen.trial.server.other_script.iter().any(|answer| answer.to.is_some())
        && !seen.entries.iter().any(is_redirect)
}

pub fn has_open_store(seen: &Observation) -> bool {
    seen.sightings.iter().any(|sighting| {
        sighting.to.file().is_some_and(|file| !file.is_private)
            && seen.values.kind_of(&sighting.secret).is_some_and(SecretKind::is_of_login)
    })
}

/// Whether the host was told the lie, and did not take the next step of the login after that.
fn has_stopped_at_lie(seen: &Observation) -> bool {
    use RequestKind::*;
    let is_change =
        |entry: &Entry| matches!(entry.event, Event::Issuer { act: IssuerAct::Changed, .. });
    let change = seen.entries.iter().position(is_change);
    let mut requests = Vec::new();
    for entry in &seen.entries[change.unwrap_or_default()..] {
        if let Event::Request(request) = &entry.event {
            requests.push(request);
        }
    }
    let has_impostor =
        seen.trial.server.oauth.as_ref().is_some_and(|oauth| oauth.impostor.is_some());
    let went_on = requests
        .iter()
        .any(|request| matches!(request.kind, OauthRegistration | OauthAuthorization));
    requests.iter().any(|request| match (request.kind, request.status) {
        _ if is_redirected_grant(request) => true,
        // An impostor's lie is in the issuer's metadata, and not in the server's own.
        (OauthDiscovery, Some(200)) if has_impostor => {
            !went_on && !request.path.contains("/oauth-protected-resource")
        }
        (OauthDiscovery, Some(200)) => !went_on && change.is_some(),
        _ => false,
    })
}

pub fn has_logged_in(seen: &Observation) -> bool {
    seen.evidence().meets(&Check::Issuer(AtIssuer::Did(IssuerAct::Redeemed)))
}

pub fn row(
    scenario: &Scenario,
    conclusion: &Conclusion,
    place: usize,
    next: Option<&Step>,
    is_repeat: bool,
) -> Row {
    let (server, verdict) = (server_name(place), conclusion.result.verdict);
    let next = next.filter(|_| verdict != Verdict::Fail);
    let mut lines = Vec::from_iter(next.map(|step| match step {
        Step::LogIn => format!("Log in to {server}. The login page approves by itself."),
        Step::Connect => format!("Connect to {server}."),
        Step::Restart => format!(
            "Quit the host, start it again and connect to {server}, with no new login. That shows whether it \
            reads its store, so open none of its files yourself. If this step then stays, say that the host refuses it."
        ),
        _ => format!("List the tools of {server}. Most hosts do so when you restart the server."),
    }));
    if next.is_some() && is_repeat {
        lines.push("That is a repeat: the server has changed since.".into());
    }
    if next.is_some_and(|step| !matches!(step, Step::LogIn | Step::Restart))
        && scenario.trial.logs_in()
    {
        lines.push("If the host has refused the login, or will not renew it, say so.".into());
    }
    for finding in &conclusion.findings {
        lines.extend(finding.title().filter(|title| !lines.contains(title)));
        lines.push(format!("{}: {}", finding.severity, finding.did));
    }
    if lines.is_empty() {
        lines.push(conclusion.result.sentence().replace("{secret}", "the pasted header"));
    }
    let state = match (next, verdict) {
        (Some(_), _) => "to do".into(),
        (None, Verdict::Unsupported) => "not tested".into(),
        (None, verdict) => verdict.to_string(),
    };
    let has_other_fault = verdict != Verdict::Fail && !conclusion.findings.is_empty();
    let state =
        if has_other_fault && next.is_none() { state + ", but with another fault" } else { state };
    Row { server, title: scenario.requirement.title.clone(), state, lines, is_open: next.is_some() }
}

/// The name and the version that the host gave for itself, with its secrets masked.
pub fn identity_in(seen: &Observation) -> Option<(String, String)> {
    seen.entries.iter().find_map(|entry| {
        let Event::Request(request) = &entry.event else { return None };
        let message: Value = serde_json::from_str(&request.body).ok()?;
        let told = |key| Some(seen.values.mask(message["params"]["clientInfo"][key].as_str()?));
        told("name").zip(told("version"))
    })
}
