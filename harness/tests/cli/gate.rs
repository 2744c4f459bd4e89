//! Baselines, shards and diffs, as a CI job uses them.

use crate::Workspace;

const FAILING: &str = "hostcheck run flawed:parses-into-map --filter ownership.duplicates";
const FIXED: &str = "hostcheck run flawed:none --filter ownership.duplicates";

#[test]
fn a_baseline_accepts_exactly_what_it_lists() {
    let workspace = Workspace::new();
    workspace.run(&format!("{FAILING} --out out")).gives(1, "1 pass, 4 fail");
    workspace.run("hostcheck baseline out/run.json > known.toml").gives(0, "");

    workspace.run(&format!("{FAILING} --baseline known.toml")).gives(0, "1 fault: 1 low");
    workspace.run(&format!("{FAILING} --baseline known.toml --shard 1/2")).gives(0, "as listed");
    workspace
        .run(&format!("{FIXED} --baseline known.toml"))
        .gives(1, "no longer happens")
        .gives(1, "it is for the host `flawed:parses-into-map`");
    workspace
        .run(&format!(
            "sed 's/.name-exact.,//' known.toml > less.toml; {FAILING} --baseline less.toml"
        ))
        .gives(1, "a new low finding for ownership.duplicates, in ownership.duplicates/name-exact");
    workspace
        .run(&format!(
            "sed s/name-exact/gone/ known.toml > odd.toml; {FAILING} --baseline odd.toml"
        ))
        .gives(1, "does not exist, ownership.duplicates/gone");
}

#[test]
fn diff_fails_on_a_regression_and_not_on_a_fix() {
    let workspace = Workspace::new();
    workspace.run(&format!("{FAILING} --out bad; {FIXED} --out good")).gives(0, "");
    workspace.run("hostcheck diff good/run.json bad/run.json").gives(1, "Regressions (1)");
    workspace.run("hostcheck diff bad/run.json good/run.json").gives(0, "Fixes (1)");
}

#[test]
fn shards_merge_into_the_whole_run() {
    let workspace = Workspace::new();
    workspace
        .run(&format!("{FAILING} --shard 1/2 --out 1; {FAILING} --shard 2/2 --out 2"))
        .gives(1, "");
    workspace.run("hostcheck report 1/run.json --out all").gives(2, "shard 2/2");
    workspace
        .run("hostcheck report 1/run.json 2/run.json --out all")
        .gives(0, "1 fault: 1 low. Scenarios: 1 pass, 4 fail.");
    assert_eq!(workspace.record("all").scenarios.len(), 5);
    let gate = "hostcheck report 1/run.json 2/run.json --out all --baseline known.toml";
    workspace
        .run(&format!("hostcheck baseline 1/run.json --out known.toml && {gate}"))
        .gives(1, "a new low finding");
    workspace
        .run(&format!("hostcheck baseline 2/run.json --out known.toml && {gate}"))
        .gives(0, "as listed");
}

#[test]
fn reports_are_made_again_from_the_record_alone() {
    let workspace = Workspace::new();
    let again =
        "hostcheck report out/run.json --out again && cp out/run.json again && diff -r out again";
    workspace.run(&format!("{FAILING} --out out; {again}")).gives(0, "");
}

#[test]
fn a_filtered_record_counts_the_scenarios_that_it_left_out() {
    let workspace = Workspace::new();
    workspace.run(&format!("{FIXED} --out out && cat out/report.md")).gives(0, "| ◐ partial |");
    let catalogue = workspace.record("out").catalogue;
    assert!(catalogue.len() > 1 && catalogue.iter().all(|info| info.scenarios > 0));
    workspace.run(&format!("{FIXED}/name-exact --out one")).gives(0, "");
    let one = workspace.record("one");
    assert_eq!(one.requirements["ownership.duplicates"], hostcheck_reports::Verdict::Partial);
    assert_eq!(
        one.coverage["ownership.duplicates/name-escaped"],
        hostcheck_reports::Coverage::NotChosen
    );
}

#[test]
fn less_coverage_passes_no_gate() {
    let workspace = Workspace::new();
    workspace.write(
        "fewer",
        r#"hostcheck adapter flawed none | sed -u 's/"profiles":[^]]*/"profiles":["core"/'"#,
    );
    let run = "hostcheck run --filter ownership.duplicates";
    workspace
        .run(&format!("{FIXED} --out all && hostcheck baseline all/run.json > known.toml"))
        .gives(0, "");
    workspace
        .run(&format!("{run} --baseline known.toml --out core -- sh fewer"))
        .gives(1, "no longer claims the profile `strict`");
    workspace.run("hostcheck diff all/run.json core/run.json").gives(1, "the profile `strict`");

    workspace
        .run(&format!("{FIXED} --shard 1/2 --out half; hostcheck diff all/run.json half/run.json"))
        .gives(1, "No longer run");
    let empty = hostcheck_reports::Run { scenarios: Vec::new(), ..workspace.record("all") };
    empty.save(&workspace.path("empty")).unwrap();
    workspace.run("hostcheck diff all/run.json empty/run.json").gives(2, "holds no scenario");
    workspace.run("hostcheck baseline empty/run.json").gives(2, "holds no scenario");
}
