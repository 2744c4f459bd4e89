//! Each row of `ways.toml` is one thing that a program does, and the result that a run must have.
//! Every row runs as the tests' own user, and again as an ordinary user who gets no namespace.

use std::path::Path;

use hostcheck_reports::{Run, UnseenCause, Verdict, WayOut};
use libtest_mimic::{Arguments, Completion, Failed, Trial};
use serde::Deserialize;

const BINARY: &str = env!("CARGO_BIN_EXE_hostcheck");
const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ways_out");
/// Many rows wait for a grace to pass, and use no core meanwhile.
const THREADS: usize = 6;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Row {
    /// Python, which `adapter.py` runs.
    #[allow(dead_code, reason = "the adapter reads it")]
    code: String,
    /// The operation after which it runs.
    #[serde(default)]
    after: Option<String>,
    /// By default one in which nothing fails.
    scenario: Option<String>,
    /// Python that the machine must be able to run, or the row is skipped.
    needs: Option<String>,
    /// The way out, and a part of the place.
    leaks: Option<(WayOut, String)>,
    /// The requirement, for a fault that is no leak.
    breaks: Option<String>,
    unseen: Option<UnseenCause>,
    error: Option<String>,
}

fn main() {
    let text = std::fs::read_to_string(Path::new(FOLDER).join("ways.toml")).unwrap();
    let rows: std::collections::BTreeMap<String, Row> = toml::from_str(&text).unwrap();
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(THREADS);
    let mut trials = Vec::new();
    for (name, row) in rows {
        for machine in ["own", "confined"] {
            let (name, row) = (name.clone(), row.clone());
            trials.push(Trial::ignorable_test(format!("{name}::{machine}"), move || {
                check(&name, &row, machine)
            }));
        }
    }
    libtest_mimic::run(&arguments, trials).exit();
}

fn check(name: &str, row: &Row, machine: &str) -> Result<Completion, Failed> {
    if !cfg!(target_os = "linux") {
        return Ok(Completion::ignored_with("only Linux has a tap"));
    }
    let folder = tempfile::tempdir()?;
    let [machine_py, adapter] = ["machine.py", "adapter.py"].map(|file| format!("{FOLDER}/{file}"));
    // The system's own Python first: a version manager's launcher is slow, and needs the user's home.
    let path = format!("/usr/bin:{}", std::env::var("PATH")?);
    let on_machine = |words: &[&str]| {
        let words = [&["-ISB", &machine_py, machine], words].concat();
        let command =
            duct::cmd("python3", words).dir(folder.path()).env("PATH", &path).stdin_null();
        command.stderr_to_stdout().stdout_capture().unchecked().run()
    };
    let can = |code| on_machine(&["python3", "-c", code]).is_ok_and(|ran| ran.status.success());
    if row.needs.as_deref().is_some_and(|code| !can(code)) {
        return Ok(Completion::ignored_with("this machine cannot do that"));
    }
    let filter = match (row.scenario.as_deref(), row.after.as_deref()) {
        (Some(scenario), _) => scenario,
        (_, Some("log_in")) => "oauth.storage/after-login",
        _ => "static.hidden/configured-literal",
    };
    let words = [
        BINARY, "run", "--out", "out", "--filter", filter, "--", "python3", "-ISB", &adapter,
        BINARY, name,
    ];
    let ran = on_machine(&words)?;
    if !folder.path().join("machine-is-ready").exists() {
        return Ok(Completion::ignored_with("this machine allows no namespace in which to try it"));
    }
    let said = String::from_utf8_lossy(&ran.stdout);
    let run = Run::load(&folder.path().join("out/run.json"))
        .map_err(|error| format!("{error:#}\n{said}"))?;

    let is_expected = |finding: &hostcheck_reports::Finding| {
        row.leaks.as_ref().is_some_and(|(way, place)| {
            finding.way_out == Some(*way)
                && finding.place.as_deref().unwrap_or_default().contains(place)
        })
    };
    let (code, has_right_result) = match row {
        Row { leaks: Some(_), .. } => (1, run.findings.iter().any(is_expected)),
        Row { breaks: Some(id), .. } => {
            (1, run.findings.iter().any(|finding| finding.requirement == *id))
        }
        Row { error: Some(cause), .. } => (2, run.scenarios[0].sentence().contains(cause)),
        _ => (
            i32::from(row.unseen.is_some()),
            run.findings.is_empty() && run.scenarios[0].verdict == Verdict::Pass,
        ),
    };
    let unseen = Vec::from_iter(run.all_unseen().into_iter().map(|unseen| unseen.cause));
    if ran.status.code() == Some(code) && has_right_result && unseen == Vec::from_iter(row.unseen) {
        Ok(Completion::Completed)
    } else {
        Err(format!("{}\n{said}", ran.status).into())
    }
}
