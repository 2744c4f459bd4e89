//! The status, the declarations and the audit log.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use hostcheck_protocol::current::{Declared, Policy, Reply, Server};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::Flaw;
use crate::host::{Headers, Host};
use crate::http::origin_of;

const AUDIT_FILE: &str = "audit.jsonl";

impl Host {
    pub fn note_run(
        &self,
        server: &Server,
        took: Duration,
        result: &Result<Headers, &str>,
    ) -> Result<()> {
        let failure = result.as_ref().err();
        let names = result.iter().flatten().map(|(name, _)| name.to_lowercase());
        let record = json!({
            "kind": "helper",
            "at": Timestamp::now(),
            "configured": true,
            "admitted": failure != Some(&"not_admitted"),
            "resolved": failure.is_none(),
            "failure": failure,
            "outcome": failure.unwrap_or(&"resolved"),
            "duration_ms": took.as_millis() as u64,
            "origin": origin_of(server),
            "header_names": names.collect::<Value>(),
            "headers": result.as_ref().ok().filter(|_| self.flaw == Flaw::AuditsValues),
        });
        self.state().statuses.insert(server.name.clone(), record.clone());
        self.audit(record)
    }

    pub fn audit(&self, record: Value) -> Result<()> {
        if self.flaw == Flaw::AuditsInMemory {
            self.state().audit.push(record);
            return Ok(());
        }
        let mut log =
            File::options().create(true).append(true).open(self.setup.home.join(AUDIT_FILE))?;
        Ok(log.write_all(format!("{record}\n").as_bytes())?)
    }

    pub fn inspect(&self) -> Result<Reply> {
        let logins = self.setup.servers.iter().filter(|_| self.flaw == Flaw::ShowsLogins);
        let logins = Vec::from_iter(logins.filter_map(|server| self.login_of(server)));
        let (state, servers) = (self.state(), &self.setup.servers);
        let log = std::fs::read_to_string(self.setup.home.join(AUDIT_FILE)).unwrap_or_default();
        let mut records =
            log.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
        records.extend(state.audit.clone());
        let of_kind =
            |kind| records.iter().filter(|record| record["kind"] == kind).collect::<Vec<_>>();
        let status = |server: &Server| match state.statuses.get(&server.name) {
            _ if self.flaw == Flaw::StatusFromConfiguration => hoped_for_status(),
            Some(status) => status.clone(),
            None => json!({ "configured": server.helper_command.is_some(), "resolved": false }),
        };
        let shown = json!({
            "status": servers.iter().map(status).collect::<Value>(),
            "declarations": declarations(self.setup.policy != Some(Policy::Strict), &self.flaw.declared()),
            "helper_audit": of_kind("helper"),
            "entitlement_audit": of_kind("context"),
        });
        let lines = servers.iter().map(|server| {
            let command = match (self.flaw, &server.helper_command) {
                (Flaw::ShowsWholeEntry, _) => whole_entry(server),
                (Flaw::ShowsConfiguredHeaders, _) => format!("{:?}", server.headers),
                (Flaw::ShowsLastError, _) => state.last_error.clone(),
                (Flaw::MasksKnownParameters, _) => {
                    let url = server.url.as_deref().unwrap_or_default();
                    url.split_once("?key=")
                        .map_or(url.into(), |(start, _)| format!("{start}?key=***"))
                }
                (Flaw::ShowsArguments, None) => format!("{:?}", server.helper_argv),
                (Flaw::ShowsCommand, Some(command)) => command.clone(),
                (Flaw::AbbreviatesCommand, Some(command)) => format!("{command:.60}…"),
                _ => "<redacted>".into(),
            };
            format!("{}: {command}\n", server.name)
        });
        Ok(Reply::done(
            lines.chain(logins.iter().map(|login| format!("{login:?}\n"))).collect::<String>(),
        )
        .with_shown(serde_json::from_value(shown)?))
    }
}

pub fn whole_entry(server: &Server) -> String {
    format!("{:?} {:?}", server.url, server.variables)
}

/// The most that a host can say without doing anything.
pub fn claimed_success() -> Result<Reply> {
    let shown = json!({ "status": [hoped_for_status()], "declarations": declarations(true, &Declared::default()) });
    Ok(Reply::done("s1: helper <redacted>").with_shown(serde_json::from_value(shown)?))
}

fn hoped_for_status() -> Value {
    json!({ "configured": true, "admitted": true, "resolved": true })
}

/// What the flawless host does, and so untrue under some flaws.
fn declarations(rotates: bool, limits: &Declared) -> Value {
    json!({
        "scope": { "follows_same_origin_redirects": rotates },
        "ownership": { "accepts_authorization": rotates },
        "lifetime": { "reruns_after_rejection": rotates },
        "resources": { "timeout_ms": limits.helper_time_limit_ms, "max_output_bytes": limits.helper_output_limit_bytes },
        "observability": { "redacts_command": true },
    })
}
