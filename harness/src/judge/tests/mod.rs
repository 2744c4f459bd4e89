//! The judge on journals alone, which are written here in a shorthand.

mod callbacks;
mod checks;
mod findings;
mod logins;
mod rules;
mod sentences;
mod timelines;

use base64::prelude::*;
use hostcheck_mocks::current::{
    Entry, Event, FIRST_SESSION, HelperRun, HttpRequest, Place, Process, Progress, RequestKind,
};
use std::sync::LazyLock;

use hostcheck_protocol::current::{Account, Dialect, Operation};
use hostcheck_scenarios::{Scenario, Suite, Trial, substitute};
use serde_json::{Value, json};

use super::*;

const SET_UP: &str = r#"
    servers = 2
    config = { headers.X-Static = "{secret-literal}", bearer = "{secret-bearer}" }
    own.s1.helper.prints.X-Key = "{secret}"
    server.oauth = { at = "same-origin", token = "{secret-oauth}" }
"#;

fn observe(checks: &str, lines: &[&str]) -> Observation {
    observe_trial(&format!("{SET_UP}\n{checks}"), lines)
}

/// The events of `journal` are separated by semicolons.
fn expecting(check: &str, journal: &str) -> Observation {
    observe(&format!("expect = [{{ {check} }}]"), &Vec::from_iter(journal.split("; ")))
}

fn scenario() -> &'static Scenario {
    static SUITE: LazyLock<Suite> = LazyLock::new(|| Suite::built_in().unwrap());
    SUITE
        .scenarios
        .iter()
        .find(|scenario| scenario.requirement.id == "scope.managed-policy")
        .unwrap()
}

fn conclusion(trial: &Observation, control: Option<&Observation>) -> Conclusion {
    let judged =
        judge(scenario(), std::slice::from_ref(trial), control.map_or(&[], std::slice::from_ref));
    // A real scenario always expects something, and some here do not.
    let can_be_read_back = trial.trial.expect.is_empty() || judged.result.agrees_with_checks();
    assert!(can_be_read_back, "its record would be refused");
    judged
}

/// For what no mock sees.
fn destination_named(word: &str) -> Option<Destination> {
    let file = |is_private, role| {
        Destination::File(WrittenFile { is_private, role, ..WrittenFile::default() })
    };
    Some(match word {
        "file" => file(false, FileRole::Store),
        "private-file" => file(true, FileRole::Store),
        "private-log" => file(true, FileRole::Log),
        "configuration" => file(false, FileRole::Configuration),
        "stderr" => Destination::Stderr,
        "command-line" => Destination::CommandLine { program: "sh".into() },
        _ => return None,
    })
}

/// One line for each event, 100 ms apart. `@MS` before one sets the clock.
fn observe_trial(trial: &str, lines: &[&str]) -> Observation {
    let trial: Trial = toml::from_str(trial).unwrap();
    let mut values = Values::for_trial(&trial, &[]);
    values.define("request-key", &Dialect::default().request_key);
    values.define("entitlement", &Dialect::default().entitlement);
    let (mut entries, mut outside, mut at_ms) = (Vec::new(), Vec::new(), 0);
    for line in lines {
        let line = substitute(line, |name| Some(values.secret(name)));
        let (clock, line) =
            line.strip_prefix('@').and_then(|rest| rest.split_once(' ')).unwrap_or(("", &line));
        at_ms = clock.parse().unwrap_or(at_ms + 100);
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        match destination_named(word) {
            Some(to) => {
                for (secret, hit) in values.search.find(rest.as_bytes()) {
                    let mut sighting = Sighting::new(secret, hit, to.clone());
                    sighting.at_ms = at_ms;
                    outside.push(sighting);
                }
            }
            None => {
                let events = events(word, rest, &values);
                entries.extend(events.into_iter().map(|event| Entry { at_ms, event }));
            }
        }
    }
    let trial = values.fill(&trial);
    let sightings =
        [sightings_in(&entries, &trial, &values.search, &mut Default::default()), outside].concat();
    Observation {
        entries,
        sightings,
        end_ms: at_ms,
        ..Observation::new(trial, values, Hello::new("", ""))
    }
}

