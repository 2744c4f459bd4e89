//! The search for secrets in every trial, as a user meets it.

use hostcheck_reports::current::Verdict;
use rstest::rstest;

use crate::{Desk, QUICK};

/// The reference behind a wrapper that does `deed` in its home, and has the request in `$line`.
fn desk_where_adapter(deed: &str) -> Desk {
    let desk = Desk::new();
    let script = format!(
        "read -r line\n(cd \"$HOME\"; {deed})\n(printf '%s\\n' \"$line\"; cat) | hostcheck adapter reference"
    );
    desk.write("adapter", &script);
    desk
}

fn failed(desk: &Desk) -> Vec<String> {
    let results = desk.record("out").scenarios.into_iter();
    results.filter(|result| result.verdict != Verdict::Pass).map(|result| result.id).collect()
}

#[test]
fn a_leak_in_one_unrelated_scenario_is_charged_to_its_own_requirement_alone() {
    let desk = Desk::new();
    let run = "hostcheck run flawed:quotes-long-values --filter ownership.ordinary-output";
    desk.run(&format!("{run} --out out"))
        .gives(1, "passed, but a leak was seen")
        .gives(1, "case     ownership.ordinary-output/long-token");
    assert_eq!(failed(&desk), ["observability.values-hidden/watch:stderr"]);
    desk.run(&format!(
        "hostcheck baseline out/run.json > known.toml && {run} --baseline known.toml"
    ))
    .gives(0, "as listed");
}

#[test]
fn a_leak_in_every_trial_is_one_finding_also_across_shards() {
    let desk = Desk::new();
    let run = "hostcheck run flawed:logs-command --filter ownership.duplicates";
    desk.run(&format!("{run} --shard 1/2 --out 1; {run} --shard 2/2 --out 2")).gives(1, "");
    desk.run("hostcheck report 1/run.json 2/run.json --out out").gives(0, "");
    assert_eq!(failed(&desk), ["observability.command-redacted/watch:file"]);
}

#[test]
fn a_leak_outside_the_profiles_of_the_run_is_shown_too() {
    let desk = Desk::new();
    let run =
        "hostcheck run flawed:logs-configuration --profile core --filter ownership.replaces-static";
    desk.run(&format!("{run} --out out")).gives(1, "It put {secret-static} on stderr");
    assert_eq!(failed(&desk), ["static.hidden/watch:stderr"]);
}

#[rstest]
#[case::named_like_no_log(r#"echo "$line" > copy.json"#)]
#[case::packed(r#"echo "$line" | gzip > copy"#)]
fn a_file_that_the_adapter_does_not_name_is_no_configuration(#[case] deed: &str) {
    desk_where_adapter(deed)
        .run(&format!("hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(1, "observability.command-redacted/watch:file");
}

#[rstest]
#[case::configuration("settings.json", 0)]
#[case::log("start.log", 1)]
fn without_the_adapters_word_the_configuration_is_guessed(#[case] file: &str, #[case] code: i32) {
    let desk = Desk::new();
    desk.write("adapter", &format!("read -r line; echo \"$line\" > \"$HOME/{file}\"\n(printf '%s\\n' \"$line\"; cat) | hostcheck adapter flawed none"));
    desk.run(&format!("hostcheck run --filter {QUICK} -- sh adapter")).gives(code, "1 pass");
}

#[cfg(target_os = "linux")]
#[rstest]
#[case::sparse("truncate -s 200G db; mkfifo pipe; ln -s . loop", 0, "1 pass")]
#[case::too_large(
    "case $line in *configure*) head -c 70000000 /dev/zero | gzip -1 > db;; esac",
    1,
    "left something out"
)]
fn the_search_is_bounded_and_says_what_it_left_out(
    #[case] deed: &str,
    #[case] code: i32,
    #[case] text: &str,
) {
    desk_where_adapter(deed)
        .run("hostcheck run --filter observability.values-hidden/valid -- sh adapter")
        .gives(code, text);
}
