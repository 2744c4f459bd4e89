//! What users stored with release 0.1.0 still opens. That release wrote or ran each of these files.

use std::path::Path;

use hostcheck_reference::audit::AuditLog;
use hostcheck_reference::{Config, Host};
use serde_json::json;

use crate::Desk;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/released");
const RUN: &str = "hostcheck run flawed:follows-every-redirect --profile strict --scenarios scenarios \
    --filter 'scope.redirect-cross-origin/call-*' 'scope.redirect-stopped/same-origin*'";

fn desk() -> Desk {
    let desk = Desk::new();
    desk.run(&format!("cp -R '{FOLDER}/.' .")).gives(0, "");
    desk
}

#[test]
fn a_record_opens_whole() {
    let desk = desk();
    let stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(desk.path("run.json")).unwrap()).unwrap();
    assert_eq!(json!(desk.record(".")), stored);
    desk.run("hostcheck report run.json --out out && hostcheck diff run.json run.json")
        .gives(0, "No verdict changed");
}

#[test]
fn a_scenario_folder_runs() {
    desk().run("hostcheck run --scenarios scenarios --filter 'gateway.*'").gives(0, "2 pass");
}

#[test]
fn a_baseline_gates_as_it_did_and_shows_what_is_newer() {
    let desk = desk();
    desk.run(&format!("{RUN} 'gateway.*' --baseline baseline.toml")).gives(0, "");
    desk.run(&format!("{RUN} scope.oauth-token --baseline baseline.toml"))
        .gives(0, "newer than it");
    desk.run(&format!("{RUN} scope.redirect-stopped --baseline baseline.toml"))
        .gives(1, "does not list it");
}

#[test]
fn a_reference_configuration_loads_with_its_managed_policy() {
    let host = Host::new(Config::load(&Path::new(FOLDER).join("reference.toml")).unwrap()).unwrap();
    let view = |name| json!(host.describe(name).unwrap());
    assert_eq!(view("docs")["header_names"], json!(["x-team"]));
    assert_eq!(view("scanner")["environment"], "builder");
    assert_eq!(view("banned")["enabled"], false);
}

#[test]
fn an_audit_log_opens_whole() {
    let desk = desk();
    let trail = AuditLog::new(desk.path("audit.jsonl")).read().unwrap();
    let lines: String = trail.records.iter().map(|record| format!("{}\n", json!(record))).collect();
    assert_eq!(trail.records.len(), 2);
    assert_eq!(lines, std::fs::read_to_string(desk.path("audit.jsonl")).unwrap());
}
