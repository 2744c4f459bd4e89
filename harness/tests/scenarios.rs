//! Each scenario as a test of the reference. The cases of one host share one run of the binary,
//! and the runs start together, so that their waits overlap.

use std::sync::{Arc, LazyLock};

use hostcheck_protocol::current::Profile;
use hostcheck_reports::{Coverage, Gap, Run, Verdict};
use hostcheck_scenarios::{Requirement, Suite};
use libtest_mimic::{Arguments, Completion, Failed, Trial};

type Covers = fn(&Requirement) -> bool;

const HOSTS: [(&str, Covers); 3] = [
    ("reference", |_| true),
    ("reference:rotating", |requirement| requirement.profile == Profile::Core),
    ("reference:renamed", |requirement| requirement.boundary() == "entitlement"),
];

fn main() {
    let (arguments, suite) = (Arguments::from_args(), Suite::built_in().unwrap());
    let mut trials = Vec::new();
    for (host, covers) in HOSTS {
        let name_of = |id: &str| format!("{host}::{id}");
        let covered = suite.scenarios.iter().filter(|scenario| covers(&scenario.requirement));
        let ids: Vec<_> = covered.map(|scenario| scenario.id.clone()).collect();
        let mut selected = ids.clone();
        selected.retain(|id| !arguments.is_filtered_out(&Trial::test(name_of(id), || Ok(()))));
        let is_wanted = !arguments.list && !selected.is_empty();
        let results = Arc::new(LazyLock::new(move || run(host, &selected)));
        if is_wanted {
            let results = results.clone();
            std::thread::spawn(move || LazyLock::force(&results).complete);
        }
        for id in ids {
            let results = results.clone();
            trials.push(Trial::ignorable_test(name_of(&id), move || passed(&results, &id)));
        }
    }
    libtest_mimic::run(&arguments, trials).exit();
}

fn run(host: &str, ids: &[String]) -> Run {
    let out = tempfile::tempdir().unwrap();
    let words = ["run", host, "--out", out.path().to_str().unwrap(), "--filter"];
    let words = words.into_iter().chain(ids.iter().map(String::as_str));
    let command = duct::cmd(env!("CARGO_BIN_EXE_hostcheck"), words);
    let said = command.stderr_to_stdout().unchecked().read().unwrap();
    Run::load(&out.path().join("run.json")).expect(&said)
}

/// It does not speak the old HTTP+SSE transport, has no command that removes a server, and leaves
/// a stdio server that has exited, and the listener for a login's answer, to the application.
const LACKED: [&str; 10] = [
    "oauth.callback/address",
    "oauth.callback/markup-in-",
    "/legacy-",
    "-remove-server",
    "oauth.logout/removed-last",
    "scope.stdio-environment/after-exit",
    "static.stdio-variable/given-again",
    "static.stdio-variable/second-start",
    "static.withdrawn/by-command",
    "static.withdrawn/stdio-started-again",
];

fn passed(run: &Run, id: &str) -> Result<Completion, Failed> {
    if let Some(finding) = run.findings.iter().find(|finding| finding.scenarios.contains(id)) {
        return Err(
            format!("{}: {}\nrerun: {}", finding.requirement, finding.seen, finding.rerun).into()
        );
    }
    // It has one mode, and its project file holds only servers.
    if id.starts_with("project.") && run.coverage.get(id) == Some(&Coverage::DoesNotApply) {
        return Ok(Completion::ignored_with("It does not apply."));
    }
    let result = run.scenarios.iter().find(|result| result.id == id).ok_or("it did not run")?;
    match result.verdict {
        Verdict::Pass => Ok(Completion::Completed),
        Verdict::Unsupported
            if LACKED.iter().any(|part| id.contains(part))
                && result.gap == Some(Gap::HostLacks) =>
        {
            Ok(Completion::ignored_with(result.sentence()))
        }
        // Elsewhere the reference cannot be given a test authority, or a signal.
        Verdict::Unsupported if !cfg!(target_os = "linux") => {
            Ok(Completion::ignored_with(result.sentence()))
        }
        other => Err(format!("{other}: {:?}\nrerun: {}", result.cause, result.rerun).into()),
    }
}
