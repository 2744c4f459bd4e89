//! What a person is to do next with each server, and what has come of it so far.

use hostcheck_mocks::current::{Event, TOOL_NAME};
use hostcheck_protocol::current::Server;
use hostcheck_reports::{Exhibit, Gap, Outcome, ScenarioResult, Verdict};
use hostcheck_scenarios::{Scenario, Step};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::judge::{Conclusion, Observation, result_of};

/// One server, as the page and the terminal show it.
#[derive(Clone, PartialEq, Serialize)]
pub struct Row {
    pub server: String,
    pub title: String,
    /// `to do`, `pass`, `fail`, `inconclusive` or `not tested`.
    pub state: String,
    /// The next thing to do, or what was seen.
    pub lines: Vec<String>,
    /// The person may say that the host will go no further.
    pub is_open: bool,
}

pub fn server_name(place: usize) -> String {
    format!("hostcheck-{}", place + 1)
}

/// A configuration with the servers under `key`.
pub fn configuration<'a>(
    key: &str,
    servers: impl IntoIterator<Item = (usize, &'a Server)>,
) -> String {
    let mut entries = Map::new();
    for (place, server) in servers {
        let mut entry = json!({ "type": "http", "url": server.url });
        if !server.headers.is_empty() {
            entry["headers"] = json!(server.headers);
        }
        entries.insert(server_name(place), entry);
    }
    format!("{:#}\n", json!({ key: entries }))
}

/// A host that has not gone the whole way may still leak further on. So only one that did, or that
/// the person has seen to refuse, can pass.
pub fn judge(
    scenario: &Scenario,
    mut seen: Observation,
    place: usize,
    server: &Server,
    is_over: bool,
) -> Conclusion {
    let lines = configuration("mcpServers", [(place, server)]).lines().map(String::from).collect();
    seen.exhibits.push(Exhibit { title: "Its configuration".into(), lines });
    let mut conclusion = crate::judge::judge(scenario, &[seen], &[]);
    let verdict = conclusion.result.verdict;
    let is_judged = verdict == Verdict::Fail || (verdict == Verdict::Pass && is_over);
    if !is_judged {
        let cause = if is_over {
            "the host stopped before it met the situation"
        } else {
            "the host never took all the steps"
        };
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

pub fn row(scenario: &Scenario, conclusion: &Conclusion, place: usize, next: Option<&Step>) -> Row {
    let (server, verdict) = (server_name(place), conclusion.result.verdict);
    let next = next.filter(|_| verdict != Verdict::Fail);
    let mut lines = Vec::from_iter(next.map(|step| match step {
        Step::LogIn => format!("Log in to {server}. The login page approves by itself."),
        Step::Connect => format!("Connect to {server}."),
        _ => format!("Ask for the tool `{TOOL_NAME}` of {server}."),
    }));
    lines.extend(
        conclusion.findings.iter().map(|finding| format!("{}: {}", finding.severity, finding.did)),
    );
    if lines.is_empty() {
        lines.push(conclusion.result.sentence().into());
    }
    let state = match (next, verdict) {
        (Some(_), _) => "to do".into(),
        _ if !conclusion.findings.is_empty() => Verdict::Fail.to_string(),
        (None, Verdict::Unsupported) => "not tested".into(),
        (None, verdict) => verdict.to_string(),
    };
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
