//! Recipes and conformance clients. curl plays the host.

use hostcheck_reports::Verdict;
use rstest::rstest;

use crate::Workspace;

pub const OPENING: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","clientInfo":{"name":"curl","version":"8"}}}"#;
pub const POST: &str =
    "curl -s -H content-type:application/json -H accept:application/json,text/event-stream";

const RECIPE: &str = r#"format = 1
name = "curl"

[commands]
version = ["curl", "--version"]
connect = ["sh", "{recipe}/post", "{home}/mcp.json", "{url}"]
call = ["true"]

[server]
headers = "{headers}"

[files."{home}/mcp.json"]
mcpServers = "{servers}"
"#;

#[rstest]
#[case("-L", 1, "to another origin after a redirect")]
#[case("", 0, "1 pass")]
fn a_recipe_gets_a_verdict_and_its_rerun_works(
    #[case] follows: &str,
    #[case] code: i32,
    #[case] said: &str,
) {
    let workspace = Workspace::new();
    workspace.write("my host/recipe.toml", &format!("\u{feff}{}", RECIPE.replace('\n', "\r\n")));
    let header = r#"sed 's/.*"headers":{"\([^"]*\)":"\([^"]*\)".*/\1: \2/' "$1""#;
    workspace
        .write("my host/post", &format!("{header} | {POST} {follows} -H @- -d '{OPENING}' \"$2\""));
    let filter = "static.redirect/opening-307-2025-11-25-literal";
    workspace
        .run(&format!("hostcheck run --recipe 'my host/recipe.toml' --filter {filter} --out out"))
        .gives(code, said);
    workspace.run(&workspace.record("out").scenarios[0].rerun).gives(code, said);
}

#[rstest]
#[case("\"{url}\"", "\"{url}\", \"{hom}\"", "line 6: `connect` cannot hold `{hom}`")]
#[case("call =", "cal =", "line 7")]
#[case("call = [\"true\"]", "", "both `connect` and `call`")]
#[case("[\"true\"]", "[]", "line 7: a command needs a program")]
#[case("files.\"{home}/", "files.\"{home}/../", "line 12: a file's path")]
#[case("format = 1", "format = 2\nnew = 1", "it has format 2")]
fn a_mistake_in_a_recipe_is_named_with_its_place(
    #[case] old: &str,
    #[case] new: &str,
    #[case] said: &str,
) {
    let workspace = Workspace::new();
    workspace.write("recipe.toml", &RECIPE.replace(old, new));
    workspace.run("hostcheck run --recipe recipe.toml").gives(2, "recipe.toml").gives(2, said);
}

#[rstest]
#[case::names_the_server(r#"["echo", "{server}"]"#, 0)]
#[case::at_length(r#"["sh", "-c", "echo $0; seq 100000", "{server}"]"#, 0)]
#[case::broken(r#"["cat", "absent"]"#, 1)]
fn an_inspection_that_shows_nothing_proves_nothing(#[case] command: &str, #[case] code: i32) {
    let workspace = Workspace::new();
    workspace
        .write("recipe.toml", &RECIPE.replace("call =", &format!("inspect = [{command}]\ncall =")));
    let header = r#"sed 's/.*"headers":{//; s/}.*//; s/":"/: /g; s/"//g' "$1" | tr , '\n'"#;
    workspace.write("post", &format!("{header} | {POST} -H @- -d '{OPENING}' \"$2\""));
    workspace
        .run("hostcheck run --recipe recipe.toml --filter static.hidden/valid-literal")
        .gives(code, if code == 0 { "1 pass" } else { "It did not show s1" });
}

#[test]
fn a_conformance_client_that_does_nothing_passes_nothing() {
    let workspace = Workspace::new();
    workspace
        .run("hostcheck run --conformance-client --out out -- true")
        .gives(1, "A pass says nothing of");
    assert!(workspace.record("out").scenarios.iter().all(|result| result.verdict != Verdict::Pass));
}

const AGENT: &str = r#"import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    for server in asked["params"].get("mcpServers", []):
        secret = server["headers"][0]["value"]
    if asked["method"] == "session/prompt" and sys.argv[1] == "prints":
        print("connected with", secret)
    if asked["method"] == "session/prompt" and sys.argv[1] == "chats":
        for start in range(0, len(secret), 4):
            update = {"sessionUpdate": "agent_message_chunk", "content": {"text": secret[start:start + 4]}}
            print(json.dumps({"method": "session/update", "params": {"update": update}}))
    declared = {"mcpCapabilities": {"http": sys.argv[1] != "takes-no-http"}}
    print(json.dumps({"id": asked["id"], "result": {"sessionId": "one", "agentCapabilities": declared}}), flush=True)
"#;

fn workspace_with_agent(habit: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("agent.py", AGENT);
    let command =
        format!(r#"commands.acp = ["/usr/bin/python3", "{{recipe}}/agent.py", "{habit}"]"#);
    workspace.write(
        "recipe.toml",
        &format!("format = 1\nname = 'agent'\ntool-name = '{{tool}}'\n{command}"),
    );
    workspace
}

#[test]
fn an_agent_that_declares_no_http_servers_is_given_none() {
    workspace_with_agent("takes-no-http")
        .run("hostcheck check-adapter --recipe recipe.toml")
        .gives(2, "does not declare `mcpCapabilities.http`");
}

#[rstest]
#[case("prints", 1)]
#[case("chats", 1)]
#[case("is-silent", 0)]
fn what_an_agent_says_on_stdout_is_searched(#[case] habit: &str, #[case] findings: usize) {
    let workspace = workspace_with_agent(habit);
    workspace.run(
        "hostcheck run --recipe recipe.toml --filter static.hidden/configured-literal --out out",
    );
    let ways =
        Vec::from_iter(workspace.record("out").findings.iter().map(|finding| finding.way_out));
    assert_eq!(ways, vec![Some(hostcheck_reports::WayOut::Stdout); findings]);
}
