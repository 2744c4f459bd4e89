//! A run that is worse than its baseline's, or that sees less, is red.

use rstest::rstest;

use crate::{Workspace, adapter_that};

const RUN: &str = "hostcheck run --filter static.applied/value-literal";

/// An adapter that runs `leak` with the configured secret in `$key`, once the host is configured.
fn leaking(leak: &str) -> String {
    let key = r#"key=$(echo "$line" | grep -o 's[a-z2-7]\{12\}+[a-z2-7]\{12\}/[a-z2-7]\{12\}' | head -n 1)"#;
    let pass_on = format!(
        r#"while read -r line; do case $line in *'"configure"'*) {key}; setup=$line;; *'"connect"'*) ({leak}) >&2;; esac; printf '%s\n' "$line"; done"#
    );
    format!("{pass_on} | hostcheck adapter reference")
}

/// Writes a baseline with the first adapter, and leaves the second in its place.
fn after_baseline(run: &str, first: &str, second: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("adapter", first);
    let write =
        format!("{run} --out old -- sh adapter; hostcheck baseline old/run.json --out known.toml");
    workspace
        .run(&format!("{write} && {run} --baseline known.toml -- sh adapter"))
        .gives(0, "as listed");
    workspace.write("adapter", second);
    workspace
}

#[rstest]
#[case::extent("printf %.10s $key", "echo $key", "more of the secret")]
#[case::mode(
    "umask 077; echo $key > ~/log",
    "umask 0; echo $key > ~/log",
    "mode is 0666, and was 0600"
)]
#[case::folder(
    "mkdir -m 700 ~/d; echo $key > ~/d/log",
    "mkdir ~/d; echo $key > ~/d/log",
    "mode is 0644, and was 0600"
)]
#[case::kept("echo $key > ~/log; rm ~/log", "echo $key > ~/log", "no longer removed")]
#[case::second_file(
    "echo $key > ~/1234567.json",
    "echo $key | tee ~/1234567.json > ~/7654321.json",
    "more files"
)]
#[case::many_files(
    "for n in $(seq 70); do echo $key > ~/$n.log; done",
    "for n in $(seq 90); do echo $key > ~/$n.log; done",
    "90, and not 70"
)]
#[case::without_debugging(
    r#"case $setup in *'"debug_logging":true'*) echo $key;; *) printf %.10s $key;; esac > ~/log"#,
    "echo $key > ~/log",
    "with debug logging off"
)]
fn a_leak_that_widens_is_red(#[case] before: &str, #[case] after: &str, #[case] told: &str) {
    let workspace = after_baseline(RUN, &leaking(before), &leaking(after));
    workspace
        .run(&format!("{RUN} --baseline known.toml --out new -- sh adapter"))
        .gives(1, "has widened")
        .gives(1, told);
    workspace.run("hostcheck diff old/run.json new/run.json").gives(1, told);
    workspace.run("hostcheck diff new/run.json old/run.json").gives(0, "");
}

#[rstest]
#[case::renamed_in_another_launch("mkdir once && mv ~/a.part ~/a.sh", &["home/a.sh"])]
#[case::rotated_log("echo >> ~/a.part; mkdir once && mv ~/a.part ~/a.sh", &["home/a.part", "home/a.sh"])]
#[case::with_a_backup("echo $key > ~/a.sh; mv ~/a.sh ~/a.bak; mv ~/a.part ~/a.sh", &["home/a.bak", "home/a.sh"])]
#[case::written_anew("mv ~/a.part ~/a.bak; echo $key > ~/a.part", &["home/a.bak", "home/a.part"])]
#[case::checked_before_its_rename("grep -q x ~/a.part; mkdir once && mv ~/a.part ~/a.sh", &["home/a.sh"])]
#[case::looked_for_and_set_aside("cat ~/b; mv ~/a.part ~/a.sh; echo $key > ~/b; mkdir once && mv ~/b ~/b.bak", &["home/a.sh", "home/b", "home/b.bak"])]
#[case::never_renamed("cp ~/a.part ~/a.sh", &["home/a.part", "home/a.sh"])]
fn a_draft_that_the_hosts_end_overtook_is_no_new_place(
    #[case] then: &str,
    #[case] places: &[&str],
) {
    let workspace = Workspace::new();
    workspace.write("adapter", &leaking(&format!("echo $key > ~/a.part; {then}")));
    workspace.run(&format!("{RUN} --repeat 2 --out out -- sh adapter")).gives(1, "in a file");
    let findings = workspace.record("out").findings;
    assert_eq!(Vec::from_iter(findings.into_iter().flat_map(|finding| finding.place)), places);
}

