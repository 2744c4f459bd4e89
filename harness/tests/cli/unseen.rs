//! What could not be searched is never a green run by default.

use crate::{Workspace, adapter_that};

const RUN: &str = "hostcheck run --filter static.hidden/configured-literal";

fn pinning_at(name: &str) -> String {
    let pinned = format!(
        "curl -s -o /dev/null -m 20 --cacert /dev/stdin --capath /nowhere https://{name}.invalid/ < other.pem"
    );
    adapter_that(&format!("case $line in *configure*) {pinned};; esac"))
}

#[test]
fn a_baseline_accepts_one_unseen_place_and_no_other() {
    let workspace = Workspace::new();
    workspace.write("other.pem", hostcheck_mocks::current::authority_pem());
    workspace.write("adapter", &pinning_at("first"));
    workspace
        .run(&format!("{RUN} --out out -- sh adapter"))
        .gives(1, "Scenarios: 1 pass")
        .gives(1, "Not searched for secrets: what the host meant to send to first.invalid");
    workspace.run("cat out/junit.xml").gives(0, r#"failures="1""#);
    workspace.run("hostcheck baseline out/run.json --out known.toml").gives(0, "");
    workspace.run(&format!("{RUN} --baseline known.toml -- sh adapter")).gives(0, "as listed");
    workspace.write("adapter", &pinning_at("second"));
    workspace.run(&format!("{RUN} --baseline known.toml -- sh adapter")).gives(1, "second.invalid");
}

/// A process can be under one tap only, so a run inside a run has none.
#[test]
fn a_machine_that_allows_no_tap_is_red() {
    let workspace = Workspace::new();
    let inner = format!("{RUN} --unsealed > said; echo exit $? >> said");
    workspace.write(
        "adapter",
        &format!("[ -e said ] || {{ {inner}; }}; exec hostcheck adapter reference"),
    );
    workspace
        .run(&format!("{RUN} -- sh adapter; cat said"))
        .gives(0, "does not let hostcheck record")
        .gives(0, "exit 1");
}

#[test]
fn a_run_that_is_not_sealed_says_what_it_gave_up() {
    Workspace::new()
        .run(&format!("{RUN} --unsealed --out out && cat out/report.md"))
        .gives(0, "Not fully searched");
}
