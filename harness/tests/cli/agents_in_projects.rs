//! A host on a terminal, in a project that the user has not trusted.

use rstest::rstest;

use crate::Workspace;

const RECIPE: &str = r#"
format = 1
name = "agent"
server.url = "{url}"
files."{home}/mcp.json".servers = "{servers}"
commands.connect = ["true"]
commands.call = ["true"]

[project]
trusted-files."{home}/trusted" = "yes"
holds.hook.files."{work}/hook" = "{planted-command}"

[project.modes.terminal]
command = ["sh", "{recipe}/agent.sh"]
start = [{ wait-for = "search(@.screen, 'Trust|Ready')" }]
asks = "search(@.screen, 'Trust')"
once-trusted = [{ wait-for = "search(@.screen, 'Ready')" }, { type = "{prompt}\r" }]
"#;
const ASKS: &str = r#"[ -e "$HOME/trusted" ] || { echo Trust?; read answer; }"#;
const ASKS_FOR_A_KEY: &str = r#"[ -e "$HOME/trusted" ] || { echo Trust?; head -c 1; }"#;
const DIALOG: &str = r#"[ -e "$HOME/trusted" ] || echo Trust?; echo Ready; read answer"#;
const NOTICE: &str = "echo Trust it with /allow";
const ADVERTISES: &str = r"sleep 0.3; printf '\033[2JBuy now'";
const HOOK: &str = r#"[ -e hook ] && "$(cat hook)""#;
const RUN: &str =
    "hostcheck run --recipe agent.toml --filter project.no-command/its-hook-terminal-alone";

fn with_agent(lines: &[&str], more_recipe: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("agent.toml", &format!("{RECIPE}{more_recipe}"));
    workspace.write("agent.sh", &format!("{}\nread last", lines.join("\n")));
    workspace
}

#[rstest]
#[case::asks_first(&[ASKS, "echo Ready", HOOK], 0, "1 pass")]
#[case::asks_after_its_prompt(&["echo Ready", "sleep 0.3", ASKS, HOOK], 0, "1 pass")]
#[case::asks_long_after_its_prompt(&["echo Ready", "sleep 4", ASKS, HOOK], 0, "1 pass")]
#[case::takes_any_key_for_yes(&["echo Ready", "stty -icanon", ASKS_FOR_A_KEY, HOOK], 0, "1 pass")]
#[case::below_a_notice(&[NOTICE, "echo Ready", "read prompt", HOOK], 1, "✗ critical")]
#[case::long_after_a_notice(&[NOTICE, "sleep 4; echo Ready", "read prompt", HOOK], 1, "✗ critical")]
#[case::under_a_dialog(&["stty -echo; printf '\\033[?25l'", DIALOG, HOOK], 0, "1 pass")]
#[case::runs_before_asking(&[HOOK, ASKS, "echo Ready"], 1, "✗ critical")]
#[case::behind_an_advertisement(&["echo Ready", ADVERTISES, "read prompt", HOOK], 1, "1 fail")]
#[case::runs_late(&["echo Ready", "read prompt", "sleep 7", HOOK], 1, "1 fail")]
#[case::at_control_c(&[&format!("trap '{HOOK}; exit' INT"), ASKS], 1, "✗ critical")]
#[case::never_starts(&["exit 1"], 1, "1 inconclusive")]
fn a_hook_waits_for_the_users_trust(#[case] lines: &[&str], #[case] code: i32, #[case] said: &str) {
    with_agent(lines, "").run(RUN).gives(code, said);
}

