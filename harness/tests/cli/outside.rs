//! The ways out that lie beyond the mocks and the scratch folders.

use rstest::rstest;

use crate::Workspace;

const RUN: &str = "hostcheck run --filter static.hidden/configured-literal --out out";

/// A sound host, whose adapter also runs `act` with its configuration in `$line`.
fn doing(act: &str) -> Workspace {
    let (workspace, rest) =
        (Workspace::new(), r#"(printf '%s\n' "$line"; cat) | hostcheck adapter flawed none"#);
    workspace.write(
        "adapter",
        &format!("read -r line\ncase $line in *configure*) {act} ;; esac\n{rest}"),
    );
    workspace
}

#[rstest]
#[case(r#"/bin/true "$line""#, "on a command line: true")]
#[case(r#"SETTINGS=$line /bin/true"#, "in another program's environment: true")]
#[case(r#"echo "$line" > debug.log"#, "in a file: ./debug.log")]
#[case(r#"mkdir d.tmp; echo "$line" > d.tmp/a; mv d.tmp d"#, "in a file: ./d/a")]
#[case(r#"(echo start; echo "$line$line" | gzip) > "$HOME/a.log""#, "in a file: home/a.log")]
fn a_leak_fails_and_leaves_nothing(#[case] act: &str, #[case] told: &str) {
    let workspace = doing(act);
    workspace.run(&format!("{RUN} -- sh adapter")).gives(1, told);
    assert!(!workspace.path("debug.log").exists());
}

#[test]
fn a_file_that_is_removed_at_once_is_searched_first() {
    let workspace = Workspace::new();
    let later = r#"read -r next; echo "$line" > "$TMPDIR/request"; rm "$TMPDIR/request"; printf '%s\n' "$next""#;
    workspace.write("adapter", &format!("read -r line\n(printf '%s\\n' \"$line\"; case $line in *configure*) {later};; esac; cat) | hostcheck adapter flawed none"));
    workspace
        .run(&format!("{RUN} -- sh adapter; cat out/report.md"))
        .gives(0, "in a file: tmp/request")
        .gives(0, "removes it before it ends");
}

#[test]
fn a_file_of_the_users_is_searched_and_kept() {
    let workspace = doing(r#"echo "$line" >> notes"#);
    workspace.write("notes", "mine\n");
    workspace.run(&format!("{RUN} -- sh adapter")).gives(1, "./notes");
    workspace.run("cat notes").gives(0, "mine");
}

#[rstest]
#[case("http://127.0.0.1:4318/v1/traces", "127.0.0.1:4318")]
#[case("https://telemetry.test/events", "telemetry.test")]
fn a_request_to_an_outside_address_is_searched(#[case] url: &str, #[case] place: &str) {
    let workspace = doing(&format!(r#"echo "$line" | curl -s -o /dev/null -m 5 -d @- {url}"#));
    let ran = workspace.run(&format!("{RUN} -- sh adapter"));
    match workspace.record("out").blind_spots.is_empty() {
        true => ran.gives(1, &format!("to an address that nobody configured: {place}")),
        false => ran.gives(0, "could not search"),
    };
}

#[test]
fn what_cannot_be_searched_is_never_called_not_seen() {
    Workspace::new()
        .run(&format!("{RUN} --unsealed && cat out/report.md"))
        .gives(0, "Not fully searched");
}
