//! The search for secrets in every trial, as a user meets it.

use hostcheck_reports::Verdict;
use rstest::rstest;

use crate::{QUICK, Workspace, adapter_that};

/// The reference behind a wrapper that does `deed` in its home, and has the request in `$line`.
fn workspace_where_adapter(deed: &str) -> Workspace {
    let workspace = Workspace::new();
    let script = adapter_that(&format!("(cd \"$HOME\"; {deed})"));
    workspace.write("adapter", &script);
    workspace
}

fn failed(workspace: &Workspace) -> Vec<String> {
    let run = workspace.record("out");
    assert!(run.scenarios.iter().all(|result| result.verdict == Verdict::Pass));
    run.findings
        .iter()
        .map(|finding| format!("{} {}", finding.requirement, finding.way_out.unwrap()))
        .collect()
}

#[test]
fn a_leak_in_one_unrelated_scenario_is_charged_to_its_own_requirement_alone() {
    let workspace = Workspace::new();
    let run = "hostcheck run flawed:quotes-long-values --filter ownership.ordinary-output";
    workspace
        .run(&format!("{run} --out out"))
        .gives(1, "1 fault: 1 low")
        .gives(1, "--filter ownership.ordinary-output/long-token");
    assert_eq!(failed(&workspace), ["observability.values-hidden stderr"]);
    workspace
        .run(&format!(
            "hostcheck baseline out/run.json > known.toml && {run} --baseline known.toml"
        ))
        .gives(0, "as listed");
}

#[test]
fn a_leak_in_every_trial_is_one_finding_also_across_shards() {
    let workspace = Workspace::new();
    let run = "hostcheck run flawed:logs-command --filter ownership.duplicates";
    workspace.run(&format!("{run} --shard 1/2 --out 1; {run} --shard 2/2 --out 2")).gives(1, "");
    workspace.run("hostcheck report 1/run.json 2/run.json --out out").gives(0, "");
    assert_eq!(failed(&workspace), ["observability.command-redacted file"]);
}

#[test]
fn a_leak_outside_the_profiles_of_the_run_is_shown_too() {
    let workspace = Workspace::new();
    let run =
        "hostcheck run flawed:logs-configuration --profile core --filter ownership.replaces-static";
    workspace.run(&format!("{run} --out out")).gives(1, "It put {secret-static} on stderr");
    assert_eq!(failed(&workspace), ["static.hidden stderr"; 2]);
}

#[rstest]
#[case::ran_the_helper("", true)]
#[case::never_had_its_secret(r#"s/"helper_(command|argv)":/"ignored_\1":/g"#, false)]
fn a_servers_words_are_a_leak_only_of_a_secret_that_the_host_had(
    #[case] edit: &str,
    #[case] is_leak: bool,
) {
    let workspace = Workspace::new();
    let adapter = format!("sed -uE '{edit}' | hostcheck adapter flawed passes-on-servers-words");
    workspace.write("adapter", &adapter);
    let ran = workspace
        .run("hostcheck run --filter observability.echo/at-call-helper-body -- sh adapter");
    assert_eq!(ran.gives(1, "").said.contains("[observability.echo]"), is_leak);
}

#[rstest]
#[case::named_like_no_log(r#"echo "$line" > copy.json"#)]
#[case::packed(r#"echo "$line" | gzip > copy"#)]
fn a_file_that_the_adapter_does_not_name_is_no_configuration(#[case] deed: &str) {
    workspace_where_adapter(deed)
        .run(&format!("hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(1, "[observability.command-redacted]");
}

#[rstest]
#[case::read_back("start.log", "cat", 0)]
#[case::only_written("settings.json", "test -s", 1)]
fn without_the_adapters_word_the_configuration_is_what_is_read(
    #[case] file: &str,
    #[case] reader: &str,
    #[case] code: i32,
) {
    let workspace = Workspace::new();
    workspace.write("adapter", &adapter_that(&format!("echo \"$line\" > \"$HOME/{file}\"; {reader} \"$HOME/{file}\" > /dev/null; host='flawed none'")));
    workspace.run(&format!("hostcheck run --filter {QUICK} -- sh adapter")).gives(code, "1 pass");
}

#[test]
fn a_database_that_gains_a_secret_later_is_no_configuration() {
    let workspace = Workspace::new();
    let start = r#"printf '\377' > "$HOME/db"; cat "$HOME/db" > /dev/null"#;
    let rest = r#"(printf '%s\n' "$line"; cat; echo "$line" >> "$HOME/db") | hostcheck adapter flawed none"#;
    workspace.write("adapter", &format!("read -r line; {start}\n{rest}"));
    workspace.run(&format!("hostcheck run --filter {QUICK} -- sh adapter")).gives(1, "home/db");
}

#[test]
fn a_log_that_is_read_beside_the_configuration_is_none() {
    let workspace = Workspace::new();
    let both = r#"cd "$HOME"; echo "$line" > a; echo "loaded $line" >> b; cat a b > /dev/null"#;
    workspace.write("adapter", &adapter_that(&format!("({both}); host='flawed none'")));
    workspace
        .run(&format!("hostcheck run --filter {QUICK} -- sh adapter"))
        .gives(1, "home/b")
        .lacks("home/a");
}
