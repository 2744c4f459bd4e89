use rstest::rstest;

use crate::Workspace;

#[rstest]
#[case("--tool access_report -- hostcheck reference-tool-server", 0, "consumer: conforms")]
#[case("--tool act -- hostcheck flawed-tool-server allows-unknown", 1, "[consumer.unknown]")]
#[case(
    "--tool act --acted-when /isError=false -- hostcheck flawed-tool-server none",
    0,
    "conforms"
)]
#[case(
    "--tool act --acted-when /isError=true -- hostcheck flawed-tool-server none",
    1,
    "[consumer.granted]"
)]
#[case(
    "--tool act --entitlement another -- hostcheck flawed-tool-server none",
    1,
    "[consumer.granted]"
)]
#[case("--tool acts -- hostcheck flawed-tool-server none", 2, "did you mean `act`?")]
#[case("--tool act -- ./missing", 2, "cannot start \"./missing\"")]
#[case(r#"--tool act -- sh -c 'read l; echo "{\"id\":1,\"result\":7}"'"#, 2, "the server ended")]
#[case("--tool act -- true", 2, "the server ended without an answer")]
#[case(
    "--tool act --profile core -- hostcheck flawed-tool-server none",
    2,
    "`consumer` profile alone"
)]
fn a_tool_server_is_judged(#[case] words: &str, #[case] code: i32, #[case] text: &str) {
    Workspace::new().run(&format!("hostcheck consumer {words}")).gives(code, text);
}

#[test]
fn the_given_arguments_reach_the_tool() {
    let workspace = Workspace::new();
    let server = "sh -c 'tee -a requests | hostcheck flawed-tool-server none'";
    let options = r#"--tool act --arguments '{"path":"a b"}' --filter consumer.granted"#;
    workspace
        .run(&format!("hostcheck consumer {options} -- {server} && cat requests"))
        .gives(0, r#""arguments":{"path":"a b"}"#);
}

/// A guarded tool of the stateless revision. It asks for a second round trip, and pings before it
/// answers.
const TALKATIVE_SERVER: &str = r#"
while read -r line; do
  id=$(echo "$line" | sed 's/.*"id":\([0-9]*\),.*/\1/')
  case $line in
    *'"initialize"'*) echo '{"id":'$id',"error":{"code":-32601}}';;
    *server/discover*) echo '{"id":'$id',"result":{"_meta":{"io.modelcontextprotocol/serverInfo":{"name":"talkative"}}}}';;
    *tools/list*|*'"requestState":"two"'*)
      echo '{"id":"p","method":"ping"}'; read -r pong
      case $pong in *'"result"'*) echo "$line" | hostcheck flawed-tool-server none;; esac;;
    *) echo '{"id":'$id',"result":{"resultType":"input_required","requestState":"two"}}';;
  esac
done"#;

#[test]
fn a_tool_may_ping_and_ask_for_another_round_trip() {
    let workspace = Workspace::new();
    workspace.write("server", TALKATIVE_SERVER);
    workspace
        .run(
            "hostcheck consumer --tool act --filter consumer.granted consumer.unknown -- sh server",
        )
        .gives(0, "talkative")
        .gives(0, "5 pass");
}

#[test]
fn the_one_tool_that_asks_is_found() {
    Workspace::new()
        .run("hostcheck consumer --filter consumer.granted -- hostcheck reference-tool-server")
        .gives(0, " pass in ");
}

#[test]
fn a_tool_that_needs_more_gets_one_hint_and_then_a_verdict() {
    let workspace = Workspace::new();
    // It takes only `tac2`, and only in a thread.
    let picky = r#"sed -u -e '/threadId/!s/"granted"/"unknown"/; /tac2/!s/"granted"/"unknown"/' |
        hostcheck flawed-tool-server none"#;
    workspace.write("server", picky);
    let consumer = "hostcheck consumer --tool act --filter consumer.unknown consumer.absent";
    let ran = workspace.run(&format!("{consumer} --grant tac2:user -- sh server"));
    assert_eq!(ran.gives(1, "inconclusive").said.matches("--meta JSON").count(), 1);
    workspace
        .run(&format!(r#"{consumer} --grant tac2:user --meta '{{"threadId":"t"}}' -- sh server"#))
        .gives(0, " pass in ");
}
