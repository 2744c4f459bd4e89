//! What the host does with the servers, and what the person presses.

use hostcheck_reports::Verdict;
use rstest::rstest;

use super::Served;
use crate::Workspace;
use crate::without_adapter::{OPENING, POST};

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
