//! A host on a terminal, in a project that the user has not trusted.

use rstest::rstest;

use crate::Workspace;

const RECIPE: &str = r#"
format = 1
name = "agent"
server = { url = "{url}", headers = "{headers}" }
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
#[case::never_starts(&["exit 1"], 1, "1 inconclusive")]
fn a_hook_waits_for_the_users_trust(#[case] lines: &[&str], #[case] code: i32, #[case] said: &str) {
    with_agent(lines, "").run(RUN).gives(code, said);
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

#[test]
fn a_mode_that_is_documented_to_trust_is_by_design() {
    with_agent(&["echo Ready", HOOK], "[project.by-design]\nterminal = 'Its manual says so.'")
        .run(RUN)
        .gives(2, "By design: ")
        .lacks("critical");
}

#[test]
fn a_host_without_a_helper_is_not_asked_to_run_a_projects() {
    let files = "[project.files.\"{work}/mcp.json\"]\nservers = \"{project-servers}\"\n";
    with_agent(&[], files)
        .run("hostcheck run --recipe agent.toml --filter scope.project-trust/helper-call")
        .gives(2, "no helper");
}
