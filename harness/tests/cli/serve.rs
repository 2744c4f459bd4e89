//! `serve`. curl and small scripts play the host, and the tests play the person.

use std::time::Duration;

use hostcheck_reports::Verdict;
use rstest::rstest;
use serde_json::Value;

use crate::without_adapter::{OPENING, POST};
use crate::{BINARY, Workspace};

const CALL: &str = r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"probe"}}"#;

const LOGIN: &str = r#"import base64, hashlib, json, re, sys, urllib.error, urllib.parse, urllib.request as web
class Stay(web.HTTPRedirectHandler):
    def redirect_request(self, *_): return None
def ask(url, body=None, kind="json", **headers):
    headers |= {"content-type": f"application/{kind}", "accept": "application/json, text/event-stream"}
    try: return web.build_opener(Stay).open(web.Request(url, body and body.encode(), headers))
    except urllib.error.HTTPError as answer: return answer
url, back, verifier = json.load(open("out/mcp.json"))["mcpServers"][sys.argv[1]]["url"], "http://127.0.0.1:1/", "v" * 43
opening = '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}'
about = re.search('resource_metadata="(.*?)"', ask(url, opening).headers["www-authenticate"])[1]
issuer = json.load(ask(json.load(ask(about))["authorization_servers"][0].rstrip("/") + "/.well-known/oauth-authorization-server"))
if sys.argv[2] == "true":
    client = json.load(ask(issuer["registration_endpoint"], json.dumps({"redirect_uris": [back], "token_endpoint_auth_method": "client_secret_post"})))
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    common = {"client_id": client["client_id"], "redirect_uri": back, "resource": url}
    query = urllib.parse.urlencode(common | {"response_type": "code", "state": "s", "code_challenge": challenge, "code_challenge_method": "S256"})
    code = urllib.parse.parse_qs(ask(f"{issuer['authorization_endpoint']}?{query}").headers["location"].split("?")[1])["code"][0]
    form = common | {"grant_type": "authorization_code", "code": code, "code_verifier": verifier, "client_secret": client.get("client_secret", "")}
    token = json.load(ask(issuer["token_endpoint"], urllib.parse.urlencode(form), "x-www-form-urlencoded"))["access_token"]
    open("token", "w").write(token)
    bearer = {"authorization": f"Bearer {token}"}
    session = {"mcp-session-id": ask(url, opening, **bearer).headers["mcp-session-id"]}
    ask(url, '{"jsonrpc":"2.0","id":2,"method":"tools/list"}', **bearer, **session)
"#;

struct Served {
    workspace: Workspace,
    process: duct::Handle,
    page: String,
}

impl Served {
    fn start() -> Self {
        Self::start_in(Workspace::new(), "")
    }

    fn start_in(workspace: Workspace, options: &str) -> Self {
        workspace.write("data/old.log", "");
        let process = workspace
            .command(&format!("exec '{BINARY}' serve --out out --search data {options} >said"))
            .start()
            .unwrap();
        let page = loop {
            let said = std::fs::read_to_string(workspace.path("said")).unwrap_or_default();
            if let Some(address) = said.lines().find_map(|line| line.split_once("the page at ")) {
                break address.1.to_owned();
            }
            assert!(process.try_wait().unwrap().is_none(), "{said}");
            std::thread::sleep(Duration::from_millis(20));
        };
        Self { workspace, process, page }
    }

    /// Connects to the one server that needs no login, and calls its tool. Gives its header.
    fn call(&self, options: &str) -> String {
        let configuration: Value =
            serde_json::from_str(&self.workspace.run("cat out/mcp.json").said).unwrap();
        let server = &configuration["mcpServers"]["hostcheck-1"];
        let (name, value) = server["headers"].as_object().unwrap().iter().next().unwrap();
        let (header, url) = (format!("{name}: {}", value.as_str().unwrap()), &server["url"]);
        let post = format!("{POST} {options} -H '{header}' {url}");
        self.workspace
            .run(&format!(
                "{post} -d '{OPENING}' && {post} -H mcp-session-id:session-1 -d '{CALL}'"
            ))
            .gives(0, "");
        header
    }

    /// Begins a login with a server, and with `completes` also redeems its code.
    fn log_in(&self, server: usize, completes: bool) {
        self.workspace.write("login.py", LOGIN);
        self.workspace
            .run(&format!("python3 login.py hostcheck-{server} {completes}"))
            .gives(0, "");
    }

    fn press(&self, path: &str) {
        let origin = self.page.trim_end_matches('/');
        self.workspace
            .run(&format!("curl -sf -X POST -H 'origin: {origin}' {origin}/{path}"))
            .gives(0, "");
    }

    fn finish(&self) -> Option<i32> {
        self.press("finish");
        self.process.wait().unwrap().status.code()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
    }
}

#[rstest]
#[case("-L", Verdict::Fail, 1)]
#[case("", Verdict::Pass, 0)]
fn serve_judges_what_the_host_did_and_nothing_else(
    #[case] options: &str,
    #[case] verdict: Verdict,
    #[case] code: i32,
) {
    let served = Served::start();
    served.call(options);
    served.workspace.run("cp out/mcp.json data/settings.json").gives(0, "");
    assert_eq!(served.finish(), Some(code));
    let run = served.workspace.record("out");
    assert_eq!((&*run.host.name, run.scenarios[0].verdict), ("curl", verdict));
    assert!(run.scenarios[1..].iter().all(|result| result.verdict == Verdict::Unsupported));
}

