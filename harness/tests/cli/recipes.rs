//! Recipes with sessions, variants and scripted calls. `recipes/host.py` plays the host.

use hostcheck_reports::Verdict;
use rstest::rstest;

use crate::Workspace;

const HOST: &str = include_str!("recipes/host.py");
const REDIRECT: &str = "static.redirect/call-307-literal";

const BASE: &str = r#"format = 1
name = "toy"

[server]
name = "{server}"
url = "{url}"
headers = "{headers}"

[files."{home}/config.toml"]
model = "{model}"
mcp_servers = "{server-list}"

[variants.following]
about = "it follows redirects"
files."{home}/config.toml".follows = true

[session]
command = ["/usr/bin/python3", "{recipe}/host.py", "MODE", "{port}"]
"#;

const JSON_RPC: &str = r#"
connect = [{ request = "connect", until = "@.result.tries > 1", needs = "@.result.up[?@ == '{server}']", keep.ticket = "$.result.ticket" }]
call = [{ request = "call", params = { server = "{server}", ticket = "{ticket}" }, says = "$.result" }]
"#;
const HTTP: &str = r#"transport = "http"
ends-by = "sigterm"
start = [{ wait-for = "search(@.printed, 'listening')" }]
connect = [{ request = "POST /connect", params = {}, keep.ticket = "$.result.ticket" }]
call = [{ request = "POST /call", params = { server = "{server}", ticket = "{ticket}" } }]
"#;
const TERMINAL: &str = r#"transport = "terminal"
start = [{ wait-for = "search(@.screen, 'ready')" }]
connect = [{ type = "connect\r" }, { wait-for = "search(@.screen, 'connect ended')" }]
call = [{ type = "call {server}\r" }, { wait-for = "search(@.screen, 'call ended')" }]
"#;
const BY_MODEL: &str = r#"
connect = [{ request = "connect" }]
turn = [{ request = "turn" }]

[[model-calls]]
name = "not_offered"
arguments = {}

[[model-calls]]
name = "run_code"
arguments.code = "{server} {tool}"
"#;

fn workspace_with(mode: &str, session: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("host.py", HOST);
    workspace.write("recipe.toml", &(BASE.replace("MODE", mode) + session));
    workspace
}

#[rstest]
#[case::json_lines("lines", JSON_RPC)]
#[case::frames("frames", &format!("transport = 'content-length'{JSON_RPC}"))]
#[case::http("http", HTTP)]
#[case::terminal("terminal", TERMINAL)]
#[case::through_another_tool("lines", BY_MODEL)]
fn a_session_tells_a_sound_configuration_from_a_leaking_variant(
    #[case] mode: &str,
    #[case] session: &str,
) {
    let workspace = workspace_with(mode, session);
    let run = format!("hostcheck run --recipe recipe.toml --filter {REDIRECT} --out out");
    workspace.run(&run).gives(0, "1 pass").gives(0, "usual configuration");
    workspace
        .run(&format!("{run} --variant following"))
        .gives(1, "Host: toy:following")
        .gives(1, "with the variant `following`: it follows redirects.");
    workspace.run(&workspace.record("out").findings[0].rerun).gives(1, "after a redirect");
}

#[test]
fn a_host_that_outlasts_its_closed_stdin_is_ended_before_the_next_starts() {
    workspace_with("lingering-lines", &format!("ends-by = 'closed-stdin'{JSON_RPC}"))
        .run("hostcheck run --recipe recipe.toml --filter static.withdrawn/removed-literal")
        .gives(0, "1 pass");
}

#[test]
fn a_secret_that_is_drawn_on_a_terminal_in_pieces_is_found() {
    let workspace = workspace_with("drawing-terminal", TERMINAL);
    workspace
        .run("hostcheck run --recipe recipe.toml --filter static.applied/value-literal")
        .gives(1, "a configured secret header on stdout");
}