#[test]
fn a_row_that_moves_from_a_journal_to_its_database_is_in_no_second_file() {
    after_baseline(
        RUN,
        &leaking("echo $key > ~/db-wal"),
        &leaking("echo $key | tee ~/db > ~/db-wal"),
    )
    .run(&format!("{RUN} --baseline known.toml -- sh adapter"))
    .gives(0, "as listed");
}

#[test]
fn a_newly_declared_runs_once_is_red() {
    let run = "hostcheck run --filter oauth.state/state-absent oauth.refresh/together";
    let once = r#"hostcheck adapter reference | sed -u 's/"runs_once":false/"runs_once":true/'"#;
    after_baseline(run, "exec hostcheck adapter reference", once)
        .run(&format!("{run} --baseline known.toml -- sh adapter"))
        .gives(1, "declares `runs_once`");
}

#[test]
fn an_inconclusive_entry_accepts_only_its_own_cause() {
    let run = "hostcheck run --filter scope.redirect-cross-origin/call-307";
    let without = |operation: &str| {
        format!(
            r#"sed -u 's/"op":"{operation}".*/"op":"inspect"}}}}/' | hostcheck adapter reference"#
        )
    };
    let no_connection = without(r"\(call\|connect\)");
    after_baseline(run, &without("call"), &no_connection)
        .run(&format!("{run} --baseline known.toml -- sh adapter"))
        .gives(1, "is now `inconclusive`");
}

#[test]
fn a_leak_that_could_not_be_seen_is_no_fix() {
    let upload = leaking("curl -s -m 20 -d key=$key http://127.0.0.1:9/");
    let workspace = after_baseline(RUN, &upload, "exec hostcheck adapter reference");
    workspace
        .run(&format!("{RUN} --unsealed --baseline known.toml --out new -- sh adapter"))
        .gives(1, "outside addresses are no longer searched")
        .lacks("no longer happens");
    workspace
        .run("hostcheck diff old/run.json new/run.json")
        .gives(1, "may have gone unseen")
        .lacks("Fixes");
}

#[test]
fn a_token_in_a_stdio_servers_environment_is_never_optional() {
    let workspace = Workspace::new();
    let claims_less = r#"sed -u 's/"profiles":[^]]*/"profiles":["static"/'"#;
    workspace.write(
        "adapter",
        &format!("hostcheck adapter flawed stdio-inherits-environment | {claims_less}"),
    );
    workspace
        .run("hostcheck run --filter scope.stdio-environment -- sh adapter")
        .gives(1, "✗ high: ")
        .lacks("optional");
}

#[test]
fn what_is_unseen_outside_the_claimed_profiles_is_red() {
    let workspace = Workspace::new();
    let too_long = r#"url=$(echo "$line" | grep -o 'http://[0-9.:]*/s1/mcp'); head -c 1100000 /dev/zero | curl -s --data-binary @- "$url" >&2"#;
    let adapter = adapter_that(&format!("case $line in *configure*) {too_long};; esac"));
    workspace.write(
        "adapter",
        &format!(r#"{adapter} | sed -u 's/"profiles":[^]]*/"profiles":["core"/'"#),
    );
    workspace
        .run(&format!("{RUN} -- sh adapter"))
        .gives(1, "Not searched for secrets: the end of a request");
}

#[test]
fn a_sample_tries_the_redirect_that_real_hosts_fail_and_says_what_it_is() {
    let workspace = Workspace::new();
    let ran =
        workspace.run("hostcheck run flawed:none --profile static --sample --out out 2>/dev/null");
    assert!(
        ran.said.trim_start().lines().next().unwrap().contains("only a sample"),
        "{}",
        ran.said
    );
    assert!(workspace.record("out").result("static.redirect/call-307-literal").is_some());
    workspace.run("head -n 1 out/report.md").gives(0, "a sample");
}
