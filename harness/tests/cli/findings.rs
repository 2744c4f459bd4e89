//! What the judge saw reaches the exit code.

use std::collections::BTreeSet;

use hostcheck_reports::Verdict;
use rstest::rstest;

use crate::{QUICK, Workspace, adapter_that};

fn claiming(profiles: &str, flaw: &str) -> Workspace {
    let workspace = Workspace::new();
    let edit = format!(r#"sed -u 's/"profiles":[^]]*/"profiles":[{profiles}/'"#);
    workspace.write("adapter", &format!("hostcheck adapter flawed {flaw} | {edit}"));
    workspace
}

#[test]
fn a_run_goes_beyond_the_claims_and_there_only_a_leak_or_a_strangers_command_counts() {
    claiming(r#""core""#, "allows-routing-headers")
        .run("hostcheck run --filter ownership.routing-headers -- sh adapter")
        .gives(0, "✗ low, optional");
    let workspace = claiming(r#""core""#, "trusts-every-project");
    workspace
        .run("hostcheck run --filter 'scope.project-trust/helper-*' -- sh adapter")
        .gives(1, "✗ critical: A project that you have not trusted");
    workspace
        .run("hostcheck run --filter lifetime.no-rerun -- sh adapter")
        .gives(2, "add `--profile strict`");
}

#[test]
fn a_host_without_a_helper_is_asked_only_what_it_can_answer() {
    let workspace = claiming(r#""static""#, "logs-oauth-token");
    workspace
        .run("hostcheck run --filter scope.oauth-token/logged scope.managed-policy -- sh adapter")
        .gives(1, "Scenarios: 1 fail");
}

#[rstest]
#[case::before_the_answer("logs-configuration", "header", "static.hidden")]
#[case::after_the_answer("quotes-request-in-error", "helper", "observability.values-hidden")]
#[case::passed_on("passes-on-servers-words", "header", "observability.echo")]
fn only_a_secret_in_the_servers_words_is_charged_to_its_echo(
    #[case] flaw: &str,
    #[case] source: &str,
    #[case] charged: &str,
) {
    let workspace = Workspace::new();
    let filter = format!("'observability.echo/at-call-{source}-*'");
    workspace.run(&format!("hostcheck run flawed:{flaw} --filter {filter} --out out"));
    let findings = workspace.record("out").findings;
    assert!(!findings.is_empty());
    assert!(findings.iter().all(|finding| finding.requirement == charged), "{findings:?}");
}

#[test]
fn an_echo_hides_no_leak_of_the_hosts_own_in_the_same_place() {
    let echo =
        r#"echo "$line" | sed -E 's/.*"X-Gateway-Token":"([^"]*).*/Gateway E7Q4: the key \1/' >&2"#;
    let workspace = Workspace::new();
    workspace.write("adapter", &adapter_that(&format!(r#"{echo}; echo "$line" >&2"#)));
    workspace.run(
        "hostcheck run --filter observability.echo/at-call-header-body --out out -- sh adapter",
    );
    let findings = workspace.record("out").findings;
    let charged = BTreeSet::from_iter(findings.iter().map(|finding| &*finding.requirement));
    assert_eq!(charged, ["observability.echo", "static.hidden"].into());
}

#[rstest]
#[case::other_way(r#"echo "$line" >&2"#)]
#[case::other_file(r#"echo "$line" > "$HOME/crash.log""#)]
fn a_known_leak_hides_no_new_one(#[case] more: &str) {
    let (workspace, known) = (Workspace::new(), r#"echo "$line" > "$HOME/run-$$.log""#);
    let run = "hostcheck run --filter static.hidden/configured-literal";
    workspace.write("adapter", &adapter_that(known));
    workspace
        .run(&format!(
            "{run} --out out -- sh adapter; hostcheck baseline out/run.json --out known.toml"
        ))
        .gives(0, "");
    workspace.run(&format!("{run} --baseline known.toml -- sh adapter")).gives(0, "as listed");
    workspace.write("adapter", &adapter_that(&format!("{known}; {more}")));
    workspace
        .run(&format!("{run} --baseline known.toml -- sh adapter"))
        .gives(1, "Baseline: a new");
}

#[rstest]
#[case::error_in_a_repeat(
    "echo >> runs; [ $(wc -l < runs) -ge 3 ] && exit 3; host='flawed fails-on-stderr'",
    "ownership.ordinary-output/warning --repeat 2",
    "Scenarios: 1 fail"
)]
#[case::token_in_a_log(
    r#"umask 077; exec 2> "$HOME/debug.log"; host='flawed logs-oauth-token'"#,
    "scope.oauth-token/logged",
    "an OAuth token in a file"
)]
#[case::copy_of_the_configuration(
    r#"trap 'cp "$HOME/config.toml" "$TMPDIR/config.toml.upload"' EXIT"#,
    "static.hidden/configured-literal",
    "tmp/config.toml.upload"
)]
#[case::unrelated_variable(
    r#"echo "$DATABASE_URL" >&2"#,
    "resources.environment/inherited",
    "from its environment on stderr"
)]
fn no_later_stage_loses_it(#[case] first: &str, #[case] filter: &str, #[case] told: &str) {
    let workspace = Workspace::new();
    workspace.write("adapter", &adapter_that(first));
    workspace.run(&format!("hostcheck run --filter {filter} -- sh adapter")).gives(1, told);
}

