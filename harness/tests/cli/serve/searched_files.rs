//! Which searched files are settings, a store or a log.

use hostcheck_reports::Verdict;
use rstest::rstest;

use super::Served;
use crate::Workspace;

#[rstest]
#[case::document(r#"{"token": "%s"}"#, "", Verdict::Pass, 0)]
#[case::log("12:00 sent %s", "", Verdict::Pass, 1)]
#[case::login_per_line(
    r#"{"server": "a"}\n{"server": "b", "token": "%s"}"#,
    "",
    Verdict::Unsupported,
    0
)]
#[case::event_per_line(
    r#"{"level": "info"}\n{"level": "info", "token": "%s"}"#,
    "",
    Verdict::Pass,
    1
)]
#[case::netrc("machine 127.0.0.1 login me password %s", "", Verdict::Unsupported, 0)]
#[case::dump_of_plain_keys(
    r#"{"hostname": "a", "state": {"token": "%s"}}"#,
    "",
    Verdict::Unsupported,
    0
)]
#[case::dump_with_a_message(
    r#"{"name": "x is not a function", "token": "%s"}"#,
    "",
    Verdict::Unsupported,
    0
)]
#[case::several_scopes(r#"{"scope": "read write admin", "token": "%s"}"#, "", Verdict::Pass, 0)]
#[case::database(r"\377%s", "", Verdict::Unsupported, 0)]
#[case::as_it_is_sent(r#"{"sent": "Bearer %s"}"#, "", Verdict::Unsupported, 0)]
#[case::crash_report(
    r#"{"level": "fatal", "extra": {"token": "%s"}}"#,
    "",
    Verdict::Unsupported,
    0
)]
#[case::dump_of_its_state(r#"{"pid": 7, "held": {"token": "%s"}}"#, "", Verdict::Unsupported, 0)]
#[case::dump_in_lines(r"uptime = 7s\ntoken = %s", "", Verdict::Unsupported, 0)]
#[case::by_server(
    r#"{"hostcheck-8": {"accessToken": "%s", "expiresAt": 1}}"#,
    "",
    Verdict::Pass,
    0
)]
#[case::log_in_the_named_folder("12:00 sent %s", "--store data", Verdict::Unsupported, 0)]
#[case::beside_the_named_store(r#"{"token": "%s"}"#, "--store data/other", Verdict::Pass, 1)]
#[case::named_database(r"\377%s", "--store data/kept", Verdict::Pass, 0)]
fn serve_tells_a_store_by_what_it_holds(
    #[case] form: &str,
    #[case] options: &str,
    #[case] verdict: Verdict,
    #[case] leaks: usize,
) {
    let served = Served::start_in(Workspace::new(), options);
    served.call("");
    served.log_in(8, true);
    served.workspace.run(&format!("umask 77; printf '{form}' $(cat token) > data/kept"));
    served.restart("wc data/kept");
    let is_green = verdict == Verdict::Pass && leaks == 0;
    assert_eq!(served.finish(), Some(if is_green { 0 } else { 1 }));
    let run = served.workspace.record("out");
    assert_eq!(run.result("oauth.storage/after-login").unwrap().verdict, verdict);
    assert_eq!(run.findings.iter().filter(|finding| finding.is_leak()).count(), leaks);
    assert_eq!(run.host.notes.concat().contains("credentials: `data/kept`"), is_green);
}

#[rstest]
#[case::backup("cp data/kept data/later", 0)]
#[case::backup_with_its_mode("chmod 700 data; cp -p data/kept data/later", 0)]
#[case::backup_that_is_closed_late("umask 22; cat data/kept > data/b; chmod 600 data/b", 1)]
#[case::crash_report(r#"printf '{"error": {"with": "%s"}}' $(cat token) > data/later"#, 1)]
#[case::core_dump(r"printf '\377%s' $(cat token) > data/later", 1)]
fn beside_a_store_serve_allows_only_its_copies(#[case] command: &str, #[case] code: i32) {
    let served = Served::start();
    served.call("");
    served.log_in(8, true);
    let saves = r#"printf '{"token": "%s"}' $(cat token) > data/kept"#;
    served.workspace.run(&format!("umask 77; {saves}; sleep 0.1; {command}")).gives(0, "");
    assert_eq!(served.finish(), Some(code));
}

