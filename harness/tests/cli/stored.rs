//! What users stored with a release still opens. Each folder holds files that the release of that
//! commit wrote or ran.

use std::path::Path;

use hostcheck_reference::audit::AuditLog;
use hostcheck_reference::{Config, Host};
use rstest::rstest;
use serde_json::{Value, json};

use crate::Workspace;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored");
const RUN: &str = "hostcheck run flawed:follows-every-redirect --profile strict --scenarios scenarios \
    --filter 'scope.redirect-cross-origin/call-*' 'scope.redirect-stopped/same-origin*'";

fn workspace(release: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.run(&format!("cp -R '{FOLDER}/{release}/.' .")).gives(0, "");
    workspace
}

/// Whether `opened` has all that `stored` has. It may have more keys.
fn keeps(opened: &Value, stored: &Value) -> bool {
    match (opened, stored) {
        (Value::Object(_), Value::Object(keys)) => {
            keys.iter().all(|(key, part)| keeps(&opened[key], part))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => opened == stored,
    }
}

#[test]
fn every_released_scenario_still_exists() {
    let suite = hostcheck_scenarios::Suite::built_in().unwrap();
    for id in hostcheck_reports::ids_of_edition(hostcheck_reports::LAST_EDITION) {
        assert!(suite.scenarios.iter().any(|scenario| scenario.id == id), "{id}");
    }
}

#[test]
fn a_record_of_format_2_and_its_baseline_open_whole_and_narrow() {
    let workspace = workspace("f9fcb00");
    let mut stored: Value =
        serde_json::from_slice(&std::fs::read(workspace.path("run.json")).unwrap()).unwrap();
    // A secret on stderr, on the scale of that release and on today's.
    for finding in stored["findings"].as_array_mut().unwrap() {
        assert_eq!(std::mem::replace(&mut finding["severity"], "low".into()), "high");
    }
    assert!(keeps(&json!(workspace.record(".")), &stored));
    let run = "hostcheck run flawed:logs-configuration --filter static.hidden/configured-literal --baseline baseline.toml";
    workspace.run(&format!("{run} --out out")).gives(0, "as listed").gives(0, "Write it again");
    workspace
        .run("hostcheck baseline out/run.json --out baseline.toml && cat baseline.toml")
        .gives(0, "# Until the logger is replaced.\n[[accept]]")
        .gives(0, "extent = \"whole\"");
    workspace.run(run).gives(0, "as listed").lacks("Write it again");
}

#[rstest]
#[case::same_leak("logs-configuration", "high", 0)]
#[case::same_leak_with_debug_logging("logs-headers", "medium", 0)]
#[case::now_without_debug_logging("logs-configuration", "medium", 1)]
fn a_baseline_of_the_earlier_scale_accepts_as_much_as_it_did(
    #[case] flaw: &str,
    #[case] severity: &str,
    #[case] code: i32,
) {
    let workspace = Workspace::new();
    let entry = "requirement = 'static.hidden'\nreason = 'Known.'\nway_out = 'stderr'\ncases = ['*']\nalso_in = ['*']";
    workspace
        .write("old.toml", &format!("format = 3\n[[accept]]\n{entry}\nseverity = '{severity}'"));
    let filter = "static.hidden/configured-literal";
    workspace
        .run(&format!("hostcheck run flawed:{flaw} --filter {filter} --baseline old.toml"))
        .gives(code, "Baseline: ");
}

#[rstest]
fn a_record_opens_whole(#[values("f54bb2f", "efb04c0")] release: &str) {
    let workspace = workspace(release);
    let stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(workspace.path("run.json")).unwrap()).unwrap();
    let opened = json!(workspace.record("."));
    for result in stored["scenarios"].as_array().unwrap() {
        let is_its_finding = |finding: &serde_json::Value| {
            ["requirement", "timeline", "stderr", "rerun", "did"]
                .iter()
                .all(|&key| keeps(&finding[key], &result[key]))
                && finding["scenarios"] == result["seen_in"]
        };
        let is_kept = opened["scenarios"].as_array().unwrap().iter().any(|new| keeps(new, result));
        assert!(
            is_kept || opened["findings"].as_array().unwrap().iter().any(is_its_finding),
            "{result}"
        );
    }
    workspace.run("hostcheck report run.json --out out --baseline baseline.toml && hostcheck diff run.json run.json").gives(0, "No verdict changed");
}