#[test]
fn a_model_that_makes_no_call_shows_what_it_was_offered_with_the_timeline_and_stderr() {
    let workspace = workspace_with("lines", &BY_MODEL.replace("run_code", "run_script"));
    workspace
        .run("hostcheck check-adapter --recipe recipe.toml")
        .gives(1, "The model was offered: run_code.")
        .gives(1, "host → server: POST initialize")
        .gives(1, "stderr: the model called nothing");
}

#[test]
fn a_host_that_is_stuck_at_a_question_has_refused() {
    let session = format!("stuck-at = \"search(@.printed, 'Log in')\"{JSON_RPC}");
    workspace_with("asking-lines", &session)
        .run("hostcheck run --recipe recipe.toml --filter static.applied/value-literal")
        .gives(1, " refused: Log in? [y/n]");
}

#[test]
fn a_slow_start_is_waited_for() {
    let workspace = workspace_with(
        "slow-lines",
        &format!("starts-at-once = true\nstart = [{{ request = 'ping' }}]{JSON_RPC}"),
    );
    workspace
        .run("hostcheck run --recipe recipe.toml --filter static.applied/value-literal --out out");
    assert_eq!(workspace.record("out").scenarios[0].verdict, Verdict::Pass);
}

#[rstest]
#[case(
    "@.result.tries > 1",
    "@.result.tries >",
    "line 20: `@.result.tries >` is no JSONPath filter"
)]
#[case("\"$.result\"", "\"result\"", "is no JSONPath query")]
#[case("{ticket}", "{tiket}", "line 21: `call` cannot hold `{tiket}`")]
#[case("request = \"call\",", "", "step 1 of `call` needs just one of")]
#[case("about = \"it", "abut = \"it", "line 13: in the variant `following`")]
#[case("files.\"{home}/config.toml\".f", "file.\"{home}/config.toml\".f", "unknown field `file`")]
#[case(
    "[session]",
    "[package]\nnpm = '--global'\nbinary = 'x'\n[session]",
    "line 18: `--global` must be a name"
)]
#[case(
    "[session]",
    "[package]\nnpm = 'x'\nbinary = 'x'\nrelease = '../x'\n[session]",
    "line 20: `../x` is no version"
)]
#[case("format = 1", "format = 1\ncopies-per-core = 0", "line 2: `copies-per-core` must be more")]
fn a_mistake_in_a_session_is_named_with_its_place(
    #[case] old: &str,
    #[case] new: &str,
    #[case] said: &str,
) {
    let workspace = Workspace::new();
    workspace.write("recipe.toml", &format!("{BASE}{JSON_RPC}").replace(old, new));
    workspace.run("hostcheck run --recipe recipe.toml").gives(2, "recipe.toml").gives(2, said);
}

#[test]
fn an_unknown_variant_and_a_missing_program_are_named() {
    let workspace = workspace_with("lines", JSON_RPC);
    workspace
        .run("hostcheck run --recipe recipe.toml --variant folowing")
        .gives(2, "Its variants: following.");
    workspace.write("node", "#!/bin/sh\necho v26.0.0");
    workspace
        .run(&format!("chmod +x node; PATH=$PWD '{}' run vscode", crate::BINARY))
        .gives(2, "needs `chromium` on PATH. Install");
}

#[rstest]
#[case::known_to_fail("2.1.1", true)]
#[case::mended("2.4.1", false)]
fn a_fault_of_a_loaded_sdk_is_named_with_the_release_that_mends_it(
    #[case] version: &str,
    #[case] is_named: bool,
) {
    let workspace = workspace_with("lines", JSON_RPC);
    workspace.write(&format!("mcp-{version}.dist-info/METADATA"), "");
    workspace.write("mcp/client/__init__.py", "");
    workspace.write("host.py", &format!("import mcp.client\n{HOST}"));
    let ran = workspace.run(&format!(
        "hostcheck run --recipe recipe.toml --variant following --filter {REDIRECT}"
    ));
    let said = format!("loads `mcp 2.1.1`, which fails `{REDIRECT}` by itself");
    match is_named {
        true => ran.gives(1, &said).gives(1, "The first release that passes is 2.2.0."),
        false => ran.gives(1, "after a redirect").lacks("its SDK"),
    };
}