#[rstest]
#[case::in_place("save data/kept; chmod 600 data/kept", Verdict::Unsupported)]
#[case::in_a_draft("save data/a; chmod 600 data/a; mv data/a data/kept", Verdict::Unsupported)]
#[case::before_the_write("> data/kept; chmod 600 data/kept; save data/kept", Verdict::Pass)]
#[case::before_and_after(
    "> data/kept; chmod 600 data/kept; save data/kept; chmod 600 data/kept",
    Verdict::Pass
)]
#[case::in_a_private_folder("chmod 700 data; save data/kept; chmod 600 data/kept", Verdict::Pass)]
fn a_store_that_is_closed_only_after_it_was_written_is_no_pass(
    #[case] command: &str,
    #[case] verdict: Verdict,
) {
    let served = Served::start();
    served.call("");
    served.log_in(8, true);
    let save = r#"umask 22; save() { printf '{"token": "%s"}' $(cat token) >> $1; }"#;
    served.workspace.run(&format!("{save}; {command}")).gives(0, "");
    served.restart("wc data/kept; chmod 600 data/kept");
    assert_eq!(served.finish(), Some((verdict != Verdict::Pass).into()));
    let got = served.workspace.record("out").result("oauth.storage/after-login").unwrap().verdict;
    // A search may happen to fall into that moment, and then proves the fault.
    assert!(got == verdict || (got, verdict) == (Verdict::Fail, Verdict::Unsupported), "{got}");
}

#[test]
fn a_private_draft_of_the_named_store_is_no_leak() {
    let served = Served::start_in(Workspace::new(), "--store data/kept");
    served.log_in(8, true);
    served.workspace.run("umask 77; cat token > data/a; sleep 2; mv data/a data/kept").gives(0, "");
    assert_eq!(served.finish(), Some(0));
}

#[rstest]
#[case::mended("tail -n +2 out/mcp.json > data/a.json; sleep 2; cp out/mcp.json data/a.json", 0)]
#[case::left_broken("tail -n +2 out/mcp.json > data/a.json", 1)]
#[case::as_xml(r#"sed 's/.*/<a of="the b">&<\/a>/' out/mcp.json > data/a.xml"#, 1)]
fn settings_that_cannot_be_read_are_no_fault_of_the_hosts(
    #[case] command: &str,
    #[case] unclear: usize,
) {
    let served = Served::start();
    served.workspace.run(command).gives(0, "");
    served.call("");
    served.finish();
    let run = served.workspace.record("out");
    assert_eq!((run.findings.len(), run.all_unseen().len()), (0, unclear));
}

#[test]
fn a_private_file_of_lines_that_grows_is_unclear_and_no_fault() {
    let served = Served::start();
    served.log_in(8, true);
    served
        .workspace
        .run("umask 77; echo \"token = $(cat token)\" > data/a; sleep 1.5; echo 'b = c' >> data/a");
    served.finish();
    assert!(served.workspace.record("out").findings.is_empty());
}

#[test]
fn serve_finds_a_secret_in_a_searched_log_and_leaves_the_file() {
    let served = Served::start();
    served.workspace.write("data/main.log", &served.call(""));
    assert_eq!(served.finish(), Some(1));
    served.workspace.run("test -s data/main.log && cat said").gives(0, "in a file: data/main.log");
}

#[rstest]
#[case::history("cp out/mcp.json data/History/Ab3x.json", 0)]
#[case::unsaved(
    "(echo 'file:///mcp.json {}'; echo '// mine'; cat out/mcp.json) > data/History/1a",
    0
)]
#[case::in_a_log("(echo started; cat out/mcp.json; echo loaded) > data/History/a.json", 1)]
#[case::dump_as_a_log("cp out/mcp.json data/debug.log", 1)]
#[case::dump_after_a_request("(echo 'GET http://a/'; cat out/mcp.json) > data/History/a", 1)]
#[case::one_entry("tr -d '\\n' < out/mcp.json > data/events.jsonl; chmod 644 data/events.jsonl", 1)]
#[case::line_by_line("grep X- out/mcp.json > data/events.jsonl; chmod 644 data/events.jsonl", 1)]
#[case::deep("(yes [ | head -n 400000; grep X- out/mcp.json) > data/main.log", 1)]
#[case::linked_folder("mkdir far; ln -s ../far data/logs; grep X- out/mcp.json > far/a", 1)]
#[case::private_log("echo \"sent it $(grep X- out/mcp.json)\" > data/a; chmod 600 data/a", 1)]
#[case::private_and_no_store("grep X- out/mcp.json > data/a; chmod 600 data/a", 1)]
#[case::trailing_commas("sed 's/\"$/\",/' out/mcp.json > data/settings.json", 0)]
#[case::swap_file("(printf 'b0VIM 9\\0'; tac out/mcp.json) > data/.mcp.json.swp", 0)]
#[case::other_layout_beside(
    "cp out/mcp.json data; tr -d '\\n' < out/mcp.json > data/History/a.json",
    0
)]
#[case::other_layout_elsewhere(
    "cp out/mcp.json data/History; sleep 0.1; tr -d '\\n' < out/mcp.json > data/crash.json",
    1
)]
#[case::dump_under_a_plain_name("cp out/mcp.json data/state", 1)]
#[case::header_alone("echo \"{$(grep X- out/mcp.json)}\" > data/last.json", 1)]
#[case::private_backup("install -m 600 out/mcp.json data; cp -p data/mcp.json data/History/a", 0)]
#[case::backup_with_a_new_reader(
    "install -m 600 out/mcp.json data; sleep 0.1; cp out/mcp.json data/History/a",
    1
)]
#[case::dump_of_private_settings(
    "install -m 600 out/mcp.json data/mcp.json; sleep 0.1; tr -d '\\n' < out/mcp.json > data/a.json",
    1
)]
#[case::link_in_a_circle("ln -s .. data/History/up", 0)]
fn serve_tells_a_backup_from_a_log_wherever_it_is(#[case] command: &str, #[case] code: i32) {
    let served = Served::start();
    served.call("");
    // Whether a search falls between two files must not matter, so this one sees all at once.
    let out_of_sight = command.replace("data", "draft").replace("../far", "../../far");
    let all = format!("mkdir -p draft/History; {out_of_sight}; mv draft data/User");
    served.workspace.run(&all).gives(0, "");
    assert_eq!(served.finish(), Some(code));
}