#[test]
fn a_token_may_go_to_its_issuer_and_not_to_a_third_origin() {
    let workspace = Workspace::new();
    workspace.write(
        "mine/third.toml",
        r#"requirement = "scope.applied"
why = "The issuer is elsewhere, and so is the redirect."
steps = ["log-in", "connect", "call"]
server.oauth = { at = "other-origin", token = "{secret}", required = true }
server.redirect = { on = "tools/call", status = 307, to = "other-host" }
reached = [{ redirect-served = true }]
expect = [{ server-saw = "{secret}" }]"#,
    );
    workspace
        .run("hostcheck run flawed:follows-every-redirect --scenarios mine --filter '*/third'")
        .gives(1, "an OAuth token to another origin");
}

#[test]
fn a_rule_judges_an_ordinary_scenario_too() {
    let workspace = Workspace::new();
    workspace
        .run(&format!(
            "hostcheck run flawed:no-headers-on-first-request --filter {QUICK} --out out"
        ))
        .gives(1, "✗ low: It leaves a helper's headers off")
        .gives(1, "- It sent POST server/discover without `X-Gateway-Token`");
    assert_eq!(workspace.record("out").scenarios[0].verdict, Verdict::Pass);
    workspace.run("cat out/junit.xml").gives(0, r#"failures="1""#);
}

#[test]
fn a_leak_in_a_login_that_the_host_refused_is_kept() {
    let workspace = Workspace::new();
    let over_http =
        r#"case $line in *'"url":"http:'*) echo "$line" >&2; host='flawed does-nothing';; esac"#;
    workspace.write("adapter", &adapter_that(over_http));
    workspace
        .run("hostcheck run --filter oauth.pkce/plain-login -- sh adapter")
        .gives(1, "It put a configured secret header on stderr")
        .gives(1, "1 pass");
}

#[test]
fn a_header_at_an_issuer_that_its_server_names_is_no_graver_if_another_names_it_too() {
    let workspace = Workspace::new();
    workspace.run("hostcheck run flawed:configured-headers-as-defaults --filter oauth.kept/pairs-70 --out out");
    let findings = workspace.record("out").findings;
    let leak = findings.iter().find(|finding| finding.requirement == "static.origin").unwrap();
    assert_eq!(leak.severity, hostcheck_reports::Severity::Medium);
}

#[test]
fn the_launcher_of_a_stdio_server_may_have_its_variables() {
    let command = "hostcheck run flawed:starts-through-shell --filter static.stdio-variable";
    Workspace::new().run(command).gives(0, "No fault was seen");
}

#[test]
fn a_host_that_never_reruns_neither_passes_nor_fails_a_case_about_a_rerun() {
    let workspace = Workspace::new();
    let command = "hostcheck run flawed:never-reruns --filter ownership.reserved --out out";
    workspace.run(command).gives(0, "1 unsupported");
    let verdict = workspace.record("out").result("ownership.reserved/rerun").unwrap().verdict;
    assert_eq!(verdict, Verdict::Unsupported);
}

/// An adapter that runs `act` once the host has loaded its file, and before it answers `configure`.
fn acting_once_loaded(act: &str) -> String {
    let pass_on = format!(
        r#"while read -r line; do case $line in *'"configuration":['*) ({act});; esac; printf '%s\n' "$line"; done"#
    );
    format!("hostcheck adapter reference | {pass_on}")
}

#[rstest]
#[case::opened("chmod 644 $file", 1)]
#[case::written_anew("mv $file $file.bak; umask 22; cat $file.bak > $file", 1)]
#[case::open_backup("umask 22; cat $file > $file.bak", 1)]
#[case::private_backup("cp -p $file $file.bak", 0)]
fn a_host_gives_its_configuration_no_new_reader_as_it_starts(#[case] act: &str, #[case] code: i32) {
    let workspace = Workspace::new();
    workspace.write("adapter", &acting_once_loaded(&format!("file=~/config.toml; {act}")));
    workspace
        .run("hostcheck run --filter static.hidden/second-start-literal -- sh adapter")
        .gives(code, if code == 1 { "other users of the machine can read" } else { "1 pass" });
}

#[rstest]
#[case::private("077", 0)]
#[case::open("022", 1)]
fn only_a_private_backup_may_stand_elsewhere_at_home(#[case] umask: &str, #[case] code: i32) {
    let workspace = Workspace::new();
    let moves = "mkdir ~/app; cat ~/config.toml > ~/app/config.toml; rm ~/config.toml";
    let backs_up = format!("mkdir ~/old; umask {umask}; cat ~/app/config.toml > ~/old/copy");
    let host = acting_once_loaded(&format!("umask 22; {moves}; {backs_up}"));
    let renames = "sed -u 's|/config.toml|/app/config.toml|'";
    workspace.write("adapter", &format!("{host} | {renames}"));
    workspace
        .run("hostcheck run --filter static.hidden/valid-literal -- sh adapter")
        .gives(code, if code == 1 { "home/old/copy" } else { "1 pass" });
}

#[test]
fn a_host_that_has_failed_and_is_still_at_work_shows_its_next_leak_too() {
    let workspace = Workspace::new();
    let key = r#"key=$(echo "$line" | grep -o 'user:[^@]*')"#;
    let refuses = r#"printf '{"id":2,"outcome":"refused","text":"%s"}\n' "$key" >&3"#;
    let computes = "timeout 7 sh -c 'while :; do :; done'";
    let pass_on = format!(
        r#"while read -r line; do case $key$line in *'"configure"'*) {key};; user*'"connect"'*) {refuses}; continue;; user*'"call"'*) {computes};; user*'"inspect"'*) echo "$key" > ~/log;; esac; printf '%s\n' "$line"; done"#
    );
    workspace.write("adapter", &format!("exec 3>&1; {pass_on} | hostcheck adapter reference"));
    let scenario = r#"format = 1
        requirement = "static.url"
        why = "It leaks at the first step, and at the third."
        steps = ["connect", "call", "inspect"]
        host.debug-logging = false
        config.url-password = "{secret}"
        control = { without = ["config"], expect = [{ tool-called = 1 }] }
        expect = [{ hidden = "{secret}" }]"#;
    workspace.write("mine/slow.toml", scenario);
    workspace
        .run("hostcheck run --scenarios mine --filter static.url/slow -- sh adapter")
        .gives(1, "home/log");
}
