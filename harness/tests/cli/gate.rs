//! Baselines, shards and diffs, as a CI job uses them.

use crate::Desk;

const FAILING: &str = "hostcheck run flawed:parses-into-map --filter ownership.duplicates";
const FIXED: &str = "hostcheck run flawed:none --filter ownership.duplicates";

#[test]
fn a_baseline_accepts_exactly_what_it_lists() {
    let desk = Desk::new();
    desk.run(&format!("{FAILING} --out out")).gives(1, "1 pass, 3 fail");
    desk.run("hostcheck baseline out/run.json > known.toml").gives(0, "");

    desk.run(&format!("{FAILING} --baseline known.toml")).gives(0, "core      failed");
    desk.run(&format!("{FAILING} --baseline known.toml --shard 1/2")).gives(0, "as listed");
    desk.run(&format!("{FIXED} --baseline known.toml"))
        .gives(1, "now passes")
        .gives(1, "it is for the host `flawed:parses-into-map`");
    desk.run(&format!("sed /name-exact/d known.toml > less.toml; {FAILING} --baseline less.toml"))
        .gives(1, "name-exact is `fail`, and the baseline does not list it");
    desk.run(&format!(
        "sed s/name-exact/gone/ known.toml > odd.toml; {FAILING} --baseline odd.toml"
    ))
    .gives(1, "gone names no scenario");
}

#[test]
fn diff_fails_on_a_regression_and_not_on_a_fix() {
    let desk = Desk::new();
    desk.run(&format!("{FAILING} --out bad; {FIXED} --out good")).gives(0, "");
    desk.run("hostcheck diff good/run.json bad/run.json").gives(1, "Regressions (3)");
    desk.run("hostcheck diff bad/run.json good/run.json").gives(0, "Fixes (3)");
}

#[test]
fn shards_merge_into_the_whole_run() {
    let desk = Desk::new();
    desk.run(&format!("{FAILING} --shard 1/2 --out 1; {FAILING} --shard 2/2 --out 2")).gives(1, "");
    desk.run("hostcheck report 1/run.json --out all").gives(2, "shard 2/2");
    desk.run("hostcheck report 1/run.json 2/run.json --out all").gives(0, "report.html");
    assert_eq!(desk.record("all").scenarios.len(), 4);
}

#[test]
fn reports_are_made_again_from_the_record_alone() {
    let desk = Desk::new();
    let again =
        "hostcheck report out/run.json --out again && cp out/run.json again && diff -r out again";
    desk.run(&format!("{FAILING} --out out; {again}")).gives(0, "");
}

#[test]
fn a_filtered_record_counts_the_scenarios_that_it_left_out() {
    let desk = Desk::new();
    desk.run(&format!("{FIXED} --out out")).gives(0, "core      partial");
    let catalogue = desk.record("out").catalogue;
    assert!(catalogue.len() > 1 && catalogue.iter().all(|info| info.scenarios > 0));
}

#[test]
fn less_coverage_passes_no_gate() {
    let desk = Desk::new();
    desk.write(
        "fewer",
        r#"hostcheck adapter flawed none | sed -u 's/"profiles":[^]]*/"profiles":["core"/'"#,
    );
    let run = "hostcheck run --filter ownership.duplicates";
    desk.run(&format!("{FIXED} --out all && hostcheck baseline all/run.json > known.toml"))
        .gives(0, "");
    desk.run(&format!("{run} --baseline known.toml --out core -- sh fewer"))
        .gives(1, "no longer claims the profile `strict`");
    desk.run("hostcheck diff all/run.json core/run.json").gives(1, "the profile `strict`");

    desk.run(&format!("{FIXED} --shard 1/2 --out half; hostcheck diff all/run.json half/run.json"))
        .gives(1, "No longer run (2)");
    let empty = hostcheck_reports::current::Run { scenarios: Vec::new(), ..desk.record("all") };
    empty.save(&desk.path("empty")).unwrap();
    desk.run("hostcheck diff all/run.json empty/run.json").gives(2, "holds no scenario");
    desk.run("hostcheck baseline empty/run.json").gives(2, "holds no scenario");
}