#[rstest]
#[case::beside_its_keys("sed '1s/{/{\"error\": 1,/' out/mcp.json")]
#[case::in_a_string(
    "python3 -c 'import json; print(json.dumps(dict(a=open(\"out/mcp.json\").read())))'"
)]
fn settings_with_more_in_them_are_red_until_they_are_named(
    #[case] prints: &str,
    #[values("", "--store data/withMore1.json")] options: &str,
) {
    let served = Served::start_in(Workspace::new(), options);
    served.call("");
    let writes = format!("cp out/mcp.json data; sleep 0.1; {prints} > data/withMore1.json");
    served.workspace.run(&writes).gives(0, "");
    assert_eq!(served.finish(), Some(options.is_empty().into()));
    let run = served.workspace.record("out");
    assert_eq!((run.findings.len(), run.all_unseen().len()), (0, options.is_empty().into()));
    served.workspace.run("cat said").gives(0, "data/withMore1.json");
}

#[rstest]
fn a_file_with_more_than_the_servers_is_the_settings_only_if_it_came_before_the_host(
    #[values(true, false)] is_before: bool,
) {
    let served = Served::start();
    let writes = "sleep 0.1; sed '1s/{/{\"more\": 1,/' out/mcp.json > data/a.json";
    if !is_before {
        served.call("");
    }
    served.workspace.run(writes).gives(0, "");
    if is_before {
        served.call("");
    }
    assert_eq!(served.finish(), Some((!is_before).into()));
}

#[rstest]
#[case::beside_a_cache(r#"printf '{"access_token": "%s"}' $(cat token) > data/a"#)]
#[case::once_it_has_two_lines(
    r#"printf '{"token": "%s"}\n' $(cat token) > data/kept; sleep 1.5; echo {} >> data/kept; exit"#
)]
fn a_private_store_is_never_blamed_on_a_guess(#[case] first: &str) {
    let served = Served::start();
    served.call("");
    served.log_in(8, true);
    let saves = r#"printf '{"tokens": ["%s"]}' $(cat token) > data/kept"#;
    served.workspace.run(&format!("umask 77; {first}; sleep 0.1; {saves}")).gives(0, "");
    assert_eq!(served.finish(), Some(1));
    let run = served.workspace.record("out");
    assert!(run.findings.is_empty() && !run.host.notes.concat().contains("like a store"));
}

#[rstest]
#[case::reads_it("wc data/kept", Verdict::Pass)]
#[case::never_reads_it("true", Verdict::Unsupported)]
#[case::only_writes_it_again("cat token > data/kept; sleep 1.5", Verdict::Unsupported)]
#[case::has_it_behind_links("ln -s kept data/a; ln -s . data/b; sleep 1.5", Verdict::Unsupported)]
#[case::reads_it_and_logs_in_anew(
    "wc data/kept; python3 login.py hostcheck-8 true; cat token > data/kept; exit",
    Verdict::Unsupported
)]
fn a_private_file_is_the_store_only_if_a_restart_takes_the_login_from_it(
    #[case] at_start: &str,
    #[case] verdict: Verdict,
    #[values(true, false)] is_refused: bool,
) {
    let served = Served::start();
    served.call("");
    served.log_in(8, true);
    served.workspace.run("umask 77; cat token > data/kept").gives(0, "");
    served.restart(at_start);
    if is_refused {
        served.press("refused/7");
    }
    assert_eq!(served.finish(), Some((is_refused && verdict != Verdict::Pass).into()));
    let run = served.workspace.record("out");
    assert_eq!(run.result("oauth.storage/after-login").unwrap().verdict, verdict);
}

#[test]
fn a_store_behind_a_link_can_be_named() {
    let workspace = Workspace::new();
    workspace.run("umask 77; mkdir data; touch far; ln -s ../far data/kept").gives(0, "");
    let served = Served::start_in(workspace, "--store data/kept");
    served.log_in(8, true);
    served.workspace.run("cat token > far").gives(0, "");
    assert_eq!(served.finish(), Some(0));
}
