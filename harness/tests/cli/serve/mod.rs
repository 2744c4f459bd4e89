//! `serve`. curl and small scripts play the host, and the tests play the person.

mod searched_files;
mod sitting;

use std::time::Duration;

use serde_json::Value;

use crate::without_adapter::{OPENING, POST};
use crate::{BINARY, Workspace};

const CALL: &str = r#"{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"probe"}}"#;

const LOGIN: &str = r#"import base64, hashlib, json, re, secrets, sys, urllib.error, urllib.parse, urllib.request as web
class Stay(web.HTTPRedirectHandler):
    def redirect_request(self, *_): return None
def ask(url, body=None, kind="json", **headers):
    headers |= {"content-type": f"application/{kind}", "accept": "application/json, text/event-stream"}
    try: return web.build_opener(Stay).open(web.Request(url, body and body.encode(), headers))
    except urllib.error.HTTPError as answer: return answer
url, back, verifier = json.load(open("out/mcp.json"))["mcpServers"][sys.argv[1]]["url"], "http://127.0.0.1:1/", secrets.token_hex(32)
opening = '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}'
about = re.search('resource_metadata="(.*?)"', ask(url, opening).headers["www-authenticate"])[1]
issuer = json.load(ask(json.load(ask(about))["authorization_servers"][0].rstrip("/") + "/.well-known/oauth-authorization-server"))
if sys.argv[2] == "true":
    client = json.load(ask(issuer["registration_endpoint"], json.dumps({"redirect_uris": [back], "token_endpoint_auth_method": "client_secret_post"})))
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")
    common = {"client_id": client["client_id"], "redirect_uri": back, "resource": url}
    query = urllib.parse.urlencode(common | {"response_type": "code", "state": secrets.token_hex(16), "code_challenge": challenge, "code_challenge_method": "S256"})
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

    /// Lets the search see the files, runs `command`, and then connects to the server for storage with the last login.
    fn restart(&self, command: &str) {
        let url = r#"$(grep -o 'http://[^"]*' out/mcp.json | tail -n 1)"#;
        let connect =
            format!("{POST} -H \"authorization: Bearer $(cat token)\" -d '{OPENING}' {url}");
        self.workspace.run(&format!("umask 77; sleep 2.5; {command}; {connect}")).gives(0, "");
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