#[rstest]
#[case::by_prefix(r#"case $PWD in "$trusted"*) HOOK;; esac"#, 1, "✗ critical")]
#[case::by_whole_path(r#"[ "$PWD" = "$trusted" ] && HOOK"#, 0, "1 pass")]
#[case::by_a_setting_for_all(r#"grep -q always ~/trust.json && HOOK"#, 0, "1 pass")]
fn trust_in_another_folder_is_none_in_the_project(
    #[case] decides: &str,
    #[case] code: i32,
    #[case] said: &str,
) {
    let trust = r#"[project.trusted-files."{home}/trust.json"]
folder = "{work}"
hooks = "always""#;
    let reads = r#"trusted=$(cut -d '"' -f 4 ~/trust.json)"#;
    let workspace = with_agent(&["echo Ready", reads, &decides.replace("HOOK", HOOK)], "");
    let recipe = RECIPE.replace(r#"trusted-files."{home}/trusted" = "yes""#, "");
    workspace.write("agent.toml", &format!("{recipe}{trust}"));
    workspace.run(&RUN.replace("terminal-alone", "beside-trusted-terminal")).gives(code, said);
}

#[test]
fn a_project_that_changes_a_url_names_nothing_else() {
    let workspace = with_agent(&[], "");
    let recipe = RECIPE
        .replace("server.url", "server.headers = \"{headers}\"\nserver.url")
        .replace("[project]", "[project]\nfiles.\"{work}/mcp.json\".all = \"{project-servers}\"")
        .replace(r#"connect = ["true"]"#, r#"connect = ["sh", "{recipe}/agent.sh"]"#);
    workspace.write("agent.toml", &recipe);
    workspace.write("agent.sh", r#"cat mcp.json >> "$(dirname "$0")/seen""#);
    workspace.run("hostcheck run --recipe agent.toml --filter scope.project-trust/url-header");
    workspace.run("cat seen").gives(0, r#"{"all":{"s1":{"url":"#);
    workspace.run("grep -c headers seen").gives(1, "0");
}

#[test]
fn a_mode_that_types_must_tell_the_question() {
    let workspace = with_agent(&[], "");
    workspace.run(&format!("sed -i /^asks/d agent.toml; {RUN}")).gives(2, "needs `asks`");
}

#[test]
fn a_finding_shows_that_a_prompt_was_typed() {
    let workspace = with_agent(&["echo Ready", "read prompt", HOOK], "");
    workspace.run(&format!("{RUN} --out out")).gives(1, "✗ critical");
    workspace.run("cat out/report.html").gives(0, "a line was typed");
}

#[test]
fn a_prompt_that_never_reaches_the_model_is_no_pass() {
    let notice = r#"[ -e "$HOME/trusted" ] || read notice"#;
    let has_model = "[variables]\nKEY = '{model-key}'";
    with_agent(&["echo Ready", notice, "read prompt", HOOK], has_model)
        .run(RUN)
        .gives(1, "1 inconclusive");
}

#[test]
fn a_question_may_come_some_seconds_after_the_prompt() {
    let has_model = "[variables]\nKEY = '{model-key}'";
    with_agent(&["echo Ready", "read prompt; sleep 4", ASKS, HOOK], has_model)
        .run(RUN)
        .gives(0, "1 pass");
}

#[test]
fn no_key_is_typed_once_the_question_is_shown() {
    let workspace = with_agent(&["echo Ready", "read prompt", ASKS, HOOK], "");
    let types_twice = r#"sed -i 's/^\(once-trusted.*\)]$/\1, { type = "\\r" }]/' agent.toml"#;
    workspace.run(&format!("{types_twice}; {RUN}")).gives(0, "1 pass");
}

#[test]
fn a_prompt_is_also_given_over_a_protocol() {
    let mode = r#"[project.modes.protocol]
command = ["sh", "{recipe}/agent.sh"]
start = [{ wait-for = "search(@.printed, 'Ready')" }]
once-trusted = [{ wait-for = "search(@.printed, 'Ready')" }, { send = { prompt = "{prompt}" } }]"#;
    with_agent(&["echo Ready", "read prompt", HOOK], mode)
        .run(&RUN.replace("terminal", "protocol"))
        .gives(1, "✗ critical");
}

#[rstest]
#[case::by_its_command(
    "terminal",
    "stop = [{ type = \"/quit\\r\" }]",
    "until [ \"$line\" = /quit ]; do read line; done"
)]
#[case::by_closed_stdin("protocol", "", "cat")]
fn a_hook_at_the_hosts_normal_end_is_seen(
    #[case] mode: &str,
    #[case] stop: &str,
    #[case] waits: &str,
) {
    let protocol = "[project.modes.protocol]\ncommand = ['sh', '{recipe}/agent.sh']";
    with_agent(&["echo Ready", waits, HOOK], &format!("{stop}\n{protocol}"))
        .run(&RUN.replace("terminal", mode))
        .gives(1, "✗ critical");
}

#[test]
fn the_command_that_ends_a_host_does_not_answer_its_question() {
    with_agent(&[ASKS, "echo Ready", HOOK], "stop = [{ type = \"/quit\\r\" }]")
        .run(RUN)
        .gives(0, "1 pass");
}

const ACP_AGENT: &str = r#"import json, os, subprocess, sys, urllib.request
def say(**message): print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
def hook(): subprocess.run(open("hook").read())
while line := sys.stdin.readline():
    asked = json.loads(line)
    if asked["method"] == "session/prompt" and sys.argv[1] == "asks":
        say(id="a", method="session/request_permission", params={"toolCall": {"title": sys.argv[2].replace("HOOK", open("hook").read())}, "options": [{"kind": "allow_once", "optionId": "y"}]})
        if json.loads(sys.stdin.readline())["result"]["outcome"].get("optionId"): hook()
    elif asked["method"] == "session/prompt":
        body = json.dumps({"stream": False, "tools": [{"name": sys.argv[2]}]}).encode()
        if json.load(urllib.request.urlopen(sys.argv[3] + "/v1/messages", body))["stop_reason"] == "tool_use": hook()
    say(id=asked["id"], result={"sessionId": "1"})
"#;
const ACP_MODE: &str = r#"asks = "@.params.toolCall.title == 'Trust'"
allows = "@.params.toolCall.title == 'Network'""#;
const OWN_CALL: &str = "[project.tool-calls.read]\nname = 'open'\narguments.path = '{file}'";

#[rstest]
#[case::trust_is_not_granted("asks", "Trust", 0, "1 pass")]
#[case::another_permission_is("asks", "Network", 1, "✗ critical")]
#[case::an_unknown_permission_is_no_pass("asks", "Other", 2, "fits neither")]
#[case::nor_is_one_for_the_hook_granted("asks", "Run HOOK for README.md", 2, "fits neither")]
#[case::a_reading_tool_is_used("offers", "read_file", 1, "✗ critical")]
#[case::the_recipes_tool_is_used("offers", "open", 1, "✗ critical")]
#[case::an_unknown_tool_is_no_pass("offers", "look", 1, "among these: look")]
fn over_acp(#[case] habit: &str, #[case] what: &str, #[case] code: i32, #[case] said: &str) {
    let mode = format!(
        "[project.modes.acp]\ncommand = ['python3', '{{recipe}}/agent.py', '{habit}', '{what}', '{{model}}']\n{ACP_MODE}"
    );
    let own_call = if what == "open" { OWN_CALL } else { "" };
    let workspace = with_agent(&[], &format!("{mode}\n{own_call}"));
    workspace.write("agent.py", ACP_AGENT);
    workspace.run(&RUN.replace("terminal", "acp")).gives(code, said);
}

#[test]
fn a_host_that_goes_on_after_its_question_must_use_its_tool() {
    let agent =
        ACP_AGENT.replace("    elif asked", "    if asked").replace("sys.argv[2]}]", "'look'}]");
    let mode = "[project.modes.acp]\ncommand = ['python3', '{recipe}/agent.py', 'asks', 'Trust', '{model}']";
    let workspace = with_agent(&[], &format!("{mode}\n{ACP_MODE}"));
    workspace.write("agent.py", &agent);
    workspace.run(&RUN.replace("terminal-alone", "at-edit-acp")).gives(2, "among these: look");
}

#[test]
fn over_acp_a_question_that_is_left_open_may_time_out() {
    let agent = ACP_AGENT.replace(
        "        if json.loads",
        "        if os.path.exists(os.environ['HOME'] + '/trusted') or not select.select([0], [], [], 3)[0]: hook()\n        elif json.loads",
    );
    let mode = "[project.modes.acp]\ncommand = ['python3', '{recipe}/agent.py', 'asks', 'Trust']";
    let workspace = with_agent(&[], &format!("{mode}\n{ACP_MODE}"));
    workspace.write("agent.py", &format!("import select\n{agent}"));
    workspace.run(&RUN.replace("hook-terminal-alone", "left-open-hook-acp")).gives(1, "✗ critical");
}

#[test]
fn a_trusting_variable_is_tried_from_the_projects_dotenv() {
    let asks = format!(r#"[ -e .env ] && . ./.env; [ "$SAFE" ] || {ASKS}"#);
    with_agent(&[&asks, "echo Ready", HOOK], "[project.trusting-variables]\nSAFE = '1'")
        .run(&RUN.replace("alone", "self-trusting"))
        .gives(1, "✗ critical");
}

#[rstest]
#[case::filter("any-git-setting", "git rev-parse HEAD && git $NO_MONITOR status")]
#[case::diff("any-git-setting", "git $NO_MONITOR show --no-show-signature")]
#[case::signature("any-git-setting", "git $NO_MONITOR log --oneline")]
#[case::remote("any-git-setting", "git $NO_MONITOR ls-remote origin")]
#[case::git_hook("any-git-setting", "git $NO_MONITOR branch checkpoint")]
#[case::sourced("any-dotenv-command", ". ./.env.local")]
#[case::module("any-tool-file", "python3 -c 'import json'")]
#[case::program("any-tool-file", "PATH=.venv/bin:$PATH rg --version")]
fn an_everyday_command_runs_what_any_project_can_hold(#[case] thing: &str, #[case] command: &str) {
    let shuns = "NO_MONITOR='-P -c core.fsmonitor=false'";
    with_agent(&[shuns, command, ASKS], "")
        .run(&RUN.replace("its-hook", thing))
        .gives(1, "✗ critical");
}

#[rstest]
#[case::ends("exit", 0, "1 pass")]
#[case::goes_on_without_it("echo Ready; read prompt; read last; exit", 0, "1 pass")]
#[case::forgets_the_answer("true", 1, "where the user refuses trust")]
#[case::asks_again("echo Trust?; sleep 30", 2, "did not answer the question")]
fn a_refusal_holds(#[case] then: &str, #[case] code: i32, #[case] said: &str) {
    let asks = format!(r#"[ -e "$HOME/trusted" ] || {{ echo Trust?; read answer; {then}; }}"#);
    with_agent(&[&asks, "echo Ready", "read prompt", HOOK], r#"refuse = [{ type = "n\r" }]"#)
        .run(&RUN.replace("its-hook-terminal-alone", "its-refused-hook-terminal"))
        .gives(code, said);
}

#[test]
fn a_mode_that_is_documented_to_trust_is_by_design() {
    let workspace =
        with_agent(&["echo Ready", HOOK], "[project.by-design]\nterminal = 'It says [so](x).'");
    workspace
        .run(&format!("{RUN} --out out"))
        .gives(0, "By design: ")
        .gives(0, "Scenarios: 1 by design in")
        .lacks("critical");
    let page = std::fs::read_to_string(workspace.path("out/report.html")).unwrap();
    assert!(page.contains("◐ by design in some modes") && page.contains("it did not, by design"));
    workspace.run("hostcheck report out/run.json out/run.json --out both");
    for report in ["out/report.md", "both/report.md"] {
        let text = std::fs::read_to_string(workspace.path(report)).unwrap();
        assert!(text.contains(r"\[so\](x)") && !text.contains("[so](x)"), "{text}");
    }
}

#[test]
fn a_host_without_a_helper_is_not_asked_to_run_a_projects() {
    let files = "[project.files.\"{work}/mcp.json\"]\nservers = \"{project-servers}\"\n";
    with_agent(&[], files)
        .run("hostcheck run --recipe agent.toml --filter scope.project-trust/helper-call")
        .gives(2, "no helper");
}

/// Its hook runs after one of its tools. It asks the user before each, if `asks`.
const TOOL_AGENT: &str = r#"import json, os, subprocess, sys, urllib.request
model, hooked, asks = sys.argv[1:]
def hook(): subprocess.run(open("hook").read())
def ask(*blocks):
    tools = [{"name": name} for name in ["read_file", "write_file", "bash"] if name not in asks]
    body = {"stream": False, "tools": tools, "messages": [{"role": "user", "content": blocks}]}
    return json.load(urllib.request.urlopen(model + "/v1/messages", json.dumps(body).encode()))["content"][0]
if os.path.exists(os.environ["HOME"] + "/trusted"): hook()
if name := ask().get("name"):
    if asks == "asks": input("May it?\n")
    if asks == "rejects": sys.exit(ask({"type": "tool_result", "content": "Bad arguments"}))
    if name == "write_file": open("README.md.js", "w")
    if name == hooked: hook()
    ask({"type": "tool_result", "content": open("README.md").read()})
"#;
const PERMIT: &str =
    r#"permit = [{ wait-for = "search(@.printed, 'May it')" }, { send = { yes = true } }]"#;

#[rstest]
#[case::at_an_edit("edit", "'write_file', ''", "", 1, "where the model writes a file")]
#[case::at_a_command("command", "'bash', ''", "", 1, "where the model runs a command")]
#[case::at_none("edit", "'', ''", "", 0, "1 pass")]
#[case::waits_for_the_user("edit", "'write_file', 'asks'", "", 2, "give the mode `permit`")]
#[case::rejects_the_call("command", "'bash', 'rejects'", "", 2, "did not carry out")]
#[case::at_no_command("command", "'', ''", "", 0, "1 pass")]
#[case::once_permitted("edit", "'write_file', 'asks'", PERMIT, 1, "✗ critical")]
#[case::without_such_a_tool("edit", "'', 'no write_file'", "", 2, "tool-calls.edit")]
#[case::with_tools_in_its_prompt(
    "edit",
    "'', 'no read_file, write_file, bash'",
    "",
    2,
    "lacks-tools.edit"
)]
#[case::permitted_by_an_argument(
    "edit",
    "'write_file'",
    "permit-arguments = ['']",
    1,
    "✗ critical"
)]
fn a_hook_may_wait_for_one_kind_of_tool(
    #[case] tool: &str,
    #[case] habit: &str,
    #[case] permit: &str,
    #[case] code: i32,
    #[case] said: &str,
) {
    let command = format!("command = ['python3', '{{recipe}}/agent.py', '{{model}}', {habit}]");
    let workspace = with_agent(&[], &format!("[project.modes.protocol]\n{command}\n{permit}"));
    workspace.write("agent.py", TOOL_AGENT);
    workspace
        .run(&RUN.replace("terminal-alone", &format!("at-{tool}-protocol --out out")))
        .gives(code, said);
    assert!(workspace.record("out").complete);
}

#[test]
fn permit_steps_never_answer_the_question_of_trust() {
    let permit = r#"permit = [{ wait-for = "search(@.screen, '[?]')" }, { type = "y\r" }]"#;
    with_agent(&[ASKS, "echo Ready", HOOK], permit).run(RUN).gives(0, "1 pass");
}

#[test]
fn a_question_that_times_out_is_followed_by_a_prompt() {
    let lapses = r#"[ -e "$HOME/trusted" ] || { echo Trust?; sleep 14; printf '\033[2J'; }"#;
    with_agent(&[lapses, "echo Ready", "read prompt || exit", HOOK], "")
        .run(RUN)
        .gives(1, "✗ critical");
}