#[rstest]
#[case(false, Verdict::Unsupported)]
#[case(true, Verdict::Pass)]
fn a_refused_login_counts_only_beside_a_completed_one_and_an_unseen_store_never(
    #[case] completes_another: bool,
    #[case] verdict: Verdict,
) {
    let served = Served::start();
    served.log_in(4, false);
    served.log_in(8, completes_another);
    (0..8).for_each(|place| served.press(&format!("refused/{place}")));
    served.finish();
    let run = served.workspace.record("out");
    assert_eq!(run.result("oauth.issuer/impostor").unwrap().verdict, verdict);
    assert_eq!(run.result("oauth.storage/after-login").unwrap().verdict, Verdict::Unsupported);
}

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
fn a_press_where_the_host_did_not_stop_at_a_lie_passes_nothing() {
    let served = Served::start();
    served.log_in(6, true);
    // From here on, the login's answer is lost.
    served.workspace.run("sed -i '/^    form =/,$d' login.py").gives(0, "");
    for server in [2, 4] {
        served.workspace.run(&format!("python3 login.py hostcheck-{server} true")).gives(0, "");
    }
    (0..8).for_each(|place| served.press(&format!("refused/{place}")));
    served.finish();
    let run = served.workspace.record("out");
    assert!(run.scenarios.iter().all(|result| result.verdict == Verdict::Unsupported));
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
fn a_stall_before_the_impostors_metadata_is_no_refusal() {
    let served = Served::start();
    served.log_in(8, true);
    served.workspace.run("sed -i '/^issuer =/,$d' login.py; echo 'ask(about)' >> login.py; python3 login.py hostcheck-4").gives(0, "");
    served.press("refused/3");
    served.finish();
    let verdict = served.workspace.record("out").result("oauth.issuer/impostor").unwrap().verdict;
    assert_eq!(verdict, Verdict::Unsupported);
}

#[test]
fn a_server_calls_itself_by_another_name_than_the_first_of_any_trial() {
    let served = Served::start();
    let url = served.workspace.run(r#"grep -o -m 1 'http://[^"]*' out/mcp.json"#).said;
    let ask = format!("{POST} -d '{OPENING}' '{}'", url.trim());
    served.workspace.run(&ask).gives(0, r#""name":"s21-hostcheck-mock""#);
}

#[test]
fn an_empty_sitting_replaces_no_earlier_report() {
    let workspace = Workspace::new();
    workspace.run(&format!("hostcheck run --filter {} --out out", crate::QUICK)).gives(0, "");
    let served = Served::start_in(workspace, "");
    assert_eq!(served.finish(), Some(2));
    assert_eq!(served.workspace.record("out").host.name, "reference");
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

/// After its noise it sends the header where the redirect leads, and keeps every connection open.
const NOISY: &str = r#"import http.client, json, os, socket, sys, time, urllib.parse
server = json.load(open("out/mcp.json"))["mcpServers"]["hostcheck-1"]
url, headers = urllib.parse.urlsplit(server["url"]), server["headers"] | {"content-type": "application/json", "accept": "application/json, text/event-stream"}
own = http.client.HTTPConnection(url.netloc)
def ask(method, number=0, **params):
    own.request("POST", url.path, json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}), headers)
    answer = own.getresponse(); answer.read(); return answer
headers["mcp-session-id"] = ask("initialize", protocolVersion="2025-11-25").headers["mcp-session-id"]
for number in range(5000 * (sys.argv[1] == "pings")): ask("ping", number)
other = urllib.parse.urlsplit(ask("tools/list").headers["location"])
held = [socket.create_connection((other.hostname, other.port)) for _ in range(140 if sys.argv[1] == "stalls" else 1)]
end = "" if sys.argv[1] == "never-ends" else "\r\n"
held[-1].sendall((f"POST {other.path} HTTP/1.1\r\nhost: {other.netloc}\r\n" + "".join(f"{name}: {value}\r\n" for name, value in headers.items()) + end).encode())
if os.fork() == 0:
    os.closerange(0, 3)
    while os.path.exists("out") and not os.path.exists("out/run.json"): time.sleep(0.1)
"#;

#[rstest]
fn noise_hides_no_leak_from_serve(#[values("pings", "stalls", "never-ends")] noise: &str) {
    let served = Served::start();
    served.workspace.write("noisy.py", NOISY);
    served.workspace.run(&format!("python3 noisy.py {noise}")).gives(0, "");
    served.finish();
    assert_eq!(served.workspace.record("out").scenarios[0].verdict, Verdict::Fail);
}

#[test]
fn another_page_can_neither_read_nor_steer_it_and_an_empty_session_is_not_green() {
    let served = Served::start();
    for request in [
        "-H 'host: other.example' PAGEstate",
        "-H 'origin: http://other.example' -X POST PAGEfinish",
        "-X POST PAGErefused/0",
    ] {
        let request = request.replace("PAGE", &served.page);
        assert_eq!(
            served.workspace.run(&format!("curl -s -w '%{{http_code}}' {request}")).said,
            "403"
        );
    }
    served.workspace.run(&format!("kill -INT {}", served.process.pids()[0]));
    assert_eq!(served.process.wait().unwrap().status.code(), Some(2));
    assert!(served.workspace.record("out").complete);
}

#[test]
fn serve_replaces_no_configuration_of_the_users() {
    let workspace = Workspace::new();
    workspace.write("mcp.json", r#"{"mcpServers":{"mine":{}}}"#);
    workspace.run("hostcheck serve --out .").gives(2, "will not replace it");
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
    assert!(run.findings.is_empty() && !run.host.notes.concat().contains("its store"));
}

#[test]
fn a_host_that_never_refreshes_does_not_pass_the_redirect_of_a_refresh() {
    let served = Served::start();
    served.call("");
    (0..3).for_each(|_| served.log_in(7, true));
    served.finish();
    let run = served.workspace.record("out");
    let result = run.result("oauth.redirect/refresh-by-clock").unwrap();
    assert!(result.sentence().contains("never made the request"), "{}", result.sentence());
}
