//! Every output tells every finding, and an entry is enough to act on.

use std::collections::BTreeSet;

use rstest::rstest;

use crate::Workspace;

const SEVERAL_CAUSES: &str = "flawed:configured-headers-as-defaults --filter 'static.redirect/call-30*' 'static.origin/oauth*origin*'";

/// Letters and digits alone, which no output's escaping changes.
fn words_of(text: &str) -> String {
    let text = ["&#39;", "&apos;", "<code>", "</code>"]
        .iter()
        .fold(text.to_owned(), |text, mark| text.replace(mark, ""));
    text.chars().filter(char::is_ascii_alphanumeric).collect()
}

#[rstest]
#[case(SEVERAL_CAUSES)]
#[case("flawed:logs-failed-connection --filter 'static.hidden/closed*' static.url")]
#[case("flawed:quotes-long-values --filter ownership.ordinary-output")]
#[case("flawed:parses-into-map --filter ownership.duplicates")]
fn each_finding_is_in_each_output_with_its_own_count_and_shows_again(#[case] words: &str) {
    let workspace = Workspace::new();
    let terminal =
        workspace.run(&format!("hostcheck run {words} --out out")).gives(1, "").said.clone();
    let files = ["report.md", "report.html", "junit.xml"]
        .map(|name| std::fs::read_to_string(workspace.path("out").join(name)).unwrap());
    for finding in workspace.record("out").findings {
        let sentence = finding.sentence();
        assert!(sentence.contains(&format!("({} case", finding.scenarios.len())));
        for output in files.iter().chain([&terminal]) {
            assert!(
                words_of(output).contains(&words_of(&sentence)),
                "{sentence} is not in:\n{output}"
            );
        }
        workspace.run(&format!("{} --out again", finding.rerun)).gives(1, "");
        assert!(
            workspace.record("again").findings.iter().any(|again| again.cause() == finding.cause()),
            "{}",
            finding.rerun
        );
    }
}

#[test]
fn one_cause_is_one_entry_that_holds_what_an_advisory_needs() {
    let workspace = Workspace::new();
    workspace
        .run(&format!("hostcheck run {SEVERAL_CAUSES} --out out"))
        .gives(1, "2 faults: 2 medium.");
    let findings = workspace.record("out").findings;
    let redirected = findings.iter().filter(|finding| finding.requirement == "static.redirect");
    let cases = BTreeSet::from_iter(redirected.flat_map(|finding| &finding.scenarios)).len();
    let report = workspace.run("cat out/report.md");
    for part in [
        &format!("A server's redirect takes your secrets to another site. ({cases} cases)"),
        "**Set off by:** The server answers a tool call with 30",
        "**If you make it:** Do not follow",
        "**If you use this host:** Put the bridge in between",
        "**Basis:** No standard forbids it, but it has counted as a vulnerability.",
        "https://github.com/advisories/GHSA-6prh-2h8m-c8cw",
        "RFC 9110 15.4; CWE-200",
        "server → host: answers 30",
        "\"url\": \"{origin}/s1/mcp\"",
    ] {
        report.gives(0, part);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_is_weighed_by_its_mode_and_by_whether_it_stays() {
    Workspace::new()
        .run("hostcheck run flawed:stores-logins-openly --filter oauth.storage/after-login --out out; cat out/report.md")
        .gives(0, "It writes a login's secrets to a file that other users of the machine can read (mode 0644)")
        .gives(0, "The file has mode 0644. It was still there at the end.");
}

#[rstest]
#[case("flawed:follows-every-redirect --filter scope.redirect-cross-origin/call-307")]
#[case("flawed:logs-failed-connection --filter observability.values-hidden/closed-port")]
#[case("flawed:does-nothing --filter scope.redirect-cross-origin/call-307")]
fn one_scenario_prints_at_most_25_lines(#[case] words: &str) {
    let ran = Workspace::new().run(&format!("hostcheck run {words} --out out"));
    assert!(ran.gives(1, "rerun").said.lines().count() <= 25, "{}", ran.said);
}

#[test]
fn the_matrix_tells_a_fault_from_what_was_not_tested() {
    let workspace = Workspace::new();
    for flaw in ["ignores-scheme", "none"] {
        workspace.run(&format!(
            "hostcheck run flawed:{flaw} --filter 'scope.origin/*scheme' --out {flaw}"
        ));
    }
    let ran = workspace.run(
        "hostcheck report ignores-scheme/run.json none/run.json --out both && cat both/report.md",
    );
    ran.gives(0, "` | **medium** | not tested |")
        .gives(0, "` | not seen; ")
        .gives(0, "The hosts are not ranked");
}

#[rstest]
#[case::dropped("strips-well-known-headers", true)]
#[case::carried("follows-every-redirect", false)]
fn authorization_is_advised_only_if_it_was_seen_to_stay(
    #[case] flaw: &str,
    #[case] is_advised: bool,
) {
    let workspace = Workspace::new();
    let filters = "static.redirect/call-307-literal 'static.redirect/authorization*'";
    let ran = workspace.run(&format!("hostcheck run flawed:{flaw} --filter {filters}"));
    assert_eq!(
        ran.gives(1, "as user").said.contains("put the key in `Authorization`"),
        is_advised,
        "{}",
        ran.said
    );
}

#[test]
fn the_bridge_is_not_advised_for_the_key_of_a_stdio_server() {
    let ran = Workspace::new().run("hostcheck run flawed:shares-variables --filter static.stdio-*");
    assert!(!ran.gives(1, "Keep a stdio server's key").said.contains("bridge"), "{}", ran.said);
}

#[test]
fn a_sample_has_one_scenario_of_each_requirement_and_is_no_whole_run() {
    let workspace = Workspace::new();
    workspace.run("hostcheck run flawed:none --profile static --sample --out out").gives(0, "");
    let run = workspace.record("out");
    assert!(
        run.scenarios.len() > 5 && run.scenarios.len() == run.requirements.len() && !run.is_whole()
    );
}

#[test]
fn the_matrix_counts_no_scenario_for_a_tool_server_as_untested() {
    let workspace = Workspace::new();
    for (host, out) in [("reference", "a"), ("flawed:none", "b")] {
        workspace.run(&format!("hostcheck run {host} --profile static --filter static.applied/value-literal --out {out}"));
    }
    let coverage = workspace.record("a").coverage;
    let open = Vec::from_iter(coverage.iter().filter(|(_, row)| row.is_open()));
    let for_hosts = open.iter().filter(|(id, _)| !id.starts_with("consumer.")).count();
    assert!(for_hosts < open.len());
    workspace
        .run("hostcheck report a/run.json b/run.json --out out && cat out/report.html")
        .gives(0, &format!("Untested, of those that apply: {for_hosts}."));
}