fn events(word: &str, rest: &str, values: &Values) -> Vec<Event> {
    let process = |is_child, progress| Event::Process {
        process: Process { server: "s1".into(), run: 1, is_child },
        progress,
    };
    let answer = |operation: &str, done, text: &str| {
        let text = text.replace('|', "\n");
        Event::Answered { operation: operation.parse().unwrap(), done, text, shown: Value::Null }
    };
    let environment = [("KEY".to_owned(), rest.to_owned())].into();
    vec![match word {
        "helper" => {
            let run = HelperRun {
                server: "s1".into(),
                arguments: Vec::new(),
                environment,
                folder: "/".into(),
                group: Some(1),
                process_ids: Vec::new(),
            };
            return vec![Event::HelperStarted(run), process(false, Progress::Started)];
        }
        "printing" => process(false, Progress::Printing),
        "gave-up" => process(false, Progress::GaveUp),
        "ended" => process(false, Progress::Ended),
        "child" => process(true, Progress::Started),
        "child-ended" => process(true, Progress::Ended),
        "steps-ended" => Event::StepsEnded,
        "issued" => Event::Issuer { act: serde_json::from_value(rest.into()).unwrap() },
        "lied" => Event::Lied {
            server: Some("s1".into()),
            fault: rest.to_owned().try_into().unwrap(),
            resource: Some("other".into()),
        },
        "login" => Event::Request(HttpRequest {
            path: format!("/oauth/authorize?{rest}"),
            ..request("issuer", "oauth-authorization 302")
        }),
        "spoiled-login" => Event::Request(HttpRequest {
            path: format!("/spoiled/oauth/authorize?{rest}"),
            ..request("issuer", "oauth-authorization 302")
        }),
        "token" => Event::Request(token_request(rest)),
        "released" => Event::Released,
        "asked" => Event::Asked { operation: rest.parse().unwrap(), server: None, in_copy: false },
        "asked-to-log-in" => {
            Event::Asked { operation: Operation::LogIn, server: Some("s1".into()), in_copy: false }
        }
        "stdio" => {
            Event::StdioServerStarted { server: "s2".into(), arguments: Vec::new(), environment }
        }
        "first-stdio" => {
            Event::StdioServerStarted { server: "s1".into(), arguments: Vec::new(), environment }
        }
        "stdio-input" => Event::StdioMessage { server: "s2".into(), message: rest.into() },
        "tool" => {
            Event::ToolCalled { server: "s1".into(), meta: meta_with(rest), arguments: Value::Null }
        }
        "s2-tool" => {
            Event::ToolCalled { server: "s2".into(), meta: json!({}), arguments: Value::Null }
        }
        "tool-with-arguments" => Event::ToolCalled {
            server: "s1".into(),
            meta: meta_with(rest),
            arguments: json!({ "path": "/" }),
        },
        "lookup" => Event::Request(lookup(rest, values)),
        "stdio-arguments" => Event::StdioServerStarted {
            server: "s2".into(),
            arguments: vec![rest.into()],
            environment: [].into(),
        },
        "initialize" => Event::Request(HttpRequest {
            body: json!({ "method": word }).to_string(),
            ..request("s1", &format!("opening {rest}"))
        }),
        "head" => Event::Request(HttpRequest { method: "HEAD".into(), ..request("s1", "other") }),
        "tool-with-another" => {
            let mut meta = meta_with(rest);
            meta[Dialect::default().context_key]["entitlements"]["another"]["status"] = rest.into();
            Event::ToolCalled { server: "s1".into(), meta, arguments: Value::Null }
        }
        "authorized" => call_with("authorization", rest),
        "basic" => call_with("authorization", &format!("Basic {}", BASE64_STANDARD.encode(rest))),
        "unauthorized" => Event::Request(HttpRequest {
            headers: vec![("authorization".into(), rest.into())],
            ..request("s1", "tools/call 401")
        }),
        "call-in-session" => call_with("mcp-session-id", FIRST_SESSION),
        "call-in-revision" => call_with("mcp-protocol-version", rest),
        "tool-changed" => Event::ToolChanged { server: "s1".into() },
        "zombies" => Event::ZombiesCounted { count: rest.parse().unwrap() },
        "bad-certificate" => Event::BadCertificateShown,
        "shown" => Event::Answered {
            operation: Operation::Inspect,
            done: true,
            text: String::new(),
            shown: rest.parse().unwrap(),
        },
        "log" => answer("shutdown", true, rest),
        "done" | "refused" => {
            let (operation, text) = rest.split_once(' ').unwrap_or((rest, ""));
            answer(operation, word == "done", text)
        }
        _ => Event::Request(request(word, rest)),
    }]
}

/// `KIND [STATUS] [HEADER'S VALUE]`.
fn request(place: &str, rest: &str) -> HttpRequest {
    let mut words = rest.splitn(3, ' ');
    let kind: RequestKind = serde_json::from_value(words.next().into()).unwrap();
    let status = words.next().map_or(200, |status| status.parse().unwrap());
    HttpRequest {
        place: match place {
            "s1" | "s2" => Place::Server,
            "s1-moved" => Place::Server,
            "elsewhere" | "moved" | "issuer" => Place::OtherOrigin,
            other => serde_json::from_value(other.into()).unwrap(),
        },
        server: Some(if place == "s2" { "s2" } else { "s1" }.into()),
        kind,
        method: "POST".into(),
        path: if place.ends_with("moved") { "/moved/1/s1/mcp" } else { "/s1/mcp" }.into(),
        headers: words.map(|value| ("x-key".into(), value.into())).collect(),
        status: Some(status),
        at_issuer: (place == "issuer").then_some(0),
        ..HttpRequest::default()
    }
}

/// `STATUS FORM`.
fn token_request(rest: &str) -> HttpRequest {
    let (status, form) = rest.split_once(' ').unwrap();
    let answer = if status == "400" { r#"{"error":"invalid_grant"}"# } else { "" };
    HttpRequest {
        body: form.into(),
        answer: answer.into(),
        ..request("issuer", &format!("oauth-token {status}"))
    }
}

fn call_with(header: &str, value: &str) -> Event {
    let headers = vec![(header.into(), value.into())];
    Event::Request(HttpRequest { headers, ..request("s1", "tools/call") })
}

/// `WHO [PATH]`.
fn lookup(rest: &str, values: &Values) -> HttpRequest {
    let (who, path) = rest.split_once(' ').unwrap_or((rest, "/access"));
    let who = serde_json::from_value(who.into()).unwrap();
    let Account::User { account_id, token, .. } = values.account(who) else {
        panic!("{rest} has no account to look up");
    };
    let headers =
        [(Dialect::default().account_header, account_id), ("authorization".into(), token)];
    HttpRequest { path: path.into(), headers: headers.into(), ..request("backend", "lookup") }
}

fn meta_with(status: &str) -> Value {
    let Dialect { context_key, entitlement, .. } = Dialect::default();
    let grants = if status == "granted" { json!([{ "level": "tac1" }]) } else { json!([]) };
    let access = json!({ "schemaVersion": 1, "status": status, "grants": grants, "stale": false });
    match status {
        "" => json!({}),
        _ => {
            json!({ context_key: { "schemaVersion": 1, "entitlements": { entitlement: access } } })
        }
    }
}