#[rstest]
#[case("f54bb2f", "gateway.*", "2 pass")]
#[case("efb04c0", "*/own-server", "1 pass")]
fn a_scenario_folder_runs(#[case] release: &str, #[case] filter: &str, #[case] count: &str) {
    workspace(release)
        .run(&format!("hostcheck run --scenarios scenarios --filter '{filter}'"))
        .gives(0, count);
}

#[test]
fn a_baseline_of_format_1_accepts_what_it_lists() {
    let workspace = workspace("f54bb2f");
    workspace.run(&format!("{RUN} 'gateway.*' --baseline baseline.toml")).gives(0, "as listed");
    for more in ["scope.oauth-token", "scope.redirect-stopped"] {
        workspace
            .run(&format!("{RUN} {more} --baseline baseline.toml"))
            .gives(1, "Baseline: a new");
    }
}

#[test]
fn a_baseline_of_format_2_accepts_what_it_lists_and_migrates() {
    let workspace = workspace("efb04c0");
    let filters = "'static.hidden/configured-*' static.applied/value-literal";
    let run = format!(
        "hostcheck run flawed:logs-configuration --filter {filters} --baseline baseline.toml"
    );
    workspace.run(&format!("{run} --out out")).gives(0, "Write it again");
    workspace
        .run("hostcheck baseline out/run.json --out baseline.toml && cat baseline.toml")
        .gives(0, "format = 4")
        .gives(0, "TICKET-7")
        .gives(0, "# Until the logger is replaced.");
    workspace.run(&run).gives(0, "as listed").lacks("Write it again");
}

#[rstest]
#[case("Our login is unfinished.", 1)]
#[case("It sent a helper's secret to another origin.", 0)]
fn an_old_entry_that_may_not_have_meant_a_leak_accepts_none(
    #[case] reason: &str,
    #[case] code: i32,
) {
    let (workspace, id) = (Workspace::new(), "scope.origin/oauth-server-other-origin");
    workspace.write(
        "old.toml",
        &format!("format = 2\nscenarios.{id:?} = {{ verdict = 'fail', reason = {reason:?} }}"),
    );
    workspace
        .run(&format!(
            "hostcheck run flawed:sends-headers-everywhere --filter {id} --baseline old.toml"
        ))
        .gives(code, "Baseline: ");
}

#[test]
fn an_adapters_hello_is_understood() {
    let line = std::fs::read_to_string(format!("{FOLDER}/efb04c0/hello.jsonl")).unwrap();
    let hello = hostcheck_protocol::current::Reply::decode(&line).unwrap().hello.unwrap();
    assert_eq!(
        (hello.declaration_fault(), &*hello.declares.helper_word),
        (None, "credential command")
    );
}

#[test]
fn a_trusted_projects_file_is_read() {
    let config = Config::load(&Path::new(FOLDER).join("efb04c0/reference.toml")).unwrap();
    let view = json!(Host::new(config).unwrap().describe("docs").unwrap());
    assert_eq!(view["header_names"], json!(["x-project"]));
}

#[test]
fn a_reference_configuration_loads_with_its_managed_policy() {
    let host = Host::new(Config::load(&Path::new(FOLDER).join("f54bb2f/reference.toml")).unwrap())
        .unwrap();
    let view = |name| json!(host.describe(name).unwrap());
    assert_eq!(view("docs")["header_names"], json!(["x-team"]));
    assert_eq!(view("scanner")["environment"], "builder");
    assert_eq!(view("banned")["enabled"], false);
}

#[rstest]
fn an_audit_log_opens_whole(#[values("f54bb2f", "efb04c0")] release: &str) {
    let workspace = workspace(release);
    let trail = AuditLog::new(workspace.path("audit.jsonl")).read().unwrap();
    let lines: String = trail.records.iter().map(|record| format!("{}\n", json!(record))).collect();

    assert_eq!(lines, std::fs::read_to_string(workspace.path("audit.jsonl")).unwrap());
}
